package deployment

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
)

// observation is the workload.Observation of a Deployment. Only Observe and the steps that it calls write to the fields.
//
// Execute makes one exception: each ReplicaSet or canary Deployment that it patches is also updated in memory, so that a second patch of
// the same object expects the right metadata.generation. That does not affect the field snapshot, which has no pointers to those objects.
type observation struct {
	clients    workload.Clients
	options    workload.ObserveOptions
	deployment *appsv1.Deployment
	// hold is nil unless the Deployment is held.
	hold *workload.HoldState
	// userTiming has the user's minReadySeconds and progressDeadlineSeconds, even if the hold has replaced them in the spec.
	userTiming workload.DeploymentTiming

	// replicaSets are the Deployment's ReplicaSets, oldest first.
	replicaSets []*appsv1.ReplicaSet
	// current is the ReplicaSet that has the Deployment's template, or nil.
	current *appsv1.ReplicaSet
	// stable is the ReplicaSet whose pods count as stable, or nil.
	stable *appsv1.ReplicaSet
	// newPodsOwner is the ReplicaSet that has the new pods, or nil. It is current, or a ReplicaSet of the canary Deployment.
	newPodsOwner *appsv1.ReplicaSet

	// canaries are the canary Deployments that the Deployment owns, and canaryReplicaSets are their ReplicaSets.
	canaries          []*appsv1.Deployment
	canaryReplicaSets []*appsv1.ReplicaSet
	// orphanedCanaries are the canary Deployments that lost their owner reference in a restore from a backup.
	orphanedCanaries []*appsv1.Deployment

	// cleanup is what a Cleanup action has to do to the ReplicaSets.
	cleanup  replicaSetCleanup
	snapshot workload.Snapshot
}

// Observe implements workload.Driver. It reads ReplicaSets and canary Deployments from the cache, and pods only if their counts in
// the ReplicaSets' status are not enough.
func (Driver) Observe(
	ctx context.Context, c workload.Clients, obj client.Object, options workload.ObserveOptions,
) (workload.Observation, error) {
	hold, err := options.ReadHoldState(obj)
	if err != nil {
		return nil, err
	}

	// The order of these calls matters: each one reads fields of o that the earlier ones have set.
	o := &observation{clients: c, options: options, deployment: obj.(*appsv1.Deployment), hold: hold}
	o.observeSpec()
	if err := o.observeReplicaSets(ctx); err != nil {
		return nil, err
	}
	if err := o.observeHold(); err != nil {
		return nil, err
	}
	o.observeCleanup()
	if err := o.observePodCounts(ctx); err != nil {
		return nil, err
	}
	if err := o.observeRunningPods(ctx); err != nil {
		return nil, err
	}
	if err := o.observeCanaries(ctx); err != nil {
		return nil, err
	}
	return o, nil
}

func (o *observation) Snapshot() workload.Snapshot { return o.snapshot }

// observeSpec initializes o.snapshot from the Deployment object alone.
// For spec fields that the hold has replaced, it uses the user's values.
func (o *observation) observeSpec() {
	d := o.deployment
	userSettings := settingsOf(d)
	if o.hold != nil {
		userSettings = o.hold.Deployment
	}
	o.userTiming = timingOf(d)
	if replacesTiming(o.hold) {
		o.userTiming = o.hold.Timing
	}

	size := deploymentSize(d)
	maxSurge, maxUnavailable := resolveLimits(userSettings, size)
	o.snapshot = workload.Snapshot{
		Object:         d,
		Hold:           o.hold,
		Size:           size,
		ReadyReplicas:  d.Status.ReadyReplicas,
		RolledOut:      o.hold == nil && isRolledOut(d),
		Template:       &d.Spec.Template,
		Revision:       workload.TemplateDigest(&d.Spec.Template),
		HashLabel:      hashLabel,
		MaxSurge:       maxSurge,
		MaxUnavailable: maxUnavailable,
		Paused:         userSettings.Paused,
		Target: release.Target{
			Replicas:     size,
			Pending:      d.Status.ObservedGeneration < d.Generation,
			Capabilities: release.Capabilities{Surge: true, RevertPods: true},
		},
	}
	if seconds := o.userTiming.ProgressDeadlineSeconds; seconds != nil && *seconds != workload.NoProgressDeadline {
		o.snapshot.Target.Deadline = time.Duration(*seconds) * time.Second
	}
}

// isRolledOut reports whether a Deployment has pods, and its status shows all of them as updated and available.
func isRolledOut(d *appsv1.Deployment) bool {
	size, status := deploymentSize(d), d.Status
	return size > 0 && status.ObservedGeneration == d.Generation &&
		status.UpdatedReplicas == status.Replicas && status.AvailableReplicas >= size
}

// observeReplicaSets reads the Deployment's ReplicaSets. It records the ReplicaSet of the Deployment's template as the stable one, which is
// right unless the Deployment is held. For a held Deployment, observeHold overwrites that.
func (o *observation) observeReplicaSets(ctx context.Context) error {
	var maybeCreated []string
	if o.hold != nil {
		for _, hash := range []string{o.snapshot.Revision, o.options.LastRevision, o.hold.Stable.Hash} {
			maybeCreated = append(maybeCreated, replicaSetName(o.deployment, hash))
		}
	}
	if err := o.waitForCache(ctx, &appsv1.ReplicaSetList{}, &appsv1.ReplicaSet{}, maybeCreated); err != nil {
		return err
	}
	replicaSets, err := listReplicaSets(ctx, o.clients, o.deployment, controlledBy(o.deployment))
	if err != nil {
		return err
	}

	o.replicaSets = replicaSets
	o.current = findByTemplate(replicaSets, &o.deployment.Spec.Template)
	o.stable = o.current
	o.newPodsOwner = o.current

	// A ReplicaSet that Slipway creates gets the template's digest as its pod-template-hash.
	o.snapshot.TemplateHash = o.snapshot.Revision
	if o.current != nil {
		o.snapshot.TemplateHash = hashOf(o.current)
	}
	o.snapshot.StableHash = o.snapshot.TemplateHash
	o.snapshot.Target.Capabilities.ScalesSoleRevision = len(replicaSets) > 0
	return nil
}

// observeHold adds to the snapshot what only a held Deployment has: the hold's mode, the template change and the stable revision.
func (o *observation) observeHold() error {
	hold := o.hold
	if hold == nil {
		return nil
	}

	target := &o.snapshot.Target
	target.Hold = release.Hold{Mode: hold.Mode, Surplus: hold.Surplus, Failed: hold.Failed}
	if !o.isHoldApplied() {
		target.Hold.Mode = release.HoldDrifted
	}
	target.Capabilities.KeepsStablePods = hold.Style == workload.StyleBlueGreen
	if !hold.IsForApplication() {
		target.Capabilities.ScalesSoleRevision = o.controllerAddsMissingPods()
		target.Exclusive = hold.Style == workload.StylePartition && isRecreate(hold.Deployment) && !hold.SameTemplate
	}

	stable, stableTemplate, err := o.findStable()
	if err != nil {
		return err
	}
	o.snapshot = o.snapshot.WithChange(stableTemplate, o.deployment.Spec.Selector)

	switch reverted := o.snapshot.Change.Reverted; {
	case hold.SameTemplate, reverted && o.options.ForApplication:
		// The stable template is itself being released, so its pods count as new.
		o.stable = nil
	case reverted:
		o.stable = o.current
	case stable != nil:
		o.stable = stable
		o.snapshot.StableHash = hashOf(stable)
	default:
		o.stable = nil
		o.snapshot.StableHash = hold.Stable.Hash
	}
	return nil
}

// isHoldApplied reports whether the Deployment's spec has the values that its hold annotation calls for, such as spec.paused.
// It may lack them after a write that skipped Slipway's webhook, such as a write to the scale subresource.
func (o *observation) isHoldApplied() bool {
	return (o.hold.Mode == release.HoldMoving || o.hold.Mode == release.HoldResting) &&
		apiequality.Semantic.DeepEqual(settingsOf(o.deployment), heldSettings(o.hold)) &&
		apiequality.Semantic.DeepEqual(timingOf(o.deployment), heldTiming(o.deployment, o.hold, o.userTiming))
}

// findStable returns the ReplicaSet of the hold's stable revision, which is nil if it has been deleted, and that revision's template.
func (o *observation) findStable() (*appsv1.ReplicaSet, *corev1.PodTemplateSpec, error) {
	// Prefer the ReplicaSet's template to the copy in the hold annotation, because it has any defaults that a cluster upgrade added.
	if rs := findFirst(o.replicaSets, func(rs *appsv1.ReplicaSet) bool { return hashOf(rs) == o.hold.Stable.Hash }); rs != nil {
		return rs, &rs.Spec.Template, nil
	}
	template, err := o.hold.Stable.Template()
	if err != nil {
		return nil, nil, err
	}
	return findByTemplate(o.replicaSets, template), template, nil
}

// controllerAddsMissingPods reports whether Slipway can rely on the Deployment controller to scale the only ReplicaSet with pods to
// spec.replicas. The ReplicaSet webhook allows such a scale-up only for the stable revision.
// So the result is false if no ReplicaSet has pods, or if the only one is too small and is not the stable one.
// Slipway must then add the missing pods itself.
func (o *observation) controllerAddsMissingPods() bool {
	switch active := activeReplicaSets(o.replicaSets); len(active) {
	case 0:
		return false
	case 1:
		return sizeOf(active[0]) >= o.snapshot.Size || hasStableRevision(active[0], o.hold)
	default:
		return true
	}
}

// observePodCounts records each ReplicaSet's pod counts in the snapshot as stable, new or superseded.
// It skips empty superseded ReplicaSets.
func (o *observation) observePodCounts(ctx context.Context) error {
	target := &o.snapshot.Target
	for _, rs := range o.replicaSets {
		counts := podCountsOf(rs)
		if o.hold != nil && rs.Spec.MinReadySeconds == workload.EndlessMinReadySeconds {
			available, err := o.countAvailablePods(ctx, rs)
			if err != nil {
				return err
			}
			counts.Available = available
			// Poll, because no watch event arrives when a pod has been ready for the user's minReadySeconds.
			o.snapshot.NeedsPolling = o.snapshot.NeedsPolling || counts.Available < counts.Ready
		}

		switch {
		case rs == o.stable:
			target.Stable = counts
		case rs == o.current:
			target.New = counts
		case counts.Desired > 0 || counts.Pods > 0 || counts.Pending:
			target.Superseded = append(target.Superseded, counts)
		}
	}
	return nil
}

// countAvailablePods counts a ReplicaSet's pods that have been ready for the user's minReadySeconds.
// It replaces the ReplicaSet's status.availableReplicas, which stays 0 because a blue-green hold sets a huge minReadySeconds.
func (o *observation) countAvailablePods(ctx context.Context, rs *appsv1.ReplicaSet) (int32, error) {
	minReady := time.Duration(o.userTiming.MinReadySeconds) * time.Second
	if minReady == 0 || rs.Status.ReadyReplicas == 0 {
		return rs.Status.ReadyReplicas, nil
	}

	pods, err := o.listActivePods(ctx, rs)
	var available int32
	for i := range pods {
		if workload.IsReadyFor(&pods[i], minReady, o.options.Now) {
			available++
		}
	}
	return min(available, rs.Status.ReadyReplicas), err
}

// observeRunningPods raises the pod counts of a held Recreate Deployment to include every pod that may still be running.
// A ReplicaSet's status leaves a pod out as soon as the pod is deleted, and the ReplicaSet itself may be gone before its pods are.
func (o *observation) observeRunningPods(ctx context.Context) error {
	target := &o.snapshot.Target
	if !target.Exclusive {
		return nil
	}
	var list corev1.PodList
	if err := workload.ListBySelector(ctx, o.clients.Live, &list, o.deployment.Namespace, o.deployment.Spec.Selector); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}

	runningByReplicaSet := map[string]int32{}
	for _, pod := range list.Items {
		controller := metav1.GetControllerOfNoCopy(&pod)
		if controller == nil || workload.HasEnded(&pod) || !o.isOrWasOwnReplicaSet(controller.Name, pod.Labels[hashLabel]) {
			continue
		}
		runningByReplicaSet[controller.Name]++
		// Poll, because Slipway does not watch pods, and no ReplicaSet's status changes when a terminating pod is finally gone.
		o.snapshot.NeedsPolling = o.snapshot.NeedsPolling || pod.DeletionTimestamp != nil
	}

	revisions := []*release.RevisionPods{&target.New, &target.Stable}
	for i := range target.Superseded {
		revisions = append(revisions, &target.Superseded[i])
	}
	for _, counts := range revisions {
		counts.Pods = max(counts.Pods, runningByReplicaSet[counts.Name])
		delete(runningByReplicaSet, counts.Name)
	}

	// The remaining pods belong to ReplicaSets that are gone, or whose status says that they are empty.
	var remaining release.RevisionPods
	for _, running := range runningByReplicaSet {
		remaining.Pods += running
	}
	if remaining.Pods > 0 {
		target.Superseded = append(target.Superseded, remaining)
	}
	return nil
}

// isOrWasOwnReplicaSet reports whether the named ReplicaSet belongs to the Deployment, or did before it was deleted. hash is the
// pod-template-hash label of one of the ReplicaSet's pods.
func (o *observation) isOrWasOwnReplicaSet(name, hash string) bool {
	return name == replicaSetName(o.deployment, hash) || findByName(o.replicaSets, name) != nil
}
