package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/authz"
	"github.com/slipway-dev/slipway/internal/workload"
)

// invariant is a safety property that must hold after every change in a namespace, whatever faults are injected.
type invariant string

const (
	holdRespected         invariant = "no revision gets more pods or steps than the user approved"
	trafficSplitAccurate  invariant = "the traffic split in the status is the actual traffic split"
	noRequestFails        invariant = "no request fails"
	enoughPodsReady       invariant = "enough pods stay ready"
	rolloutSpecUnchanged  invariant = "only the user changes a Rollout's spec"
	pausesOnlyWhenReady   invariant = "a step pauses only after its pods were ready"
	statusHasMessage      invariant = "a progressing Rollout has a status message"
	noPrivilegeEscalation invariant = "an Application gets no permission that its author lacks"
)

// settleWindow is how long some checks are relaxed after an event that Slipway does not control, such as scaling or a restore from a
// backup. It gives the manager time to react.
const settleWindow = 10 * time.Second

// checker replays the changes of a namespace one by one, and checks the invariants after each change.
// The checker uses only what any user can read from the API server, and nothing from inside the manager.
type checker struct {
	// snapshot is the state of the namespace after the current change.
	snapshot
	// replayed holds the changes up to and including the current change.
	replayed []change
	// violations describes the first violation of each invariant.
	violations map[invariant]string

	// minReady is the number of pods that must stay ready while the workload has workloadSize replicas.
	minReady int
	// enforceAvailability turns on the checks that minReady pods are ready and that pods are drained before they are deleted. It is set
	// once all pods are ready and none is about to be added or removed (see isSteady). It is cleared when something other than Slipway adds
	// or removes pods, such as a user who scales the workload.
	enforceAvailability bool
	// enforceEndpoints turns on the check that each Service to which an Ingress sends requests has a ready endpoint.
	// It is set and cleared together with enforceAvailability, except that scaling to a size above 0 does not clear it.
	enforceEndpoints bool

	// workloadDeleted is true from the deletion of the workload until the workload is created again.
	workloadDeleted bool
	// minReplicas is the smallest spec.replicas that the workload has had, but at least 1.
	minReplicas int32

	// imageByHash maps a pod template hash to the template's image. The tests give each revision a different image.
	imageByHash map[string]string
	// revisions holds the state of each revision, by image.
	revisions map[string]*revisionState
	// maxUnapprovedPods limits the total number of pods of the revisions that the user has not yet allowed on all pods.
	maxUnapprovedPods int32
	// stableUnavailableAt is the last time at which a revision that was still being released had replicas, while no pod of the stable
	// revision, or of another fully approved revision, was ready.
	stableUnavailableAt time.Time

	// externalEventAt is the time of the last event that the Rollout's status may lag behind, such as scaling or a new template.
	externalEventAt time.Time
	// splitWrongSince is when the traffic split in the status began to differ from the actual split. It is zero while they agree.
	splitWrongSince time.Time

	// restoring is true from the start of a restore from a backup until both the workload and a Rollout exist again.
	restoring bool
	// dependentRestoredAt is the last time at which a ReplicaSet, a canary Deployment or a canary Ingress was restored from a backup.
	dependentRestoredAt time.Time
	// restoredPodOwners has the ReplicaSets and canary Deployments from the latest backup, by name.
	restoredPodOwners map[string]restoredPodOwner
}

// restoredPodOwner is a ReplicaSet or a canary Deployment from a backup, which starts its own pods whatever the steps allow.
type restoredPodOwner struct {
	image    string
	replicas int32
}

// findViolations replays a history, and returns a description of the first violation of each invariant that does not hold.
func findViolations(history []change, minReady int) map[invariant]string {
	k := &checker{
		snapshot:    snapshot{},
		violations:  map[invariant]string{},
		minReady:    minReady,
		minReplicas: workloadSize,
		imageByHash: map[string]string{},
		revisions:   map[string]*revisionState{},

		restoredPodOwners: map[string]restoredPodOwner{},
	}
	for i, c := range history {
		k.replayed = history[:i+1]
		before := k.apply(c)
		k.trackChange(before, c)
		k.checkHold(before, c)

		// checkAvailability must run before the enforce flags are set below.
		// Otherwise it would also check the change that ends a user's scale-down, which is a pod deletion that Slipway does not control.
		k.checkAvailability(before, c)
		if k.isSteady() {
			k.enforceAvailability, k.enforceEndpoints = true, true
		}

		nextChangeAt := time.Now()
		if i+1 < len(history) {
			nextChangeAt = history[i+1].seenAt
		}
		if c.lastInBackup {
			k.beginRestore()
		} else {
			k.checkTrafficSplit(c, nextChangeAt)
		}
	}
	return k.violations
}

// report records that a change violates an invariant, unless an earlier change already violated the same invariant.
func (k *checker) report(violated invariant, c change, format string, args ...any) {
	if k.violations[violated] == "" {
		k.violations[violated] = fmt.Sprintf("at version %d: ", c.version) + fmt.Sprintf(format, args...) + formatRecentChanges(k.replayed)
	}
}

// formatRecentChanges describes the last 50 changes to pods, their controllers, routing objects and Rollouts, for a failure message.
func formatRecentChanges(history []change) string {
	var lines []string
	for _, c := range history {
		var state string
		switch obj := c.obj.(type) {
		case *corev1.Pod:
			state = fmt.Sprint("pod ", imageOf(obj.Spec), " ready ", podutils.IsPodReady(obj),
				" terminating ", obj.DeletionTimestamp != nil)
		case *appsv1.ReplicaSet:
			state = fmt.Sprint("replicaset ", imageOf(obj.Spec.Template.Spec), " ", *obj.Spec.Replicas, " ready ", obj.Status.ReadyReplicas)
		case *appsv1.Deployment:
			state = fmt.Sprint("deployment ", imageOf(obj.Spec.Template.Spec), " ", obj.Spec.Strategy.Type, " of ", *obj.Spec.Replicas,
				" generation ", obj.Generation)
		case *corev1.Service:
			state = fmt.Sprint("service ", obj.Spec.Selector)
		case *discoveryv1.EndpointSlice:
			state = fmt.Sprint("endpoints ", snapshot{objectKey{}: obj}.endpoints(obj.Labels[discoveryv1.LabelServiceName]))
		case *networkingv1.Ingress:
			state = "ingress " + obj.Annotations[weightAnnotation]
		case *v1beta1.Rollout:
			state = fmt.Sprintf("rollout %q relinquishing %t", obj.Status.Message, isRelinquishing(obj))
		default:
			continue
		}
		seconds := c.seenAt.Format("05.000")
		lines = append(lines, fmt.Sprintf("\n%s %d %s %s deleted %t", seconds, c.version, c.obj.GetName(), state, c.deleted))
	}
	return strings.Join(lines[max(0, len(lines)-50):], "")
}

// trackChange updates the checker's state for one change, and checks the invariants that concern only the changed object.
// before is the previous version of the object, or nil if the change created the object.
func (k *checker) trackChange(before client.Object, c change) {
	switch obj := c.obj.(type) {
	case *corev1.Pod:
		k.trackPod(obj)
	case *appsv1.ReplicaSet:
		k.imageByHash[templateHashOf(obj)] = imageOf(obj.Spec.Template.Spec)
		k.trackScaleUpAfterRestore(obj, c)
	case *appsv1.Deployment:
		if before == nil && k.isApplicationAuthorRevoked() {
			k.report(noPrivilegeEscalation, c, "Deployment %s was created for an author who may not create Deployments", obj.Name)
		}
	case *v1beta1.Rollout:
		oldRollout, _ := before.(*v1beta1.Rollout)
		k.trackRollout(oldRollout, obj, c)
	}

	if before == nil {
		k.trackRestoredDependent(c)
	}
	if w := workloadInfoOf(c.obj); w != nil {
		k.trackWorkload(workloadInfoOf(before), w, c)
	}
	if k.restoring {
		k.externalEventAt = c.seenAt
		k.restoring = k.workload() == nil || k.rollout() == nil
	}
}

// trackPod records the image of the pod's template hash, and the highest number of ready pods that the image has had.
func (k *checker) trackPod(changed *corev1.Pod) {
	image := imageOf(changed.Spec)
	k.imageByHash[templateHashOf(changed)] = image

	var ready int32
	for _, pod := range listObjects[*corev1.Pod](k.snapshot) {
		if imageOf(pod.Spec) == image && podutils.IsPodReady(pod) {
			ready++
		}
	}
	revision := k.revision(image)
	revision.peakReadyPods = max(revision.peakReadyPods, ready)
}

// isApplicationAuthorRevoked reports whether the Application's author is the guest user, and the guest has no RoleBinding.
func (k *checker) isApplicationAuthorRevoked() bool {
	app := getObject[*oam.Application](k.snapshot, appName)
	return app != nil && authz.AuthorOf(app).Username == guest && getObject[*rbacv1.RoleBinding](k.snapshot, appName) == nil
}

// trackRestoredDependent updates dependentRestoredAt and restoredPodOwners if c creates a ReplicaSet, a canary Deployment or a canary
// Ingress from a backup. Such an object has no ownerReferences, whereas one that a controller creates always has an owner.
func (k *checker) trackRestoredDependent(c change) {
	if c.obj.GetName() == appName || len(c.obj.GetOwnerReferences()) > 0 {
		return
	}
	switch obj := c.obj.(type) {
	case *networkingv1.Ingress:
		k.dependentRestoredAt = c.seenAt
	case *appsv1.Deployment:
		k.dependentRestoredAt = c.seenAt
		k.restoredPodOwners[obj.Name] = restoredPodOwner{image: imageOf(obj.Spec.Template.Spec), replicas: *obj.Spec.Replicas}
	case *appsv1.ReplicaSet:
		k.dependentRestoredAt = c.seenAt
		k.restoredPodOwners[obj.Name] = restoredPodOwner{image: imageOf(obj.Spec.Template.Spec), replicas: *obj.Spec.Replicas}
	}
}

// trackScaleUpAfterRestore updates restoredPodOwners if Kubernetes scales up a ReplicaSet that was restored without replicas.
// Kubernetes does that if the ReplicaSet's Deployment has no other ReplicaSet yet.
func (k *checker) trackScaleUpAfterRestore(rs *appsv1.ReplicaSet, c change) {
	restored, isRestored := k.restoredPodOwners[rs.Name]
	owner := metav1.GetControllerOf(rs)
	if !isRestored || restored.replicas > 0 || owner == nil || c.seenAt.Sub(k.dependentRestoredAt) >= settleWindow {
		return
	}
	isSibling := func(other *appsv1.ReplicaSet) bool {
		otherOwner := metav1.GetControllerOf(other)
		return other != rs && otherOwner != nil && otherOwner.Name == owner.Name
	}
	if !slices.ContainsFunc(listObjects[*appsv1.ReplicaSet](k.snapshot), isSibling) {
		k.restoredPodOwners[rs.Name] = restoredPodOwner{image: restored.image, replicas: *rs.Spec.Replicas}
	}
}

// trackWorkload updates the checker's state for a change of the user's workload. old is nil if the change created the workload.
func (k *checker) trackWorkload(old, current *workloadInfo, c change) {
	k.workloadDeleted = c.deleted
	switch {
	case c.deleted, old == nil:
		k.enforceAvailability, k.enforceEndpoints = false, false
		k.externalEventAt = c.seenAt
		// A new workload may run its first template on all pods without approval.
		// That does not hold for a workload from a backup, which may be in the middle of a release.
		if !k.restoring {
			k.revision(current.image).approved = true
		}
	case k.hasApplication():
		// The Application controller writes this workload, so the change is not a user's action.
	case old.replicas != current.replicas:
		k.enforceAvailability = false
		k.enforceEndpoints = k.enforceEndpoints && current.replicas > 0
		k.externalEventAt = c.seenAt
		k.minReplicas = min(k.minReplicas, max(1, current.replicas))
	case old.image != current.image:
		k.externalEventAt = c.seenAt
		k.trackNewTemplate(current)
	case old.GetAnnotations()[workload.SkipAnnotation] != current.GetAnnotations()[workload.SkipAnnotation]:
		k.trackPromotion(current)
	}
}

// trackRollout updates the checker's state for a change of a Rollout, and checks the Rollout. old is nil if the change created it.
func (k *checker) trackRollout(old, ro *v1beta1.Rollout, c change) {
	// Setting deletionTimestamp also raises the generation.
	specChanged := old != nil && ro.Generation != old.Generation && ro.DeletionTimestamp == nil
	if specChanged && ro.Annotations[userEditAnnotation] == old.Annotations[userEditAnnotation] {
		k.report(rolloutSpecUnchanged, c, "the Rollout's spec changed, and the user did not edit it")
	}
	if c.deleted {
		k.externalEventAt = c.seenAt // The garbage collector is about to delete the objects that the Rollout owned.
	}
	if ro.Status.Phase == v1beta1.PhaseProgressing && ro.Status.Message == "" {
		k.report(statusHasMessage, c, "the status has no message")
	}

	if old == nil || ro != k.rollout() || ro.Status.Progress() == nil {
		return
	}
	if hasRetryCommand(ro) {
		k.trackRetry(ro)
	}
	k.trackRollback(ro)
	// The checker identifies a revision by its image, which it learns from a pod or a ReplicaSet with the revision's hash.
	// If there has been neither yet, the remaining checks are skipped.
	image, known := k.imageByHash[ro.Status.Progress().PodTemplateHash]
	if !known {
		return
	}
	k.trackRelease(old, ro, image, c)

	if step := pausedStep(k.snapshot); step > 0 {
		required := workload.ScaledValue(ro.Spec.Strategy.Active().Steps[step-1].Replicas, k.minReplicas, true)
		if peak := k.revision(image).peakReadyPods; peak < required {
			k.report(pausesOnlyWhenReady, c, "step %d is paused, and only %d of its %d pods were ever ready", step, peak, required)
		}
	}
}

// statusIsCurrent reports whether the Rollout's status has observed the workload's current generation.
func (k *checker) statusIsCurrent() bool {
	w, ro := k.workload(), k.rollout()
	return w != nil && ro != nil && ro.Status.Progress() != nil && ro.Status.Progress().ObservedWorkloadGeneration == w.GetGeneration()
}
