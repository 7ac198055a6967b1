package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// externalCommand runs a program such as kubectl, and returns its stdout and stderr together.
type externalCommand func(args ...string) (string, error)

// findCommand returns a function that runs kubectl or Helm as an administrator in the app's namespace.
// The program finds the slipway command on its PATH.
func (a *exampleApp) findCommand(program string) externalCommand {
	path := testenv.Program(a.t, program)
	home := a.t.TempDir()
	must(a.t, harness.LinkCommand(home))
	return func(args ...string) (string, error) {
		cmd := exec.CommandContext(a.t.Context(), path, append(args, "--kubeconfig", a.Kubeconfig(sandbox.Admin), "-n", a.namespace)...)
		cmd.Env = []string{"HOME=" + home, "PATH=" + home + ":/usr/bin:/bin"}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
}

// setUpHelm returns the helm command, and the directory of a chart that has no templates yet.
func (a *exampleApp) setUpHelm() (externalCommand, string) {
	helm := a.findCommand("helm")
	chart := a.t.TempDir()
	if version, _ := helm("version", "--short"); strings.Contains(version, "v3.") {
		testenv.Missing(a.t, "this needs Helm 4, which applies on the server and waits for custom resources")
	}
	a.writeYAML(filepath.Join(chart, "Chart.yaml"), map[string]string{"apiVersion": "v2", "name": appName, "version": "1.0.0"})
	return helm, chart
}

// mustSucceed takes the results of an externalCommand, and ends the test if the command failed.
func (a *exampleApp) mustSucceed(output string, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("%v: %s", err, output)
	}
}

// writeYAML writes a manifest to a file, and returns the file's path.
func (a *exampleApp) writeYAML(path string, manifest any) string {
	a.t.Helper()
	text, err := yaml.Marshal(manifest)
	must(a.t, err)
	must(a.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(a.t, os.WriteFile(path, text, 0o600))
	return path
}

// explicitStrategies maps the name of an example to a function that edits its workload's manifest. The edit sets every field that Slipway
// changes during a release, such as spec.paused, so that a write by kubectl or Helm could conflict with Slipway's values.
var explicitStrategies = map[string]func(*exampleApp){
	"deployment": func(a *exampleApp) {
		a.setField(false, "spec", "paused")
		a.setYAML(a.workloadManifest, "{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "spec", "strategy")
	},
	"statefulset": func(a *exampleApp) {
		a.setYAML(a.workloadManifest, "{type: RollingUpdate, rollingUpdate: {partition: 0}}", "spec", "updateStrategy")
	},
	"daemonset": func(a *exampleApp) { a.setField("RollingUpdate", "spec", "updateStrategy", "type") },
}

// sendAtEveryReleaseState runs two releases, and calls send to write the workload's manifest in each of their states:
// updating pods, rolling back, paused, aborted and finishing.
func (a *exampleApp) sendAtEveryReleaseState(send func()) {
	a.t.Helper()
	firstStepPods := podsByImage{"v1": a.replicas - 1, "v2": 1}
	stopWatch := a.watchPods()

	a.setImage("broken")
	send()
	a.awaitStep(1, v1beta1.StepUpgrade)
	send()
	a.setImage("v1")
	send()
	send()
	a.awaitOutcome(rolledBack)

	a.setImage("v2")
	send()
	a.awaitPausedAt(1, firstStepPods)
	send()
	a.runSlipway("abort", appName)
	a.awaitStep(1, v1beta1.StepAborted)
	send()
	a.runSlipway("retry", appName)
	a.awaitPausedAt(1, firstStepPods)
	extremes := stopWatch()
	assertEqual(a.t, "the peak number of v2 pods", extremes.MaxByImage["v2"], 1)
	if peak := extremes.MaxByImage["broken"]; peak > 1 {
		a.t.Errorf("%d broken pods existed at once, want at most 1", peak)
	}

	a.runSlipway("approve", appName)
	a.approveStep(2)
	send()
	a.awaitReleaseEnd(succeeded, "v2")
}

func TestKubectlAtEveryPointOfARelease(t *testing.T) {
	t.Parallel()
	// kubectlVerbs has the arguments with which kubectl creates the workload, and those with which it updates the workload.
	type kubectlVerbs struct {
		create, update []string
	}
	cases := map[string]kubectlVerbs{
		"apply":             {create: []string{"apply"}, update: []string{"apply"}},
		"server-side apply": {create: []string{"apply", "--server-side"}, update: []string{"apply", "--server-side"}},
		"replace":           {create: []string{"create"}, update: []string{"replace"}},
	}
	for example, setStrategy := range testenv.NamedRows(explicitStrategies, "deployment") {
		for title, verbs := range testenv.NamedRows(cases, "apply") {
			t.Run(example+" "+title, func(t *testing.T) {
				t.Parallel()
				app := newApp(t, sharedCluster).loadExample(example)
				setStrategy(app)
				kubectl := app.findCommand("kubectl")
				path := filepath.Join(t.TempDir(), "web.yaml")
				app.mustSucceed(kubectl(append(verbs.create, "-f", app.writeYAML(path, app.workloadManifest))...))
				app.apply(app.rolloutManifest)
				app.awaitPods(podsByImage{"v1": app.replicas})

				app.sendAtEveryReleaseState(func() {
					// kubectl replace reads the object and then writes it.
					// A controller that writes the status in between causes a conflict.
					app.eventually("a write without a conflict", func() (bool, any) {
						output, err := kubectl(append(verbs.update, "-f", app.writeYAML(path, app.workloadManifest))...)
						if title == "replace" && strings.Contains(output, "the object has been modified") {
							return false, output
						}
						app.mustSucceed(output, err)
						return true, nil
					})
				})
			})
		}
	}
}
