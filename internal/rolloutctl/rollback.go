package rolloutctl

import (
	"strings"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// NewRollback returns the Command that returns a Rollout to a revision, and that revision.
// If to is empty, the revision is the last good one. The error is a RefusedError.
func NewRollback(ro *v1beta1.Rollout, to string) (Command, v1beta1.Revision, error) {
	command := NewCommand(ro, Rollback)
	if command.Revision == "" {
		return command, v1beta1.Revision{}, Refuse(ro, "has no workload to roll back")
	}
	target, err := rolloutapi.RollbackTarget(&ro.Status, command.Revision, to)
	if err != nil {
		return command, target, RefusedError{Name: ro.Name, Reason: err.Error()}
	}
	command.To = target.Revision
	return command, target, nil
}

// FormatRevision describes an entry of status.revisions, such as "5f6d (example/web:v1)".
func FormatRevision(revision v1beta1.Revision) string {
	return revision.Revision + " (" + strings.Join(revision.Images, ", ") + ")"
}

// EvaluateRollback decides whether a rollback to a revision has finished, has failed or is still running. It does no I/O.
// The Rollout must have been read after a manager accepted the rollback. The verdict's subject is the revision.
func EvaluateRollback(ro *v1beta1.Rollout, revision string) Verdict {
	status, state := &ro.Status, rolloutapi.State(ro.Status.Release)
	isStable := len(status.Revisions) > 0 && status.Revisions[0].Revision == revision
	isTemplate := Revision(ro) == revision
	switch {
	case !isStable, !isTemplate && !state.Phase.IsAborted():
		return Verdict{State: ReleaseFailed, Message: "was not restored, since another change came first: " + status.Message}
	case HasStalledReason(ro, v1beta1.ReasonConfigNotRestored):
		return Verdict{State: ReleaseFailed, Message: "is not fully restored: " + status.Message}
	case state.Phase == release.PhaseAborted, state.Phase == release.PhaseIdle:
		return Verdict{State: ReleaseFinished, Message: runsOnAllPods}
	case HasStalledReason(ro, v1beta1.ReasonDeadlineExceeded):
		return Verdict{State: ReleaseFailed, Message: "was not restored: " + status.Message}
	default:
		return Verdict{State: ReleaseRunning, Message: status.Message}
	}
}
