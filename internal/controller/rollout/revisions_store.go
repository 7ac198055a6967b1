package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// readRevisions returns the stored status.revisions, if they describe this workload.
//
// A status that has the result of a release and no revisions was last written by a Slipway that does not know that field. The revision
// before that release is then looked up in the workload's own history.
func (r *reconciler) readRevisions(ctx context.Context, ro *v1beta1.Rollout, w workload.Snapshot) ([]v1beta1.Revision, error) {
	status, progress := &ro.Status, ro.Status.Progress()
	if status.WorkloadUID == w.Object.GetUID() {
		return status.Revisions, nil
	}
	if status.WorkloadUID != "" || progress == nil || rolloutapi.State(status.Release).Outcome != release.OutcomeSucceeded {
		return nil, nil
	}
	text, err := r.Driver(ro).TemplateOfRevision(ctx, r.Live, w.Object, progress.StableRevision)
	var template corev1.PodTemplateSpec
	if err != nil || json.Unmarshal(text, &template) != nil {
		return nil, err
	}
	previous := newRevision(workload.TemplateDigest(&template), progress.StableRevision, &template)
	previous.StableUntil = progress.LastUpdateTime
	return []v1beta1.Revision{previous}, nil
}

// revisionWrites maps a description of each write, such as "the template of 5f6d", to the function that makes it.
type revisionWrites map[string]func(context.Context) error

// saveRevisions saves the template of each revision that this decision adds to status.revisions, and deletes that of each revision
// that it removes. It marks the release that a rollback takes back as failed. ro is the Rollout as the API server has it.
func (r *reconciler) saveRevisions(ctx context.Context, ro *v1beta1.Rollout, d *decision) error {
	var stored []v1beta1.Revision
	if ro.Status.WorkloadUID == d.workload.Object.GetUID() {
		stored = ro.Status.Revisions
	}
	templates, next := workload.SavedTemplates{Driver: d.driver, Workload: d.workload.Object}, d.revisions()
	if d.canRemoveFinalizer() && d.isIdle() {
		next = nil
	}

	writes := revisionWrites{}
	for _, entry := range next {
		before, err := rolloutapi.FindRevision(stored, entry.Revision)
		switch {
		case err != nil:
			writes["the template of "+entry.Revision] = func(ctx context.Context) error {
				return templates.Save(ctx, r.Clients, entry.Revision, entry.PodTemplateHash)
			}
		case d.rollback.isAccepted() && before.StableUntil == nil && entry.StableUntil != nil:
			writes["the history of "+entry.Revision] = func(ctx context.Context) error {
				return r.history.MarkFailed(ctx, d.rollout, entry.HistoryName, *d.newUserDecision(actionRollback))
			}
		}
	}
	for _, entry := range stored {
		if _, err := rolloutapi.FindRevision(next, entry.Revision); err != nil {
			writes["the template of "+entry.Revision] = func(ctx context.Context) error { return templates.Delete(ctx, r, entry.Revision) }
		}
	}
	return r.executeRevisionWrites(ctx, ro, writes)
}

// retryRevisionWrites repeats the writes of saveRevisions that have failed.
func (r *reconciler) retryRevisionWrites(ctx context.Context, ro *v1beta1.Rollout) {
	writes := maps.Clone(r.memos.get(ro).failedRevisionWrites)
	r.bestEffort(ctx, ro, "HistoryNotWritten", func() error { return r.executeRevisionWrites(ctx, ro, writes) })
}

// executeRevisionWrites makes the writes, and remembers those that fail. It does not remember a template that can no longer be found.
func (r *reconciler) executeRevisionWrites(ctx context.Context, ro *v1beta1.Rollout, writes revisionWrites) error {
	memo := r.memos.get(ro)
	if memo.failedRevisionWrites == nil {
		memo.failedRevisionWrites = revisionWrites{}
	}
	var errs []error
	for description, write := range writes {
		delete(memo.failedRevisionWrites, description)
		err := write(ctx)
		if err != nil && !errors.Is(err, workload.ErrStale) {
			memo.failedRevisionWrites[description] = write
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
