package release

// advanceFinish runs PhaseFinishing: it updates the remaining pods, lifts the holds, and waits until the routes are restored.
// It returns true once the release has ended, and false while it waits.
func (d *decider) advanceFinish() bool {
	d.Goals = d.plan.Final.Goals
	if d.snapshot.isHeld() {
		if d.plan.Frozen {
			d.Traffic = TrafficGoal{Phase: TrafficKeep}
			return d.wait(Wait{Reason: WaitForResume})
		}
		if !d.awaitTargets(WaitForPods, isFullyUpdated) {
			d.Traffic = TrafficGoal{Phase: TrafficPromote}
			return false
		}
	}

	outcome := OutcomeSucceeded
	if d.State.IsRollback {
		outcome = OutcomeRolledBack
	}
	return d.liftHolds() && d.awaitTraffic() && d.endRelease(outcome)
}

// advanceRollback runs PhaseReverting: it lifts the holds as soon as only stable pods are left, and then waits until those are available.
// It returns true once the rollback has ended, and false while it waits.
func (d *decider) advanceRollback() bool {
	d.Goals = d.plan.Rollback
	d.routeToStablePods()
	if d.snapshot.isHeld() && !d.awaitTargets(WaitForPods, isFullyReverted) {
		return false
	}

	return d.liftHolds() && d.awaitTargets(WaitForPods, hasStablePods) && d.awaitTraffic() && d.endRelease(OutcomeRolledBack)
}

// advanceAbort runs PhaseAborting and PhaseAborted: it returns as many pods as possible to the stable revision, and keeps the holds.
// It returns true if it has changed from one of those phases to the other, and false while it waits.
func (d *decider) advanceAbort() bool {
	d.Goals = d.plan.Rollback
	d.routeToStablePods()

	if d.State.Phase == PhaseAborted {
		if d.awaitTargets(WaitForPods, func(target Target, _ Goal) bool { return hasNoPodToRevert(target) }) {
			return d.wait(Wait{Reason: WaitForRetry})
		}
		// A workload's controller has created pods of the aborted revision again, so the abort is repeated.
		d.enterPhase(PhaseAborting, d.State.Cause)
		return true
	}

	isRecordedInHold := func(target Target, goal Goal) bool {
		isRecorded := target.Hold.Failed == d.State.Revision && target.Hold.DefersTemplate == target.Capabilities.NeedsStableTemplate
		return isRecorded && isRestingIfPossible(target, goal) && !target.NeedsCleanup
	}
	if !d.awaitTargets(WaitForPods, hasFinishedAbort) || !d.awaitTargets(WaitForController, isRecordedInHold) || !d.awaitTraffic() {
		return false
	}
	if d.State.Cause == CauseRollback && !d.awaitTargets(WaitForPods, hasStablePods) {
		return false
	}
	d.enterPhase(PhaseAborted, d.State.Cause)
	return true
}

// advanceRelinquish runs PhaseRelinquishing, which lifts the holds before the release is complete.
// If Plan.BeforeRelinquish is set, it first replaces the remaining pods, but gives that up when a workload's progress deadline has passed.
// It returns true once the release has ended, and false while it waits.
func (d *decider) advanceRelinquish() bool {
	isHeld := d.snapshot.isHeld()
	if isHeld && d.plan.BeforeRelinquish != nil && !d.isPastAnyDeadline() && !d.awaitPodsBeforeRelinquish() {
		return false
	}

	d.Goals = nil
	d.Traffic = TrafficGoal{}
	// The routes are restored before the holds are lifted, because the workloads' controllers then start to replace pods at once.
	if isHeld && !d.awaitTraffic() {
		return false
	}
	return d.liftHolds() && d.awaitTraffic() && d.endRelease(OutcomeRelinquished)
}

// awaitPodsBeforeRelinquish sets d.Goals so that the pods move to the templates in the workloads' specs, and reports whether they have.
// After a rollback by the user, those are the stable templates.
func (d *decider) awaitPodsBeforeRelinquish() bool {
	if d.snapshot.Change.Reverted {
		d.Goals = d.plan.Rollback
		d.routeToStablePods()
		return d.awaitTargets(WaitForPods, isFullyReverted)
	}
	d.Goals = d.plan.BeforeRelinquish
	d.Traffic = TrafficGoal{Phase: TrafficPromote}
	return d.awaitTargets(WaitForPods, func(target Target, goal Goal) bool { return goal.IsMet(target) && needsNoPodAction(target, goal) })
}

// liftHolds adds a SetHold action for each workload that is still held, and a Cleanup action for each other workload that needs one.
// It reports whether all holds are lifted and all cleanups are done.
func (d *decider) liftHolds() bool {
	d.liftingHolds = true
	for i, target := range d.snapshot.Targets {
		switch {
		case target.Hold.Mode != HoldLifted:
			d.Actions = append(d.Actions, SetHold{Target: i, Hold: Hold{Mode: HoldLifted}})
		case target.NeedsCleanup && !target.Pending:
			d.Actions = append(d.Actions, Cleanup{Target: i})
		}
	}
	return d.awaitTargets(WaitForController, func(target Target, _ Goal) bool {
		return target.Hold.Mode == HoldLifted && !target.Pending && !target.NeedsCleanup
	})
}

// endRelease enters PhaseIdle with an outcome. It always returns true, so that a caller can return its result to mean "made a transition".
func (d *decider) endRelease(outcome Outcome) bool {
	d.enterPhase(PhaseIdle, d.State.Cause)
	d.State.Outcome = outcome
	d.Goals = nil
	return true
}

// isFullyUpdated reports whether a workload has goal.New new pods and no pods of other revisions, and needs no further action on its pods.
func isFullyUpdated(target Target, goal Goal) bool {
	return hasNewPods(target, goal) && target.podCount() == target.New.count() && needsNoPodAction(target, goal)
}

// hasStablePods reports whether a target has the goal's number of stable pods, and enough of them are available.
func hasStablePods(target Target, goal Goal) bool {
	return target.Stable.hasAvailable(goal.Total, goal.Tolerated)
}

// isFullyReverted reports whether a target has only stable pods, and needs no further action on its pods.
func isFullyReverted(target Target, goal Goal) bool {
	return target.hasOnlyStablePods() && needsNoPodAction(target, goal)
}

// hasNoPodToRevert reports whether a workload has only stable pods.
// It is also true if an abort cannot revert the workload's pods, as when the release did not change the template.
func hasNoPodToRevert(target Target) bool {
	return !target.Capabilities.CanAbortPods() || target.hasOnlyStablePods()
}

// hasFinishedAbort reports whether an abort has reverted all the target's pods that it can, and needs no further action on its pods.
func hasFinishedAbort(target Target, goal Goal) bool {
	return hasNoPodToRevert(target) && needsNoPodAction(target, goal)
}
