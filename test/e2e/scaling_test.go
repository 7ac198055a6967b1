package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

const tenPercent = "[{replicas: 25%, traffic: 10%}, {replicas: 100%}]"

func TestADeploymentScaledToOneKeepsAStablePodAndItsShare(t *testing.T) {
	t.Parallel()
	rows := map[string]string{"percentage": tenPercent, "number": "[{replicas: 3, traffic: 10%}, {replicas: 100%}]"}
	for title, steps := range testenv.NamedRows(rows, "percentage") {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := newApp(t, shared).example("deployment").routed(noGrace+viaGateway, steps, "httproute").start()
			r.release("v2")
			r.awaitStep(1, v1beta1.StepPaused)
			record := r.witness()
			r.scale(1)
			contains(t, r.pausedAt(1, pods{"v1": 1, "v2": 1}).Message, "waiting for approval")
			r.awaitMessage("10% of requests go to the new pods")
			r.awaitServing(name, pods{"v1": 1})
			equal(t, "backends", r.backends(), "web:90 web-canary:10")
			equal(t, "revisions that got pods", record().CreatedImages(), nil)
			r.approve(1)
			r.awaitEnd(corev1.ConditionTrue, "v2")
		})
	}
}

func TestADeploymentScaledUpInAPauseStaysWithinTheStep(t *testing.T) {
	t.Parallel()
	rows := []struct {
		example    string
		stablePods int32
	}{{"deployment", 7}, {"deployment-blue-green", 8}}
	for _, row := range testenv.FirstRows(1, rows) {
		t.Run(row.example, func(t *testing.T) {
			t.Parallel()
			s := newApp(t, shared).example(row.example).start()
			s.release("v2")
			s.awaitStep(1, v1beta1.StepPaused)
			s.scale(2)
			s.pausedAt(1, pods{"v1": row.stablePods - 6, "v2": 1})
			record := s.witness()
			s.scale(8)
			s.pausedAt(1, pods{"v1": row.stablePods, "v2": 1})
			equal(t, "revisions that got pods", record().CreatedImages(), []string{"v1"})
		})
	}
}

func TestAStatefulSetScaledToOneKeepsItsStablePod(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("statefulset").atFirstStep(pods{"v1": 3, "v2": 1})
	record := s.witness()
	s.scale(1)
	s.awaitMessage("only pod stays on the stable revision")
	s.awaitPods(pods{"v1": 1})
	equal(t, "revisions that got pods", record().CreatedImages(), nil)
	s.scale(4)
	s.pausedAt(1, pods{"v1": 3, "v2": 1})
}

func TestAChangeAtZeroReplicasTakesItsStepsOnWaking(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(2, []string{"deployment", "statefulset", "deployment-canary", "deployment-blue-green"}) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			s := newApp(t, shared).example(example, "replicas: 4", "replicas: 0")
			s.size = 0
			s.start().release("v2")
			s.awaitMessage("to be scaled above 0")
			s.eventually("the Rollout and the workload Current", func() (bool, any) {
				rollout, workload := s.kstatusOf(s.itsRollout), s.kstatusOf(s.workload)
				return rollout.Status == kstatus.CurrentStatus && workload.Status == kstatus.CurrentStatus, []any{rollout, workload}
			})

			record := s.witness()
			s.scale(5)
			want := pods{"v1": 4, "v2": 1}
			if example == "deployment-canary" || example == "deployment-blue-green" {
				want["v1"] = 5
			}
			s.pausedAt(1, want)
			equal(t, "most new pods", record().Most["v2"], 1)
			s.slipway("promote", name)
			s.awaitOutcome(corev1.ConditionTrue)
			s.awaitHandedBack("v2")
		})
	}
}

func (a *app) kstatusOf(manifest *unstructured.Unstructured) *kstatus.Result {
	a.t.Helper()
	obj := manifest.DeepCopy()
	must(a.t, a.Client.Get(a.t.Context(), a.key(), obj))
	result, err := kstatus.Compute(obj)
	must(a.t, err)
	return result
}
