//go:build linux && long

package install

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/test/harness"
)

func (c *cluster) slipway(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("slipway", append(args, "--kubeconfig", c.Kubeconfig(sandbox.Admin))...).CombinedOutput(); err != nil {
		t.Fatalf("slipway %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func (c *cluster) managers(t *testing.T) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	must(t, c.Client.List(t.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/component": "manager"}))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func TestReplicasAreReplacedInMidReleaseAndNoWriteIsRefused(t *testing.T) {
	t.Parallel()
	c, err := start()
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	ctx, web := t.Context(), harness.Deployment("default", "web")
	c.slipway(t, "install")
	_, trusted, err := manager.Installed(ctx, c.Client)
	must(t, err)
	must(t, c.Client.Create(ctx, web))
	must(t, c.Client.Create(ctx, harness.Rollout("default", "web", harness.Manual("20%"), harness.Manual("50%"), harness.Timed("100%", 0))))
	c.slipway(t, "wait", "web")
	setImage := func(ctx context.Context, image string, options ...client.PatchOption) (*appsv1.Deployment, error) {
		d := web.DeepCopy()
		patch := `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"` + image + `"}]}}}}`
		return d, c.Client.Patch(ctx, d, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), options...)
	}
	_, err = setImage(ctx, "v2")
	must(t, err)
	awaitStep := func(pods int32) {
		t.Helper()
		ro := harness.Rollout("default", "web")
		must(t, harness.Await(ctx, func() (bool, error) {
			err := c.Client.Get(ctx, client.ObjectKeyFromObject(ro), ro)
			return strings.Contains(ro.Status.Message, "approval") && ro.Status.CanaryStatus.CanaryReadyReplicas == pods, err
		}))
	}
	awaitStep(2)

	// These go through the webhook that fails closed.
	writing, stop := context.WithCancel(ctx)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ; writing.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if d, err := setImage(ctx, "v3", client.DryRunAll); err != nil || d.Annotations[workload.HoldAnnotation] == "" {
				t.Errorf("a change was not held: %v", err)
				return
			}
		}
	})
	c.slipway(t, "approve", "web")
	c.slipway(t, "install", "--set", "image.tag=next", "--set", "extraArgs={--filter-workload-type=false}")
	awaitStep(5)
	c.slipway(t, "approve", "web")
	c.slipway(t, "wait", "web")
	stop()

	if now := c.managers(t); len(now) != 2 || slices.ContainsFunc(now, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != "slipway:next" }) {
		t.Errorf("the managers were not both replaced: %v", now)
	}
	in, after, err := manager.Installed(ctx, c.Client)
	must(t, err)
	if !bytes.Equal(trusted, after) || !in.CustomKinds {
		t.Errorf("the certificates have changed, or an old replica has put its registration back: %s", in)
	}
	c.slipway(t, "doctor")
}
