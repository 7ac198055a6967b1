package release

// Snapshot is what the caller has observed of the workloads, the routers, the gates and the users' commands.
type Snapshot struct {
	// Change is the template change for which the targets are held. It is zero if no target is held.
	Change  Change
	Targets []Target
	// TrafficApplied says, for each TrafficGoal that the caller has checked, whether the routers have applied it.
	// It is nil if the release routes no traffic. If Decide needs an entry that is missing, it returns WaitForRouter.
	// The caller then checks the TrafficGoal in Decision.Traffic, adds the entry, and calls Decide again.
	TrafficApplied map[TrafficGoal]bool
	// Gates has the verdict of each gate, by name. A gate without an entry is pending.
	Gates map[string]Verdict
	// Failure, if it is not empty, aborts a release in PhaseStepping or PhaseFinishing that is still held. It becomes the State's Cause.
	Failure  string
	Commands Commands
	// Checkpoint is the step that was last recorded on the workloads themselves.
	// Decide uses it only if the State passed in is not that of the release under way, as after a restore from a backup.
	Checkpoint Checkpoint
}

// Checkpoint is the part of a release's state that is also stored on the workload, so that it survives a restore from a backup.
type Checkpoint struct {
	// Step is the number of the current step, from 1. It is 0 if the step is not known.
	Step int
	// PausedByFailure is set if Hold.Failed comes from a failed analysis that paused the release, and not from an abort.
	PausedByFailure bool
}

// Change is a change of the targets' pod templates that is being held.
type Change struct {
	// ID stays the same from the start of a hold until the hold is lifted.
	ID string
	// Revision identifies the targets' current templates.
	Revision string
	// Reverted is set if the current templates are the stable templates again.
	Reverted bool
}

// Verdict is the result of a gate. The zero value means that the gate is pending.
type Verdict struct {
	Passed, Failed bool
	// Message says why the gate has failed, or what it waits for.
	Message string
}

// Commands are what users have asked for. The caller passes a command in each decision, until it has stored the resulting State.
type Commands struct {
	// Approve ends the current pause.
	Approve bool
	// Jump, if it is not 0, goes to the step with this number.
	Jump int
	// Abort reverts all pods to the stable revision.
	Abort bool
	// Rollback is like Abort, but the abort is complete only when the stable pods are available.
	Rollback bool
	// Retry starts an aborted release again at step 1.
	Retry bool
	// Skip leaves out the remaining steps, and updates all pods.
	Skip bool
	// SkipAsRollback is like Skip, for a template that has been stable before. The release then counts as a rollback.
	SkipAsRollback bool
	// Relinquish lifts the hold in mid-release, as when a Rollout is deleted or disabled.
	// It has no effect on an aborted release, because Kubernetes would then roll the aborted revision out to all pods.
	Relinquish bool
}

// isHeld reports whether any target is held.
func (s Snapshot) isHeld() bool { return s.Change.ID != "" }
