package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodExtremes is the worst of every state that a namespace's pods went through. Pods that are being deleted do not count.
type PodExtremes struct {
	// Most has the greatest number of pods of each image.
	Most map[string]int32
	// Total is the greatest number of pods, without those whose ReplicaSet is scaled to 0. Kubernetes fills the remaining
	// ReplicaSet at that moment, and creates its pods while it deletes the others, in any order.
	Total             int32
	Least, LeastReady int32
	// Created has the creation times of the pods that were added, by image.
	Created map[string][]time.Time
}

// CreatedImages returns the images of the pods that were added, sorted.
func (e PodExtremes) CreatedImages() []string { return slices.Sorted(maps.Keys(e.Created)) }

// WatchPods starts to record a namespace's pods. The function that it returns ends the record.
func WatchPods(t *testing.T, c client.WithWatch, namespace string) func() PodExtremes {
	t.Helper()
	var list corev1.PodList
	if err := c.List(t.Context(), &list, client.InNamespace(namespace)); err != nil {
		t.Fatal(err)
	}
	fromList := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	w, err := c.Watch(t.Context(), &corev1.PodList{}, client.InNamespace(namespace), fromList)
	if err != nil {
		t.Fatal(err)
	}
	recorder := podRecorder{client: c, namespace: namespace, alive: map[types.UID]*corev1.Pod{}, seen: PodExtremes{
		Most: map[string]int32{}, Created: map[string][]time.Time{}, Least: math.MaxInt32, LeastReady: math.MaxInt32,
	}}
	done := make(chan error, 1)
	go func() { done <- recorder.record(t.Context(), &list, w) }()

	return func() PodExtremes {
		t.Helper()
		// A pod of the test's own marks the end, so that no event before it is missed.
		last := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: endOfRecord},
			Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "none", Image: "none"}}},
		}
		if err := c.Create(t.Context(), last); err != nil {
			t.Fatal(err)
		}
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		if err := c.Delete(t.Context(), last); err != nil {
			t.Fatal(err)
		}
		return recorder.seen
	}
}

const endOfRecord = "end-of-record-"

type podRecorder struct {
	client    client.Reader
	namespace string
	// alive has the pods that exist and are not being deleted.
	alive map[types.UID]*corev1.Pod
	seen  PodExtremes
}

func (r *podRecorder) record(ctx context.Context, initial *corev1.PodList, w watch.Interface) error {
	defer w.Stop()
	for _, pod := range initial.Items {
		if pod.DeletionTimestamp == nil {
			r.alive[pod.UID] = &pod
		}
	}
	if err := r.note(ctx, initial.ResourceVersion); err != nil {
		return err
	}
	for event := range w.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			return fmt.Errorf("watching the pods: %w", apierrors.FromObject(event.Object))
		case event.Type == watch.Added && pod.GenerateName == endOfRecord:
			return nil
		case event.Type == watch.Added:
			image := pod.Spec.Containers[0].Image
			r.seen.Created[image] = append(r.seen.Created[image], pod.CreationTimestamp.Time)
		}
		r.alive[pod.UID] = pod
		if event.Type == watch.Deleted || pod.DeletionTimestamp != nil {
			delete(r.alive, pod.UID)
		}
		if err := r.note(ctx, pod.ResourceVersion); err != nil {
			return err
		}
	}
	return errors.New("the watch of the pods broke off")
}

// note adds the present state, which is that of a resourceVersion, to the record.
func (r *podRecorder) note(ctx context.Context, resourceVersion string) error {
	var ready int32
	count := map[string]int32{}
	for _, pod := range r.alive {
		image := pod.Spec.Containers[0].Image
		count[image]++
		r.seen.Most[image] = max(r.seen.Most[image], count[image])
		if podutils.IsPodReady(pod) {
			ready++
		}
	}
	total := int32(len(r.alive))
	r.seen.Least, r.seen.LeastReady = min(r.seen.Least, total), min(r.seen.LeastReady, ready)
	if total <= r.seen.Total {
		return nil
	}
	leaving, err := r.podsOfEmptiedReplicaSets(ctx, resourceVersion)
	r.seen.Total = max(r.seen.Total, total-leaving)
	return err
}

// podsOfEmptiedReplicaSets counts the pods whose ReplicaSet was scaled to 0 at a resourceVersion. One etcd numbers both kinds.
func (r *podRecorder) podsOfEmptiedReplicaSets(ctx context.Context, resourceVersion string) (int32, error) {
	var sets appsv1.ReplicaSetList
	then := &metav1.ListOptions{ResourceVersion: resourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	if err := r.client.List(ctx, &sets, client.InNamespace(r.namespace), &client.ListOptions{Raw: then}); err != nil {
		return 0, err
	}
	var count int32
	for _, pod := range r.alive {
		if slices.ContainsFunc(sets.Items, func(rs appsv1.ReplicaSet) bool { return *rs.Spec.Replicas == 0 && metav1.IsControlledBy(pod, &rs) }) {
			count++
		}
	}
	return count, nil
}
