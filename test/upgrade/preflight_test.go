package upgrade

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/lifecycle/v1alpha1"
	"github.com/slipway-dev/slipway/internal/authz"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
)

func (s *site) report(name, field, value string) {
	s.t.Helper()
	must(s.t, s.Client.Status().Patch(s.t.Context(), node(name), merge(`{"status": {"nodeInfo": {%q: %q}}}`, field, value)))
}

// blocked waits for the preflight's refusal.
func (s *site) blocked(plan *v1alpha1.UpgradePlan, why string, parts ...string) {
	s.t.Helper()
	s.reaches(plan, v1alpha1.PlanBlocked, parts...)
	equal(s.t, "the conditions", stages(plan), []string{"ValidationFailed=True/" + why})
}

// forbidHostProcesses puts a policy in force, and returns its binding.
func (s *site) forbidHostProcesses() client.Object {
	s.t.Helper()
	name := metav1.ObjectMeta{Name: "no-host-processes"}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	s.create(binding, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: "!has(object.spec.hostPID)", Message: "no host processes"}},
	}})
	s.eventually("the policy", func() (bool, string) {
		probe := pod(home, "probe", "")
		probe.Spec.HostPID = true
		answer := fmt.Sprint(s.Client.Create(s.t.Context(), probe, client.DryRunAll))
		return strings.Contains(answer, "no host processes"), answer
	})
	return binding
}

func TestPreflightAndAdmission(t *testing.T) {
	s := newSite(t, nodes(1, 1, machine.Spec{Kubernetes: newK3s, Micro: "6.1"}))
	versioned := func(version, kubernetes string) *v1alpha1.ReleaseManifest {
		m := release(version)
		m.Spec.Components.Kubernetes.K3s.Version = kubernetes
		return m
	}
	s.create(release("3.2.0"), versioned("3.1.0", oldK3s), versioned("3.4.0", "v1.35.0+k3s1"))

	s.sub("bad plans are refused with the field", func(s *site) {
		refused(s.t, s.Client.Create(t.Context(), planFor("short", "3.2")), "spec.releaseVersion", "three numbers")
		plan := planFor("values", "3.2.0")
		plan.Spec.Helm, plan.Annotations = []v1alpha1.ChartValues{{Chart: "a", Values: raw(`[1]`)}}, map[string]string{v1alpha1.ConcurrencyAnnotation: "0"}
		refused(s.t, s.Client.Create(t.Context(), plan), "spec.helm[0].values", "use a map", "worker-concurrency")
	})
	s.sub("a plan in another namespace is never run", func(s *site) {
		plan := planFor("elsewhere", "3.2.0")
		plan.Namespace = metav1.NamespaceDefault
		s.create(plan)
		s.blocked(plan, "WrongNamespace", "create this one in "+home)
	})
	plan := s.run("edge", "9.9.9")
	s.sub("a manifest that cannot be fetched is said, and the plan stays editable", func(s *site) {
		s.blocked(plan, "ManifestUnavailable", "registry.example/manifests:9.9.9", "NAME_UNKNOWN")
	})
	s.sub("a target that is older than a node, or skips a minor, is refused", func(s *site) {
		must(s.t, s.patch(plan, `{"spec": {"releaseVersion": "3.1.0"}}`))
		s.blocked(plan, "VersionSkew", oldK3s+" is older than node control-1")
		fresh := s.run("fresh", "3.4.0")
		s.blocked(fresh, "VersionSkew", "skips a minor")
		out, code := s.slipway("upgrade", "check", "--plan=fresh")
		contains(s.t, fmt.Sprint(code, out), "1STAGE", "Refused (VersionSkew): "+fresh.Status.Message)
		s.remove(fresh)
	})
	s.sub("ValidationFailed lists the nodes, and is rechecked until it clears", func(s *site) {
		s.report("worker-1", "architecture", "arm64")
		s.setReady("worker-1", corev1.ConditionUnknown)
		must(s.t, s.patch(plan, `{"spec": {"releaseVersion": "3.2.0"}}`))
		s.blocked(plan, "UnsupportedArchitecture", "worker-1 (arm64)", "not Ready: worker-1")
		equal(s.t, "Jobs and cordons so far", len(s.jobs())+len(s.cordoned()), 0)
	})
	etcd := pod(metav1.NamespaceSystem, "etcd-control-1", "control-1")
	s.sub("a control plane whose etcd is not Ready is refused", func(s *site) {
		etcd.Labels = map[string]string{"tier": "control-plane", "component": "etcd"}
		etcd.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash", sandbox.NeverReady: "true"}
		s.create(etcd)
		s.report("worker-1", "architecture", "amd64")
		s.setReady("worker-1", corev1.ConditionTrue)
		s.blocked(plan, "NodesNotReady", "not Ready: control-1 (pod etcd-control-1). Repair")
	})
	s.sub("a policy that refuses the agent's pod is met before any node is touched", func(s *site) {
		binding := s.forbidHostProcesses()
		must(s.t, s.patch(etcd, `{"metadata": {"annotations": {%q: null}}}`, sandbox.NeverReady))
		s.blocked(plan, "AgentNotAdmitted", "no host processes")
		equal(s.t, "Jobs and cordons so far", len(s.jobs())+len(s.cordoned()), 0)
		must(s.t, s.patch(node("worker-1"), `{"metadata": {"labels": {%q: "failed", %q: %q}}, "spec": {"unschedulable": true}}`, v1alpha1.PlanNameLabel, v1alpha1.PlanNamespaceLabel, home))
		s.remove(binding)
		s.reaches(plan, v1alpha1.PlanSucceeded)
		equal(s.t, "the conditions", stages(plan), []string{"OSUpgraded=True/Succeeded", "KubernetesUpgraded=True/Succeeded"})
	})
	s.sub("the cordon that a failed plan had left is lifted by the next", func(s *site) {
		equal(s.t, "cordoned", s.cordoned(), nil)
	})

	editor, err := s.ClientAs("editor")
	must(t, err)
	bind := func(name, role string) *rbacv1.ClusterRoleBinding {
		return &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "editor"}}}
	}
	s.create(bind("editor", "editor"), &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "editor"}, Rules: []rbacv1.PolicyRule{{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"*"}, Verbs: []string{"*"}}},
	})
	s.sub("only an administrator says what is run", func(s *site) {
		s.eventually("the editor's rights", func() (bool, string) {
			err := editor.Patch(t.Context(), plan, merge(`{"metadata": {"labels": {"team": "edge"}, "annotations": {%q: "mine"}}}`, authz.AuthorAnnotation))
			return err == nil, fmt.Sprint(err)
		})
		equal(s.t, "the author", authz.AuthorOf(plan).Username, "admin")
		refused(s.t, editor.Create(t.Context(), planFor("mine", "3.2.0")), "editor may not upgrade the cluster", "cluster-admin")
		refused(s.t, editor.Patch(t.Context(), plan, merge(`{"metadata": {"annotations": {%q: "100%%"}}}`, v1alpha1.ConcurrencyAnnotation)), "editor may not")
		refused(s.t, editor.Create(t.Context(), release("4.0.0")), "you may not write this")
		refused(s.t, editor.Status().Patch(t.Context(), plan, merge(`{"status": {"phase": "Running"}}`)), "you may not write this")
	})
	s.sub("an author who has lost the rights gets no run", func(s *site) {
		promotion, theirs := bind("promotion", "cluster-admin"), planFor("theirs", "3.1.0")
		s.create(promotion)
		s.eventually("the promotion", func() (bool, string) {
			err := editor.Create(t.Context(), theirs)
			return err == nil, fmt.Sprint(err)
		})
		s.remove(promotion)
		s.blocked(theirs, "NotAuthorized", "author editor may not")
		s.remove(theirs)
	})
	s.sub("with the module off its webhooks go, and what is written meanwhile is not run", func(s *site) {
		s.KillManager()
		s.Flags = nil
		must(s.t, s.StartManager())
		var mutating admissionv1.MutatingWebhookConfiguration
		var validating admissionv1.ValidatingWebhookConfiguration
		must(s.t, s.Client.Get(t.Context(), client.ObjectKey{Name: manager.WebhookConfiguration}, &mutating))
		must(s.t, s.Client.Get(t.Context(), client.ObjectKey{Name: manager.WebhookConfiguration}, &validating))
		equal(s.t, "webhooks for upgrades are left", strings.Contains(fmt.Sprint(mutating.Webhooks, validating.Webhooks), "upgrades.slipway.dev"), false)
		unseen := s.run("unseen", "3.2.0")
		refused(s.t, editor.Create(t.Context(), planFor("mine", "3.2.0")), "you may not write this")
		s.restart()
		s.blocked(unseen, "NotAuthorized", "has no author")
		s.annotate(unseen, v1alpha1.RetryAnnotation, "mine")
		s.reaches(unseen, v1alpha1.PlanSucceeded)
	})
}
