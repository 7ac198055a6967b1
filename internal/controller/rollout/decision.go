package rollout

import (
	"cmp"
	"slices"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/analysis"
	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/traffic"
	"github.com/slipway-dev/slipway/internal/workload"
)

// decision is what one reconcile will do, with the snapshot that it was made from.
// Its methods are pure. They derive the status, the message and the events.
type decision struct {
	snapshot
	now time.Time

	// workload is the state of the workload that this decision uses: snapshot.reobservedWorkload if reobserved is set,
	// and otherwise snapshot.observedWorkload.
	workload   workload.Snapshot
	reobserved bool

	commands release.Commands
	// retryDeferred is set if a user's retry cannot be handled yet. The RetryAnnotation must then stay for a later reconcile.
	retryDeferred bool
	neverReady    *v1beta1.NeverReady

	plan release.Plan
	// gates maps the name of each gate in the plan to its verdict: passed, failed or pending.
	gates map[string]release.Verdict
	// release is the result of release.Decide. Execute the field actions and not release.Actions, which may remove pods that get requests.
	release release.Decision

	// evaluated is snapshot.analysis after all the calls of Session.Evaluate for this decision.
	// analysisResult is the result of the last call.
	evaluated      analysis.Session
	analysisResult analysis.Result

	// routing says how to change the Services and routes, and which pods to drain. It is empty if snapshot.traffic is nil.
	routing traffic.Decision

	// actions are the actions to execute: release.Actions, without those that would remove a pod that is not drained yet.
	actions []release.Action
	// restart has the next changes of a restart, without the deletions of pods that are not drained yet.
	restart workload.RestartPlan
	// restartStatus is the next status.restart.
	restartStatus *v1beta1.RestartStatus
	// nextHold is the new value for the workload's hold annotation, or nil if the annotation needs no write.
	nextHold *workload.HoldState

	// problem says why pods are not ready, or why an action failed. The status message ends with it.
	problem string
	// events are recorded once the status is stored.
	events []events.Event
	// deferReport is set if the status write can be skipped: it would only update pod counts, and the last such write was recent.
	deferReport  bool
	requeueAfter time.Duration
}

// phase returns the phase of the release after this decision, such as PhaseStepping. It is not the Rollout's status.phase.
func (d *decision) phase() release.Phase { return d.release.State.Phase }

func (d *decision) isIdle() bool { return d.phase() == release.PhaseIdle }

// waitsFor reports whether the release waits for one of the given reasons after this decision.
func (d *decision) waitsFor(reasons ...release.WaitReason) bool {
	return slices.Contains(reasons, d.release.Wait.Reason)
}

// isMovingPods reports whether the release waits for pods to be added or removed, and has not stalled.
func (d *decision) isMovingPods() bool {
	return !d.release.Stalled && d.waitsFor(release.WaitForPods, release.WaitForController)
}

// isPausedExternally reports whether the release is paused by something other than a step or the analysis: spec.strategy.paused, the
// workload's own spec.paused, an invalid Rollout, or a disabled or deleted Rollout that leaves its workload held.
func (d *decision) isPausedExternally() bool {
	return d.rollout.Spec.Strategy.Paused || d.workload.Paused || d.invalid != nil || d.leavesWorkloadHeld()
}

// isPausedByFailure reports whether the stored status shows a failed analysis that has paused the release.
func (d *decision) isPausedByFailure() bool { return d.rollout.Status.Analysis.IsPausedByFailure() }

// isUpdatingAllPods reports whether the steps are over, so that all the workload's own pods get its current template.
func (d *decision) isUpdatingAllPods() bool {
	return d.phase() == release.PhaseFinishing || d.phase() == release.PhaseRelinquishing && !d.workload.Change.Reverted
}

// startsRelease reports whether this decision starts a release or a rollback. A retry is part of the release that it retries.
func (d *decision) startsRelease() bool {
	before, after := d.storedState(), d.release.State
	return !d.isIdle() && (before.Phase == release.PhaseIdle || before.ID != after.ID || before.Revision != after.Revision)
}

// changesStoredState reports whether the decision changes the release's position (such as its phase or step), status.release.traffic or
// status.analysis, or starts a restart. Such a change must be written to the status before any action is executed.
func (d *decision) changesStoredState() bool {
	return d.release.State.Position != d.storedState().Position || d.startsRestart() ||
		!apiequality.Semantic.DeepEqual(d.trafficRecord(), rolloutapi.StoredTraffic(d.rollout)) ||
		!apiequality.Semantic.DeepEqual(d.evaluated.Analysis(), d.rollout.Status.Analysis)
}

// updatedPods returns the pods that run the workload's current template.
func (d *decision) updatedPods() release.RevisionPods {
	if d.workload.Hold == nil || d.workload.Change.Reverted && !d.plan.RollbackInSteps {
		return d.workload.Target.Stable
	}
	return d.workload.Target.New
}

// rolloutID returns the value of the RolloutIDLabel for the release's pods and its RolloutHistory.
// That is the ID that the user has set in the workload's label, or else in the Rollout's annotation.
// The default is the revision, with the prefix "rollback-" in a rollback.
func (d *decision) rolloutID() string {
	id, state := d.workload.Revision, d.release.State
	isRollback := state.Phase == release.PhaseReverting || state.IsRollback || state.Outcome == release.OutcomeRolledBack
	if isRollback && state.Revision == id {
		id = "rollback-" + id
	}
	return cmp.Or(d.workload.Object.GetLabels()[v1beta1.RolloutIDLabel], d.rollout.Annotations[v1beta1.RolloutIDAnnotation], id)
}

// canRemoveFinalizer reports whether a Rollout that is being deleted has nothing left to do.
// Normally the release must have ended. With the KeepHeldAnnotation, it is enough that the release is not waiting for pods to be added or
// removed, and that the routes are restored.
func (d *decision) canRemoveFinalizer() bool {
	doneKeepingHeld := d.leavesWorkloadHeld() && !d.hasSuccessor && !d.isMovingPods() && d.trafficRecord() == nil
	return d.rollout.DeletionTimestamp != nil && !d.isRestartRunning() && (d.isIdle() || doneKeepingHeld)
}
