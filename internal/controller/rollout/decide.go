package rollout

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/analysis"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// decider is a decision that is being built. Only the methods of decider modify the decision.
type decider struct{ decision }

// decide is a pure function from a snapshot to a decision.
// If the snapshot lacks something, decide returns a query and no decision. The caller adds the answer and calls decide again.
func decide(s snapshot, now time.Time) (*decision, query) {
	d := &decider{decision{snapshot: s, now: now, workload: s.observedWorkload, evaluated: s.analysis}}
	d.neverReady = nextNeverReady(&s.rollout.Status, s.observedWorkload, now)
	d.commands, d.retryDeferred = d.readCommands()

	if missing := d.advanceRelease(); missing != nil {
		return nil, missing
	}
	if missing := d.decideRestart(); missing != nil {
		return nil, missing
	}
	if missing := d.decideTraffic(); missing != nil {
		return nil, missing
	}
	if missing := d.diagnosePods(); missing != nil {
		return nil, missing
	}
	d.collectEvents()
	d.decideHold()
	d.limitReports()
	d.schedulePolling()
	return &d.decision, nil
}

// advanceRelease alternates between release.Decide (the engine) and the analysis, until the release's phase, step and stage stop changing.
//
// An analysis result can open only the gate at which the release waits, and the engine then stops at the next gate.
// So the analysis is evaluated again at each gate, and a verdict for one step never opens a gate of another step.
func (d *decider) advanceRelease() query {
	if missing := d.runEngine(d.storedState(), d.commands); missing != nil {
		return missing
	}
	for {
		if missing := d.selectWorkloadObservation(); missing != nil {
			return missing
		}
		if !d.analysis.Applies() {
			break
		}
		subject, position := d.analysisSubject(), d.release.State.Position
		if d.evaluated.NeedsTemplates(subject.Point) {
			return templatesQuery{}
		}
		d.evaluated, d.analysisResult = d.evaluated.Evaluate(subject, d.now)
		if missing := d.rerunEngine(); missing != nil {
			return missing
		}
		if d.release.State.Position == position && d.hookPoint() == subject.Point {
			break
		}
		d.analysisResult = analysis.Result{}
	}

	d.actions = d.release.Actions
	// A restore from a backup can bring back the canary Deployment of a finished release.
	// release.Decide returns no action to delete it while no release is under way, so add that action here.
	if d.isIdle() && d.workload.HasStaleCanary {
		d.actions = slices.Concat(d.actions, []release.Action{release.Cleanup{}})
	}
	d.requeueWithin(d.release.RequeueAfter)
	d.requeueWithin(d.analysisResult.RequeueAfter)
	return nil
}

// selectWorkloadObservation makes d.workload count the right pods as new in the canary style, and reruns the engine if d.workload changes.
// During the steps, the new pods are those of the canary Deployment. After the steps, they are those of the workload itself.
// If this decision crosses from one case to the other, the workload must be observed again with the other ObserveOptions.Finishing.
func (d *decider) selectWorkloadObservation() query {
	needsReobserved := d.finishing != d.isUpdatingAllPods()
	if hold := d.workload.Hold; hold == nil || hold.Style != workload.StyleCanary || needsReobserved == d.reobserved {
		return nil
	}
	switch {
	case !needsReobserved:
		d.workload = d.observedWorkload
	case d.reobservedWorkload == nil:
		return reobserveQuery{}
	default:
		d.workload = *d.reobservedWorkload
	}
	d.reobserved = needsReobserved
	return d.rerunEngine()
}

// rerunEngine calls runEngine again with the state that release.Decide last returned. The first run has applied the user's commands, such
// as an approval, so they are left out.
// Only Relinquish, which lifts the hold, is passed again, since it applies for as long as the Rollout is disabled or being deleted.
func (d *decider) rerunEngine() query {
	return d.runEngine(d.release.State, release.Commands{Relinquish: d.commands.Relinquish})
}

// runEngine builds d.plan from the Rollout's steps, and stores the result of release.Decide in d.release.
func (d *decider) runEngine(state release.State, commands release.Commands) query {
	d.plan = rolloutapi.BuildPlan(d.rollout, d.driver, d.workload)
	d.plan.Paused = d.isPausedExternally()
	if d.analysisGuardsSteps() {
		d.plan.Frozen, d.plan.Failed = d.analysisResult.Pause, d.analysisResult.Pause
	}
	d.addGates()

	observed := release.Snapshot{
		Change:         d.workload.Change,
		Targets:        []release.Target{d.workload.Target},
		Gates:          d.gates,
		Commands:       commands,
		Checkpoint:     checkpointOf(d.workload, d.plan.Hash),
		TrafficApplied: map[release.TrafficGoal]bool{},
	}
	if d.analysisResult.Abort {
		observed.Failure = d.analysisResult.Message
	}

	// release.Decide stops at the first traffic goal that observed.TrafficApplied lacks.
	// Each iteration records whether the routers have applied that goal, and decides again.
	for {
		d.release = release.Decide(d.plan, state, observed, d.now)
		goal := d.release.Traffic
		if _, answered := observed.TrafficApplied[goal]; answered || !d.waitsFor(release.WaitForRouter) {
			return nil
		}
		applied, missing := d.isTrafficApplied(goal)
		if missing != nil {
			return missing
		}
		observed.TrafficApplied[goal] = applied
	}
}

// diagnosePods puts the reason why pods are not ready into the status message, once the release has waited for them for a while.
func (d *decider) diagnosePods() query {
	untilDiagnosis := max(d.timers.Diagnose, d.reportInterval()) - d.now.Sub(d.release.State.Progress.Time)
	if d.waitsFor(release.WaitForPods) && untilDiagnosis > 0 && !d.release.Stalled {
		d.requeueWithin(untilDiagnosis)
		return nil
	}

	stable, updated := d.workload.Target.Stable, d.updatedPods()
	routersLackStablePods := d.waitsFor(release.WaitForRouter) && stable.Ready < stable.Desired
	newPodsUnready := d.phase() == release.PhaseStepping && !d.isMovingPods() && updated.Ready < updated.Desired
	// A stalled release changes its hold and then waits for the workload's controller, which must not hide the reason for the stall.
	waitsForPods := d.waitsFor(release.WaitForPods) || d.release.Stalled && d.waitsFor(release.WaitForController)
	if !waitsForPods && !routersLackStablePods && !newPodsUnready {
		return nil
	}

	// Reuse the last diagnosis until it is d.reportInterval() old. On a busy cluster every release is slow enough to be diagnosed, and
	// listing the pods in each reconcile would add to the load.
	age := d.now.Sub(d.diagnosis.time)
	if age >= d.reportInterval() || d.diagnosis.stalled != d.release.Stalled {
		return diagnosisQuery{stalled: d.release.Stalled, reobserved: d.reobserved}
	}
	if age > 0 {
		d.requeueWithin(d.reportInterval() - age)
	}
	d.problem = d.diagnosis.text
	d.requeueWithin(d.timers.Recheck)
	return nil
}

// schedulePolling asks for another reconcile where no watch event would trigger one.
func (d *decider) schedulePolling() {
	target := d.workload.Target
	// Pods are not watched, so a kind such as a StatefulSet is polled, but only while the release waits for pods or has pods to delete.
	podsAtRest := target.Capabilities.ReplacesPods && target.Replacement.PodsToDelete.Pods == 0 &&
		!d.waitsFor(release.WaitForPods) && !d.isMovingPods()
	if d.workload.NeedsPolling && !podsAtRest {
		d.requeueWithin(d.timers.Poll)
	}
	if d.neverReady != nil && d.neverReady.BrokenAfter != nil && d.workload.Hold != nil {
		d.requeueWithin(d.neverReady.BrokenAfter.Sub(d.now))
	}
}

// requeueWithin asks for another reconcile after at most this delay. A delay that is not positive asks for nothing.
func (d *decider) requeueWithin(delay time.Duration) {
	d.requeueAfter = earliest(d.requeueAfter, delay)
}

// earliest returns the shorter of two requeue delays. A delay that is not positive stands for no requeue.
func earliest(current, other time.Duration) time.Duration {
	if other > 0 && (current == 0 || other < current) {
		return other
	}
	return current
}
