//go:build long

package upgrade

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
)

func TestFaultsOfNodes(t *testing.T) {
	s := newSite(t, nodes(1, 2, machine.Spec{Kubernetes: oldK3s, Micro: "6.1", Patches: true}))
	control, worker := s.Machine("control-1"), s.Machine("worker-1")
	s.create(release("3.2.0"))

	s.sub("deleting a failing plan stops its retries and lifts its cordons", func(s *site) {
		must(s.t, control.Set("transactional-update", machine.Fail))
		plan := s.run("failing", "3.2.0")
		s.reaches(plan, v1alpha1.PlanRunning, "control-1 is working: it will be tried again", "zypper up failed")
		equal(s.t, "cordoned", s.cordoned(), []string{"control-1"})
		s.remove(plan)
		equal(s.t, "cordoned", s.cordoned(), nil)
		equal(s.t, "Jobs", len(s.jobs()), 0)
	})
	second := planFor("second", "3.2.0")
	s.sub("a second plan waits and says so, also while the first is deleted with work under way", func(s *site) {
		must(s.t, control.Set("transactional-update", machine.Hold))
		first := s.run("first", "3.2.0")
		s.paused("control-1")
		s.reaches(first, v1alpha1.PlanRunning, "is running")
		s.create(second)
		s.reaches(second, v1alpha1.PlanWaiting, "Waiting for UpgradePlan first")
		must(s.t, s.Client.Delete(t.Context(), first))
		s.reaches(first, v1alpha1.PlanRunning, "The plan is deleted, and waits for the node work os-control-1")
		equal(s.t, "Jobs", len(s.jobs()), 1)
		worker.Silent.Store(true)
		must(s.t, s.patch(node("worker-1"), `{"spec": {"taints": [{"key": "dedicated", "effect": "NoExecute"}]}}`))
		must(s.t, control.Resume())
		s.gone(first)
		equal(s.t, "reboots", s.calls("control-1", "systemctl reboot"), 1)
	})
	s.sub("a tainted node gets its pod, and is waited for while it shows Ready with its old boot ID", func(s *site) {
		s.reaches(second, v1alpha1.PlanRunning, "worker-1 is verifying: it has not reported its new boot ID")
		equal(s.t, "cordoned", s.cordoned(), []string{"worker-1"})
		equal(s.t, "commands on the next node", s.Machine("worker-2").Calls(), []string{})
	})
	s.sub("only a change of the spec is refused in mid-run", func(s *site) {
		refused(s.t, s.patch(second, `{"spec": {"releaseVersion": "3.3.0"}}`), "the upgrade is not over (OSUpgraded is InProgress)")
		must(s.t, s.patch(second, `{"metadata": {"labels": {"team": "edge"}, "annotations": {"note": "mine"}}}`))
	})
	s.sub("no node goes down while another is not Ready", func(s *site) {
		s.setReady("control-1", corev1.ConditionFalse)
		worker.Silent.Store(false)
		s.reaches(second, v1alpha1.PlanRunning, "waiting for node control-1 to be Ready")
		equal(s.t, "cordoned", s.cordoned(), nil)
		must(s.t, control.Set("kill", machine.Ignore))
		s.setReady("control-1", corev1.ConditionTrue)
	})
	s.sub("with an unchanged OS version every node still gets its work", func(s *site) {
		s.await(second, "the end of the OS stage", func() bool { return reason(second, v1alpha1.ConditionOS) == v1alpha1.ReasonSucceeded })
		equal(s.t, "updates and migrations", [2]int{s.calls("worker-2", "transactional-update cleanup up"), s.calls("worker-2", "transactional-update --continue")}, [2]int{1, 0})
	})
	s.sub("a Job that succeeds with the version unchanged fails after a deadline", func(s *site) {
		s.reaches(second, v1alpha1.PlanRunning, "control-1 is verifying: it reports")
		s.restart("--node-timeout=1s")
		s.reaches(second, v1alpha1.PlanFailed, `control-1 failed: the wait for the node did not end within 1s: it reports "`+oldK3s)
	})
	s.sub("a binary that cannot be replaced is left intact, and its path is told", func(s *site) {
		must(s.t, control.Ask(machine.ServiceRestart))
		s.eventually("the restart", func() (bool, string) { return strings.HasSuffix(s.versions()[0], newK3s), "" })
		// Root may write anywhere, so a folder in the way stands in for a read-only file system.
		must(s.t, os.Mkdir(worker.Path("/usr/local/bin/.k3s.slipway~"), 0o755))
		before := worker.Read("/usr/local/bin/k3s")
		s.restart()
		s.annotate(second, v1alpha1.RetryAnnotation, "1")
		s.reaches(second, v1alpha1.PlanFailed, "worker-1 failed: cannot replace /usr/local/bin/k3s, which is left as it was: is a directory")
		equal(s.t, "the binary", worker.Read("/usr/local/bin/k3s"), before)
		equal(s.t, "cordoned", s.cordoned(), []string{"worker-1"})
		s.remove(second)
		equal(s.t, "cordoned", s.cordoned(), nil)
	})
	s.sub("a PodUnavailableBudget holds a drain up, and deleting the plan ends the drain", func(s *site) {
		must(s.t, s.patch(node("worker-1"), `{"spec": {"taints": null}}`))
		s.deploy("lone", 1, "worker-1")
		s.unavailableBudget("lone", 1)
		plan := planFor("held", "3.2.0")
		plan.Annotations = map[string]string{v1alpha1.AcceptAnnotation: "BudgetBlocksDrain"}
		s.create(plan)
		s.reaches(plan, v1alpha1.PlanRunning, "worker-1 is draining: pod default/lone-", "cannot be evicted", "PodUnavailableBudget")
		s.sub("a pod that is scheduled late is evicted, and one that names the node is left", func(s *site) {
			// Times are stored in whole seconds.
			time.Sleep(time.Until(plan.Status.Nodes[1].OS.Since.Add(time.Second)))
			pinned, late := pod(metav1.NamespaceDefault, "pinned", "worker-1"), pod(metav1.NamespaceDefault, "late", "")
			late.Spec.SchedulerName = "test"
			s.create(pinned, late)
			must(s.t, s.Client.SubResource("binding").Create(t.Context(), late, &corev1.Binding{ObjectMeta: late.ObjectMeta, Target: corev1.ObjectReference{Kind: "Node", Name: "worker-1"}}))
			s.gone(late)
			must(s.t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(pinned), pinned))
			equal(s.t, "the pinned pod's deletion", pinned.DeletionTimestamp, nil)
		})
		s.remove(plan)
		equal(s.t, "cordoned", s.cordoned(), nil)
	})
	s.sub("disableDrain cordons a node and leaves its pods", func(s *site) {
		must(s.t, os.Remove(worker.Path("/usr/local/bin/.k3s.slipway~")))
		plan := s.run("undrained", "3.2.0")
		s.reaches(plan, v1alpha1.PlanBlocked, "PodUnavailableBudget default/lone keeps 1 of 1")
		turns := s.turns()
		must(s.t, s.patch(plan, `{"spec": {"disableDrain": {"worker": true}}}`))
		s.reaches(plan, v1alpha1.PlanSucceeded)
		order, _ := turns()
		equal(s.t, "the turns", order, []string{"control-1", "worker-1", "worker-2", "worker-1", "worker-2"})
	})
}
