//go:build long

package e2e

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAnExtraDeploymentThatIsRestoredAfterItsReleaseIsDeleted(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment-canary").atFirstStep(pods{"v1": 4, "v2": 1})
	b := s.backup()
	s.release("v1")
	s.awaitHandedBack("v1")
	s.awaitPhase(v1beta1.PhaseHealthy)
	s.restore(b, "Deployment")
	s.eventually("only the original Deployment", func() (bool, any) {
		left := s.backup()["Deployment"]
		return len(left) == 1, left
	})
	s.awaitPods(pods{"v1": 4})
}

func TestAnExtraDeploymentAdoptsNoReplicaSetOfItsOriginal(t *testing.T) {
	t.Parallel()
	original := newApp(t, shared).example("deployment-canary").atFirstStep(pods{"v1": 4, "v2": 1})
	b, s := original.backup(), original.elsewhere()
	b["original"], b["extra"] = b["Deployment"][:1], b["Deployment"][1:]
	s.restore(b, "ReplicaSet", "extra")
	s.eventually("the extra Deployment to have its pod", func() (bool, any) {
		var extra appsv1.Deployment
		must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: s.namespace, Name: b["extra"][0].GetName()}, &extra))
		return extra.Status.UpdatedReplicas == 1 && extra.Status.Replicas == 1, extra.Status
	})
	s.awaitPods(pods{"v1": 4, "v2": 1})
	s.restore(b, "original", "Rollout")
	s.pausedAt(1, pods{"v1": 4, "v2": 1})
}

func TestARestoredDaemonSetThatCannotStartItsStablePods(t *testing.T) {
	t.Parallel()
	enforce := func(s *subject, level string) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
		must(s.t, s.Client.Patch(s.t.Context(), namespace, merge(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":%q}}}`, level)))
	}
	for image, order := range map[string]func(*subject){
		"v1": func(s *subject) { s.release("v1") },
		"v2": func(s *subject) {
			for _, value := range []string{`"now"`, "null"} {
				must(s.t, s.Client.Patch(s.t.Context(), s.live(), merge(`{"metadata":{"annotations":{"slipway.dev/skip-steps":%s}}}`, value)))
			}
			contains(s.t, s.live().Object["spec"], "image:v2")
		},
	} {
		t.Run("can be sent to "+image, func(t *testing.T) {
			t.Parallel()
			original := newApp(t, shared).example("daemonset").start()
			original.release("v2")
			original.awaitStep(1, v1beta1.StepPaused)
			b, s := original.backup(), original.elsewhere()
			enforce(s, "restricted")
			s.restore(b, "Rollout", "DaemonSet")
			s.awaitMessage("if those pods cannot be created")
			record := s.witness()
			order(s)
			enforce(s, "privileged")
			s.awaitPhase(v1beta1.PhaseHealthy)
			s.awaitHandedBack(image)
			equal(t, "revisions that got pods", record().CreatedImages(), []string{image})
		})
	}
}

func TestAnOriginalThatAdoptsItsExtraDeploymentsReplicaSetDoesNotFillIt(t *testing.T) {
	t.Parallel()
	original := newApp(t, shared).example("deployment-canary").atFirstStep(pods{"v1": 4, "v2": 1})
	b, s := original.backup(), original.elsewhere()
	b["Deployment"] = b["Deployment"][:1]
	b["ReplicaSet"] = slices.DeleteFunc(b["ReplicaSet"], func(rs unstructured.Unstructured) bool {
		return rs.GetLabels()["slipway.dev/extra-deployment"] == ""
	})
	record := s.witness()
	s.restore(b, "ReplicaSet", "Deployment")
	s.awaitPods(pods{"v1": 3, "v2": 1})
	equal(t, "most new pods", record().Most["v2"], 1)
}

func TestCanaryRoutesThatAreRestoredAfterTheirReleaseAreDeleted(t *testing.T) {
	t.Parallel()
	r := newApp(t, shared).example("deployment").routed(noGrace+viaIngress, weighted, "ingress").start()
	r.release("v2")
	r.awaitStep(1, v1beta1.StepPaused)
	b := r.backup()
	r.release("v1")
	r.awaitEnd(corev1.ConditionFalse, "v1")
	r.restore(b, "Service", "Ingress")
	r.eventually("no canary Service or Ingress", func() (bool, any) {
		left := r.backup()
		return len(left["Service"]) == 1 && len(left["Ingress"]) == 1, left
	})
}
