package rollout

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// rollbackPriority puts a request ahead of all ordinary ones, which have a priority of 0 or less.
const rollbackPriority = 100

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// isRollingBackOrAborting reports whether a Rollout is returning to its stable revision, or has an abort or a rollback pending.
func isRollingBackOrAborting(ro *v1beta1.Rollout) bool {
	if ro.Annotations[v1beta1.RollbackAnnotation] != "" {
		return true
	}
	switch state := rolloutapi.State(ro.Status.Release); state.Phase {
	case release.PhaseIdle:
		return false
	case release.PhaseReverting, release.PhaseAborting:
		return true
	default:
		return state.IsRollback || ro.Annotations[v1beta1.AbortAnnotation] != ""
	}
}

// rollbackFirstQueue is a work queue that serves rollbacks and aborts before all other requests.
type rollbackFirstQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	isUrgent func(client.ObjectKey) bool
}

func (q rollbackFirstQueue) Add(req reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, req) }

func (q rollbackFirstQueue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, req := range requests {
		withPriority := options
		if q.isUrgent(req.NamespacedName) {
			withPriority.Priority = new(rollbackPriority)
		}
		q.PriorityQueue.AddWithOpts(withPriority, req)
	}
}

// rollbackFirstOptions returns the options of a controller that uses a rollbackFirstQueue.
func rollbackFirstOptions(ctx context.Context, cache client.Reader) controller.Options {
	isUrgent := func(key client.ObjectKey) bool {
		var ro v1beta1.Rollout
		return cache.Get(ctx, key, &ro, client.UnsafeDisableDeepCopy) == nil && isRollingBackOrAborting(&ro)
	}
	options := controllerOptions[reconcile.Request]()
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workQueue {
		queue := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
		return rollbackFirstQueue{PriorityQueue: queue, isUrgent: isUrgent}
	}
	return options
}

// enqueueOnTemplateChange enqueues a Rollout with the rollback priority when the template of its held workload changes.
// The change may be a rollback, which rollbackFirstQueue cannot recognize because the Rollout's status does not show it yet.
func enqueueOnTemplateChange(driver workload.Driver) handler.EventHandler {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue workQueue) {
		if e.ObjectOld.GetGeneration() == e.ObjectNew.GetGeneration() {
			return
		}
		hold, _ := workload.ReadHoldState(e.ObjectOld) // The reconciler reports a hold state that cannot be read.
		isHeldByRollout := hold != nil && hold.Owner.Kind == rolloutapi.Kind
		if !isHeldByRollout || workload.Revision(driver, e.ObjectOld) == workload.Revision(driver, e.ObjectNew) {
			return
		}
		req := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: e.ObjectNew.GetNamespace(), Name: hold.Owner.Name}}
		queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(rollbackPriority)}, req)
	}}
}
