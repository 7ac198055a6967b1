package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/workload"
)

func undoCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Restore the workload's previous pod template",
		Long: `Restore the previous pod template in the workload of a Rollout. During a release and after an abort, this rolls back to
the stable revision without steps. Otherwise it starts a release of the revision before, which has steps unless a
ReleasePolicy's rollbackWindow lets it through. To go back at once, use "slipway rollback".

If a GitOps tool manages the workload, its next sync overwrites this change. Revert the commit, or use "slipway rollback".`,
	}
	to := cmd.Flags().String("to", "", `The revision whose template to restore, as "slipway history" lists it`)
	return c.withRolloutArg(cmd, func(cmd *cobra.Command, kube rolloutClient) error { return runUndo(cmd, kube, *to) })
}

func runUndo(cmd *cobra.Command, kube rolloutClient, to string) error {
	ctx := cmd.Context()
	ro, err := kube.getSyncedRollout(cmd)
	if err != nil {
		return err
	}
	if rolloutctl.Revision(ro) == "" || to == "" && rolloutctl.Phase(ro) == release.PhaseReverting {
		return rolloutctl.Refuse(ro, "has no release to undo")
	}

	var hash string
	var hasSteps bool
	obj, err := kube.patchWorkload(ctx, ro, func(obj client.Object) ([]jsonpatch.Operation, error) {
		var template json.RawMessage
		var err error
		hash, template, err = kube.findUndoTemplate(ctx, ro, obj, to)
		hasSteps = !workload.IsHeld(obj) || hash != ro.Status.Progress().StableRevision
		return workload.ReplaceTemplate(obj, template), err
	})
	if err != nil {
		return err
	}
	if err := kube.removeFieldOwnership(ctx, obj); err != nil {
		return err
	}

	fmt.Fprintf(cmd.OutOrStdout(), "rollout/%s: going back to the pods of %s\n", ro.Name, hash)
	if !hasSteps {
		return nil
	}
	ro, err = kube.getSyncedRollout(cmd)
	if err == nil && rolloutctl.Phase(ro) == release.PhaseStepping {
		cmd.PrintErrf("That is a release with steps (%s). To skip them, run slipway promote %s.\n", oneLine(ro.Status.Message), ro.Name)
	}
	return err
}

// findUndoTemplate returns the template that an undo restores, and the revision label of its pods.
// Unless to names a revision, that is the stable template of a held workload, and otherwise the latest earlier one that is good.
// Without a good one, it is the one that was reverted last.
func (c rolloutClient) findUndoTemplate(
	ctx context.Context, ro *v1beta1.Rollout, obj client.Object, to string,
) (hash string, template json.RawMessage, err error) {
	hold, err := workload.ReadHoldState(obj)
	if err != nil {
		return "", nil, err
	}
	if hold != nil && to == "" {
		template, err = hold.Stable.RawTemplate()
		return ro.Status.Progress().StableRevision, template, err
	}

	if to == "" {
		candidates := slices.DeleteFunc(slices.Clone(ro.Status.Revisions), func(r v1beta1.Revision) bool {
			return r.State == v1beta1.RevisionFailed || r.Revision == rolloutctl.Revision(ro)
		})
		if len(candidates) == 0 {
			return "", nil, rolloutctl.Refuse(ro, "has no release to undo")
		}
		to = append(rolloutapi.GoodRevisions(candidates, ""), candidates...)[0].Revision
	}
	target, err := rolloutapi.FindRevision(ro.Status.Revisions, to)
	if err != nil {
		return "", nil, rolloutctl.RefusedError{Name: ro.Name, Reason: err.Error()}
	}
	if target.Revision == rolloutctl.Revision(ro) {
		return "", nil, rolloutctl.Refuse(ro, "already has the template of revision "+target.Revision)
	}

	templates := workload.SavedTemplates{Driver: allWorkloadKinds.Driver(rolloutapi.WorkloadKind(ro)), Workload: obj}
	template, err = templates.Load(ctx, c, target.Revision, target.PodTemplateHash)
	if err == nil && template == nil {
		err = fmt.Errorf("the template of revision %s is no longer stored: apply its manifest again", target.Revision)
	}
	return target.PodTemplateHash, template, err
}
