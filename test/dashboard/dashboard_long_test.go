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
	f := newFixture(t, "check")
	var value atomic.Int32
	value.Store(100)
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"value": %d}`, value.Load())
	}))
	defer metrics.Close()
	f.apply(fmt.Sprintf(thresholdPolicy, metrics.URL))
	f.createWorkload("web", harness.ManualStep("1"))
	dashboardURL, _ := f.startDashboard()
	tab := openTab(t, dashboardURL, f.releasePath())
	f.updateWeb("v2", sandbox.StartDelay, "0s")
	tab.waitForText(".check .badge", "Passed")
	tab.waitForText(".plot .limit", "max 200")
	tab.click(".check summary")
	value.Store(300)
	tab.waitForText("#state", "Analysis failed")
	tab.waitForCount(".plot .failed", 1)
	tab.waitForText(".check details[open] td", "300")
	tab.checkFitsPhoneScreen()

	// Overrule the analysis and approve the step. The page of the finished release still shows the failed measurement.
	tab.press("o" + kb.Enter)
	tab.waitForText("#toast", "overruling")
	tab.waitForText("#state", "Needs approval")
	tab.press("a" + kb.Enter)
	tab.waitForText("#history", "Succeeded")
	tab.click("#history a")
	tab.waitForText("h1", "web / ")
	tab.waitForText(".decisions", "Overrule at step 1, by admin")
	tab.waitForCount(".plot .failed", 1)
	tab.run(chromedp.Evaluate[chromedp.Void]("history.back()"))
	tab.waitForText("#state", "Healthy")
}
