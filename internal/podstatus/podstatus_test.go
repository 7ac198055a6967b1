package podstatus

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const crashed, completed = "{terminated: {reason: Error, exitCode: 1}}", "{terminated: {reason: Completed, exitCode: 0}}"

func podWith(t *testing.T, initStatuses, statuses string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte("{initContainerStatuses: ["+initStatuses+"], containerStatuses: ["+statuses+"]}"), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return &pod
}

// The rows for a new, a crashing and a missing image are the states that a kubelet of Kubernetes 1.34 goes through.
func TestFirstProblem(t *testing.T) {
	for name, c := range map[string]struct {
		init, container string
		reason          string
		hasExit         bool
	}{
		"being created":      {container: "{state: {waiting: {reason: ContainerCreating}}}"},
		"running":            {container: "{state: {running: {}}}"},
		"a missing image":    {container: "{state: {waiting: {reason: ErrImagePull}}}", reason: "ErrImagePull"},
		"the first crash":    {container: "{state: " + crashed + "}", reason: "Error", hasExit: true},
		"just after a crash": {container: "{restartCount: 2, state: " + crashed + ", lastState: " + crashed + "}", reason: "CrashLoopBackOff", hasExit: true},
		"later in the back-off": {
			container: "{restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: " + crashed + "}", reason: "CrashLoopBackOff", hasExit: true},
		"a server that keeps ending well": {container: "{restartCount: 1, state: " + completed + "}", reason: "CrashLoopBackOff", hasExit: true},
		"a task that is done":             {container: "{state: " + completed + "}"},
		"an init container that passed on its second try": {
			init: "{restartCount: 1, state: " + completed + ", lastState: " + crashed + "}", container: "{state: {running: {}}}"},
		"an init container that crashes": {
			init: "{restartCount: 1, state: " + crashed + "}", container: "{state: {waiting: {reason: PodInitializing}}}", reason: "CrashLoopBackOff", hasExit: true},
	} {
		var got Problem
		if p := FirstProblem(podWith(t, c.init, c.container)); p != nil {
			got = *p
		}
		if got.Reason != c.reason || (got.Exit != nil) != c.hasExit {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFirstObstacle(t *testing.T) {
	const creating, restarted = "{state: {waiting: {reason: ContainerCreating}}}", "restartCount: 1, state: {running: {}}, lastState: " + crashed
	for name, c := range map[string]struct{ statuses, reason string }{
		"being created":                {creating, "ContainerCreating"},
		"a problem comes first":        {creating + ", {state: {waiting: {reason: ErrImagePull}}}", "ErrImagePull"},
		"running, and not ready yet":   {"{state: {running: {}}}", ""},
		"restarted, and not ready yet": {"{" + restarted + "}", "Restarted"},
		"restarted, and ready again":   {"{ready: true, " + restarted + "}", ""},
	} {
		var got Problem
		if p := FirstObstacle(podWith(t, "", c.statuses)); p != nil {
			got = *p
		}
		if got.Reason != c.reason {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
