package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/workload"
)

func historyCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List a Rollout's past and current releases, and the revisions that it can return to",
	}
	output := addOutputFlag(cmd, "table", "json", "yaml")
	return c.withRolloutArg(cmd, func(cmd *cobra.Command, kube rolloutClient) error { return runHistory(cmd, kube, output.value) })
}

func runHistory(cmd *cobra.Command, kube rolloutClient, format string) error {
	var list v1alpha1.RolloutHistoryList
	selector := client.MatchingLabels{v1beta1.RolloutNameLabel: workload.LabelValue(kube.rolloutKey.Name)}
	if err := kube.List(cmd.Context(), &list, client.InNamespace(kube.rolloutKey.Namespace), selector); err != nil {
		return kube.explainError(err, "RolloutHistories")
	}
	// RolloutHistories remain after their Rollout is deleted. So report a missing Rollout only if it has no RolloutHistories either.
	ro, err := kube.getRollout(cmd.Context())
	if err != nil && len(list.Items) == 0 {
		return err
	}

	rolloutctl.SortHistories(list.Items)

	if format != "table" {
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RolloutHistoryList"))
		return printAs(cmd.OutOrStdout(), format, list)
	}
	revisions := cmp.Or(ro, &v1beta1.Rollout{}).Status.Revisions
	if len(list.Items) == 0 && len(revisions) < 2 {
		cmd.PrintErrf("rollout/%s has had no release yet.\n", kube.rolloutKey.Name)
	}
	return printHistory(cmd.OutOrStdout(), list.Items, revisions)
}

// printHistory prints a table of the releases, and a table of the revisions that have been stable. Both have the oldest row first.
func printHistory(out io.Writer, histories []v1alpha1.RolloutHistory, revisions []v1beta1.Revision) error {
	t := newTable(out)
	if len(histories) > 0 {
		t.addRow("RELEASE", "STARTED", "TOOK", "OUTCOME", "NOTE")
	}
	for _, history := range histories {
		started := history.CreationTimestamp.UTC()
		took := "-"
		if end := history.Status.EndTime; end != nil {
			took = end.Sub(started).Round(time.Second).String()
		}
		outcome := cmp.Or(history.Status.Outcome, "under way")
		t.addRow(history.Labels[v1beta1.RolloutIDLabel], started.Format(time.RFC3339), took, outcome, rolloutctl.HistoryNote(&history))
	}

	// With a single revision, there is nothing to return to.
	if len(revisions) < 2 {
		return t.Flush()
	}
	if len(histories) > 0 {
		t.addRow()
	}
	t.addRow("REVISION", "STABLE UNTIL", "STATE", "IMAGES")
	for _, revision := range slices.Backward(revisions) {
		until := "now"
		if revision.StableUntil != nil {
			until = revision.StableUntil.UTC().Format(time.RFC3339)
		}
		t.addRow(revision.Revision, until, string(revision.State), strings.Join(revision.Images, ", "))
	}
	return t.Flush()
}
