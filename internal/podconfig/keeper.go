package podconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/workload"
)

// SecretsRole is the chart's ClusterRole that lets the manager keep Secrets. Users bind it in each namespace where they want that.
const SecretsRole = "slipway-secrets"

// Keeper does the reads and the writes for all workloads.
type Keeper struct {
	// Live is a client without a cache.
	Live   client.Client
	Caches Caches
}

// Observe returns the state of the objects that a workload needs or owns, and subscribes a Rollout to changes of those objects.
// It calls the API server only for an object that has no up-to-date copy. After an error, the snapshot has what could be read.
func (k *Keeper) Observe(ctx context.Context, rollout client.ObjectKey, needs Needs, now time.Time) (Snapshot, error) {
	snapshot := Snapshot{needs: needs, now: now, objects: map[Key]object{}}
	// An object stays subscribed for as long as the workload owns its copy, even if no revision refers to its kind any more.
	refs := slices.Concat(needs.Current, needs.Earlier, needs.Former, k.Caches.ownedBy(needs.Namespace, needs.Owner.UID))
	var errs []error
	for kind, cached := range k.Caches.subscribe(ctx, rollout, refs) {
		names := cached.namesOwnedBy(needs.Owner.UID)
		for _, ref := range slices.Concat(needs.Current, needs.Earlier) {
			if ref.Kind == kind {
				names.Insert(ref.Name)
			}
		}
		for name := range names {
			key, o := Key{Kind: kind, Name: name}, object{original: cached.get(name), copied: cached.get(copyName(name))}
			if o.copied != nil && (!o.copied.isCopy || o.copied.origin.Name != name) {
				errs = append(errs, fmt.Errorf("%s %s is not a copy of %s: delete it", kind, o.copied.Name, key))
				continue
			}
			if snapshot.wantsCopy(key, o) && o.isCopyOutdated() {
				var err error
				o.content, err = k.readContent(ctx, needs.Namespace, key)
				errs = append(errs, err)
			}
			snapshot.objects[key] = o
		}
	}
	return snapshot, errors.Join(errs...)
}

// Forget ends the subscriptions of a Rollout.
func (k *Keeper) Forget(rollout client.ObjectKey) { k.Caches.subscribe(k.Caches.Context, rollout, nil) }

// readContent reads an object with its data. It returns nil if the object is gone or must not be copied.
func (k *Keeper) readContent(ctx context.Context, namespace string, key Key) (client.Object, error) {
	obj := newObject(key.Kind)
	if err := k.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: key.Name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	// Deleting a ServiceAccount's token is the way to revoke it.
	if secret, isSecret := obj.(*corev1.Secret); isSecret && secret.Type == corev1.SecretTypeServiceAccountToken {
		return nil, nil
	}
	return obj, nil
}

// FindGone returns the objects that pods need and that no longer exist. It asks the API server, and counts an error as "not gone".
func (k *Keeper) FindGone(ctx context.Context, snapshot Snapshot, namespace string, refs []v1beta1.ConfigReference) []Key {
	var gone []Key
	for _, ref := range refs {
		key := KeyOf(ref)
		if ref.Optional || snapshot.CanRecreate(key) {
			continue
		}
		obj := newMetadata(namespace, key)
		if apierrors.IsNotFound(k.Live.Get(ctx, client.ObjectKeyFromObject(obj), obj)) {
			gone = append(gone, key)
		}
	}
	return gone
}

// Relinquish removes the copies and the kept objects of a workload that Slipway no longer manages, except for the kept objects that its
// template refers to. It reads from the API server, and skips a kind that the client may not keep.
func Relinquish(ctx context.Context, c workload.Clients, driver workload.Driver, obj client.Object) error {
	owner := workload.OwnerReference(driver, obj)
	needs := Needs{Namespace: obj.GetNamespace(), Owner: owner, Current: References(driver.Template(obj)), WithoutCopies: true}
	snapshot := Snapshot{needs: needs, objects: map[Key]object{}}
	for _, kind := range []string{ConfigMap, Secret} {
		if err := snapshot.addOwned(ctx, c, kind); err != nil {
			return fmt.Errorf("listing the %ss that were kept for %s: %w", kind, obj.GetName(), err)
		}
	}
	for _, next := range snapshot.plan() {
		if err := snapshot.editMetadata(ctx, c, next); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %s: %w", next.key, next.actionType, err)
		}
	}
	return nil
}

// addOwned adds to the snapshot the copies and the kept objects of one kind that the workload owns.
func (s Snapshot) addOwned(ctx context.Context, c workload.Clients, kind string) error {
	if allowed, err := MayKeep(ctx, c, s.needs.Namespace, kind); !allowed {
		return err
	}
	for _, label := range []string{copyLabel, keptLabel} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		if err := c.Live.List(ctx, list, client.InNamespace(s.needs.Namespace), client.HasLabels{label}); err != nil {
			return err
		}
		for i := range list.Items {
			m := metadataOf(&list.Items[i])
			if !m.isOwnedBy(s.needs.Owner.UID) {
				continue
			}
			key := Key{Kind: kind, Name: m.originalName()}
			o := s.objects[key]
			if m.isCopy {
				o.copied = m
			} else {
				o.original = m
			}
			s.objects[key] = o
		}
	}
	return nil
}

// MayKeep asks the API server whether the client has every permission that keeping objects of a kind in a namespace needs.
func MayKeep(ctx context.Context, c client.Writer, namespace, kind string) (bool, error) {
	for _, verb := range []string{"create", "get", "list", "watch", "update", "patch", "delete"} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Resource: resourceOf(kind).Resource, Verb: verb},
		}}
		if err := c.Create(ctx, review, client.DisableReadYourWritesConsistency); err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}
