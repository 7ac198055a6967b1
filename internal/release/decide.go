package release

import (
	"slices"
	"time"
)

// Decide returns the next state of a release and what to do now.
func Decide(plan Plan, state State, seen Observed, now time.Time) Decision {
	d := &decider{plan: plan, seen: seen, now: now, Decision: Decision{State: state}}
	d.follow()
	for d.advance() {
	}
	d.watch()
	d.move()
	return d.Decision
}

// decider builds one Decision.
type decider struct {
	Decision
	plan Plan
	seen Observed
	now  time.Time
	// handingBack is set once the targets are no longer the engine's to move.
	handingBack bool
}

// follow brings the state in line with what happened outside: a new or lost hold, another template, edits and orders.
func (d *decider) follow() {
	s, change, orders := &d.State, d.seen.Change, d.seen.Orders
	if change.ID == "" {
		if s.Phase == Stepping || s.Phase.Failed() {
			d.turn(Leaving, "the hold was removed")
		}
		return
	}

	// A hand-back that is called off before the hold is lifted starts the release again.
	fresh := s.Phase == Idle || s.ID != change.ID || s.Phase == Leaving && !orders.Leave
	switch {
	case change.Reverted && !d.plan.StepBack:
		if fresh {
			d.start()
		}
		s.Revision = change.Revision
		if s.Phase != Reverting && s.Phase != Leaving {
			d.turn(Reverting, "")
		}
	case !fresh && d.plan.NoRestart && s.Phase == Stepping && !orders.Abort && !orders.Skip && d.hasSuperseded():
	case fresh || s.Revision != change.Revision || s.Phase == Reverting:
		d.start()
		if fresh {
			d.resume()
		}
	}

	switch {
	case orders.Abort && (s.Phase == Stepping || s.Phase == Finishing || s.Phase == Leaving && !change.Reverted):
		d.turn(Aborting, "on request")
	case d.seen.Failure != "" && (s.Phase == Stepping || s.Phase == Finishing):
		d.turn(Aborting, d.seen.Failure)
	case orders.Retry && !orders.Abort && s.Phase.Failed():
		d.start()
	}
	if orders.Leave && (s.Phase == Stepping || s.Phase == Finishing || s.Phase == Reverting) {
		d.turn(Leaving, "on request")
	}
	if orders.Skip && s.Phase == Stepping {
		d.turn(Finishing, "")
	}
	if s.Phase == Stepping && s.Revision == change.Revision {
		d.followSteps()
	}
}

// followSteps applies an edit of the plan, a jump or an approval.
func (d *decider) followSteps() {
	s, orders, steps := &d.State, d.seen.Orders, d.plan.Steps
	if s.Step < 1 || max(s.Step, s.Reached) > len(steps) {
		s.Step, s.Reached, s.Plan = 1, 0, ""
	}
	// An edit runs the current step again. It never moves on to another, which nobody has approved.
	if s.Plan != d.plan.Hash {
		// After a jump back, the later step's pods stay, unless the edit would add to them.
		if s.Reached <= s.Step || newPods(steps[s.Reached-1].Goals) > s.Asked {
			s.Reached = 0
		}
		s.Plan = d.plan.Hash
		d.enter(Preparing)
	}
	switch {
	case orders.Jump >= 1 && orders.Jump <= len(steps):
		s.Step = orders.Jump
		d.enter(Preparing)
	case orders.Approve && s.Stage == Pausing:
		d.enter(Passed)
	}
}

func (d *decider) hasSuperseded() bool {
	return slices.ContainsFunc(d.seen.Targets, func(t Target) bool {
		return slices.ContainsFunc(t.Superseded, func(g Group) bool { return g.Want > 0 })
	})
}

// resume takes a release that has just started to where its hold says that it stood.
func (d *decider) resume() {
	checkpoint := d.seen.Checkpoint
	if checkpoint.Step >= 1 && checkpoint.Step <= len(d.plan.Steps) {
		d.State.Step = checkpoint.Step
	}
	if d.markedFailed() && !checkpoint.PausedByFailure {
		d.turn(Aborting, "this revision was aborted earlier")
	}
}

func (d *decider) markedFailed() bool {
	for _, t := range d.seen.Targets {
		if t.Hold.Failed == d.seen.Change.Revision {
			return true
		}
	}
	return false
}

// start begins the release of the held change at its first step.
func (d *decider) start() {
	d.State = State{Position: Position{
		ID: d.seen.Change.ID, Revision: d.seen.Change.Revision, Plan: d.plan.Hash,
		Phase: Stepping, Step: 1, Stage: Preparing, Since: d.now, Backward: d.seen.Change.Reverted,
	}}
}

func (d *decider) turn(phase Phase, cause string) {
	s := &d.State
	s.Phase, s.Cause, s.Since, s.Progress = phase, cause, d.now, Progress{}
}

func (d *decider) enter(stage Stage) {
	d.State.Stage, d.State.Since, d.State.Progress = stage, d.now, Progress{}
}

// advance makes one transition and returns true, or says what is awaited and returns false.
func (d *decider) advance() bool {
	d.Route = Route{}
	switch d.State.Phase {
	case Stepping:
		return d.step()
	case Finishing:
		return d.finish()
	case Reverting:
		return d.revert()
	case Aborting, Aborted:
		return d.abort()
	case Leaving:
		return d.leave()
	default:
		return false
	}
}

// wait records what is awaited. It returns false, for its callers to pass on.
func (d *decider) wait(w Wait) bool {
	d.Wait = w
	return false
}

// all reports whether every target passes a test, and otherwise waits for the first that does not.
func (d *decider) all(awaited Awaited, ok func(Target, Goal) bool) bool {
	for i, t := range d.seen.Targets {
		var goal Goal
		if d.Goals != nil {
			goal = d.Goals[i]
		}
		if ok(t, goal) {
			continue
		}
		if awaited == Pods && !t.Settled() {
			awaited = Controller
		}
		return d.wait(Wait{For: awaited, Target: i})
	}
	return true
}

// wake asks for another decision no later than at.
func (d *decider) wake(at time.Time) {
	if after := at.Sub(d.now); after > 0 && (d.After == 0 || after < d.After) {
		d.After = after
	}
}
