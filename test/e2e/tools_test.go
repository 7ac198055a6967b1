package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/testenv"
)

// tool returns a function that runs a real client against the subject's namespace.
func (s *subject) tool(program string) func(args ...string) (string, error) {
	path := testenv.Program(s.t, program)
	home := s.t.TempDir()
	return func(args ...string) (string, error) {
		cmd := exec.CommandContext(s.t.Context(), path, append(args, "--kubeconfig", s.Kubeconfig(sandbox.Admin), "-n", s.namespace)...)
		cmd.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
}

// helm returns Helm, and the folder of an empty chart.
func (s *subject) helm() (func(args ...string) (string, error), string) {
	helm, chart := s.tool("helm"), s.t.TempDir()
	if version, _ := helm("version", "--short"); strings.Contains(version, "v3.") {
		testenv.Missing(s.t, "this needs Helm 4, which applies on the server and waits for custom resources")
	}
	s.write(filepath.Join(chart, "Chart.yaml"), map[string]string{"apiVersion": "v2", "name": name, "version": "1.0.0"})
	return helm, chart
}

func (s *subject) ok(output string, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
}

func (s *subject) write(path string, manifest any) string {
	s.t.Helper()
	text, err := yaml.Marshal(manifest)
	must(s.t, err)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, text, 0o600))
	return path
}

// statingItsStrategy has manifests that name every field that a hold changes.
var statingItsStrategy = map[string]func(*subject) *subject{
	"deployment": func(s *subject) *subject {
		return s.set(false, "spec", "paused").set(map[string]any{"type": "RollingUpdate", "rollingUpdate": map[string]any{"maxSurge": int64(1), "maxUnavailable": int64(0)}}, "spec", "strategy")
	},
	"statefulset": func(s *subject) *subject {
		return s.set(map[string]any{"type": "RollingUpdate", "rollingUpdate": map[string]any{"partition": int64(0)}}, "spec", "updateStrategy")
	},
	"daemonset": func(s *subject) *subject { return s.set("RollingUpdate", "spec", "updateStrategy", "type") },
}

// walk sends the manifest at every point of a release: moving, paused, aborted, rolling back and finishing.
func (s *subject) walk(send func()) {
	s.t.Helper()
	old, record := s.size-1, s.witness()
	s.setImage("broken")
	send()
	s.awaitStep(1, v1beta1.StepUpgrade)
	send()
	s.setImage("v1")
	send()
	send()
	s.awaitOutcome(corev1.ConditionFalse)

	s.setImage("v2")
	send()
	s.pausedAt(1, pods{"v1": old, "v2": 1})
	send()
	s.slipway("abort", name)
	s.awaitStep(1, v1beta1.StepAborted)
	send()
	s.slipway("retry", name)
	s.pausedAt(1, pods{"v1": old, "v2": 1})
	seen := record()
	equal(s.t, "most new pods", []int32{seen.Most["v2"], max(seen.Most["broken"], 1)}, []int32{1, 1})
	s.slipway("approve", name)
	s.awaitStep(2, v1beta1.StepPaused)
	s.slipway("approve", name)
	send()
	s.awaitEnd(corev1.ConditionTrue, "v2")
}

func TestKubectlAtEveryPointOfARelease(t *testing.T) {
	t.Parallel()
	for example, stating := range testenv.NamedRows(statingItsStrategy, "deployment") {
		for title, verb := range testenv.NamedRows(map[string][]string{"apply": {"apply"}, "server-side apply": {"apply", "--server-side"}, "replace": {"replace"}}, "apply") {
			t.Run(example+" "+title, func(t *testing.T) {
				t.Parallel()
				s := stating(newApp(t, shared).example(example))
				kubectl, path := s.tool("kubectl"), filepath.Join(t.TempDir(), "web.yaml")
				first := verb
				if title == "replace" {
					first = []string{"create"}
				}
				s.ok(kubectl(append(first, "-f", s.write(path, s.workload))...))
				s.apply(s.itsRollout)
				s.awaitPods(pods{"v1": s.size})
				s.walk(func() {
					// A replace reads and then writes, and loses to any controller's status write in between.
					s.eventually("the write let in", func() (bool, any) {
						output, err := kubectl(append(verb, "-f", s.write(path, s.workload))...)
						if title == "replace" && strings.Contains(output, "the object has been modified") {
							return false, output
						}
						s.ok(output, err)
						return true, nil
					})
				})
			})
		}
	}
}
