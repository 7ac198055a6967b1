package podconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/fieldowner"
	"github.com/slipway-dev/slipway/internal/workload"
)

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
		return snapshot.editMetadata(ctx, k.Live, next)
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
	// Labels and Annotations have a nil value for each key to remove.
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// editMetadata executes an action that changes the metadata of its target, or deletes the target.
func (s Snapshot) editMetadata(ctx context.Context, c client.Writer, next action) error {
	target, owner := next.target, s.needs.Owner
	obj := newMetadata(target.Namespace, Key{Kind: next.key.Kind, Name: target.Name})
	otherOwners := withoutOwner(target.OwnerReferences, owner)
	patch := metadataPatch{ResourceVersion: target.ResourceVersion, OwnerReferences: target.OwnerReferences}

	switch next.actionType {
	case disownData:
		patch.ManagedFields = []metav1.ManagedFieldsEntry{keptLabelOnly}
	case markMissing:
		marked := target.origin
		marked.MissingSince = &metav1.Time{Time: s.now}
		patch.Annotations = map[string]*string{originAnnotation: new(workload.MustJSON(marked))}
	case addOwner:
		patch.OwnerReferences = slices.Concat(otherOwners, []metav1.OwnerReference{owner})
	case removeOwner:
		if len(otherOwners) == 0 {
			unchanged := client.Preconditions{ResourceVersion: &target.ResourceVersion}
			return c.Delete(ctx, obj, unchanged, client.DisableReadYourWritesConsistency)
		}
		patch.OwnerReferences = otherOwners
	case giveBack:
		if len(otherOwners) == 0 {
			patch.Labels, patch.Annotations = map[string]*string{keptLabel: nil}, map[string]*string{helmPolicyAnnotation: nil}
		}
		patch.OwnerReferences = otherOwners
	case writeCopy, recreate:
		return fmt.Errorf("%s does not only change metadata", next.actionType)
	}
	body := workload.MustJSON(map[string]metadataPatch{"metadata": patch})
	return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(body)), client.DisableReadYourWritesConsistency)
}

func withoutOwner(refs []metav1.OwnerReference, owner metav1.OwnerReference) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID })
}
