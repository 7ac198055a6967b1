package harness

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-dev/slipway/internal/subprocess"
)

// binaryVariable is the environment variable that names a slipway binary to test in place of this checkout's code.
// Use it to check that a new test fails on an earlier version.
const binaryVariable = "SLIPWAY_TEST_BINARY"

// parentVariable is the environment variable that is set if Command has started this process, and so has its standard input.
const parentVariable = "SLIPWAY_TEST_PARENT"

// Init must be the first call in TestMain. Command runs slipway by starting the test binary again under the name "slipway".
// In that child process, Init runs the slipway command and never returns. In the test process itself, Init returns.
func Init() {
	subprocess.RunIfChild()
	if !strings.HasSuffix(os.Args[0], "slipway") {
		log.SetLogger(logr.Discard())
		// The test process simulates the nodes, the pods and the load. Collecting garbage less often leaves more CPU to the control plane.
		debug.SetGCPercent(300)
		return
	}

	if os.Getenv(parentVariable) == "" {
		Main()
	}
	go func() {
		// The test process holds the write end of stdin, so stdin closes when the test process dies, and this process exits too.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	Main()
}

// Command returns an unstarted slipway command with the given arguments.
// The program that it runs is the test binary itself, which Init turns into the slipway command.
func Command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(cmp.Or(os.Getenv(binaryVariable), self), args...)
	cmd.Args[0] = "slipway"
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, parentVariable+"=1")
	_, pipeErr := cmd.StdinPipe()
	cmd.Err = errors.Join(err, pipeErr)
	return cmd
}

// LinkCommand puts the slipway command into a directory, for programs that start it by name.
func LinkCommand(dir string) error {
	self, err := os.Executable()
	return errors.Join(err, os.Symlink(cmp.Or(os.Getenv(binaryVariable), self), filepath.Join(dir, "slipway")))
}
