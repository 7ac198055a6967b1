package rollout

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// maxUserDecisions is how many entries status.decisions keeps.
const maxUserDecisions = 20

// The values of action in status.decisions.
const (
	actionAbort    = "Abort"
	actionRollback = "Rollback"
	actionOverrule = "Overrule"
	actionRetry    = "Retry"
	actionSkip     = "Skip"
	actionJump     = "Jump"
	actionApprove  = "Approve"
)

// readCommands returns what users have asked for: in annotations, in the status, and by disabling or deleting the Rollout.
// retryDeferred is set if a retry must wait for a later reconcile.
func (d *decision) readCommands() (commands release.Commands, retryDeferred bool) {
	stored, hold := d.storedState(), d.workload.Hold
	commands = release.Commands{
		Abort:          d.hasCommand(v1beta1.AbortAnnotation) || d.rollback.holdFailed,
		Rollback:       d.rollback.isAccepted() && !d.workload.Change.Reverted,
		SkipAsRollback: d.isInRollbackWindow(),
		Retry:          d.hasCommand(v1beta1.RetryAnnotation),
		Skip:           d.isPromoted() || d.fixesBrokenWorkload(),
		Relinquish:     rolloutapi.IsRetiring(d.rollout) && !d.leavesWorkloadHeld(),
	}

	// After slipway promote and then an abort, a retry must wait until the abort is recorded in the workload's hold annotation.
	// That write also clears HoldState.SkippedBy, which would otherwise make the retried release skip its steps again.
	if commands.Retry && d.isPromoted() && stored.Phase.IsAborted() && !isAbortRecorded(hold, stored.Revision) {
		commands.Retry, retryDeferred = false, true
	}

	switch {
	case commands.Skip && d.workload.UserPartition > 0:
		// Skipping the steps would update all pods. Lift the hold instead, which restores the partition that the user set on the workload.
		commands.Skip, commands.Relinquish = false, true
	case d.isPausedByFailure() && d.rollout.Status.Analysis.Revision == d.workload.Revision && hold != nil:
		// Keep the hold even if the Rollout is disabled or being deleted: lifting it would roll out a revision that failed its analysis.
		commands.Relinquish = false
	}

	commands.Approve, commands.Jump = d.readStatusCommands()
	return commands, retryDeferred
}

// readStatusCommands returns an approval, or a jump to another step, that a user has written into the status.
// Both are ignored if the workload's template has changed since the status was written, because they were meant for the earlier release.
func (d *decision) readStatusCommands() (approve bool, jumpTo int) {
	stored, progress := d.storedState(), d.rollout.Status.Progress()
	isSameRelease := stored.ID == d.workload.Change.ID && stored.Revision == d.workload.Revision
	if progress == nil || !isSameRelease || stored.Phase != release.PhaseStepping {
		return false, 0
	}
	step, next := int32(stored.Step), progress.NextStepIndex
	// The controller itself writes the following step into nextStepIndex, so only another existing step is a jump.
	if next != rolloutapi.NextStep(d.rollout, step) && next != step+1 && next >= 1 && next <= rolloutapi.StepCount(d.rollout) {
		jumpTo = int(next)
	}
	return progress.CurrentStepState == v1beta1.StepReady, jumpTo
}

// hasCommand reports whether the value of an annotation on the Rollout, such as AbortAnnotation, names the current revision.
func (d *decision) hasCommand(annotation string) bool {
	revision, _ := rolloutapi.ParseRollback(d.rollout.Annotations[annotation])
	return d.namesCurrentRevision(revision)
}

// namesCurrentRevision reports whether a user's command is meant for the revision of the workload's template.
// In the blue-green style, the revision in status.release counts too: it keeps its pods while a newer template waits for a rollback.
func (s snapshot) namesCurrentRevision(revision string) bool {
	w := s.observedWorkload
	isBlueGreen := w.Hold != nil && w.Hold.Style == workload.StyleBlueGreen
	return revision == w.Revision || isBlueGreen && revision != "" && revision == s.storedState().Revision
}

// isPromoted reports whether a user has asked for the workload's template to be released without steps.
func (d *decision) isPromoted() bool {
	return d.workload.Hold != nil && d.workload.Hold.SkippedBy != ""
}

// isOverruled reports whether a user has told a release to go on although its analysis has failed.
func (d *decision) isOverruled() bool {
	return d.isPausedByFailure() && d.hasCommand(v1beta1.OverruleAnnotation)
}

// userDecision returns the entry for status.decisions of the command that takes effect in this reconcile, or nil if none does.
func (d *decision) userDecision() *v1beta1.UserDecision {
	before, after := d.storedState(), d.release.State
	wasAborted, isAborted := before.Phase.IsAborted(), after.Phase.IsAborted()
	switch {
	case d.rollback.isAccepted() && (d.startsRelease() || isAborted && !wasAborted):
		return d.newUserDecision(actionRollback)
	case d.commands.Abort && isAborted && !wasAborted:
		return d.newUserDecision(actionAbort)
	case d.isOverruled():
		return d.newUserDecision(actionOverrule)
	case d.commands.Retry && (wasAborted || d.isPausedByFailure()) && !isAborted:
		return d.newUserDecision(actionRetry)
	case d.commands.Skip && d.startsFinishing():
		return d.newUserDecision(actionSkip)
	case d.commands.Jump > 0 && !isAborted:
		return d.newUserDecision(actionJump)
	case d.commands.Approve && before.Stage == release.StagePausing && before.PlanHash == after.PlanHash && !isAborted:
		return d.newUserDecision(actionApprove)
	default:
		return nil
	}
}

// newUserDecision returns the entry for status.decisions of a command that takes effect now.
func (d *decision) newUserDecision(action string) *v1beta1.UserDecision {
	user, step := d.rollout.Annotations[v1beta1.CommandUserAnnotation], max(d.storedState().Step, 1)
	switch action {
	case actionSkip:
		user, step = d.workload.Hold.SkippedBy, d.release.State.Step
	case actionJump, actionApprove:
		user = d.rollout.Status.RequestedBy
	}
	return &v1beta1.UserDecision{Action: action, User: user, Step: int32(step), Time: metav1.NewTime(d.now).Rfc3339Copy()}
}

// startsFinishing reports whether a release leaves its steps in this decision.
func (d *decision) startsFinishing() bool {
	return d.phase() == release.PhaseFinishing && (d.storedState().Phase != release.PhaseFinishing || d.startsRelease())
}

// userDecisions returns status.decisions, which lists the latest commands of the current release.
func (d *decision) userDecisions() []v1beta1.UserDecision {
	var entries []v1beta1.UserDecision
	if !d.startsRelease() {
		entries = slices.Clone(d.rollout.Status.Decisions)
	}
	if entry := d.userDecision(); entry != nil {
		entries = append(entries, *entry)
	}
	return entries[max(0, len(entries)-maxUserDecisions):]
}
