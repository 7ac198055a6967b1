package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/fieldowner"
)

// A restart replaces pods with pods of the same revision, by deleting them.
//
// A Deployment may need a new pod before an old one can go, and its ReplicaSets must keep their sizes. So the restart detaches the old pod:
// it makes the Deployment the pod's controller, in place of the ReplicaSet. The ReplicaSet then starts a replacement, while the
// detached pod keeps its labels and its requests.

// detachedLabel is on a detached pod, and has the UID of the pod's workload.
const detachedLabel = "slipway.dev/detached-from"

// PodGroup is a set of pods that a controller keeps at a size, such as the pods of one ReplicaSet.
type PodGroup struct {
	Size int32
	// Pods are the group's pods, oldest first. They include the detached pods, which do not count toward Size.
	Pods []RestartPod
}

// RestartPod is a pod as a restart sees it.
type RestartPod struct {
	*corev1.Pod
	Available bool
	// SkipReason says why the pod must not be deleted, for example because its replacement would have another revision. It may be empty.
	SkipReason string
}

// IsDetached reports whether a restart has taken the pod away from its ReplicaSet.
func (p RestartPod) IsDetached() bool { return p.Labels[detachedLabel] != "" }

// RestartOptions are the limits of a restart.
type RestartOptions struct {
	// CreatedUntil selects the pods to replace: those that were created no later than this.
	CreatedUntil time.Time
	// Replicas is the size of the workload. Surge and Unavailable are its limits, like a Deployment's maxSurge and maxUnavailable.
	Replicas, Surge, Unavailable int32
	// Suspended is set while a release changes pods. The restart then only removes the pods that it has already detached.
	Suspended bool
	// Cancelled is like Suspended, but also gives back the detached pods that are still needed.
	Cancelled bool
}

// RestartPlan is what a restart does next.
type RestartPlan struct {
	// Delete has the pods to drain and delete, in the order in which to do so.
	Delete           []*corev1.Pod
	Detach, Reattach []*corev1.Pod
	// Detached has all the pods that are detached now.
	Detached []*corev1.Pod
	// Remaining counts the pods that have yet to be replaced, and Skipped has those that cannot be.
	Remaining int32
	Skipped   []RestartPod
	// Done is set once no pod remains, and the replacements are available.
	Done bool
}

// PlanRestart returns the next changes of a restart. It replaces the pods of one group at a time.
func PlanRestart(groups []PodGroup, options RestartOptions) RestartPlan {
	planner := restartPlanner{RestartPlan: RestartPlan{Done: true}, options: options, spare: options.Unavailable - options.Replicas}
	for _, group := range groups {
		planner.spare += group.count(isAvailable)
	}

	hasDetached := func(group PodGroup) bool { return slices.ContainsFunc(group.Pods, RestartPod.IsDetached) }
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b PodGroup) int { return TrueFirst(hasDetached(a), hasDetached(b)) })
	for _, group := range groups {
		planner.addGroup(group)
	}
	return planner.RestartPlan
}

func isAvailable(pod RestartPod) bool { return pod.Available }

func (g PodGroup) count(matches func(RestartPod) bool) (n int32) {
	for _, pod := range g.Pods {
		if matches(pod) {
			n++
		}
	}
	return n
}

// restartPlanner builds a RestartPlan, one group after another.
type restartPlanner struct {
	RestartPlan
	options RestartOptions
	// spare is how many more available pods the workload as a whole may lose.
	spare int32
}

// addGroup adds the changes of one group to the plan. Until the groups before it are done, it changes only pods that are detached already.
func (p *restartPlanner) addGroup(group PodGroup) {
	var detached, old []RestartPod
	var skippedUnavailable int32
	for _, pod := range group.Pods {
		switch {
		case pod.IsDetached():
			detached, p.Detached = append(detached, pod), append(p.Detached, pod.Pod)
		case pod.CreationTimestamp.After(p.options.CreatedUntil):
		case pod.SkipReason == "":
			old = append(old, pod)
		case pod.Available:
			p.Skipped = append(p.Skipped, pod)
		default:
			p.Skipped, skippedUnavailable = append(p.Skipped, pod), skippedUnavailable+1
		}
	}

	candidates := detached
	if p.Done && !p.options.Suspended && !p.options.Cancelled {
		candidates = slices.Concat(detached, old)
	}
	p.addChanges(group, candidates)

	remaining := int32(len(detached) + len(old))
	p.Remaining += remaining
	p.Done = p.Done && remaining == 0 && group.count(isAvailable)+skippedUnavailable >= group.Size
}

// addChanges deletes, detaches or reattaches as many of a group's candidates as the limits allow.
func (p *restartPlanner) addChanges(group PodGroup, candidates []RestartPod) {
	spare, surgeLeft := p.spareOf(group), p.options.Surge-group.count(RestartPod.IsDetached)
	slices.SortStableFunc(candidates, func(a, b RestartPod) int { return TrueFirst(!a.Available, !b.Available) })
	for _, pod := range candidates {
		switch {
		case !podutils.IsPodReady(pod.Pod):
			p.Delete = append(p.Delete, pod.Pod)
		case pod.Available && spare > 0 && (pod.IsDetached() || p.options.Surge == 0):
			p.Delete, spare, p.spare = append(p.Delete, pod.Pod), spare-1, p.spare-1
		case pod.IsDetached() && p.options.Cancelled:
			p.Reattach = append(p.Reattach, pod.Pod)
		case !pod.IsDetached() && surgeLeft > 0:
			p.Detach, surgeLeft = append(p.Detach, pod.Pod), surgeLeft-1
		}
	}
}

// spareOf returns how many available pods a group may lose.
func (p *restartPlanner) spareOf(group PodGroup) int32 {
	// A group gets its share of maxUnavailable, so that a small group such as a canary keeps its pods if the workload can surge.
	unavailable := int32(int64(p.options.Unavailable) * int64(group.Size) / int64(max(p.options.Replicas, 1)))
	if p.options.Surge == 0 {
		unavailable = max(unavailable, 1)
	}
	spare := group.count(isAvailable) - (group.Size - unavailable)

	// A release shrinks a group without regard to its detached pods, which may be the only ones that serve until another group is ready.
	if p.options.Suspended || group.Size == 0 {
		return min(spare, p.spare)
	}
	return spare
}

// NewestCreation returns the creation time of the newest pod in the groups, or the zero time if they have no pods.
func NewestCreation(groups []PodGroup) time.Time {
	var newest time.Time
	for _, group := range groups {
		for _, pod := range group.Pods {
			if pod.CreationTimestamp.After(newest) {
				newest = pod.CreationTimestamp.Time
			}
		}
	}
	return newest
}

// DetachPod makes the workload the controller of a pod. The pod's ReplicaSet stays an owner, so that ReattachPod can find it.
func DetachPod(ctx context.Context, c client.Writer, owner metav1.OwnerReference, pod *corev1.Pod) error {
	detached := pod.DeepCopy()
	for i := range detached.OwnerReferences {
		if ref := &detached.OwnerReferences[i]; ptr.Deref(ref.Controller, false) {
			ref.Controller = new(false)
		}
	}
	owner.Controller = new(true)
	detached.OwnerReferences = append(detached.OwnerReferences, owner)
	metav1.SetMetaDataLabel(&detached.ObjectMeta, detachedLabel, string(owner.UID))
	return fieldowner.PatchPod(ctx, c, pod, detached)
}

// ReattachPod gives a detached pod back to its ReplicaSet, which then deletes one pod, and an unready one if it can.
func ReattachPod(ctx context.Context, c client.Writer, pod *corev1.Pod) error {
	attached := pod.DeepCopy()
	attached.OwnerReferences = slices.DeleteFunc(attached.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return string(ref.UID) == pod.Labels[detachedLabel]
	})
	for i := range attached.OwnerReferences {
		if ref := &attached.OwnerReferences[i]; ref.Kind == "ReplicaSet" {
			ref.Controller = new(true)
		}
	}
	delete(attached.Labels, detachedLabel)
	return fieldowner.PatchPod(ctx, c, pod, attached)
}

// ListDetachedPods returns the active pods that a restart has detached from a workload's ReplicaSets, oldest first.
func ListDetachedPods(ctx context.Context, live client.Reader, obj client.Object) ([]corev1.Pod, error) {
	return ListActivePods(ctx, live, obj, &metav1.LabelSelector{MatchLabels: map[string]string{detachedLabel: string(obj.GetUID())}})
}

// ReattachPods undoes an unfinished restart of a workload that Slipway stops managing.
func ReattachPods(ctx context.Context, live client.Reader, c client.Writer, obj client.Object) error {
	pods, err := ListDetachedPods(ctx, live, obj)
	for i := range pods {
		err = cmp.Or(err, ReattachPod(ctx, c, &pods[i]))
	}
	if err != nil {
		return fmt.Errorf("ending the restart of %s: %w", obj.GetName(), err)
	}
	return nil
}
