//go:build long

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAbortRebuildsAStableReplicaSetThatWasDeleted(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).limits(1, 0)
	a.start(manual("10")).release("v2")
	a.awaitStep(1, v1beta1.StepPaused)
	a.awaitPods(pods{"v2": 10})
	for _, rs := range a.replicaSets() {
		if *rs.Spec.Replicas == 0 {
			must(t, a.Client.Delete(t.Context(), &rs))
		}
	}
	equal(t, "ReplicaSets", len(a.replicaSets()), 1)

	record := a.witness()
	a.slipway("abort", name)
	a.awaitStep(1, v1beta1.StepAborted)
	a.awaitPods(pods{"v1": 10})
	a.within(record(), 10, 11)
	a.release("v1")
	a.awaitEnd(corev1.ConditionFalse)
}
