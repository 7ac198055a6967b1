package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// maxRevisions limits status.revisions. It leaves room for the stable revision, and for the largest rollbackWindow.
const maxRevisions = 11

// newRevision returns the entry of status.revisions for a template that has become stable. hash is the revision label of its pods.
func newRevision(revision, hash string, template *corev1.PodTemplateSpec) v1beta1.Revision {
	entry := v1beta1.Revision{Revision: revision, State: v1beta1.RevisionGood, PodTemplateHash: hash}
	if template != nil {
		entry.Config = podconfig.References(template)
		for _, container := range template.Spec.Containers {
			entry.Images = append(entry.Images, container.Image)
		}
	}
	return entry
}

// isSameRevision reports whether two entries describe the same pods.
// The revisions of such entries differ if an upgrade of the cluster has added a default value to the template.
func isSameRevision(a, b v1beta1.Revision) bool {
	return a.Revision == b.Revision || a.PodTemplateHash == b.PodTemplateHash
}

// withStableRevision returns status.revisions with stable as its first entry. isRollback is set if a rollback has made it stable.
func withStableRevision(revisions []v1beta1.Revision, stable v1beta1.Revision, isRollback bool, now time.Time) []v1beta1.Revision {
	position := slices.IndexFunc(revisions, func(r v1beta1.Revision) bool { return isSameRevision(r, stable) })
	isReturn := position >= 0 && revisions[position].State == v1beta1.RevisionGood

	next := []v1beta1.Revision{stable}
	for i, entry := range revisions {
		switch {
		case i == position:
			continue
		case i == 0 && isRollback && entry.StableUntil == nil:
			entry.State = v1beta1.RevisionFailed
		case i < position && isReturn && entry.State == v1beta1.RevisionGood:
			entry.State = v1beta1.RevisionReverted
		}
		if entry.StableUntil == nil {
			entry.StableUntil = new(metav1.NewTime(now).Rfc3339Copy())
		}
		next = append(next, entry)
	}

	// A full list loses its oldest entry that is not good, or else its oldest entry.
	for i := len(next) - 1; i > 0 && len(next) > maxRevisions; i-- {
		if next[i].State != v1beta1.RevisionGood {
			next = slices.Delete(next, i, i+1)
		}
	}
	return next[:min(len(next), maxRevisions)]
}

// endsRelease reports whether a release or a rollback finishes in this decision.
func (d *decision) endsRelease() bool {
	state := d.release.State
	return d.isIdle() && d.storedState().Phase != release.PhaseIdle &&
		state.Outcome != release.OutcomeRelinquished && state.Revision == d.workload.Revision
}

// stableRevision returns the entry of status.revisions for the stable revision.
// isKnown is false if no revision is stable at the moment, or if the stable one has not been seen to run.
func (d *decision) stableRevision() (entry v1beta1.Revision, isKnown bool) {
	w, stored := d.workload, d.rollout.Status.Revisions
	var hasRun bool
	switch {
	case w.Hold != nil:
		entry, hasRun = newRevision(w.StableRevision, w.StableHash, w.StableTemplate), w.Target.Stable.Ready > 0
	case d.isIdle() && !rolloutapi.IsRetiring(d.rollout):
		entry, hasRun = newRevision(w.Revision, d.progress().PodTemplateHash, w.Template), w.RolledOut || d.endsRelease() && w.Size > 0
	}
	if entry.Revision == "" || entry.PodTemplateHash == "" {
		return entry, false
	}

	if last := d.rollout.Status.Release; last != nil && last.Revision == entry.Revision {
		entry.HistoryName = last.HistoryName
	}
	i := slices.IndexFunc(stored, func(r v1beta1.Revision) bool { return r.Revision == entry.Revision })
	if i < 0 {
		return entry, hasRun
	}
	wasStable := i == 0 || w.Hold != nil
	if wasStable {
		entry.HistoryName = stored[i].HistoryName
	}
	// The digests of the ConfigMaps stay until all pods have been started again.
	if !d.endsRelease() && !d.endsRestartOfAllPods() {
		entry.Config = slices.Clone(stored[i].Config)
	}
	return entry, hasRun || wasStable
}

// revisions returns the next status.revisions.
func (d *decision) revisions() []v1beta1.Revision {
	revisions := slices.Clone(d.rollout.Status.Revisions)
	if stable, isKnown := d.stableRevision(); isKnown {
		// During a release, a ConfigMap may already have the data that was meant for the new revision.
		for i := range stable.Config {
			if ref := &stable.Config[i]; ref.Digest == "" && d.isIdle() {
				ref.Digest = d.config.Digest(podconfig.KeyOf(*ref))
			}
		}
		revisions = withStableRevision(revisions, stable, d.rollback.isAccepted(), d.now)
	}
	for i := range revisions {
		revision := revisions[i].Revision
		if d.phase().IsAborted() && revision == d.release.State.Revision && revision != d.workload.StableRevision {
			revisions[i].State = v1beta1.RevisionFailed
		}
	}
	return revisions
}

// earlierGoodRevision says whether the template that is being released is that of a good revision before the stable one.
// position counts those revisions from 1, and is 0 for any other template. age is the time since the revision was last stable.
func (d *decision) earlierGoodRevision() (position int, age time.Duration) {
	if d.workload.Hold == nil {
		return 0, 0
	}
	for i, good := range rolloutapi.GoodRevisions(d.rollout.Status.Revisions, d.workload.StableRevision) {
		if good.Revision == d.workload.Revision {
			return i + 1, d.now.Sub(cmp.Or(good.StableUntil, &metav1.Time{Time: d.now}).Time)
		}
	}
	return 0, 0
}

// isInRollbackWindow reports whether a ReleasePolicy's rollbackWindow lets the workload's template through without steps.
func (d *decision) isInRollbackWindow() bool {
	position, age := d.earlierGoodRevision()
	w := d.workload
	hasFailed := w.Hold != nil && w.Hold.Failed == w.Revision
	isHeldBackByUser := w.Paused || w.UserPartition > 0 || d.leavesWorkloadHeld()
	return position > 0 && !hasFailed && !isHeldBackByUser && d.analysis.IsInRollbackWindow(position, age)
}
