//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/manager"
)

// name is that of an app's workload, Service, route and Rollout.
const name = "web"

// appSpec fills in testdata/app.yaml.
type appSpec struct {
	// Kind is Deployment or StatefulSet.
	Kind string
	// Style is partition, canary or blue-green. With none, the app has no Rollout.
	Style string
	// Route is HTTPRoute or Ingress.
	Route    string
	Replicas int
	// Node, if set, runs all of the pods.
	Node string
}

var routedDeployment = appSpec{Kind: "Deployment", Style: "partition", Route: "HTTPRoute", Replicas: 4}

// app is a workload of real containers, in a namespace of its own.
type app struct {
	appSpec
	Namespace string
	// Version is the image's tag in the manifest.
	Version string
	t       *testing.T
}

// versions counts pods by their image's tag.
type versions map[string]int

// deploy returns once all pods run v1.
func deploy(t *testing.T, spec appSpec) *app {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-test-"}}
	must(t, api.Create(t.Context(), namespace))
	a := &app{appSpec: spec, Namespace: namespace.Name, t: t}
	t.Cleanup(func() {
		if t.Failed() {
			a.logState()
		}
		a.kubectl("delete", "namespace", a.Namespace, "--wait=false")
	})
	a.release("v1")
	a.awaitPods(versions{"v1": spec.Replicas})
	if spec.Style != "" {
		a.slipway("wait", name, "--timeout", patience.String())
	}
	return a
}

func (a *app) logState() {
	ctx := context.WithoutCancel(a.t.Context())
	for _, args := range [][]string{
		{"get", "rollouts,pods,endpointslices", "-o", "wide", "-n", a.Namespace},
		{"events", "-n", a.Namespace},
		{"logs", "-n", manager.DefaultNamespace, "-l", "app.kubernetes.io/component=manager", "--prefix", "--tail=30"},
	} {
		text, err := run(ctx, "kubectl", args...)
		a.t.Logf("kubectl %s (%v):\n%s", strings.Join(args, " "), err, text)
	}
}

// release applies all of the app's manifests with a version, as a GitOps tool does.
func (a *app) release(version string) {
	a.t.Helper()
	a.Version = version
	must(a.t, a.apply(a.t.Context()))
}

func (a *app) apply(ctx context.Context, flags ...string) error {
	var manifests strings.Builder
	if err := template.Must(template.ParseFiles("testdata/app.yaml")).Execute(&manifests, a); err != nil {
		return err
	}
	return kubectlWith(ctx, manifests.String(), append([]string{"apply", "--server-side", "-n", a.Namespace}, flags...)...)
}

func (a *app) slipway(args ...string) {
	a.t.Helper()
	mustRun(a.t, "slipway", append(args, "-n", a.Namespace)...)
}

func (a *app) kubectl(args ...string) string {
	a.t.Helper()
	return mustRun(a.t, "kubectl", append(args, "-n", a.Namespace)...)
}

func livePods(t *testing.T, namespace string, selector client.MatchingLabels) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	must(t, api.List(context.WithoutCancel(t.Context()), &list, client.InNamespace(namespace), selector))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (a *app) pods() []corev1.Pod {
	a.t.Helper()
	return livePods(a.t, a.Namespace, client.MatchingLabels{"app": name})
}

func versionOf(pod *corev1.Pod) string {
	return strings.TrimPrefix(pod.Spec.Containers[0].Image, appRepository+":")
}

// awaitPods waits until exactly these pods exist, and all are ready.
func (a *app) awaitPods(want versions) {
	a.t.Helper()
	eventually(a.t, func(context.Context) error {
		got := versions{}
		for _, pod := range a.pods() {
			if !podutils.IsPodReady(&pod) {
				return fmt.Errorf("pod %s is not ready", pod.Name)
			}
			got[versionOf(&pod)]++
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the pods are %v, and not %v", got, want)
		}
		return nil
	})
}

func (a *app) awaitStatus(what string, reached func(*v1beta1.RolloutStatus) bool) *v1beta1.RolloutStatus {
	a.t.Helper()
	var ro *v1beta1.Rollout
	eventually(a.t, func(ctx context.Context) error {
		ro = &v1beta1.Rollout{}
		if err := api.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, ro); err != nil || reached(&ro.Status) {
			return err
		}
		return fmt.Errorf("the Rollout has not reached %s: %s", what, ro.Status.Message)
	})
	return &ro.Status
}

func (a *app) awaitStep(step int32, state v1beta1.StepState) *v1beta1.RolloutStatus {
	a.t.Helper()
	return a.awaitStatus(fmt.Sprintf("%s in step %d", state, step), func(s *v1beta1.RolloutStatus) bool {
		return s.CurrentStepIndex == step && s.CurrentStepState == state
	})
}

// approve waits for a step's pause, and approves it.
func (a *app) approve(step int32) {
	a.t.Helper()
	a.awaitStep(step, v1beta1.StepPaused)
	a.slipway("approve", name)
}

// awaitEnd waits for the release of the manifest's version to end, and checks that it leaves nothing behind.
func (a *app) awaitEnd() {
	a.t.Helper()
	a.awaitPods(versions{a.Version: a.Replicas})
	a.awaitStatus("Healthy", func(s *v1beta1.RolloutStatus) bool { return s.Phase == v1beta1.PhaseHealthy })
	a.checkNoneLeft("slipway.dev/hold", "slipway.dev/route", "slipway.dev/serving", "web-canary", "paused: true")
}

func (a *app) checkNoneLeft(texts ...string) {
	a.t.Helper()
	objects := a.kubectl("get", "deployments,statefulsets,services,ingresses,httproutes,pods", "-o", "yaml")
	for _, text := range texts {
		if strings.Contains(objects, text) {
			a.t.Errorf("%q is left in:\n%s", text, objects)
		}
	}
}
