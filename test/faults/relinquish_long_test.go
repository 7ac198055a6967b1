//go:build long

package faults

import (
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/workload"
)

// In the canary style, the canary pods are drained after the hold has been lifted, so the Service then selects only some of the pods.
// The manager's writes are dropped from that moment, so that it cannot make up for a rolling update by changing the Service in time.
func TestATemplateChangeWhileADeletedRolloutDrainsItsCanaryFailsNoRequest(t *testing.T) {
	selectorSize := func(s snapshot) int { return len(getObject[*corev1.Service](s, appName).Spec.Selector) }
	act := func(u *user) {
		u.setImage("v2")
		u.awaitPause(1)
		u.delete(&v1beta1.Rollout{ObjectMeta: u.meta()})
		u.await("the drain of the canary pods", func(s snapshot) bool { return !s.workload().isHeld() && selectorSize(s) > 1 })

		outage := &fault{crash: true, sparesAdmission: true}
		faultsByNamespace.Store(u.namespace, outage)
		u.setImage("v3")
		u.await("a hold, or the end of a rolling update", func(s snapshot) bool {
			return s.workload().isHeld() || s.serviceWithoutEndpoints() != ""
		})
		if selectorSize(clusterObserver.snapshot(u.namespace)) == 1 {
			u.err = errors.Join(u.err, errors.New("the drain ended before the template changed"))
		}
		outage.managerRestarted.Store(true)

		u.await("the Rollout to be gone, and all pods on v3", func(s snapshot) bool {
			isCleanedUp := s.rollout() == nil && selectorSize(s) == 1 && len(listObjects[*appsv1.Deployment](s)) == 1
			return isCleanedUp && !s.workload().isHeld() && s.countPodsByImage()["v3"] == workloadSize
		})
		history, err := u.history()
		u.err = errors.Join(u.err, err, findEmptyEndpoints(history))
	}
	runIndependently(t, []*scenarioRun{{
		scenario: scenario{name: "relinquish", minReady: workloadSize - 1, prepare: prepareRouted(workload.StyleCanary), act: act},
		label:    "a new template during the drain",
		fault:    &fault{},
	}})
}

// findEmptyEndpoints returns an error if the stable Service ever lost all its endpoints.
// The checker does not look for that after a template change that was not held.
func findEmptyEndpoints(history []change) error {
	s, hadEndpoints := snapshot{}, false
	for i, c := range history {
		s.apply(c)
		hasEndpoints := len(s.endpoints(appName)) > 0
		if hadEndpoints && !hasEndpoints {
			return errors.New("the Service has no endpoint:" + formatRecentChanges(history[:i+1]))
		}
		hadEndpoints = hasEndpoints
	}
	return nil
}
