package e2e

import (
	"maps"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// watchDrains starts to watch the pods and the stable Service's endpoints. The returned function stops the watches, and checks that:
//   - the Service always had a ready endpoint;
//   - every pod that had been an endpoint was drained before it was deleted;
//   - no pod was drained and then put back into service.
func (a *routedApp) watchDrains() func() {
	a.t.Helper()
	inNamespace := client.InNamespace(a.namespace)
	ofStableService := client.MatchingLabels{discoveryv1.LabelServiceName: appName}
	endpointWatch, err := a.Client.Watch(a.t.Context(), &discoveryv1.EndpointSliceList{}, inNamespace, ofStableService)
	must(a.t, err)
	podWatch, err := a.Client.Watch(a.t.Context(), &corev1.PodList{}, inNamespace)
	must(a.t, err)

	var endpoints endpointHistory
	var drains drainHistory
	var watching sync.WaitGroup
	watching.Go(func() { endpoints = recordEndpoints(endpointWatch) })
	watching.Go(func() { drains = recordDrains(podWatch) })

	return func() {
		a.t.Helper()
		endpointWatch.Stop()
		podWatch.Stop()
		watching.Wait()
		assertEqual(a.t, "the Service had no ready endpoint", endpoints.wasEmpty, false)
		assertEqual(a.t, "endpoints that were deleted without a drain", endpoints.everReady.Intersection(drains.deletedUndrained).Len(), 0)
		assertEqual(a.t, "pods that were drained and then kept", sets.List(drains.drainedButKept), []string{})
	}
}

// endpointHistory summarizes the changes to a Service's EndpointSlices.
type endpointHistory struct {
	// everReady has the pods that were a ready endpoint at any time.
	everReady sets.Set[types.UID]
	// wasEmpty is true if an EndpointSlice had no ready endpoint at any time.
	wasEmpty bool
}

// recordEndpoints reads a watch of EndpointSlices until the watch is stopped.
func recordEndpoints(endpointWatch watch.Interface) endpointHistory {
	history := endpointHistory{everReady: sets.New[types.UID]()}
	for event := range endpointWatch.ResultChan() {
		slice, ok := event.Object.(*discoveryv1.EndpointSlice)
		if !ok {
			continue
		}
		anyReady := false
		for _, endpoint := range slice.Endpoints {
			if *endpoint.Conditions.Ready {
				anyReady = true
				history.everReady.Insert(endpoint.TargetRef.UID)
			}
		}
		history.wasEmpty = history.wasEmpty || !anyReady
	}
	return history
}

// drainHistory summarizes the changes to the annotation slipway.dev/draining on pods.
type drainHistory struct {
	// deletedUndrained has the pods that were deleted without the annotation.
	deletedUndrained sets.Set[types.UID]
	// drainedButKept has the names of the pods that got the annotation and later lost it.
	drainedButKept sets.Set[string]
}

// recordDrains reads a watch of pods until the watch is stopped.
func recordDrains(podWatch watch.Interface) drainHistory {
	history := drainHistory{deletedUndrained: sets.New[types.UID](), drainedButKept: sets.New[string]()}
	wasDraining := map[types.UID]bool{}
	for event := range podWatch.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			continue
		}
		_, draining := pod.Annotations["slipway.dev/draining"]
		if pod.DeletionTimestamp != nil && !draining {
			history.deletedUndrained.Insert(pod.UID)
		} else if wasDraining[pod.UID] && !draining {
			history.drainedButKept.Insert(pod.Name)
		}
		wasDraining[pod.UID] = draining
	}
	return history
}

func TestPodsOfEveryKindAreDrainedBeforeDeletion(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(1, []string{"deployment", "statefulset", "deployment-blue-green", "daemonset"}) {
		t.Run(example, func(t *testing.T) { testDrainsBeforeDeletion(t, sharedCluster, example) })
	}
}

// testDrainsBeforeDeletion takes an example through a rollback, an abort and a successful release, and checks every pod deletion.
func testDrainsBeforeDeletion(t *testing.T, cluster *harness.Cluster, example string) {
	t.Parallel()
	app := newApp(t, cluster).loadExample(example).withTraffic(twoWeightedSteps, graceSecond, viaGateway).start()
	assertDrains := app.watchDrains()

	app.release("v2")
	app.approveStep(1)
	app.awaitStep(2, v1beta1.StepPaused)
	app.awaitEndpoints("web-canary", podsByImage{"v2": 2})
	app.release("v1")
	app.awaitReleaseEnd(rolledBack, "v1")

	app.release("v3")
	app.awaitStep(1, v1beta1.StepPaused)
	app.runSlipway("abort", appName)
	app.awaitStep(1, v1beta1.StepAborted)
	app.runSlipway("retry", appName)
	app.approveStep(1)
	app.approveStep(2)
	app.awaitReleaseEnd(succeeded, "v3")
	assertDrains()
}

func TestADeletedOrDisabledRolloutDrainsPodsBeforeLiftingTheHold(t *testing.T) {
	t.Parallel()
	cases := []struct {
		example string
		// disable makes the test disable the Rollout rather than delete it.
		disable bool
	}{
		{example: "deployment"},
		{example: "statefulset", disable: true},
		{example: "deployment-canary"},
		{example: "deployment-blue-green", disable: true},
	}
	for _, c := range testenv.FirstRows(1, cases) {
		t.Run(c.example, func(t *testing.T) {
			t.Parallel()
			app := newApp(t, sharedCluster).loadExample(c.example).withTraffic(twoWeightedSteps, graceSecond, viaGateway).start()
			app.release("v2")
			app.awaitStep(1, v1beta1.StepPaused)

			assertDrains := app.watchDrains()
			if c.disable {
				app.patchRollout(`{"spec":{"disabled":true}}`)
				app.awaitPhase(v1beta1.PhaseDisabled)
			} else {
				must(t, app.Client.Delete(t.Context(), app.getRollout()))
				app.awaitRolloutDeleted()
			}
			app.awaitHoldLifted("v2")
			app.assertRoutesRestored()
			assertDrains()
		})
	}
}

func TestTheNativeControllerCannotEmptyTheCanary(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").withTraffic("[{replicas: 1, traffic: 20%}]", noGrace, viaGateway)
	app.setReplicas(10)
	canary := app.startPausedRelease().getReadyEndpoints("web-canary")
	app.scale(4)
	app.awaitPausedAt(1, podsByImage{"v1": 3, "v2": 1})
	assertEqual(t, "the canary's pod, after a scale-down", app.getReadyEndpoints("web-canary"), canary)

	// If the pod template is reverted while the old ReplicaSet has all of the Deployment's replicas, the Deployment controller may scale
	// the ReplicaSet of the new pods to 0. That depends on a race with Slipway, so the test makes the same write itself. Slipway's webhook
	// must change the 0 to 1, so that the canary Service keeps a pod.
	for _, rs := range app.listReplicaSets() {
		if rs.Spec.Template.Spec.Containers[0].Image == "v2" {
			app.patch(&rs, `{"spec":{"replicas":0}}`)
			assertEqual(t, "the canary's size", *rs.Spec.Replicas, 1)
		}
	}
	app.scale(0)
	app.awaitPods(podsByImage{})
}

func TestAPodIsNotDrainedIfABudgetWouldDenyItsDeletion(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").withTraffic("[{replicas: 2, traffic: 20%}]", graceSecond, viaGateway).start()
	budget := harness.Budget(app.namespace, appName, "0")
	budget.Spec.MaxUnavailable = nil
	budget.Spec.MinAvailable = intOrPercent("100")
	metav1.SetMetaDataAnnotation(&budget.ObjectMeta, "kruise.io/pub-protect-operations", "DELETE")
	must(t, app.Client.Create(t.Context(), budget))
	app.awaitPodDeletionDenied()

	assertDrains := app.watchDrains()
	app.release("v2")
	app.awaitMessage("is not drained, since it could not be deleted")
	assertEqual(t, "endpoints", app.getReadyEndpoints(appName).Len(), 4)

	app.patch(budget, `{"spec":{"minAvailable":3}}`)
	app.awaitPausedAt(1, podsByImage{"v1": 2, "v2": 2})
	assertDrains()
}

func TestACanceledDrainRestoresThePodsDeletionCost(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").withTraffic(twoWeightedSteps, 600*graceSecond, viaGateway).start()

	// The pod with the lowest deletion cost is drained first. The long grace period keeps the pod draining until the abort.
	cheapest := app.listPods()[2]
	app.patch(&cheapest, `{"metadata":{"annotations":{%q:"-5"}}}`, corev1.PodDeletionCost)
	app.release("v2")
	app.awaitEndpoints(appName, podsByImage{"v1": 3})
	assertEqual(t, "the cheapest pod serves", app.getReadyEndpoints(appName).Has(cheapest.Name), false)
	app.awaitMessage("1 draining pod")

	app.runSlipway("abort", appName)
	app.awaitEndpoints(appName, podsByImage{"v1": 4})
	app.eventually("the pod to have only its original deletion cost annotation", func() (bool, any) {
		var pod corev1.Pod
		must(t, app.Client.Get(t.Context(), client.ObjectKeyFromObject(&cheapest), &pod))
		return maps.Equal(pod.Annotations, map[string]string{corev1.PodDeletionCost: "-5"}), pod.Annotations
	})
}
