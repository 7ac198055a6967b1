//go:build long

package e2e

import (
	"testing"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

func TestARealDrainGoesAtTheBudgetsPace(t *testing.T) {
	t.Parallel()
	s := &subject{app: newApp(t, ownCluster(t))}
	kubectl := s.tool("kubectl")
	s.manifest.Spec.Replicas, s.manifest.Spec.Template.Annotations = new(int32(9)), map[string]string{sandbox.StartDelay: "1s"}
	s.app.apply()
	s.guard(byTarget+"maxUnavailable: 1", "1 9 8 9")
	perNode, node := map[string]int{}, ""
	for _, pod := range s.pods() {
		if perNode[pod.Spec.NodeName]++; perNode[pod.Spec.NodeName] > perNode[node] {
			node = pod.Spec.NodeName
		}
	}
	record := s.witness()
	output, err := kubectl("drain", node)
	s.ok(output, err)
	contains(t, output, "will retry", "PodUnavailableBudget web", "drained")
	s.within(record(), 8, 9)
}
