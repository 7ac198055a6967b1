//go:build long

package application

import (
	"testing"
)

func TestAKilledManagerFinishesAPacedBatch(t *testing.T) {
	t.Parallel()
	cluster := ownCluster(t, "--enable=rollouts,applications")
	s := spaceIn(t, cluster).start("deployment", 4)
	seen := s.witness()
	s.release("v2", "batchPartition: 0, rolloutBatches: [{replicas: 3, instanceInterval: 2}, {}]")
	s.eventually("the first pod", func() (bool, any) { return s.pods()["v2"] > 0, s.pods() })
	cluster.KillManager()
	s.must(cluster.StartManager())
	s.restsAt(0, pods{"v1": 1, "v2": 3})
	h := seen()
	s.equal("the least pods, and those created", []any{h.Least, h.CreatedImages(), len(h.Created["v2"])}, []any{int32(4), []string{"v2"}, 3})
}
