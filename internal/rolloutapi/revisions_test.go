package rolloutapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
)

func TestRollbackTarget(t *testing.T) {
	for name, c := range map[string]struct {
		// revisions is status.revisions. A revision is good unless its name is followed by a colon and its state.
		revisions   string
		phase       release.Phase
		isRollback  bool
		current, to string
		// want is the revision, or a part of the error.
		want string
	}{
		"after a promotion":                       {revisions: "v2 v1", current: "v2", want: "v1"},
		"before the promotion is recorded":        {revisions: "v1", phase: release.PhaseFinishing, current: "v2", want: "v1"},
		"in mid-release":                          {revisions: "v2 v1", phase: release.PhaseStepping, current: "v3", want: "v2"},
		"after an abort":                          {revisions: "v2 v1", phase: release.PhaseAborted, current: "v3", want: "v2"},
		"for the second time":                     {revisions: "v2 v3:Failed v1", phase: release.PhaseAborted, current: "v3", want: "v2"},
		"during a revert":                         {revisions: "v2 v1", phase: release.PhaseReverting, current: "v2", want: "v2"},
		"past revisions that were taken back":     {revisions: "v5 v4:Failed v2", phase: release.PhaseAborted, current: "v5", want: "v2"},
		"after the template has followed":         {revisions: "v2 v3:Failed v1", current: "v2", want: "v2"},
		"after a revert":                          {revisions: "v2 v3:Reverted v1", current: "v2", want: "you can choose v2, v3, v1"},
		"to an older revision":                    {revisions: "v3 v2 v1", current: "v3", to: "v1", want: "v1"},
		"to the revision label of the pods":       {revisions: "v2 v1", current: "v2", to: "hash-v1", want: "v1"},
		"to a revision that was left by a revert": {revisions: "v1 v2:Reverted", current: "v1", to: "v2", want: "v2"},
		"to a failed revision":                    {revisions: "v1 v2:Failed", current: "v1", to: "v2", want: "slipway undo --to v2"},
		"to an unknown revision":                  {revisions: "v2 v1", current: "v2", to: "v9", want: "you can choose v2, v1"},
		"with only one revision":                  {revisions: "v1", current: "v1", want: "has no good revision before v1"},
		"in the first release of a broken one":    {phase: release.PhaseStepping, current: "v2", want: "slipway abort"},
		"during a return within the rollback window": {
			revisions: "v2 v1", phase: release.PhaseFinishing, isRollback: true, current: "v1", want: "v1",
		},
		"during a return in steps": {revisions: "v2 v1", phase: release.PhaseStepping, current: "v1", want: "with --to v1 or --to v2"},
	} {
		status := &v1beta1.RolloutStatus{Release: &v1beta1.ReleaseRecord{Phase: string(c.phase), IsRollback: c.isRollback}}
		for entry := range strings.FieldsSeq(c.revisions) {
			revision, state, _ := strings.Cut(entry+":Good", ":")
			state, _, _ = strings.Cut(state, ":")
			status.Revisions = append(status.Revisions,
				v1beta1.Revision{Revision: revision, PodTemplateHash: "hash-" + revision, State: v1beta1.RevisionState(state)})
		}

		target, err := RollbackTarget(status, c.current, c.to)
		wantsError := strings.Contains(c.want, " ")
		if wantsError && !strings.Contains(fmt.Sprint(err), c.want) || !wantsError && (err != nil || target.Revision != c.want) {
			t.Errorf("%s: got %q and the error %v, want %q", name, target.Revision, err, c.want)
		}
	}
}
