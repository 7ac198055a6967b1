package partitioned

import (
	"context"

	"github.com/slipway-dev/slipway/internal/workload"
)

// PodGroups returns all the workload's pods as one group.
func (s *partitionSnapshot) PodGroups(context.Context) ([]workload.PodGroup, error) {
	group := workload.PodGroup{Size: s.snapshot.Size}
	for _, pod := range s.pods {
		group.Pods = append(group.Pods, workload.RestartPod{Pod: pod.Pod, Available: pod.available, SkipReason: s.restartSkipReason(pod)})
	}
	return []workload.PodGroup{group}, nil
}

// restartSkipReason says why deleting a pod would not give the same pod back. It returns "" if it would.
func (s *partitionSnapshot) restartSkipReason(pod observedPod) string {
	kind := s.driver.kind.Kind
	comesFromCurrentRevision := s.driver.keepsCurrentRevision && !s.fields.isOnDelete() &&
		hashOfPod(pod.Pod) == workload.HashOfRevision(s.fields.Status.CurrentRevision) && !s.isAbovePartition(pod)
	switch {
	case s.driver.isCloneSet() && len(s.fields.Spec.VolumeClaimTemplates) > 0:
		return "the CloneSet may delete a pod's volumes with the pod"
	case s.snapshot.Target.Replacement.MaxUpdated.Surge:
		return "in a blue-green step, the " + kind + " does not replace a pod with one of the same revision"
	case pod.role != s.templateRole() && !comesFromCurrentRevision:
		return "the " + kind + " would replace them with pods of another revision"
	default:
		return ""
	}
}

// isAbovePartition reports whether the workload's partition lets its controller update a pod that has an older revision.
// It is false if the partition only gives the number of old pods, and that number is not exceeded.
func (s *partitionSnapshot) isAbovePartition(pod observedPod) bool {
	keptOld := s.snapshot.UserPartition
	if s.snapshot.Hold != nil {
		keptOld = s.snapshot.Size - s.snapshot.Target.Replacement.MaxUpdated.Pods
	}
	if s.driver.updatesInOrder(s.fields) {
		return s.fields.positionOf(pod.Pod) >= int(keptOld)
	}
	return len(s.outdatedPods()) > int(keptOld)
}
