package deployment

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/workload"
)

const recreateSkipReason = "a ReplicaSet starts a pod before the deleted one has stopped, which the Recreate strategy forbids: " +
	"use kubectl rollout restart"

// PodGroups returns one group for each ReplicaSet that has pods, and a last, empty-sized group for the detached pods of all others.
func (o *observation) PodGroups(ctx context.Context) ([]workload.PodGroup, error) {
	var groups []workload.PodGroup
	replicaSets := activeReplicaSets(slices.Concat(o.replicaSets, o.canaryReplicaSets))
	// Only Slipway detaches pods, so no pod can move from one of these lists to another between the reads.
	detached, err := workload.ListDetachedPods(ctx, o.clients.Live, o.deployment)
	if err != nil {
		return nil, err
	}
	for _, rs := range replicaSets {
		pods, err := o.listActivePods(ctx, rs)
		if err != nil {
			return nil, err
		}
		detached = slices.DeleteFunc(detached, func(pod corev1.Pod) bool {
			isOwned := slices.ContainsFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == rs.UID })
			if isOwned {
				pods = append(pods, pod)
			}
			return isOwned
		})
		groups = append(groups, o.newPodGroup(sizeOf(rs), pods))
	}
	return append(groups, o.newPodGroup(0, detached)), nil
}

func (o *observation) newPodGroup(size int32, pods []corev1.Pod) workload.PodGroup {
	group := workload.PodGroup{Size: size}
	minReady := time.Duration(o.userTiming.MinReadySeconds) * time.Second
	recreates := Driver{}.Traits(o.deployment).Recreates
	for i := range pods {
		pod := workload.RestartPod{Pod: &pods[i], Available: workload.IsReadyFor(&pods[i], minReady, o.options.Now)}
		if recreates {
			pod.SkipReason = recreateSkipReason
		}
		group.Pods = append(group.Pods, pod)
	}
	return group
}
