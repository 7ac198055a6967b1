package rolloutapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// PostRenderedAnnotation is on a Rollout that Slipway's post-renderer has added to a Helm release, and on that Rollout's workload.
// Its value is the Rollout's name.
const PostRenderedAnnotation = "slipway.dev/post-rendered"

// IsInSameHelmRelease reports whether the Helm release that writes a workload also has the workload's Rollout.
func IsInSameHelmRelease(ro *v1beta1.Rollout, obj metav1.Object) bool {
	// Helm applies a Rollout after its workload, and keeps a post-rendered Rollout when an upgrade runs without the post-renderer.
	// The Rollout's own annotations can therefore be wrong in both directions.
	if obj.GetAnnotations()[PostRenderedAnnotation] != "" || ro.Annotations[PostRenderedAnnotation] != "" {
		return obj.GetAnnotations()[PostRenderedAnnotation] == ro.Name
	}
	const releaseName = "meta.helm.sh/release-name"
	return ro.Annotations[releaseName] != "" && ro.Annotations[releaseName] == obj.GetAnnotations()[releaseName]
}
