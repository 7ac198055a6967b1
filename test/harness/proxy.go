package harness

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// BadAnswers are the ways in which a Proxy fails a read.
var BadAnswers = map[string]http.HandlerFunc{
	"a 500":         func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down", http.StatusInternalServerError) },
	"a 429":         func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusTooManyRequests) },
	"a proxy's 404": http.NotFound,
	"a cut body": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, "{") // The client is meant to get an error.
	},
}

// Proxy stands between a manager or a command and the API server, and fails the reads of one path.
type Proxy struct {
	server *httptest.Server
	fault  atomic.Pointer[pathFault]
	// refused has the path of each write that the API server has refused.
	refused sync.Map
}

type pathFault struct {
	path   string
	answer http.HandlerFunc
	struck atomic.Int32
}

// StartProxy returns a proxy with the credentials of a kubeconfig, which need not exist before the first request.
func StartProxy(t *testing.T, kubeconfig string) *Proxy {
	p := &Proxy{}
	forward := sync.OnceValues(func() (http.Handler, error) {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return nil, err
		}
		target, err := url.Parse(config.Host)
		transport, transportErr := rest.TransportFor(config)
		return &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1,
			ErrorLog: log.New(io.Discard, "", 0), ModifyResponse: p.noteRefusal,
		}, errors.Join(err, transportErr)
	})
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next, err := forward()
		switch fault := p.fault.Load(); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadGateway)
		case fault != nil && r.Method == http.MethodGet && r.URL.Path == fault.path:
			fault.struck.Add(1)
			fault.answer(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		// A manager that still runs would otherwise open its watches again, and Close would wait for them.
		_ = p.server.Listener.Close()
		p.server.CloseClientConnections()
		p.server.Close()
	})
	return p
}

// Flag makes a manager or a command use the proxy.
func (p *Proxy) Flag() string { return "--server=" + p.server.URL }

// Fail gives each read of a path an answer, until the next call. It returns the count of those reads.
func (p *Proxy) Fail(path string, answer http.HandlerFunc) *atomic.Int32 {
	fault := &pathFault{path: path, answer: answer}
	p.fault.Store(fault)
	return &fault.struck
}

// EndWatches cuts all connections. A watch whose path then fails falls behind.
func (p *Proxy) EndWatches() { p.server.CloseClientConnections() }

func (p *Proxy) noteRefusal(response *http.Response) error {
	if response.Request.Method != http.MethodGet && response.StatusCode >= http.StatusBadRequest {
		p.refused.Store(response.Request.URL.Path, true)
	}
	return nil
}

// RefusedWrites returns the paths below a prefix to which the API server has refused a write.
func (p *Proxy) RefusedWrites(prefix string) (paths []string) {
	for path := range p.refused.Range {
		if strings.HasPrefix(path.(string), prefix) {
			paths = append(paths, path.(string))
		}
	}
	return paths
}
