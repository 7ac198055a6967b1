package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

func restartCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Replace the workload's pods with pods of the same revisions, without a release",
		Long: `Replace each of the workload's pods with a pod of the same revision, and wait until that is done.
The pod template does not change, so no release starts, and a release that is under way stays at its step.
Pods are replaced within the workload's maxSurge and maxUnavailable. If the Rollout has trafficRoutings, they are drained first.

To cancel a restart, remove the annotation slipway.dev/restart from the Rollout.

Exit codes:
  0  All pods were replaced.
  1  The restart was refused, or the command itself failed.
  2  The restart was cancelled, or left pods alone that cannot come back on the same revision.
  3  The timeout expired. The restart goes on.`,
	}
	timeout := addTimeoutFlag(cmd)
	return c.withRolloutArg(cmd, func(cmd *cobra.Command, kube rolloutClient) error { return runRestart(cmd, kube, *timeout) })
}

func runRestart(cmd *cobra.Command, kube rolloutClient, timeout time.Duration) error {
	if err := validateTimeout(timeout); err != nil {
		return err
	}
	ro, err := kube.getSyncedRollout(cmd)
	if err != nil {
		return err
	}
	if err := rolloutctl.RequestRestart(cmd.Context(), kube, ro, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}

	subject := "rollout/" + ro.Name + ": the restart"
	return waitForVerdict(cmd, timeout, "finished", func(ctx context.Context) (string, rolloutctl.Verdict, error) {
		current, err := kube.getRollout(ctx)
		if err != nil {
			return subject, rolloutctl.Verdict{}, err
		}
		return subject, rolloutctl.EvaluateRestart(current, &ro.Status), nil
	})
}
