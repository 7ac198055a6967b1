package harness

import (
	"encoding/json"
	"os"
	"time"

	"github.com/slipway-dev/slipway/internal/cli"
	"github.com/slipway-dev/slipway/internal/timers"
	"github.com/slipway-dev/slipway/test/testenv"
)

// timersVariable carries a cluster's Timers to its manager's process.
const timersVariable = "SLIPWAY_TEST_TIMERS"

// testTimers shortens the waits that tests sit through. A short poll could hide a missing watch, so a long run keeps the real ones.
func testTimers() timers.Timers {
	t := timers.Defaults()
	if !testenv.Long {
		t.Poll, t.Diagnose, t.Retry, t.Resync = 500*time.Millisecond, time.Second, time.Second, 5*time.Second
	}
	return t
}

// Main runs this process as the slipway command, with the tests' timers, and exits.
func Main() {
	t := testTimers()
	if text, set := os.LookupEnv(timersVariable); set {
		if err := json.Unmarshal([]byte(text), &t); err != nil {
			panic(err)
		}
	}
	os.Exit(cli.Main(t))
}
