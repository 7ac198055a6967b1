//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/test/harness"
)

const traefikNamespace = "slipway-test"

var todaysChart = filepath.Join(harness.Root, "charts", "slipway")

func kubectlWith(ctx context.Context, manifests string, args ...string) error {
	cmd := exec.CommandContext(ctx, "kubectl", append(args, "-f", "-")...)
	cmd.Stdin = strings.NewReader(manifests)
	_, err := output(cmd)
	return err
}

func installTraefik(ctx context.Context) error {
	if err := harness.GatewayAPI.Install(ctx, createCRDs); err != nil {
		return err
	}
	manifests, err := os.ReadFile("testdata/traefik.yaml")
	if err != nil {
		return err
	}
	if err := kubectlWith(ctx, strings.ReplaceAll(string(manifests), "$STEADY_NODE", steadyNode.Name), "apply"); err != nil {
		return err
	}
	_, err = run(ctx, "kubectl", "-n", traefikNamespace, "wait", "--for=condition=Programmed", "gateway/traefik", "--timeout", patience.String())
	return err
}

// createCRDs leaves alone those that the cluster has already.
func createCRDs(ctx context.Context, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	args := []string{"wait", "--for=condition=Established", "--timeout", patience.String()}
	for _, crd := range crds {
		if err := client.IgnoreAlreadyExists(api.Create(ctx, crd.DeepCopy())); err != nil {
			return err
		}
		args = append(args, "crd/"+crd.Name)
	}
	_, err := run(ctx, "kubectl", args...)
	return err
}

func removeTraefik(ctx context.Context) error {
	_, err := run(ctx, "kubectl", "delete", "--ignore-not-found", "-f", "testdata/traefik.yaml")
	return err
}

// install installs a chart or upgrades to it, and waits until it works. The managers stay off the steady node.
func install(t *testing.T, chart string, flags ...string) {
	t.Helper()
	affinity := fmt.Sprintf(`affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
		{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [%q]}]}]}}}`, steadyNode.Name)
	args := []string{"upgrade", "--install", manager.Name, chart, "-n", manager.DefaultNamespace, "--create-namespace", "--wait", "--set-json", affinity}
	mustRun(t, "helm", append(args, flags...)...)
	// Helm waits for the pods, and not for kube-proxy to lead the API server to them.
	eventually(t, func(ctx context.Context) error {
		_, err := run(ctx, "slipway", "doctor")
		return err
	})
}

// uninstall removes Slipway in whatever state a test left it.
func uninstall(ctx context.Context) error {
	_, err := run(ctx, "slipway", "uninstall", "--releases=hand-back", "--ship", "--timeout", patience.String())
	_, helmErr := run(ctx, "helm", "uninstall", manager.Name, "-n", manager.DefaultNamespace, "--ignore-not-found", "--no-hooks")
	return errors.Join(err, helmErr)
}

// managers returns the managers' pods that are not being deleted.
func managers(t *testing.T) []corev1.Pod {
	t.Helper()
	return livePods(t, manager.DefaultNamespace, client.MatchingLabels{"app.kubernetes.io/component": "manager"})
}

// leader waits for one of the managers to hold the lease, and returns its pod.
func leader(t *testing.T) (leader corev1.Pod) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		var lease coordinationv1.Lease
		if err := api.Get(ctx, client.ObjectKey{Namespace: manager.DefaultNamespace, Name: manager.Name}, &lease); err != nil {
			return err
		}
		for _, leader = range managers(t) {
			if holder := lease.Spec.HolderIdentity; holder != nil && strings.HasPrefix(*holder, leader.Name+"_") {
				return nil
			}
		}
		return fmt.Errorf("no running manager holds the lease: %s", &lease.Spec)
	})
	return leader
}

func awaitManagers(t *testing.T) {
	t.Helper()
	mustRun(t, "kubectl", "-n", manager.DefaultNamespace, "rollout", "status", "deployment/"+manager.Name, "--timeout", patience.String())
}
