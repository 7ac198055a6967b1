package sandbox

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Runtime runs the containers of some pods for real. It is asked about each pod again and again until the pod has ended,
// and returns nil for one that it leaves virtual.
type Runtime func(*corev1.Pod) *Container

// Container is what a Runtime reports of a pod's containers.
type Container struct {
	State corev1.ContainerState
	Ready bool
}

// SetRuntime gives the nodes a Runtime.
func (s *Sandbox) SetRuntime(r Runtime) { s.runtime.Store(&r) }

// SetProgram names the slipway command that an image has, such as that of another version.
func (s *Sandbox) SetProgram(image, path string) { s.programs.Store(image, path) }

// Program returns what SetProgram named for an image, or nothing.
func (s *Sandbox) Program(image string) string {
	stored, _ := s.programs.Load(image)
	path, _ := stored.(string)
	return path
}

func (s *Sandbox) inRuntime(pod *corev1.Pod) (moment, bool) {
	if run := s.runtime.Load(); run != nil && !ended(pod) && !isAgent(pod) {
		if c := (*run)(pod); c != nil {
			m := moment{state: c.State, listening: c.Ready}
			if c.State.Terminated == nil {
				m.changesIn = 100 * time.Millisecond
			}
			return m, true
		}
	}
	return moment{}, false
}
