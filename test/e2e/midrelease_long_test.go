//go:build long

package e2e

import (
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestRepeatedScalingEvenToZeroOrOneConvergesOnTheStep(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).pausedAtFirstStep()
	for _, c := range []struct {
		replicas int32
		want     pods
	}{
		{21, pods{"v1": 16, "v2": 5}},
		{3, pods{"v1": 2, "v2": 1}},
		{0, pods{}},
		{10, pods{"v1": 8, "v2": 2}},
		{1, pods{"v1": 1, "v2": 1}},
		{10, pods{"v1": 8, "v2": 2}},
	} {
		a.scale(c.replicas)
		a.awaitPods(c.want)
		a.awaitStep(1, v1beta1.StepPaused)
	}
}
