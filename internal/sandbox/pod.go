package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A crash loop's back-off doubles as a kubelet's does, but from a tenth of its first, so that tests need not wait.
const firstBackOff, longestBackOff = time.Second, 5 * time.Minute

// killed is the exit code after SIGTERM.
const killed = 143

// virtualPod is what a node knows of a pod beyond its API object.
type virtualPod struct {
	ip               netip.Addr
	started, stopped time.Time
	server           server
}

// moment is what a pod's containers, which all act alike, are doing at one time.
type moment struct {
	behaviour
	state, last corev1.ContainerState
	restarts    int32
	listening   bool
	// changesIn is how long until this changes by itself, or 0.
	changesIn time.Duration
}

// stopsIn returns what is left of a deleted pod's preStop sleep, which its grace period cuts short.
func (v *virtualPod) stopsIn(pod *corev1.Pod, now time.Time) time.Duration {
	if v.stopped.IsZero() {
		v.stopped = now
	}
	var seconds int64
	for _, c := range pod.Spec.Containers {
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Sleep != nil {
			seconds = max(seconds, c.Lifecycle.PreStop.Sleep.Seconds)
		}
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		seconds = min(seconds, *grace)
	}
	return v.stopped.Add(time.Duration(seconds) * time.Second).Sub(now)
}

// at returns what the pod's containers are doing.
func (v *virtualPod) at(pod *corev1.Pod, now time.Time) moment {
	if ended(pod) {
		return moment{}
	}
	m := v.undisturbed(pod, now)
	if pod.DeletionTimestamp == nil || m.done() {
		return m
	}
	if left := v.stopsIn(pod, now); left > 0 {
		m.changesIn = min(left, cmp.Or(m.changesIn, left))
		return m
	}
	// A server shuts down cleanly. A task that is cut short has failed.
	how := exitWith(killed)
	if m.listening && restartsAfter(pod, 0) {
		how = exitWith(0)
	}
	return moment{state: terminated(how, v.started, now), last: m.last, restarts: m.restarts}
}

func (v *virtualPod) undisturbed(pod *corev1.Pod, now time.Time) moment {
	b, err := parseBehaviour(pod.Annotations)
	m, up := moment{behaviour: b}, v.started.Add(b.startDelay)
	switch {
	case err != nil:
		m.state.Waiting = &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}
	case b.waitsFor != "":
		m.state.Waiting = &corev1.ContainerStateWaiting{Reason: b.waitsFor}
	case now.Before(up) || b.exit == nil:
		m.state.Running = &corev1.ContainerStateRunning{StartedAt: stamp(v.started)}
		m.listening, m.changesIn = !now.Before(up), max(0, up.Sub(now))
	case !restartsAfter(pod, b.exit.code):
		m.state = terminated(b.exit, v.started, up)
	default:
		return crashLooping(b, up, now)
	}
	return m
}

// crashLooping reports a container as a kubelet does: as terminated for the first part of each back-off, and then as waiting.
func crashLooping(b behaviour, firstCrash, now time.Time) moment {
	m, crashed, backOff := moment{behaviour: b}, firstCrash, firstBackOff
	for m.restarts = 1; !now.Before(crashed.Add(backOff)); m.restarts++ {
		crashed, backOff = crashed.Add(backOff), min(2*backOff, longestBackOff)
	}
	m.last = terminated(b.exit, crashed, crashed)
	m.state, m.changesIn = m.last, crashed.Add(backOff/2).Sub(now)
	if m.changesIn <= 0 {
		message := fmt.Sprintf("back-off %s restarting failed container", backOff)
		m.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: message}}
		m.changesIn = crashed.Add(backOff).Sub(now)
	}
	return m
}

// done reports whether the containers have ended for good.
func (m moment) done() bool { return m.state.Terminated != nil && m.changesIn == 0 }

func restartsAfter(pod *corev1.Pod, code int32) bool {
	policy := pod.Spec.RestartPolicy
	return policy != corev1.RestartPolicyNever && (policy != corev1.RestartPolicyOnFailure || code != 0)
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func terminated(how *exit, from, to time.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: how.code, Reason: how.reason, StartedAt: stamp(from), FinishedAt: stamp(to),
	}}
}

// stamp rounds as the API server does, so that an unchanged status compares equal.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }

// status returns the status that a kubelet would report.
func (v *virtualPod) status(pod *corev1.Pod, m moment, now time.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if ended(pod) {
		return status
	}
	status.Phase, status.StartTime = corev1.PodRunning, new(stamp(v.started))
	status.PodIP, status.PodIPs = v.ip.String(), []corev1.PodIP{{IP: v.ip.String()}}

	ready := m.listening && !m.unready
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: m.state, LastTerminationState: m.last, RestartCount: m.restarts,
			Ready: ready, Started: new(m.state.Running != nil), Resources: c.Resources.DeepCopy(),
		})
	}
	setCondition(&status, corev1.PodInitialized, "", now)
	reason := ""
	switch end, waiting := m.state.Terminated, m.state.Waiting; {
	case m.done() && end.ExitCode == 0:
		status.Phase, reason = corev1.PodSucceeded, "PodCompleted"
	case m.done():
		status.Phase, reason = corev1.PodFailed, "PodFailed"
	case waiting != nil && waiting.Reason != "CrashLoopBackOff" && pod.Status.Phase != corev1.PodRunning:
		// No container has started yet.
		status.Phase, reason = corev1.PodPending, "ContainersNotReady"
	case !ready:
		reason = "ContainersNotReady"
	}
	setCondition(&status, corev1.ContainersReady, reason, now)
	if ready && !gatesOpen(pod) {
		reason = "ReadinessGatesNotReady"
	}
	setCondition(&status, corev1.PodReady, reason, now)
	return status
}

func gatesOpen(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			return false
		}
	}
	return true
}

// setCondition makes a condition True, or False if there is a reason against it.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, against string, now time.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: against, LastTransitionTime: metav1.NewTime(now)}
	if against != "" {
		condition.Status = corev1.ConditionFalse
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	default:
		status.Conditions[i].Reason = against
	}
}
