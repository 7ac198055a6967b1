//go:build long

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/sandbox/machine"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestReferenceReleasesGetTheRightVerdictFromCheck(t *testing.T) {
	dir := testenv.Reference(t)
	s := bareSite(t, nodes(1, 2, machine.Spec{Kubernetes: oldK3s, Micro: "6.0"}))
	s.install("metallb", "0.14.9", nil)
	releases := []struct{ version, kubernetes string }{{"3.1.0", "v1.30.3"}, {"3.2.0", "v1.31.3"}, {"3.3.0", "v1.32.3"}}
	file := func(version string) string {
		return filepath.Join(dir, "release-manifests", "release-manifest-"+version+".yaml")
	}

	// There is no manager and no CRD yet.
	for _, build := range []string{"+k3s1", "+rke2r1", ""} {
		for i, from := range releases {
			for _, name := range s.names {
				s.report(name, "kubeletVersion", from.kubernetes+build)
			}
			for j, to := range releases {
				want := []string{"0STAGE", "can be upgraded to release " + to.version, to.kubernetes + build + " "}
				if j < i {
					want = []string{"1STAGE", "Refused (VersionSkew): Kubernetes " + to.kubernetes + build + " is older than node control-1"}
				} else if j > i+1 {
					want = []string{"1STAGE", "Refused (VersionSkew): Kubernetes " + to.kubernetes + build + " skips a minor"}
				}
				out, code := s.slipway("upgrade", "check", "-f", file(to.version))
				contains(t, fmt.Sprint(code, out), want...)
				equal(t, "a check was left out", strings.Contains(out, "NotChecked"), false)
			}
		}
	}
	out, _ := s.slipway("upgrade", "check", "-f", file("3.3.0"))
	contains(t, strings.Join(strings.Fields(out), " "),
		"OS control-1 SUSE Linux Micro 6.0 SUSE Linux Micro 6.1 control-plane, not drained, 1 at a time OS worker-1",
		"MetalLB metallb 0.14.9 303.0.0+up0.14.9 with Helm, in namespace metallb", "Longhorn longhorn-crd - 106.2.0+up1.8.1 skipped: not installed")

	s.restart()
	for _, r := range releases {
		text, err := os.ReadFile(file(r.version))
		must(t, err)
		var sent unstructured.Unstructured
		must(t, yaml.Unmarshal(text, &sent))
		sent.SetNamespace(home)
		stored := sent.DeepCopy()
		must(t, s.Client.Create(t.Context(), stored, client.FieldValidation(metav1.FieldValidationStrict)))
		equal(t, "the stored spec", stored.Object["spec"], sent.Object["spec"])
	}
	out, code := s.slipway("upgrade", "check", "v3.3.0")
	contains(t, fmt.Sprint(code, out), "0STAGE")
}

func TestCheckChangesNothing(t *testing.T) {
	s := newSite(t, upToDate)
	text, err := yaml.Marshal(release("3.2.0"))
	must(t, err)
	must(t, s.depot.PushImage("manifests:3.2.0", "/", map[string][]byte{"release_manifest.yaml": text}))
	// Who may only read cannot change anything.
	s.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}}})
	s.eventually("the check to pass", func() (bool, string) {
		out, code := s.slipway(append([]string{"upgrade", "check", "3.2.0", "--as=reader"}, s.sourceFlags()...)...)
		return code == 0 && strings.Contains(out, "Warning (NotChecked)") && strings.Contains(out, "can be upgraded to release 3.2.0"), out
	})
	for want, args := range map[string][]string{
		"error: name the release":                  {"upgrade", "check"},
		`error: releaseVersion is "3.2"`:           {"upgrade", "check", "3.2"},
		"has no ReleaseManifest and no":            {"upgrade", "check", "-f", "../../examples/deployment.yaml"},
		"has the spec.releaseVersion 3.0.0":        {"upgrade", "check", "3.0.0", "-f", "../../examples/upgrade/manifest.yaml"},
		"there is no UpgradePlan in namespace":     {"upgrade", "status"},
		`unknown command "chekc"`:                  {"upgrade", "chekc"},
		"--node-agent-image \"slipway\": use":      {"manager", "--local", "--enable=upgrades", "--node-agent-image=slipway"},
		"--drain-timeout is 0s":                    {"manager", "--local", "--enable=upgrades", "--drain-timeout=0"},
		"--registry-mirror: \"mirror\" is no":      {"manager", "--local", "--enable=upgrades", "--registry-mirror=docker.io=mirror"},
		"use an image's name with no tag":          {"manager", "--local", "--enable=upgrades", "--release-manifest-image=registry.example/m:1"},
		"--host-root is \"\": give the absolute p": {"node-agent", "os"},
	} {
		if out, code := s.slipway(args...); code == 0 || !strings.Contains(out, want) {
			t.Errorf("%v exits with %d, and does not say %q:\n%s", args, code, want, out)
		}
	}
}
