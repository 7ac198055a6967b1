package podconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/fieldowner"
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
func (k *Keeper) Observe(ctx context.Context, rollout client.ObjectKey, needs Needs) (Snapshot, error) {
	snapshot := Snapshot{needs: needs, objects: map[Key]object{}}
	var errs []error
	for kind, cached := range k.Caches.subscribe(ctx, rollout, slices.Concat(needs.Current, needs.Earlier, needs.Former)) {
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
			if needs.wantsCopy(key, o) && o.isCopyOutdated() {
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

// Execute makes the writes that a snapshot calls for, and returns the objects that it has created again.
// A write that finds the snapshot out of date is not an error, because the cache's next event leads to a new snapshot.
func (k *Keeper) Execute(ctx context.Context, snapshot Snapshot) (recreated []Key, err error) {
	var errs []error
	for _, next := range snapshot.plan() {
		switch err := k.execute(ctx, snapshot, next); {
		case err == nil && next.actionType == recreate:
			recreated = append(recreated, next.key)
		case err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("%s: %s: %w", next.key, next.actionType, err))
		}
	}
	return recreated, errors.Join(errs...)
}

func (k *Keeper) execute(ctx context.Context, snapshot Snapshot, next action) error {
	o, owner := snapshot.objects[next.key], snapshot.needs.Owner
	switch next.actionType {
	case writeCopy:
		if o.copied == nil {
			return k.Live.Create(ctx, buildCopy(o.content, []metav1.OwnerReference{owner}))
		}
		updated := buildCopy(o.content, append(withoutOwner(o.copied.OwnerReferences, owner), owner))
		updated.SetResourceVersion(o.copied.ResourceVersion)
		return k.Live.Update(ctx, updated)
	case recreate:
		copied := newObject(next.key.Kind)
		if err := k.Live.Get(ctx, client.ObjectKey{Namespace: o.copied.Namespace, Name: o.copied.Name}, copied); err != nil {
			return err
		}
		return k.Live.Create(ctx, buildKept(copied, owner))
	default:
		return k.editMetadata(ctx, next, owner)
	}
}

// keptLabelOnly is the managedFields entry that Slipway leaves on a kept object. Without any entry, the API server would give all
// fields to the manager "before-first-apply", which would conflict just as Slipway would.
var keptLabelOnly = metav1.ManagedFieldsEntry{
	Manager:    fieldowner.Manager,
	Operation:  metav1.ManagedFieldsOperationUpdate,
	APIVersion: "v1",
	FieldsType: "FieldsV1",
	FieldsV1:   metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:` + keptLabel + `":{}}}}`),
}

// metadataPatch is the metadata in a JSON merge patch. The resourceVersion makes the patch fail if the object has changed.
type metadataPatch struct {
	ResourceVersion string                      `json:"resourceVersion"`
	OwnerReferences []metav1.OwnerReference     `json:"ownerReferences"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	// Labels has a nil value for each label to remove.
	Labels map[string]*string `json:"labels,omitempty"`
}

// editMetadata executes an action that changes the metadata of its target, or deletes the target.
func (k *Keeper) editMetadata(ctx context.Context, next action, owner metav1.OwnerReference) error {
	target := next.target
	obj := newMetadata(target.Namespace, Key{Kind: next.key.Kind, Name: target.Name})
	patch := metadataPatch{ResourceVersion: target.ResourceVersion, OwnerReferences: withoutOwner(target.OwnerReferences, owner)}
	switch {
	case next.actionType == disownData:
		patch.OwnerReferences, patch.ManagedFields = target.OwnerReferences, []metav1.ManagedFieldsEntry{keptLabelOnly}
	case next.actionType == addOwner:
		patch.OwnerReferences = append(patch.OwnerReferences, owner)
	case len(patch.OwnerReferences) > 0:
		// Another workload still needs the object.
	case next.actionType == removeOwner:
		return k.Live.Delete(ctx, obj, client.Preconditions{ResourceVersion: &target.ResourceVersion})
	default:
		patch.Labels = map[string]*string{keptLabel: nil}
	}
	body := workload.MustJSON(map[string]metadataPatch{"metadata": patch})
	return k.Live.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(body)))
}

func withoutOwner(refs []metav1.OwnerReference, owner metav1.OwnerReference) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID })
}

// DeleteCopies deletes all copies in a namespace, as an uninstall does. It skips a kind that the client may not list.
func DeleteCopies(ctx context.Context, live client.Client, namespace string) error {
	for _, kind := range []string{ConfigMap, Secret} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		err := live.List(ctx, list, client.InNamespace(namespace), client.HasLabels{CopyLabel})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, item := range list.Items {
			if err := live.Delete(ctx, newMetadata(namespace, Key{Kind: kind, Name: item.Name})); client.IgnoreNotFound(err) != nil {
				return err
			}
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
		if err := c.Create(ctx, review); err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}
