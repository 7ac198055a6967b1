package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"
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

// Read is a manager's access review, or a GET that is no watch.
type Read struct {
	// Namespace is empty for discovery, and for what is read across the cluster.
	Namespace string
	// Request says what is asked for without the namespace, as in "get ingresses/web" or "list pods by app".
	Request string
}

// ReadFault is a way in which a read fails.
type ReadFault string

// The ways in which a read fails. client-go retries none of them.
const (
	ServerError     ReadFault = "a 500"
	TooManyRequests ReadFault = "a 429"
	// ForeignNotFound is a 404 from something in front of the API server.
	ForeignNotFound ReadFault = "a foreign 404"
	CutBody         ReadFault = "a cut body"
)

// ReadFaults lists them.
var ReadFaults = []ReadFault{ServerError, TooManyRequests, ForeignNotFound, CutBody}

// Link stands between the managers that have its Flag and the API server.
type Link struct {
	// Stale delays every watch's events, and now and then drops a watch with what it had read.
	Stale atomic.Bool
	// DroppedWatches counts those that Stale has dropped.
	DroppedWatches atomic.Int32
	// Tamper, if set before a manager starts, may change the header of each request.
	Tamper func(path string, header http.Header)
	// FailRead, if set before a manager starts, says how each read fails. With "" it is answered.
	FailRead func(Read) ReadFault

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
	read, isRead := readOf(r, body)
	if isRead && l.FailRead != nil {
		fault := l.FailRead(read)
		if fault != "" {
			fault.answer(w, r)
			return
		}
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

var namespacedPath = regexp.MustCompile(`/namespaces/([^/]+)/(.+)`)

func readOf(r *http.Request, body []byte) (Read, bool) {
	if strings.HasSuffix(r.URL.Path, "accessreviews") {
		return reviewOf(body), true
	}
	if r.Method != http.MethodGet || r.URL.Query().Get("watch") == "true" {
		return Read{}, false
	}
	match := namespacedPath.FindStringSubmatch(r.URL.Path)
	switch {
	case match == nil:
		return Read{Request: "get " + r.URL.Path}, true
	case strings.Contains(match[2], "/"):
		return Read{Namespace: match[1], Request: "get " + match[2]}, true
	}
	read := Read{Namespace: match[1], Request: "list " + match[2]}
	requirements, _ := labels.ParseToRequirements(r.URL.Query().Get("labelSelector")) // the API server refuses one that is invalid
	for _, requirement := range requirements {
		read.Request += " by " + requirement.Key()
	}
	return read, true
}

func reviewOf(body []byte) Read {
	obj, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil) // what cannot be decoded has no namespace
	review, is := obj.(*authorizationv1.SubjectAccessReview)
	if !is || review.Spec.ResourceAttributes == nil {
		return Read{Request: "review"}
	}
	asked := review.Spec.ResourceAttributes
	return Read{Namespace: asked.Namespace, Request: "review " + asked.Verb + " " + asked.Resource}
}

func (f ReadFault) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	sendStatus := func(status metav1.Status) {
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status) // the manager may have hung up
	}
	switch f {
	case ServerError:
		sendStatus(apierrors.NewInternalError(errors.New("the link failed this read")).Status())
	case TooManyRequests:
		// With a Retry-After header, client-go would repeat the request by itself.
		sendStatus(apierrors.NewTooManyRequests("the link failed this read", 0).Status())
	case ForeignNotFound:
		http.NotFound(w, r)
	case CutBody:
		// The server closes a connection whose body is shorter than was announced.
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, `{"apiVersion":`)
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
