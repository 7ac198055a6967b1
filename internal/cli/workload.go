package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/fieldowner"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/timers"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/kinds"
)

// allWorkloadKinds returns a workload.Driver for any kind of workload, including custom kinds.
// The subcommands accept every kind, because it is the manager's --filter-workload-type that restricts the kinds.
var allWorkloadKinds = kinds.Registry{Custom: true}

// requireWorkloadArg checks that a subcommand has exactly one argument, of the form KIND/NAME.
func requireWorkloadArg(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || strings.Count(args[0], "/") != 1 {
		return fmt.Errorf("name one workload: %s deployment/NAME", cmd.CommandPath())
	}
	return nil
}

// findDriver returns the workload.Driver for the KIND of a KIND/NAME argument, such as deployment or statefulset.apps.kruise.io.
// If Kubernetes and OpenKruise both have the kind, as with statefulset, a KIND without an API group means the Kubernetes kind.
func (c *apiClient) findDriver(kindArg string) (workload.Driver, error) {
	resource := schema.ParseGroupResource(strings.ToLower(kindArg))
	for _, driver := range kinds.Drivers {
		if kind := driver.Kind(); resource.Group == "" && strings.EqualFold(kind.Kind, strings.TrimSuffix(resource.Resource, "s")) {
			resource.Group = kind.Group
		}
	}

	if resource.Group != "" {
		kind, err := c.RESTMapper().KindFor(resource.WithVersion(""))
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		if driver := allWorkloadKinds.Driver(kind); driver != nil {
			return driver, nil
		}
	}
	return nil, fmt.Errorf("the cluster has no kind of workload %q: "+
		"use deployment, statefulset, daemonset, cloneset, or RESOURCE.GROUP", kindArg)
}

// getWorkload reads the workload that a Rollout's spec.workloadRef names.
func (c *apiClient) getWorkload(ctx context.Context, ro *v1beta1.Rollout) (workload.Driver, client.Object, error) {
	ref := ro.Spec.WorkloadRef
	driver := allWorkloadKinds.Driver(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if driver == nil {
		return nil, nil, rolloutctl.Refuse(ro, "does not name a supported kind of workload")
	}
	obj := driver.New()
	return driver, obj, c.Get(ctx, client.ObjectKey{Namespace: ro.Namespace, Name: ref.Name}, obj)
}

// patchWorkload sends a JSON patch to a Rollout's workload, and returns the patched workload. buildPatch computes the patch from the live
// workload. patchWorkload returns an error if the workload's pod template is not the revision that the Rollout's status describes.
func (c *apiClient) patchWorkload(
	ctx context.Context, ro *v1beta1.Rollout, buildPatch func(client.Object) ([]jsonpatch.Operation, error),
) (client.Object, error) {
	var patched client.Object
	// The API server returns Invalid when the patch's test of the generation fails.
	// Retry in that case, because the manager also writes to a held workload and so changes its generation.
	err := retry.OnError(retry.DefaultBackoff, apierrors.IsInvalid, func() error {
		driver, obj, err := c.getWorkload(ctx, ro)
		if err != nil {
			return err
		}
		// A different template is expected if the Stalled condition has the reason RollbackNeeded.
		// The status then describes an unfinished release, which must be rolled back before the workload's newer template can start.
		templateDiffers := workload.Revision(driver, obj) != rolloutctl.Revision(ro)
		if templateDiffers && !rolloutctl.HasStalledReason(ro, v1beta1.ReasonRollbackNeeded) {
			return rolloutctl.Refuse(ro, "has a status that does not describe the workload's current template: check it and try again")
		}

		operations, err := buildPatch(obj)
		if err != nil {
			return err
		}
		patched = obj
		return c.patchIfSpecUnchanged(ctx, obj, operations)
	})
	return patched, err
}

// patchIfSpecUnchanged sends a JSON patch, which fails if the live object's generation differs from that of obj.
func (c *apiClient) patchIfSpecUnchanged(ctx context.Context, obj client.Object, operations []jsonpatch.Operation) error {
	patch, err := json.Marshal(slices.Insert(operations, 0, jsonpatch.NewOperation("test", "/metadata/generation", obj.GetGeneration())))
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, client.RawPatch(types.JSONPatchType, patch))
}

// removeFieldOwnership removes the entries of the field manager "slipway-cli" from an object's managedFields.
// Otherwise the user's next server-side apply would conflict on the fields that a subcommand has written.
func (c *apiClient) removeFieldOwnership(ctx context.Context, obj client.Object) error {
	return retry.RetryOnConflict(timers.ConflictBackoff, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		before := obj.DeepCopyObject().(client.Object)
		fieldowner.RemoveManager(obj, fieldManager)
		return c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}
