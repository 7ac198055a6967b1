//go:build long

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
)

// This test is not parallel, because on a busy machine Traefik may apply a change later than Slipway's grace period allows.
func TestNoRequestFailsInARestartOfFewPods(t *testing.T) {
	for example, replicas := range map[string]int32{"deployment": 1, "statefulset": 2} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			app := newApp(t, sharedCluster).loadExample(example).withTraffic(twoWeightedSteps, defaultGrace, viaGateway).
				behindTraefik(replicas)
			app.start()
			app.startLoad()

			app.restartAndAssertAllPodsAreNew(podsByImage{"v1": replicas})
			app.awaitStatus("the routes to be restored", func(status *v1beta1.RolloutStatus) bool { return status.Release == nil })
			app.assertRoutesRestored()

			// Each revision has a single pod at this step.
			app.release("v2")
			app.awaitStep(1, v1beta1.StepPaused)
			app.restartAndAssertAllPodsAreNew(podsByImage{"v1": 1, "v2": 1})
			app.awaitRouteRules(canarySplit(appName, 20))
			app.stopLoadAndAssertNoFailures()
		})
	}
}

func TestARestartLeavesADaemonSetsOldPodsAloneInMidRelease(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("daemonset").startPausedRelease(podsByImage{"v1": 2, "v2": 1})
	before := app.listPodUIDs()

	output, err := app.tryRunSlipway("restart", appName)
	assertContains(t, fmt.Sprint(output, err), "left 2 old pods alone", "pods of another revision", "exit status 2")
	app.awaitPausedAt(1, podsByImage{"v1": 2, "v2": 1})
	assertEqual(t, "pods that were not replaced", app.listPodUIDs().Intersection(before).Len(), 2)
}

func TestARestartThatCannotStartAPodKeepsTheOldPodAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	for title, cancel := range map[string]func(*exampleApp){
		"by removing the annotation": func(a *exampleApp) { a.patchRollout(`{"metadata":{"annotations":{"slipway.dev/restart":null}}}`) },
		"by deleting the Rollout":    func(a *exampleApp) { must(a.t, a.Client.Delete(a.t.Context(), a.getRollout())) },
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(1).start()
			before := app.listPodUIDs()
			quota := &corev1.ResourceQuota{
				ObjectMeta: metav1.ObjectMeta{Namespace: app.namespace, Name: "one"},
				Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
			}
			must(t, app.Client.Create(t.Context(), quota))
			app.eventually("the ResourceQuota to take effect", func() (bool, any) {
				must(t, app.Client.Get(t.Context(), app.keyOf(quota.Name), quota))
				return len(quota.Status.Used) > 0, quota.Status
			})

			output, err := app.tryRunSlipway("restart", appName, "--timeout", "3s")
			assertContains(t, fmt.Sprint(output, err), "1 old pod to replace", "exit status 3")
			cancel(app)
			app.eventually("the ReplicaSet to have its pod back", func() (bool, any) {
				owners := app.listPods()[0].OwnerReferences
				return len(owners) == 1 && owners[0].Kind == "ReplicaSet" && *owners[0].Controller, owners
			})
			assertEqual(t, "the pods", app.listPodUIDs(), before)
		})
	}
}

func TestARestartStaysWithinABudget(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").start()
	budget := harness.Budget(app.namespace, appName, "1")
	metav1.SetMetaDataAnnotation(&budget.ObjectMeta, "kruise.io/pub-protect-operations", "DELETE")
	must(t, app.Client.Create(t.Context(), budget))
	app.eventually("the budget to count the pods", func() (bool, any) {
		status := app.getBudget(appName).Status
		return status.UnavailableAllowed == 1, status
	})
	stopWatch := app.watchPods()

	app.restartAndAssertAllPodsAreNew(podsByImage{"v1": 4})
	app.assertPodLimits(stopWatch(), podLimits{minReady: 3, maxTotal: 5})
}
