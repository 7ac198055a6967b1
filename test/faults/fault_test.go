package faults

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/slipway-dev/slipway/test/harness"
)

// fault is what befalls the manager's requests in one namespace.
type fault struct {
	// at is the write, from 1, that is stored and then reported to have failed.
	at int32
	// fatal lets no later write of that manager through. To the namespace, that is a crash; so one restart serves many crash points.
	fatal bool
	// bug changes the body of each write.
	bug func([]byte) []byte
	// lends makes each request the manager's own, where it would act as a user.
	lends bool
	// reads, if set, fails reads.
	reads *readFault

	writes  atomic.Int32
	revived atomic.Bool
}

func (f *fault) struck() bool { return f.at > 0 && f.writes.Load() >= f.at }

// faults has the *fault of each namespace.
var faults sync.Map

var namespaced = regexp.MustCompile(`/namespaces/([^/]+)/`)

// faultAt returns that of the namespace in a request's path, or one that does nothing.
func faultAt(path string) *fault {
	if match := namespaced.FindStringSubmatch(path); match != nil {
		return faultIn(match[1])
	}
	return &fault{}
}

func faultIn(namespace string) *fault {
	if armed, found := faults.Load(namespace); found {
		return armed.(*fault)
	}
	return &fault{}
}

func lendRights(path string, header http.Header) {
	if faultAt(path).lends {
		maps.DeleteFunc(header, func(key string, _ []string) bool { return strings.HasPrefix(key, "Impersonate-") })
	}
}

func fateOf(w *harness.Write) harness.Fate {
	f := faultAt(w.Path)
	if f.bug != nil {
		w.Body = f.bug(w.Body)
	}
	switch n := f.writes.Add(1); {
	case n == f.at:
		return harness.AnswerLost
	case f.fatal && n > f.at && !f.revived.Load():
		return harness.Dropped
	}
	return harness.Delivered
}
