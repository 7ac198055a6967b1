package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/test/harness"
)

const (
	// appName is the name of the workload, the Rollout and every other object that a scenario creates.
	appName = "web"
	// workloadSize is the initial number of replicas of every workload. With the default maxUnavailable of 25%, one pod may be unavailable.
	workloadSize = 4
)

// userEditAnnotation gets a new value whenever the user edits a Rollout's spec.
// The checker attributes a spec change that leaves this annotation unchanged to the manager.
const userEditAnnotation = "example.com/edit"

// scenario is a sequence of user actions in one namespace.
type scenario struct {
	name string
	// minReady is the number of pods that must stay ready throughout the scenario.
	minReady int
	// prepare creates the initial objects, before any fault is active.
	prepare func(*user)
	// act performs the actions during which faults are injected.
	act func(*user)
}

// failedScenario is the name of the scenario in which the user deletes a Rollout after a failed analysis has paused the release.
const failedScenario = "failed"

// scenarios lists all scenarios. The order matters, because a seed selects scenarios by their index.
var scenarios = []scenario{
	{name: "partition", minReady: workloadSize - 1, prepare: prepareRouted(workload.StylePartition), act: (*user).releaseV2},
	{name: "canary", minReady: workloadSize - 1, prepare: prepareRouted(workload.StyleCanary), act: (*user).releaseV2},
	{name: "blue-green", minReady: workloadSize - 1, prepare: prepareRouted(workload.StyleBlueGreen), act: (*user).releaseV2},
	{name: "rollback", minReady: workloadSize - 1, prepare: prepareRouted(workload.StylePartition), act: (*user).rollBackAtSecondStep},
	{name: "abort", minReady: workloadSize - 1, prepare: (*user).prepareAutomaticAbort, act: (*user).releaseCrashingImage},
	{name: failedScenario, minReady: workloadSize - 1, prepare: (*user).prepareRejectingHook, act: (*user).deleteRolloutAfterFailure},
	{name: "job", minReady: workloadSize - 1, prepare: (*user).prepareJobCheck, act: (*user).releaseV2},
	{name: "statefulset", minReady: workloadSize - 1, prepare: (*user).prepareStatefulSet, act: (*user).releaseV2},
	{name: "recreated", minReady: workloadSize - 1, prepare: prepareRouted(workload.StylePartition), act: (*user).recreateInMidRelease},
	{name: "budget", minReady: workloadSize / 2, prepare: (*user).prepareBudget, act: (*user).evictUntilBudgetIsSpent},
	{name: "application", minReady: workloadSize - 1, prepare: (*user).prepareApplication, act: (*user).releaseApplicationV2},
	{name: "revoked", minReady: 0, prepare: (*user).prepareRevokedApplication, act: (*user).deleteDeploymentAndRestorePermissions},
	{name: "promoted", minReady: workloadSize - 1, prepare: (*user).preparePromotedRelease, act: (*user).rollBackPromotedRelease},
	{name: "restart", minReady: workloadSize - 1, prepare: (*user).preparePausedRelease, act: (*user).restartPods},
}

func (u *user) preparePromotedRelease() {
	prepareRouted(workload.StylePartition)(u)
	u.releaseV2()
}

// rollBackPromotedRelease does what slipway rollback does, while the workload's template stays at v2.
func (u *user) rollBackPromotedRelease() {
	u.await("the rollback to be stored", func(s snapshot) bool {
		command, _, err := rolloutctl.NewRollback(s.rollout(), "")
		if err == nil {
			u.annotateRollout(v1beta1.RollbackAnnotation, rolloutapi.FormatRollback(command.Revision, command.To))
		}
		return err == nil
	})
	u.await("the rollback", func(s snapshot) bool {
		return phaseOf(s) == release.PhaseAborted && maps.Equal(s.countPodsByImage(), map[string]int{"v1": workloadSize})
	})
}

func (u *user) preparePausedRelease() {
	prepareRouted(workload.StylePartition)(u)
	u.setImage("v2")
	u.awaitPause(1)
}

// restartPods does what slipway restart does, and waits until no earlier pod is left and the release is still in its step.
func (u *user) restartPods() {
	before := listObjects[*corev1.Pod](clusterObserver.snapshot(u.namespace))
	u.annotateRollout(v1beta1.RestartAnnotation, "once")
	u.await("the restart", func(s snapshot) bool {
		isLeft := func(pod *corev1.Pod) bool { return getObject[*corev1.Pod](s, pod.Name) != nil }
		restart := s.rollout().Status.Restart
		return restart != nil && restart.Outcome != "" && !slices.ContainsFunc(before, isLeft) && pausedStep(s) == 1
	})
}

func (u *user) rollBackAtSecondStep() {
	u.setImage("v2")
	u.approve(1)
	u.awaitPause(2)
	u.setImage("v1")
	u.awaitSettled("v1")
}

// prepareAutomaticAbort creates a Deployment with a Service, an Ingress and a Rollout.
// It also creates a ReleasePolicy with default settings, which aborts a release whose pods crash.
func (u *user) prepareAutomaticAbort() {
	u.create(&slipway.ReleasePolicy{ObjectMeta: u.meta(), Spec: slipway.PolicySpec{Selector: metav1.LabelSelector{}}})
	// With maxUnavailable 0, no stable pod is deleted to make room for an unready pod.
	// Otherwise the number of deleted pods would depend on how soon the abort happens.
	deployment := u.deployment()
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	u.createRouted(deployment, buildRoutedRollout(u.namespace, workload.StylePartition))
}

func (u *user) releaseCrashingImage() {
	u.setImage("crashes")
	u.await("the abort", func(s snapshot) bool { return phaseOf(s) == release.PhaseAborted })
}

func (u *user) prepareRejectingHook() {
	u.create(u.buildRejectingPolicy(slipway.Pause))
	prepareRouted(workload.StylePartition)(u)
}

// deleteRolloutAfterFailure deletes the Rollout while a failed analysis has paused the release. The workload must stay held.
func (u *user) deleteRolloutAfterFailure() {
	u.setImage("v2")
	u.awaitMessage("paused, since")
	u.delete(&v1beta1.Rollout{ObjectMeta: u.meta()})
	u.awaitMessage("lifting the hold would ship this revision")

	// Trigger more reconciles of the terminating Rollout, each with a retry annotation that names a revision which does not exist.
	// The manager then repeats its reads, so that TestEachReadFails can also fail the second occurrence of each read.
	for range occurrences {
		u.annotateRollout(v1beta1.RetryAnnotation, "another")
		u.await("the retry command to be rejected", func(snapshot) bool {
			var ro v1beta1.Rollout
			err := cluster.Client.Get(u.ctx, client.ObjectKey{Namespace: u.namespace, Name: appName}, &ro)
			return err == nil && ro.Annotations[v1beta1.RetryAnnotation] == ""
		})
	}
}

// recreateInMidRelease deletes the Deployment during a release, creates a new Deployment of the same name, and releases v2 again.
func (u *user) recreateInMidRelease() {
	u.setImage("v2")
	u.awaitPause(1)
	u.delete(&appsv1.Deployment{ObjectMeta: u.meta()})
	u.create(u.deployment())
	u.awaitSettled("v1")
	u.releaseV2()
}

// prepareBudget creates ready pods whose replacements never become ready, and a budget that lets half of the pods be unavailable.
func (u *user) prepareBudget() {
	u.create(harness.Budget(u.namespace, appName, fmt.Sprint(workloadSize/2)))
	_, err := cluster.CreateIrreplaceablePods(u.ctx, u.namespace, appName, workloadSize)
	u.err = errors.Join(u.err, err)
}

// evictUntilBudgetIsSpent repeatedly tries to evict all original pods at once, until half of them have been replaced.
func (u *user) evictUntilBudgetIsSpent() {
	u.await("the allowed evictions", func(s snapshot) bool {
		var originalPods []corev1.Pod
		for _, pod := range listObjects[*corev1.Pod](s) {
			if pod.Annotations[sandbox.NeverReady] == "" {
				originalPods = append(originalPods, *pod)
			}
		}
		_, err := cluster.Evict(u.ctx, originalPods...)
		return err == nil && len(originalPods) <= workloadSize/2 && s.countPodsByImage()["v1"] == workloadSize
	})
}

// prepareRouted returns a prepare function that creates a Deployment, a Service, an Ingress and a Rollout of the given style.
func prepareRouted(style workload.Style) func(*user) {
	return func(u *user) { u.createRouted(u.deployment(), buildRoutedRollout(u.namespace, style)) }
}

// createRouted creates a Service, an Ingress, the workload and its Rollout, and waits until all pods serve requests.
func (u *user) createRouted(workloadObject client.Object, ro *v1beta1.Rollout) {
	service := &corev1.Service{
		ObjectMeta: u.meta(),
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": appName}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	path := networkingv1.HTTPIngressPath{
		Path:     "/",
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: appName, Port: networkingv1.ServiceBackendPort{Number: 80}},
		},
	}
	var rule networkingv1.IngressRule
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}
	ingress := &networkingv1.Ingress{ObjectMeta: u.meta(), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}}}

	// The Service and the Ingress are created before the workload. The checker starts to require endpoints as soon as the pods
	// are ready, and a Service that is created after that moment would briefly have no endpoint.
	u.create(service, ingress, workloadObject, ro)
	u.awaitSettled("v1")
}

func (u *user) prepareStatefulSet() {
	base := u.deployment().Spec
	spec := appsv1.StatefulSetSpec{Replicas: base.Replicas, Selector: base.Selector, Template: base.Template, ServiceName: appName}
	ro := buildRoutedRollout(u.namespace, workload.StylePartition)
	ro.Spec.WorkloadRef.Kind = "StatefulSet"
	u.createRouted(&appsv1.StatefulSet{ObjectMeta: u.meta(), Spec: spec}, ro)
}

// prepareJobCheck creates a Deployment with a Service, an Ingress and a Rollout. It also creates a ReleasePolicy whose check runs a Job in
// each step, and has an errorLimit of 0. The Job takes 4 seconds, so that the manager reads the Job several times.
func (u *user) prepareJobCheck() {
	job := fmt.Appendf(nil, `{"template":{"metadata":{"annotations":{%q:"4s",%q:"0"}},"spec":{"containers":[{"name":"a","image":"a"}]}}}`,
		sandbox.StartDelay, sandbox.ExitCode)
	template := slipway.TemplateSpec{Provider: slipway.Provider{Type: slipway.ProviderJob}, Job: &runtime.RawExtension{Raw: job}}
	threshold := &slipway.Threshold{Metric: slipway.Metric{TemplateRef: slipway.TemplateRef{Name: appName}}}
	check := slipway.Check{Name: "smoke", Interval: "1h", ErrorLimit: new(int32(0)), Threshold: threshold}
	u.create(&slipway.MetricTemplate{ObjectMeta: u.meta(), Spec: template},
		&slipway.ReleasePolicy{ObjectMeta: u.meta(), Spec: slipway.PolicySpec{Checks: []slipway.Check{check}}})
	prepareRouted(workload.StylePartition)(u)
}

// buildRejectingPolicy returns a ReleasePolicy whose hook fails every release, once the pods and the traffic of a step are in place.
func (u *user) buildRejectingPolicy(action slipway.FailureAction) *slipway.ReleasePolicy {
	spec := slipway.PolicySpec{OnFailure: action, Hooks: []slipway.Hook{{Name: "reject", URL: rejectingHook.URL}}}
	return &slipway.ReleasePolicy{ObjectMeta: u.meta(), Spec: spec}
}

// buildRoutedRollout returns a Rollout of the given style, with two steps that wait for approval and split traffic through the Ingress.
func buildRoutedRollout(namespace string, style workload.Style) *v1beta1.Rollout {
	ro := harness.Rollout(namespace, appName, harness.ManualStep("25%"), harness.ManualStep("50%"))
	canary := ro.Spec.Strategy.Canary
	canary.Steps[0].Traffic = new("10%")
	canary.Steps[1].Traffic = new("50%")
	canary.TrafficRoutings = []v1beta1.TrafficRoutingRef{
		{Service: appName, Ingress: &v1beta1.IngressRef{Name: appName}, GracePeriodSeconds: new(int32(1))},
	}
	canary.EnableExtraWorkloadForCanary = style == workload.StyleCanary
	if style == workload.StyleBlueGreen {
		ro.Spec.Strategy = v1beta1.Strategy{BlueGreen: &canary.StepStrategy}
	}
	return ro
}
