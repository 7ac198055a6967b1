//go:build long

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-dev/slipway/test/harness"
)

func TestTheSandboxLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			cmd := harness.Command("demo")
			cmd.Env = append(cmd.Env, withoutRouters())
			stdout, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			var kubeconfig string
			for lines := bufio.NewScanner(stdout); kubeconfig == "" && lines.Scan(); {
				_, kubeconfig, _ = strings.Cut(lines.Text(), "KUBECONFIG=")
			}
			var children []int
			for pid, p := range processes(t) {
				if p.parent == cmd.Process.Pid {
					children = append(children, pid)
				}
			}
			must(t, cmd.Process.Signal(signal))
			equal(t, "a clean exit", cmd.Wait() == nil, signal == syscall.SIGINT)
			equal(t, "children: four programs and two watchdogs", len(children), 6)

			(&app{t: t}).eventually("no process and no file", func() (bool, any) {
				running := processes(t)
				for _, pid := range children {
					if p, found := running[pid]; found && !strings.HasPrefix(p.state, "Z") {
						return false, pid
					}
				}
				_, err := os.Stat(filepath.Dir(kubeconfig))
				return os.IsNotExist(err), kubeconfig
			})
		})
	}
}

type process struct {
	parent int
	state  string
}

func processes(t *testing.T) map[int]process {
	t.Helper()
	all := map[int]process{}
	// A bare Linux machine may have no ps, and macOS has no /proc.
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	must(t, err)
	for _, path := range stats {
		var pid int
		var p process
		if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
			_, err := fmt.Sscan(filepath.Base(filepath.Dir(path))+string(text[strings.LastIndexByte(string(text), ')')+1:]), &pid, &p.state, &p.parent)
			must(t, err)
			all[pid] = p
		}
	}
	if len(stats) > 0 {
		return all
	}
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=").Output()
	must(t, err)
	for line := range strings.Lines(string(table)) {
		var pid int
		var p process
		_, err := fmt.Sscan(line, &pid, &p.state, &p.parent)
		must(t, err)
		all[pid] = p
	}
	return all
}

func TestDemoOnce(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	cmd := harness.Command("demo", "--once")
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch, withoutRouters())
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "\x1b") {
		t.Fatalf("want plain lines and success, got %v:\n%s", err, output)
	}
	contains(t, string(output), "virtual", "KUBECONFIG=", "waiting for approval", "Released revision", "CrashLoopBackOff", "Rolled back", "built-in", "Answers", "So far, 0 of ", "is worse", "by itself")
	left, err := os.ReadDir(scratch)
	must(t, err)
	equal(t, "files left", len(left), 0)
}
