//go:build linux

// Package install tests the chart as a cluster runs it. Its pods are real processes, and the API server calls them through their Service.
package install

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// isolated is set in the environment of the tests once they have a network namespace.
const isolated = "SLIPWAY_TEST_ISOLATED"

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "slipway" {
		log.SetLogger(logr.Discard())
		testenv.SetFlag("test.parallel", "4") // the tests mostly wait
		if err := isolate(); err != nil {
			fmt.Fprintln(os.Stderr, "no network namespace:", err)
		}
	}
	testscript.Main(m, map[string]func(){"slipway": harness.Main})
}

// isolate runs the tests again in a network namespace, and does not return if that works. In there, it brings loopback up.
func isolate() error {
	if os.Getenv(isolated) != "" {
		return loopbackUp()
	}
	if _, err := harness.Binaries(); err != nil { // building them needs the network
		return err
	}
	if testenv.Long {
		// So may these. The test that needs them reports a failure.
		_, _ = harness.ReleasedBinary()
		_, _ = harness.GatewayAPI.Download()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // that signal comes when the thread ends
	if err := cmd.Start(); err != nil {
		return err
	}
	if cmd.Wait() != nil {
		os.Exit(1)
	}
	os.Exit(0)
	return nil
}

func loopbackUp() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	request, requestErr := unix.NewIfreq("lo")
	if err := errors.Join(err, requestErr); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

func TestThereIsOnlyLoopback(t *testing.T) {
	if os.Getenv(isolated) == "" {
		testenv.Missing(t, "this user may not create a network namespace")
	}
	addresses, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range addresses {
		if !address.(*net.IPNet).IP.IsLoopback() {
			t.Errorf("the tests have the address %s", address)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each script has a cluster of its own, with no Slipway in it.
func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kubectl")
	testenv.Program(t, "helm")
	for _, dir := range testenv.FirstRows(1, []string{"testdata", "testdata/long"}) {
		runScripts(t, dir)
	}
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, harness.Scripts(t, dir, func(env *testscript.Env) error {
		c, err := start()
		if err != nil {
			return err
		}
		env.Defer(func() {
			if err := c.Stop(); err != nil {
				t.Error(err)
			}
		})
		env.Setenv("KUBECONFIG", c.Kubeconfig(sandbox.Admin))
		env.Setenv("LOGS", c.Dir())
		return nil
	}))
}
