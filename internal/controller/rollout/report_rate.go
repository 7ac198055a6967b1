package rollout

import (
	"time"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// A report is a write of a Rollout's status that only updates the pod counts and the message while pods are being added or removed.
// These constants limit how often reports are written.
const (
	minReportInterval = 2 * time.Second
	maxReportInterval = 2 * time.Minute
	// reportsPerSecond is the target for the total rate of these status writes, over all releases that are adding or removing pods.
	reportsPerSecond = 3
)

// reportIntervalFor returns the least time between two status writes that only update the pod counts and the message of one release.
// movingReleases is how many releases are adding or removing pods at once.
func reportIntervalFor(movingReleases int) time.Duration {
	return min(max(minReportInterval, time.Duration(movingReleases)*time.Second/reportsPerSecond), maxReportInterval)
}

func (d *decision) reportInterval() time.Duration {
	if d.isMovingPods() {
		return reportIntervalFor(d.otherMovingReleases + 1)
	}
	return reportIntervalFor(d.otherMovingReleases)
}

// limitReports sets d.deferReport to skip a status write that would only update the pod counts and the message, if the previous such write
// is less than d.reportInterval() old. It applies only while pods are being added or removed.
func (d *decider) limitReports() {
	stored := &d.rollout.Status
	lastReport := stored.Condition(v1beta1.ConditionReconciling)
	if !d.isMovingPods() || lastReport == nil || stored.ObservedGeneration != d.rollout.Generation || stored.Phase != d.statusPhase() {
		return
	}

	// Do not skip the write if a user has put an approval or a jump into the status.
	// An approval that came too early must be overwritten at once, or it would approve the next pause.
	shown, next := stored.Progress(), d.progress()
	if shown == nil || stored.RequestedBy != "" || d.rollbackRefusal() != stored.RollbackRefusal || d.podGroups != nil {
		return
	}
	if shown.CurrentStepState != next.CurrentStepState || shown.NextStepIndex != next.NextStepIndex {
		return
	}

	interval := d.reportInterval()
	untilDue := min(interval, lastReport.LastUpdateTime.Add(interval).Sub(d.now))
	d.deferReport = untilDue > 0
	d.requeueWithin(untilDue)
}
