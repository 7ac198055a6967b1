// Package timers holds the intervals at which the manager polls for changes that no watch reports. Start with Timers.
//
// No decision depends on the length of these intervals, so tests may shorten them. A delay that safety depends on, such as the grace
// period of a drain or the lifetime of a budget's grant, is a constant in the package that enforces it.
package timers

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Timers holds the manager's polling and retry intervals.
type Timers struct {
	// Poll is the requeue interval while a controller waits for a CRD to be installed, a route to be created, or a pod of a StatefulSet
	// to change.
	Poll time.Duration
	// Diagnose is how long a release may make no progress before the controller reads its pods to find the reason.
	Diagnose time.Duration
	// Recheck is the requeue interval of a release that is blocked, or that is routing traffic.
	Recheck time.Duration
	// Retry is the delay before a failed reconcile or hook of an Application is tried again.
	Retry time.Duration
	// Resync is the interval at which the objects that an Application refers to as configs and scopes are read again. They are not watched.
	Resync time.Duration
	// Register is the interval at which the manager checks its certificates, CRDs, webhook configurations and missing permissions.
	Register time.Duration
}

// Defaults returns the intervals that the manager uses outside tests.
func Defaults() Timers {
	return Timers{
		Poll:     2 * time.Second,
		Diagnose: 5 * time.Second,
		Recheck:  15 * time.Second,
		Retry:    5 * time.Second,
		Resync:   30 * time.Second,
		Register: 30 * time.Second,
	}
}

// ConflictBackoff is the backoff for a CLI command that retries a write after a conflict with a controller. It lasts about 10 seconds.
// client-go's default of four tries is too short, because a workload's status changes many times just after its template has changed.
var ConflictBackoff = wait.Backoff{Steps: 25, Duration: 10 * time.Millisecond, Factor: 1.23, Jitter: 0.5}
