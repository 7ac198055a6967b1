package faults

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/test/harness"
)

func TestTheCheckerAllowsARestoredReplicaSetOnlyItsOwnPods(t *testing.T) {
	template := func(image string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
	}
	restored := func(image string, replicas int32) *appsv1.ReplicaSet {
		spec := appsv1.ReplicaSetSpec{Replicas: &replicas, Template: template(image)}
		return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "web-" + image}, Spec: spec}
	}
	adopted := func(image string, replicas int32) *appsv1.ReplicaSet {
		rs := restored(image, replicas)
		rs.OwnerReferences = []metav1.OwnerReference{{Kind: "Deployment", Name: appName, Controller: new(true)}}
		return rs
	}

	// The steps allow revision v2 no pod, as after an abort.
	for name, row := range map[string]struct {
		replicaSets   []client.Object
		podsOfV2      int
		podDelay      time.Duration
		wantViolation bool
	}{
		"its own pods": {replicaSets: []client.Object{restored("v2", 2)}, podsOfV2: 2},
		"one more pod": {replicaSets: []client.Object{restored("v2", 2)}, podsOfV2: 3, wantViolation: true},
		"a pod long afterwards": {
			replicaSets: []client.Object{restored("v2", 2)}, podsOfV2: 1, podDelay: settleWindow, wantViolation: true,
		},
		"another revision's pods": {replicaSets: []client.Object{restored("v3", 2)}, podsOfV2: 1, wantViolation: true},
		"a scale-up":              {replicaSets: []client.Object{restored("v2", 1), adopted("v2", 2)}, podsOfV2: 2, wantViolation: true},
		"a scale-up from 0, as the Deployment's only ReplicaSet": {
			replicaSets: []client.Object{restored("v2", 0), adopted("v2", 4)}, podsOfV2: 4,
		},
		"a scale-up from 0, beside another ReplicaSet": {
			replicaSets: []client.Object{adopted("v1", 4), restored("v2", 0), adopted("v2", 4)}, podsOfV2: 1, wantViolation: true,
		},
	} {
		deployment := harness.Deployment("", appName)
		deployment.Spec.Replicas, deployment.Spec.Template = new(int32(workloadSize)), template("v1")
		start := time.Now()
		history := []change{{obj: deployment, seenAt: start.Add(-time.Minute)}}
		addPod := func(image string, delay time.Duration) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", len(history))}, Spec: template(image).Spec}
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			history = append(history, change{obj: pod, seenAt: start.Add(delay)})
		}

		addPod("v1", 0)
		for _, rs := range row.replicaSets {
			history = append(history, change{obj: rs, seenAt: start})
		}
		for range row.podsOfV2 {
			addPod("v2", row.podDelay)
		}
		if violation := findViolations(history, 0)[holdRespected]; (violation != "") != row.wantViolation {
			t.Errorf("%s: got the violation %q, want one: %t", name, violation, row.wantViolation)
		}
	}
}
