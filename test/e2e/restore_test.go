package e2e

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// namespaceBackup has a namespace's objects by kind, as a backup tool restores them: without UID, ownerReferences or status.
type namespaceBackup map[string][]unstructured.Unstructured

func (a *exampleApp) takeBackup() namespaceBackup {
	a.t.Helper()
	backup := namespaceBackup{}
	for kind, apiVersion := range map[string]string{
		a.kind.Kind:  a.kind.GroupVersion().String(),
		"ReplicaSet": "apps/v1",
		"Rollout":    v1beta1.GroupVersion.String(),
		"Service":    "v1",
		"Ingress":    "networking.k8s.io/v1",
	} {
		var list unstructured.UnstructuredList
		list.SetAPIVersion(apiVersion)
		list.SetKind(kind + "List")
		a.list(&list)
		for _, stored := range list.Items {
			obj := unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "spec": stored.Object["spec"]}}
			obj.SetName(stored.GetName())
			obj.SetLabels(stored.GetLabels())
			obj.SetAnnotations(stored.GetAnnotations())
			removeClusterIPs(&obj)
			backup[kind] = append(backup[kind], obj)
		}
	}
	return backup
}

// restore creates the backup's objects of the given kinds in the app's namespace, in the order of the kinds.
func (a *exampleApp) restore(backup namespaceBackup, kinds ...string) {
	a.t.Helper()
	for _, kind := range kinds {
		a.restoreObjects(backup[kind])
	}
}

// restoreObjects creates objects in the app's namespace. Like a backup tool, it skips an object that already exists.
func (a *exampleApp) restoreObjects(objects []unstructured.Unstructured) {
	a.t.Helper()
	for _, saved := range objects {
		obj := saved.DeepCopy()
		obj.SetNamespace(a.namespace)
		must(a.t, client.IgnoreAlreadyExists(a.Client.Create(a.t.Context(), obj)))
	}
}

func TestARestoredReleaseStaysAborted(t *testing.T) {
	t.Parallel()
	cases := []struct {
		title, example string
		// early lists the kinds of objects to restore first. late lists those to restore once the workload has its pods.
		early, late []string
	}{
		{
			title: "a Deployment before its Rollout", example: "deployment",
			early: []string{"Deployment"}, late: []string{"ReplicaSet", "Rollout"},
		},
		{title: "a StatefulSet before its Rollout", example: "statefulset", early: []string{"StatefulSet"}, late: []string{"Rollout"}},
		{title: "a Deployment after its Rollout", example: "deployment", early: []string{"Rollout", "Deployment"}},
		{title: "a Deployment after its ReplicaSets", example: "deployment", early: []string{"ReplicaSet", "Deployment", "Rollout"}},
		{title: "a StatefulSet after its Rollout", example: "statefulset", early: []string{"Rollout", "StatefulSet"}},
		{
			title: "a blue-green Deployment", example: "deployment-blue-green",
			early: []string{"ReplicaSet", "Deployment"}, late: []string{"Rollout"},
		},
		{title: "a DaemonSet", example: "daemonset", early: []string{"DaemonSet"}, late: []string{"Rollout"}},
	}
	for _, c := range testenv.FirstRows(2, cases) {
		t.Run(c.title, func(t *testing.T) {
			t.Parallel()
			original := newApp(t, sharedCluster).loadExample(c.example).start()
			original.release("v2")
			original.awaitStep(1, v1beta1.StepPaused)
			original.runSlipway("abort", appName)
			original.awaitStep(1, v1beta1.StepAborted)
			backup := original.takeBackup()
			app := original.inNewNamespace()

			stopWatch := app.watchPods()
			app.restore(backup, c.early...)
			app.awaitPods(podsByImage{"v1": app.replicas})
			app.restore(backup, c.late...)
			app.awaitStep(1, v1beta1.StepAborted)
			assertEqual(t, "images of the created pods", stopWatch().CreatedImages(), []string{"v1"})
			assertEqual(t, "the spec has the stable template", app.getTemplateImage() == "v1", c.example == "daemonset")

			app.runSlipway("retry", appName)
			app.awaitStep(1, v1beta1.StepPaused)
			assertEqual(t, "the pod template's image", app.getTemplateImage(), "v2")
		})
	}
}

func TestARestoredReleaseStaysAtItsStep(t *testing.T) {
	t.Parallel()
	inVelerosOrder := []string{"ReplicaSet", "Deployment", "StatefulSet", "Ingress", "Rollout", "Service"}
	reversed := slices.Clone(inVelerosOrder)
	slices.Reverse(reversed)
	cases := []struct {
		title, example string
		order          []string
		stablePods     int32
	}{
		{title: "Deployment", example: "deployment", order: inVelerosOrder, stablePods: 2},
		{title: "Deployment, reversed", example: "deployment", order: reversed, stablePods: 2},
		{title: "StatefulSet", example: "statefulset", order: inVelerosOrder, stablePods: 2},
		{title: "StatefulSet, reversed", example: "statefulset", order: reversed, stablePods: 2},
		{title: "canary style", example: "deployment-canary", order: inVelerosOrder, stablePods: 4},
		{title: "blue-green", example: "deployment-blue-green", order: inVelerosOrder, stablePods: 4},
	}
	for _, c := range testenv.FirstRows(1, cases) {
		t.Run(c.title, func(t *testing.T) {
			t.Parallel()
			original := newApp(t, sharedCluster).loadExample(c.example).withTraffic(twoWeightedSteps, noGrace, viaIngress).start()
			original.release("v2")
			original.approveStep(1)
			original.awaitPausedAt(2, podsByImage{"v1": c.stablePods, "v2": 2})
			backup := original.takeBackup()
			app := &routedApp{exampleApp: original.inNewNamespace(), manifests: original.manifests}

			stopWatch := app.watchPods()
			app.restore(backup, c.order...)
			app.awaitPausedAt(2, podsByImage{"v1": c.stablePods, "v2": 2})
			app.awaitEndpoints(appName, podsByImage{"v1": c.stablePods})
			app.awaitEndpoints("web-canary", podsByImage{"v2": 2})
			// A restore drops ownerReferences, so the user's Deployment may adopt the ReplicaSet of Slipway's canary Deployment.
			// The canary Deployment then creates another ReplicaSet, so this example can briefly have more than 2 new pods.
			if c.example != "deployment-canary" {
				assertEqual(t, "the peak number of new pods", stopWatch().MaxByImage["v2"], 2)
			}
			app.approveStep(2)
			app.awaitOutcome(succeeded)
			app.awaitPods(podsByImage{"v2": 4})
		})
	}
}

// applyRenamedRollout applies a copy of the Rollout's manifest under the name "renamed". The returned function reads that Rollout.
func (a *exampleApp) applyRenamedRollout() func() *v1beta1.Rollout {
	a.t.Helper()
	manifest := a.rolloutManifest.DeepCopy()
	manifest.SetName("renamed")
	a.apply(manifest)
	return func() *v1beta1.Rollout {
		var rollout v1beta1.Rollout
		must(a.t, a.Client.Get(a.t.Context(), a.keyOf("renamed"), &rollout))
		return &rollout
	}
}

func TestARenamedRolloutTakesTheReleaseOver(t *testing.T) {
	t.Parallel()
	cases := []struct {
		title, example string
		disable        bool
	}{
		{title: "Deployment", example: "deployment"},
		{title: "StatefulSet", example: "statefulset"},
		{title: "disabled", example: "deployment", disable: true},
	}
	for _, c := range testenv.FirstRows(1, cases) {
		t.Run(c.title, func(t *testing.T) {
			t.Parallel()
			app := newApp(t, sharedCluster).loadExample(c.example).withTraffic(twoWeightedSteps, noGrace, viaGateway).start()
			app.release("v2")
			app.approveStep(1)
			message := app.awaitPausedAt(2, podsByImage{"v1": 2, "v2": 2}).Message
			stopWatch := app.watchPods()
			routeGeneration := app.getObject("httproute", appName).GetGeneration()

			successor := app.applyRenamedRollout()
			app.eventually("the new Rollout to wait for the old Rollout", func() (bool, any) {
				status := successor().Status
				return status.IsConditionTrue(v1beta1.ConditionReconciling) && status.Phase == v1beta1.PhaseInitial, status
			})

			if c.disable {
				app.patchRollout(`{"spec":{"disabled":true}}`)
				app.awaitPhase(v1beta1.PhaseDisabled)
			} else {
				must(t, app.Client.Delete(t.Context(), app.getRollout()))
				app.awaitRolloutDeleted()
			}
			app.eventually("the new Rollout to take over the release", func() (bool, any) {
				annotation := app.getWorkload().GetAnnotations()["rollouts.kruise.io/in-progressing"]
				return annotation == `{"rolloutName":"renamed"}` && successor().Status.Message == message, successor().Status
			})
			assertEqual(t, "images of the created pods", stopWatch().CreatedImages(), nil)
			assertEqual(t, "the route's generation", app.getObject("httproute", appName).GetGeneration(), routeGeneration)

			app.runSlipway("approve", "renamed")
			app.eventually("the Succeeded condition", func() (bool, any) {
				return successor().Status.IsConditionTrue(v1beta1.ConditionSucceeded), successor().Status
			})
			app.awaitHoldLifted("v2")
			app.assertRoutesRestored()
		})
	}
}

func TestAReplacementRolloutWithDifferentStepsStartsAtStepOne(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).startPausedRelease()
	app.runSlipway("approve", appName)
	app.awaitStep(2, v1beta1.StepPaused)
	stopWatch := app.watchPods()
	successor := harness.Rollout(app.namespace, appName, manualStep("30%"), manualStep("100%"))
	successor.Name = "renamed"
	must(t, app.Client.Create(t.Context(), successor))
	must(t, app.Client.Delete(t.Context(), app.getRollout()))
	app.awaitRolloutDeleted()
	app.awaitPods(podsByImage{"v1": 7, "v2": 3})
	assertEqual(t, "the peak number of new pods", stopWatch().MaxByImage["v2"], 5)
}
