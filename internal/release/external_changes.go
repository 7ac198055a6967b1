package release

import "slices"

// Two values of State.Cause. They are stored, so they must not change.
const (
	// CauseRollback is the cause of an abort that Commands.Rollback asked for.
	CauseRollback = "rolled back on request"
	// causeAbortedEarlier is the cause of an abort that only the workloads' holds show.
	causeAbortedEarlier = "this revision was aborted earlier"
)

// applyExternalChanges updates d.State for what users and other controllers have done since the last call to Decide: a hold began or was
// removed, a pod template changed, a user gave a command, or the steps were edited.
func (d *decider) applyExternalChanges() {
	state := &d.State
	if !d.snapshot.isHeld() {
		if state.Phase == PhaseStepping || state.Phase.IsAborted() {
			d.enterPhase(PhaseRelinquishing, "the hold was removed")
		}
		return
	}

	d.applyTemplateChange()
	d.applyPhaseCommands()
	if state.Phase == PhaseStepping && state.Revision == d.snapshot.Change.Revision {
		d.applyPlanEdit()
		d.applyStepCommands()
	}
}

// applyTemplateChange starts a release or a rollback if the workloads have a hold or a pod template that d.State does not know yet.
func (d *decider) applyTemplateChange() {
	state, change, commands := &d.State, d.snapshot.Change, d.snapshot.Commands

	// The user may withdraw the request to lift the hold before that is done, for example by enabling a disabled Rollout again.
	// The hold is then treated as new, so that its release starts again.
	relinquishWithdrawn := state.Phase == PhaseRelinquishing && !commands.Relinquish
	isNewHold := state.Phase == PhaseIdle || state.ID != change.ID || relinquishWithdrawn
	mustRollBackFirst := d.plan.RequireRollbackFirst && state.Phase == PhaseStepping && d.hasSupersededPods() &&
		!commands.Abort && !commands.Rollback && !commands.Skip && !commands.SkipAsRollback

	switch {
	case change.Reverted && !d.plan.RollbackInSteps:
		if isNewHold {
			d.startRelease()
		}
		state.Revision = change.Revision
		if state.Phase != PhaseReverting && state.Phase != PhaseRelinquishing {
			d.enterPhase(PhaseReverting, "")
		}
	case isNewHold:
		d.startRelease()
		d.resumeFromCheckpoint()
	case mustRollBackFirst:
		// Leave state.Revision as it is. If the workload has a newer template, advanceStep sees the difference and waits for a rollback.
	case state.Revision != change.Revision, state.Phase == PhaseReverting:
		d.startRelease()
	}
}

// lacksStablePods reports whether any target has fewer available stable pods than a rollback must end with.
func (d *decider) lacksStablePods() bool {
	for i, target := range d.snapshot.Targets {
		if !hasStablePods(target, d.plan.Rollback[i]) {
			return true
		}
	}
	return false
}

// applyPhaseCommands changes the phase in response to Snapshot.Failure and to the commands that are not about one step.
func (d *decider) applyPhaseCommands() {
	state, commands := &d.State, d.snapshot.Commands
	isReleasing := func() bool { return state.Phase == PhaseStepping || state.Phase == PhaseFinishing }
	// Lifting the hold in mid-release lets Kubernetes roll the new revision out to all pods, so a user may still abort at that point.
	isShipping := state.Phase == PhaseRelinquishing && !d.snapshot.Change.Reverted
	isRollingBack := state.Phase == PhaseAborting && state.Cause == CauseRollback

	switch {
	case commands.Rollback && (isReleasing() || isShipping || state.Cause == causeAbortedEarlier):
		d.enterPhase(PhaseAborting, CauseRollback)
	case commands.Rollback && state.Phase.IsAborted() && !isRollingBack && d.lacksStablePods():
		// An abort does not wait for the stable pods to be available, and a rollback does.
		d.enterPhase(PhaseAborting, CauseRollback)
	case commands.Abort && (isReleasing() || isShipping):
		d.enterPhase(PhaseAborting, "on request")
	case d.snapshot.Failure != "" && isReleasing():
		d.enterPhase(PhaseAborting, d.snapshot.Failure)
	case commands.Retry && !commands.Abort && !commands.Rollback && state.Phase.IsAborted():
		d.startRelease()
	}
	if commands.Relinquish && (isReleasing() || state.Phase == PhaseReverting) {
		d.enterPhase(PhaseRelinquishing, "on request")
	}
	if (commands.Skip || commands.SkipAsRollback) && state.Phase == PhaseStepping {
		state.IsRollback = state.IsRollback || commands.SkipAsRollback
		d.enterPhase(PhaseFinishing, "")
	}
}

// applyPlanEdit restarts the current step if the plan's steps were edited.
// It never goes on to a later step, because no user has approved that. If the current step no longer exists, it goes to step 1.
func (d *decider) applyPlanEdit() {
	state, steps := &d.State, d.plan.Steps
	if state.Step < 1 || max(state.Step, state.AppliedStep) > len(steps) {
		state.Step, state.AppliedStep = 1, 0
		state.PlanHash = ""
	}
	if state.PlanHash == d.plan.Hash {
		return
	}

	// After a jump back to an earlier step, AppliedStep is the later step, whose pods are kept.
	// Forget that step if the edit has raised its number of new pods, so that those extra pods are not created.
	jumpedBack := state.AppliedStep > state.Step
	if !jumpedBack || sumNewPods(steps[state.AppliedStep-1].Goals) > state.AppliedNewPods {
		state.AppliedStep = 0
	}
	state.PlanHash = d.plan.Hash
	d.enterStage(StagePreparing)
}

// applyStepCommands applies a jump to another step, or else an approval of the current pause.
func (d *decider) applyStepCommands() {
	switch commands := d.snapshot.Commands; {
	case commands.Jump >= 1 && commands.Jump <= len(d.plan.Steps):
		d.State.Step = commands.Jump
		d.enterStage(StagePreparing)
	case commands.Approve && d.State.Stage == StagePausing:
		d.enterStage(StagePassed)
	}
}

// startRelease resets d.State to step 1 of a release of the workloads' current pod templates.
func (d *decider) startRelease() {
	change := d.snapshot.Change
	d.State = State{Position: Position{
		ID:         change.ID,
		Revision:   change.Revision,
		IsRollback: change.Reverted,
		PlanHash:   d.plan.Hash,
		Phase:      PhaseStepping,
		Step:       1,
		Stage:      StagePreparing,
		Since:      d.now,
	}}
}

// resumeFromCheckpoint recovers a release whose State was lost, as in a restore from a backup, from what is stored on the workloads.
// It moves the release to the step in Snapshot.Checkpoint. If a workload's hold shows that this revision was aborted, it aborts again.
func (d *decider) resumeFromCheckpoint() {
	checkpoint := d.snapshot.Checkpoint
	if checkpoint.Step >= 1 && checkpoint.Step <= len(d.plan.Steps) {
		d.State.Step = checkpoint.Step
	}

	hasFailed := func(target Target) bool { return target.Hold.Failed == d.snapshot.Change.Revision }
	if slices.ContainsFunc(d.snapshot.Targets, hasFailed) && !checkpoint.PausedByFailure {
		d.enterPhase(PhaseAborting, causeAbortedEarlier)
	}
}

// hasSupersededPods reports whether a superseded revision of any target has not been scaled to 0 yet.
func (d *decider) hasSupersededPods() bool {
	return slices.ContainsFunc(d.snapshot.Targets, func(target Target) bool {
		return slices.ContainsFunc(target.Superseded, func(pods RevisionPods) bool { return pods.Desired > 0 })
	})
}
