// Package timers holds the intervals at which a manager looks again for what no event announces.
//
// No decision depends on their length, so tests may shorten them. Waits that safety depends on, such as a drain or the
// lifetime of a budget's grant, are constants beside the rule that needs them.
package timers

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Timers are a manager's intervals.
type Timers struct {
	// Poll is the wait for a kind to be installed, a missing route to appear, or a pod of a StatefulSet to change.
	Poll time.Duration
	// Diagnose is how long a release may make no progress before its pods are read to find the reason.
	Diagnose time.Duration
	// Recheck is the wait between two reconciles of a release that stays blocked or routed.
	Recheck time.Duration
	// Retry is the wait after an Application's reconcile or hook has failed.
	Retry time.Duration
	// Resync is the wait between two reads of an Application's configs and scopes, which are not watched.
	Resync time.Duration
	// Register is the wait between two checks of the manager's certificates, CRDs and webhook configurations.
	Register time.Duration
}

// Defaults returns the timers of the slipway command.
func Defaults() Timers {
	return Timers{
		Poll: 2 * time.Second, Diagnose: 5 * time.Second, Recheck: 15 * time.Second,
		Retry: 5 * time.Second, Resync: 30 * time.Second, Register: 30 * time.Second,
	}
}

// ConflictBackoff is for a command that writes an object while its controllers write it too. It tries for about 10 seconds.
// A workload's status changes many times in the moments after its template does, which outlasts client-go's default of four tries.
var ConflictBackoff = wait.Backoff{Steps: 25, Duration: 10 * time.Millisecond, Factor: 1.23, Jitter: 0.5}
