package release

import "slices"

// desiredHold returns the hold that a workload should have. hasPodActions is true if this decision wants to add or remove its pods.
//
// While Slipway resizes a Deployment's ReplicaSets, the mode is HoldMoving, because in HoldResting the Deployment controller would undo
// each resize. During a long wait, such as for an approval, the mode is HoldResting, so that scaling works while Slipway is down.
func (d *decider) desiredHold(target Target, goal Goal, hasPodActions bool) Hold {
	hold := target.Hold
	hold.Failed = ""
	if d.State.Phase.IsAborted() || d.plan.Failed {
		hold.Failed = d.State.Revision
	}
	// NeedsStableTemplate may come from the workload's status, so it is not trusted while that status is out of date.
	if isAborted := d.State.Phase.IsAborted(); !isAborted || !target.Pending {
		hold.DefersTemplate = isAborted && target.Capabilities.NeedsStableTemplate
	}

	isSettled, isSafe := target.IsSettled(), canRest(target, goal)
	switch {
	case target.Capabilities.ReplacesPods:
		// A workload such as a StatefulSet has no ReplicaSets for Slipway to resize, so its controller can always handle scaling.
		hold.Mode = HoldResting
	case hold.Mode == HoldDrifted, hasPodActions && !target.Pending, isSettled && !isSafe:
		hold.Mode, hold.Surplus = HoldMoving, 0
	case !hasPodActions && isSettled && isSafe && (hold.Mode == HoldResting || d.isWaitLong(target, goal)):
		hold.Mode, hold.Surplus = HoldResting, target.desiredInWorkload()-target.Replicas
	}
	return hold
}

// isWaitLong reports whether the release waits, or is about to wait, for something that can take any length of time, such as an approval.
func (d *decider) isWaitLong(target Target, goal Goal) bool {
	switch {
	case d.Stalled, d.State.Phase == PhaseStepping && d.State.Stage == StageChecking:
		return true
	case d.State.Phase == PhaseAborting:
		return hasFinishedAbort(target, goal)
	default:
		return d.Wait.Reason != WaitForPods && d.Wait.Reason != WaitForController
	}
}

// canRest reports whether a workload can safely be put in HoldResting, where its own controller handles scaling.
// That is safe if the controller would not change how many pods each revision has.
//
// The Deployment controller changes those numbers in two cases. It adds pods if all ReplicaSets together have fewer than spec.replicas.
// And if a ReplicaSet other than the stable one has spec.replicas pods, it may consider the update finished and remove the stable pods.
func canRest(target Target, goal Goal) bool {
	looksFinished := func(pods RevisionPods) bool {
		return !target.Capabilities.KeepsStablePods && pods.desiredInWorkload() >= max(target.Replicas, 1)
	}
	goalIsAllNewPods := target.New.Desired <= goal.New && goal.New == goal.Total
	return target.desiredInWorkload() >= target.Replicas &&
		!slices.ContainsFunc(target.Superseded, looksFinished) &&
		(!looksFinished(target.New) || goalIsAllNewPods)
}

// isRestingIfPossible reports whether a workload's controller has acted on every change, and the hold's mode is HoldResting.
// Any mode is accepted if canRest says that HoldResting is unsafe.
func isRestingIfPossible(target Target, goal Goal) bool {
	return target.IsSettled() && (target.Hold.Mode == HoldResting || !canRest(target, goal))
}
