package rollout

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// isRestarting reports whether a Rollout has a restart that has not ended, or a RestartAnnotation that asks for a new one.
func isRestarting(ro *v1beta1.Rollout) bool {
	request, stored := ro.Annotations[v1beta1.RestartAnnotation], ro.Status.Restart
	if stored == nil {
		return request != ""
	}
	return stored.Outcome == "" || request != "" && request != stored.Request
}

// decideRestart sets d.restart and d.restartStatus. It runs after the engine, because a restart waits while a release changes pods.
func (d *decider) decideRestart() query {
	d.restartStatus = d.rollout.Status.Restart.DeepCopy()
	if d.podGroups == nil {
		return nil
	}
	request := d.rollout.Annotations[v1beta1.RestartAnnotation]
	if request != "" && (d.restartStatus == nil || d.restartStatus.Request != request) {
		// The limit comes from the pods and not from the time, because the API server's clock may differ from this one.
		d.restartStatus = &v1beta1.RestartStatus{Request: request, CreatedUntil: metav1.NewTime(workload.NewestCreation(d.podGroups))}
	}

	// Creation times are in whole seconds. A replacement from the same second as the newest pod would be taken for an old pod.
	isSameSecond := d.now.Truncate(time.Second).Equal(d.restartStatus.CreatedUntil.Time)
	target, limits := d.workload.Target, d.plan.Rollback[0]
	options := workload.RestartOptions{
		CreatedUntil: d.restartStatus.CreatedUntil.Time,
		Replicas:     target.Replicas,
		Surge:        limits.Surge,
		Unavailable:  limits.Unavailable,
		Suspended:    len(d.actions) > 0 || d.isMovingPods() || target.Pending || d.isUpdatingNatively() || isSameSecond,
		Cancelled:    request == "" || rolloutapi.IsRetiring(d.rollout),
	}
	if target.Capabilities.ReplacesPods {
		options.Surge = 0
	}
	d.restart = workload.PlanRestart(d.podGroups, options)
	if len(d.restart.Delete) > 0 {
		if d.deletable == nil {
			return deletableQuery{pods: d.restart.Delete}
		}
		d.restart.Delete = d.restart.Delete[:d.deletable.count]
	}

	d.restartStatus.Remaining, d.restartStatus.Skipped = d.restart.Remaining, describeSkipped(d.restart.Skipped)
	switch {
	case options.Cancelled && len(d.restart.Detached) == 0:
		d.restartStatus.Outcome = v1beta1.RestartCancelled
	case d.restart.Done && !options.Suspended:
		d.restartStatus.Outcome = v1beta1.RestartCompleted
	default:
		d.requeueWithin(d.timers.Poll) // Pods are not watched.
	}
	return nil
}

// isUpdatingNatively reports whether the workload is not held, and its own controller is replacing pods of another revision.
func (d *decision) isUpdatingNatively() bool {
	target := d.workload.Target
	return d.workload.Hold == nil && !target.Capabilities.ReplacesPods && len(target.Superseded) > 0 && !d.workload.Paused
}

func describeSkipped(pods []workload.RestartPod) string {
	if len(pods) == 0 {
		return ""
	}
	return fmt.Sprintf("left %s alone, since %s", countPods(int32(len(pods)), "old"), pods[0].SkipReason)
}

// isRestartRunning reports whether a restart is under way after this decision.
func (d *decision) isRestartRunning() bool {
	return d.restartStatus != nil && d.restartStatus.Outcome == ""
}

// endsRestartOfAllPods reports whether a restart between releases ends in this decision, and has replaced every pod.
func (d *decision) endsRestartOfAllPods() bool {
	return d.isIdle() && d.podGroups != nil && d.restartStatus.Outcome == v1beta1.RestartCompleted && d.restartStatus.Skipped == ""
}

// startsRestart reports whether this decision starts a restart.
func (d *decision) startsRestart() bool {
	stored := d.rollout.Status.Restart
	return d.restartStatus != nil && (stored == nil || stored.Request != d.restartStatus.Request)
}

// restartMessage returns the part of status.message about a restart that is under way, or "".
func (d *decision) restartMessage() string {
	if !d.isRestartRunning() {
		return ""
	}
	text := "restarting: " + countPods(d.restartStatus.Remaining, "old") + " to replace"
	var pods []corev1.Pod
	for _, group := range d.podGroups {
		for _, pod := range group.Pods {
			// A pod that has only just been created is expected to be unready.
			if d.now.Sub(pod.CreationTimestamp.Time) >= d.timers.Diagnose {
				pods = append(pods, *pod.Pod)
			}
		}
	}
	causes := workload.DescribeUnreadyPods(pods, d.now)
	if d.deletable != nil && d.deletable.budgetRefusal != "" {
		causes = append(causes, d.deletable.budgetRefusal)
	}
	if len(causes) > 0 {
		text += " (" + workload.JoinCauses(causes) + ")"
	}
	return text
}

// restartEvents returns the events for a restart that starts or ends in this decision.
func (d *decision) restartEvents() []events.Event {
	var all []events.Event
	if d.startsRestart() {
		all = append(all, events.Normalf("RestartStarted", "Replacing %s", countPods(d.restartStatus.Remaining, "old")))
	}
	switch {
	case d.podGroups == nil, d.isRestartRunning():
		return all
	case d.restartStatus.Outcome == v1beta1.RestartCancelled:
		return append(all, events.Normalf("RestartCancelled", "The restart was cancelled"))
	case d.restartStatus.Skipped != "":
		return append(all, events.Warningf("RestartIncomplete", "The restart %s", d.restartStatus.Skipped))
	default:
		return append(all, events.Normalf("Restarted", "All pods have been replaced"))
	}
}

// withRestartPods adds the restart's pods to the pods that the engine's actions remove or leave.
func (d *decision) withRestartPods(planned workload.Disruptions) workload.Disruptions {
	planned.PodsToRemove, planned.RemainingPods = planned.PodsToRemove.Clone(), planned.RemainingPods.Clone()
	for _, pod := range d.restart.Delete {
		planned.PodsToRemove.Insert(pod.UID)
	}
	for _, pod := range d.restart.Detached {
		planned.RemainingPods.Insert(pod.UID)
	}
	return planned
}

// restartPods executes d.restart.
func (r *reconciler) restartPods(ctx context.Context, d *decision) error {
	for _, pod := range d.restart.Detach {
		if err := workload.DetachPod(ctx, r, workload.OwnerReference(d.driver, d.workload.Object), pod); err != nil {
			return err
		}
	}
	for _, pod := range d.restart.Reattach {
		if err := workload.ReattachPod(ctx, r, pod); err != nil {
			return err
		}
	}
	if len(d.restart.Delete) == 0 {
		return nil
	}
	// A deleted pod may come back from the template that the workload has at that moment, so check the template first.
	live := d.driver.New()
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(d.workload.Object), live); err != nil {
		return err
	}
	if live.GetGeneration() != d.workload.Object.GetGeneration() {
		return workload.ErrStale
	}
	for _, pod := range d.restart.Delete {
		if err := workload.DeletePod(ctx, r, pod); err != nil {
			return err
		}
	}
	return nil
}
