//go:build long

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestReleasesRunSideBySideInTwoWatchedNamespaces(t *testing.T) {
	t.Parallel()
	c := borrowCluster(t)
	first, second := newApp(t, c), newApp(t, c)
	c.Flags = []string{"--watch-namespaces=" + first.namespace + "," + second.namespace}
	must(t, c.StartManager())
	for _, a := range []*app{first, second} {
		a.limits(1, 1).start(timed("20%", 0), timed("50%", 0), timed("100%", 0))
	}
	firstSeen, secondSeen := first.witness(), second.witness()
	first.release("v2")
	second.release("v2")
	for _, a := range []*app{first, second} {
		a.awaitPods(pods{"v2": 10})
		a.awaitEnd(corev1.ConditionTrue)
	}
	first.within(firstSeen(), 9, 11)
	second.within(secondSeen(), 9, 11)
}

// A write that is based on a stale ReplicaSet is refused, since it names the generation that was seen.
func TestNothingIsDecidedOnALaggingCacheWhileAnotherNamespaceMovesOn(t *testing.T) {
	t.Parallel()
	c := borrowCluster(t)
	lagging, other := newApp(t, c), newApp(t, c)
	proxy := harness.StartProxy(t, c.ManagerKubeconfig())
	c.Flags = []string{proxy.Flag(), "--watch-namespaces=" + lagging.namespace + "," + other.namespace}
	must(t, c.StartManager())
	other.start(timed("20%", 1), timed("50%", 1))
	lagging.limits(1, 0).start(manual("20%"), manual("50%")).release("v2")
	lagging.awaitStep(1, v1beta1.StepPaused)

	sets := "/apis/apps/v1/namespaces/" + lagging.namespace + "/replicasets"
	proxy.Fail(sets, harness.BadAnswers["a 500"])
	proxy.EndWatches()
	lagging.slipway("approve", name)
	lagging.awaitPods(pods{"v1": 8, "v2": 3})
	other.release("v2")
	other.awaitPods(pods{"v2": 10})
	equal(t, "refused writes", proxy.RefusedWrites(sets), nil)

	proxy.Fail("", nil)
	lagging.awaitStep(2, v1beta1.StepPaused)
}
