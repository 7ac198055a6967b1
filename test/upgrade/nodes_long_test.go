//go:build long

package upgrade

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
	"github.com/slipway-dev/slipway/test/standin"
)

func TestNodesCanBeHandedToSystemUpgradeController(t *testing.T) {
	const namespace = "cattle-system"
	s := newSite(t, nodes(1, 1, machine.Spec{Kubernetes: oldK3s, Micro: "6.0"}), "--suc-namespace="+namespace, "--node-agent-image=registry.example/slipway:1")
	plans := func() []unstructured.Unstructured {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(standin.PlanKind)
		must(t, s.Client.List(t.Context(), &list, client.InNamespace(namespace)))
		return list.Items
	}
	// The stand-in gives its pods no pull secret, so here the nodes' own registry settings have the password.
	for _, name := range s.names {
		must(t, s.Machine(name).Write("/etc/rancher/k3s/registries.yaml", "configs: {'"+s.depot.Host()+"': {auth: {username: depot, password: "+password+"}}}"))
	}
	s.create(release("3.2.0"))
	plan := s.run("edge", "3.2.0")
	s.reaches(plan, v1alpha1.PlanBlocked, "does not serve system-upgrade-controller's Plans")
	s.installCRD(standin.PlanKind)
	s.await(plan, "a fault that passes", func() bool { return reason(plan, v1alpha1.ConditionOS) == v1alpha1.ReasonError })
	contains(t, stages(plan)[0]+plan.Status.Message, "Unknown/Error", `namespaces "cattle-system" not found`)
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	s.reaches(plan, v1alpha1.PlanRunning, "has not taken up Plan cattle-system/os-control-1")

	first := plans()[0]
	equal(t, "its role", first.GetLabels()["os-upgrade"], "control-plane")
	spec := first.Object["spec"].(map[string]any)
	equal(t, "its image", spec["upgrade"].(map[string]any)["image"], any("registry.example/slipway:1"))
	delete(spec, "upgrade")
	equal(t, "its spec", spec, map[string]any{
		"concurrency": int64(1), "serviceAccountName": "system-upgrade-controller", "version": "3.2.0", "jobActiveDeadlineSecs": int64(43200),
		"nodeSelector": map[string]any{"matchLabels": map[string]any{corev1.LabelHostname: "control-1"}},
		"tolerations":  []any{map[string]any{"operator": "Exists"}}, "imagePullSecrets": []any{map[string]any{"name": "depot"}},
	})

	must(t, s.Machine("worker-1").Set("transactional-update", machine.Fail))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go standin.RunSUC(ctx, s.Client, namespace)
	s.reaches(plan, v1alpha1.PlanFailed, "worker-1 failed", "zypper up failed", "JobFailed")
	equal(t, "Plans, without the one that would be retried for ever", len(plans()), 1)
	must(t, s.Machine("worker-1").Set("transactional-update", machine.None))
	s.annotate(plan, v1alpha1.RetryAnnotation, "1")
	s.reaches(plan, v1alpha1.PlanSucceeded)
	equal(t, "the versions", s.versions(), []string{"SUSE Linux Micro 6.1, " + newK3s})
	equal(t, "Slipway's own Jobs", len(s.jobs()), 0)
	s.event(corev1.EventTypeNormal, "PlanCreated", "k8s-worker-1")
	s.remove(plan)
	equal(t, "Plans", len(plans()), 0)
}
