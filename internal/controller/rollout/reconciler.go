// Package rollout is the controller for the Rollout resource.
//
// Each reconcile has three parts. observe (observe.go) reads the cluster into a snapshot. decide (decide.go) is a pure function
// from that snapshot to a decision. execute (execute.go) stores the decision in the status, and then changes routes, pods and the hold.
// Start reading at reconciler.reconcile in reconciler.go.
package rollout

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/analysis"
	"github.com/slipway-dev/slipway/internal/controller/rollout/history"
	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/traffic"
	"github.com/slipway-dev/slipway/internal/traffic/overlay"
	"github.com/slipway-dev/slipway/internal/workload"
)

// ErrHeldByKruise tells the user what to do about a workload that Kruise Rollouts left in mid-release.
var ErrHeldByKruise = errors.New("another controller left it in mid-release, so Slipway leaves it alone: " +
	"give it the template that should run, restore its own strategy, its Service and its routes, " +
	"and remove its annotation rollouts.kruise.io/in-progressing (see docs/how-to/migrate.md)")

type reconciler struct {
	Config
	workload.Clients
	// ensureWatch starts to watch a kind of workload. It reports false if the cluster does not serve that kind.
	ensureWatch func(workload.Driver) (served bool, err error)
	traffic     traffic.Clients
	analysis    *analysis.Manager
	config      podconfig.Keeper
	history     history.Recorder
	events      events.Recorder
	clock       clock.PassiveClock
	memos       *memoStore

	workloadLocks workloadLocks
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var ro v1beta1.Rollout
	defer updateGauges(req.NamespacedName, &ro.Status)

	switch err := r.Get(ctx, req.NamespacedName, &ro); {
	case apierrors.IsNotFound(err):
		r.forget(req.NamespacedName)
		return toResult(0, r.restoreRoutes(ctx, req.NamespacedName))
	case err != nil:
		return toResult(0, err)
	}
	return toResult(r.reconcile(ctx, &ro))
}

// toResult turns the outcome of a reconcile into a result for the work queue.
// It sets the priority to 0, so that a requeue does not inherit rollbackPriority. rollbackFirstQueue raises it again if that is still due.
func toResult(requeueAfter time.Duration, err error) (reconcile.Result, error) {
	switch {
	case isStale(err):
		// The newer object will trigger a reconcile through its watch. The requeue is only a safety net.
		requeueAfter, err = time.Second, nil
	case err != nil:
		requeueAfter = 0
	}
	return reconcile.Result{RequeueAfter: requeueAfter, Priority: new(0)}, err
}

// isStale reports whether an error only says that an object changed after it was read.
func isStale(err error) bool { return errors.Is(err, workload.ErrStale) || apierrors.IsConflict(err) }

// reconcile handles a Rollout that exists. It first deals with the cases in which there is no workload to release.
func (r *reconciler) reconcile(ctx context.Context, ro *v1beta1.Rollout) (requeueAfter time.Duration, err error) {
	// The API server stores times in microseconds. Truncating here makes a time compare equal to its stored form.
	now := r.clock.Now().Truncate(time.Microsecond)

	if len(r.ValidateWorkloadRef(ro)) > 0 {
		return 0, r.reportInactive(ctx, ro, blockedStatus(ro, r.Validate(ro).ToAggregate(), now))
	}
	sameWorkload, unlock, err := r.electOwner(ctx, ro, now)
	defer unlock()
	if err != nil {
		return 0, err
	}
	routesErr := r.collectRoutes(ctx, sameWorkload)
	if len(sameWorkload) > 0 && sameWorkload[0].Name != ro.Name {
		if routesErr != nil && controllerutil.ContainsFinalizer(ro, v1beta1.Finalizer) {
			return 0, routesErr
		}
		return r.Timers.Recheck, r.reportInactive(ctx, ro, duplicateStatus(ro, sameWorkload[0], now))
	}
	if err := r.ensureMetadata(ctx, ro); err != nil {
		return 0, err
	}

	driver := r.Driver(ro)
	served, err := r.ensureWatch(driver)
	if err != nil {
		return r.handleObserveError(ctx, ro, err, now)
	}
	if !served {
		return r.Timers.Poll, r.reportInactive(ctx, ro, r.missingWorkloadStatus(ro, false, now))
	}

	obj, err := r.getWorkload(ctx, ro, driver)
	successor := findSuccessor(ro, sameWorkload)
	switch {
	case apierrors.IsNotFound(err), err == nil && obj.GetDeletionTimestamp() != nil:
		return 0, r.handleMissingWorkload(ctx, ro, now)
	case err != nil:
		return r.handleObserveError(ctx, ro, err, now)
	case workload.IsHeldByKruise(obj):
		return r.handleObserveError(ctx, ro, &workload.BlockedError{Cause: ErrHeldByKruise}, now)
	case workload.IsRestoring(obj):
		return 0, r.saveStatus(ctx, ro, restoringStatus(ro, now))
	case successor != nil && workload.IsHeld(obj) && canTransferRelease(ro, successor):
		return 0, r.transferRelease(ctx, ro, successor, now)
	}
	return r.reconcileRelease(ctx, ro, obj, successor != nil, routesErr, now)
}

// reconcileRelease observes a Rollout's workload, decides, and executes the decision.
// routesErr is set if another Rollout may still have some of the release's Services and routes.
func (r *reconciler) reconcileRelease(
	ctx context.Context, ro *v1beta1.Rollout, obj client.Object, hasSuccessor bool, routesErr error, now time.Time,
) (time.Duration, error) {
	recheckAfter := r.resolvePendingWrite(ctx, ro, obj, now)
	observed, err := r.observe(ctx, ro, obj, hasSuccessor, now)
	if err != nil {
		return r.handleObserveError(ctx, ro, err, now)
	}
	if routesErr != nil {
		observed.snapshot, observed.traffic = observed.snapshot.withoutTraffic(routesErr), nil
	}
	// The config comes first, so that it exists before any pod that needs it.
	if !r.keepConfig(ctx, ro, observed.snapshot) {
		recheckAfter = r.Timers.Poll
	}
	recheckAfter = earliest(recheckAfter, observed.snapshot.config.RequeueAfter())
	if observed.snapshot.rollback.needsHold {
		switch refusal, err := r.writeRollbackHold(ctx, observed.snapshot); {
		case refusal != "":
			observed.snapshot.rollback = rollbackRequest{refusal: refusal}
		case err != nil && !isStale(err):
			observed.snapshot.rollback, recheckAfter = rollbackAfterError(err), r.Timers.Poll
		default:
			return 0, err // The write of the hold triggers the next reconcile.
		}
	}

	// Reads that are costly or seldom needed are made only when decide asks for them.
	d, missing := decide(observed.snapshot, now)
	for missing != nil {
		observed, err = r.observeMore(ctx, observed, missing, now)
		if err != nil {
			return r.handleObserveError(ctx, ro, err, now)
		}
		d, missing = decide(observed.snapshot, now)
	}
	if d.trafficErr != nil && !d.canProceedWithoutTraffic() {
		return r.handleObserveError(ctx, ro, d.trafficErr, now)
	}

	r.memos.get(ro).readsFailingSince = time.Time{}
	r.retryRevisionWrites(ctx, ro)
	err = r.execute(ctx, ro, observed, d)
	if len(r.memos.get(ro).failedRevisionWrites) > 0 {
		recheckAfter = earliest(recheckAfter, r.Timers.Recheck)
	}
	return earliest(d.requeueAfter, recheckAfter), err
}

// ensureMetadata gives a Rollout its finalizer, and the hash annotation that clients of the rollouts.kruise.io API read.
func (r *reconciler) ensureMetadata(ctx context.Context, ro *v1beta1.Rollout) error {
	if ro.DeletionTimestamp != nil {
		return nil
	}
	return r.patchMetadata(ctx, ro, func() {
		controllerutil.AddFinalizer(ro, v1beta1.Finalizer)
		ro.Annotations[v1beta1.HashAnnotation] = rolloutapi.PlanHash(r.Sanitize(ro))
	})
}

// getWorkload reads a Rollout's workload from the cache.
//
// If the cached workload is missing, or its generation is below the status's observedWorkloadGeneration, then either the workload was
// deleted (and perhaps created again) or the cache lags. getWorkload then compares it with the workload in the API server, and returns
// workload.ErrStale if the cache lags.
func (r *reconciler) getWorkload(ctx context.Context, ro *v1beta1.Rollout, driver workload.Driver) (client.Object, error) {
	key := rolloutapi.WorkloadKeyOf(ro).NamespacedName
	cached := driver.New()
	err := r.Get(ctx, key, cached)
	progress := ro.Status.Progress()
	if client.IgnoreNotFound(err) != nil || progress == nil || cached.GetGeneration() >= progress.ObservedWorkloadGeneration {
		return cached, err
	}

	live := driver.New()
	if err := r.Live.Get(ctx, key, live); err != nil {
		return nil, err
	}
	if live.GetUID() != cached.GetUID() || live.GetGeneration() != cached.GetGeneration() {
		return nil, workload.ErrStale
	}
	return cached, nil
}

// handleMissingWorkload ends any release of a workload that was deleted, and restores its routes.
func (r *reconciler) handleMissingWorkload(ctx context.Context, ro *v1beta1.Rollout, now time.Time) error {
	err := errors.Join(r.completeRelinquishedHistory(ctx, ro, now), r.restoreRoutes(ctx, client.ObjectKeyFromObject(ro)))
	if err != nil {
		return err
	}
	return r.reportInactive(ctx, ro, r.missingWorkloadStatus(ro, true, now))
}

// reportInactive stops the analysis of a Rollout that cannot act on a workload, for example a missing one, and writes the given status.
// If the Rollout is being deleted, it removes the finalizer and writes no status.
func (r *reconciler) reportInactive(ctx context.Context, ro *v1beta1.Rollout, status v1beta1.RolloutStatus) error {
	r.forget(client.ObjectKeyFromObject(ro))
	if ro.DeletionTimestamp != nil {
		return r.patchMetadata(ctx, ro, func() { controllerutil.RemoveFinalizer(ro, v1beta1.Finalizer) })
	}
	return r.saveStatus(ctx, ro, status)
}

// forget stops a Rollout's background analysis, and drops what this process remembers about the Rollout.
func (r *reconciler) forget(key client.ObjectKey) {
	r.analysis.Forget(key)
	r.config.Forget(key)
	r.memos.forget(key)
}

// restoreRoutes undoes a Rollout's changes to Services and routes. It calls the API server only if a cached object has such changes.
func (r *reconciler) restoreRoutes(ctx context.Context, key client.ObjectKey) error {
	watcher := r.traffic.Watcher
	return r.traffic.RestoreAll(ctx, watcher.Cache, watcher.Kinds(ctx), key.Namespace, overlay.Owner{Kind: rolloutapi.Kind, Name: key.Name})
}
