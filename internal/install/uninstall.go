package install

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lifecycle "github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/controller/budget"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/timers"
	"github.com/slipway-dev/slipway/internal/traffic"
	"github.com/slipway-dev/slipway/internal/traffic/overlay"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/kinds"
)

// WaitForReleases waits until no release is under way.
func (in Installer) WaitForReleases(ctx context.Context) error {
	return in.waitFor(ctx, func(ctx context.Context) (string, error) {
		inventory, err := in.ReadInventory(ctx)
		if err != nil {
			return "", err
		}
		// A release that is aborted during the wait would never end, so each poll fails if it finds an aborted release.
		return inventory.Releases.String(), PolicyWait.CheckApplicable(inventory.Releases, false)
	})
}

// Uninstall stops the managers, undoes Slipway's changes to users' workloads and routes, and deletes Slipway's objects.
// It keeps the CRDs, the users' objects, and the ValidatingAdmissionPolicies that protect the annotation naming an object's author.
// It is safe to call again after a failure.
//
// If releases are under way, it goes ahead only with the policy hand-back. For the other policies, the caller must end the releases first.
func (in Installer) Uninstall(ctx context.Context, policy UninstallPolicy, ship bool) error {
	restartManagers, err := in.stopManagers(ctx)
	if err == nil {
		err = in.relinquishAll(ctx, policy, ship)
	}
	if err != nil {
		return errors.Join(err, restartManagers(context.WithoutCancel(ctx)))
	}

	if err := in.deleteManagerObjects(ctx); err != nil {
		return err
	}
	for _, module := range manager.Modules {
		if err := in.detachCRDs(ctx, module); err != nil {
			return err
		}
	}

	cordoned, err := in.listMetadata(ctx, corev1.SchemeGroupVersion.WithKind("Node"), client.HasLabels{lifecycle.PlanNameLabel})
	for _, node := range cordoned {
		in.Printf("An upgrade that failed has left node %s cordoned: check the node, and run kubectl uncordon.", node.Name)
	}
	// In the chart's uninstall hook, Helm deletes the chart's objects afterwards.
	if err != nil || in.UsesManagerRoles {
		return err
	}
	return in.prune(ctx, nil)
}

// stopManagers scales the managers' Deployment to 0, and waits until its pods have ended.
// The returned function scales the Deployment up again. It is never nil, even if there is an error.
func (in Installer) stopManagers(ctx context.Context) (restart func(context.Context) error, err error) {
	d, err := in.getManagerDeployment(ctx)
	if d == nil {
		return func(context.Context) error { return nil }, errors.Join(err, in.checkNoLocalManager(ctx))
	}

	restart = func(ctx context.Context) error { return in.scaleManagers(ctx, *d.Spec.Replicas) }
	if err := in.scaleManagers(ctx, 0); err != nil {
		return restart, fmt.Errorf("stopping the managers: %w", err)
	}
	return restart, in.waitFor(ctx, func(ctx context.Context) (string, error) {
		pods, err := in.listManagerPods(ctx)
		if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !workload.HasEnded(&pod) }) {
			return "the managers to stop", nil
		}
		return "", err
	})
}

func (in Installer) scaleManagers(ctx context.Context, replicas int32) error {
	d := &appsv1.Deployment{ObjectMeta: in.objectMeta(manager.Name)}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	return in.SubResource("scale").Patch(ctx, d, patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
}

// checkNoLocalManager returns an error if a manager that has no Deployment, such as one with --local, still answers webhook calls.
func (in Installer) checkNoLocalManager(ctx context.Context) error {
	installation, _, err := manager.ReadInstallation(ctx, in)
	if installation == nil || len(installation.Modules) == 0 {
		return err
	}

	err = installation.Probe(ctx, in, installation.Modules[0])
	_, isConnectionError := errors.AsType[*url.Error](err)
	switch {
	case err == nil:
		return fmt.Errorf("a manager still runs outside Deployment %s, and would put its webhooks back: stop it, and run this again",
			manager.Name)
	case isConnectionError, apierrors.IsTooManyRequests(err), apierrors.IsUnexpectedServerError(err) && !apierrors.IsNotFound(err):
		// These errors occur before the API server calls any webhook, so they do not show that the manager has stopped.
		return fmt.Errorf("finding out whether a manager still runs: %w", err)
	default:
		return nil
	}
}

// relinquishAll removes every overlay from Services and routes, and lifts every hold from workloads. The caller must first stop
// the managers. Their webhook is what starts a hold, so no new release can then begin after the inventory has been read.
func (in Installer) relinquishAll(ctx context.Context, policy UninstallPolicy, ship bool) error {
	inventory, err := in.ReadInventory(ctx)
	if err != nil {
		return err
	}
	if policy != PolicyRelinquish {
		policy = PolicyRefuse // The caller has ended the releases that it knew of, so any release in the inventory started since.
	}
	if err := policy.CheckApplicable(inventory.Releases, ship); err != nil {
		return err
	}

	// The routes are restored first, because they may lead to canary pods that are deleted when a hold is lifted.
	routers := traffic.Clients{Client: in.Client, WithoutWebhook: true}
	for _, r := range inventory.Releases {
		err := retry.RetryOnConflict(timers.ConflictBackoff, func() error {
			return routers.RestoreAll(ctx, in, inventory.overlaidKinds, r.Namespace, overlay.Owner{Kind: r.Kind, Name: r.Name})
		})
		if err != nil {
			return fmt.Errorf("restoring the routes of %s: %w", r, err)
		}
	}
	for _, ref := range inventory.workloads {
		if err := in.liftHold(ctx, ref, ship); err != nil {
			return fmt.Errorf("lifting the hold of %s %s: %w", ref.driver.Kind().Kind, ref.key, err)
		}
	}

	for _, app := range inventory.scalingApplications {
		in.Printf("Application %s has not reached its targetSize: scale its workloads yourself.", app)
	}
	in.Printf("Workloads returned to your control: %d.", len(inventory.workloads))
	return nil
}

func (in Installer) liftHold(ctx context.Context, ref workloadRef, ship bool) error {
	return retry.RetryOnConflict(timers.ConflictBackoff, func() error {
		obj := ref.driver.New()
		if err := in.Get(ctx, ref.key, obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		if _, err := workload.ReleaseHold(ctx, in, ref.driver, obj, ship); err != nil {
			return client.IgnoreNotFound(err)
		}
		return podconfig.Relinquish(ctx, workload.Clients{Client: in.Client, Live: in.Client}, ref.driver, obj)
	})
}

// deleteManagerObjects deletes what the managers created at run time: the ValidatingAdmissionPolicies that protect held workloads,
// the webhook configurations, the certificates' Secret and the leader election Lease.
func (in Installer) deleteManagerObjects(ctx context.Context) error {
	objects := append(kinds.AdmissionPolicies(),
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: budget.WebhookConfiguration}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manager.WebhookConfiguration}},
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manager.WebhookConfiguration}},
		&corev1.Secret{ObjectMeta: in.objectMeta(manager.WebhookService)},
		&coordinationv1.Lease{ObjectMeta: in.objectMeta(manager.Name)},
	)
	for _, obj := range objects {
		if err := in.Delete(ctx, obj); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", obj.GetName(), err)
		}
	}
	return nil
}

// detachCRDs calls detachCRD for each CRD of a module, unless another project's installation, such as KubeVela, owns those CRDs.
func (in Installer) detachCRDs(ctx context.Context, module string) error {
	conflict, err := manager.CRDConflict(ctx, in, module)
	if in.ignoreAbsent(err) != nil || conflict != "" {
		return err
	}
	crds, err := manager.CRDs(module)
	for _, crd := range crds {
		err = errors.Join(err, in.detachCRD(ctx, crd.Name))
	}
	return err
}

// detachCRD makes sure that the objects of a CRD can be read and deleted without a manager. It removes the conversion webhook from the CRD
// and Slipway's finalizers from the objects. It does nothing if Slipway did not install the CRD.
func (in Installer) detachCRD(ctx context.Context, name string) error {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := in.Get(ctx, client.ObjectKey{Name: name}, crd); err != nil || crd.Labels[manager.ManagedByLabel] != manager.Name {
		return in.ignoreAbsent(err)
	}
	storageVersion, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return err
	}

	if len(crd.Spec.Versions) > 1 {
		if err := in.removeConversion(ctx, crd); err != nil {
			return err
		}
	}
	kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: storageVersion, Kind: crd.Spec.Names.Kind}
	return retry.RetryOnConflict(timers.ConflictBackoff, func() error { return in.removeFinalizers(ctx, kind) })
}

// removeConversion makes a CRD serve only its storage version, which needs no conversion webhook.
// If objects may be stored in another version, it changes nothing and warns the user.
func (in Installer) removeConversion(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if len(crd.Status.StoredVersions) > 1 {
		in.Printf("CRD %s may have objects stored in an older version, which cannot be read until a converter is back.", crd.Name)
		return nil
	}

	before := client.MergeFrom(crd.DeepCopy())
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	for i := range crd.Spec.Versions {
		crd.Spec.Versions[i].Served = crd.Spec.Versions[i].Storage
	}
	// The patch uses the same field manager as slipway manager. If any other field manager owned spec.versions,
	// a later installation of Slipway would take the CRD for another project's.
	if err := in.Patch(ctx, crd, before, client.FieldOwner(workload.FieldManager)); err != nil {
		return fmt.Errorf("removing the converter of CRD %s: %w", crd.Name, err)
	}
	return nil
}

// removeFinalizers removes Slipway's finalizers from all objects of a kind.
func (in Installer) removeFinalizers(ctx context.Context, kind schema.GroupVersionKind) error {
	objects, err := in.listMetadata(ctx, kind)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if !slices.ContainsFunc(obj.Finalizers, isOwnFinalizer) {
			continue
		}
		before := client.MergeFromWithOptions(obj.DeepCopy(), client.MergeFromWithOptimisticLock{})
		obj.Finalizers = slices.DeleteFunc(obj.Finalizers, isOwnFinalizer)
		if err := in.Patch(ctx, &obj, before); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the finalizer of %s %s/%s: %w", obj.Kind, obj.Namespace, obj.Name, err)
		}
	}
	return nil
}

func isOwnFinalizer(name string) bool {
	return strings.HasPrefix(name, v1alpha1.AttachmentFinalizerPrefix) ||
		slices.Contains([]string{v1beta1.Finalizer, v1alpha1.TrafficRoutingFinalizer, oam.Finalizer, lifecycle.Finalizer}, name)
}
