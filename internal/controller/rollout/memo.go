package rollout

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// memo is what this process remembers about a Rollout between reconciles.
// Losing it in a restart only causes some extra reads, or delays the report of a lasting error.
type memo struct {
	// cacheIsCurrent is set once the cached Rollout is known to include the writes of the previous leader.
	cacheIsCurrent bool
	diagnosis      diagnosis
	// readsFailingSince is when the reads of the release's workload, policies or routes began to fail. It is zero while they succeed.
	readsFailingSince time.Time
	// historyFailingSince is when writing the release's RolloutHistory began to fail. It is zero while that succeeds.
	historyFailingSince time.Time
	// failedRevisionWrites has the writes of saveRevisions that have failed. The status moves on without them, so they are repeated.
	failedRevisionWrites revisionWrites
}

// memoStore has a memo for each Rollout. A memo needs no lock of its own, since one Rollout is never reconciled twice at once.
type memoStore struct {
	mu    sync.Mutex
	memos map[client.ObjectKey]*memo
	// moving has the Rollouts whose pods were being replaced in their last reconcile.
	moving sets.Set[client.ObjectKey]
}

func newMemoStore() *memoStore {
	return &memoStore{memos: map[client.ObjectKey]*memo{}, moving: sets.New[client.ObjectKey]()}
}

func (s *memoStore) get(ro *v1beta1.Rollout) *memo {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(ro)
	if s.memos[key] == nil {
		s.memos[key] = &memo{}
	}
	return s.memos[key]
}

func (s *memoStore) setMoving(ro *v1beta1.Rollout, moving bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if moving {
		s.moving.Insert(client.ObjectKeyFromObject(ro))
	} else {
		s.moving.Delete(client.ObjectKeyFromObject(ro))
	}
}

// countOtherMoving returns how many Rollouts other than ro are replacing pods.
func (s *memoStore) countOtherMoving(ro *v1beta1.Rollout) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moving.Has(client.ObjectKeyFromObject(ro)) {
		return len(s.moving) - 1
	}
	return len(s.moving)
}

func (s *memoStore) forget(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.memos, key)
	s.moving.Delete(key)
}
