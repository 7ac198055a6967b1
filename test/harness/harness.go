// Package harness runs Slipway's command against a sandbox, for the end-to-end tests and the benchmarks.
package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/timers"
)

// Root is the root of the checkout, from the folder of a package under test/.
const Root = "../.."

// Patience bounds every wait. It is there to end a test that hangs, and measures nothing.
const Patience = 2 * time.Minute

// Init must come first in TestMain. If the test binary was started by Command, it becomes the slipway command.
func Init() {
	if !strings.HasSuffix(os.Args[0], "slipway") {
		log.SetLogger(logr.Discard())
		debug.SetGCPercent(300) // this process plays the nodes, the pods and the load, on the cores that the cluster needs
		return
	}
	go func() {
		// The tests hold the other end, so this process cannot outlive them.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	Main()
}

// binaryVariable names a slipway program to test in place of this checkout's. It shows whether a new test fails on an earlier version.
const binaryVariable = "SLIPWAY_TEST_BINARY"

// Command returns the slipway command with arguments, ready to start.
func Command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(cmp.Or(os.Getenv(binaryVariable), self), args...)
	cmd.Args[0], cmd.Env = "slipway", append(os.Environ(), "KUBECONFIG="+os.DevNull)
	_, pipeErr := cmd.StdinPipe()
	cmd.Err = errors.Join(err, pipeErr)
	return cmd
}

// Binaries finds the control plane, or builds it.
func Binaries() (sandbox.Binaries, error) {
	return sandbox.FindBinaries(context.Background(), func(line string) { fmt.Fprintln(os.Stderr, line) })
}

// Cluster is a sandbox with a manager in a process of its own.
type Cluster struct {
	*sandbox.Sandbox
	// Client is an administrator's, and has no cache.
	Client client.WithWatch
	// Flags are added to the manager's.
	Flags []string
	// Timers are those of the next manager that starts.
	Timers timers.Timers
	// ExpectDenials keeps Stop from failing when a manager lacked a right.
	ExpectDenials bool
	// Binary, if set, is run in place of the test binary.
	Binary string
	// Health is where the latest manager serves its health and its metrics.
	Health  string
	log     string
	manager *exec.Cmd
	exited  chan struct{}
}

// Start returns a cluster whose manager is ready, and has these flags.
func Start(flags ...string) (*Cluster, error) {
	c, err := StartMachines()
	if err != nil {
		return nil, err
	}
	c.Flags = flags
	if err := c.StartManager(); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// StartManager starts a manager and waits for its /readyz.
// It has the chart's service account, and the chart's roles for the modules that its flags name.
func (c *Cluster) StartManager() error {
	if err := c.grant(); err != nil {
		return fmt.Errorf("applying the chart's roles: %w", err)
	}
	for {
		// Another process may take the free port first.
		if err := c.startManager(); err == nil || !strings.Contains(err.Error(), "is in use") {
			return err
		}
	}
}

func (c *Cluster) startManager() error {
	health, err := sandbox.FreeAddress()
	if err != nil {
		return err
	}
	output, err := os.CreateTemp(c.Dir(), "slipway-*.log")
	if err != nil {
		return err
	}
	defer output.Close()
	c.log, c.Health = output.Name(), health
	cmd, exited := Command("manager", "--local", "-v=1", "--kubeconfig", c.ManagerKubeconfig(), "--health-address", health), make(chan struct{})
	cmd.Args, cmd.Stderr = append(cmd.Args, c.Flags...), output
	intervals, err := json.Marshal(c.Timers)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, timersVariable+"="+string(intervals))
	cmd.Path = cmp.Or(c.Binary, cmd.Path)
	if err := cmd.Start(); err != nil {
		return err
	}
	c.manager, c.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // its log says why
		close(exited)
	}()
	probe := http.Client{Timeout: time.Second}
	for timeout := time.After(Patience); ; {
		if response, err := probe.Get("http://" + health + "/readyz"); err == nil {
			if err := response.Body.Close(); err != nil || response.StatusCode == http.StatusOK {
				return err
			}
		}
		select {
		case <-exited:
			return fmt.Errorf("the manager exited: %s", c.ManagerLog(""))
		case <-timeout:
			return fmt.Errorf("the manager did not get ready: %s", c.ManagerLog(""))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// KillManager ends the manager with no chance to clean up.
func (c *Cluster) KillManager() {
	if c.manager != nil {
		_ = c.manager.Process.Kill() // it may have exited already
		<-c.exited
	}
}

// ManagerLog returns the lines of the latest manager's log that contain a text.
func (c *Cluster) ManagerLog(containing string) string {
	text, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	var found strings.Builder
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, containing) {
			found.WriteString(line)
		}
	}
	return found.String()
}

// Stop ends the manager and the sandbox. It fails if any manager lacked a right, panicked or had a data race.
func (c *Cluster) Stop() error {
	c.KillManager()
	return errors.Join(c.alarms(), c.Sandbox.Stop())
}

func (c *Cluster) alarms() error {
	alarms := []string{"WARNING: DATA RACE", "Observed a panic", "panic serving", "panic: "}
	// With upgrades a manager has all rights, but for a moment as the API server restarts.
	if !c.ExpectDenials && !slices.Contains(c.modules(), "upgrades") {
		alarms = append(alarms, manager.LacksARight)
	}
	logs, err := filepath.Glob(filepath.Join(c.Dir(), "slipway-*.log"))
	for _, log := range logs {
		text, readErr := os.ReadFile(log)
		err = errors.Join(err, readErr)
		for _, alarm := range alarms {
			if _, rest, found := strings.Cut(string(text), alarm); found {
				err = errors.Join(err, fmt.Errorf("a manager logged: %s%.4000s", alarm, rest))
			}
		}
	}
	return err
}
