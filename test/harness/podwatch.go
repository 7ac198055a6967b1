package harness

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodExtremes is the worst of every state that a namespace's pods went through. Pods that are being deleted do not count.
type PodExtremes struct {
	// Most has the greatest number of pods of each image.
	Most              map[string]int32
	Total, LeastReady int32
}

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
	result := make(chan PodExtremes, 1)
	go recordPods(list.Items, w, result)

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
		seen, whole := <-result
		if !whole {
			t.Fatal("the watch of the pods broke off")
		}
		if err := c.Delete(t.Context(), last); err != nil {
			t.Fatal(err)
		}
		return seen
	}
}

const endOfRecord = "end-of-record-"

func recordPods(initial []corev1.Pod, w watch.Interface, result chan<- PodExtremes) {
	defer close(result)
	defer w.Stop()
	alive := map[types.UID]*corev1.Pod{}
	for i := range initial {
		alive[initial[i].UID] = &initial[i]
	}
	seen := PodExtremes{Most: map[string]int32{}, LeastReady: math.MaxInt32}
	seen.note(alive)
	for event := range w.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			return
		case event.Type == watch.Added && pod.GenerateName == endOfRecord:
			result <- seen
			return
		case event.Type == watch.Deleted:
			delete(alive, pod.UID)
		default:
			alive[pod.UID] = pod
		}
		seen.note(alive)
	}
}

func (e *PodExtremes) note(alive map[types.UID]*corev1.Pod) {
	var total, ready int32
	count := map[string]int32{}
	for _, pod := range alive {
		if pod.DeletionTimestamp != nil {
			continue
		}
		total++
		image := pod.Spec.Containers[0].Image
		count[image]++
		e.Most[image] = max(e.Most[image], count[image])
		if podutils.IsPodReady(pod) {
			ready++
		}
	}
	e.Total, e.LeastReady = max(e.Total, total), min(e.LeastReady, ready)
}
