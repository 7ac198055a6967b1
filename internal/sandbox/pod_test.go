package sandbox

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestVirtualPodStatus(t *testing.T) {
	t0 := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	annotated := func(key, value string) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}}
	}
	gated := corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "gate"}}}
	having := func(kind corev1.PodConditionType, status corev1.ConditionStatus) corev1.PodStatus {
		return corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: kind, Status: status}}}
	}
	cases := map[string]struct {
		pod       corev1.Pod
		ready     bool
		waiting   string
		changesIn time.Duration
	}{
		"ready at once":                 {ready: true},
		"slow to start":                 {pod: annotated(StartDelay, "5s"), changesIn: 4 * time.Second},
		"started":                       {pod: annotated(StartDelay, "1s"), ready: true},
		"a delay that is no duration":   {pod: annotated(StartDelay, "5"), waiting: "CreateContainerConfigError"},
		"never ready":                   {pod: annotated(NeverReady, "true")},
		"crashing":                      {pod: annotated(NeverReady, "CrashLoopBackOff"), waiting: "CrashLoopBackOff"},
		"a closed readiness gate":       {pod: corev1.Pod{Spec: gated}},
		"an open readiness gate":        {pod: corev1.Pod{Spec: gated, Status: having("gate", corev1.ConditionTrue)}, ready: true},
		"Ready written by someone else": {pod: corev1.Pod{Status: having(corev1.PodReady, corev1.ConditionFalse)}, ready: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.pod.Spec.Containers = []corev1.Container{{Name: "app"}}
			v := virtualPod{ip: netip.MustParseAddr("198.18.0.1"), started: t0}
			m := v.at(&c.pod, t0.Add(time.Second))
			status, changesIn := v.status(&c.pod, m, t0.Add(time.Second)), m.changesIn
			ready, waiting := false, ""
			for _, condition := range status.Conditions {
				ready = ready || condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
			}
			if w := status.ContainerStatuses[0].State.Waiting; w != nil {
				waiting = w.Reason
			}
			if ready != c.ready || waiting != c.waiting || changesIn != c.changesIn {
				t.Errorf("ready %t, waiting %q, changes in %s; want %t, %q, %s", ready, waiting, changesIn, c.ready, c.waiting, c.changesIn)
			}
		})
	}
}

func TestPreStopSleepEndsWithTheGracePeriod(t *testing.T) {
	t0, grace := time.Now(), int64(3)
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}},
	}}}}
	var v virtualPod
	if left := v.stopsIn(pod, t0); left != 5*time.Second {
		t.Errorf("stops in %s, want 5s", left)
	}
	pod.DeletionGracePeriodSeconds = &grace
	if left := v.stopsIn(pod, t0.Add(time.Second)); left != 2*time.Second {
		t.Errorf("stops in %s, want 2s", left)
	}
}

func TestContainersOverTime(t *testing.T) {
	t0 := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	const never, onFailure = corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure
	type notes = map[string]string
	cases := map[string]struct {
		annotations notes
		restart     corev1.RestartPolicy
		deleted     bool
		preStop     int64
		want        string
	}{
		"serving":                 {want: "Running, Ready True, listening"},
		"starting":                {annotations: notes{StartDelay: "9s"}, want: "Running, Ready False, changes in 5s"},
		"unready":                 {annotations: notes{NeverReady: "true"}, want: "Running, Ready False, listening"},
		"only a reason to wait":   {annotations: notes{NeverReady: "CrashLoopBackOff"}, want: "Running, Ready False, CrashLoopBackOff"},
		"crashing":                {annotations: notes{NeverReady: Crashes, StartDelay: "2s"}, want: "Running, Ready False, CrashLoopBackOff, 2 restarts after Error 1, changes in 1s"},
		"just after a crash":      {annotations: notes{NeverReady: Crashes}, want: "Running, Ready False, exit 1, 3 restarts after Error 1, changes in 1s"},
		"deleted in a crash loop": {annotations: notes{NeverReady: Crashes}, deleted: true, want: "Failed, Ready False, exit 143, 3 restarts after Error 1"},
		"a missing image":         {annotations: notes{NeverReady: "ImagePullBackOff"}, want: "Pending, Ready False, ImagePullBackOff"},
		"out of memory":           {annotations: notes{NeverReady: OOMKilled, StartDelay: "4s"}, want: "Running, Ready False, exit 137, 1 restarts after OOMKilled 137, changes in 500ms"},
		"a task at work":          {annotations: notes{ExitCode: "0", StartDelay: "5s"}, restart: never, want: "Running, Ready False, changes in 1s"},
		"a task that passed":      {annotations: notes{ExitCode: "0"}, restart: onFailure, want: "Succeeded, Ready False, exit 0"},
		"a task that failed":      {annotations: notes{ExitCode: "3"}, restart: never, want: "Failed, Ready False, exit 3"},
		"a task that is retried":  {annotations: notes{ExitCode: "3"}, restart: onFailure, want: "Running, Ready False, exit 3, 3 restarts after Error 3, changes in 1s"},
		"a task that is deleted":  {restart: never, deleted: true, want: "Failed, Ready False, exit 143"},
		"deleted":                 {deleted: true, want: "Succeeded, Ready False, exit 0"},
		"deleted, in its preStop": {deleted: true, preStop: 4, want: "Running, Ready True, listening, changes in 4s"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: c.annotations}, Spec: corev1.PodSpec{
				RestartPolicy: c.restart,
				Containers:    []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: c.preStop}}}}},
			}}
			v, now := &virtualPod{started: t0}, t0.Add(4*time.Second)
			if c.deleted {
				pod.DeletionTimestamp = new(metav1.NewTime(now))
			}
			m := v.at(pod, now)
			if got := describe(v.status(pod, m, now), m); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func describe(status corev1.PodStatus, m moment) string {
	ready := status.Conditions[slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })]
	text, c := fmt.Sprintf("%s, Ready %s", status.Phase, ready.Status), status.ContainerStatuses[0]
	if m.listening {
		text += ", listening"
	}
	if c.State.Waiting != nil {
		text += ", " + c.State.Waiting.Reason
	}
	if c.State.Terminated != nil {
		text += fmt.Sprint(", exit ", c.State.Terminated.ExitCode)
	}
	if last := c.LastTerminationState.Terminated; last != nil {
		text += fmt.Sprintf(", %d restarts after %s %d", c.RestartCount, last.Reason, last.ExitCode)
	}
	if m.changesIn > 0 {
		text += fmt.Sprint(", changes in ", m.changesIn)
	}
	return text
}

func TestBadAnnotationsAreNamed(t *testing.T) {
	for key, values := range map[string][]string{
		StartDelay: {"", "5", "-1s"}, Latency: {"soon", "-1s"}, FailShare: {"5", "0.05", "101%", "-1%", "NaN%"}, ExitCode: {"-1", "256", "ok"},
	} {
		for _, value := range values {
			if _, err := parseBehaviour(map[string]string{key: value}); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%s: %q gave %v", key, value, err)
			}
		}
	}
}
