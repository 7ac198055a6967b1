package rolloutctl

import (
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestTheVerdictOfARollback(t *testing.T) {
	const (
		stableV1 = "revisions: [{revision: v1, state: Good}, {revision: v2, state: Failed}]"
		stableV2 = "revisions: [{revision: v2, state: Good}, {revision: v1, state: Good}]"
		aborting = "release: {revision: v2, phase: Aborting}"
		aborted  = "release: {revision: v2, phase: Aborted}"
	)
	for name, tc := range map[string]struct {
		status []string
		want   ReleaseState
	}{
		"the pods are on their way": {status: []string{observedV2, stableV1, aborting}, want: ReleaseRunning},
		"the pods are back":         {status: []string{observedV2, stableV1, aborted}, want: ReleaseFinished},
		"the pods do not start": {
			status: []string{observedV2, stableV1, aborting, trueCondition("Stalled", v1beta1.ReasonDeadlineExceeded)},
			want:   ReleaseFailed,
		},
		"a ConfigMap has changed": {
			status: []string{observedV2, stableV1, aborted, trueCondition("Stalled", v1beta1.ReasonConfigNotRestored)},
			want:   ReleaseFailed,
		},
		"a revert has taken over": {
			status: []string{observedV1, stableV1, "release: {revision: v1, phase: Reverting}"}, want: ReleaseRunning,
		},
		"the revert has finished":   {status: []string{observedV1, stableV1, "release: {revision: v1}"}, want: ReleaseFinished},
		"a retry has taken over":    {status: []string{observedV2, stableV1, steppingV2}, want: ReleaseFailed},
		"another revision has come": {status: []string{observedV2, stableV2, aborted}, want: ReleaseFailed},
	} {
		if got := EvaluateRollback(rolloutWithStatus(t, tc.status), "v1"); got.State != tc.want {
			t.Errorf("%s: got %+v, want the state %v", name, got, tc.want)
		}
	}
}
