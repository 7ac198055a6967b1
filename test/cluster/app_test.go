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
	"github.com/slipway-dev/slipway/internal/podconfig"
)

// appName is the name of an app's workload, Service, route and Rollout.
const appName = "web"

// appSpec holds the parameters of the template testdata/app.yaml.
type appSpec struct {
	// Kind is Deployment or StatefulSet.
	Kind string
	// Style is partition, canary or blue-green. If Style is empty, the app has no Rollout.
	Style string
	// Route is HTTPRoute or Ingress.
	Route    string
	Replicas int
	// Node, if set, is the name of the node that runs all of the app's pods.
	Node string
	// PrunesConfig gives each version its own ConfigMap and Secret, whose values the pods add to their answers.
	// The manifests are then applied with kubectl apply --prune.
	PrunesConfig bool
}

var routedDeployment = appSpec{Kind: "Deployment", Style: "partition", Route: "HTTPRoute", Replicas: 4}

// app is a workload with real containers, in its own namespace. The template testdata/app.yaml refers to app's exported fields.
type app struct {
	appSpec
	Namespace string
	// Version is the image tag in the app's manifests.
	Version string
	t       *testing.T
}

// podsByVersion counts pods by their image's tag.
type podsByVersion map[string]int

// deploy creates an app in a new namespace, and waits until all of the app's pods run v1.
func deploy(t *testing.T, spec appSpec) *app {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-test-"}}
	must(t, apiClient.Create(t.Context(), namespace))
	a := &app{appSpec: spec, Namespace: namespace.Name, t: t}
	t.Cleanup(func() {
		if t.Failed() {
			a.logState()
		}
		a.kubectl("delete", "namespace", a.Namespace, "--wait=false")
	})

	if spec.PrunesConfig {
		a.kubectl("create", "rolebinding", podconfig.SecretsRole, "--clusterrole", podconfig.SecretsRole,
			"--serviceaccount", manager.DefaultNamespace+":"+manager.Name)
	}
	a.release("v1")
	a.awaitPods(podsByVersion{"v1": spec.Replicas})
	if spec.Style != "" {
		a.slipway("wait", appName, "--timeout", waitTimeout.String())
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

// release applies all of the app's manifests with the given image tag, as a GitOps tool does.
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
	mode := []string{"--server-side"}
	if a.PrunesConfig {
		mode = []string{"--prune", "--all", "--prune-allowlist=core/v1/ConfigMap", "--prune-allowlist=core/v1/Secret"}
	}
	return kubectlWithManifests(ctx, manifests.String(), slices.Concat([]string{"apply", "-n", a.Namespace}, mode, flags)...)
}

func (a *app) slipway(args ...string) {
	a.t.Helper()
	mustRun(a.t, "slipway", append(args, "-n", a.Namespace)...)
}

func (a *app) kubectl(args ...string) string {
	a.t.Helper()
	return mustRun(a.t, "kubectl", append(args, "-n", a.Namespace)...)
}

// listLivePods returns the pods that match selector and are not terminating.
func listLivePods(t *testing.T, namespace string, selector client.MatchingLabels) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	must(t, apiClient.List(context.WithoutCancel(t.Context()), &list, client.InNamespace(namespace), selector))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (a *app) listPods() []corev1.Pod {
	a.t.Helper()
	return listLivePods(a.t, a.Namespace, client.MatchingLabels{"app": appName})
}

func versionOf(pod *corev1.Pod) string {
	return strings.TrimPrefix(pod.Spec.Containers[0].Image, appRepository+":")
}

// awaitPods waits until all of the app's pods are ready, and their counts by version equal want.
func (a *app) awaitPods(want podsByVersion) {
	a.t.Helper()
	eventually(a.t, func(context.Context) error {
		got := podsByVersion{}
		for _, pod := range a.listPods() {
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
		if err := apiClient.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: appName}, ro); err != nil || reached(&ro.Status) {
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

// approve waits until the given step is paused, and approves the step.
func (a *app) approve(step int32) {
	a.t.Helper()
	a.awaitStep(step, v1beta1.StepPaused)
	a.slipway("approve", appName)
}

// awaitReleaseEnd waits until all pods run a.Version and the Rollout is healthy.
// It then checks that the release has left nothing behind: no annotation or label of a release, no canary object and no paused workload.
func (a *app) awaitReleaseEnd() {
	a.t.Helper()
	a.awaitPods(podsByVersion{a.Version: a.Replicas})
	a.awaitStatus("Healthy", func(s *v1beta1.RolloutStatus) bool { return s.Phase == v1beta1.PhaseHealthy })
	a.checkNoObjectContains("slipway.dev/hold", "slipway.dev/route", "slipway.dev/serving", "web-canary", "paused: true")
}

func (a *app) checkNoObjectContains(texts ...string) {
	a.t.Helper()
	objects := a.kubectl("get", "deployments,statefulsets,services,ingresses,httproutes,pods", "-o", "yaml")
	for _, text := range texts {
		if strings.Contains(objects, text) {
			a.t.Errorf("%q is left in:\n%s", text, objects)
		}
	}
}
