package rolloutapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
)

// FormatRollback returns the value of the RollbackAnnotation that leaves the revision from, and returns to the revision to.
func FormatRollback(from, to string) string { return from + ":" + to }

// ParseRollback is the inverse of FormatRollback. to is empty if the value names no revision to return to.
func ParseRollback(value string) (from, to string) {
	from, to, _ = strings.Cut(value, ":")
	return from, to
}

// FindRevision returns the entry of status.revisions that a user names by its revision, or by the revision label of its pods.
func FindRevision(revisions []v1beta1.Revision, name string) (v1beta1.Revision, error) {
	i := slices.IndexFunc(revisions, func(r v1beta1.Revision) bool { return r.Revision == name || r.PodTemplateHash == name })
	if i < 0 {
		return v1beta1.Revision{}, fmt.Errorf("has no revision %.40q that has been stable: %s", name, describeChoices(revisions))
	}
	return revisions[i], nil
}

// GoodRevisions returns the good entries of status.revisions other than the revision except, the latest first.
func GoodRevisions(revisions []v1beta1.Revision, except string) []v1beta1.Revision {
	return slices.DeleteFunc(slices.Clone(revisions), func(r v1beta1.Revision) bool {
		return r.State != v1beta1.RevisionGood || r.Revision == except
	})
}

// RollbackTarget returns the revision to which a rollback returns, while the workload's template has the revision current.
// to is the revision that the user has named, or is empty. The text of an error continues a sentence that starts with the Rollout's name.
//
// Without to, the result is the latest good revision other than current. In mid-release and after an abort or a rollback,
// that is the stable revision, so a repeated rollback goes no further back.
// The same holds after a user has reverted the template to the revision that a rollback restored.
func RollbackTarget(status *v1beta1.RolloutStatus, current, to string) (v1beta1.Revision, error) {
	if to != "" {
		target, err := FindRevision(status.Revisions, to)
		if err == nil && target.State == v1beta1.RevisionFailed {
			err = fmt.Errorf("has aborted or rolled back revision %s, so it is not a good one: "+
				"to release it again, run slipway undo --to %[1]s", target.Revision)
		}
		return target, err
	}

	state, others := State(status.Release), GoodRevisions(status.Revisions, current)
	isReleasing := state.Phase == release.PhaseStepping || state.Phase == release.PhaseFinishing
	entry, err := FindRevision(status.Revisions, current)
	isGood := err == nil && entry.State == v1beta1.RevisionGood
	// replaced is the revision that was stable before the current one, if the current one is stable and no release is under way.
	var replaced v1beta1.Revision
	if state.Phase == release.PhaseIdle && len(status.Revisions) > 1 && status.Revisions[0].Revision == current {
		replaced = status.Revisions[1]
	}

	switch {
	case isGood && (state.Phase == release.PhaseReverting || state.Phase != release.PhaseIdle && state.IsRollback):
		return entry, nil // The Rollout is on its way back to this revision already.
	case isGood && replaced.State == v1beta1.RevisionFailed:
		return entry, nil
	case isGood && replaced.State == v1beta1.RevisionReverted:
		return v1beta1.Revision{}, fmt.Errorf("has already gone back from revision %s to %s: say which revision you want, with --to; %s",
			replaced.Revision, current, describeChoices(status.Revisions))
	case len(others) == 0 && isReleasing:
		return v1beta1.Revision{}, errors.New("has no good revision to return to: stop the release with slipway abort")
	case len(others) == 0:
		return v1beta1.Revision{}, fmt.Errorf("has no good revision before %s", current)
	case isGood && isReleasing && status.Revisions[0].Revision != current:
		return v1beta1.Revision{}, fmt.Errorf("is releasing the earlier revision %s in place of %s: "+
			"say which of them you want, with --to %[1]s or --to %[2]s", current, others[0].Revision)
	default:
		return others[0], nil
	}
}

func describeChoices(revisions []v1beta1.Revision) string {
	var names []string
	for _, entry := range revisions {
		if entry.State != v1beta1.RevisionFailed {
			names = append(names, entry.Revision)
		}
	}
	if len(names) == 0 {
		return "it has recorded no good revision yet"
	}
	return "you can choose " + strings.Join(names, ", ")
}
