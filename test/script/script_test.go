// Package script tests each command as a transcript: the commands that a user would type, and what they print.
package script

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare output with")

func TestMain(m *testing.M) {
	// The harness starts the manager under the bare name, and a script starts a command from its PATH.
	if os.Getenv("SLIPWAY_IN_SCRIPT") == "" {
		harness.Init()
		testenv.SetFlag("test.parallel", "6") // the scripts mostly wait
	}
	testscript.Main(m, map[string]func(){"slipway": harness.Main})
}

func params(t *testing.T, dir string, setup func(*testscript.Env) error) testscript.Params {
	t.Helper()
	p := harness.Scripts(t, filepath.Join("testdata", dir), setup)
	p.UpdateScripts = *update
	return p
}

func TestWithNoCluster(t *testing.T) {
	t.Parallel()
	testscript.Run(t, params(t, "files", func(*testscript.Env) error { return nil }))
}

// Each script has a namespace of its own.
func TestWithACluster(t *testing.T) {
	t.Parallel()
	kubectl := testenv.Program(t, "kubectl")
	cluster, err := harness.Start("--enable=rollouts,budgets,applications")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	if err := cluster.InstallGatewayAPI(); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, params(t, "cluster", func(env *testscript.Env) error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "script-"}}
		if err := cluster.Client.Create(t.Context(), namespace); err != nil {
			return err
		}
		config, err := clientcmd.LoadFromFile(cluster.Kubeconfig(sandbox.Admin))
		if err != nil {
			return err
		}
		config.Contexts[config.CurrentContext].Namespace = namespace.Name
		env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "kubeconfig"))
		env.Setenv("PATH", fmt.Sprint(env.Getenv("PATH"), string(filepath.ListSeparator), filepath.Dir(kubectl)))
		return clientcmd.WriteToFile(*config, env.Getenv("KUBECONFIG"))
	}))
}
