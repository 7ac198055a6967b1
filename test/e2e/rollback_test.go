package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestARollbackDoesNotWaitForAPausedStrategyAndEndsCompleted(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).pausedAtFirstStep()
	a.editRollout(`{"spec":{"strategy":{"paused":true}}}`)
	record := a.witness()
	a.release("v1")
	a.awaitEnd(corev1.ConditionFalse)
	seen := record()
	a.within(seen, 8, 13)
	equal(t, "most new pods", seen.Most["v2"], 2)
	s := a.rollout().Status.CanaryStatus
	equal(t, "id", s.ObservedRolloutID, "rollback-"+s.CanaryRevision)
	a.awaitEvent("RolledBack")
}

func TestAbortAndRetry(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).pausedAtFirstStep()
	a.slipway("approve", name)
	a.awaitStep(2, v1beta1.StepPaused)

	record := a.witness()
	contains(t, a.slipway("abort", name), "aborting revision")
	status := a.awaitStep(2, v1beta1.StepAborted)
	a.awaitPods(pods{"v1": 10})
	a.within(record(), 8, 13)
	equal(t, "Stalled", status.Condition(v1beta1.ConditionStalled).Reason, "Aborted")
	equal(t, "Succeeded", status.Condition(v1beta1.ConditionSucceeded).Status, corev1.ConditionFalse)
	equal(t, "the template", a.deployment().Spec.Template.Spec.Containers[0].Image, "v2")

	// Neither scaling, even to 0 and back, nor applying the same manifest brings the revision back.
	record = a.witness()
	a.scale(12)
	a.apply()
	a.awaitPods(pods{"v1": 12})
	a.scale(0)
	a.eventually("only the stable ReplicaSet", func() (bool, any) { return len(a.replicaSets()) == 1, nil })
	a.scale(12)
	a.awaitPods(pods{"v1": 12})
	a.awaitStep(2, v1beta1.StepAborted)
	equal(t, "most new pods", record().Most["v2"], 0)

	a.slipway("retry", name)
	a.awaitStep(1, v1beta1.StepPaused)
	a.awaitPods(pods{"v1": 9, "v2": 3})
	a.slipway("approve", name)
	a.awaitStep(2, v1beta1.StepPaused)
	a.slipway("approve", name)
	a.awaitEnd(corev1.ConditionTrue)
}

func TestAbortForAnotherRevisionIsIgnored(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).pausedAtFirstStep()
	a.editRollout(`{"metadata":{"annotations":{"slipway.dev/abort":"another"}}}`)
	a.awaitEvent("OrderIgnored")
	a.awaitStep(1, v1beta1.StepPaused)
	equal(t, "the annotation", a.rollout().Annotations[v1beta1.AbortAnnotation], "")
}

func TestAnAbortedRevisionShipsOnlyWhenTold(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).pausedAtFirstStep()
	a.slipway("abort", name)
	a.awaitStep(1, v1beta1.StepAborted)
	record := a.witness()

	// Not even when the Rollout is torn away and made again.
	must(t, a.Client.Delete(t.Context(), a.rollout()))
	equal(t, "phase", a.awaitMessage("would ship this revision").Phase, v1beta1.PhaseTerminating)
	a.editRollout(`{"metadata":{"finalizers":null}}`)
	a.awaitEvent("StillHeld")
	must(t, a.Client.Create(t.Context(), harness.Rollout(a.namespace, name, timed("100%", 0))))
	a.awaitStep(1, v1beta1.StepAborted)

	must(t, a.Client.Delete(t.Context(), a.rollout()))
	a.awaitPhase(v1beta1.PhaseTerminating)
	output, err := a.trySlipway("retry", name)
	contains(t, output, "add --ship")
	contains(t, err, "exit status 1")
	equal(t, "most new pods", record().Most["v2"], 0)

	a.slipway("retry", name, "--ship")
	a.awaitGone()
	a.awaitHandedBack()
}

func (a *app) awaitGone() {
	a.t.Helper()
	a.eventually("the Rollout gone", func() (bool, any) {
		var ro v1beta1.Rollout
		return apierrors.IsNotFound(a.Client.Get(a.t.Context(), a.key(), &ro)), ro.Status
	})
}
