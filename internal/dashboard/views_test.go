package dashboard

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	lifecycle "github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	policy "github.com/slipway-dev/slipway/api/policy/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

// fromYAML decodes YAML documents into one new object. Each document is merged over the result of the documents before it.
func fromYAML[T any](t *testing.T, documents ...string) *T {
	t.Helper()
	obj := new(T)
	for _, document := range documents {
		if err := yaml.UnmarshalStrict([]byte(document), obj); err != nil {
			t.Fatal(err)
		}
	}
	return obj
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// baseRollout is waiting for approval at step 2 of 3. Step 1 has a timed pause.
const baseRollout = `
metadata: {namespace: shop, name: web}
spec:
  workloadRef: {kind: Deployment, name: web}
  strategy:
    canary:
      trafficRoutings: [{service: web}]
      steps: [{replicas: 1, pause: {duration: 60}}, {replicas: 20%, traffic: 10%}, {replicas: 50%, traffic: 50%}]
status:
  phase: Progressing
  currentStepIndex: 2
  currentStepState: StepPaused
  canaryStatus: {canaryRevision: abc, currentStepState: StepPaused, podTemplateHash: new, stableRevision: old}
  release: {phase: Stepping, since: "2030-01-01T00:00:00.000000Z"}`

// Patches that put baseRollout in another state.
const (
	inTimedPause = `status: {currentStepIndex: 1}`
	inAnalysis   = `status: {currentStepState: StepMetricsAnalysis, canaryStatus: {currentStepState: StepMetricsAnalysis}}`
	aborted      = `status: {currentStepState: Aborted, canaryStatus: {currentStepState: Aborted}, release: {phase: Aborted}}`
	completed    = `status: {phase: Healthy, canaryStatus: {currentStepState: Completed}, release: {phase: ""}}`
)

// newRollout returns baseRollout with YAML patches merged over it.
func newRollout(t *testing.T, patches ...string) *v1beta1.Rollout {
	t.Helper()
	return fromYAML[v1beta1.Rollout](t, append([]string{baseRollout}, patches...)...)
}

func TestAReleaseShowsItsStateAndTheButtonsThatApply(t *testing.T) {
	runningStep2 := []severity{severityOK, severityActive, severityInactive}
	failedAtStep2 := []severity{severityOK, severityError, severityInactive}

	for name, tc := range map[string]struct {
		patches     []string
		wantState   badge
		wantSteps   []severity
		wantButtons []rolloutctl.Action
	}{
		"waiting for approval": {
			wantState:   attentionBadge("Needs approval"),
			wantSteps:   []severity{severityOK, severityAttention, severityInactive},
			wantButtons: []rolloutctl.Action{rolloutctl.Approve, rolloutctl.Abort},
		},
		"in a timed pause": {
			patches:     []string{inTimedPause},
			wantState:   activeBadge("Releasing"),
			wantSteps:   []severity{severityActive, severityInactive, severityInactive},
			wantButtons: []rolloutctl.Action{rolloutctl.Approve, rolloutctl.Abort},
		},
		"running its analysis": {
			patches:     []string{inAnalysis},
			wantState:   activeBadge("Releasing"),
			wantSteps:   runningStep2,
			wantButtons: []rolloutctl.Action{rolloutctl.Abort},
		},
		"paused by its spec": {
			patches:     []string{inAnalysis, `spec: {strategy: {paused: true}}`},
			wantState:   attentionBadge("Paused"),
			wantSteps:   runningStep2,
			wantButtons: []rolloutctl.Action{rolloutctl.Abort},
		},
		"stalled": {
			patches:     []string{inAnalysis, `status: {conditions: [{type: Stalled, status: "True"}]}`},
			wantState:   errorBadge("Stalled"),
			wantSteps:   failedAtStep2,
			wantButtons: []rolloutctl.Action{rolloutctl.Abort},
		},
		"paused by a failed analysis": {
			patches:     []string{inAnalysis, `status: {analysis: {failure: {action: Pause}}}`},
			wantState:   errorBadge("Analysis failed"),
			wantSteps:   failedAtStep2,
			wantButtons: []rolloutctl.Action{rolloutctl.Retry, rolloutctl.Overrule, rolloutctl.Abort},
		},
		"aborted": {
			patches:     []string{aborted},
			wantState:   errorBadge("Aborted"),
			wantSteps:   failedAtStep2,
			wantButtons: []rolloutctl.Action{rolloutctl.Retry},
		},
		"aborted and disabled": {
			patches:   []string{aborted, `spec: {disabled: true}`},
			wantState: errorBadge("Aborted"),
			wantSteps: failedAtStep2,
		},
		"completed": {
			patches:   []string{completed},
			wantState: okBadge("Healthy"),
			wantSteps: []severity{severityInactive, severityInactive, severityInactive},
		},
		"completed after an earlier revision": {
			patches:     []string{completed, `status: {revisions: [{revision: abc, state: Good}, {revision: before, state: Good}]}`},
			wantState:   okBadge("Healthy"),
			wantSteps:   []severity{severityInactive, severityInactive, severityInactive},
			wantButtons: []rolloutctl.Action{rolloutctl.Rollback},
		},
		"without a strategy": {
			patches:   []string{completed, `{spec: {strategy: {canary: null}}, status: {phase: ""}}`},
			wantState: notObservedBadge,
		},
	} {
		ro := newRollout(t, tc.patches...)
		row := buildReleaseRow(ro, false)
		assertEqual(t, name+": state", row.State, tc.wantState)
		assertEqual(t, name+": steps", mapSlice(row.Steps, func(step stepView) severity { return step.State.Severity }), tc.wantSteps)
		assertEqual(t, name+": buttons", mapSlice(row.Buttons, func(b commandButton) rolloutctl.Action { return b.Action }), tc.wantButtons)
		assertEqual(t, name+": buttons when read-only", len(buildReleaseRow(ro, true).Buttons), 0)
	}
}

func TestATimedPauseShowsItsEndAndTheNextStep(t *testing.T) {
	ro := newRollout(t, inTimedPause)
	step := buildStepViews(ro)[0]
	assertEqual(t, "the pause", step.Pause, "wait 1m")
	assertEqual(t, "the pause's end", step.PauseEnds.UTC(), time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC))
	assertEqual(t, "the approval dialog", buildCommandButtons(ro)[0].Detail, "Step 2 follows, with 20% of pods and 10% of requests.")
}

func TestTheMostUrgentReleasesAreListedFirst(t *testing.T) {
	rollouts := []*v1beta1.Rollout{newRollout(t, completed), newRollout(t, inTimedPause), newRollout(t), newRollout(t, aborted)}
	got := mapSlice(buildReleaseRows(rollouts, true), func(row releaseRow) severity { return row.State.Severity })
	assertEqual(t, "the order", got, []severity{severityError, severityAttention, severityActive, severityOK})
}

func newReadyPods(t *testing.T, hash string, count int) (pods []*corev1.Pod) {
	t.Helper()
	for range count {
		pods = append(pods, fromYAML[corev1.Pod](t,
			`metadata: {labels: {pod-template-hash: `+hash+`}}`, `status: {conditions: [{type: Ready, status: "True"}]}`))
	}
	return pods
}

func TestEachRevisionShowsItsPercentageOfTheRequests(t *testing.T) {
	type shown struct{ Role, Percent string }
	unknown := []shown{{Role: "Canary"}, {Role: "Stable"}}
	pods := append(newReadyPods(t, "new", 1), newReadyPods(t, "old", 3)...)

	for name, tc := range map[string]struct {
		patch string
		want  []shown
	}{
		"a weight": {
			patch: `status: {release: {traffic: {share: {weight: 10}}}}`,
			want:  []shown{{Role: "Canary", Percent: "10%"}, {Role: "Stable", Percent: "90%"}},
		},
		"a Service that is pinned to the stable pods": {
			patch: `status: {release: {traffic: {pinned: true}}}`,
			want:  []shown{{Role: "Canary", Percent: "0%"}, {Role: "Stable", Percent: "100%"}},
		},
		"no routing, so the ready pods decide": {
			patch: `{}`,
			want:  []shown{{Role: "Canary", Percent: "≈25%"}, {Role: "Stable", Percent: "≈75%"}},
		},
		"matches on a header": {
			patch: `status: {release: {traffic: {share: {weight: 10, matches: [{headers: [{name: a, value: b}]}]}}}}`,
			want:  unknown,
		},
		"a TrafficRouting": {patch: `spec: {strategy: {canary: {trafficRoutingRef: shared}}}`, want: unknown},
		"a finished release whose previous revision has no pods": {
			patch: `status: {release: {phase: ""}, canaryStatus: {stableRevision: gone}}`,
			want:  []shown{{Role: "Stable", Percent: "100%"}},
		},
	} {
		revisions := buildTrafficView(releaseObjects{rollout: newRollout(t, tc.patch), pods: pods}).Revisions
		got := mapSlice(revisions, func(view revisionView) shown { return shown{Role: view.Role, Percent: view.RequestPercent} })
		assertEqual(t, name, got, tc.want)
	}
}

func TestAFailingPodIsShownEvenWhenOtherPodsAreOmitted(t *testing.T) {
	crashing := fromYAML[corev1.Pod](t,
		`metadata: {labels: {pod-template-hash: new}}`,
		`status: {containerStatuses: [{restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]}`)
	pods := append(newReadyPods(t, "new", maxPodsShown+4), crashing)

	revision := buildRevisionView(releaseObjects{rollout: newRollout(t), pods: pods}, "Canary", "new")
	assertEqual(t, "the first pod", revision.Pods[0], podView{State: errorBadge("CrashLoopBackOff"), Restarts: 3})
	assertEqual(t, "shown pods", len(revision.Pods), maxPodsShown)
	assertEqual(t, "omitted pods", revision.OmittedPods, 5)
	assertEqual(t, "ready pods", revision.ReadyPods, maxPodsShown+4)
}

// checkWithValues returns a check that measured the values one minute apart, with three measurements in each step.
func checkWithValues(values ...slipway.Decimal) (check slipway.CheckStatus) {
	for i, value := range values {
		measurement := slipway.Measurement{Time: metav1.Unix(int64(60*i), 0), Step: int32(1 + i/3), Value: value}
		check.Measurements = append(check.Measurements, measurement)
	}
	return check
}

func lineLabels(lines []plotLine) []string {
	return mapSlice(lines, func(line plotLine) string { return line.Label })
}

func TestAComparisonIsPlottedInPercentWithGapsForMissingValues(t *testing.T) {
	check := checkWithValues("0.01", "0.02", "", "0.04", "0.03")
	check.Comparison = &slipway.Comparison{}
	check.Measurements[0].Stable = "0"
	check.Measurements[1].Stable = "0.01"

	p := buildPlot(check, nil)
	assertEqual(t, "the canary's line", p.CanaryPath, "M0 75L25 50M75 0L100 25")
	assertEqual(t, "the stable version's line", p.StablePath, "M0 100L25 75")
	assertEqual(t, "the ticks", lineLabels(p.Ticks), []string{"0%", "1%", "2%", "3%", "4%"})
	assertEqual(t, "the steps", p.StepStarts, []plotLine{{Position: 0, Label: "step 1"}, {Position: 62.5, Label: "step 2"}})
}

func TestThePlotsAxisIncludesTheThreshold(t *testing.T) {
	p := buildPlot(checkWithValues("99.9", "99.6"), &slipway.Threshold{Min: &slipway.Number{Value: 99}})
	assertEqual(t, "the ticks", lineLabels(p.Ticks), []string{"99", "99.5", "100"})
	assertEqual(t, "the limit", p.Limits, []plotLine{{Position: 100, Label: "min 99"}})
}

func TestExtremeValuesStayInsideThePlot(t *testing.T) {
	for _, values := range [][]slipway.Decimal{
		{"0"}, {"5", "5"}, {"-3"}, {""}, {"NaN", "+Inf"},
		{"1e308", "-1e308"}, {"1e299", "-1e299"}, {"5e-324", "0"}, {"1", "1.0000000000000002"},
	} {
		p := buildPlot(checkWithValues(values...), nil)
		if len(p.Ticks) < 2 || len(p.Ticks) > 7 {
			t.Errorf("%v: the ticks are %v", values, p.Ticks)
		}
		for _, point := range p.Points {
			yIsValid := point.CanaryY == nil || *point.CanaryY >= 0 && *point.CanaryY <= 100
			if math.IsNaN(point.X) || !yIsValid {
				t.Errorf("%v: the path is %s", values, p.CanaryPath)
			}
		}
	}
}

func TestABudgetsBadgeReflectsItsStatus(t *testing.T) {
	for status, want := range map[string]badge{
		`{totalReplicas: 10, desiredAvailable: 8, currentAvailable: 10, unavailableAllowed: 2}`: okBadge("2 may go down"),
		`{totalReplicas: 10, desiredAvailable: 8, currentAvailable: 8}`:                         inactiveBadge("None may go down"),
		`{totalReplicas: 10, desiredAvailable: 8, currentAvailable: 7}`:                         errorBadge("Below its minimum"),
		`{observedGeneration: 7}`: notObservedBadge,
	} {
		assertEqual(t, status, budgetBadge(fromYAML[policy.PodUnavailableBudget](t, "status: "+status)), want)
	}
}

func TestAnApplicationsBadgeReflectsItsStatus(t *testing.T) {
	for status, want := range map[string]badge{
		`{status: running}`: okBadge("Running"),
		`{status: rollingOut, rollingState: rolloutFailed}`:                       errorBadge("Rollout failed"),
		`{status: rendering, conditions: [{type: Parsed, status: "False"}]}`:      errorBadge("Not applied"),
		`{status: rollingOut, conditions: [{type: BatchPaused, status: "True"}]}`: attentionBadge("Paused"),
	} {
		assertEqual(t, status, applicationBadge(fromYAML[oam.Application](t, "status: "+status)), want)
	}

	stopped := fromYAML[oam.Application](t,
		`spec: {rolloutPlan: {batchPartition: 0}}`,
		`status: {rollingState: rollingInBatches, batchRollingState: batchReady, upgradedReplicas: 1, rolloutTargetSize: 6}`)
	assertEqual(t, "a plan that has stopped at its batchPartition", applicationBadge(stopped), attentionBadge("At batchPartition"))
}

func TestAnUpgradePlansBadgeReflectsItsStatus(t *testing.T) {
	for status, want := range map[string]badge{
		`{}`:                 notObservedBadge,
		`{phase: Running}`:   activeBadge("Running"),
		`{phase: Blocked}`:   errorBadge("Blocked"),
		`{phase: Succeeded}`: okBadge("Succeeded"),
	} {
		assertEqual(t, status, upgradeBadge(fromYAML[lifecycle.UpgradePlan](t, "status: "+status)), want)
	}
}
