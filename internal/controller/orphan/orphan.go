// Package orphan is the controller for workloads that have the label slipway.dev/managed, but that no Rollout or Application names.
// Start with Reconciler.
package orphan

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientevents "k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/kinds"
)

// Reconciler lifts the hold of a workload whose owner, a Rollout or an Application, is gone, and removes the workload's ManagedLabel.
// An owner is gone if its workloadRef was changed to another workload, or if it was deleted without running its finalizer.
//
// Reconciler also starts the pods of a held workload that was restored from a backup, because the owner may be restored much later.
type Reconciler struct {
	Clients workload.Clients
	// HasOwner reports whether another of Slipway's controllers is responsible for the workload, for example because a Rollout names it,
	// even a disabled one. If so, Reconciler leaves the hold and the ManagedLabel as they are.
	HasOwner func(ctx context.Context, driver workload.Driver, obj client.Object) (bool, error)
	Events   clientevents.EventRecorder
}

// Ref names a workload of any kind. It is the request type of Reconciler.
type Ref struct {
	Kind schema.GroupVersionKind
	client.ObjectKey
}

// ManagedSource enqueues each workload of the driver's kind that has the ManagedLabel, whenever the workload changes.
func ManagedSource(objects cache.Cache, driver workload.Driver) source.TypedSource[Ref] {
	toRef := func(_ context.Context, obj client.Object) []Ref {
		if !workload.IsManaged(obj) {
			return nil
		}
		return []Ref{{Kind: driver.Kind(), ObjectKey: client.ObjectKeyFromObject(obj)}}
	}
	return source.TypedKind(objects, driver.New(), handler.TypedEnqueueRequestsFromMapFunc(toRef))
}

// Reconcile implements reconcile.TypedReconciler. The workload's kind must have a driver.
func (r *Reconciler) Reconcile(ctx context.Context, ref Ref) (reconcile.Result, error) {
	err := r.reconcileWorkload(ctx, ref)
	if errors.Is(err, workload.ErrStale) {
		return reconcile.Result{}, nil // The change that made the state stale triggers another reconcile.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (r *Reconciler) reconcileWorkload(ctx context.Context, ref Ref) error {
	driver := kinds.Registry{Custom: true}.Driver(ref.Kind)
	obj := driver.New()
	if err := r.Clients.Get(ctx, ref.ObjectKey, obj); err != nil {
		return err
	}
	belongsToApplication := workload.OwningApplication(obj) != nil && !workload.IsHeldByRollout(obj)
	if !workload.IsManaged(obj) || belongsToApplication || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	deferrer, canDefer := driver.(workload.TemplateDeferrer)
	if canDefer && workload.IsRestoring(obj) {
		return deferrer.FinishDeferral(ctx, r.Clients, obj)
	}
	if hasOwner, err := r.HasOwner(ctx, driver, obj); err != nil || hasOwner {
		return err
	}

	if canDefer && workload.HasDeferredTemplate(obj) {
		if err := deferrer.FinishDeferral(ctx, r.Clients, obj); err != nil {
			return err
		}
	}
	if err := workload.ReattachPods(ctx, r.Clients.Live, r.Clients, obj); err != nil {
		return err
	}
	// ForApplication is set because the owner that is gone may have been an Application.
	observation, err := driver.Observe(ctx, r.Clients, obj, workload.ObserveOptions{SkipPods: true, ForApplication: true})
	if err != nil {
		return err
	}
	return r.relinquish(ctx, driver, observation)
}

// relinquish undoes Slipway's changes to a workload that has no owner, in two reconciles. The first lifts the hold, unless mustStayHeld is
// true. Once the workload's controller has seen that write, the second executes release.Cleanup and removes the ManagedLabel.
func (r *Reconciler) relinquish(ctx context.Context, driver workload.Driver, observation workload.Observation) error {
	snapshot := observation.Snapshot()
	hold := snapshot.Hold
	recorder := events.Recorder{Sink: r.Events, Action: "HandBack"}
	// The client overwrites the object that it patches, so use a copy to keep the snapshot unchanged.
	obj := snapshot.Object.DeepCopyObject().(client.Object)

	switch {
	case mustStayHeld(snapshot):
		recorder.Record(ctx, obj, events.Warningf("StillHeld",
			"%s %s is gone, and this workload stays held: apply the stable template, create the %[1]s again, or run slipway release-hold",
			hold.Owner.Kind, hold.Owner.Name))
		return addMissingStablePods(ctx, observation)

	case hold != nil:
		lift := release.SetHold{Hold: release.Hold{Mode: release.HoldLifted}}
		if err := workload.WriteHoldState(ctx, r.Clients, obj, snapshot.NextHold([]release.Action{lift})); err != nil {
			return err
		}
		recorder.Record(ctx, obj, events.Warningf("HandedBack",
			"%s %s no longer names this workload, which rolls on to its current template", hold.Owner.Kind, hold.Owner.Name))
		return nil

	case snapshot.Target.Pending:
		return nil

	default:
		if err := observation.Execute(ctx, release.Cleanup{}); err != nil {
			return err
		}
		if err := podconfig.Relinquish(ctx, r.Clients, driver, obj); err != nil {
			return err
		}
		return workload.SetManaged(ctx, r.Clients, driver, obj, false)
	}
}

// mustStayHeld reports whether a workload without an owner must stay held. That is so if its template was aborted or failed its analysis.
// It is also so if the owner asked to keep the hold or may yet be restored from a backup, unless the template is the stable one again.
func mustStayHeld(snapshot workload.Snapshot) bool {
	hold := snapshot.Hold
	if hold == nil {
		return false
	}
	ownerMayReturn := hold.KeepHeld || hold.IsRestored(snapshot.Object)
	return hold.Failed == snapshot.Revision || ownerMayReturn && !snapshot.Change.Reverted
}

// addMissingStablePods scales up the stable ReplicaSet until the ReplicaSets of a held Deployment add up to spec.replicas.
// Pods can be missing because the Deployment controller creates no ReplicaSet for a paused Deployment, or because Slipway's ReplicaSet
// webhook has limited a scale-up. Other kinds, such as a StatefulSet, create their missing pods themselves.
func addMissingStablePods(ctx context.Context, observation workload.Observation) error {
	target := observation.Snapshot().Target
	missing := target.Replicas - target.Stable.Desired - target.New.Desired
	for _, superseded := range target.Superseded {
		missing -= superseded.Desired
	}
	stableSize := target.Stable.Desired + missing

	// A workload with the Recreate strategy must not start stable pods beside the pods of another revision.
	wouldOverlap := target.Exclusive && stableSize < target.Replicas
	if target.Capabilities.ReplacesPods || target.Pending || missing <= 0 || wouldOverlap {
		return nil
	}
	grow := release.Resize{Role: release.RoleStable, Name: target.Stable.Name, From: target.Stable.Desired, To: stableSize}
	return observation.Execute(ctx, grow)
}
