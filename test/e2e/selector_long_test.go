//go:build long

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/traffic"
)

func TestTheSelectorChangesInEveryStyleAndOrder(t *testing.T) {
	t.Parallel()
	for example, stablePods := range map[string]int32{"deployment": 3, "deployment-canary": 4, "deployment-blue-green": 4, "statefulset": 3} {
		for _, serviceFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(example, ", Service first ", serviceFirst), func(t *testing.T) {
				t.Parallel()
				r := gatewayApp(t, shared, example).labelPods("version: v1").selectPods("version: v1").start()
				r.relabel("v2", "version: v2, tier: added", serviceFirst)
				r.awaitFifthOn("v2", stablePods)
				r.slipway("abort", name)
				r.awaitStep(1, v1beta1.StepAborted)
				r.awaitServing(name, pods{"v1": 4})

				r.relabel("v1", "version: v1", serviceFirst)
				r.awaitEnd(corev1.ConditionFalse, "v1")
				r.relabel("v2", "version: v2", serviceFirst)
				r.awaitFifthOn("v2", stablePods)
				last := "v2"
				// A blue-green release holds a third template until it is rolled back.
				if example != "deployment-blue-green" {
					last = "v3"
					r.relabel(last, "version: v3", serviceFirst)
					r.awaitFifthOn(last, stablePods)
				}
				r.approve(1)
				r.approve(2)
				r.awaitEnd(corev1.ConditionTrue, last)
				r.awaitServing(name, pods{last: 4})
			})
		}
	}
}

func TestAReleaseWaitsForASelectorThatMatchesItsPods(t *testing.T) {
	t.Parallel()
	r := gatewayApp(t, shared, "deployment").labelPods("version: v1").selectPods("version: v1").start()
	r.labelPods("version: v2").release("v2")
	r.awaitMessage("Service web-canary has no ready endpoint")
	r.selectPods("version: v2").applyRoutes()
	r.awaitFifthOn("v2", 3)

	r.labelPods("version: v3").release("v3")
	r.awaitMessage("Service web misses the new pods")

	r.labelPods("version: v1").release("v1")
	r.awaitMessage("Service web misses the stable pods")
	r.awaitServing(name, pods{"v1": 4})
	r.selectPods("version: v1").applyRoutes()
	r.awaitEnd(corev1.ConditionFalse, "v1")
}

func TestAServiceThatOnlyDrainsCanBeAppliedWithNoManager(t *testing.T) {
	t.Parallel()
	cluster := ownManager(t)
	r := newApp(t, cluster).example("deployment").routed("gracePeriodSeconds: 600, "+viaGateway, "[{replicas: 2}]", "httproute")
	r.put(r.workload, "{rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "spec", "strategy")
	r.start().release("v2")
	r.eventually("a drain", func() (bool, any) { return r.selector(name)[traffic.ServingLabel] != "", r.selector(name) })
	cluster.KillManager()
	r.applyRoutes()
	equal(t, "selector", r.selector(name), map[string]string{"app": name})
}
