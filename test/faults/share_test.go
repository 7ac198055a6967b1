package faults

import (
	"math"
	"regexp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// statusLag is how long a status may go on stating a share that an outside event, such as scaling, has made untrue.
const statusLag = 10 * time.Second

var statedShare = regexp.MustCompile(`(?:^|[;:] )(\d+)% of requests go to the new pods(?:$|;)`)

// shares returns the percentage of requests that the status says the new pods get, and the one that they do get.
// known is false if the status states none, or if a Service that gets requests has no endpoint.
func (j *judge) shares() (stated, actual float64, known bool) {
	ro := j.rollout()
	if ro == nil || ro.Status.Progress() == nil || len(j.routed()) == 0 || j.unreachable() != "" {
		return 0, 0, false
	}
	match := statedShare.FindStringSubmatch(ro.Status.Message)
	if match == nil {
		return 0, 0, false
	}
	stated, _ = strconv.ParseFloat(match[1], 64) // the pattern takes only digits
	weight, endpoints := float64(j.weight()), j.endpoints(name)
	actual = weight
	for _, endpoint := range endpoints {
		if pod := one[*corev1.Pod](j.world, endpoint); pod != nil && imageOf(pod.Spec) != j.images[ro.Status.Progress().StableRevision] {
			actual += (100 - weight) / float64(len(endpoints))
		}
	}
	return stated, actual, true
}

// checkShare judges the state that a change has left, which lasted until a time.
func (j *judge) checkShare(c change, until time.Time) {
	stated, actual, known := j.shares()
	if !known || math.Abs(stated-actual) < 1 {
		j.untrueSince = time.Time{}
		return
	}
	// A status that is untrue as it is written, and that knows the workload as it is, does not lag.
	misstated := false
	if j.untrueSince.IsZero() {
		j.untrueSince, misstated = c.seen, c.obj == j.rollout() && j.statusIsCurrent()
	}
	if misstated || j.untrueSince.Sub(j.outsideEvent) > statusLag || until.Sub(j.untrueSince) > statusLag {
		j.breaks(truthful, c, "the status says that the new pods get %.0f%% of requests, and they get %.0f%%", stated, actual)
	}
}
