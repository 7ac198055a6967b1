package rolloutctl

import (
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestTheVerdictOfARestart(t *testing.T) {
	const earlier = "restart: {request: earlier, outcome: Completed}"
	before := rolloutWithStatus(t, []string{earlier}).Status
	for name, tc := range map[string]struct {
		annotation, status string
		want               ReleaseState
	}{
		"not yet seen": {annotation: "mine", status: earlier, want: ReleaseRunning},
		"under way":    {annotation: "mine", status: "restart: {request: mine}", want: ReleaseRunning},
		"completed":    {annotation: "mine", status: "restart: {request: mine, outcome: Completed}", want: ReleaseFinished},
		"a later request has completed": {
			annotation: "next", status: "restart: {request: next, outcome: Completed}", want: ReleaseFinished,
		},
		"cancelled":                 {status: "restart: {request: mine, outcome: Cancelled}", want: ReleaseFailed},
		"cancelled before it began": {status: earlier, want: ReleaseFailed},
		"some pods were left alone": {
			annotation: "mine",
			status:     "restart: {request: mine, outcome: Completed, skipped: left 2 old pods alone}",
			want:       ReleaseFailed,
		},
	} {
		ro := rolloutWithStatus(t, []string{tc.status})
		ro.Annotations = map[string]string{v1beta1.RestartAnnotation: tc.annotation}
		if got := EvaluateRestart(ro, &before); got.State != tc.want {
			t.Errorf("%s: got %+v, want the state %v", name, got, tc.want)
		}
	}
}
