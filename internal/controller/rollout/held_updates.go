package rollout

import (
	"context"
	"fmt"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// HeldUpdates is the Rollouts' part of the admission of a user's update to a held workload.
type HeldUpdates struct {
	Owners Owners
	// Live is a client without a cache.
	Live client.Client
	// Username is the user as which Slipway authenticates to the API server.
	Username string
	Clock    clock.PassiveClock
}

// Admit marks the Rollout's status as out of date if the update starts a release, and returns warnings for the user.
// It is a workload.Admission.BeforeHeldUpdate.
func (h HeldUpdates) Admit(ctx context.Context, update workload.HeldUpdate) ([]string, error) {
	if !update.StartsRelease && !workload.IsHelm(update.FieldManager) {
		return nil, nil
	}
	key := rolloutapi.WorkloadKey{Kind: update.Kind, NamespacedName: client.ObjectKeyFromObject(update.Old)}
	ro, err := h.Owners.first(ctx, key, func(*v1beta1.Rollout) bool { return true })
	if ro != nil && update.StartsRelease && !update.DryRun {
		err = markStatusOutdated(ctx, h.Live, ro, update.Old, h.Clock.Now())
	}

	var warnings []string
	switch {
	case err == nil:
	case update.StartsRelease && !workload.SameTemplate(update.Template, update.StableTemplate):
		return nil, fmt.Errorf("cannot tell the Rollout about this change, so try again: %w", err)
	default:
		// A return to the stable template is never refused.
		warnings = append(warnings, fmt.Sprintf("the Rollout's status may not describe this change yet, so use slipway wait: %.200s", err))
	}
	if ro != nil {
		warnings = append(warnings, helmWarnings(ro, update)...)
		warnings = append(warnings, failedRevisionWarnings(ro, update)...)
	}
	if update.StartsRelease {
		warnings = append(warnings, h.secretWarnings(ctx, update)...)
	}
	return warnings, nil
}

// failedRevisionWarnings tells the user if a write releases a revision that was rolled back, as a revert of the wrong commit does.
func failedRevisionWarnings(ro *v1beta1.Rollout, update workload.HeldUpdate) []string {
	entry, err := rolloutapi.FindRevision(ro.Status.Revisions, workload.TemplateDigest(update.Template))
	if !update.StartsRelease || err != nil || entry.State != v1beta1.RevisionFailed {
		return nil
	}
	return []string{fmt.Sprintf("revision %s has failed before, and this write releases it again: to stop that, run slipway abort %s -n %s",
		entry.Revision, ro.Name, ro.Namespace)}
}

// helmWarnings tells a user of Helm if --wait will not wait for the release that a write starts or continues.
// Helm skips a paused Deployment, and takes the other kinds for ready in any step, so it can only wait for a Rollout that it has applied.
func helmWarnings(ro *v1beta1.Rollout, update workload.HeldUpdate) []string {
	if !workload.IsHelm(update.FieldManager) {
		return nil
	}
	isInRelease := rolloutapi.IsInSameHelmRelease(ro, update.New)
	command := fmt.Sprintf("slipway wait %s -n %s", ro.Name, ro.Namespace)
	switch {
	case !isInRelease:
		return []string{fmt.Sprintf("Helm will not wait for this release, because Rollout %s is not in the chart: "+
			"run %s, or add the Rollout with Slipway's post-renderer", ro.Name, command)}
	case !update.UsesServerSideApply:
		return []string{"if this is Helm 3, it will not wait for this release, even with --wait: run " + command}
	default:
		return nil
	}
}

// secretWarnings names the Secrets that the stable pods need and the new template does not, if Slipway may not keep them.
func (h HeldUpdates) secretWarnings(ctx context.Context, update workload.HeldUpdate) []string {
	var dropped []podconfig.Key
	current := podconfig.References(update.Template)
	for _, ref := range podconfig.References(update.StableTemplate) {
		if key := podconfig.KeyOf(ref); key.Kind == podconfig.Secret && !podconfig.Contains(current, key) {
			dropped = append(dropped, key)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	namespace := update.Old.GetNamespace()
	if allowed, err := podconfig.MayKeep(ctx, h.Live, namespace, podconfig.Secret); allowed || err != nil {
		return nil
	}
	return []string{fmt.Sprintf("%s by the stable pods, which cannot start again if that is pruned. To let Slipway keep Secrets: "+
		"kubectl create rolebinding %[2]s -n %[3]s --clusterrole %[2]s --user %[4]s",
		describeObjects(dropped, "is still needed", "are still needed"), podconfig.SecretsRole, namespace, h.Username)}
}
