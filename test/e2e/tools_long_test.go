//go:build long

package e2e

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestHelmNeedsNoForceAndItsWaitSeesARunningRelease(t *testing.T) {
	t.Parallel()
	for example, stating := range testenv.NamedRows(statingItsStrategy, "deployment") {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			s := stating(newApp(t, shared).example(example))
			helm, chart := s.helm()
			s.write(filepath.Join(chart, "templates", "rollout.yaml"), s.itsRollout)
			upgrade := func(flags ...string) (string, error) {
				s.write(filepath.Join(chart, "templates", "workload.yaml"), s.workload)
				return helm(append([]string{"upgrade", "--install", name, chart}, flags...)...)
			}
			s.ok(upgrade("--wait"))

			s.setImage("v2")
			s.ok(upgrade())
			s.awaitStep(1, v1beta1.StepPaused)
			output, _ := upgrade("--wait", "--timeout=10s")
			contains(t, output, "Rollout", "InProgress")
			s.ok(helm("rollback", name, "1", "--wait"))
			s.setImage("v1")
			s.awaitEnd(corev1.ConditionFalse, "v1")

			s.walk(func() { s.ok(upgrade()) })
		})
	}
}
