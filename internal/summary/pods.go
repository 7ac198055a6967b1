package summary

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/podstatus"
	"github.com/slipway-dev/slipway/internal/traffic"
)

// The states of a pod that is not failing.
const (
	PodStarting = "starting"
	PodReady    = "ready"
	PodDraining = "draining"
	PodEnding   = "ending"
)

// PodState returns one of those, or the reason that a container cannot run.
func PodState(pod *corev1.Pod) (state string, failing bool) {
	switch {
	case pod.DeletionTimestamp != nil:
		return PodEnding, false
	case traffic.IsDraining(pod):
		return PodDraining, false
	case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }):
		return PodReady, false
	}
	if problem := podstatus.FirstProblem(pod); problem != nil {
		return problem.Reason, true
	}
	return PodStarting, false
}

// RevisionLabel is the label of pods whose values a Rollout's status gives as podTemplateHash and stableRevision.
func RevisionLabel(ro *v1beta1.Rollout) string {
	if kind := ro.Spec.WorkloadRef.Kind; kind == "Deployment" || kind == "CloneSet" {
		return appsv1.DefaultDeploymentUniqueLabelKey
	}
	return appsv1.ControllerRevisionHashLabelKey
}
