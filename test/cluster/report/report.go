// Package report is what the load pod of the cluster tests tells the tests.
package report

// Report has the results of the load since its start, for each way to the application.
type Report struct {
	Traefik, KubeProxy Tally
	// Expired is set when the load has reached its time limit.
	Expired bool
}

// Tally counts requests that have ended.
type Tally struct {
	// Versions counts the good answers by the version that gave them.
	Versions map[string]int
	Failed   int
	// Causes has the time and the cause of the first failures.
	Causes []string
}

// Requests returns the number of all requests.
func (t Tally) Requests() int {
	n := t.Failed
	for _, answers := range t.Versions {
		n += answers
	}
	return n
}
