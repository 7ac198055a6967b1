//go:build long

package upgrade

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestEightNodesGoThroughAllStagesUnderABudget(t *testing.T) {
	s := newSite(t, nodes(3, 5, machine.Spec{Kubernetes: oldK3s, Micro: "6.0", APIServer: true}))
	budgetsHeld := s.budgetedWorkloads()
	s.install("store", "1.0.0", map[string]any{"replicas": 1, "kept": "own", "db": map[string]any{"host": "own", "port": 1, "pool": 1}, "list": []any{1, 2}})
	s.install("store-crd", "1.0.0", nil)
	s.install("store-ui", "1.0.0", nil)
	store := entry("Store", s.fromRegistry("store", "2.0.0+up1"), []v1alpha1.Chart{s.fromRepository("store-crd", "2.0.0")}, []v1alpha1.Chart{s.fromRepository("store-ui", "2.0.0")})
	store.Values = raw(`{"db": {"port": 2, "pool": 2}, "list": [3]}`)
	text, err := yaml.Marshal(release("3.2.0", store, entry("Absent", s.fromRegistry("absent", "1.0.0"), nil, nil)))
	must(t, err)
	must(t, s.depot.PushImage("manifests:3.2.0", "/release", map[string][]byte{"release/release_manifest.yaml": text}))
	must(t, s.patch(node("worker-2"), `{"spec": {"unschedulable": true}}`))
	must(t, s.patch(node("worker-4"), `{"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}`))
	must(t, s.Machine("worker-5").Set("kill", machine.Linger))
	turns := s.turns()

	plan := planFor("edge", "v3.2.0")
	plan.Spec.Helm = []v1alpha1.ChartValues{{Chart: store.Chart.Chart, Values: raw(`{"db": {"pool": 3}}`)}, {Chart: store.Chart.Chart, Values: raw(`{"second": true}`)}}
	s.create(plan)
	s.reaches(plan, v1alpha1.PlanRunning, "OSUpgraded")
	equal(t, "the stages", stages(plan), []string{"OSUpgraded=False/InProgress", "KubernetesUpgraded=Unknown/Pending", "StoreUpgraded=Unknown/Pending", "AbsentUpgraded=Unknown/Pending"})
	watched := make(chan string, 1)
	go func() {
		out, code := s.slipway("upgrade", "status", "--watch")
		watched <- out + strings.Repeat("failed", min(code, 1))
	}()
	s.reaches(plan, v1alpha1.PlanSucceeded)

	budgetsHeld()
	equal(t, "the stages", stages(plan), []string{"OSUpgraded=True/Succeeded", "KubernetesUpgraded=True/Succeeded", "StoreUpgraded=True/Succeeded", "AbsentUpgraded=False/Skipped"})
	equal(t, "the versions", s.versions(), []string{"SUSE Linux Micro 6.1, " + newK3s})
	equal(t, "restarts of the API server", s.APIServerRestarts(), 1)
	order, most := turns()
	own := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return name == "worker-2" })
	equal(t, "the order of turns", order, slices.Concat(own, own))
	equal(t, "the most nodes down at once", most, 1)
	equal(t, "store", s.rendered("store"), `2.0.0+up1 {"db":{"host":"own","pool":3,"port":2},"kept":"own","list":[3],"replicas":1}`)
	equal(t, "its dependency and add-on", s.rendered("store-crd")+" "+s.rendered("store-ui"), "2.0.0 {} 2.0.0 {}")
	contains(t, strings.Join(s.Machine("worker-1").Calls(), "\n"), "transactional-update cleanup up", "--product SL-Micro/6.1/x86_64\nsystemctl reboot")
	out := <-watched
	contains(t, out, " of 8 nodes are finished; worker node", "worker-2   worker         Done  Done        left cordoned", "Store       Succeeded")
	equal(t, "the watch failed", strings.HasSuffix(out, "failed"), false)

	s.sub("the v of a version is ignored, and the manifest comes from its image", func(s *site) {
		equal(s.t, "the recorded version", plan.Status.LastSuccessfulReleaseVersion, "3.2.0")
		stored := release("3.2.0")
		must(s.t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
		equal(s.t, "its labels", stored.Labels, plan.OwnerLabels())
		s.event(corev1.EventTypeNormal, "ReleaseManifestCreated", stored.Name)
	})
	s.sub("a node that an operator had cordoned is upgraded and stays cordoned", func(s *site) {
		equal(s.t, "cordoned", s.cordoned(), []string{"worker-2"})
	})
	s.sub("a restart that kills the agent's pod is expected", func(s *site) {
		for _, job := range s.jobs() {
			if strings.HasPrefix(job.Name, "k8s-worker-5") {
				equal(s.t, "failed and succeeded pods", [2]int32{job.Status.Failed, job.Status.Succeeded}, [2]int32{1, 1})
			}
		}
		equal(s.t, "restarts of k3s", s.calls("worker-5", "kill"), 1)
	})
	s.sub("node work is named, labelled and told of", func(s *site) {
		equal(s.t, "the suffix is 10 hex digits", regexp.MustCompile(`^[0-9a-f]{10}$`).MatchString(plan.Status.SUCNameSuffix), true)
		equal(s.t, "Jobs", len(s.jobs()), 16)
		for _, job := range s.jobs() {
			if !strings.HasSuffix(job.Name, plan.Status.SUCNameSuffix) || job.Labels[v1alpha1.PlanNameLabel] != "edge" || job.Labels[v1alpha1.PlanNamespaceLabel] != home {
				s.t.Errorf("Job %s has the labels %v", job.Name, job.Labels)
			}
		}
		for _, c := range plan.Status.Conditions {
			equal(s.t, c.Type+"'s generation", c.ObservedGeneration, plan.Generation)
		}
		s.event(corev1.EventTypeNormal, "JobCreated", "os-worker-1")
		s.event(corev1.EventTypeNormal, "StoreUpgraded", "Add-on store-ui is at 2.0.0")
		s.event(corev1.EventTypeWarning, "PreflightWarning", "spec.helm[1] repeats")
	})
	s.sub("an edit must raise the version, and deletion removes only the node work", func(s *site) {
		refused(s.t, s.patch(plan, `{"spec": {"releaseVersion": "3.2.0"}}`), "spec.releaseVersion", "use a higher version")
		s.remove(plan)
		equal(s.t, "Jobs", len(s.jobs()), 0)
		equal(s.t, "cordoned", s.cordoned(), []string{"worker-2"})
		must(s.t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(release("3.2.0")), release("")))
	})
}

func TestEightNodesGetThereInSpiteOfCrashesAndFailures(t *testing.T) {
	s := newSite(t, nodes(3, 5, machine.Spec{Kubernetes: oldRKE2, Micro: "6.0", APIServer: true}))
	s.deploy("lone", 1, "worker-5")
	budgetsHeld, stuck := s.budgetedWorkloads(), s.disruptionBudget("lone", 1)
	s.install("slow", "1.0.0", map[string]any{"replicas": 1})
	s.install("fragile", "1.0.0", nil)
	s.install("last", "1.0.0", nil)
	slow, fragile := entry("Slow", s.fromRegistry("slow", "2.0.0"), nil, nil), entry("Fragile", s.fromRepository("fragile", "2.0.0"), nil, nil)
	slow.Values, fragile.Values = raw(map[string]any{"podAnnotations": map[string]string{sandbox.NeverReady: "true"}}), raw(`{"broken": true}`)
	m := release("3.2.0", slow, fragile, entry("Last", s.fromRepository("last", "2.0.0"), nil, nil))
	s.create(m)
	must(t, s.Machine("control-2").Set("transactional-update", machine.Hold))
	must(t, s.Machine("control-3").Set("kill", machine.Hold))
	turns, plan := s.turns(), s.run("edge", "3.2.0")

	s.sub("a budget that can never allow a drain is found first", func(s *site) {
		s.reaches(plan, v1alpha1.PlanBlocked, "on node worker-5 can never be evicted", "PodDisruptionBudget default/lone keeps 1 of 1")
		s.annotate(plan, v1alpha1.AcceptAnnotation, "BudgetBlocksDrain")
	})
	s.sub("the manager is killed in the OS stage", func(s *site) {
		s.reaches(plan, v1alpha1.PlanRunning, "OSUpgraded")
		s.restart()
		s.paused("control-2")
		s.KillManager()
		must(s.t, s.Machine("control-2").Resume())
		s.eventually("the reboot", func() (bool, string) { return strings.HasSuffix(s.Machine("control-2").State().OSImage, "6.1"), "" })
		s.restart()
		s.annotate(plan, v1alpha1.ConcurrencyAnnotation, "2")
	})
	s.sub("a blocked drain names pod and budget, times out and evicts nothing", func(s *site) {
		s.await(plan, "only worker-5 to be left", func() bool {
			return strings.Contains(plan.Status.Message, "7 of 8") && strings.Contains(plan.Status.Message, "cannot be evicted: The disruption budget lone")
		})
		s.restart("--drain-timeout=1s")
		s.reaches(plan, v1alpha1.PlanFailed, "worker node worker-5 failed: the drain did not end within 1s", "pod default/lone-", "budget lone needs 1 healthy pods")
		equal(s.t, "commands on worker-5", s.Machine("worker-5").Calls(), []string{})
		var pods corev1.PodList
		must(s.t, s.Client.List(t.Context(), &pods, client.MatchingLabels{"app": "lone"}))
		equal(s.t, "lone is up", len(pods.Items) == 1 && available(&pods.Items[0]), true)
		s.remove(stuck)
	})
	s.sub("node work that fails stops the run with node and cause", func(s *site) {
		must(s.t, s.depot.PushBinary(newRKE2, "v1.33.3+rke2r1", later))
		s.restart()
		s.annotate(plan, v1alpha1.RetryAnnotation, "1")
		s.reaches(plan, v1alpha1.PlanFailed, "control-plane node control-1 failed", "is v1.33.3+rke2r1, not "+newRKE2)
		equal(s.t, "the stages", stages(plan)[:3], []string{"OSUpgraded=True/Succeeded", "KubernetesUpgraded=False/Failed", "SlowUpgraded=Unknown/Pending"})
		equal(s.t, "cordoned", s.cordoned(), []string{"control-1"})
		equal(s.t, "the next node's turn", plan.Status.Nodes[1].Kubernetes.Phase, v1alpha1.TurnPending)
		equal(s.t, "the versions", s.versions(), []string{"SUSE Linux Micro 6.1, " + oldRKE2})
	})
	s.sub("the manager is killed in the Kubernetes stage", func(s *site) {
		must(s.t, s.depot.PushBinary(newRKE2, newRKE2, later))
		s.annotate(plan, v1alpha1.RetryAnnotation, "2")
		s.paused("control-3")
		s.KillManager()
		must(s.t, s.Machine("control-3").Resume())
		s.restart()
		s.reaches(plan, v1alpha1.PlanRunning, "KubernetesUpgraded", "worker node")
		s.restart()
	})
	s.sub("the manager is killed in a chart's upgrade", func(s *site) {
		pending := func(revisions ...string) {
			s.t.Helper()
			s.await(plan, "Helm to wait", func() bool { return slices.Equal(s.history("slow"), revisions) })
		}
		pending("deployed", "pending-upgrade")
		s.restart()
		pending("deployed", "failed", "pending-upgrade")
		s.eventually("a pod of the new chart to get ready", func() (bool, string) {
			var pods corev1.PodList
			must(s.t, s.Client.List(t.Context(), &pods, client.MatchingLabels{"app": "slow"}))
			i := slices.IndexFunc(pods.Items, func(p corev1.Pod) bool { return p.Annotations[sandbox.NeverReady] != "" })
			return i >= 0 && s.patch(&pods.Items[i], `{"metadata": {"annotations": {%q: null}}}`, sandbox.NeverReady) == nil, ""
		})
	})
	s.sub("a chart that fails is not recorded as a success, and is retried", func(s *site) {
		s.reaches(plan, v1alpha1.PlanFailed, "Release fragile failed", "the value broken is set")
		equal(s.t, "the charts", stages(plan)[2:], []string{"SlowUpgraded=True/Succeeded", "FragileUpgraded=False/Failed", "LastUpgraded=True/Succeeded"})
		equal(s.t, "the recorded version", plan.Status.LastSuccessfulReleaseVersion, "")
		equal(s.t, "fragile", s.rendered("fragile"), "1.0.0 {}")
		m.Spec.Components.Workloads.Helm[1].Values = nil
		must(s.t, s.Client.Update(t.Context(), m))
		s.annotate(plan, v1alpha1.RetryAnnotation, "3")
		s.reaches(plan, v1alpha1.PlanSucceeded)
		equal(s.t, "the charts", stages(plan)[2:], []string{"SlowUpgraded=True/Succeeded", "FragileUpgraded=True/Succeeded", "LastUpgraded=True/Succeeded"})
	})

	budgetsHeld()
	_, most := turns()
	equal(t, "the most nodes down at once", most, 2)
	equal(t, "the versions", s.versions(), []string{"SUSE Linux Micro 6.1, " + newRKE2})
	equal(t, "cordoned", s.cordoned(), nil)
	equal(t, "the recorded version", plan.Status.LastSuccessfulReleaseVersion, "3.2.0")
	equal(t, "restarts of the API server", s.APIServerRestarts(), 1)
	for _, name := range s.names {
		equal(t, "reboots and restarts of "+name, [2]int{s.calls(name, "systemctl reboot"), s.calls(name, "kill")}, [2]int{1, 1})
	}
}

func TestTheDemoPlaysAnUpgrade(t *testing.T) {
	t.Parallel()
	out, err := harness.Command("demo", "upgrade", "--once").CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	contains(t, string(out), "worker node worker-3 is", "All nodes run v1.33.4+k3s1", "Release greeter is at 2.0.0", "web never had fewer than")
}
