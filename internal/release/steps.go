package release

import "slices"

// advanceStep runs PhaseStepping. It sets d.Goals and d.Traffic for the current step, checks for a failed gate or a paused plan, and then
// runs the step's current stage. It returns true if it has entered another stage or phase, and false while it waits.
func (d *decider) advanceStep() bool {
	state := &d.State
	// The revisions differ only while a newer template waits because of Plan.RequireRollbackFirst.
	if state.Revision != d.snapshot.Change.Revision {
		d.Goals = d.plan.Rollback
		d.Traffic = TrafficGoal{Phase: TrafficKeep}
		return d.wait(Wait{Reason: WaitForRollback})
	}

	step := d.plan.Steps[state.Step-1]
	d.applyGoals(step)
	d.Traffic = TrafficGoal{Phase: TrafficShift, Step: state.Step}
	if state.Stage == StagePreparing || state.Stage == StageUpdatingPods {
		d.Traffic.Phase = TrafficPrepare
	}

	if name, failed := d.findFailedGate(step); failed {
		d.enterPhase(PhaseAborting, "gate "+name+" failed: "+d.snapshot.Gates[name].Message)
		return true
	}
	if !d.awaitTargets(WaitForCapability, supportsGoal) || !d.awaitTargets(WaitForController, hasUserTemplate) {
		return false
	}
	if d.plan.Frozen && state.Stage == StageRouting {
		d.Traffic = TrafficGoal{Phase: TrafficKeep}
	}
	if d.plan.Paused || d.plan.Frozen {
		return d.wait(Wait{Reason: WaitForResume})
	}
	// A step that a user has approved may end even if the workload has been scaled down too far for a new pod.
	hasEnoughReplicas := func(target Target, _ Goal) bool { return target.Replicas > 0 && !step.NeedsReplicas }
	if state.Stage != StagePassed && !d.awaitTargets(WaitForScaleUp, hasEnoughReplicas) {
		return false
	}
	return d.advanceStage(step)
}

// advanceStage enters the next stage or the next step, if the current stage has nothing left to wait for.
func (d *decider) advanceStage(step Step) bool {
	switch state := &d.State; state.Stage {
	case StageUpdatingPods:
		return d.awaitStepPods(step) && d.awaitBeforeTrafficGates(step) && d.advanceTo(StageRouting)

	case StageRouting:
		return d.awaitTraffic() && d.advanceTo(StageChecking)

	case StageChecking:
		if !d.awaitTraffic() || !d.awaitGates(step.BeforePause) {
			return false
		}
		if step.Pause == (Pause{}) {
			return d.advanceTo(StagePassed)
		}
		// The pause begins only once the holds are in HoldResting, so that a paused workload can be scaled while Slipway is down.
		return d.awaitTargets(WaitForController, isRestingIfPossible) && d.advanceTo(StagePausing)

	case StagePausing:
		return d.awaitTraffic() && d.awaitEndOfPause(step.Pause) && d.advanceTo(StagePassed)

	case StagePassed:
		if !d.awaitGates(step.AfterPause) {
			return false
		}
		if state.Step == len(d.plan.Steps) {
			d.enterPhase(PhaseFinishing, "")
			return true
		}
		state.Step++
		return d.advanceTo(StagePreparing)

	default: // StagePreparing
		return d.awaitTraffic() && d.awaitGates(step.BeforePods) && d.advanceTo(StageUpdatingPods)
	}
}

// advanceTo enters a stage. It always returns true, so that a caller can return its result to mean "made a transition".
func (d *decider) advanceTo(stage Stage) bool {
	d.enterStage(stage)
	return true
}

// applyGoals sets d.Goals, the pod counts to reach, and records in State.AppliedStep which step they come from.
// A step's counts apply once the step has left StagePreparing, unless they have fewer new pods than the counts that already apply.
// So a jump back to an earlier step never reverts pods.
func (d *decider) applyGoals(step Step) {
	state, steps := &d.State, d.plan.Steps
	revertsPods := state.AppliedStep > 0 && sumNewPods(step.Goals) < sumNewPods(steps[state.AppliedStep-1].Goals)
	if state.Stage != StagePreparing && !revertsPods {
		state.AppliedStep = state.Step
	}

	if state.AppliedStep > 0 {
		d.Goals = steps[state.AppliedStep-1].Goals
	} else {
		d.Goals = d.goalsWhilePreparing(step)
	}
	state.AppliedNewPods = sumNewPods(d.Goals)
}

// goalsWhilePreparing returns the pod counts for the start of a release, while State.AppliedStep is still 0. These counts add no new pod.
// They keep the new pods that already exist, up to the number that the given step allows.
func (d *decider) goalsWhilePreparing(step Step) []Goal {
	goals := make([]Goal, len(step.Goals))
	for i, coming := range step.Goals {
		goal := d.plan.Rollback[i]
		goal.New = min(coming.New, d.snapshot.Targets[i].New.Desired)
		goal.Total = max(goal.Total, goal.New+coming.stablePods())
		goals[i] = goal
	}
	return goals
}

// awaitStepPods reports whether every workload has the step's new pods, and has removed the old pods that they replace.
// If not, it sets d.Wait.
func (d *decider) awaitStepPods(step Step) bool {
	return d.awaitTargets(WaitForPods, hasNewPods) && (step.SkipScaleDownWait || d.awaitTargets(WaitForPods, needsNoPodAction))
}

// awaitBeforeTrafficGates reports whether a step's BeforeTraffic gates have passed. If not, it sets d.Wait.
// It first waits for the routers to apply d.Traffic, because such a gate may send test requests to the canary Service.
func (d *decider) awaitBeforeTrafficGates(step Step) bool {
	return len(step.BeforeTraffic) == 0 || d.awaitTraffic() && d.awaitGates(step.BeforeTraffic)
}

// awaitEndOfPause reports whether a timed pause is over. If not, it sets d.Wait.
// For a manual pause it always returns false, because applyStepCommands ends that pause when a user approves.
func (d *decider) awaitEndOfPause(pause Pause) bool {
	if pause.Manual {
		return d.wait(Wait{Reason: WaitForApproval})
	}
	if until := d.State.Since.Add(pause.For); d.now.Before(until) {
		d.requeueAt(until)
		return d.wait(Wait{Reason: WaitForTimer, Until: until})
	}
	// A timed pause is meant to show that the new pods stay available, so it does not end while they are unavailable.
	return d.awaitTargets(WaitForPods, hasNewPods)
}

// awaitGates reports whether all the named gates have passed. Otherwise it records a wait for the first gate that has not.
func (d *decider) awaitGates(names []string) bool {
	for _, name := range names {
		if !d.snapshot.Gates[name].Passed {
			return d.wait(Wait{Reason: WaitForGate, Gate: name})
		}
	}
	return true
}

// findFailedGate returns the first of a step's gates that has failed, whichever stage the step is in.
func (d *decider) findFailedGate(step Step) (name string, found bool) {
	for _, name := range slices.Concat(step.BeforePods, step.BeforeTraffic, step.BeforePause, step.AfterPause) {
		if d.snapshot.Gates[name].Failed {
			return name, true
		}
	}
	return "", false
}

// supportsGoal is false if a goal names the pods to replace, and the target cannot pick pods by name.
func supportsGoal(target Target, goal Goal) bool {
	return len(goal.PodNames) == 0 || target.Capabilities.PickPods
}

// hasUserTemplate is false after a retry, until the workload's spec has the template that the abort deferred.
func hasUserTemplate(target Target, _ Goal) bool { return !target.Hold.DefersTemplate }

// hasNewPods reports whether a target has the goal's new pods, and enough of them are available.
func hasNewPods(target Target, goal Goal) bool {
	if goal.AllowZeroAvailable && goal.Tolerated >= goal.New {
		return !target.New.Pending && min(target.New.Desired, target.New.Pods) >= goal.New
	}
	return target.New.hasAvailable(goal.New, goal.Tolerated)
}

// needsNoPodAction reports whether a workload's controller has acted on every change, and podActions has nothing to do.
// The latter means that the goal is reached, or that goal.Surge and goal.Unavailable allow no further change yet.
func needsNoPodAction(target Target, goal Goal) bool {
	return target.IsSettled() && len(podActions(0, target, goal)) == 0
}
