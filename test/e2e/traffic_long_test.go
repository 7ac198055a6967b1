//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestWithoutACanaryService(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(1, []string{"deployment-canary", "deployment-blue-green"}) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			r := newApp(t, shared).example(example).routed(noGrace+viaIstio+", "+viaGateway, `[{replicas: 1, traffic: 20%},
				{replicas: 2, matches: [{path: {value: /beta}, headers: [{name: A, value: b}]}], requestHeaderModifier: {set: [{name: c, value: d}]}}]`, "virtualservice", "destinationrule", "httproute")
			r.strategy("disableGenerateCanaryService", "true").start().release("v2")
			r.awaitMessage("has the labels of the subset canary (istio.service.tag=gray)")
			equal(t, "the VirtualService's generation", r.stored("virtualservice", name).GetGeneration(), 1)
			r.release("v1")
			r.awaitEnd(corev1.ConditionFalse, "v1")
			r.set("gray", "spec", "template", "metadata", "labels", "istio.service.tag").release("v2")
			r.awaitStep(1, v1beta1.StepPaused)
			equal(t, "selectors", []map[string]string{r.selector(name), r.selector("web-canary")}, []map[string]string{{"app": name}, nil})
			contains(t, r.stored("virtualservice", name).Object["spec"], "subset:canary] weight:20")
			contains(t, r.stored("destinationrule", name).Object["spec"], "istio.service.tag:gray")
			r.approve(1)
			r.awaitStep(2, v1beta1.StepPaused)
			contains(t, r.stored("virtualservice", name).Object["spec"], "uri:map[prefix:/beta]", "set:map[c:d]")
			r.approve(2)
			r.awaitEnd(corev1.ConditionTrue, "v2")
		})
	}
}

func TestAnyOrderOfStepsKeepsTheUsersRules(t *testing.T) {
	t.Parallel()
	r := newApp(t, shared).example("deployment").routed(noGrace+viaGateway, `[
		{replicas: 1, traffic: 20%, requestHeaderModifier: {add: [{name: a, value: b}]}},
		{replicas: 1, matches: [{headers: [{name: a, value: b}]}, {path: {value: /beta}, queryParams: [{name: q, value: v}]}], requestHeaderModifier: {remove: [c]}},
		{replicas: 2}, {replicas: 2, traffic: 50%}]`, "httproute")
	r.put(r.manifests["httproute"], `[{matches: [{path: {value: /old}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]},
		{name: main, filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: x, value: z}]}}], backendRefs: [{name: web, port: 80, weight: 7}]}]`, "spec", "rules")
	r.start().release("v2")
	for i, want := range []string{" | web:80 web-canary:20", " | web:7 | web-canary:7", " | web:7", " | web:50 web-canary:50"} {
		step := int32(i + 1)
		r.awaitStep(step, v1beta1.StepPaused)
		equal(t, fmt.Sprint("backends at step ", step), strings.Replace(r.backends(), "web-canary:1", "web-canary:7", 1), want)
		if step == 3 {
			equal(t, "selectors at a step without traffic", []map[string]string{r.selector(name), r.selector("web-canary")}, []map[string]string{{"app": name}, nil})
		}
		r.approve(step)
	}
	r.awaitEnd(corev1.ConditionTrue, "v2")
}

func TestAPatchedLabelInTheStableSelector(t *testing.T) {
	t.Parallel()
	r := gatewayApp(t, shared, "deployment-canary")
	r.set("stable", "spec", "template", "metadata", "labels", "track").put(r.manifests["service"], "stable", "spec", "selector", "track")
	r.strategy("patchPodTemplateMetadata", "{labels: {track: canary, other: label}}").atFirstWeight()
	r.awaitServing("web-canary", pods{"v2": 1})
	equal(t, "keys", len(r.selector("web-canary")), 3)
	r.approve(1)
	r.approve(2)
	r.awaitEnd(corev1.ConditionTrue, "v2")
}

func TestLuaScripts(t *testing.T) {
	t.Parallel()
	scripts := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "scripts-" + rand.String(5)}}
	cluster := ownManager(t, "--routing-scripts=default/"+scripts.Name, "--feature-gates=AppendPodSelector=true")
	road := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Road"}
	must(t, cluster.InstallCRDs(t.Context(), definition(t, road)))
	r := newApp(t, cluster).example("deployment-canary").routed(noGrace+viaGateway+", customNetworkRefs: [{apiVersion: example.com/v1, kind: Road, name: web}]", weighted, "httproute")
	r.manifests["road"] = r.parse("{apiVersion: example.com/v1, kind: Road, metadata: {name: web, labels: {a: b}}, spec: {limit: 30, lanes: [{to: web}]}}")
	must(t, cluster.Client.Create(t.Context(), scripts))
	r.start().release("v2")
	const key = "lua.traffic.routing.Road.example.com"
	r.awaitMessage(key)
	for _, c := range [][2]string{{"while true do end", "time"}, {`return dofile("data.lua")`, "non-function"}, {`error("closed for works")`, "closed for works"}} {
		scripts.Data = map[string]string{key: c[0]}
		must(t, cluster.Client.Update(t.Context(), scripts))
		r.awaitMessage(c[1])
	}
	equal(t, "generations", []int64{r.stored("road", name).GetGeneration(), r.stored("httproute", name).GetGeneration()}, []int64{1, 1})

	scripts.Data[key] = `obj.data.spec.lanes[1].share = obj.stableWeight
		table.insert(obj.data.spec.lanes, {to = obj.canaryService, share = obj.canaryWeight})
		obj.data.labels.open = "yes"
		return obj.data`
	must(t, cluster.Client.Update(t.Context(), scripts))
	r.awaitStep(1, v1beta1.StepPaused)
	equal(t, "an appended label", r.selector("web-canary")["track"], "canary")
	laid := r.stored("road", name)
	contains(t, laid.GetAnnotations()["rollouts.kruise.io/original-spec-configuration"], `{"spec":{"lanes":[{"to":"web"}],"limit":30},"labels":{"a":"b"}}`)
	must(t, r.Client.Patch(t.Context(), laid, merge(`{"spec":{"limit":50}}`)))
	r.approve(1)
	r.awaitStep(2, v1beta1.StepPaused)
	laid = r.stored("road", name)
	equal(t, "the road", fmt.Sprint(laid.Object["spec"], laid.GetLabels()["open"]), "map[lanes:[map[share:50 to:web] map[share:50 to:web-canary]] limit:50]yes")
	r.approve(2)
	r.put(r.manifests["road"], "50", "spec", "limit")
	r.awaitEnd(corev1.ConditionTrue, "v2")
	equal(t, "labels", r.stored("road", name).GetLabels(), map[string]string{"a": "b"})
}

func TestWithNoManager(t *testing.T) {
	t.Parallel()
	cluster := ownManager(t)
	edited, forced, released := gatewayApp(t, cluster, "deployment").atFirstWeight(), gatewayApp(t, cluster, "deployment").atFirstWeight(), gatewayApp(t, cluster, "deployment").atFirstWeight()
	cluster.KillManager()

	edited.put(edited.manifests["httproute"], "[{backendRefs: [{name: web, port: 80}]}, {backendRefs: [{name: other, port: 80}]}]", "spec", "rules")
	edited.apply(edited.manifests["httproute"])
	equal(t, "backends, as written", edited.backends(), "web:1 | other:1")
	forced.editRollout(`{"metadata":{"finalizers":null}}`)
	must(t, cluster.Client.Delete(t.Context(), forced.rollout()))
	released.slipway("release-hold", "deployment/web")
	released.restored()
	released.applyRoutes()

	must(t, cluster.StartManager())
	edited.awaitBackends("web:80 web-canary:20 | other:1")
	edited.awaitServing(name, pods{"v1": 3})
	edited.release("v1")
	edited.awaitEnd(corev1.ConditionFalse, "v1")
	forced.eventually("the Service restored", func() (bool, any) {
		return len(forced.stored("service", name).GetLabels()) == 0 && forced.selector("web-canary") == nil, nil
	})
	forced.restored()
}
