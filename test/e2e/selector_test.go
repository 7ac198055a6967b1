package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// labelPods gives the pod template the label app and some more, in YAML.
func (r *routed) labelPods(more string) *routed {
	r.put(r.workload, "{app: web, "+more+"}", "spec", "template", "metadata", "labels")
	return r
}

// selectPods gives the Service's manifest a selector of the label app and some more, in YAML.
func (r *routed) selectPods(more string) *routed {
	r.put(r.manifests["service"], "{app: web, "+more+"}", "spec", "selector")
	return r
}

// relabel releases an image with other labels, and makes the Service select those.
func (r *routed) relabel(image, more string, serviceFirst bool) {
	r.t.Helper()
	r.labelPods(more).selectPods(more)
	if serviceFirst {
		r.apply(r.manifests["service"])
	}
	r.release(image)
	r.apply(r.manifests["service"])
}

// awaitFifthOn waits until one pod of an image gets 20% of the requests, and the stable pods get the rest.
func (r *routed) awaitFifthOn(image string, stablePods int32) {
	r.t.Helper()
	r.awaitServing("web-canary", pods{image: 1})
	r.awaitServing(name, pods{"v1": stablePods})
	r.awaitBackends("web:80 web-canary:20")
	r.awaitMessage("waiting for approval; 20% of requests go to the new pods")
}

func TestTheSelectorChangesWithThePodsLabels(t *testing.T) {
	t.Parallel()
	r := gatewayApp(t, shared, "deployment").labelPods("version: v1").selectPods("version: v1").start()
	r.relabel("v2", "version: v2", false)
	r.awaitFifthOn("v2", 3)

	r.slipway("abort", name)
	r.awaitStep(1, v1beta1.StepAborted)
	r.awaitServing(name, pods{"v1": 4})
	equal(t, "backends", r.backends(), "web:1")

	r.slipway("retry", name)
	r.approve(1)
	r.approve(2)
	r.awaitEnd(corev1.ConditionTrue, "v2")
	r.awaitServing(name, pods{"v2": 4})
}

func TestTheStatusStatesNoShareWhileThePinIsLifted(t *testing.T) {
	t.Parallel()
	r := gatewayApp(t, shared, "deployment").atFirstWeight()
	for _, pod := range r.pods() {
		if pod.Spec.Containers[0].Image == "v1" {
			must(t, r.Client.Patch(t.Context(), &pod, merge(`{"metadata":{"annotations":{%q:"true"}}}`, sandbox.NeverReady)))
		}
	}
	r.awaitServing(name, pods{"v2": 1})
	r.awaitMessage("selects no ready stable pod, so it sends its requests to the new pods")
	r.mendPods()
	r.awaitFifthOn("v2", 3)
}

const pinWebhook = "pinned.services.slipway.dev"

func TestAPinnedServiceIsNotUnpinnedWithNoManager(t *testing.T) {
	t.Parallel()
	r := gatewayApp(t, ownManager(t), "deployment").atFirstWeight()
	r.KillManager()

	_, err := r.tryApply(r.manifests["service"])
	contains(t, err, pinWebhook)
	patch := func(text string) error {
		return r.Client.Patch(t.Context(), r.stored("service", name), merge("%s", text))
	}
	contains(t, patch(`{"metadata":{"annotations":{"slipway.dev/route":null}}}`), pinWebhook)
	contains(t, patch(`{"metadata":{"labels":{"slipway.dev/routed":null}}}`), pinWebhook)
	must(t, patch(`{"metadata":{"labels":{"team":"shop"}}}`))
	must(t, r.Client.Patch(t.Context(), r.stored("service", "web-canary"), merge(`{"spec":{"selector":{"a":"b"}}}`), client.DryRunAll))
	must(t, r.Client.Delete(t.Context(), r.stored("service", name), client.DryRunAll))
	contains(t, r.selector(name), "pod-template-hash")

	r.slipway("release-hold", "deployment/web")
	r.restored()
	r.applyRoutes()
}
