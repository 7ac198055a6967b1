package rollout

import (
	"context"
	"fmt"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// saveStatus writes a status and then records the events. If the status equals the stored one, it does neither.
func (r *reconciler) saveStatus(ctx context.Context, ro *v1beta1.Rollout, status v1beta1.RolloutStatus, toRecord ...events.Event) error {
	if status.PendingWrite != nil {
		status.ObservedGeneration = v1beta1.GenerationNotObserved
	}
	if apiequality.Semantic.DeepEqual(ro.Status, status) {
		return nil
	}
	previous := ro.Status
	ro.Status = status
	if err := r.Status().Update(ctx, ro); err != nil {
		ro.Status = previous
		return writeError("status", err)
	}
	r.memos.get(ro).cacheIsCurrent = true
	countStatusChange(&previous, &ro.Status, r.clock.Now())
	r.events.Record(ctx, ro, toRecord...)
	return nil
}

// patchMetadata calls edit, which changes the Rollout's metadata. If anything changed, it writes that and then records the events.
func (r *reconciler) patchMetadata(ctx context.Context, ro *v1beta1.Rollout, edit func(), toRecord ...events.Event) error {
	if ro.Annotations == nil {
		ro.Annotations = map[string]string{}
	}
	before := ro.DeepCopy()
	edit()
	if apiequality.Semantic.DeepEqual(before.ObjectMeta, ro.ObjectMeta) {
		return nil
	}
	if err := r.Patch(ctx, ro, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return writeError("metadata", err)
	}
	r.events.Record(ctx, ro, toRecord...)
	return nil
}

// checkCacheIsCurrent returns workload.ErrStale if the cached Rollout is older than the stored one.
//
// Reads from the cache wait until it has this process's own writes, but not those of the previous leader. So a new leader compares the
// resourceVersion of each cached Rollout with the API server's, until the two have matched once.
func (r *reconciler) checkCacheIsCurrent(ctx context.Context, ro *v1beta1.Rollout) error {
	memo := r.memos.get(ro)
	if memo.cacheIsCurrent {
		return nil
	}
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(v1beta1.GroupVersion.WithKind(rolloutapi.Kind))
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(ro), live); client.IgnoreNotFound(err) != nil {
		return err
	}
	if live.ResourceVersion != ro.ResourceVersion {
		return workload.ErrStale
	}
	memo.cacheIsCurrent = true
	return nil
}

// bestEffort makes a write that is not worth delaying a release for. It tries twice, and then records a warning event with this reason.
func (r *reconciler) bestEffort(ctx context.Context, ro *v1beta1.Rollout, reason string, write func() error) {
	if write() == nil {
		return
	}
	if err := write(); err != nil && ctx.Err() == nil {
		r.events.Record(ctx, ro, events.Warningf(reason, "%s", err))
	}
}

// writeError describes a failed write of a part of a Rollout. NotFound means that the Rollout was deleted after it was read.
func writeError(part string, err error) error {
	if apierrors.IsNotFound(err) {
		return workload.ErrStale
	}
	return fmt.Errorf("writing the Rollout's %s: %w", part, err)
}
