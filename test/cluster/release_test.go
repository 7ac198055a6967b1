//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAReleaseAnAbortAndARollbackFailNoRequest(t *testing.T) {
	install(t, todaysChart)
	for _, spec := range []appSpec{
		routedDeployment,
		{Kind: "Deployment", Style: "canary", Route: "Ingress", Replicas: 4},
		{Kind: "Deployment", Style: "blue-green", Route: "HTTPRoute", Replicas: 4},
		{Kind: "StatefulSet", Style: "partition", Route: "HTTPRoute", Replicas: 4},
	} {
		t.Run(fmt.Sprint(spec.Kind, " ", spec.Style, " ", spec.Route), func(t *testing.T) {
			t.Parallel()
			a := deploy(t, spec)
			a.startLoad()

			a.release("v2")
			a.awaitStep(1, v1beta1.StepPaused)
			a.checkShare(0.2)
			a.slipway("abort", name)
			a.awaitStep(1, v1beta1.StepAborted)
			a.awaitPods(versions{"v1": spec.Replicas})
			a.checkShare(0)

			a.slipway("retry", name)
			a.approve(1)
			a.awaitStep(2, v1beta1.StepPaused)
			a.checkShare(0.5)
			a.release("v1")
			a.awaitEnd()

			a.release("v2")
			a.approve(1)
			a.approve(2)
			a.awaitEnd()
			a.checkNoRequestFailed()
		})
	}
}

// This is the control for the other tests: it shows that their load would notice a pod that goes undrained.
func TestANativeRollingUpdateFailsRequests(t *testing.T) {
	t.Parallel()
	a := deploy(t, appSpec{Kind: "Deployment", Route: "HTTPRoute", Replicas: 8})
	a.startLoad()
	a.release("v2")
	a.awaitPods(versions{"v2": 8})
	if r := a.stopLoad(); r.Traefik.Failed+r.KubeProxy.Failed == 0 {
		t.Errorf("no request failed: %+v", r)
	}
}

func TestWhatAKubeletReportsOfBadPodsRollsThemBack(t *testing.T) {
	t.Parallel()
	install(t, todaysChart)
	for _, c := range []struct{ version, podHealth, whileWaiting, failure string }{
		{"crashes", "{}", "last exit: Error, code 1", "is in CrashLoopBackOff"},
		{"no-such-tag", "{grace: 20s}", "ImagePull", "cannot pull image"},
	} {
		t.Run(c.version, func(t *testing.T) {
			t.Parallel()
			a := deploy(t, routedDeployment)
			policy := "{apiVersion: slipway.dev/v1alpha1, kind: ReleasePolicy, metadata: {name: pods}, spec: {selector: {}, podHealth: " + c.podHealth + "}}"
			must(t, kubectlWith(t.Context(), "---\n"+policy, "apply", "-n", a.Namespace))
			a.startLoad()
			a.release(c.version)
			a.awaitStatus("a message with "+c.whileWaiting, func(s *v1beta1.RolloutStatus) bool { return strings.Contains(s.Message, c.whileWaiting) })
			if message := a.awaitStep(1, v1beta1.StepAborted).Message; !strings.Contains(message, c.failure) {
				t.Errorf("%q is not in: %s", c.failure, message)
			}
			a.release("v1")
			a.awaitEnd()
			a.checkNoRequestFailed()
		})
	}
}
