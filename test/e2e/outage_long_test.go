//go:build long

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestManagerKilledInMidStep(t *testing.T) {
	t.Parallel()
	a := newApp(t, ownManager(t)).limits(2, 0).start(manual("50%"), manual("100%"))
	record := a.witness()
	a.release("broken")
	a.awaitPods(pods{"v1": 10, "broken": 2})
	id := a.awaitStep(1, v1beta1.StepUpgrade).Release.ID

	a.KillManager()
	a.mendPods()
	must(t, a.StartManager())
	a.eventually("the step done", func() (bool, any) {
		a.mendPods()
		status := a.rollout().Status
		return status.CurrentStepState == v1beta1.StepPaused, status
	})
	equal(t, "the release", a.rollout().Status.Release.ID, id)
	seen := record()
	a.within(seen, 10, 12)
	equal(t, "most new pods", seen.Most["broken"], 5)

	// An approval made with the manager down is not lost.
	a.KillManager()
	a.slipway("approve", name)
	must(t, a.StartManager())
	a.eventually("the end", func() (bool, any) {
		a.mendPods()
		status := a.rollout().Status
		return status.Phase == v1beta1.PhaseHealthy, status
	})
	a.awaitEnd(corev1.ConditionTrue)
}
