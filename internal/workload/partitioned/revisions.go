package partitioned

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
)

func hashOfPod(pod *corev1.Pod) string {
	return workload.HashOfRevision(pod.Labels[appsv1.ControllerRevisionHashLabelKey])
}

// listControllerRevisions returns a workload's revision history, with the latest revision last.
func listControllerRevisions(
	ctx context.Context, live client.Reader, obj client.Object, selector *metav1.LabelSelector,
) ([]appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	if err := workload.ListBySelector(ctx, live, &list, obj.GetNamespace(), selector); err != nil {
		return nil, fmt.Errorf("listing ControllerRevisions: %w", err)
	}
	revisions := slices.DeleteFunc(list.Items, func(r appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(&r, obj) })
	slices.SortFunc(revisions, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return revisions, nil
}

// findTemplateInHistory returns the template of the workload's ControllerRevision with the given hash, or nil if there is none.
func findTemplateInHistory(ctx context.Context, live client.Reader, obj client.Object, hash string) (*corev1.PodTemplateSpec, error) {
	revisions, err := listControllerRevisions(ctx, live, obj, fieldsOf(obj).Spec.Selector)
	for _, revision := range revisions {
		var recorded workloadFields
		if workload.HashOfRevision(revision.Name) == hash && kjson.Unmarshal(revision.Data.Raw, &recorded) == nil {
			return &recorded.Spec.Template, nil
		}
	}
	return nil, err
}

func (*partitionDriver) TemplateOfRevision(
	ctx context.Context, live client.Reader, obj client.Object, hash string,
) (json.RawMessage, error) {
	template, err := findTemplateInHistory(ctx, live, obj, workload.HashOfRevision(hash))
	if template == nil {
		return nil, err
	}
	return json.RawMessage(workload.MustJSON(template)), nil
}

// FindStableRevision returns the revision that has the most ready pods. It uses status.currentRevision only if there are no pods,
// because that field lags one revision behind until every updated pod is ready.
func (*partitionDriver) FindStableRevision(
	ctx context.Context, live client.Reader, old client.Object,
) (string, *corev1.PodTemplateSpec, error) {
	fields := fieldsOf(old)
	pods, err := workload.ListActivePods(ctx, live, old, fields.Spec.Selector)
	if err != nil {
		return "", nil, err
	}

	hash := cmp.Or(hashWithMostReadyPods(pods), workload.HashOfRevision(fields.Status.CurrentRevision))
	isHashOfTemplate := hash == workload.HashOfRevision(fields.Status.UpdateRevision) &&
		fields.Status.ObservedGeneration == old.GetGeneration()
	if hash == "" || isHashOfTemplate {
		return hash, &fields.Spec.Template, nil
	}

	recorded, err := findTemplateInHistory(ctx, live, old, hash)
	if err != nil {
		return "", nil, err
	}
	return hash, cmp.Or(recorded, &fields.Spec.Template), nil
}

// hashWithMostReadyPods returns the hash of the revision that has the most ready pods. In a tie, the earliest pod in the list wins.
func hashWithMostReadyPods(pods []corev1.Pod) string {
	readyByHash := map[string]int{}
	for i := range pods {
		if workload.PodCondition(&pods[i], corev1.PodReady).Status == corev1.ConditionTrue {
			readyByHash[hashOfPod(&pods[i])]++
		}
	}

	var best string
	for i := range pods {
		if hash := hashOfPod(&pods[i]); i == 0 || readyByHash[hash] > readyByHash[best] {
			best = hash
		}
	}
	return best
}
