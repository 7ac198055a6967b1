package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestMistakesGetOneClearLine(t *testing.T) {
	t.Parallel()
	a := newApp(t, shared).start(manual("1"))
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/version":
			fmt.Fprint(w, `{"gitVersion": "v1.29.4-eks-1"}`)
		case "/apis":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "apps"}}]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer old.Close()
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	empty := t.TempDir()
	const manager = "manager --local --health-address=127.0.0.1:0 "
	here := " --kubeconfig=" + a.Kubeconfig(sandbox.Admin) + " -n " + a.namespace

	for _, c := range []struct {
		args, want string
		env        []string
	}{
		{args: "manager --local --server=" + old.URL + " --health-address=" + busy.Addr().String(), want: "is in use: stop what listens there, or choose another address with --health-address"},
		{args: manager + "--server=" + old.URL, want: "runs Kubernetes v1.29.4-eks-1, and Slipway needs 1.30 or later"},
		{args: manager + "--server=" + rude.URL, want: "cannot reach the cluster at " + rude.URL},
		{args: manager + "--server=" + old.URL + " --enable=rollouts,dancing", want: `no module "dancing"`},
		{args: manager + "--server=" + old.URL + " --webhook-address=:0", want: "with --local the host must be 127.0.0.1"},
		{args: manager + "--kubeconfig=" + empty + "/none", want: "reading the kubeconfig"},
		{args: manager, want: "no cluster is configured"},
		{args: "demo --once", want: "install Go", env: []string{"PATH=" + empty, "HOME=" + empty, "XDG_CACHE_HOME=" + empty, "KUBEBUILDER_ASSETS="}},
		{args: "status web --request-timeout=30s --server=" + rude.URL, want: "cannot reach the cluster"},
		{args: "status web --server=" + old.URL, want: "does not serve Rollouts"},
		{args: "status web --server=" + proxy.URL, want: "got a 404 that could not be checked"},
		{args: "status", want: "name one Rollout"},
		{args: "status web --no-such-flag", want: "see slipway status --help"},
		{args: "status shop" + here, want: `there is no Rollout "shop" in namespace ` + a.namespace},
		{args: "approve web" + here, want: "is not paused at a step"},
		{args: "abort web" + here, want: "has no release to abort"},
		{args: "retry web" + here, want: "has no aborted release"},
	} {
		cmd := harness.Command(strings.Fields(c.args)...)
		cmd.Env = append(cmd.Env, c.env...)
		output, err := cmd.CombinedOutput()
		if err == nil || strings.Count(string(output), "\n") != 1 || !strings.Contains(string(output), c.want) {
			t.Errorf("slipway %s: want one line with %q and a failure, got %v:\n%s", c.args, c.want, err, output)
		}
	}
}

func TestAsAKubectlPlugin(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{"--help": "kubectl slipway [command]", "version": "slipway "} {
		cmd := harness.Command(args)
		cmd.Args[0] = "kubectl-slipway"
		output, err := cmd.Output()
		must(t, err)
		contains(t, string(output), want)
	}
}

// withoutRouters returns a PATH on which the demo finds neither Traefik nor Prometheus.
func withoutRouters() string {
	return "PATH=" + strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, traefik := os.Stat(filepath.Join(dir, "traefik"))
		_, prometheus := os.Stat(filepath.Join(dir, "prometheus"))
		return traefik == nil || prometheus == nil
	}), string(filepath.ListSeparator))
}
