package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/podstatus"
)

const nameLabel, pollTime = "app.kubernetes.io/name", 200 * time.Millisecond

// Site is Slipway's place in a cluster. The client must have no cache.
type Site struct {
	client.Client
	Namespace string
	// Say tells the user of progress.
	Say func(format string, args ...any)
	// Limited is set under the manager's own roles, which cannot see the kinds of modules that are off.
	Limited bool
}

func (s Site) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

// deployment returns that of the managers, or nil.
func (s Site) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: s.named(manager.Name)}
	if err := s.Get(ctx, client.ObjectKeyFromObject(d), d); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return d, nil
}

// HelmRelease returns the name of the Helm release that owns the installation, if one does.
func (s Site) HelmRelease(ctx context.Context) (string, error) {
	d, err := s.deployment(ctx)
	if d == nil {
		return "", err
	}
	return d.Annotations["meta.helm.sh/release-name"], nil
}

// Remains reports whether the managers' Deployment is there, and not on its way out.
func (s Site) Remains(ctx context.Context) (bool, error) {
	d, err := s.deployment(ctx)
	return d != nil && d.DeletionTimestamp == nil, err
}

// Install applies what Render returned, waits until it works, and then removes the roles that it no longer has.
func (s Site) Install(ctx context.Context, objects []*unstructured.Unstructured) error {
	release, err := s.HelmRelease(ctx)
	in, _, installedErr := manager.Installed(ctx, s)
	switch err := errors.Join(err, installedErr); {
	case err != nil:
		return err
	case release != "":
		return fmt.Errorf("this installation is Helm's: change it with helm upgrade %s -n %s", release, s.Namespace)
	case in != nil && in.Namespace != s.Namespace:
		return fmt.Errorf("the cluster has Slipway in namespace %s, and can have only one: add -n %[1]s, or run slipway uninstall first", in.Namespace)
	}
	for _, obj := range objects {
		if err := s.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	s.Say("Applied %d objects for namespace %s.", len(objects), s.Namespace)
	if err := s.await(ctx, s.starting); err != nil {
		return err
	}
	return s.prune(ctx, objects)
}

// await polls until nothing is awaited, and says what is whenever that changes.
func (s Site) await(ctx context.Context, awaited func(context.Context) (string, error)) error {
	for said := "the cluster"; ; time.Sleep(pollTime) {
		switch what, err := awaited(ctx); {
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("--timeout is over, and it still waits for %s", said)
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted while waiting for %s", said)
		case err != nil || what == "":
			return err
		case what != said:
			said = what
			s.Say("Waiting for %s.", what)
		}
	}
}

func (s Site) pods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := s.List(ctx, &pods, client.InNamespace(s.Namespace), client.MatchingLabels{nameLabel: manager.Name, "app.kubernetes.io/component": "manager"})
	return pods.Items, err
}

// starting says what keeps the managers from working.
func (s Site) starting(ctx context.Context) (string, error) {
	d, err := s.deployment(ctx)
	pods, podsErr := s.pods(ctx)
	if err := errors.Join(err, podsErr); err != nil || d == nil {
		return "Deployment " + manager.Name, err
	}
	if what := unready(d, pods); what != "" {
		return what, nil
	}
	in, _, err := manager.Installed(ctx, s)
	if in == nil {
		return "the managers to register", err
	}
	for _, module := range in.Modules {
		if err := in.Probe(ctx, s, module); err != nil {
			return fmt.Sprintf("the API server to reach the webhooks (%v)", err), nil
		}
	}
	return "", nil
}

// unready says why a Deployment of managers is not rolled out.
func unready(d *appsv1.Deployment, pods []corev1.Pod) string {
	want, status := *d.Spec.Replicas, d.Status
	if status.ObservedGeneration == d.Generation && status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want {
		return ""
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "the managers, whose pods are refused: " + c.Message
		}
	}
	for _, pod := range pods {
		if why := trouble(&pod); why != "" && pod.DeletionTimestamp == nil {
			return "the managers: " + why
		}
	}
	return "the managers"
}

func trouble(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "no node takes a pod: " + c.Message
		}
	}
	switch problem := podstatus.FirstObstacle(pod); {
	case problem == nil:
	case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, problem.Reason):
		return fmt.Sprintf("image %s cannot be pulled: build and push it with make push, and set image.repository and image.tag", problem.Image)
	case problem.Exit != nil:
		exit := problem.Exit
		return fmt.Sprintf("one exits (%s) %s", exit.Reason, exit.Message[max(0, len(exit.Message)-600):])
	}
	return ""
}

// prune deletes what an earlier Install made, apart from some objects. The namespace may hold users' objects, and stays.
func (s Site) prune(ctx context.Context, keep []*unstructured.Unstructured) error {
	for _, kind := range []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("Deployment"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), corev1.SchemeGroupVersion.WithKind("Service"),
		rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), rbacv1.SchemeGroupVersion.WithKind("ClusterRole"),
		rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), rbacv1.SchemeGroupVersion.WithKind("Role"), corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	} {
		found, err := s.metadata(ctx, kind, client.InNamespace(s.Namespace), client.MatchingLabels{nameLabel: manager.Name, manager.ManagedByLabel: manager.Name})
		if err != nil {
			return err
		}
		for _, obj := range found {
			if slices.ContainsFunc(keep, func(kept *unstructured.Unstructured) bool {
				return kept.GetKind() == kind.Kind && kept.GetName() == obj.Name
			}) {
				continue
			}
			if err := s.Delete(ctx, &obj); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s: %w", kind.Kind, obj.Name, err)
			}
		}
	}
	return nil
}

// metadata lists that of a kind's objects.
func (s Site) metadata(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.List(ctx, &list, options...); s.present(err) != nil {
		return nil, fmt.Errorf("listing each %s: %w", kind.Kind, err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}

// present returns an error unless it only says that there is nothing to see to.
func (s Site) present(err error) error {
	if meta.IsNoMatchError(err) || s.Limited && apierrors.IsForbidden(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
