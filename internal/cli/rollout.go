package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
)

const (
	// statusSyncTimeout is how long a subcommand waits for the manager to bring a status up to date with the latest change.
	statusSyncTimeout = 5 * time.Second
	// statusSyncInterval is how often a subcommand reads an object while it waits for the manager to update that object's status.
	statusSyncInterval = 50 * time.Millisecond
)

var errRolloutNotFound = errors.New("there is no Rollout")

// rolloutClient is an apiClient for one Rollout.
type rolloutClient struct {
	*apiClient
	rolloutKey client.ObjectKey
}

// withRolloutArg makes cmd take the name of a Rollout as its only argument, with shell completion, and call run. It returns cmd.
func (c *cluster) withRolloutArg(cmd *cobra.Command, run func(*cobra.Command, rolloutClient) error) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || parseRolloutName(args[0]) == "" {
			return fmt.Errorf("name one Rollout: %s NAME", cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = c.completeRolloutNames
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kube, err := c.newClient()
		if err != nil {
			return err
		}
		return run(cmd, rolloutClient{apiClient: kube, rolloutKey: kube.key(parseRolloutName(args[0]))})
	}
	return cmd
}

// parseRolloutName returns the name from an argument that is either a plain name or in kubectl's form, such as rollout/web.
func parseRolloutName(arg string) string {
	if resource, name, found := strings.Cut(arg, "/"); found && strings.HasPrefix(strings.ToLower(resource), "rollout") {
		return name
	}
	return arg
}

// completeRolloutNames returns the names of the namespace's Rollouts for shell completion. After an error it returns no names.
func (c *cluster) completeRolloutNames(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var list v1beta1.RolloutList
	if kube, err := c.newClient(); err != nil || kube.List(cmd.Context(), &list, client.InNamespace(kube.namespace)) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}

	var names []cobra.Completion
	for _, ro := range list.Items {
		if strings.HasPrefix(ro.Name, prefix) {
			names = append(names, cobra.CompletionWithDesc(ro.Name, oneLine(ro.Status.Message)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// getRollout reads the Rollout. The error wraps errRolloutNotFound if the Rollout does not exist.
func (c rolloutClient) getRollout(ctx context.Context) (*v1beta1.Rollout, error) {
	var ro v1beta1.Rollout
	err := c.Get(ctx, c.rolloutKey, &ro)
	// A 404 with a metav1.Status body means that the Rollout does not exist.
	// A 404 without such a body means that the CRD is not installed, which explainError reports.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil, fmt.Errorf("%w %q in namespace %s: check the name, or choose the namespace with -n",
			errRolloutNotFound, c.rolloutKey.Name, c.rolloutKey.Namespace)
	}
	return &ro, c.explainError(err, "Rollouts")
}

// getSyncedRollout reads the Rollout once its status reflects every earlier write to the Rollout and to its workload.
// Without that wait, a subcommand that runs right after kubectl apply would act on the previous release.
// After statusSyncTimeout, getSyncedRollout prints a warning and returns the outdated Rollout.
func (c rolloutClient) getSyncedRollout(cmd *cobra.Command) (*v1beta1.Rollout, error) {
	ro, err := c.getRollout(cmd.Context())
	if err != nil {
		return nil, err
	}
	stored := c.readWorkloadMetadata(cmd, ro)

	deadline := time.Now().Add(statusSyncTimeout)
	for {
		ro, err = c.getRollout(cmd.Context())
		if err != nil {
			return nil, err
		}
		if isStatusSynced(ro, stored) {
			return ro, nil
		}
		if time.Now().After(deadline) {
			cmd.PrintErrln("warning: the status lags behind the latest change: is slipway manager running?")
			return ro, nil
		}
		time.Sleep(statusSyncInterval)
	}
}

// readWorkloadMetadata returns the metadata of the Rollout's workload, which is empty if the workload cannot be read.
// It returns no error, because "slipway abort" must work even if the workload cannot be read. It prints a warning instead, unless the
// workload does not exist, its kind is unknown, or the user may not read it.
func (c rolloutClient) readWorkloadMetadata(cmd *cobra.Command, ro *v1beta1.Rollout) metav1.Object {
	_, obj, err := c.getWorkload(cmd.Context(), ro)
	if err == nil {
		return obj
	}
	_, unsupportedKind := errors.AsType[rolloutctl.RefusedError](err)
	expected := unsupportedKind || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
	if !expected {
		cmd.PrintErrln("warning: the status may lag behind the workload, which could not be read: " + oneLine(err.Error()))
	}
	return &metav1.ObjectMeta{}
}

// isStatusSynced reports whether a manager has observed the Rollout's current spec and the given version of the workload.
func isStatusSynced(ro *v1beta1.Rollout, stored metav1.Object) bool {
	// Do not wait for a pending write that has not changed the workload, because the API server may have refused that write.
	pending := ro.Status.PendingWrite
	isWriteMissing := pending != nil && pending.ResourceVersion == stored.GetResourceVersion()
	if ro.Status.ObservedGeneration != ro.Generation && !isWriteMissing {
		return false
	}
	// While the Stalled condition has one of these reasons, the controller may never update observedWorkloadGeneration, so do not wait.
	// Invalid means that the spec is invalid. RollbackNeeded means that a newer template is waiting for the running release's rollback.
	if rolloutctl.HasStalledReason(ro, v1beta1.ReasonInvalid) || rolloutctl.HasStalledReason(ro, v1beta1.ReasonRollbackNeeded) {
		return true
	}
	progress := cmp.Or(ro.Status.Progress(), &v1beta1.CanaryStatus{})
	return progress.ObservedWorkloadGeneration >= stored.GetGeneration()
}
