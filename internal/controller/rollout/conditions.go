package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// ownConditionTypes are the conditions that this controller writes. It keeps conditions of any other type.
var ownConditionTypes = []v1beta1.ConditionType{
	v1beta1.ConditionProgressing, v1beta1.ConditionSucceeded, v1beta1.ConditionTerminating,
	v1beta1.ConditionReconciling, v1beta1.ConditionStalled,
}

// conditions returns the controller's own conditions, without their times. message is status.message.
func (d *decision) conditions(message string) []v1beta1.Condition {
	var conditions []v1beta1.Condition
	add := func(conditionType v1beta1.ConditionType, isTrue bool, reason, message string) {
		conditions = append(conditions, newCondition(conditionType, isTrue, reason, message))
	}
	state := d.release.State

	switch {
	case state.ID == "":
	case d.isIdle():
		add(v1beta1.ConditionProgressing, false, d.progressReason(), d.outcomeMessage())
	default:
		add(v1beta1.ConditionProgressing, true, d.progressReason(), message)
	}

	hasEnded := state.Outcome == release.OutcomeSucceeded || state.Outcome == release.OutcomeRolledBack
	if state.Phase == release.PhaseAborted || hasEnded && state.Revision == d.workload.Revision {
		add(v1beta1.ConditionSucceeded, state.Outcome == release.OutcomeSucceeded, "", "")
	}

	// A release of a workload with 0 replicas gets no Reconciling condition. Flux and Helm would otherwise wait until it is scaled up.
	waitsAtZeroReplicas := state.Phase == release.PhaseStepping && d.workload.Target.Replicas == 0 && !d.isMovingPods()
	if reason := d.stalledReason(); reason != "" {
		add(v1beta1.ConditionStalled, true, reason, message)
	} else if !d.isIdle() && !waitsAtZeroReplicas {
		add(v1beta1.ConditionReconciling, true, d.progressReason(), message)
	}

	switch {
	case d.rollout.DeletionTimestamp == nil:
	case d.isIdle():
		add(v1beta1.ConditionTerminating, false, v1beta1.ReasonCompleted, message)
	default:
		add(v1beta1.ConditionTerminating, true, v1beta1.ReasonInTerminating, message)
	}
	return conditions
}

// stalledReason returns the reason of the Stalled condition, or "" if the release needs no help from a person.
func (d *decision) stalledReason() string {
	switch {
	case d.unrestoredConfig() != "":
		return v1beta1.ReasonConfigNotRestored
	case d.phase() == release.PhaseAborted:
		return v1beta1.ReasonAborted
	case d.analysisResult.Pause:
		return d.evaluated.Analysis().Failure.Reason
	case d.isBlockedByInvalidSpec():
		return v1beta1.ReasonInvalid
	case d.waitsFor(release.WaitForRollback):
		return v1beta1.ReasonRollbackNeeded
	case d.release.Stalled:
		return v1beta1.ReasonDeadlineExceeded
	default:
		return ""
	}
}

// isBlockedByInvalidSpec reports whether the Rollout is invalid while a release is in its steps or no release is under way.
// It is false if the Rollout is disabled or being deleted. An abort, a rollback and the end of a release need no valid spec.
func (d *decision) isBlockedByInvalidSpec() bool {
	return d.invalid != nil && !rolloutapi.IsRetiring(d.rollout) && (d.isIdle() || d.phase() == release.PhaseStepping)
}

// progressReason returns the reason of the Progressing and Reconciling conditions.
func (d *decision) progressReason() string {
	hasNoNewPodsYet := d.release.State.Step == 1 && d.workload.Target.New.Desired == 0
	switch phase := d.phase(); {
	case phase == release.PhaseIdle:
		return v1beta1.ReasonCompleted
	case phase == release.PhaseFinishing, phase == release.PhaseRelinquishing:
		return v1beta1.ReasonFinalising
	case phase != release.PhaseStepping:
		return v1beta1.ReasonCancelling
	case d.waitsFor(release.WaitForResume):
		return v1beta1.ReasonPaused
	case hasNoNewPodsYet && d.waitsFor(release.WaitForController, release.WaitForRouter):
		return v1beta1.ReasonInitializing
	default:
		return v1beta1.ReasonInRolling
	}
}

func newCondition(conditionType v1beta1.ConditionType, isTrue bool, reason, message string) v1beta1.Condition {
	condition := v1beta1.Condition{Type: conditionType, Status: corev1.ConditionFalse, Reason: reason, Message: message}
	if isTrue {
		condition.Status = corev1.ConditionTrue
	}
	return condition
}

// ownConditions returns a copy of the conditions in a status that this controller writes.
func ownConditions(status *v1beta1.RolloutStatus) []v1beta1.Condition {
	return slices.DeleteFunc(slices.Clone(status.Conditions), func(c v1beta1.Condition) bool {
		return !slices.Contains(ownConditionTypes, c.Type)
	})
}

// replaceConditions returns the conditions in own, followed by the stored conditions of the types that this controller does not write.
// A condition in own keeps its stored lastTransitionTime if its status is unchanged, and its lastUpdateTime if nothing is changed.
func replaceConditions(stored *v1beta1.RolloutStatus, own []v1beta1.Condition, now time.Time) []v1beta1.Condition {
	var conditions []v1beta1.Condition
	for _, condition := range own {
		condition.LastTransitionTime = metav1.NewTime(now).Rfc3339Copy()
		condition.LastUpdateTime = condition.LastTransitionTime
		if before := stored.Condition(condition.Type); before != nil && before.Status == condition.Status {
			condition.LastTransitionTime = before.LastTransitionTime
			if before.Reason == condition.Reason && before.Message == condition.Message {
				condition.LastUpdateTime = before.LastUpdateTime
			}
		}
		conditions = append(conditions, condition)
	}
	for _, condition := range stored.Conditions {
		if !slices.Contains(ownConditionTypes, condition.Type) {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}
