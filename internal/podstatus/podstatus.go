// Package podstatus reads what a kubelet reports of a pod's containers.
package podstatus

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Problem says why a container does not run.
type Problem struct {
	Container, Image string
	// Reason is the kubelet's, such as ImagePullBackOff, CrashLoopBackOff or Error.
	Reason, Message string
	// Exit is the container's latest exit, if it has had one.
	Exit *corev1.ContainerStateTerminated
}

// FirstProblem returns the problem of a pod's first container that has one, or nil. Being created or initialized is no problem.
//
// During a crash loop a kubelet reports the container as terminated for part of each back-off, and as waiting for the rest.
// Both give the reason CrashLoopBackOff.
func FirstProblem(pod *corev1.Pod) *Problem {
	for i, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, exit := c.State.Waiting, c.State.Terminated
		p := &Problem{Container: c.Name, Image: c.Image, Exit: cmp.Or(exit, c.LastTerminationState.Terminated)}
		switch {
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			p.Reason, p.Message = waiting.Reason, waiting.Message
		case exit == nil, exit.ExitCode == 0 && (i < len(pod.Status.InitContainerStatuses) || c.RestartCount == 0):
			continue
		case c.RestartCount > 0:
			p.Reason = "CrashLoopBackOff"
		default:
			p.Reason = cmp.Or(exit.Reason, "Error")
		}
		return p
	}
	return nil
}

// FirstObstacle returns FirstProblem if there is one. Otherwise it returns the first container that is still being created,
// or that has been restarted and is not ready again, or nil.
func FirstObstacle(pod *corev1.Pod) *Problem {
	if problem := FirstProblem(pod); problem != nil {
		return problem
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		p := &Problem{Container: c.Name, Image: c.Image, Reason: "Restarted", Exit: c.LastTerminationState.Terminated}
		if waiting := c.State.Waiting; waiting != nil {
			p.Reason, p.Message = waiting.Reason, waiting.Message
			return p
		}
		if c.State.Running != nil && !c.Ready && p.Exit != nil {
			return p
		}
	}
	return nil
}
