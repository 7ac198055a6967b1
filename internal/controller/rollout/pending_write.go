package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// Helm, Flux and Argo CD read a Rollout's status right after they have applied its workload. That status must not be the result of the
// previous release. So the workload webhook marks the status as out of date before it allows the write, in status.pendingWrite,
// and the reconciler removes the mark only in a status that describes the written workload.

// pendingWriteTimeout is how long a write that the webhook has allowed may still be stored. The API server ends a write after 34 seconds.
// Nothing tells Slipway that a later webhook or the API server's validation has refused the write.
const pendingWriteTimeout = 35 * time.Second

// markStatusOutdated sets status.pendingWrite. stored is the workload before the write.
func markStatusOutdated(ctx context.Context, c client.StatusClient, ro *v1beta1.Rollout, stored client.Object, now time.Time) error {
	pending := v1beta1.PendingWrite{ResourceVersion: stored.GetResourceVersion(), Time: metav1.NewTime(now)}
	patch := fmt.Sprintf(`{"status":{"observedGeneration":%d,"pendingWrite":%s}}`,
		v1beta1.GenerationNotObserved, workload.MustJSON(pending))
	return client.IgnoreNotFound(c.Status().Patch(ctx, ro.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// resolvePendingWrite clears status.pendingWrite in memory, if the cached workload includes that write or the write has failed.
// Otherwise it returns the delay after which to check again, should the workload not change by then.
func (r *reconciler) resolvePendingWrite(ctx context.Context, ro *v1beta1.Rollout, cached client.Object, now time.Time) time.Duration {
	pending := ro.Status.PendingWrite
	if pending == nil {
		return 0
	}
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(rolloutapi.WorkloadKind(ro))
	// After an error the mark stays. That delays a pipeline, but not the release.
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(cached), live); err != nil || !isSameSpecAndHold(cached, live) {
		return r.Timers.Poll
	}
	// A write that finds another resourceVersion is sent to the webhook again, which then sets a new mark.
	if left := pending.Time.Add(pendingWriteTimeout).Sub(now); left > 0 && live.ResourceVersion == pending.ResourceVersion {
		return left
	}
	ro.Status.PendingWrite = nil
	return 0
}

// isSameSpecAndHold reports whether two versions of a workload differ at most in their status and in metadata that is not Slipway's.
func isSameSpecAndHold(a, b client.Object) bool {
	return a.GetGeneration() == b.GetGeneration() && !slices.ContainsFunc(workload.HoldAnnotations, func(key string) bool {
		return a.GetAnnotations()[key] != b.GetAnnotations()[key]
	})
}
