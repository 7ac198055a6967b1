//go:build long

package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestADaemonSetsPodOnATaintedNodeIsNotCounted(t *testing.T) {
	t.Parallel()
	s := newApp(t, ownCluster(t)).example("daemonset").start()
	must(t, s.Client.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "virtual-1"}}, merge(`{"spec":{"taints":[{"key":"busy","effect":"NoSchedule"}]}}`)))
	s.eventually("the taint seen", func() (bool, any) {
		// The controller counts again only when something makes it.
		must(t, s.Client.Patch(t.Context(), s.live(), merge(`{"metadata":{"annotations":{"touched":%q}}}`, time.Now().String())))
		n, _, _ := unstructured.NestedInt64(s.live().Object, "status", "numberMisscheduled")
		return n == 1, n
	})
	record := s.witness()
	s.release("v2")
	s.pausedAt(1, pods{"v1": 2, "v2": 1})
	s.slipway("approve", name)
	s.awaitStep(2, v1beta1.StepPaused)
	s.within(record(), 2, 3)
	s.slipway("approve", name)
	s.awaitOutcome(corev1.ConditionTrue)
}
