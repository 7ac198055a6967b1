package release

import "time"

// Phase is the part of a release that is running. The values are stored in the status of Rollouts and Applications.
type Phase string

// The phases of a release.
const (
	// PhaseIdle means that no release is under way.
	PhaseIdle Phase = ""
	// PhaseStepping means that the release is in one of the plan's steps.
	PhaseStepping Phase = "Stepping"
	// PhaseFinishing follows the last step. The engine updates the remaining pods, and then lifts the hold.
	PhaseFinishing Phase = "Finishing"
	// PhaseReverting means that the user has applied the stable templates again. The engine reverts all pods without steps.
	PhaseReverting Phase = "Reverting"
	// PhaseAborting means that the engine is reverting the pods, although the targets still have the new templates.
	PhaseAborting Phase = "Aborting"
	// PhaseAborted follows PhaseAborting. The targets stay held until the user retries or applies another template.
	PhaseAborted Phase = "Aborted"
	// PhaseRelinquishing means that the hold is being lifted in mid-release.
	PhaseRelinquishing Phase = "Leaving"
)

// IsAborted reports whether a release has been aborted, whether or not its pods have been reverted yet.
func (p Phase) IsAborted() bool { return p == PhaseAborting || p == PhaseAborted }

// Stage is the part of a step that is running. The values are stored in the status of Rollouts and Applications, so they must not change.
type Stage string

// The stages of a step, in the order in which they run.
const (
	// StagePreparing waits for the routers to be ready for the step's pods, and for the BeforePods gates.
	StagePreparing Stage = "Preparing"
	// StageUpdatingPods waits for the step's pods, and then for the BeforeTraffic gates.
	StageUpdatingPods Stage = "Placing"
	// StageRouting waits for the routers to apply the step's traffic split.
	StageRouting Stage = "Routing"
	// StageChecking waits for the BeforePause gates.
	StageChecking Stage = "Checking"
	// StagePausing waits for an approval, or for the end of a timed pause.
	StagePausing Stage = "Pausing"
	// StagePassed waits for the AfterPause gates.
	StagePassed Stage = "Passed"
)

// Outcome is how a release ended. The values are stored in a Rollout's status, so they must not change.
type Outcome string

// The outcomes of a release.
const (
	// OutcomeSucceeded means that the new revision replaced the stable one.
	OutcomeSucceeded Outcome = "Succeeded"
	// OutcomeRolledBack means that the user applied the stable template again, and the pods were reverted.
	OutcomeRolledBack Outcome = "RolledBack"
	// OutcomeRelinquished means that the hold was lifted in mid-release.
	OutcomeRelinquished Outcome = "Left"
)

// State is what the engine needs to remember between two decisions. The zero value means that no release is under way.
type State struct {
	Position
	// Progress, unlike Position, need not be stored before the decision's actions are executed.
	// If an update of it is lost, the only effect is on when the release is reported as stalled.
	Progress Progress
}

// Position is the part of the State that the caller must store before it executes the actions of the same decision.
type Position struct {
	// ID and Revision are those of the Change that is being released.
	ID, Revision string
	Phase        Phase
	// Outcome is set once the release has ended.
	Outcome Outcome
	// IsRollback is set if the templates being released are the stable ones, as in a rollback that goes through the steps.
	// Commands.SkipAsRollback sets it too.
	IsRollback bool

	// Step is the number of the current step, from 1.
	Step  int
	Stage Stage
	// AppliedStep is the number of the step whose pod counts the workloads should have. It is 0 until a step has left StagePreparing.
	// It is higher than Step after a jump back to a step with fewer new pods, because such a jump reverts no pods.
	AppliedStep int
	// AppliedNewPods is how many new pods the release asks for at this point, summed over all workloads.
	AppliedNewPods int32
	// PlanHash is the Hash of the Plan that Step and AppliedStep refer to.
	PlanHash string

	// Cause says why the release was aborted, or why its hold was lifted in mid-release.
	Cause string
	// Since is when the current phase or stage began.
	Since time.Time
	// LastPodAdded is when the engine last added a new pod for a goal that has a PodInterval.
	LastPodAdded time.Time
}

// Progress records when the workloads last got closer to the pod counts that the release asks for, in order to enforce the deadline.
// It is set only while the release waits for pods, a workload's controller or routers, or is in a pause with too few available new pods.
type Progress struct {
	// Distance measures how many pod changes were still needed when the release last made progress. See distanceToGoal.
	Distance int32
	// Replicas is the sum of the workloads' desired replicas at the time when Distance was measured.
	Replicas int32
	// Time is when the release last made progress. The deadline counts from this time.
	Time time.Time
}
