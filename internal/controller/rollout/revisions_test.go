package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
	"github.com/slipway-dev/slipway/internal/analysis"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// parseRevisions returns status.revisions for a text such as "v2 v3:Failed v1". Each entry was replaced an hour before the one in front.
func parseRevisions(text string) []v1beta1.Revision {
	var revisions []v1beta1.Revision
	for i, field := range strings.Fields(text) {
		revision, state, _ := strings.Cut(field, ":")
		entry := newRevision(revision, revision, nil)
		entry.State = cmp.Or(v1beta1.RevisionState(state), entry.State)
		if i > 0 {
			entry.StableUntil = new(metav1.NewTime(testTime.Add(-time.Duration(i) * time.Hour)))
		}
		revisions = append(revisions, entry)
	}
	return revisions
}

func formatRevisions(revisions []v1beta1.Revision) string {
	var fields []string
	for _, entry := range revisions {
		fields = append(fields, strings.TrimSuffix(entry.Revision+":"+string(entry.State), ":Good"))
	}
	return strings.Join(fields, " ")
}

func TestWithStableRevision(t *testing.T) {
	for name, c := range map[string]struct {
		before, stable string
		isRollback     bool
		want           string
	}{
		"a new revision":                     {before: "v1", stable: "v2", want: "v2 v1"},
		"no change":                          {before: "v2 v1", stable: "v2", isRollback: true, want: "v2 v1"},
		"a revert":                           {before: "v3 v2 v1", stable: "v1", want: "v1 v3:Reverted v2:Reverted"},
		"a rollback":                         {before: "v3 v2 v1", stable: "v1", isRollback: true, want: "v1 v3:Failed v2:Reverted"},
		"a failed revision that is released": {before: "v1 v2:Failed", stable: "v2", want: "v2 v1"},
		"a full list keeps its good revisions": {
			before: "a b:Failed c d e f g h i j k", stable: "new", want: "new a c d e f g h i j k",
		},
		"or else its latest": {before: "a b c d e f g h i j k", stable: "new", want: "new a b c d e f g h i j"},
	} {
		got := withStableRevision(parseRevisions(c.before), newRevision(c.stable, c.stable, nil), c.isRollback, testTime)
		assertEqual(t, name, formatRevisions(got), c.want)
	}
}

func TestAfterAnyHistoryARepeatedRollbackGoesBackOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		status := &v1beta1.RolloutStatus{}
		var current string
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 15), 1, 30).Draw(t, "releases") {
			current = fmt.Sprint("v", n)
			status.Revisions = withStableRevision(status.Revisions, newRevision(current, current, nil), false, testTime)
		}
		first, err := rolloutapi.RollbackTarget(status, current, "")
		if err != nil {
			return
		}

		status.Release = &v1beta1.ReleaseRecord{Phase: string(release.PhaseAborted)}
		status.Revisions = withStableRevision(status.Revisions, newRevision(first.Revision, first.Revision, nil), true, testTime)
		second, err := rolloutapi.RollbackTarget(status, current, "")
		takenBack, _ := rolloutapi.FindRevision(status.Revisions, current)
		if err != nil || second.Revision != first.Revision || takenBack.State != v1beta1.RevisionFailed ||
			len(status.Revisions) > maxRevisions {
			t.Fatalf("went to %s and then to %s (%v), with %s", first.Revision, second.Revision, err, formatRevisions(status.Revisions))
		}
	})
}

func TestTheRollbackWindow(t *testing.T) {
	for name, c := range map[string]struct {
		// revisions is status.revisions. The stable revision is v3, and v2 is being released.
		revisions string
		windows   []*slipway.RollbackWindow
		edit      func(*workload.Snapshot)
		want      bool
	}{
		"no policy has one":      {revisions: "v3 v2", windows: []*slipway.RollbackWindow{nil}},
		"the revision before":    {revisions: "v3 v2", windows: []*slipway.RollbackWindow{nil, {Revisions: 1}}, want: true},
		"too many revisions ago": {revisions: "v3 v1 v2", windows: []*slipway.RollbackWindow{{Revisions: 1}}},
		"only good ones count":   {revisions: "v3 v1:Failed v2", windows: []*slipway.RollbackWindow{{Revisions: 1}}, want: true},
		"recent enough":          {revisions: "v3 v2", windows: []*slipway.RollbackWindow{{Revisions: 1, Duration: "61m"}}, want: true},
		"too long ago":           {revisions: "v3 v2", windows: []*slipway.RollbackWindow{{Revisions: 1, Duration: "59m"}}},
		"the stricter policy":    {revisions: "v3 v1 v2", windows: []*slipway.RollbackWindow{{Revisions: 5}, {Revisions: 1}}},
		"never stable":           {revisions: "v3 v1", windows: []*slipway.RollbackWindow{{Revisions: 5}}},
		"rolled back":            {revisions: "v3 v2:Failed", windows: []*slipway.RollbackWindow{{Revisions: 5}}},
		"reverted":               {revisions: "v3 v2:Reverted", windows: []*slipway.RollbackWindow{{Revisions: 5}}},
		"paused by a failed analysis": {
			revisions: "v3 v2", windows: []*slipway.RollbackWindow{{Revisions: 1}},
			edit: func(w *workload.Snapshot) { w.Hold.Failed = "v2" },
		},
		"the user has paused the workload": {
			revisions: "v3 v2", windows: []*slipway.RollbackWindow{{Revisions: 1}}, edit: func(w *workload.Snapshot) { w.Paused = true },
		},
	} {
		s := pausedSnapshot(t)
		s.rollout.Status.Revisions, s.observedWorkload.StableRevision = parseRevisions(c.revisions), "v3"
		var policies []*slipway.ReleasePolicy
		for _, window := range c.windows {
			policies = append(policies, &slipway.ReleasePolicy{Spec: slipway.PolicySpec{RollbackWindow: window}})
		}
		s.analysis = analysis.NewSession(policies, nil)
		if c.edit != nil {
			c.edit(&s.observedWorkload)
		}
		d := &decision{snapshot: s, workload: s.observedWorkload, now: testTime}
		assertEqual(t, name, d.isInRollbackWindow(), c.want)
	}
}

func TestAnAbortMarksAnEarlierRevisionAsFailed(t *testing.T) {
	s := pausedSnapshot(t)
	s.rollout.Status.Revisions = parseRevisions("v3 v2")
	s.observedWorkload.StableRevision, s.observedWorkload.StableHash = "v3", "v3"
	s.rollout.Annotations = map[string]string{v1beta1.AbortAnnotation: "v2"}
	assertEqual(t, "revisions", formatRevisions(mustDecide(t, s, testTime).status().Revisions), "v3 v2:Failed")
}

func TestReadRollbackRequest(t *testing.T) {
	idle := func(s *snapshot) { liftHold(s, release.PhaseIdle) }
	for name, c := range map[string]struct {
		// The workload's template has revision v2. While it is held, the stable revision is the first entry of revisions.
		revisions, annotation string
		edit                  func(*snapshot)
		wantTarget            string
		wantHold              bool
		wantRefusal           string
	}{
		"after a promotion":             {revisions: "v2 v1", annotation: "v2", edit: idle, wantTarget: "v1", wantHold: true},
		"to the revision that runs":     {revisions: "v2 v1", annotation: "v2:v2", edit: idle, wantTarget: "v2"},
		"in mid-release":                {revisions: "v1 v0", annotation: "v2", wantTarget: "v1"},
		"in mid-release, further back":  {revisions: "v1 v0", annotation: "v2:v0", wantTarget: "v0", wantHold: true},
		"for a template that has gone":  {revisions: "v1 v0", annotation: "v3:v0"},
		"to a revision that has failed": {revisions: "v1 v0:Failed", annotation: "v2:v0", wantRefusal: "not a good one"},
		"of a disabled Rollout": {
			revisions: "v2 v1", annotation: "v2", wantRefusal: "is disabled",
			edit: func(s *snapshot) {
				idle(s)
				s.rollout.Spec.Disabled = true
			},
		},
	} {
		s := pausedSnapshot(t)
		s.rollout.Annotations = map[string]string{v1beta1.RollbackAnnotation: c.annotation}
		s.rollout.Status.Revisions, s.observedWorkload.StableRevision = parseRevisions(c.revisions), "v1"
		if c.edit != nil {
			c.edit(&s)
		}
		got := s.readRollbackRequest()
		assertEqual(t, name+": target", got.target.Revision, c.wantTarget)
		assertEqual(t, name+": needsHold", got.needsHold, c.wantHold)
		assertEqual(t, name+": is refused", got.refusal != "", c.wantRefusal != "")
		assertContains(t, got.refusal, c.wantRefusal)
	}
}
