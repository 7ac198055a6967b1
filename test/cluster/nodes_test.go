//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// The node also runs the leading manager, so the budget's webhook must keep answering while one replica is evicted.
func TestADrainGoesAtTheBudgetsPace(t *testing.T) {
	install(t, todaysChart)
	const replicas = 9
	a, node := deploy(t, appSpec{Kind: "Deployment", Route: "HTTPRoute", Replicas: replicas}), leader(t).Spec.NodeName
	must(t, api.Create(t.Context(), harness.Budget(a.Namespace, name, "1")))
	a.kubectl("wait", "podunavailablebudget/"+name, "--for=jsonpath={.status.unavailableAllowed}=1", "--timeout", patience.String())

	stopWatching := harness.WatchPods(t, api, a.Namespace)
	t.Cleanup(func() { mustRun(t, "kubectl", "uncordon", node) })
	said := mustRun(t, "kubectl", "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout", patience.String())
	a.awaitPods(versions{"v1": replicas})
	if seen := stopWatching(); seen.LeastReady != replicas-1 {
		t.Errorf("at the least %d pods were ready, want %d", seen.LeastReady, replicas-1)
	}
	if !strings.Contains(said, "PodUnavailableBudget web allows no more") {
		t.Errorf("the budget never held an eviction:\n%s", said)
	}
	awaitManagers(t)
}

func TestAManagersNodeLosesPowerInMidStep(t *testing.T) {
	if os.Getenv(powerOff) == "" || os.Getenv(powerOn) == "" {
		testenv.Missing(t, "set %s and %s to commands that take a node's name, such as 'docker kill' and 'docker start'", powerOff, powerOn)
	}
	install(t, todaysChart)
	lost := leader(t)
	moveOtherManagersAway(t, lost)
	// Requests to the pods of a lost node fail whatever Slipway does, so the app has none there.
	spec := routedDeployment
	spec.Node = steadyNode.Name
	a := deploy(t, spec)
	a.startLoad()
	stopWatching := harness.WatchPods(t, api, a.Namespace)
	a.release("v2")
	a.approve(1)
	a.awaitStep(2, v1beta1.StepUpgrade)

	must(t, runConfigured(t.Context(), powerOff, lost.Spec.NodeName))
	t.Cleanup(func() { powerUp(t, lost.Spec.NodeName) })
	a.awaitStep(2, v1beta1.StepPaused)
	if now := leader(t); now.Name == lost.Name {
		t.Errorf("the step ended under %s, before the power was cut", now.Name)
	}
	if most := stopWatching().Most[appRepository+":v2"]; most != 2 {
		t.Errorf("the step had up to %d new pods, want 2", most)
	}
	a.checkShare(0.5)
	a.approve(2)
	a.awaitEnd()
	a.checkNoRequestFailed()
}

// moveOtherManagersAway leaves one manager alone on its node. The chart only prefers to spread them.
func moveOtherManagersAway(t *testing.T, stays corev1.Pod) {
	t.Helper()
	mustRun(t, "kubectl", "cordon", stays.Spec.NodeName)
	defer mustRun(t, "kubectl", "uncordon", stays.Spec.NodeName)
	for _, pod := range managers(t) {
		if pod.Name != stays.Name && pod.Spec.NodeName == stays.Spec.NodeName {
			mustRun(t, "kubectl", "delete", "pod", pod.Name, "-n", manager.DefaultNamespace)
		}
	}
	awaitManagers(t)
}

// powerUp returns once a node's kubelet is back, and has started the manager again.
func powerUp(t *testing.T, node string) {
	t.Helper()
	must(t, runConfigured(context.WithoutCancel(t.Context()), powerOn, node))
	eventually(t, func(ctx context.Context) error {
		var pods corev1.PodList
		err := api.List(ctx, &pods, client.InNamespace(manager.DefaultNamespace), client.MatchingFields{"spec.nodeName": node})
		for _, pod := range pods.Items {
			if containers := pod.Status.ContainerStatuses; len(containers) == 0 || containers[0].RestartCount == 0 {
				return fmt.Errorf("pod %s has not restarted", pod.Name)
			}
		}
		return err
	})
	mustRun(t, "kubectl", "wait", "--for=condition=Ready", "node/"+node, "--timeout", patience.String())
	awaitManagers(t)
}
