package faults

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// revisionState records how far the user has allowed one revision to roll out, and what has happened to the revision.
type revisionState struct {
	// approved is true if the revision may have all pods. That is the case for the stable revision, and for a revision whose last step
	// was approved, that was promoted, whose hold was lifted, or that was never held.
	approved bool
	// allowedStep is the step that the release may currently advance to. A jump backwards lowers allowedStep.
	allowedStep int32
	// highestAllowedStep is the highest value that allowedStep has had.
	highestAllowedStep int32
	// maxPods is the most pods that the revision may have before it is approved: the replicas of highestAllowedStep.
	// If the workload has been scaled, the highest result at any of its sizes counts.
	maxPods int32
	// failed is true from an abort or a failed analysis until the user retries, promotes or applies the revision again.
	failed bool
	// aborted is true once an abort has removed all pods of the revision.
	aborted bool
	// promotionPending is true if the user asked to skip the remaining steps while the release was aborting or aborted.
	// The request takes effect when the user retries the release.
	promotionPending bool
	// peakReadyPods is the highest number of the revision's pods that were ready at the same time.
	peakReadyPods int32
}

// revision returns the state of the revision with the given image. A new revision may run step 1 without an approval.
func (k *checker) revision(image string) *revisionState {
	if k.revisions[image] == nil {
		k.revisions[image] = &revisionState{allowedStep: 1, highestAllowedStep: 1}
	}
	return k.revisions[image]
}

func (k *checker) isApproved(pod corev1.PodSpec) bool { return k.revision(imageOf(pod)).approved }

func (r *revisionState) allowStep(step int32) {
	r.allowedStep = step
	r.highestAllowedStep = max(r.highestAllowedStep, step)
}

// trackNewTemplate handles a change of the workload's pod template. The workload's controller may roll the template out
// without approvals only if no active Rollout managed the workload at that moment, and the workload has no hold.
func (k *checker) trackNewTemplate(w *workloadInfo) {
	revision := k.revision(w.image)
	revision.failed, revision.aborted, revision.promotionPending = false, false, false

	ro := k.rollout()
	managed := ro != nil && !isRelinquishing(ro) && workload.IsManaged(w.Object) && ro.Status.ObservedGeneration == ro.Generation
	if !managed && !w.isHeld() {
		revision.approved = true
		k.enforceAvailability, k.enforceEndpoints = false, false
	}
}

// trackPromotion handles a change of the workload's skip annotation, with which the user skips all remaining steps.
func (k *checker) trackPromotion(w *workloadInfo) {
	revision := k.revision(w.image)
	revision.promotionPending = revision.aborted || phaseOf(k.snapshot).IsAborted()
	if !revision.aborted {
		revision.approved = true
		revision.failed = false
	}
}

// trackRelease handles a change of the Rollout, whose status describes the release of image. It records approvals, jumps and failures,
// and then checks that the release has not advanced further than the user allowed.
func (k *checker) trackRelease(old, ro *v1beta1.Rollout, image string, c change) {
	record := ro.Status.Release
	if record == nil {
		return
	}
	revision := k.revision(image)
	phase := phaseOf(k.snapshot)
	hasFailed := (phase.IsAborted() || ro.Status.Analysis.IsPausedByFailure()) && !hasRetryCommand(ro)
	nextStep := ro.Status.Progress().NextStepIndex

	switch {
	case phase == release.PhaseIdle:
		// This revision has become the stable one, so forget the others. Releasing one of them again needs new approvals.
		if isSettled(k.snapshot, image) && revision.approved {
			k.revisions = map[string]*revisionState{image: revision}
		}
	case hasFailed:
		k.trackFailure(revision, image)
	case phase == release.PhaseFinishing && ro.Status.NeverReady != nil:
		// A release may skip its steps without an approval only if no pod of the stable revision has ever been ready.
		stableImage := k.imageByHash[ro.Status.Progress().StableRevision]
		revision.approved = revision.approved || k.revision(stableImage).peakReadyPods == 0
	case phase != release.PhaseStepping:
		// Jumps and approvals count only while the release runs its steps.
	case nextStep > 0 && nextStep != record.Step+1:
		revision.allowStep(nextStep) // The user has asked for a jump.
	case hasApproval(ro) && !hasApproval(old):
		revision.allowStep(record.Step + 1)
		revision.approved = revision.approved || int(revision.allowedStep) > len(ro.Spec.Strategy.Active().Steps)
	}

	if revision.approved || phase != release.PhaseStepping {
		return
	}
	oldRecord := old.Status.Release
	if oldRecord != nil && oldRecord.Revision == record.Revision && record.Step > max(oldRecord.Step, revision.allowedStep) {
		k.report(holdRespected, c, "%s advanced to step %d, and the user allowed step %d", image, record.Step, revision.allowedStep)
	}
	if revision.failed && pausedStep(k.snapshot) > 0 {
		k.report(holdRespected, c, "%s has failed, and waits for an ordinary approval", image)
	}
}

// hasRetryCommand reports whether the Rollout's retry annotation names the revision that is being released.
func hasRetryCommand(ro *v1beta1.Rollout) bool {
	return ro.Status.Release != nil && ro.Annotations[v1beta1.RetryAnnotation] == ro.Status.Release.Revision
}

// trackRetry clears the failure of the revision that the user retries. The revision is identified by the workload's image,
// because the status may have no template hash for a revision without pods.
func (k *checker) trackRetry(ro *v1beta1.Rollout) {
	// A blue-green release keeps its pods while a newer template waits for a rollback, so its image can differ from the workload's.
	if image, known := k.imageByHash[ro.Status.Progress().PodTemplateHash]; known && ro.Spec.Strategy.BlueGreen != nil {
		k.revision(image).failed = false
	}
	if w := k.workload(); w != nil {
		revision := k.revision(w.image)
		revision.failed, revision.aborted = false, false
		revision.approved = revision.approved || revision.promotionPending
	}
}

// trackRollback approves the revision that the Rollout's rollback annotation returns to.
func (k *checker) trackRollback(ro *v1beta1.Rollout) {
	_, to := rolloutapi.ParseRollback(ro.Annotations[v1beta1.RollbackAnnotation])
	for _, revision := range ro.Status.Revisions {
		if revision.Revision == to {
			k.revision(revision.Images[0]).approved = true
		}
	}
}

// trackFailure marks a revision as failed when the Rollout's status reports its abort or its failed analysis.
// It does nothing if the workload has changed since the manager wrote that status.
func (k *checker) trackFailure(revision *revisionState, image string) {
	if !k.statusIsCurrent() || k.workload().image != image {
		return
	}
	revision.failed = true

	// A finished abort cancels all approvals of the revision.
	if phaseOf(k.snapshot) == release.PhaseAborted && k.countPodsByImage()[image] == 0 {
		*revision = revisionState{
			allowedStep:        1,
			highestAllowedStep: 1,
			failed:             true,
			aborted:            true,
			promotionPending:   revision.promotionPending,
		}
	}
}

// hasApproval reports whether the status holds an approval that the manager has not acted on yet: a user has set currentStepState to
// StepReady, while status.release, which only the manager writes, still shows a pause. It does not rely on status.requestedBy, because that
// field stays empty for an approval that is given while no manager runs.
func hasApproval(ro *v1beta1.Rollout) bool {
	progress, record := ro.Status.Progress(), ro.Status.Release
	markedReady := progress != nil && progress.CurrentStepState == v1beta1.StepReady
	return markedReady && record != nil && release.Stage(record.Stage) == release.StagePausing
}

// beginRestore empties the snapshot, because the history continues in the new namespace into which a backup is restored.
// The user's earlier approvals stay valid.
func (k *checker) beginRestore() {
	aborting := phaseOf(k.snapshot) == release.PhaseAborting
	for _, revision := range k.revisions {
		revision.allowedStep = revision.highestAllowedStep
		// An abort that has just begun may be recorded only in the Rollout's status, and a restore does not bring the status back.
		revision.failed = revision.failed && !aborting
	}

	k.snapshot = snapshot{}
	k.restoring = true
	clear(k.restoredPodOwners)
	k.enforceAvailability, k.enforceEndpoints = false, false
}

// checkHold checks that a new pod or a scaled-up ReplicaSet gives no unapproved revision more pods than the allowed steps permit.
func (k *checker) checkHold(before client.Object, c change) {
	w := k.workload()
	if w == nil {
		return
	}
	k.updatePodLimits(w)

	isReadyAndApproved := func(pod *corev1.Pod) bool { return k.isApproved(pod.Spec) && podutils.IsPodReady(pod) }
	if k.countUnapprovedReplicas() > 0 && !slices.ContainsFunc(listObjects[*corev1.Pod](k.snapshot), isReadyAndApproved) {
		k.stableUnavailableAt = c.seenAt
	}

	// A ReplicaSet or canary Deployment from a backup creates its own pods, in addition to those that the release has already created.
	// For a short time the limits are therefore higher by that object's replicas, even for an aborted revision.
	restoredByImage, restoredTotal := map[string]int32{}, int32(0)
	for _, owner := range k.restoredPodOwners {
		if c.seenAt.Sub(k.dependentRestoredAt) < settleWindow && !k.revision(owner.image).approved {
			restoredByImage[owner.image] += owner.replicas
			restoredTotal += owner.replicas
		}
	}

	switch obj := c.obj.(type) {
	case *corev1.Pod:
		image := imageOf(obj.Spec)
		revision := k.revision(image)
		pods := k.countPodsByImage()[image] - k.countDetachedPods(image)
		if before == nil && !revision.approved && pods > int(revision.maxPods+restoredByImage[image]) {
			k.report(holdRespected, c, "%d pods run %s, and the limit is %d", pods, image, revision.maxPods)
		}
	case *appsv1.ReplicaSet:
		old, _ := before.(*appsv1.ReplicaSet)
		// While no stable pod is ready, a new template may be the fix. Slipway then starts the new pods without waiting for the pods
		// of the superseded revision to go, so the limit on all unapproved revisions together does not apply.
		limitApplies := c.seenAt.Sub(k.stableUnavailableAt) > settleWindow && !k.isApproved(obj.Spec.Template.Spec)
		replicas := k.countUnapprovedReplicas()
		if limitApplies && wasScaledUp(old, obj) && replicas > k.maxUnapprovedPods+restoredTotal {
			k.report(holdRespected, c, "unapproved revisions grew to %d pods, and the limit is %d", replicas, k.maxUnapprovedPods)
		}
	}
}

// countDetachedPods counts the pods of an image that a restart keeps in service until their replacements are ready.
func (k *checker) countDetachedPods(image string) (n int) {
	for _, pod := range listObjects[*corev1.Pod](k.snapshot) {
		if pod.DeletionTimestamp == nil && imageOf(pod.Spec) == image && (workload.RestartPod{Pod: pod}).IsDetached() {
			n++
		}
	}
	return n
}

// wasScaledUp reports whether a change raised a ReplicaSet's replicas, or whether a controller created the ReplicaSet with replicas.
// old is nil for a new ReplicaSet.
func wasScaledUp(old, rs *appsv1.ReplicaSet) bool {
	if old == nil {
		return *rs.Spec.Replicas > 0 && metav1.GetControllerOf(rs) != nil
	}
	return *rs.Spec.Replicas > *old.Spec.Replicas
}

// updatePodLimits recomputes how many pods the workload's current revision may have, and how many all unapproved revisions may have.
func (k *checker) updatePodLimits(w *workloadInfo) {
	revision := k.revision(w.image)
	// If every Rollout is deleted or disabled, Slipway lets the revision roll out to all pods, unless the revision has failed.
	isActive := func(ro *v1beta1.Rollout) bool { return !isRelinquishing(ro) }
	hasActiveRollout := k.restoring || slices.ContainsFunc(listObjects[*v1beta1.Rollout](k.snapshot), isActive)
	if !hasActiveRollout && !revision.failed {
		revision.approved = true
	}

	if ro := k.rollout(); ro != nil && !revision.aborted {
		steps := ro.Spec.Strategy.Active().Steps
		step := steps[min(int(revision.highestAllowedStep), len(steps))-1]
		revision.maxPods = max(revision.maxPods, workload.ScaledValue(step.Replicas, w.replicas, true))
	}

	// maxUnapprovedPods drops to the current revision's limit only once the manager has observed the new template.
	// Until then, the manager may still create as many pods as the previous revision was allowed.
	if k.statusIsCurrent() && !revision.approved {
		k.maxUnapprovedPods = revision.maxPods
	}
	k.maxUnapprovedPods = max(k.maxUnapprovedPods, revision.maxPods)
	if revision.approved {
		k.maxUnapprovedPods = max(k.maxUnapprovedPods, w.replicas)
	}
}

// countUnapprovedReplicas returns the sum of spec.replicas over the ReplicaSets of all unapproved revisions.
func (k *checker) countUnapprovedReplicas() (replicas int32) {
	for _, rs := range listObjects[*appsv1.ReplicaSet](k.snapshot) {
		if !k.isApproved(rs.Spec.Template.Spec) {
			replicas += *rs.Spec.Replicas
		}
	}
	return replicas
}
