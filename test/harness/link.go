package harness

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Fate is what becomes of a manager's write.
type Fate int

// The fates of a write.
const (
	Delivered Fate = iota
	// AnswerLost is stored, and reported to have failed.
	AnswerLost
	Dropped
)

// Write is a manager's request to change something, other than an event or a dry run. Its body may be replaced.
type Write struct {
	Method, Path string
	Body         []byte
}

// Link stands between the managers that have its Flag and the API server.
type Link struct {
	// Stale delays every watch's events, and now and then drops a watch with what it had read.
	Stale atomic.Bool
	// DroppedWatches counts those that Stale has dropped.
	DroppedWatches atomic.Int32
	// Tamper, if set before a manager starts, may change the header of each request.
	Tamper func(path string, header http.Header)

	server  *httptest.Server
	decide  func(*Write) Fate
	forward func() (http.Handler, error)
}

// StartLink returns a link that asks a function about each write.
func (c *Cluster) StartLink(decide func(*Write) Fate) *Link {
	l := &Link{decide: decide}
	// The kubeconfig is there only once a manager starts.
	l.forward = sync.OnceValues(func() (http.Handler, error) {
		config, err := clientcmd.BuildConfigFromFlags("", c.ManagerKubeconfig())
		if err != nil {
			return nil, err
		}
		target, err := url.Parse(config.Host)
		transport, transportErr := rest.TransportFor(config)
		return &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ModifyResponse: l.age, ErrorLog: log.New(io.Discard, "", 0),
		}, errors.Join(err, transportErr)
	})
	l.server = httptest.NewServer(l)
	return l
}

// Flag makes a manager use the link.
func (l *Link) Flag() string { return "--server=" + l.server.URL }

// Close returns once the managers have hung up.
func (l *Link) Close() { l.server.Close() }

func (l *Link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forward, err := l.forward()
	body, readErr := io.ReadAll(r.Body)
	if err := errors.Join(err, readErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if l.Tamper != nil {
		l.Tamper(r.URL.Path, r.Header)
	}
	write, fate := &Write{r.Method, r.URL.Path, body}, Delivered
	if r.Method != http.MethodGet && !strings.Contains(write.Path, "/events") && !strings.HasSuffix(write.Path, "reviews") && !r.URL.Query().Has("dryRun") {
		fate = l.decide(write)
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(write.Body)), int64(len(write.Body))
	switch fate {
	case Delivered:
		forward.ServeHTTP(w, r)
	case AnswerLost:
		forward.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
		http.Error(w, "the answer was lost", http.StatusBadGateway)
	case Dropped:
		http.Error(w, "the write was dropped", http.StatusBadGateway)
	}
}

func (l *Link) age(r *http.Response) error {
	if r.Request.URL.Query().Get("watch") == "true" {
		r.Body = aged{r.Body, l}
	}
	return nil
}

type aged struct {
	io.ReadCloser
	link *Link
}

func (a aged) Read(into []byte) (int, error) {
	n, err := a.ReadCloser.Read(into)
	if a.link.Stale.Load() {
		if rand.N(20) == 0 {
			a.link.DroppedWatches.Add(1)
			return 0, io.EOF
		}
		time.Sleep(rand.N(600 * time.Millisecond))
	}
	return n, err
}
