//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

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
