package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

// The exit codes of the commands that wait, such as "slipway wait". Each exits with 0 on success and with 1 on any other error.
const (
	exitReleaseFailed = 2
	exitTimedOut      = 3
)

// A command that waits reads the Rollout often at first, so that it reports a quick result at once, and then less and less often.
const (
	minWaitPollInterval = 50 * time.Millisecond
	maxWaitPollInterval = 500 * time.Millisecond
)

func waitCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait until a release has finished, and report the result in the exit code",
		Long: `Wait until the workload's current revision, or the revision given with --revision, runs on all pods.

Exit codes:
  0  The revision runs on all pods, or the workload has 0 replicas and the release waits for it to be scaled up.
  1  The command itself failed, for example because the Rollout does not exist.
  2  The release was aborted, has stalled, or was replaced by another revision.
  3  The timeout expired.`,
		Example: "  kubectl apply -f web.yaml && slipway wait web --timeout 30m",
	}
	timeout := addTimeoutFlag(cmd)
	revision := cmd.Flags().String("revision", "",
		`The revision to wait for, as "slipway status" shows it (default: the workload's current revision)`)
	return c.withRolloutArg(cmd, func(cmd *cobra.Command, kube rolloutClient) error { return runWait(cmd, kube, *revision, *timeout) })
}

func addTimeoutFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("timeout", time.Hour, "How long to wait; 0 checks once and exits")
}

func validateTimeout(timeout time.Duration) error {
	if timeout < 0 {
		return fmt.Errorf("--timeout is %s: use a duration of 0 or more, such as 30m", timeout)
	}
	return nil
}

// runWait polls until the release of a revision has finished or failed, or the timeout expires.
// If revision is empty, it waits for the revision that the workload's pod template has at the first poll.
func runWait(cmd *cobra.Command, kube rolloutClient, revision string, timeout time.Duration) error {
	if err := validateTimeout(timeout); err != nil {
		return err
	}
	return waitForVerdict(cmd, timeout, "released", func(ctx context.Context) (string, rolloutctl.Verdict, error) {
		ro, workloadStatus, err := kube.observeRelease(ctx)
		revision = cmp.Or(revision, workloadStatus.Revision)
		subject := fmt.Sprintf("rollout/%s: revision %s", kube.rolloutKey.Name, revision)
		if err != nil {
			return subject, rolloutctl.Verdict{}, err
		}
		return subject, rolloutctl.EvaluateRelease(ro, workloadStatus, revision), nil
	})
}

// waitForVerdict calls poll until its verdict is final or the timeout expires, and turns the result into output and an exit code.
// subject starts the sentence that reports the result. goal ends the sentence that reports a timeout, as in "is not released".
func waitForVerdict(
	cmd *cobra.Command, timeout time.Duration, goal string, poll func(context.Context) (subject string, _ rolloutctl.Verdict, _ error),
) error {
	ctx, began := cmd.Context(), time.Now()
	var lastMessage string
	for firstPoll := true; ; firstPoll = false {
		subject, verdict, err := poll(ctx)
		isExpired := time.Since(began) > timeout
		if err != nil {
			if firstPoll || isPermanentError(err) || isExpired || ctx.Err() != nil {
				return err
			}
			// Keep polling after a temporary error, so that the wait survives a restart of the API server.
			verdict = rolloutctl.Verdict{State: rolloutctl.ReleaseRunning, Message: err.Error()}
		}

		switch {
		case verdict.State == rolloutctl.ReleaseFailed:
			return exitError{error: fmt.Errorf("%s %s", subject, verdict.Message), code: exitReleaseFailed}
		case verdict.State == rolloutctl.ReleaseFinished:
			_, err := fmt.Fprintln(cmd.OutOrStdout(), subject, verdict.Message)
			return err
		case isExpired:
			return exitError{error: fmt.Errorf("%s is not %s after %s: %s", subject, goal, timeout, verdict.Message), code: exitTimedOut}
		case verdict.Message != lastMessage:
			lastMessage = verdict.Message
			cmd.PrintErrln(oneLine(verdict.Message))
		}
		time.Sleep(min(minWaitPollInterval+time.Since(began)/50, maxWaitPollInterval))
	}
}

// isPermanentError reports whether polling again is pointless, because an object is gone or the credentials are rejected.
func isPermanentError(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, errRolloutNotFound) || apierrors.IsUnauthorized(err)
}

// observeRelease reads the Rollout and its workload, for rolloutctl.EvaluateRelease.
// It reads the Rollout twice: first to find the workload, and again after reading the workload. Otherwise the Rollout's status could
// describe a release that came before the workload's current template.
func (c rolloutClient) observeRelease(ctx context.Context) (*v1beta1.Rollout, rolloutctl.WorkloadStatus, error) {
	ro, err := c.getRollout(ctx)
	if err != nil {
		return nil, rolloutctl.WorkloadStatus{}, err
	}
	driver, obj, err := c.getWorkload(ctx, ro)
	if err != nil {
		return nil, rolloutctl.WorkloadStatus{}, err
	}
	workloadStatus, err := rolloutctl.NewWorkloadStatus(driver, obj)
	if err != nil {
		return nil, rolloutctl.WorkloadStatus{}, err
	}
	ro, err = c.getRollout(ctx)
	return ro, workloadStatus, err
}
