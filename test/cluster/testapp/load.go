package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/test/cluster/report"
)

const (
	// interval gives 50 requests a second on each way.
	interval       = 20 * time.Millisecond
	requestTimeout = 10 * time.Second
	// loadLimit ends the load of a test that was killed.
	loadLimit = 15 * time.Minute
	maxCauses = 20
)

// load sends requests at a fixed rate, and never repeats one.
type load struct {
	host    string
	senders sync.WaitGroup

	mu     sync.Mutex
	report report.Report
}

// startLoad returns a handler that serves the report. The path /stop ends the load first, and waits for the requests under way.
func startLoad(host, traefik, service string) http.Handler {
	l := &load{host: host}
	ctx, stop := context.WithTimeout(context.Background(), loadLimit)
	// Traefik chooses a pod for each request, and kube-proxy for each connection.
	l.senders.Go(func() { l.run(ctx, traefik, &http.Transport{MaxIdleConnsPerHost: 64}, &l.report.Traefik) })
	l.senders.Go(func() { l.run(ctx, service, &http.Transport{DisableKeepAlives: true}, &l.report.KubeProxy) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stop" {
			stop()
			l.senders.Wait()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.report.Expired = errors.Is(ctx.Err(), context.DeadlineExceeded)
		_ = json.NewEncoder(w).Encode(l.report) // the test asks again
	})
}

func (l *load) run(ctx context.Context, address string, transport *http.Transport, tally *report.Tally) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		l.senders.Go(func() {
			sent := time.Now()
			version, err := l.send(address, transport)
			l.count(tally, sent, version, err)
		})
	}
}

func (l *load) send(address string, transport *http.Transport) (version string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	// net/http repeats a GET that fails on a reused connection, unless its body cannot be rewound.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, io.NopCloser(strings.NewReader("")))
	if err != nil {
		return "", err
	}
	request.Host = l.host
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 200))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %s", response.StatusCode, body)
	}
	return string(body), err
}

func (l *load) count(tally *report.Tally, sent time.Time, version string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil && tally.Versions == nil:
		tally.Versions = map[string]int{version: 1}
	case err == nil:
		tally.Versions[version]++
	case tally.Versions != nil: // the way works from its first good answer on
		tally.Failed++
		if len(tally.Causes) < maxCauses {
			tally.Causes = append(tally.Causes, fmt.Sprintf("%s: %v", sent.Format(time.StampMilli), err))
		}
	}
}
