//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestStablePodsReadTheirOwnConfigAfterAPrune(t *testing.T) {
	install(t, currentChart)
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := deploy(t, appSpec{Kind: kind, Style: "partition", Route: "HTTPRoute", Replicas: 4, PrunesConfig: true})
			a.startLoad()

			// The release replaces two stable pods, so the abort has to start two.
			a.release("v2")
			a.approve(1)
			a.awaitStep(2, v1beta1.StepPaused)
			a.awaitPods(podsByVersion{"v1": 2, "v2": 2})
			a.slipway("abort", appName)
			a.awaitStep(2, v1beta1.StepAborted)
			a.checkAllPodsAnswerAs("v1")

			a.slipway("retry", appName)
			a.approve(1)
			a.approve(2)
			a.awaitReleaseEnd()
			a.checkAllPodsAnswerAs("v2")

			a.slipway("rollback", appName)
			a.checkAllPodsAnswerAs("v1")

			// A sync of the failed manifests changes nothing, and a restart starts pods of the revision that runs.
			before := a.podUIDs()
			a.release("v2")
			a.slipway("restart", appName)
			a.checkAllPodsAnswerAs("v1")
			for _, uid := range a.podUIDs() {
				if slices.Contains(before, uid) {
					t.Errorf("the restart has left the pod with the UID %s", uid)
				}
			}

			a.release("v1")
			a.awaitReleaseEnd()
			a.checkAllPodsAnswerAs("v1")
			a.checkNoRequestFailed()
		})
	}
}

// checkAllPodsAnswerAs checks that every pod has the version's image, and has read the version's ConfigMap and Secret.
func (a *app) checkAllPodsAnswerAs(version string) {
	a.t.Helper()
	a.awaitPods(podsByVersion{version: a.Replicas})
	want := fmt.Sprintf("%[1]s setting-of-%[1]s token-of-%[1]s", version)
	for _, pod := range a.listPods() {
		var answer []byte
		eventually(a.t, func(ctx context.Context) (err error) {
			answer, err = clientset.CoreV1().Pods(a.Namespace).ProxyGet("http", pod.Name, "8080", "/", nil).DoRaw(ctx)
			return err
		})
		if string(answer) != want {
			a.t.Errorf("pod %s answers %q, want %q", pod.Name, answer, want)
		}
	}
}
