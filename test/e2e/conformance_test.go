package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

// conformanceCase names an example in examples/kinds, and says how its workload kind and release style differ from the others.
type conformanceCase struct {
	example string
	// revisionLabel is the pod label whose value the Rollout reports as podTemplateHash.
	revisionLabel string
	// keepsOldPods is true if new pods are added beside the old pods, and do not replace them, until the last step has ended.
	keepsOldPods bool
	// secondStepIsFull is true if the second step is 100% rather than 50%.
	secondStepIsFull bool
}

func TestConformanceOfNativeKinds(t *testing.T) {
	t.Parallel()
	for _, c := range testenv.FirstRows(3, []conformanceCase{
		{example: "deployment", revisionLabel: podTemplateHashLabel},
		{example: "statefulset", revisionLabel: controllerRevisionHashLabel},
		{example: "daemonset", revisionLabel: controllerRevisionHashLabel},
		{example: "deployment-canary", revisionLabel: podTemplateHashLabel, keepsOldPods: true},
		{example: "deployment-blue-green", revisionLabel: podTemplateHashLabel, keepsOldPods: true, secondStepIsFull: true},
		{example: "v1alpha1", revisionLabel: podTemplateHashLabel},
	}) {
		t.Run(c.example, func(t *testing.T) {
			t.Parallel()
			c.run(newApp(t, sharedCluster).loadExample(c.example))
		})
	}
}

// run takes a workload through a successful release, an abort, a retry, a rollback, and a broken revision that is then rolled back.
func (c conformanceCase) run(app *exampleApp) {
	app.start()
	app.assertHealth(gitOpsHealth{ArgoCD: "Healthy", Flux: kstatus.CurrentStatus})
	rolloutID := c.testFirstStep(app)
	c.testSecondStep(app, rolloutID)

	stopWatch := app.watchPods()
	app.runSlipway("approve", appName)
	app.awaitReleaseEnd(succeeded, "v2")
	app.assertHealth(gitOpsHealth{ArgoCD: "Healthy", Flux: kstatus.CurrentStatus})

	c.testAbortRetryAndRollback(app)

	app.release("broken")
	app.awaitMessage("ImagePullBackOff")
	app.release("v2")
	app.awaitReleaseEnd(rolledBack, "v2")

	extremes := stopWatch()
	assertEqual(app.t, "the peak number of v3 pods", extremes.MaxByImage["v3"], 1)
	assertEqual(app.t, "the peak number of broken pods", extremes.MaxByImage["broken"], 1)
	app.assertPodLimits(extremes, podLimits{minReady: app.replicas - 1, maxTotal: 3 * app.replicas})
}

// oldPodCount returns how many stable pods the workload should have while it has newPods pods of the new revision.
func (c conformanceCase) oldPodCount(app *exampleApp, newPods int32) int32 {
	if c.keepsOldPods {
		return app.replicas
	}
	return app.replicas - newPods
}

// testFirstStep releases v2, and checks the pods and the status while the release is paused at step 1. It returns the rollout ID.
func (c conformanceCase) testFirstStep(app *exampleApp) string {
	t := app.t
	stopWatch := app.watchPods()
	app.release("v2")
	progress := app.awaitPausedAt(1, podsByImage{"v1": c.oldPodCount(app, 1), "v2": 1}).Progress()
	extremes := stopWatch()
	assertEqual(t, "the peak number of new pods", extremes.MaxByImage["v2"], 1)
	app.assertPodLimits(extremes, podLimits{minReady: app.replicas - 1, maxTotal: app.replicas + 1})

	app.assertHealth(gitOpsHealth{ArgoCD: "Suspended", Flux: kstatus.InProgressStatus})
	assertEqual(t, "canaryReplicas", progress.CanaryReplicas, 1)
	assertEqual(t, "canaryReadyReplicas", progress.CanaryReadyReplicas, 1)
	assertEqual(t, "pods by step", app.countPodsByStep(progress.ObservedRolloutID), map[string]int{"1": 1})
	hashByImage := map[string]string{"v1": progress.StableRevision, "v2": progress.PodTemplateHash}
	for _, pod := range app.listPods() {
		assertEqual(t, "revision label", pod.Labels[c.revisionLabel], hashByImage[pod.Spec.Containers[0].Image])
	}

	// GitOps tools detect drift with a dry run of the manifest, so the dry run must return the held workload unchanged.
	stored := app.getWorkload()
	dryRun, err := app.tryApply(app.workloadManifest, client.DryRunAll)
	must(t, err)
	assertEqual(t, "the spec after a dry run", dryRun.Object["spec"], stored.Object["spec"])
	assertEqual(t, "the annotations after a dry run", dryRun.GetAnnotations(), stored.GetAnnotations())
	assertEqual(t, "the labels after a dry run", dryRun.GetLabels(), stored.GetLabels())
	return progress.ObservedRolloutID
}

// testSecondStep approves step 1, and checks the pods while the release is paused at step 2.
func (c conformanceCase) testSecondStep(app *exampleApp, rolloutID string) {
	newPods := int32(2)
	if c.secondStepIsFull {
		newPods = app.replicas
	}
	stopWatch := app.watchPods()
	app.runSlipway("approve", appName)
	app.awaitPausedAt(2, podsByImage{"v1": c.oldPodCount(app, newPods), "v2": newPods})
	assertEqual(app.t, "the peak number of new pods", stopWatch().MaxByImage["v2"], newPods)
	assertEqual(app.t, "pods by step", app.countPodsByStep(rolloutID), map[string]int{"1": 1, "2": int(newPods) - 1})
}

// testAbortRetryAndRollback releases v3 over the stable revision v2, aborts and retries the release, and then rolls back to v2.
func (c conformanceCase) testAbortRetryAndRollback(app *exampleApp) {
	firstStepPods := podsByImage{"v2": c.oldPodCount(app, 1), "v3": 1}
	app.release("v3")
	app.awaitPausedAt(1, firstStepPods)

	app.runSlipway("abort", appName)
	app.awaitStep(1, v1beta1.StepAborted)
	app.awaitPods(podsByImage{"v2": app.replicas})
	app.assertHealth(gitOpsHealth{ArgoCD: "Progressing", Flux: kstatus.FailedStatus})

	app.runSlipway("retry", appName)
	app.awaitPausedAt(1, firstStepPods)

	app.release("v2")
	app.awaitReleaseEnd(rolledBack, "v2")
	app.assertHealth(gitOpsHealth{ArgoCD: "Healthy", Flux: kstatus.CurrentStatus})
}

// gitOpsHealth is the health that GitOps tools report for a Rollout. Flux uses the kstatus library.
type gitOpsHealth struct {
	ArgoCD string
	Flux   kstatus.Status
}

func (a *testApp) assertHealth(want gitOpsHealth) {
	a.t.Helper()
	rollout := a.getRollout()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(rollout)
	must(a.t, err)
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	must(a.t, err)
	assertEqual(a.t, "the Rollout's health", gitOpsHealth{ArgoCD: argoCDHealth(rollout), Flux: result.Status}, want)
}

// argoCDHealth follows Argo CD's health check for Rollouts of the group rollouts.kruise.io.
func argoCDHealth(rollout *v1beta1.Rollout) string {
	phase := rollout.Status.Phase
	state := rollout.Status.Progress().CurrentStepState
	switch {
	case rollout.Status.ObservedGeneration != rollout.Generation:
		return "Progressing"
	case phase == v1beta1.PhaseHealthy && state == v1beta1.StepCompleted:
		return "Healthy"
	case phase == v1beta1.PhaseProgressing && state == v1beta1.StepPaused:
		return "Suspended"
	case (phase == v1beta1.PhaseDisabled || phase == v1beta1.PhaseTerminating) && state == v1beta1.StepPaused:
		return "Degraded"
	default:
		return "Progressing"
	}
}
