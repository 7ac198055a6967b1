package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// helmApp is a workload that Helm installs. A ReleasePolicy aborts the release of the image "broken", and no step pauses.
type helmApp struct {
	*exampleApp
	helm  externalCommand
	chart string
}

func newHelmApp(t *testing.T, example string) *helmApp {
	app := &helmApp{exampleApp: newApp(t, sharedCluster).loadExample(example)}
	if app.kind.Kind != "DaemonSet" {
		app.setReplicas(2)
	}
	app.setYAML(app.rolloutManifest, "[{replicas: 1, pause: {duration: 0}}]", "spec", "strategy", "canary", "steps")
	app.applyPolicy("podHealth: {grace: 0s}")
	app.helm, app.chart = app.setUpHelm()
	return app
}

// upgrade installs or upgrades the chart with an image, and waits as a pipeline does.
func (a *helmApp) upgrade(image string, flags ...string) (string, error) {
	a.setImage(image)
	a.writeYAML(filepath.Join(a.chart, "templates", "workload.yaml"), a.workloadManifest)
	args := []string{"upgrade", "--install", appName, a.chart, "--wait", "--timeout", harness.WaitTimeout.String()}
	return a.helm(append(args, flags...)...)
}

// installPostRenderer installs the Helm plugin, and returns the flags that make Helm add the app's Rollout to the chart.
func (a *helmApp) installPostRenderer() []string {
	a.mustSucceed(a.helm("plugin", "install", filepath.Join(harness.Root, "helm-plugin")))
	path := a.writeYAML(filepath.Join(a.t.TempDir(), "rollout.yaml"), a.rolloutManifest)
	return []string{"--post-renderer", "slipway", "--post-renderer-args", path}
}

// assertExitCodes runs upgrades that are aborted and upgrades that succeed, in turn, and checks the state at the moment that Helm exits.
func (a *helmApp) assertExitCodes(flags ...string) {
	a.mustSucceed(a.upgrade("v1", flags...))
	upgrades := 2
	if testenv.Long {
		upgrades = 20
	}
	for i := range upgrades / 2 {
		output, err := a.upgrade("broken", flags...)
		assertContains(a.t, fmt.Sprint(output, err), "status: Failed", "Aborted", "exit status 1")

		image := fmt.Sprint("v", i+2)
		output, err = a.upgrade(image, flags...)
		a.mustSucceed(output, err)
		assertEqual(a.t, "Helm has warned: "+output, strings.Contains(output, "will not wait"), false)
		status := a.getRollout().Status
		assertEqual(a.t, "Succeeded when Helm exits", status.IsConditionTrue(v1beta1.ConditionSucceeded), true)
		assertEqual(a.t, "the stable image when Helm exits", status.Revisions[0].Images, []string{image})
	}
}

func TestHelmsExitCodeIsTheOutcomeWithTheRolloutInTheChart(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(1, []string{"deployment", "statefulset", "daemonset"}) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			app := newHelmApp(t, example)
			app.writeYAML(filepath.Join(app.chart, "templates", "rollout.yaml"), app.rolloutManifest)
			app.assertExitCodes()
		})
	}
}

func TestHelmsExitCodeIsTheOutcomeWithThePostRenderer(t *testing.T) {
	t.Parallel()
	app := newHelmApp(t, "deployment")
	app.assertExitCodes(app.installPostRenderer()...)

	// An upgrade without the post-renderer keeps the Rollout, and says that Helm does not wait.
	output, _ := app.upgrade("broken")
	assertContains(t, output, "Helm will not wait", "slipway wait web -n "+app.namespace)
	app.awaitStep(1, v1beta1.StepAborted)
}

func TestARefusedWriteLeavesTheStatusOutdatedButDelaysNoCommand(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").startPausedRelease(podsByImage{"v1": 3, "v2": 1})
	app.setImage("v3")
	_, err := app.tryApply(app.workloadManifest, client.DryRunAll)
	must(t, err)
	assertEqual(t, "pendingWrite after a dry run", app.getRollout().Status.PendingWrite, nil)

	// The API server validates the template only after Slipway's webhook has allowed the write.
	_, err = app.setField("Sometimes", "spec", "template", "spec", "restartPolicy").tryApply(app.workloadManifest)
	assertContains(t, err, "restartPolicy")
	assertEqual(t, "the command warns", strings.Contains(app.runSlipway("rollback", appName), "warning"), false)
	app.awaitStep(1, v1beta1.StepAborted)
}
