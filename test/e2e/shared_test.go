//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func (r *routed) awaitShared(phase v1alpha1.TrafficRoutingPhase, message string) *v1alpha1.TrafficRouting {
	r.t.Helper()
	var tr v1alpha1.TrafficRouting
	r.eventually(fmt.Sprint("the TrafficRouting ", phase, ": ", message), func() (bool, any) {
		tr = v1alpha1.TrafficRouting{}
		must(r.t, r.Client.Get(r.t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "chain"}, &tr))
		return tr.Status.ObservedGeneration == tr.Generation && tr.Status.Phase == phase && strings.Contains(tr.Status.Message, message), tr
	})
	return &tr
}

func TestRolloutsShareATrafficRouting(t *testing.T) {
	t.Parallel()
	r := newApp(t, shared).example("deployment-canary", "track: canary", "istio.service.tag: gray").routed("", "[{replicas: 1}]", "virtualservice", "destinationrule", "ingress").strategy("trafficRoutingRef", "chain").start()
	api := r.example("deployment", "example/web:", "", "web", "api")
	api.itsRollout.SetAnnotations(map[string]string{v1alpha1.TrafficRoutingAnnotation: "chain"})
	api.release("v1")
	api.apply(api.itsRollout)
	r.release("broken")
	r.awaitMessage("TrafficRouting chain does not exist")

	chain := r.read("trafficrouting")
	delete(r.manifests, "trafficrouting")
	r.put(chain, "[{service: web, "+noGrace+viaIstio+"}, {service: api, "+noGrace+viaIngress+"}]", "spec", "objectRef")
	r.apply(chain)
	r.awaitShared(v1alpha1.RoutingInitial, "Service api does not exist")
	r.apply(r.parse("{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 80}]}}"))
	r.put(r.manifests["ingress"], "[{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}}]", "spec", "rules")
	r.applyRoutes()
	r.awaitShared(v1alpha1.RoutingProgressing, "Applied for web; no ready new pod of Service web")
	equal(t, "the VirtualService's generation, with its subset empty", r.stored("virtualservice", name).GetGeneration(), 1)
	r.release("v2")
	r.awaitStep(1, v1beta1.StepPaused)
	r.eventually("the matches in force", func() (bool, any) {
		spec := fmt.Sprint(r.stored("virtualservice", name).Object["spec"])
		return strings.Contains(spec, "x-canary:map[exact:yes]") && strings.Contains(spec, "subset:canary"), spec
	})
	equal(t, "the canary Ingress's owner", metav1.GetControllerOf(r.stored("ingress", "web-canary")).Kind, "TrafficRouting")
	equal(t, "selectors", []map[string]string{r.selector(name), r.selector("web-canary")}, []map[string]string{{"app": name}, nil})

	r.awaitServing("api", pods{"v1": 4})
	api.release("v2")
	equal(t, "finalizers", r.awaitShared(v1alpha1.RoutingProgressing, "Applied for web, api").Finalizers,
		[]string{"rollouts.kruise.io/trafficrouting", "progressing.rollouts.kruise.io/web", "progressing.rollouts.kruise.io/api"})
	r.put(chain, "{weight: 30}", "spec", "strategy")
	r.put(chain, "[{service: web, "+noGrace+viaIstio+"}]", "spec", "objectRef")
	r.apply(chain)
	r.eventually("the edit in force", func() (bool, any) {
		spec := fmt.Sprint(r.stored("virtualservice", name).Object["spec"])
		return strings.Contains(spec, "weight:30") && !strings.Contains(spec, "x-canary") && r.stored("ingress", "web-canary") == nil, spec
	})
	r.approve(1)
	r.awaitOutcome(corev1.ConditionTrue)
	r.awaitShared(v1alpha1.RoutingProgressing, "Applied for api")
	api.release("v1")
	r.awaitShared(v1alpha1.RoutingHealthy, "")
	r.restored()

	r.release("v3")
	r.awaitStep(1, v1beta1.StepPaused)
	must(t, r.Client.Delete(t.Context(), r.awaitShared(v1alpha1.RoutingProgressing, "Applied for web")))
	r.awaitShared(v1alpha1.RoutingTerminating, "restored; still attached: web")
	r.restored()
	r.approve(1)
	r.awaitOutcome(corev1.ConditionTrue)
	r.eventually("no TrafficRouting", func() (bool, any) {
		return r.Client.Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "chain"}, &v1alpha1.TrafficRouting{}) != nil, nil
	})
}
