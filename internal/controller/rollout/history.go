package rollout

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/controller/rollout/history"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// historyRetryPeriod is how long the start or the end of a release waits for a RolloutHistory that cannot be written.
const historyRetryPeriod = 5 * time.Second

// historyRetryPeriod returns how long a failing write of the RolloutHistory is retried before this decision is executed without it.
// That is 0 for an abort or a rollback, which nothing may delay.
func (d *decision) historyRetryPeriod() time.Duration {
	state := d.release.State
	if state.Phase == release.PhaseReverting || state.Phase.IsAborted() || state.IsRollback && !d.isIdle() {
		return 0
	}
	return historyRetryPeriod
}

// historyName returns the name of the release's RolloutHistory.
// The name for a release that starts is a hash of stored values only, so a reconcile that is repeated after a crash gets the same name.
func (d *decision) historyName() string {
	var stored string
	if record := d.rollout.Status.Release; record != nil {
		stored = record.HistoryName
	}
	if !d.startsRelease() {
		return stored
	}
	return history.Name(d.rollout, stored, d.release.State.ID, d.release.State.Revision)
}

// writeHistory completes the history of a release that ends in this reconcile, and creates the history of one that starts.
func (r *reconciler) writeHistory(ctx context.Context, o observation, d *decision) error {
	var err error
	if rolloutapi.IsReleasing(d.rollout) && (d.isIdle() || d.startsRelease()) {
		err = r.history.Complete(ctx, d.rollout, d.now, func() (history.Ending, error) { return readEnding(ctx, o, d) })
	}
	if d.startsRelease() {
		err = errors.Join(err, r.history.Start(ctx, d.rollout, d.historyName(), d.rolloutID()))
	}
	return err
}

// readEnding returns what a RolloutHistory records when its release ends: the outcome, the workload, the new pods and the routes.
func readEnding(ctx context.Context, o observation, d *decision) (history.Ending, error) {
	ending := history.Ending{Outcome: history.OutcomeReplaced}
	if o.traffic != nil {
		ending.Service, ending.Ingress, ending.HTTPRoute = o.traffic.Originals()
	}
	// A rollback can start just after the last pod was updated, before the release has recorded its end.
	if d.rollback.isAccepted() && d.storedState().Phase == release.PhaseFinishing && d.storedState().Revision == d.workload.Revision {
		ending.Outcome = v1alpha1.OutcomeFailed
	}
	// If the release ends because another one starts, the workload already has the next template, so leave out the workload and its pods.
	if !d.isIdle() {
		return ending, nil
	}
	pods, err := o.workloadHandle(d.reobserved).NewPods(ctx)
	ending.Outcome, ending.Workload, ending.NewPods = string(d.release.State.Outcome), d.workload.Object, pods
	return ending, err
}

// completeRelinquishedHistory completes the history of a release whose workload is gone, or that another Rollout takes over.
func (r *reconciler) completeRelinquishedHistory(ctx context.Context, ro *v1beta1.Rollout, now time.Time) error {
	return r.retryHistory(ctx, ro, now, historyRetryPeriod, func() error {
		return r.history.Complete(ctx, r.Sanitize(ro), now, func() (history.Ending, error) {
			return history.Ending{Outcome: string(release.OutcomeRelinquished)}, nil
		})
	})
}

// retryHistory calls write, and returns its error so that the reconcile is retried.
// Once the write has been failing for the given period, the error becomes a warning event instead, and the release goes on.
func (r *reconciler) retryHistory(ctx context.Context, ro *v1beta1.Rollout, now time.Time, period time.Duration, write func() error) error {
	memo := r.memos.get(ro)
	failingSince := cmp.Or(memo.historyFailingSince, now)
	memo.historyFailingSince = time.Time{}
	if now.Sub(failingSince) >= period {
		r.bestEffort(ctx, ro, "HistoryNotWritten", write)
		return nil
	}
	err := write()
	if err != nil {
		memo.historyFailingSince = failingSince
	}
	return err
}
