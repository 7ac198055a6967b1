package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestTheRolloutIDLabelNamesARelease(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment").set("first", "metadata", "labels", v1beta1.RolloutIDLabel).atFirstStep(pods{"v1": 3, "v2": 1})
	s.slipway("approve", name)
	equal(t, "id", s.pausedAt(2, pods{"v1": 2, "v2": 2}).Progress().ObservedRolloutID, "first")

	s.set("second", "metadata", "labels", v1beta1.RolloutIDLabel).apply(s.workload)
	status := s.awaitStatus("the new id", func(status *v1beta1.RolloutStatus) bool { return status.Progress().ObservedRolloutID == "second" })
	equal(t, "step", status.CurrentStepIndex, 2)
	equal(t, "batches", s.batches("second"), map[string]int{"1": 1, "2": 1})

	// A pod that takes a lost one's place takes its step.
	for _, pod := range s.pods() {
		if pod.Labels[v1beta1.BatchLabel] == "1" {
			must(t, s.Client.Delete(t.Context(), &pod))
		}
	}
	s.eventually("the step filled again", func() (bool, any) { return s.batches("second")["1"] == 1, s.batches("second") })
}

func TestTheRolloutIDAnnotationReplacesTheTrigger(t *testing.T) {
	t.Parallel()
	for _, example := range testenv.FirstRows(1, []string{"deployment", "statefulset"}) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			s := newApp(t, shared).example(example).set("a", "metadata", "annotations", v1beta1.RolloutIDLabel).start()
			s.release("v2")
			s.awaitEvent("NotHeld")
			s.awaitHandedBack("v2")

			// With the same template, the steps run and no pod changes.
			record := s.witness()
			s.set("b", "metadata", "annotations", v1beta1.RolloutIDLabel).apply(s.workload)
			equal(t, "batches", s.batches(s.pausedAt(1, pods{"v2": 4}).Progress().ObservedRolloutID), map[string]int{"1": 1})
			s.slipway("approve", name)
			s.awaitStep(2, v1beta1.StepPaused)
			s.slipway("approve", name)
			s.awaitEnd(corev1.ConditionTrue, "v2")
			s.within(record(), 4, 4)

			s.set("c", "metadata", "annotations", v1beta1.RolloutIDLabel).release("v3")
			s.pausedAt(1, pods{"v2": 3, "v3": 1})
		})
	}
}

func TestAnAnnotationSkipsTheStepsForOneRevision(t *testing.T) {
	t.Parallel()
	s := newApp(t, shared).example("deployment").start()
	s.set("outage 7", "metadata", "annotations", "slipway.dev/skip-steps").release("v2")
	s.awaitEnd(corev1.ConditionTrue, "v2")
	s.awaitEvent("StepsSkipped")
	contains(t, s.slipway("status", name), "Skip:", "by admin")

	// Left in the manifest it does nothing more, until its value changes.
	s.release("v3")
	s.pausedAt(1, pods{"v2": 3, "v3": 1})
	s.set("outage 8", "metadata", "annotations", "slipway.dev/skip-steps").apply(s.workload)
	s.awaitEnd(corev1.ConditionTrue, "v3")
}
