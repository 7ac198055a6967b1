//go:build long

package e2e

import (
	"net/http"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestAProxys404LetsNoEvictionPastABudget(t *testing.T) {
	t.Parallel()
	c := borrowCluster(t)
	proxy := harness.StartProxy(t, c.ManagerKubeconfig())
	c.Flags = []string{proxy.Flag()}
	must(t, c.StartManager())
	for _, unread := range []string{"the budgets", "the budget", "the pod's owner", "the pod", "the namespace"} {
		t.Run(unread, func(t *testing.T) {
			a := newApp(t, c)
			pod := a.fleet(2)[0]
			a.guard(byLabel+"maxUnavailable: 0", "0 2 2 2")
			in := "/namespaces/" + a.namespace
			struck := proxy.Fail(map[string]string{
				"the budgets":     "/apis/policy.kruise.io/v1alpha1" + in + "/podunavailablebudgets",
				"the budget":      "/apis/policy.kruise.io/v1alpha1" + in + "/podunavailablebudgets/web",
				"the pod's owner": "/apis/apps/v1" + in + "/replicasets/" + pod.OwnerReferences[0].Name,
				"the pod":         "/api/v1" + in + "/pods/" + pod.Name,
				"the namespace":   "/api/v1" + in,
			}[unread], http.NotFound)
			equal(t, "the eviction's answer", a.evict(pod).Code, http.StatusTooManyRequests)
			equal(t, "the fault struck", struck.Load() > 0, true)
		})
	}
}

func TestACommandThatCannotReadTheRolloutShipsNothing(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	const rollouts = "/apis/rollouts.kruise.io/v1beta1"
	first, second := newApp(t, c).pausedAtFirstStep(), newApp(t, c).pausedAtFirstStep()
	c.KillManager()
	for _, a := range []*app{first, second} {
		// With no manager, only the Rollout tells that the revision is aborted.
		a.editRollout(`{"metadata": {"annotations": {"` + v1beta1.AbortAnnotation + `": "` + a.rollout().Status.Release.Revision + `"}}}`)
	}
	proxy := harness.StartProxy(t, c.Kubeconfig(sandbox.Admin))
	for path, command := range map[string][]string{
		rollouts + "/namespaces/" + first.namespace + "/rollouts/web": {"release-hold", "deployment/web", "-n", first.namespace},
		rollouts + "/rollouts": {"uninstall", "--releases=hand-back"},
	} {
		held := t.Run(command[0], func(t *testing.T) {
			for title, answer := range harness.BadAnswers {
				struck := proxy.Fail(path, answer)
				output, err := harness.Command(append(command, proxy.Flag(), "--kubeconfig", c.Kubeconfig(sandbox.Admin))...).CombinedOutput()
				if err == nil || struck.Load() == 0 || first.deployment().Annotations[workload.HoldAnnotation] == "" {
					t.Fatalf("with %s for %d reads, it gave %v: %s", title, struck.Load(), err, output)
				}
			}
		})
		if !held {
			return
		}
	}

	// A Rollout that is really gone stands in nobody's way, and nor does a CRD.
	first.editRollout(`{"metadata": {"finalizers": null}}`)
	must(t, c.Client.Delete(t.Context(), first.rollout()))
	contains(t, first.slipway("release-hold", "deployment/web"), "handed back")

	second.editRollout(`{"metadata": {"finalizers": null}}`)
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "rollouts.rollouts.kruise.io"}}
	must(t, c.Client.Delete(t.Context(), second.rollout()))
	must(t, c.Client.Delete(t.Context(), crd))
	second.eventually("the CRD gone", func() (bool, any) {
		err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(crd), crd)
		return apierrors.IsNotFound(err), crd.Status
	})
	second.eventually("the CRD gone from discovery", func() (bool, any) {
		output, err := second.trySlipway("release-hold", "deployment/web")
		return err == nil, output
	})
	equal(t, "the hold", second.deployment().Annotations[workload.HoldAnnotation], "")
}
