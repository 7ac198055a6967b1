package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

// releaseAndPromote releases an image without steps, and returns the new revision once all pods run it.
func (a *exampleApp) releaseAndPromote(image string) string {
	a.t.Helper()
	a.release(image)
	return a.promote(image)
}

// promote skips the steps of the release that the last apply has started, and returns the new revision once all pods run the image.
func (a *exampleApp) promote(image string) string {
	a.t.Helper()
	a.runSlipway("promote", appName)
	a.awaitReleaseEnd(succeeded, image)
	return a.getRollout().Status.Progress().CanaryRevision
}

// awaitFirstRevision waits until the Rollout has recorded the workload's first revision as a good one, and returns that revision.
func (a *testApp) awaitFirstRevision() string {
	a.t.Helper()
	hasRevision := func(status *v1beta1.RolloutStatus) bool { return len(status.Revisions) > 0 }
	return a.awaitStatus("a good revision", hasRevision).Revisions[0].Revision
}

// closedWindow is a ReleasePolicy's field with a time window that opens in three days.
func closedWindow() string {
	return fmt.Sprintf("windows: [{days: [%s]}]", time.Now().UTC().AddDate(0, 0, 3).Format("Mon"))
}

// reapplyEverySecond keeps applying manifests, as a GitOps tool does, until the returned function is called.
func (a *exampleApp) reapplyEverySecond(manifests ...*unstructured.Unstructured) func() {
	ctx, stop := context.WithCancel(a.t.Context())
	var running sync.WaitGroup
	var failures error
	running.Go(func() {
		for ctx.Err() == nil {
			for _, manifest := range manifests {
				_, err := a.tryApply(manifest)
				failures = errors.Join(failures, err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	})
	return func() {
		stop()
		running.Wait()
		must(a.t, failures)
	}
}

// revisionStates returns the image and the state of each entry of status.revisions, as in "v1 Good".
func (a *testApp) revisionStates() []string {
	var states []string
	for _, revision := range a.getRollout().Status.Revisions {
		states = append(states, revision.Images[0]+" "+string(revision.State))
	}
	return states
}

func TestARollbackAfterAPromotion(t *testing.T) {
	t.Parallel()
	examples := []string{"deployment", "daemonset", "statefulset", "deployment-canary", "deployment-blue-green"}
	for _, example := range testenv.FirstRows(3, examples) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			testRollbackAfterPromotion(newApp(t, sharedCluster).loadExample(example))
		})
	}
}

// testRollbackAfterPromotion rolls a promoted release back while a window is closed and the manifest is applied again every second.
func testRollbackAfterPromotion(app *exampleApp) {
	t := app.t
	// Only the first revision has this annotation, so a sync that is merged into that revision's template would keep the annotation.
	app.setField(int64(0), "spec", "revisionHistoryLimit").setField("yes", "spec", "template", "metadata", "annotations", "first")
	firstManifest := app.workloadManifest.DeepCopy()
	app.start().awaitFirstRevision()
	bad := app.releaseAndPromote("v2")
	app.applyPolicy("%s", closedWindow())
	stopSyncing := app.reapplyEverySecond(app.workloadManifest.DeepCopy())
	stopWatch := app.watchPods()

	var twoPeople sync.WaitGroup
	for range 2 {
		twoPeople.Go(func() {
			if output, err := app.tryRunSlipway("rollback", appName); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	twoPeople.Wait()
	for _, pod := range app.listPods() {
		assertEqual(t, "the image of "+pod.Name+" when the command ends", pod.Spec.Containers[0].Image, "v1")
	}
	app.awaitPods(podsByImage{"v1": app.replicas})
	app.assertPodLimits(stopWatch(), podLimits{minReady: app.replicas - 1, maxTotal: app.replicas + 1})

	assertContains(t, app.runSlipway("rollback", appName), "No pod had to change")
	stopSyncing()
	app.assertRestsAfterRollback(bad)

	app.workloadManifest = firstManifest
	app.apply(app.workloadManifest)
	app.awaitReleaseEnd(rolledBack, "v1")
	output, err := app.tryRunSlipway("rollback", appName, "--to", bad)
	assertContains(t, fmt.Sprint(output, err), "so it is not a good one", "exit status 1")
}

// assertRestsAfterRollback checks the state after a rollback from v2, whose revision is given, to v1.
func (a *exampleApp) assertRestsAfterRollback(bad string) {
	t := a.t
	status := a.awaitStep(1, v1beta1.StepAborted)
	assertEqual(t, "the revision of the workload's template", status.Progress().CanaryRevision, bad)
	assertEqual(t, "revisions", a.revisionStates(), []string{"v1 Good", "v2 Failed"})
	assertEqual(t, "decisions", withoutTimes(status.Decisions),
		[]decision{{Action: "Rollback", Step: status.Decisions[0].Step, User: "admin"}})

	wantImage := "v2"
	if a.kind.Kind == "DaemonSet" {
		wantImage = "v1"
	}
	assertEqual(t, "the image in the workload's spec", a.getTemplateImage(), wantImage)
	stored := a.getWorkload()
	dryRun, err := a.tryApply(a.workloadManifest, client.DryRunAll)
	must(t, err)
	assertEqual(t, "the spec after a dry run", dryRun.Object["spec"], stored.Object["spec"])
	assertEqual(t, "the annotations after a dry run", dryRun.GetAnnotations(), stored.GetAnnotations())

	var histories v1alpha1.RolloutHistoryList
	a.list(&histories)
	outcomes := map[string]int{}
	for _, history := range histories.Items {
		outcomes[history.Status.Outcome]++
	}
	assertEqual(t, "the outcomes in the history", outcomes, map[string]int{"Failed": 1, "": 1})
}

func TestARevertPassesClosedWindowsAndARollbackWindowSkipsItsSteps(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").start()
	app.awaitFirstRevision()
	app.releaseAndPromote("v2")

	// An attempt that was aborted and reverted does not hide the revision before.
	app.release("v3")
	app.runSlipway("abort", appName)
	app.release("v2")
	app.awaitReleaseEnd(rolledBack, "v2")
	app.applyPolicy("%s", closedWindow())
	assertContains(t, app.runSlipway("undo", appName), "That is a release with steps")
	app.awaitPausedAt(1, podsByImage{"v2": 3, "v1": 1})

	output, _ := app.tryRunSlipway("rollback", appName)
	assertContains(t, output, "say which of them you want")
	app.applyPolicy("%s, rollbackWindow: {revisions: 1, duration: 1h}", closedWindow())
	app.setImage("v1")
	app.awaitReleaseEnd(rolledBack, "v1")
	assertEqual(t, "revisions", app.revisionStates(), []string{"v1 Good", "v2 Reverted"})

	app.release("v2")
	app.awaitMessage("are closed until")
}
