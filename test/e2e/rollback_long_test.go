//go:build long

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAbortRebuildsAStableRevisionThatHistoryDropped(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).limits(1, 0)
	a.manifest.Spec.RevisionHistoryLimit = new(int32)
	a.start(manual("10")).release("v2")
	a.awaitStep(1, v1beta1.StepPaused)
	a.eventually("the old ReplicaSet gone", func() (bool, any) { return len(a.replicaSets()) == 1, nil })

	record := a.witness()
	a.slipway("abort", name)
	a.awaitStep(1, v1beta1.StepAborted)
	a.awaitPods(pods{"v1": 10})
	a.within(record(), 10, 11)
	a.release("v1")
	a.awaitEnd(corev1.ConditionFalse)
}
