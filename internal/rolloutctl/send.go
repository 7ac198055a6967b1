package rolloutctl

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/timers"
)

const (
	// managerTimeout is how long Send waits for a manager to process a command.
	managerTimeout = 20 * time.Second
	pollInterval   = 50 * time.Millisecond
)

// commandAnnotations maps each action to the Rollout annotation that requests it. The manager removes the annotation once it
// has processed the command. Approve has no annotation, because an approval is written to the Rollout's status.
var commandAnnotations = map[Action]string{
	Overrule: v1beta1.OverruleAnnotation,
	Abort:    v1beta1.AbortAnnotation,
	Rollback: v1beta1.RollbackAnnotation,
	Retry:    v1beta1.RetryAnnotation,
	Ship:     v1beta1.RetryAnnotation,
}

// Send validates the command against the live Rollout and writes it. Except for an approval, Send then waits until a manager
// has processed the command. The result is a phrase for the user, such as "aborting revision 5f6d".
func (c Command) Send(ctx context.Context, kube client.Client, key client.ObjectKey) (result string, err error) {
	var ro *v1beta1.Rollout
	err = retry.RetryOnConflict(timers.ConflictBackoff, func() error {
		ro = &v1beta1.Rollout{}
		if err := kube.Get(ctx, key, ro); err != nil {
			return err
		}
		if err := c.Validate(ro); err != nil {
			return err
		}
		return c.write(ctx, kube, ro)
	})
	if err != nil {
		return "", err
	}

	// Do not poll a Rollout that is being deleted, because it may disappear as soon as the manager has processed the command.
	if c.Action != Approve && (ro.DeletionTimestamp == nil || c.Action == Rollback) {
		if err := c.waitUntilProcessed(ctx, kube, key); err != nil {
			return "", err
		}
	}
	return c.describeResult(ro), nil
}

func (c Command) write(ctx context.Context, kube client.Client, ro *v1beta1.Rollout) error {
	if c.Action == Approve {
		return ApproveStep(ctx, kube, ro)
	}

	// The annotation's value names only the revision. The optimistic lock makes the patch fail if the step has changed since
	// Validate. A command that applies at any step needs no lock.
	patch := client.MergeFromWithOptions(ro, client.MergeFromWithOptimisticLock{})
	if c.appliesAtAnyStep() {
		patch = client.MergeFrom(ro)
	}
	value := c.Revision
	if c.Action == Rollback {
		value = rolloutapi.FormatRollback(c.Revision, c.To)
	}
	annotated := ro.DeepCopy()
	metav1.SetMetaDataAnnotation(&annotated.ObjectMeta, commandAnnotations[c.Action], value)
	return kube.Patch(ctx, annotated, patch)
}

// waitUntilProcessed polls the Rollout until a manager has removed the command's annotation, for at most managerTimeout.
func (c Command) waitUntilProcessed(ctx context.Context, kube client.Reader, key client.ObjectKey) error {
	deadline := time.Now().Add(managerTimeout)
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		var ro v1beta1.Rollout
		if err := kube.Get(ctx, key, &ro); err != nil {
			return false, err
		}

		if ro.Annotations[commandAnnotations[c.Action]] == "" {
			return true, c.checkTookEffect(&ro)
		}
		if time.Now().Before(deadline) {
			return false, nil
		}
		var lastAttempt string
		if c.Action == Rollback && ro.Status.RollbackRefusal != "" {
			lastAttempt = " At the last attempt, the Rollout " + ro.Status.RollbackRefusal
		}
		return false, fmt.Errorf("rollout/%s: the request is stored, but no manager has acted on it yet: "+
			"is slipway manager running?%s", ro.Name, lastAttempt)
	})
}

// checkTookEffect returns a RefusedError if the manager has removed the command's annotation without acting on it.
func (c Command) checkTookEffect(ro *v1beta1.Rollout) error {
	isSameRevision := Revision(ro) == c.Revision
	switch {
	case c.Action == Rollback && isSameRevision && ro.Status.RollbackRefusal != "":
		return RefusedError{Name: ro.Name, Reason: ro.Status.RollbackRefusal}
	case c.Action == Rollback && len(ro.Status.Revisions) > 0 && ro.Status.Revisions[0].Revision == c.To:
		return nil // This also covers a revert of the manifest at the same moment.
	case !isSameRevision, c.Action == Abort && !IsAborted(ro):
		return Refuse(ro, "moved on before the request arrived")
	default:
		return nil
	}
}

// describeResult returns the phrase that Send reports. The argument is the Rollout as it was before the command was written.
func (c Command) describeResult(before *v1beta1.Rollout) string {
	revision := "revision " + c.Revision
	switch {
	case c.Action == Approve:
		return fmt.Sprintf("approved step %d of %s", c.Step, revision)
	case c.Action == Overrule:
		return "overruling the analysis of " + revision
	case c.Action == Abort:
		return "aborting " + revision
	case c.Action == Rollback:
		return "rolling " + revision + " back"
	case c.Action == Ship:
		return "shipping " + revision
	case before.Status.Analysis.IsPausedByFailure():
		return "restarting the analysis of " + revision
	default:
		return "retrying " + revision
	}
}
