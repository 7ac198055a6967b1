//go:build long

package e2e

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAReleaseThatAFailureHasPausedStillGetsItsStablePods(t *testing.T) {
	t.Parallel()
	t.Run("restored", func(t *testing.T) {
		t.Parallel()
		original := newApp(t, shared).example("deployment").pausedByFailure()
		original.eventually("the failure in the hold", func() (bool, any) {
			checkpoint := original.live().GetAnnotations()["slipway.dev/checkpoint"]
			return strings.Contains(checkpoint, "failure"), checkpoint
		})
		b, s := original.backup(), original.elsewhere()
		s.restore(b, "Rollout", "Deployment")
		s.awaitFailure()
		s.awaitPods(pods{"v1": 4})
	})
	t.Run("a Deployment scaled up from one replica", func(t *testing.T) {
		t.Parallel()
		s := newApp(t, shared).example("deployment", "replicas: 4", "replicas: 1")
		s.size = 1
		s.pausedByFailure().scale(6)
		s.awaitPods(pods{"v1": 5, "v2": 1})
	})
	t.Run("a StatefulSet scaled up", func(t *testing.T) {
		t.Parallel()
		s := newApp(t, shared).example("statefulset").pausedByFailure()
		s.scale(7)
		s.awaitPods(pods{"v1": 6, "v2": 1})
	})
}

func TestAbortingAReleaseOfTheSameTemplateKeepsARecreateDeploymentsPods(t *testing.T) {
	t.Parallel()
	trigger := []string{"metadata", "annotations", "rollouts.kruise.io/rollout-id"}
	r := newApp(t, shared).example("deployment").routed("", "[{replicas: 100%}]", "httproute")
	r.set("Recreate", "spec", "strategy", "type").set("a", trigger...)
	r.measuring(`{"lag": 9}`)
	r.policy("%s", lagCheck)
	r.start()
	record := r.witness()
	r.set("b", trigger...).apply(r.workload)
	r.awaitStep(1, v1beta1.StepAborted)
	r.awaitPods(pods{"v1": 4})
	equal(t, "revisions that got pods", record().CreatedImages(), nil)
}
