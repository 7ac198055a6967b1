package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/workload"
)

func promoteCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote NAME",
		Short: "Skip the remaining steps of a release, including their analysis, and update all pods",
	}
	return c.withRolloutArg(cmd, runPromote)
}

// runPromote skips a release's remaining steps. It sets the annotation slipway.dev/skip-steps on the workload, which Slipway's admission
// webhook takes as the request to skip.
func runPromote(cmd *cobra.Command, kube rolloutClient) error {
	ctx := cmd.Context()
	ro, err := kube.getSyncedRollout(cmd)
	if err != nil {
		return err
	}
	if rolloutctl.Phase(ro) != release.PhaseStepping {
		return rolloutctl.Refuse(ro, "has no steps to skip")
	}
	if rolloutctl.HasStalledReason(ro, v1beta1.ReasonRollbackNeeded) {
		return rolloutctl.Refuse(ro, "has a newer template waiting")
	}

	// Slipway's admission webhook takes any new value of the annotation as a request to skip. The current time is always a new value.
	var hadAnnotation bool
	pointer := "/metadata/annotations/" + strings.ReplaceAll(workload.SkipAnnotation, "/", "~1")
	obj, err := kube.patchWorkload(ctx, ro, func(obj client.Object) ([]jsonpatch.Operation, error) {
		hadAnnotation = obj.GetAnnotations()[workload.SkipAnnotation] != ""
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", pointer, time.Now().UTC().Format(time.RFC3339Nano))}, nil
	})
	if err != nil {
		return err
	}

	// The admission webhook has recorded the request in the workload's annotation slipway.dev/hold, so the skip annotation can be removed.
	// If the workload had the skip annotation before, the value that was just written stays. Restoring the user's value would be another
	// change, which the webhook would take for another request to skip.
	if hadAnnotation {
		cmd.PrintErrf("warning: the workload had the annotation %s: remove it from its manifest, or the next apply skips its steps too\n",
			workload.SkipAnnotation)
		err = kube.removeFieldOwnership(ctx, obj)
	} else {
		removeAnnotation := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, workload.SkipAnnotation)
		err = kube.Patch(ctx, obj, client.RawPatch(types.MergePatchType, removeAnnotation))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "rollout/%s: promoting revision %s\n", ro.Name, rolloutctl.Revision(ro))
	return nil
}
