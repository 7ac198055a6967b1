package release

import "time"

// Phase is the part of a release that is running.
type Phase string

// The phases of a release.
const (
	// Idle: no release.
	Idle Phase = ""
	// Stepping: walking the plan's steps.
	Stepping Phase = "Stepping"
	// Finishing: past the last step, updating the rest and handing back.
	Finishing Phase = "Finishing"
	// Reverting: the templates are the stable ones again; pods follow, with no steps.
	Reverting Phase = "Reverting"
	// Aborting: pods return to the stable revision, though the templates do not.
	Aborting Phase = "Aborting"
	// Aborted: all pods are stable and the targets stay held, until a retry or another template.
	Aborted Phase = "Aborted"
	// Leaving: handing back in mid-release.
	Leaving Phase = "Leaving"
)

// Failed reports whether a release has been aborted, whether or not its pods are back yet.
func (p Phase) Failed() bool { return p == Aborting || p == Aborted }

// Stage is the part of a step that is running.
type Stage string

// The stages of a step, in their order.
const (
	Preparing Stage = "Preparing"
	Placing   Stage = "Placing"
	Routing   Stage = "Routing"
	Checking  Stage = "Checking"
	Pausing   Stage = "Pausing"
	Passed    Stage = "Passed"
)

// Outcome is how a release ended.
type Outcome string

// The ends of a release.
const (
	Succeeded  Outcome = "Succeeded"
	RolledBack Outcome = "RolledBack"
	Left       Outcome = "Left"
)

// State is the engine's memory. The zero value is idle.
type State struct {
	Position
	// Progress may be stored late or lost: that only delays the report of a stall.
	Progress Progress
}

// Position is the part of the state that must be stored before the actions decided with it are carried out.
type Position struct {
	// ID and Revision are those of the change being released.
	ID, Revision string
	Phase        Phase
	Outcome      Outcome
	// Backward is set when the steps are those of a rollback.
	Backward bool
	// Step counts from 1.
	Step  int
	Stage Stage
	// Reached is the step whose goals are in force, or 0 before any is.
	// It differs from Step when that step would take pods back.
	Reached int
	// Asked counts the new pods of the goals in force.
	Asked int32
	// Plan is the hash of the plan that Step and Reached refer to.
	Plan string
	// Cause says why the release was aborted or left.
	Cause string
	// Since is when the phase or stage began.
	Since time.Time
	// Grown is when a paced goal last added a pod.
	Grown time.Time
}

// Progress is the closest that the targets have come to their goals. It is zero while nothing of theirs is awaited.
type Progress struct {
	Distance, Replicas int32
	Time               time.Time
}

// Decision is the engine's answer.
type Decision struct {
	State State
	// Actions are carried out in order, and no further after one fails.
	Actions []Action
	// Goals are those in force, one for each target.
	Goals []Goal
	// Route is what the routers are to do now.
	Route Route
	Wait  Wait
	// Stalled is set when the wait has outlasted a target's deadline.
	Stalled bool
	// After is when to decide again if nothing changes. Zero is never.
	After time.Duration
}

// Wait is what keeps a release from going on.
type Wait struct {
	For Awaited
	// Target is the index of the target meant, for Pods, Controller, Scale and Ability.
	Target int
	// Gate is the first gate that is pending.
	Gate string
	// Until is the end of a timed pause.
	Until time.Time
}

// Awaited is a kind of wait.
type Awaited string

// What a release can wait for.
const (
	Nothing Awaited = ""
	// Pods to come, go or become available.
	Pods Awaited = "Pods"
	// Controller of a target, to act on its spec.
	Controller Awaited = "Controller"
	// Router to act on a route.
	Router Awaited = "Router"
	// Gate to give its verdict.
	Gate Awaited = "Gate"
	// Approval of a step.
	Approval Awaited = "Approval"
	// Timer of a pause to run out.
	Timer Awaited = "Timer"
	// Resume of a paused plan.
	Resume Awaited = "Resume"
	// Scale of a target that is too small for a new pod: a step with none would prove nothing.
	Scale Awaited = "Scale"
	// Retry of an aborted release, or another template.
	Retry Awaited = "Retry"
	// Rollback of the revision that has pods, before a newer one can start.
	Rollback Awaited = "Rollback"
	// Ability that a goal needs and its target lacks.
	Ability Awaited = "Ability"
)

// Action is one thing to do. Each is safe to repeat.
type Action interface{ action() }

// Role tells a target's groups apart.
type Role string

// The roles of groups.
const (
	RoleNew        Role = "new"
	RoleStable     Role = "stable"
	RoleSuperseded Role = "superseded"
)

// Resize sets the size of a group, creating the group if need be.
type Resize struct {
	Target int
	Role   Role
	// Group is the name that the driver gave.
	Group    string
	From, To int32
}

// Allow changes a target's allowance.
type Allow struct {
	Target int
	Allowance
}

// Evict deletes a number of a target's strays, the unavailable ones first.
type Evict struct {
	Target int
	Pods   int32
}

// SetHold changes how a target is held, or hands it back.
type SetHold struct {
	Target int
	Hold   Hold
}

// Tidy removes what a release left on the parts of a target.
type Tidy struct{ Target int }

func (Resize) action()  {}
func (Allow) action()   {}
func (Evict) action()   {}
func (SetHold) action() {}
func (Tidy) action()    {}
