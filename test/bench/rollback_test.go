package bench

import (
	"context"
	"os/exec"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// BenchmarkRollback compares slipway rollback after a promotion with kubectl rollout undo, for Deployments of 10 pods without a route.
// Both times run from the start of the command until it, or kubectl rollout status, reports that all pods are back and available.
func BenchmarkRollback(tb *testing.B) {
	for _, startDelay := range []string{"0s", "2s"} {
		tb.Run("pods start in "+startDelay, func(tb *testing.B) { benchmarkRollback(tb, startDelay) })
	}
}

func benchmarkRollback(tb *testing.B, startDelay string) {
	kubectl := testenv.Program(tb, "kubectl")
	b := newBenchWithBuiltBinary(tb)
	const namespace = metav1.NamespaceDefault
	native, stepped := harness.Deployment(namespace, "native"), harness.Deployment(namespace, "stepped")
	for _, d := range []*appsv1.Deployment{native, stepped} {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, sandbox.StartDelay, startDelay)
	}
	b.create(native, stepped, buildRolloutWithoutPauses(namespace, stepped.Name))
	awaitBoth := func() {
		b.run(kubectl, "rollout", "status", "deployment/native")
		b.run(b.Binary, "wait", "stepped")
		b.awaitPodCount(namespace, 20)
	}
	awaitBoth()

	var nativeTimes, slipwayTimes []float64
	var writes writeCounter
	for version := 2; b.Loop(); version++ {
		b.must(b.setImage(namespace, native.Name, version))
		b.must(b.setImage(namespace, stepped.Name, version))
		awaitBoth()

		nativeTimes = append(nativeTimes,
			b.run(kubectl, "rollout", "undo", "deployment/native")+b.run(kubectl, "rollout", "status", "deployment/native"))
		b.awaitPodCount(namespace, 20)
		writes.countDuring(b, func() {
			slipwayTimes = append(slipwayTimes, b.run(b.Binary, "rollback", "stepped"))
			b.awaitPodCount(namespace, 20)
		})
	}
	b.reportComparison(nativeTimes, slipwayTimes, writes)
}

// run runs kubectl or slipway as an administrator, and returns how many milliseconds that took.
func (b bench) run(program string, args ...string) float64 {
	ctx, cancel := context.WithTimeout(b.B.Context(), harness.WaitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(args, "--kubeconfig", b.Kubeconfig(sandbox.Admin))...)
	cmd.Env = []string{"HOME=" + b.Dir()}

	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", cmd, err, output)
	}
	return time.Since(began).Seconds() * 1000
}
