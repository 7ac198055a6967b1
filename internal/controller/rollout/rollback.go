package rollout

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// A rollback is an abort whose stable revision the user has chosen. It takes two reconciles, between which the RollbackAnnotation stays.
// The first writes a hold that has the chosen revision as the stable one, and the workload's template as the failed one.
// The second finds that hold and aborts, just as it would in the middle of a release.

// rollbackRequest is what becomes of a Rollout's RollbackAnnotation. The zero value means that there is no request for this revision.
type rollbackRequest struct {
	target v1beta1.Revision
	// refusal says why the request cannot be carried out. It continues a sentence that starts with the Rollout's name.
	refusal string
	// needsHold is set if the workload needs a new hold before it can return to the target.
	needsHold bool
	// holdFailed is set if that hold could not be written. A release that is under way is then aborted instead.
	holdFailed bool
	// isRetried is set if the refusal comes from an error that may pass, so that the annotation stays.
	isRetried bool
}

// isAccepted reports whether there is a request, and the workload is on its way to the target or has reached it.
func (r rollbackRequest) isAccepted() bool {
	return r.target.Revision != "" && r.refusal == "" && !r.needsHold
}

// readRollbackRequest decides what to do about the RollbackAnnotation.
func (s snapshot) readRollbackRequest() rollbackRequest {
	w := s.observedWorkload
	from, to := rolloutapi.ParseRollback(s.rollout.Annotations[v1beta1.RollbackAnnotation])
	if !s.namesCurrentRevision(from) {
		return rollbackRequest{}
	}
	target, err := rolloutapi.RollbackTarget(&s.rollout.Status, from, to)
	switch {
	case err != nil:
		return rollbackRequest{refusal: err.Error()}
	case w.Hold != nil:
		isStable := target.Revision == w.StableRevision || target.PodTemplateHash == w.StableHash
		hasStepsToSkip := w.Change.Reverted && s.rollsBackInSteps() && w.Hold.SkippedBy == ""
		return rollbackRequest{target: target, needsHold: !isStable || hasStepsToSkip}
	case target.Revision == w.Revision:
		return rollbackRequest{target: target}
	case rolloutapi.IsRetiring(s.rollout):
		return rollbackRequest{refusal: "is disabled or being deleted, so it cannot hold its workload: apply the earlier manifest"}
	case !s.driver.CanHold(w.Object, w.Object, true):
		return rollbackRequest{refusal: "cannot hold a " + s.driver.Kind().Kind + " that has no pods or the strategy OnDelete: " +
			"apply the earlier manifest"}
	default:
		return rollbackRequest{target: target, needsHold: true}
	}
}

// rollsBackInSteps reports whether a return to the stable template would go through the Rollout's steps.
func (s snapshot) rollsBackInSteps() bool {
	return rolloutapi.WantsRollbackInSteps(s.rollout) && rolloutapi.CanRollBackInSteps(s.rollout, s.driver)
}

// holdForRollback returns the hold with which the workload returns to a revision.
func (s snapshot) holdForRollback(revision string, stable workload.StableRevision) workload.HoldState {
	owner := workload.ReleaseOwner{Owner: rolloutapi.HoldOwner(s.rollout), Style: rolloutapi.Style(s.rollout, s.driver)}
	// An invalid Rollout may have a style that its workload cannot take.
	if s.invalid != nil {
		owner.Style = workload.StylePartition
	}
	hold := s.observedWorkload.HoldForRollback(owner, revision, stable)
	if hold.Failed == "" && s.rollsBackInSteps() {
		hold.SkippedBy = cmp.Or(s.rollout.Annotations[v1beta1.CommandUserAnnotation], "a rollback")
	}
	return hold
}

// rollbackAfterError returns what becomes of a request whose hold could not be written.
func rollbackAfterError(err error) rollbackRequest {
	isDenied := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	return rollbackRequest{refusal: fmt.Sprintf("could not start the rollback: %.600s", err), holdFailed: true, isRetried: !isDenied}
}

// writeRollbackHold writes the hold that a request needs. If the target cannot run any more, it writes nothing and returns the reason.
func (r *reconciler) writeRollbackHold(ctx context.Context, s snapshot) (refusal string, err error) {
	target, obj := s.rollback.target, s.observedWorkload.Object
	templates := workload.SavedTemplates{Driver: s.driver, Workload: obj}
	template, err := templates.Load(ctx, r.Live, target.Revision, target.PodTemplateHash)
	if err != nil {
		return "", err
	}
	if template == nil {
		return fmt.Sprintf("no longer has the template of revision %s: apply its manifest again", target.Revision), nil
	}
	if gone := r.config.FindGone(ctx, s.config, obj.GetNamespace(), target.Config); len(gone) > 0 {
		return fmt.Sprintf("cannot start the pods of revision %s, because %s: create that again, or apply the revision's manifests",
			target.Revision, describeObjects(gone, "is gone", "are gone")), nil
	}
	stable, err := workload.NewStableRevision(workload.HashOfRevision(target.PodTemplateHash), template)
	if err != nil {
		return fmt.Sprintf("cannot return to revision %s: %s", target.Revision, err), nil
	}

	if err := r.checkCacheIsCurrent(ctx, s.rollout); err != nil {
		return "", err
	}
	// The client overwrites the object that it patches, so use a copy to keep the snapshot unchanged.
	err = workload.WriteHoldState(ctx, r, obj.DeepCopyObject().(client.Object), s.holdForRollback(target.Revision, stable))
	if err != nil {
		return "", fmt.Errorf("holding the workload: %w", err)
	}
	return "", nil
}

// rollbackRefusal returns the next status.rollbackRefusal.
func (d *decision) rollbackRefusal() string {
	switch {
	case d.rollback.refusal != "":
		return d.rollback.refusal
	case d.rollback.isAccepted(), d.startsRelease():
		return ""
	default:
		return d.rollout.Status.RollbackRefusal
	}
}

// hasNewStableRevision reports whether a rollback has given the hold another stable revision since the status was written.
func (s snapshot) hasNewStableRevision() bool {
	w, stored, progress := s.observedWorkload, s.storedState(), s.rollout.Status.Progress()
	return w.Hold != nil && stored.Phase != release.PhaseIdle && stored.ID != w.Hold.ID &&
		progress != nil && progress.StableRevision != w.StableHash
}
