package e2e

import (
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// mendPods lets the pods that exist get ready.
func (a *app) mendPods() {
	a.t.Helper()
	var list corev1.PodList
	must(a.t, a.Client.List(a.t.Context(), &list, client.InNamespace(a.namespace)))
	for i := range list.Items {
		must(a.t, client.IgnoreNotFound(a.Client.Patch(a.t.Context(), &list.Items[i], merge(`{"metadata":{"annotations":{%q:null}}}`, sandbox.NeverReady))))
	}
}

// A subtest here builds on the one before, so that all share one outage.
func TestManagerDown(t *testing.T) {
	t.Parallel()
	c := ownManager(t)
	a, moving := newApp(t, c).pausedAtFirstStep(), newApp(t, c).start(manual("2"))
	moving.release("broken")
	moving.awaitPods(pods{"v1": 8, "broken": 2})
	var emergencies []*subject
	for _, example := range []string{"deployment", "deployment-canary", "deployment-blue-green", "statefulset", "daemonset"} {
		s := newApp(t, c).example(example).start()
		s.release("v2")
		s.awaitStep(1, v1beta1.StepPaused)
		emergencies = append(emergencies, s)
	}
	blueGreen := newApp(t, c).example("deployment-blue-green", "- replicas: 1\n", "- replicas: 100%\n").atFirstStep(pods{"v1": 4, "v2": 4})
	aborted := newApp(t, c).pausedAtFirstStep()
	aborted.slipway("abort", name)
	aborted.awaitStep(1, v1beta1.StepAborted)
	c.KillManager()
	step := func(title string, apps []*app, run func(*testing.T)) {
		t.Run(title, func(sub *testing.T) {
			for _, a := range apps {
				a.t = sub
				defer func() { a.t = t }()
			}
			run(sub)
		})
	}

	step("scaling up creates pods", []*app{a}, func(t *testing.T) {
		a.scale(20)
		a.awaitPods(pods{"v1": 16, "v2": 4})
		a.manifest.Spec.Replicas = new(int32(15))
		must(t, a.Client.Patch(t.Context(), a.deployment(), merge(`{"spec":{"replicas":15}}`)))
		a.awaitPods(pods{"v1": 12, "v2": 3})
	})
	step("also with two full sets", []*app{blueGreen.app}, func(*testing.T) {
		blueGreen.scale(8)
		blueGreen.awaitPods(pods{"v1": 6, "v2": 6})
	})
	step("lost pods are replaced", []*app{moving}, func(t *testing.T) {
		must(t, moving.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(moving.namespace)))
		(&subject{app: moving}).awaitPods(pods{"v1": 8, "broken": 2})
	})
	step("workloads without a Rollout can be edited", nil, func(t *testing.T) {
		for _, example := range []string{"deployment", "daemonset"} {
			s := newApp(t, c).example(example)
			s.apply(s.workload)
			s.release("v2")
			s.awaitHandedBack("v2")
		}
	})
	step("a template change is refused, and an abort is kept", []*app{a}, func(t *testing.T) {
		a.setImage("v3")
		_, err := a.tryApply()
		contains(t, err, "managed.deployments.slipway.dev")
		output, err := a.trySlipway("abort", name)
		contains(t, output, "the request is stored", "is slipway manager running?")
		contains(t, err, "exit status 1")
	})
	for _, s := range emergencies {
		step("release-hold hands back a "+s.kind.Kind, []*app{s.app}, func(t *testing.T) {
			contains(t, s.slipway("release-hold", s.kind.Kind+"/web"), "handed back")
			s.awaitHandedBack("v2")
			s.release("v3")
			s.awaitHandedBack("v3")
		})
	}
	step("but not an aborted revision, unless told to", []*app{aborted}, func(t *testing.T) {
		output, _ := aborted.trySlipway("release-hold", "deployments.apps/web")
		contains(t, output, "add --ship")
		aborted.slipway("release-hold", "deployment/web", "--ship")
		aborted.awaitPods(pods{"v2": 10})
	})
	step("with the webhooks removed, no resume keeps the hold's strategy", []*app{a, moving}, func(t *testing.T) {
		must(t, c.Client.Delete(t.Context(), &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manager.WebhookConfiguration}}))
		for _, held := range []*app{a, moving} {
			for _, patch := range []string{
				`{"spec":{"paused":false}}`,
				`{"spec":{"paused":false,"strategy":{"type":"Recreate","rollingUpdate":null}}}`,
				`{"metadata":{"annotations":{"slipway.dev/hold":null}}}`,
				`{"metadata":{"labels":{"slipway.dev/managed":null}}}`,
			} {
				held.eventually("a refusal of "+patch, func() (bool, any) {
					err := c.Client.Patch(t.Context(), held.deployment(), merge("%s", patch), client.DryRunAll)
					return err != nil && strings.Contains(err.Error(), "restore your own strategy"), err
				})
			}
		}
		must(t, c.Client.Patch(t.Context(), a.deployment(), merge(`{"spec":{"paused":false,"strategy":{"rollingUpdate":{"maxSurge":"25%%","maxUnavailable":"25%%"}}}}`)))
		a.awaitPods(pods{"v2": 15})
	})

	// A new manager finds the hold broken and the abort waiting.
	must(t, c.StartManager())
	equal(t, "who aborted", a.awaitStep(1, v1beta1.StepAborted).Decisions[0].User, "")
	a.awaitPods(pods{"v1": 15})
	a.release("v1")
	a.awaitEnd(corev1.ConditionFalse)
	for _, s := range emergencies {
		s.awaitPhase(v1beta1.PhaseHealthy)
	}
}

func TestLostCertificatesAreMadeAgain(t *testing.T) {
	t.Parallel()
	c := borrowCluster(t)
	c.Timers.Register = time.Second
	must(t, c.StartManager())
	var hooks admissionv1.ValidatingWebhookConfiguration
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: manager.WebhookConfiguration}, &hooks))
	a, registered := newApp(t, c), hooks.Generation
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: manager.DefaultNamespace, Name: "slipway-webhook"}}
	must(t, a.Client.Delete(t.Context(), secret))
	a.eventually("a new Secret", func() (bool, any) {
		err := a.Client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret)
		return err == nil, err
	})
	a.eventually("its certificate in use", func() (bool, any) {
		must(t, a.Client.Get(t.Context(), client.ObjectKey{Name: manager.WebhookConfiguration}, &hooks))
		return hooks.Generation > registered && a.Client.Create(t.Context(), validRollout(a), client.DryRunAll) == nil, hooks
	})
	a.pausedAtFirstStep()
}
