//go:build long

package e2e

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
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

func TestBlueGreenLeavesTheAutoscalerAloneAndFollowsIt(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment-blue-green").start()
	hpa := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}, MinReplicas: new(int32(4)), MaxReplicas: 9,
		},
	}
	must(t, s.Client.Create(t.Context(), hpa))
	s.release("v2")
	s.pausedAt(1, pods{"v1": 4, "v2": 1})
	contains(t, s.live().GetAnnotations()["rollouts.kruise.io/original-deployment-strategy"], `"maxSurge":"25%"`, `"progressDeadlineSeconds":600`)
	s.slipway("approve", name)
	s.pausedAt(2, pods{"v1": 4, "v2": 4})

	must(t, s.Client.Patch(t.Context(), hpa, merge(`{"spec":{"minReplicas":6}}`)))
	equal(t, "its target", hpa.Spec.ScaleTargetRef.Name, name)
	s.pausedAt(2, pods{"v1": 6, "v2": 6})
}

func TestBlueGreenKeepsItsOldPodsThroughAScaleDown(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment-blue-green", "- replicas: 1\n", "- replicas: 80%\n", "replicas: 4", "replicas: 10\n  minReadySeconds: 2")
	s.size = 10
	s.atFirstStep(pods{"v1": 10, "v2": 8})
	old := map[string]bool{}
	for _, pod := range s.pods() {
		old[pod.Name] = true
	}
	s.scale(6)
	s.pausedAt(1, pods{"v1": 6, "v2": 5})
	for _, pod := range s.pods() {
		equal(t, pod.Name+" was there before", old[pod.Name], true)
	}
	s.release("v1")
	s.awaitEnd(corev1.ConditionFalse, "v1")
}
