//go:build long

package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
)

func (a *app) storm() {
	pods := a.fleet(200)
	a.guard(byLabel+"maxUnavailable: 100", "100 200 100 200")
	answers, err := a.Evict(a.t.Context(), pods...)
	must(a.t, err)
	equal(a.t, "answers", harness.Codes(answers), map[string]int{"Created": 100, "Too Many Requests": 100})
	a.awaitNumbers(name, "0 100 100 200")
}

// The storms run alone: they take both cores, and an answer that is too late is a refusal.
func TestHundredsOfEvictionsAtOnceAreExact(t *testing.T) {
	newApp(t, ownCluster(t)).storm()
}

func TestHundredsOfEvictionsAreExactWithTwoManagersOneOfThemLagging(t *testing.T) {
	front, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer front.Close()
	var backs [2]string
	for i := range backs {
		backs[i], err = sandbox.FreeAddress()
		must(t, err)
	}
	var served [2]atomic.Int32
	go alternate(front, backs, &served)

	advertise := "--advertise-address=" + front.Addr().String()
	c := ownCluster(t, advertise, "--webhook-address="+backs[0])
	second := &harness.Cluster{Sandbox: c.Sandbox, Client: c.Client, Timers: c.Timers, Flags: []string{advertise, "--webhook-address=" + backs[1], "--server=" + laggingAPI(t, c).URL}}
	must(t, second.StartManager())
	defer second.KillManager()

	before := [2]int32{served[0].Load(), served[1].Load()}
	newApp(t, c).storm()
	if served[0].Load() == before[0] || served[1].Load() == before[1] {
		t.Errorf("the managers got %d and %d connections", served[0].Load()-before[0], served[1].Load()-before[1])
	}
}

// alternate hands each connection to the next of two addresses that is up, as a Service would.
func alternate(front net.Listener, backs [2]string, served *[2]atomic.Int32) {
	for turn := 0; ; turn++ {
		in, err := front.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = in.Close() }()
			for _, i := range []int{turn % 2, (turn + 1) % 2} {
				if out, err := net.Dial("tcp", backs[i]); err == nil {
					served[i].Add(1)
					go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
					_, _ = io.Copy(in, out)
					return
				}
			}
		}()
	}
}

// laggingAPI is the API server with every watch, and so every cache, a second behind.
func laggingAPI(t *testing.T, c *harness.Cluster) *httptest.Server {
	config, err := clientcmd.BuildConfigFromFlags("", c.ManagerKubeconfig())
	must(t, err)
	target, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	proxy.FlushInterval, proxy.ErrorHandler = -1, func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.URL.Query().Get("watch") == "true" {
			r.Body = lagging{r.Body}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server
}

type lagging struct{ io.ReadCloser }

func (l lagging) Read(p []byte) (int, error) {
	defer time.Sleep(time.Second)
	return l.ReadCloser.Read(p)
}
