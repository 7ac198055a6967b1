// Package testenv tells tests about the run that they are part of: its tools, its seed and its length.
// It imports nothing of Slipway's, so every test may use it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

const (
	requireTools = "SLIPWAY_REQUIRE_TOOLS"
	referenceDir = "SLIPWAY_REFERENCE_DIR"
)

// Missing ends a test that lacks something: it is skipped, or it fails if SLIPWAY_REQUIRE_TOOLS is set.
// The linter allows no other skip.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	what := fmt.Sprintf(format, args...)
	if os.Getenv(requireTools) != "" {
		t.Fatalf("%s (%s is set, so this test may not skip)", what, requireTools)
	} else {
		t.Skipf("%s", what) //nolint:forbidigo // the one skip
	}
}

// Program returns the path of traefik, prometheus, helm, kubectl or the like.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on PATH: install it", name)
	}
	return path
}

// Reference returns the folder with the original projects' CRDs and examples.
func Reference(t testing.TB) string {
	t.Helper()
	dir := os.Getenv(referenceDir)
	if dir == "" {
		Missing(t, "%s is not set: CONTRIBUTING.md says what that folder holds", referenceDir)
	}
	return dir
}
