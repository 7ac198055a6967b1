package e2e

import (
	"fmt"
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	policy "github.com/slipway-dev/slipway/api/policy/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

func (a *app) fleet(size int32) []corev1.Pod {
	a.t.Helper()
	pods, err := a.Fleet(a.t.Context(), a.namespace, name, size)
	must(a.t, err)
	return pods
}

// tryBudget creates one from the YAML of its spec, and maybe of its annotations.
func (a *app) tryBudget(name, spec, annotations string) error {
	var b unstructured.Unstructured
	must(a.t, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: policy.kruise.io/v1alpha1, kind: PodUnavailableBudget,
		metadata: {namespace: %s, name: %s, annotations: {%s}}, spec: {%s}}`, a.namespace, name, annotations, spec), &b))
	return a.Client.Create(a.t.Context(), &b)
}

const byLabel, byTarget = "selector: {matchLabels: {app: web}}, ", "targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "

// guard creates the budget named web, and waits for its numbers.
func (a *app) guard(spec, numbers string) {
	a.t.Helper()
	must(a.t, a.tryBudget(name, spec, ""))
	a.awaitNumbers(name, numbers)
}

func (a *app) budget(name string) *policy.PodUnavailableBudget {
	a.t.Helper()
	var b policy.PodUnavailableBudget
	must(a.t, a.Client.Get(a.t.Context(), client.ObjectKey{Namespace: a.namespace, Name: name}, &b))
	return &b
}

// awaitNumbers takes them in the order of kubectl's columns: allowed, current, desired and total.
func (a *app) awaitNumbers(name, want string) {
	a.t.Helper()
	a.eventually("the numbers "+want, func() (bool, any) {
		b := a.budget(name)
		s := b.Status
		return s.ObservedGeneration == b.Generation && fmt.Sprint(s.UnavailableAllowed, s.CurrentAvailable, s.DesiredAvailable, s.TotalReplicas) == want, s
	})
}

func (a *app) evict(pod corev1.Pod) harness.Eviction {
	a.t.Helper()
	answers, err := a.Evict(a.t.Context(), pod)
	must(a.t, err)
	return answers[0]
}

func (a *app) refused(err error, parts ...string) {
	a.t.Helper()
	if !apierrors.IsForbidden(err) {
		a.t.Fatalf("want a refusal, got %v", err)
	}
	contains(a.t, err, parts...)
}

func TestABudgetGuardsDeletionEvictionAndUpdate(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared)
	pods, ctx := a.fleet(7), t.Context()
	a.guard(byLabel+"maxUnavailable: 30%", "3 7 4 7")

	// A dry run, in either place, spends nothing.
	must(t, a.Client.Delete(ctx, &pods[0], client.DryRunAll))
	must(t, a.Client.SubResource("eviction").Create(ctx, &pods[0], &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{DryRun: []string{"All"}}}))
	equal(t, "allowed", a.budget(name).Status.UnavailableAllowed, 3)

	must(t, a.Client.Delete(ctx, &pods[0]))
	equal(t, "an eviction", a.evict(pods[1]).Code, http.StatusCreated)
	equal(t, "allowed after an eviction is charged once", a.budget(name).Status.UnavailableAllowed, 1)
	must(t, a.Client.Patch(ctx, &pods[2], merge(`{"metadata":{"labels":{"unavailable-pod.kruise.io/test":"x"}}}`)))

	a.refused(a.Client.Delete(ctx, &pods[3]), "PodUnavailableBudget web allows no more", "4 are available and 4 must be, of 7", pods[2].Name)
	a.refused(a.Client.Delete(ctx, &pods[3], client.DryRunAll))
	a.refused(a.Client.Delete(ctx, &pods[3], client.GracePeriodSeconds(0)))
	a.refused(a.Client.Patch(ctx, &pods[3], client.RawPatch("application/strategic-merge-patch+json", []byte(`{"spec":{"containers":[{"name":"app","image":"v2"}]}}`))))
	equal(t, "a refused eviction", a.evict(pods[3]).Code, http.StatusTooManyRequests)
	equal(t, "an eviction of a pod that does not exist", a.evict(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: "none"}}).Code, http.StatusNotFound)
	contains(t, a.slipway("budget"), "ALLOWED", "web   0        4          4        7", pods[2].Name)
	a.eventually("the pod annotated", func() (bool, any) {
		must(t, a.Client.Get(ctx, client.ObjectKeyFromObject(&pods[3]), &pods[3]))
		return pods[3].Annotations["kruise.io/related-pub"] == name && pods[3].Annotations["pub.kruise.io/related-pub"] == name, pods[3].Annotations
	})

	// Other metadata, pods that are down already, and no-protect all pass.
	must(t, a.Client.Patch(ctx, &pods[3], merge(`{"metadata":{"annotations":{"pub.kruise.io/no-protect":"true"}}}`)))
	must(t, a.Client.Delete(ctx, &pods[2]))
	must(t, a.Client.Delete(ctx, &pods[3]))
	a.awaitNumbers(name, "0 3 4 7")
}

func TestAStatefulSetPodThatReturnsUnderItsNameIsNew(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("statefulset")
	s.apply(s.workload)
	s.guard("targetRef: {apiVersion: apps/v1beta2, kind: StatefulSet, name: web}, minAvailable: 3", "1 4 3 4")
	must(t, s.Client.Delete(t.Context(), &s.pods()[0]))
	s.awaitNumbers(name, "1 4 3 4")
	must(t, s.Client.Patch(t.Context(), &s.pods()[1], merge(`{"metadata":{"labels":{"unavailable-pod.kruise.io/test":"x"}}}`)))
	s.refused(s.Client.Delete(t.Context(), &s.pods()[0]))
}

func TestABudgetLetsGoOfWhatIsNoLongerWanted(t *testing.T) {
	t.Parallel()
	ways := map[string]func(*app){
		"the workload is deleted":     func(a *app) { must(a.t, a.Client.Delete(a.t.Context(), a.deployment())) },
		"the workload is scaled to 0": func(a *app) { a.scale(0) },
		"the namespace is deleted": func(a *app) {
			must(a.t, a.Client.Delete(a.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace}}))
		},
		"the budget vanishes while requests are judged": func(a *app) {
			pods, b, deleted := a.pods(), a.budget(name), make(chan error)
			go func() { deleted <- a.Client.Delete(a.t.Context(), b) }()
			answers, err := a.Evict(a.t.Context(), pods...)
			must(a.t, err)
			must(a.t, <-deleted)
			for _, answer := range answers {
				if answer.Err != nil {
					contains(a.t, answer.Err, "allows no more")
				}
			}
			must(a.t, a.Client.DeleteAllOf(a.t.Context(), &corev1.Pod{}, client.InNamespace(a.namespace)))
			a.scale(0)
		},
	}
	for title, end := range testenv.NamedRows(ways, "the workload is deleted", "the budget vanishes while requests are judged") {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, shared)
			a.apply()
			a.guard(byTarget+"minAvailable: 10", "0 10 10 10")
			a.refused(a.Client.Delete(t.Context(), &a.pods()[0]))
			end(a)
			(&subject{app: a}).awaitPods(pods{})
		})
	}
}

func TestABudgetCreatedBeforeItsPodsCountsThemAndBarePodsNeedATotal(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared)
	a.guard(byLabel+"maxUnavailable: 1", "0 0 0 0")
	a.awaitEvent("NoPods")
	template := a.manifest.Spec.Template
	for i := range 3 {
		must(t, a.Client.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: fmt.Sprint("bare-", i), Labels: template.Labels}, Spec: template.Spec,
		}))
	}
	a.awaitNumbers(name, "3 3 0 0")
	a.awaitEvent("CalculateExpectedPodCountFailed")

	// An edit counts at once, before its status is computed.
	must(t, a.Client.Patch(t.Context(), a.budget(name), merge(`{"metadata":{"annotations":{"pub.kruise.io/protect-total-replicas":"4"}}}`)))
	a.refused(a.Client.Delete(t.Context(), &a.pods()[0]), "3 must be, of 4", "1 missing")
	must(t, a.Client.Patch(t.Context(), a.budget(name), merge(`{"spec":{"maxUnavailable":2}}`)))
	must(t, a.Client.Delete(t.Context(), &a.pods()[0]))
	a.refused(a.Client.Delete(t.Context(), &a.pods()[0]))
}

func TestSeveralBudgetsChargeAllOrNone(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared)
	pods := a.fleet(10)
	must(t, a.tryBudget("a-wide", "targetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}, maxUnavailable: 5", ""))
	a.guard(byLabel+"maxUnavailable: 1", "1 10 9 10")
	a.awaitNumbers("a-wide", "5 10 5 10")
	answers, err := a.Evict(t.Context(), pods...)
	must(t, err)
	equal(t, "answers", harness.Codes(answers), map[string]int{"Created": 1, "Too Many Requests": 9})
	equal(t, "left in the other budget", a.budget("a-wide").Status.UnavailableAllowed, 4)
}

func TestOnlyListedOperationsAreChargedAndAResizeIsNotAnUpdate(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment", "image: example/web:v1", "image: v1\n          resources: {requests: {cpu: 1}}")
	s.apply(s.workload)
	s.guard(byLabel+"maxUnavailable: 0", "0 4 4 4")
	resize := func(cpu int) error {
		return s.Client.SubResource("resize").Patch(t.Context(), &s.pods()[0], client.RawPatch("application/json-patch+json",
			fmt.Appendf(nil, `[{"op":"add","path":"/spec/containers/0/resources/requests/cpu","value":%d}]`, cpu)))
	}
	err := resize(2)
	must(t, s.Client.Patch(t.Context(), s.budget(name), merge(`{"metadata":{"annotations":{"kruise.io/pub-protect-operations":"RESIZE,EVICT"}}}`)))
	if apierrors.IsNotFound(err) {
		t.Log("this Kubernetes cannot resize pods")
	} else {
		must(t, err)
		s.refused(resize(3))
	}
	equal(t, "an eviction", s.evict(s.pods()[0]).Code, http.StatusTooManyRequests)
	must(t, s.Client.Delete(t.Context(), &s.pods()[0]))
}

func TestAPodThatWentUnchargedCountsAtOnce(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared)
	pods := a.fleet(2)
	a.guard(byLabel+"maxUnavailable: 1", "1 2 1 2")
	must(t, a.Client.Patch(t.Context(), &pods[0], merge(`{"metadata":{"annotations":{"pub.kruise.io/no-protect":"true"}}}`)))
	must(t, a.Client.Delete(t.Context(), &pods[0]))
	a.refused(a.Client.Delete(t.Context(), &pods[1]))
}

func TestAnyKindWithAScaleSubresourceIsAWorkload(t *testing.T) {
	t.Parallel()
	c, kind := shared, schema.FromAPIVersionAndKind("example.com/v1", "Database")
	installKinds(t, c, kind)
	s := newApp(t, c).example("custom-kind")
	s.apply(s.workload)
	s.guard("targetRef: {apiVersion: example.com/v1, kind: Database, name: web}, maxUnavailable: 0", "0 4 4 4")
	s.refused(s.Client.Delete(t.Context(), &s.pods()[0]))
	s.scale(3)
	s.awaitNumbers(name, "0 3 3 3")

	// One that leaves its replicas out has no count, and holds up no pod under another's budget.
	operator := s.workload.DeepCopy()
	operator.SetName("operator")
	unstructured.RemoveNestedField(operator.Object, "spec", "replicas")
	operator, err := s.tryApply(operator)
	must(t, err)
	owned := harness.Deployment(s.namespace, "owned")
	owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(operator, kind)}
	must(t, c.Client.Create(t.Context(), owned))
	must(t, s.tryBudget("owned", "selector: {matchLabels: {app: owned}}, maxUnavailable: 1", ""))
	s.awaitNumbers("owned", "1 10 9 10")
	equal(t, "an eviction", s.evict(s.pods()[0]).Code, http.StatusCreated)
}

func TestSurgePodsCount(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment-blue-green", "- replicas: 1\n", "- replicas: 3\n").atFirstStep(pods{"v1": 4, "v2": 3})
	s.guard(byTarget+"maxUnavailable: 1", "4 7 3 4")
}

func TestAReleaseGoesOnWithinABudgetAndSaysWhenItWaitsForIt(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(1, []string{"deployment", "statefulset", "daemonset"}) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			s := newApp(t, shared).example(example)
			if example == "deployment" {
				s.set(map[string]any{"maxSurge": int64(0), "maxUnavailable": int64(3)}, "spec", "strategy", "rollingUpdate")
			}
			s.start().guard(byLabel+"minAvailable: 9", fmt.Sprint("0 ", s.size, " 9 ", map[bool]int{true: 4}[example != "daemonset"]))
			record := s.witness()
			s.set("now", "metadata", "annotations", "slipway.dev/skip-steps").release("v2")
			s.awaitMessage("PodUnavailableBudget web allows no more")
			must(t, s.Client.Patch(t.Context(), s.budget(name), merge(`{"spec":{"minAvailable":%d}}`, s.size-1)))
			s.awaitEnd(corev1.ConditionTrue, "v2")
			// A ReplicaSet's pods outstay its size while the budget holds them.
			s.within(record(), s.size-1, 2*s.size)
			equal(t, "phase", s.rollout().Status.Phase, v1beta1.PhaseHealthy)
		})
	}
}

func TestInvalidBudgetsAreRefusedWithFieldAndFix(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared)
	must(t, a.tryBudget("first", byLabel+"minAvailable: 0%", ""))
	const other = "selector: {matchLabels: {app: db}}, "
	for _, c := range []struct{ spec, annotations, want string }{
		{"minAvailable: 1", "", "exactly one of selector and targetRef"},
		{other + byTarget + "minAvailable: 1", "", "exactly one of selector and targetRef"},
		{other + "minAvailable: 1, maxUnavailable: 1", "", "exactly one of maxUnavailable and minAvailable"},
		{other + "minAvailable: -1", "", "spec.minAvailable"},
		{other + "maxUnavailable: 101%", "", "from 0% to 100%"},
		{"selector: {}, minAvailable: 1", "", "spec.selector: Invalid value: name at least one label"},
		{"selector: {matchExpressions: [{key: a, operator: Near}]}, minAvailable: 1", "", "spec.selector"},
		{"targetRef: {kind: Deployment, name: web}, minAvailable: 1", "", "spec.targetRef: Required value"},
		{byLabel + "minAvailable: 1", "", "budget first covers the same pods"},
		{other + "minAvailable: 1", "kruise.io/pub-protect-operations: 'DELETE,DRAIN'", "any of DELETE, EVICT, UPDATE and RESIZE"},
		{other + "minAvailable: 1", "pub.kruise.io/protect-total-replicas: many", "protect-total-replicas"},
	} {
		contains(t, a.tryBudget("second", c.spec, c.annotations), c.want)
	}
	contains(t, a.Client.Patch(t.Context(), a.budget("first"), merge(`{"spec":{"selector":{"matchLabels":{"app":"db"}}}}`)), "cannot change")
}

func TestBudgetsWithTheManagerDown(t *testing.T) {
	t.Parallel()
	c, ctx := ownManager(t), t.Context()
	a, elsewhere := newApp(t, c), newApp(t, c)
	covered, outside := a.fleet(4), elsewhere.fleet(1)
	beside, err := c.Fleet(ctx, a.namespace, "other", 2)
	must(t, err)
	a.guard("selector: {matchExpressions: [{key: app, operator: In, values: [web, db]}, {key: tier, operator: DoesNotExist}]}, maxUnavailable: 0", "0 4 4 4")
	c.KillManager()

	contains(t, c.Client.Delete(ctx, &covered[0]), "budgets.slipway.dev")
	contains(t, a.evict(covered[0]).Err, "budgets.slipway.dev")
	must(t, c.Client.Delete(ctx, &beside[0]))
	must(t, c.Client.Patch(ctx, &beside[1], merge(`{"spec":{"activeDeadlineSeconds":9999}}`)))
	equal(t, "an eviction in a namespace without a budget", elsewhere.evict(outside[0]).Code, http.StatusCreated)

	// The ways out: an annotation on the pod, and a pod that is not ready. Their replacements are created.
	must(t, c.Client.Patch(ctx, &covered[0], merge(`{"metadata":{"annotations":{"pub.kruise.io/no-protect":"true"}}}`)))
	must(t, c.Client.Delete(ctx, &covered[0]))
	must(t, c.Client.Patch(ctx, &covered[1], merge(`{"metadata":{"annotations":{%q:"true"}}}`, sandbox.NeverReady)))
	a.eventually("the unready pod deleted", func() (bool, any) {
		err := c.Client.Delete(ctx, &covered[1])
		return err == nil, err
	})
	a.eventually("both gone and replaced", func() (bool, any) {
		var rs appsv1.ReplicaSet
		must(t, c.Client.Get(ctx, a.key(), &rs))
		return rs.Status.Replicas == 4 && rs.Status.ReadyReplicas == 2 && apierrors.IsNotFound(c.Client.Get(ctx, client.ObjectKeyFromObject(&covered[1]), &corev1.Pod{})), rs.Status
	})

	// A manager without the module leaves no webhook that nothing would answer.
	c.Flags = []string{"--enable=rollouts"}
	must(t, c.StartManager())
	a.eventually("a covered pod deleted", func() (bool, any) {
		err := c.Client.Delete(ctx, &covered[2])
		return err == nil, err
	})
}
