//go:build long

package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
)

func TestAFailedCheckIsPlottedAndOverruled(t *testing.T) {
	s := newSpace(t, "check")
	var value atomic.Int32
	value.Store(100)
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"value": %d}`, value.Load()) }))
	defer metrics.Close()
	s.apply(fmt.Sprintf(checked, metrics.URL))
	s.deploy("web", harness.Manual("1"))
	address, _ := s.dashboard()
	b := open(t, address, s.page("web"))
	s.release("v2", sandbox.StartDelay, "0s")
	b.sees(".check .badge", "Passed")
	b.sees(".plot .limit", "max 200")
	b.click(".check summary")
	value.Store(300)
	b.sees("#state", "Analysis failed")
	b.counts(".plot .failed", 1)
	b.sees(".check details[open] td", "300")
	b.fits()

	b.press("o" + kb.Enter)
	b.sees("#toast", "overruling")
	b.sees("#state", "Needs approval")
	b.press("a" + kb.Enter)
	b.sees("#history", "Succeeded")
	b.click("#history a")
	b.sees("h1", "web / ")
	b.sees(".decisions", "Overrule at step 1, by admin")
	b.counts(".plot .failed", 1)
	b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.sees("#state", "Healthy")
}
