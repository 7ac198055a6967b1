package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

func rollbackCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return requests and pods to the last good revision at once, even after a release has finished",
		Long: `Return requests and pods to the last good revision at once, and wait until they are there.
No step, pause, time window or check delays a rollback. During a release, the last good revision is the stable one.

The workload keeps its pod template, so a GitOps tool has nothing to sync back. Slipway keeps that template from being
rolled out until you apply another one or run "slipway retry". Running the command again goes no further back.

Exit codes:
  0  The revision runs on all pods.
  1  The rollback was refused, or the command itself failed.
  2  The rollback has stalled, was overtaken by another change, or could not bring back the revision's config.
  3  The timeout expired. The rollback goes on.`,
		Example: "  slipway rollback web\n  slipway history web\n  slipway rollback web --to 5f6d8c7b94",
	}
	to := cmd.Flags().String("to", "", `The revision to return to, as "slipway history" lists it (default: the last good revision)`)
	timeout := addTimeoutFlag(cmd)
	return c.withRolloutArg(cmd, func(cmd *cobra.Command, kube rolloutClient) error { return runRollback(cmd, kube, *to, *timeout) })
}

func runRollback(cmd *cobra.Command, kube rolloutClient, to string, timeout time.Duration) error {
	if err := validateTimeout(timeout); err != nil {
		return err
	}
	ro, err := kube.getSyncedRollout(cmd)
	if err != nil {
		return err
	}
	command, target, err := rolloutctl.NewRollback(ro, to)
	if err != nil {
		return err
	}
	if _, err := command.Send(cmd.Context(), kube, kube.rolloutKey); err != nil {
		return err
	}

	subject := "rollout/" + ro.Name + ": revision " + rolloutctl.FormatRevision(target)
	err = waitForVerdict(cmd, timeout, "restored", func(ctx context.Context) (string, rolloutctl.Verdict, error) {
		current, err := kube.getRollout(ctx)
		if err != nil {
			return subject, rolloutctl.Verdict{}, err
		}
		return subject, rolloutctl.EvaluateRollback(current, target.Revision), nil
	})
	if err != nil {
		return err
	}

	wasThere, earlier := restsOn(ro, target.Revision), rolloutapi.GoodRevisions(ro.Status.Revisions, target.Revision)
	switch {
	case wasThere && len(earlier) > 0:
		cmd.PrintErrf("No pod had to change. To go further back, add --to %s.\n", rolloutctl.FormatRevision(earlier[0]))
	case wasThere:
		cmd.PrintErrln("No pod had to change.")
	case command.Revision != target.Revision:
		cmd.PrintErrf("The workload's manifest still has revision %s: revert it, or apply a fix.\n", command.Revision)
	}
	return nil
}

// restsOn reports whether all of a Rollout's pods are meant to run a revision, and no release is changing that.
func restsOn(ro *v1beta1.Rollout, revision string) bool {
	phase := rolloutctl.Phase(ro)
	isResting := phase == release.PhaseAborted || phase == release.PhaseIdle && rolloutctl.Revision(ro) == revision
	return isResting && ro.Status.Revisions[0].Revision == revision
}
