package release

import (
	"slices"
	"time"
)

// Target is one workload of a release, as its driver has observed it.
type Target struct {
	// Replicas is the number of pods that the user wants the workload to have.
	Replicas int32
	// Stable has the pods of the revision that is being replaced, and New has the pods of the revision that is being released.
	Stable, New RevisionPods
	// Superseded has the pods of all other revisions.
	Superseded []RevisionPods
	Hold       Hold
	// Pending is set while the workload's controller has not observed the workload's latest spec.
	Pending bool
	// Exclusive is set if pods of two revisions must never exist together, as in a Deployment with the Recreate strategy.
	// RevisionPods.Pods then includes terminating pods.
	Exclusive bool
	// NeedsCleanup is set if the driver needs a Cleanup action.
	NeedsCleanup bool
	// Deadline is how long the target may make no progress before the release counts as stalled. Zero means no deadline.
	Deadline     time.Duration
	Capabilities Capabilities
	// Replacement is used only if Capabilities.ReplacesPods is set.
	Replacement ReplacementState
}

// RevisionPods counts the pods of one revision of a target. For a Deployment, it corresponds to one ReplicaSet.
type RevisionPods struct {
	// Name identifies the revision to the driver, which gets the name back in a Resize.
	Name string
	// Desired is how many pods the revision should have, like spec.replicas of a ReplicaSet.
	Desired int32
	// Pods is how many pods exist and are not being deleted.
	Pods int32
	// Ready is how many of the pods are ready, and Available is how many have been ready for minReadySeconds.
	Ready, Available int32
	// Pending is set while Pods, Ready and Available are out of date, because the revision's controller has not seen its latest spec.
	Pending bool
	// InCanaryWorkload is set if the pods belong to a separate canary Deployment. The workload's controller does not count such pods.
	InCanaryWorkload bool
}

// ReplacementState describes a target that replaces its pods one for one, such as a StatefulSet.
type ReplacementState struct {
	// MaxUpdated is the current limit on updated pods, as stored in the workload's hold annotation.
	MaxUpdated MaxUpdated
	// TemplateIsStable is set if the template in the workload's spec is the stable revision,
	// as in a rollback without steps or while Hold.DefersTemplate is set.
	// The pods of that template are then counted in Target.Stable, and not in Target.New.
	TemplateIsStable bool
	// PodsToDelete counts the pods that Slipway must delete, because they run the wrong revision and the workload's controller will not
	// replace them. An example is the updated pods of a StatefulSet after an abort.
	PodsToDelete RevisionPods
	// DeletionOrder has the UIDs of the PodsToDelete, with the unavailable pods first.
	DeletionOrder []string
}

// MaxUpdated limits how many pods may run the template in a workload's spec. For a StatefulSet, Pods is spec.replicas minus the partition.
type MaxUpdated struct {
	Pods int32
	// Surge is set if the updated pods are added beside the old pods, and do not replace them.
	Surge bool
}

// Capabilities says what a workload and its controller can do.
type Capabilities struct {
	// Surge is set if the workload can run more pods than its Replicas.
	Surge bool
	// RevertPods is set if new pods can be reverted to the stable revision while the workload still has the new template.
	RevertPods bool
	// NeedsStableTemplate is set if new pods can be reverted only while the workload's spec has the stable template, as in a DaemonSet.
	// An abort then sets Hold.DefersTemplate.
	NeedsStableTemplate bool
	// PickPods is set if the pods to replace can be chosen by name.
	PickPods bool
	// ScalesSoleRevision is set if the workload's controller scales a revision to Replicas whenever no other revision has pods.
	// The Deployment controller does that even while the Deployment is paused.
	ScalesSoleRevision bool
	// KeepsStablePods is set if the workload's controller never removes the stable pods in HoldResting, even when another revision has
	// Replicas pods. That is the case for a Deployment in the blue-green style.
	KeepsStablePods bool
	// ReplacesPods is set if the workload replaces its pods one for one. The engine then uses SetMaxUpdated and DeletePods, and not Resize.
	ReplacesPods bool
}

// CanAbortPods reports whether an abort can return the workload's pods to the stable revision.
func (c Capabilities) CanAbortPods() bool { return c.RevertPods || c.NeedsStableTemplate }

// HoldMode says whether Slipway or the workload's controller sets the number of pods of each revision.
// The values are stored in the workload's hold annotation, so they must not change.
type HoldMode string

// The modes of a hold.
const (
	// HoldLifted means that the target is not held.
	HoldLifted HoldMode = ""
	// HoldMoving means that Slipway sets the number of pods of each revision, for example by resizing a Deployment's ReplicaSets.
	HoldMoving HoldMode = "moving"
	// HoldResting means that the workload's controller follows changes of spec.replicas, so that scaling works while Slipway is down.
	HoldResting HoldMode = "resting"
	// HoldDrifted means that the workload has the hold annotation, but its spec lacks the values that the hold sets, such as spec.paused.
	HoldDrifted HoldMode = "broken"
)

// Hold has the fields of a workload's hold annotation that Decide sets.
type Hold struct {
	Mode HoldMode
	// Surplus is how many pods the workload should keep in addition to its Replicas in HoldResting. For a Deployment, it becomes maxSurge.
	Surplus int32
	// Failed is the revision that was aborted, or paused by a failed analysis.
	// It is stored on the workload, so that the failure is still known if the State is lost.
	Failed string
	// DefersTemplate is set while the workload's spec has the stable template, and the hold keeps the user's template.
	DefersTemplate bool
}

// IsSettled reports whether the workload's controller, and the ReplicaSet controller if there is one, have acted on every change.
func (t Target) IsSettled() bool {
	anyPending := slices.ContainsFunc(t.revisions(), func(pods RevisionPods) bool { return pods.Pending })
	return !anyPending && !t.Pending && !t.willScaleSoleRevision()
}

// willScaleSoleRevision reports whether the workload's controller is about to scale the only revision with pods to Replicas.
func (t Target) willScaleSoleRevision() bool {
	return t.Capabilities.ScalesSoleRevision && t.activeRevisions() <= 1 && t.desiredInWorkload() != t.Replicas
}

func (t Target) revisions() []RevisionPods {
	return append([]RevisionPods{t.New, t.Stable}, t.Superseded...)
}

// sum adds up a count over all the target's revisions.
func (t Target) sum(count func(RevisionPods) int32) int32 {
	var sum int32
	for _, pods := range t.revisions() {
		sum += count(pods)
	}
	return sum
}

// podCount returns how many pods of all revisions exist or are about to be created.
func (t Target) podCount() int32 { return t.sum(RevisionPods.count) }

// supersededCount returns how many pods of superseded revisions exist or are about to be created.
func (t Target) supersededCount() int32 { return t.podCount() - t.New.count() - t.Stable.count() }

// hasOnlyStablePods reports whether no pod of another revision than the stable one exists or is about to be created.
func (t Target) hasOnlyStablePods() bool { return t.podCount() == t.Stable.count() }

// desired returns the sum of the desired pods of all revisions.
func (t Target) desired() int32 {
	return t.sum(func(pods RevisionPods) int32 { return pods.Desired })
}

// desiredInWorkload returns the sum of the desired pods of all revisions, without those of a canary Deployment.
func (t Target) desiredInWorkload() int32 { return t.sum(RevisionPods.desiredInWorkload) }

// activeRevisions counts the revisions that should have at least one pod, without a canary Deployment.
func (t Target) activeRevisions() int32 {
	return t.sum(func(pods RevisionPods) int32 { return min(pods.desiredInWorkload(), 1) })
}

// count returns how many of the revision's pods exist or are about to be created.
func (p RevisionPods) count() int32 { return max(p.Desired, p.Pods) }

// desiredInWorkload returns the desired pods as the workload's controller counts them, which is 0 for a canary Deployment.
func (p RevisionPods) desiredInWorkload() int32 {
	if p.InCanaryWorkload {
		return 0
	}
	return p.Desired
}

// availableAfterScaleDown returns how many available pods are sure to remain once the revision has been scaled down to Desired.
// The ReplicaSet controller deletes unready pods first, but among ready pods it may delete an available one before one that is not.
func (p RevisionPods) availableAfterScaleDown() int32 {
	readyToDelete := max(0, p.Ready-p.Desired)
	return max(0, p.Available-readyToDelete)
}

// hasAvailable reports whether the revision has the wanted pods, and all but the tolerated number of them are available.
// If any pod is wanted, at least one must be available.
func (p RevisionPods) hasAvailable(wanted, tolerated int32) bool {
	needed := max(wanted-tolerated, min(wanted, 1))
	return !p.Pending && min(p.Desired, p.Pods) >= wanted && p.availableAfterScaleDown() >= needed
}

// canScaleUp is false while the revision's pod counts are out of date, or it has more pods than Desired.
// Those extra pods are about to be deleted, and raising Desired would make availableAfterScaleDown count them as pods that stay.
func (p RevisionPods) canScaleUp() bool { return !p.Pending && p.Pods <= p.Desired }
