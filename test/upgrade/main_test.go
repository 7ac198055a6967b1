// Package upgrade tests upgrades end to end: the real manager, agent and Helm SDK, on the sandbox's control plane and machines.
package upgrade

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestMain(m *testing.M) {
	harness.Init()
	// An upgrade takes a whole cluster, so each test has its own. They mostly wait.
	testenv.SetFlag("test.parallel", "4")
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it was admitted; want a refusal with %q", parts)
	}
	contains(t, err.Error(), parts...)
}
