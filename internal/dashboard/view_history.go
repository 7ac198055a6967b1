package dashboard

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

// decisionView shows one decision that a user made about a release, such as an approval.
type decisionView struct {
	Text string
	Time time.Time
}

func buildDecisionView(decision v1beta1.UserDecision) decisionView {
	return decisionView{Text: rolloutctl.FormatDecision(decision), Time: decision.Time.Time}
}

// historyRow summarizes one RolloutHistory.
type historyRow struct {
	Rollout client.ObjectKey
	// Name is the name of the RolloutHistory object. ID is its rollout-id label, which the page shows as the release's name.
	Name, ID string
	Outcome  badge
	Started  time.Time
	// Duration is empty while the release is in progress.
	Duration string
	Note     string
	Images   []string
}

func buildHistoryRow(rollout client.ObjectKey, history *v1alpha1.RolloutHistory) historyRow {
	row := historyRow{
		Rollout: rollout,
		Name:    history.Name,
		ID:      history.Labels[v1beta1.RolloutIDLabel],
		Outcome: outcomeBadge(release.Outcome(history.Status.Outcome)),
		Started: history.CreationTimestamp.Time,
		Note:    rolloutctl.HistoryNote(history),
	}
	if end := history.Status.EndTime; end != nil {
		row.Duration = end.Sub(row.Started).Round(time.Second).String()
	}
	// A RolloutHistory stores the workload's spec only if the release ran to its end. Other releases are shown without images.
	var workloadSpec struct{ Template corev1.PodTemplateSpec }
	if json.Unmarshal(history.Spec.Workload.Data.Raw, &workloadSpec) == nil {
		row.Images = containerImages(&workloadSpec.Template.Spec)
	}
	return row
}

func outcomeBadge(outcome release.Outcome) badge {
	switch outcome {
	case "":
		return activeBadge("Under way")
	case release.OutcomeSucceeded:
		return okBadge("Succeeded")
	case release.OutcomeRolledBack:
		return inactiveBadge("Rolled back")
	case v1alpha1.OutcomeFailed:
		return errorBadge("Failed")
	default:
		return inactiveBadge(string(outcome))
	}
}

// pastReleaseView is the page of one RolloutHistory.
type pastReleaseView struct {
	historyRow
	// AnalysisFailed is true if the release's analysis failed. historyRow.Note then holds the failure's message.
	AnalysisFailed bool
	Decisions      []decisionView
	Analysis       analysisView
}

func buildPastReleaseView(rollout client.ObjectKey, history *v1alpha1.RolloutHistory) pastReleaseView {
	analysis := history.Status.Analysis
	return pastReleaseView{
		historyRow:     buildHistoryRow(rollout, history),
		AnalysisFailed: analysis != nil && analysis.Failure != nil,
		Decisions:      mapSlice(history.Status.Decisions, buildDecisionView),
		// Pass no ReleasePolicies, because their thresholds may have changed since the release. The plots then show no min or max line.
		Analysis: buildAnalysisView(analysis, nil),
	}
}
