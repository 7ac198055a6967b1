package rolloutctl

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// RequestRestart asks a Rollout to replace its workload's pods. request must differ from that of every earlier restart.
func RequestRestart(ctx context.Context, c client.Writer, ro *v1beta1.Rollout, request string) error {
	switch {
	case rolloutapi.IsRetiring(ro):
		return Refuse(ro, "is disabled or being deleted, so it restarts no pods")
	case Revision(ro) == "":
		return Refuse(ro, "has no workload to restart")
	}
	annotated := ro.DeepCopy()
	metav1.SetMetaDataAnnotation(&annotated.ObjectMeta, v1beta1.RestartAnnotation, request)
	return c.Patch(ctx, annotated, client.MergeFrom(ro))
}

// EvaluateRestart decides whether a restart has finished, has failed or is still running. It does no I/O. before is the Rollout's status
// from before the request. A later request counts as the same restart, since it replaces the same pods.
func EvaluateRestart(ro *v1beta1.Rollout, before *v1beta1.RolloutStatus) Verdict {
	request, restart := ro.Annotations[v1beta1.RestartAnnotation], ro.Status.Restart
	switch {
	case request != "" && (restart == nil || restart.Request != request):
		return Verdict{State: ReleaseRunning, Message: waitsForManager}
	case restart == nil, before.Restart != nil && before.Restart.Request == restart.Request, restart.Outcome == v1beta1.RestartCancelled:
		return Verdict{State: ReleaseFailed, Message: "was cancelled"}
	case restart.Outcome == "":
		return Verdict{State: ReleaseRunning, Message: ro.Status.Message}
	case restart.Skipped != "":
		return Verdict{State: ReleaseFailed, Message: restart.Skipped}
	default:
		return Verdict{State: ReleaseFinished, Message: "has replaced all pods"}
	}
}
