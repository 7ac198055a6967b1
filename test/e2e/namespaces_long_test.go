//go:build long

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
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
