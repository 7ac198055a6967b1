// Package history writes RolloutHistory objects. Recorder.Start creates an empty history when a release starts,
// and Recorder.Complete fills it in when the release ends.
package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/workload"
)

// OutcomeReplaced is the outcome of a release that ended because another revision or a rollback took its place.
const OutcomeReplaced = "Replaced"

// nameSuffixLength is the length of the hash that follows the Rollout's name in the name of a history.
const nameSuffixLength = 6

// Name returns a name for a RolloutHistory: the Rollout's name, and a hash of the Rollout's UID and the seeds.
// The same seeds give the same name, so a repeated attempt to create the history makes no duplicate.
func Name(ro *v1beta1.Rollout, seeds ...string) string {
	return workload.SuffixedName(ro.Name, nameSuffixLength, append([]string{string(ro.UID)}, seeds...)...)
}

// Recorder creates, completes and prunes the histories of Rollouts.
type Recorder struct {
	Client client.Writer
	Status client.StatusWriter
	// Live reads from the API server, since histories are not cached.
	Live client.Reader
	// Limit is how many histories each Rollout keeps. With 0, none is written.
	Limit int
}

// uncached is a write option. By default, reads from the manager's client wait until the cache shows the client's earlier writes.
// RolloutHistories are not cached, so their writes opt out of that.
var uncached = client.DisableReadYourWritesConsistency

// Start creates the empty history of a release, unless it exists.
func (r Recorder) Start(ctx context.Context, ro *v1beta1.Rollout, name, rolloutID string) error {
	if r.Limit == 0 {
		return nil
	}
	return client.IgnoreAlreadyExists(r.Client.Create(ctx, newHistory(ro, name, rolloutID), uncached))
}

// Complete fills in the history of the release that a Rollout's stored status describes, and deletes the oldest histories beyond the limit.
// It calls readEnding only if that history is not complete yet.
func (r Recorder) Complete(ctx context.Context, ro *v1beta1.Rollout, now time.Time, readEnding func() (Ending, error)) error {
	progress, record := ro.Status.Progress(), ro.Status.Release
	if r.Limit == 0 || progress == nil || record == nil || record.Phase == "" || record.HistoryName == "" {
		return nil
	}

	history := newHistory(ro, record.HistoryName, progress.ObservedRolloutID)
	var list v1alpha1.RolloutHistoryList
	ofRollout := client.MatchingLabels{v1beta1.RolloutNameLabel: workload.LabelValue(ro.Name)}
	if err := r.Live.List(ctx, &list, client.InNamespace(ro.Namespace), ofRollout); err != nil {
		return err
	}
	others := list.Items
	if i := slices.IndexFunc(others, func(other v1alpha1.RolloutHistory) bool { return other.Name == history.Name }); i >= 0 {
		labels := history.Labels
		history.ObjectMeta, history.Status.Phase = others[i].ObjectMeta, others[i].Status.Phase
		maps.Copy(history.Labels, labels)
		others = slices.Delete(others, i, i+1)
	}

	if history.Status.Phase != v1alpha1.HistoryCompleted {
		ending, err := readEnding()
		if err != nil {
			return err
		}
		if err := fill(history, ro, ending, now); err != nil {
			return err
		}
		if err := r.store(ctx, history); err != nil {
			return err
		}
	}
	return r.prune(ctx, others)
}

// MarkFailed records in the named history that a rollback has taken its release back. It does nothing if that history does not exist.
func (r Recorder) MarkFailed(ctx context.Context, ro *v1beta1.Rollout, name string, rollback v1beta1.UserDecision) error {
	if name == "" {
		return nil
	}
	var history v1alpha1.RolloutHistory
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: ro.Namespace, Name: name}, &history)
	if err != nil || history.Status.Outcome == v1alpha1.OutcomeFailed {
		return client.IgnoreNotFound(err)
	}
	history.Status.Outcome, history.Status.Decisions = v1alpha1.OutcomeFailed, append(history.Status.Decisions, rollback)
	return r.Status.Update(ctx, &history, uncached)
}

func newHistory(ro *v1beta1.Rollout, name, rolloutID string) *v1alpha1.RolloutHistory {
	return &v1alpha1.RolloutHistory{ObjectMeta: metav1.ObjectMeta{
		Namespace: ro.Namespace,
		Name:      name,
		Labels:    map[string]string{v1beta1.RolloutNameLabel: workload.LabelValue(ro.Name), v1beta1.RolloutIDLabel: rolloutID},
	}}
}

// store writes the spec and then the status, which is a subresource.
func (r Recorder) store(ctx context.Context, history *v1alpha1.RolloutHistory) error {
	status := history.Status
	var err error
	if history.ResourceVersion == "" {
		err = r.Client.Create(ctx, history, uncached)
	} else {
		err = r.Client.Update(ctx, history, uncached)
	}
	if err != nil {
		return err
	}
	history.Status = status
	return r.Status.Update(ctx, history, uncached)
}

// prune deletes the oldest of a Rollout's earlier histories until r.Limit-1 are left.
// The history that was just completed is not in earlier.
func (r Recorder) prune(ctx context.Context, earlier []v1alpha1.RolloutHistory) error {
	endTime := func(history v1alpha1.RolloutHistory) time.Time {
		return cmp.Or(history.Status.EndTime, &metav1.MicroTime{Time: history.CreationTimestamp.Time}).Time
	}
	slices.SortFunc(earlier, func(a, b v1alpha1.RolloutHistory) int { return endTime(a).Compare(endTime(b)) })
	for _, history := range earlier[:max(0, len(earlier)-(r.Limit-1))] {
		if err := r.Client.Delete(ctx, &history, uncached); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
