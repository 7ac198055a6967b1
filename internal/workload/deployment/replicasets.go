package deployment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
)

// The metadata that the Deployment controller keeps on a ReplicaSet.
const (
	revisionAnnotation        = "deployment.kubernetes.io/revision"
	desiredReplicasAnnotation = "deployment.kubernetes.io/desired-replicas"
	maxReplicasAnnotation     = "deployment.kubernetes.io/max-replicas"
	hashLabel                 = appsv1.DefaultDeploymentUniqueLabelKey
)

// listReplicaSets returns a Deployment's ReplicaSets that are not being deleted, oldest first.
// The filter only reduces how many objects are read: ownership is checked here in any case.
func listReplicaSets(ctx context.Context, c client.Reader, d *appsv1.Deployment, filter client.ListOption) ([]*appsv1.ReplicaSet, error) {
	var list appsv1.ReplicaSetList
	if err := c.List(ctx, &list, client.InNamespace(d.Namespace), filter, client.DisableReadYourWritesConsistency); err != nil {
		return nil, fmt.Errorf("listing ReplicaSets: %w", err)
	}

	var replicaSets []*appsv1.ReplicaSet
	for i := range list.Items {
		if rs := &list.Items[i]; metav1.IsControlledBy(rs, d) && rs.DeletionTimestamp == nil {
			replicaSets = append(replicaSets, rs)
		}
	}
	slices.SortFunc(replicaSets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return replicaSets, nil
}

// activeReplicaSets returns the ReplicaSets whose spec.replicas is above 0.
func activeReplicaSets(replicaSets []*appsv1.ReplicaSet) []*appsv1.ReplicaSet {
	return slices.DeleteFunc(slices.Clone(replicaSets), func(rs *appsv1.ReplicaSet) bool { return sizeOf(rs) == 0 })
}

// findByTemplate returns the first ReplicaSet whose pod template equals the given one, or nil.
// In the result of listReplicaSets, the first match is the oldest, which is also what the Deployment controller picks.
func findByTemplate(replicaSets []*appsv1.ReplicaSet, template *corev1.PodTemplateSpec) *appsv1.ReplicaSet {
	return findFirst(replicaSets, func(rs *appsv1.ReplicaSet) bool { return workload.SameTemplate(&rs.Spec.Template, template) })
}

func findByName(replicaSets []*appsv1.ReplicaSet, name string) *appsv1.ReplicaSet {
	return findFirst(replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == name })
}

// findFirst returns the first item that matches, or nil.
func findFirst[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

func sizeOf(rs *appsv1.ReplicaSet) int32 { return ptr.Deref(rs.Spec.Replicas, 1) }

func hashOf(rs *appsv1.ReplicaSet) string { return rs.Labels[hashLabel] }

// revisionNumber returns the value of a ReplicaSet's revisionAnnotation, or 0 if it has none.
func revisionNumber(rs *appsv1.ReplicaSet) int64 {
	number, _ := strconv.ParseInt(rs.Annotations[revisionAnnotation], 10, 64)
	return number
}

// hasStableRevision reports whether a ReplicaSet has the hash or the template of a hold's stable revision.
func hasStableRevision(rs *appsv1.ReplicaSet, hold *workload.HoldState) bool {
	return hashOf(rs) == hold.Stable.Hash || hold.IsStable(&rs.Spec.Template)
}

// podCountsOf returns the pod counts in a ReplicaSet's spec and status.
func podCountsOf(rs *appsv1.ReplicaSet) release.RevisionPods {
	return release.RevisionPods{
		Name:      rs.Name,
		Desired:   sizeOf(rs),
		Pods:      rs.Status.Replicas,
		Ready:     rs.Status.ReadyReplicas,
		Available: rs.Status.AvailableReplicas,
		Pending:   rs.Status.ObservedGeneration < rs.Generation,
	}
}

// replicaSetName returns the name that the Deployment controller gives the ReplicaSet with a pod-template-hash.
func replicaSetName(d *appsv1.Deployment, hash string) string {
	return fmt.Sprintf("%.*s-%s", validation.DNS1123SubdomainMaxLength-1-len(hash), d.Name, hash)
}
