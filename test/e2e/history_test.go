package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

// histories returns those that are completed, oldest first, and how many are not.
func (a *app) histories() (completed []v1alpha1.RolloutHistory, open int) {
	var list v1alpha1.RolloutHistoryList
	must(a.t, a.Client.List(a.t.Context(), &list, client.InNamespace(a.namespace), client.MatchingLabels{v1beta1.RolloutNameLabel: name}))
	all := len(list.Items)
	completed = slices.DeleteFunc(list.Items, func(h v1alpha1.RolloutHistory) bool { return h.Status.Phase != "completed" })
	slices.SortFunc(completed, func(a, b v1alpha1.RolloutHistory) int { return a.Status.EndTime.Compare(b.Status.EndTime.Time) })
	return completed, all - len(completed)
}

func TestHistoryRecordsEveryReleaseAndRollbackOfEveryStyle(t *testing.T) {
	t.Parallel()
	for example, perStep := range testenv.NamedRows(map[string]string{"deployment": "[1 3]", "daemonset": "[1 2]", "deployment-blue-green": "[1 3]", "deployment-canary": "[1 3]"}, "deployment") {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			s := newApp(t, shared).example(example).start()
			s.release("v2")
			id := s.awaitStep(1, v1beta1.StepPaused).Progress().ObservedRolloutID
			_, open := s.histories()
			equal(t, "open histories", open, 1)
			s.slipway("approve", name)
			s.awaitStep(2, v1beta1.StepPaused)
			s.slipway("approve", name)
			s.awaitEnd(corev1.ConditionTrue, "v2")
			s.release("v3")
			s.awaitStep(1, v1beta1.StepPaused)
			s.slipway("abort", name)
			s.release("v2")
			s.awaitEnd(corev1.ConditionFalse, "v2")

			histories, open := s.histories()
			var got []string
			for _, h := range histories {
				line := h.Status.Outcome
				for _, d := range h.Status.Decisions {
					line += fmt.Sprintf(", %s at %d by %s", d.Action, d.Step, d.User)
				}
				got = append(got, line)
			}
			equal(t, "outcomes", got, []string{"Succeeded, Approve at 1 by admin, Approve at 2 by admin", "Replaced, Abort at 1 by admin", "RolledBack"})
			equal(t, "open histories", open, 0)

			h := histories[0]
			equal(t, "ids", []string{h.Labels[v1beta1.RolloutIDLabel], h.Spec.Rollout.RolloutID, histories[2].Spec.Rollout.RolloutID}, []string{id, id, "rollback-" + id})
			equal(t, "name and author", fmt.Sprint(len(h.Name), h.Name[:4], h.Status.Author), "10web-admin")
			contains(t, string(h.Spec.Rollout.Data.Raw), `"objectRef"`)
			contains(t, string(h.Spec.Workload.Data.Raw), `"image":"v2"`, `"RollingUpdate"`)
			steps := h.Status.CanarySteps
			equal(t, "pods of each step", fmt.Sprint([]int{len(steps[0].Pods), len(steps[1].Pods)}), perStep)
			contains(t, steps[0].Pods[0], "web-", "198.18.", "virtual-")
		})
	}
}

func TestHistoryIsPruned(t *testing.T) {
	t.Parallel()
	a := newApp(t, ownManager(t, "--history-limit=2"))
	a.manifest.Spec.Replicas = new(int32(1))
	a.start(timed("1", 0))
	// The same revision, released twice, has two histories.
	for _, image := range []string{"v2", "v3", "v4", "v3"} {
		a.release(image)
		a.awaitEnd(corev1.ConditionTrue)
	}
	histories, _ := a.histories()
	equal(t, "histories", len(histories), 2)
	contains(t, string(histories[0].Spec.Workload.Data.Raw), `"v4"`)
	contains(t, string(histories[1].Spec.Workload.Data.Raw), `"v3"`)
}
