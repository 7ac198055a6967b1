package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

func (a *testApp) listPodUIDs() sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for _, pod := range a.listPods() {
		uids.Insert(pod.UID)
	}
	return uids
}

// restartAndAssertAllPodsAreNew runs slipway restart, and checks that the given pods exist afterwards and that none existed before.
func (a *exampleApp) restartAndAssertAllPodsAreNew(want podsByImage) {
	a.t.Helper()
	before := a.listPodUIDs()
	assertContains(a.t, a.runSlipway("restart", appName), "has replaced all pods")
	assertEqual(a.t, "pods that were not replaced", a.listPodUIDs().Intersection(before).Len(), 0)
	a.awaitPods(want)
}

func TestARestartStaysAtItsStep(t *testing.T) {
	t.Parallel()
	podsAtFirstStep := map[string]podsByImage{
		"deployment":            {"v1": 3, "v2": 1},
		"statefulset":           {"v1": 3, "v2": 1},
		"deployment-canary":     {"v1": 4, "v2": 1},
		"deployment-blue-green": {"v1": 4, "v2": 1},
	}
	for example, pods := range testenv.NamedRows(podsAtFirstStep, "deployment") {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			app := newGatewayApp(t, sharedCluster, example).startPausedRelease()
			before := app.awaitPausedAt(1, pods).Release
			template := app.getWorkload().Object["spec"].(map[string]any)["template"]
			assertDrains, stopWatch := app.watchDrains(), app.watchPods()

			app.restartAndAssertAllPodsAreNew(pods)

			status := app.awaitStep(1, v1beta1.StepPaused)
			assertEqual(t, "the start of the pause", status.Release.Since, before.Since)
			assertEqual(t, "the template", app.getWorkload().Object["spec"].(map[string]any)["template"], template)
			app.awaitRouteRules(canarySplit(appName, 20))
			app.assertPodLimits(stopWatch(), podLimits{minReady: 3, maxTotal: pods["v1"] + 2})
			assertDrains()
		})
	}
}
