package faults

import (
	"bytes"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/slipway-dev/slipway/test/harness"
)

// fault says which of the manager's requests in one namespace the proxy fails or changes. With the zero value, all pass unchanged.
type fault struct {
	// atWrite selects one of the manager's writes in the namespace, counted from 1.
	// The API server stores that write, but the manager gets an error in place of the response. 0 selects no write.
	atWrite int32
	// crash drops every write after atWrite until the manager is restarted. For this namespace that is the same as a crash
	// of the manager, so one real restart can test a different crash point in each namespace.
	crash bool
	// sparesAdmission lets through the write with which the workload webhook marks a Rollout's status, even after a crash.
	sparesAdmission bool
	// editBody, if set, changes the body of each write, to simulate a bug in the manager.
	editBody func([]byte) []byte
	// stripImpersonation makes the manager use its own permissions for the requests in which it should impersonate a user.
	stripImpersonation bool
	// reads, if set, fails some of the manager's reads.
	reads *readFault

	// writes counts the manager's writes in the namespace.
	writes atomic.Int32
	// managerRestarted is set once the test has restarted the manager. From then on, writes are delivered even if crash is true.
	managerRestarted atomic.Bool
}

// wasInjected reports whether the manager has made the write that atWrite selects.
func (f *fault) wasInjected() bool { return f.atWrite > 0 && f.writes.Load() >= f.atWrite }

// faultsByNamespace maps the name of a namespace to its *fault.
var faultsByNamespace sync.Map

var namespaceInPath = regexp.MustCompile(`/namespaces/([^/]+)/`)

// faultForPath returns the fault of the namespace in a request's URL path, or a zero fault if the path has no namespace.
func faultForPath(path string) *fault {
	if match := namespaceInPath.FindStringSubmatch(path); match != nil {
		return faultForNamespace(match[1])
	}
	return &fault{}
}

func faultForNamespace(namespace string) *fault {
	if f, found := faultsByNamespace.Load(namespace); found {
		return f.(*fault)
	}
	return &fault{}
}

// stripImpersonation removes the Impersonate-* headers from a request, if the fault of the request's namespace asks for that.
func stripImpersonation(path string, header http.Header) {
	if faultForPath(path).stripImpersonation {
		maps.DeleteFunc(header, func(key string, _ []string) bool { return strings.HasPrefix(key, "Impersonate-") })
	}
}

// decideWrite counts a write of the manager, and applies the fault of the write's namespace.
func decideWrite(write *harness.Write) harness.WriteOutcome {
	f := faultForPath(write.Path)
	if f.editBody != nil {
		write.Body = f.editBody(write.Body)
	}

	writeNumber := f.writes.Add(1)
	switch {
	case f.sparesAdmission && bytes.Contains(write.Body, []byte(`"observedGeneration":-1,"pendingWrite"`)):
		return harness.Delivered
	case writeNumber == f.atWrite:
		return harness.ResponseLost
	case f.crash && writeNumber > f.atWrite && !f.managerRestarted.Load():
		return harness.Dropped
	}
	return harness.Delivered
}
