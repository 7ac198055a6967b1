package rollout

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

func TestHelmWarnings(t *testing.T) {
	const releaseName, notInChart = "meta.helm.sh/release-name", "Rollout web is not in the chart: run slipway wait web -n shop"
	inRelease := map[string]string{releaseName: "web"}
	postRendered := map[string]string{releaseName: "web", rolloutapi.PostRenderedAnnotation: "web"}
	for name, c := range map[string]struct {
		// rollout and workload are the objects' annotations.
		rollout, workload map[string]string
		fieldManager      string
		clientSide        bool
		want              string
	}{
		"kubectl":                         {workload: inRelease, fieldManager: "kubectl"},
		"the Rollout is in the chart":     {rollout: inRelease, workload: inRelease, fieldManager: "helm"},
		"the Rollout is beside the chart": {workload: inRelease, fieldManager: "helm", want: notInChart},
		"the Rollout is in another chart": {
			rollout: map[string]string{releaseName: "x"}, workload: inRelease, fieldManager: "helm", want: notInChart,
		},
		"the first run of the post-render": {workload: postRendered, fieldManager: "helm"},
		"the post-renderer was left out":   {rollout: postRendered, workload: inRelease, fieldManager: "helm", want: notInChart},
		"a client-side write may be Helm 3": {
			rollout: inRelease, workload: inRelease, fieldManager: "helm", clientSide: true, want: "if this is Helm 3",
		},
	} {
		ro := &v1beta1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: c.rollout}}
		got := strings.Join(helmWarnings(ro, workload.HeldUpdate{
			New:                 &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Annotations: c.workload}},
			FieldManager:        c.fieldManager,
			UsesServerSideApply: !c.clientSide,
		}), "\n")
		assertEqual(t, name+": warns", got != "", c.want != "")
		assertContains(t, got, c.want)
	}
}
