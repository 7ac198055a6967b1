// Package dashboard tests the dashboard as users meet it: the real command, in headless Chromium, on the sandbox's control plane.
package dashboard

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// shared is started by the first test that has a browser. Each test has its own namespace.
var (
	shared      *harness.Cluster
	startShared = sync.OnceValue(func() (err error) {
		shared, err = harness.Start("--enable=rollouts,budgets,applications", "--allowed-hosts=127.0.0.1")
		return err
	})
)

func TestMain(m *testing.M) {
	harness.Init()
	code := m.Run()
	stopBrowser()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// space is a test's namespace.
type space struct {
	t         *testing.T
	namespace string
}

func newSpace(t *testing.T, prefix string) space {
	t.Helper()
	testenv.Program(t, "chromium")
	t.Parallel()
	must(t, startShared())
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix + "-"}}
	must(t, shared.Client.Create(t.Context(), namespace))
	return space{t, namespace.Name}
}

// dashboard runs the command, and returns the address that it prints and a function that ends it.
func (s space) dashboard(flags ...string) (address string, stop func()) {
	s.t.Helper()
	cmd := harness.Command(append([]string{"dashboard", "--kubeconfig", shared.Kubeconfig(sandbox.Admin)}, flags...)...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.StdoutPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt) // Wait says if it has ended already
		if err := cmd.Wait(); err != nil || strings.Count(complaints.String(), "\n") != 1 {
			s.t.Errorf("the dashboard ended with %v: %s", err, &complaints)
		}
	})
	s.t.Cleanup(stop)
	address, err = bufio.NewReader(out).ReadString('\n')
	must(s.t, err)
	return strings.TrimSpace(address), stop
}

func (s space) apply(manifests string) {
	s.t.Helper()
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		var obj unstructured.Unstructured
		must(s.t, yaml.Unmarshal([]byte(manifest), &obj))
		obj.SetNamespace(s.namespace)
		must(s.t, shared.Client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(&obj), client.ForceOwnership))
	}
}

func (s space) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

// deploy creates a Deployment of 4 pods with a Rollout.
func (s space) deploy(name string, steps ...v1beta1.Step) {
	s.t.Helper()
	d := harness.Deployment(s.namespace, name)
	d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Name = new(int32(4)), name
	must(s.t, shared.Client.Create(s.t.Context(), d))
	must(s.t, shared.Client.Create(s.t.Context(), harness.Rollout(s.namespace, name, steps...)))
	s.settle(name)
}

// settle waits until a Deployment has only ready pods of its template, and its Rollout is at rest.
func (s space) settle(name string) {
	s.t.Helper()
	s.await(name, func(ro *v1beta1.Rollout) bool {
		var d appsv1.Deployment
		must(s.t, shared.Client.Get(s.t.Context(), s.key(name), &d))
		return ro.Status.Phase == v1beta1.PhaseHealthy && d.Status.ObservedGeneration == d.Generation &&
			d.Status.AvailableReplicas == *d.Spec.Replicas && d.Status.UpdatedReplicas == d.Status.Replicas
	})
}

// release changes the image of Deployment web, and one annotation of its pods.
func (s space) release(image, annotation, value string) {
	const name = "web"
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {%q: %q}}, "spec": {"containers": [{"name": %q, "image": %q}]}}}}`, annotation, value, name, image)
	must(s.t, shared.Client.Patch(s.t.Context(), harness.Deployment(s.namespace, name), client.RawPatch(types.StrategicMergePatchType, patch)))
}

func (s space) await(name string, test func(*v1beta1.Rollout) bool) *v1beta1.Rollout {
	s.t.Helper()
	var ro *v1beta1.Rollout
	if err := harness.Await(s.t.Context(), func() (bool, error) {
		ro = &v1beta1.Rollout{}
		err := shared.Client.Get(s.t.Context(), s.key(name), ro)
		return err == nil && test(ro), err
	}); err != nil {
		s.t.Fatalf("%v; the Rollout says: %s", err, ro.Status.Message)
	}
	return ro
}

func pausedAt(step int32) func(*v1beta1.Rollout) bool {
	return func(ro *v1beta1.Rollout) bool {
		return ro.Status.CurrentStepIndex == step && ro.Status.CurrentStepState == v1beta1.StepPaused
	}
}
