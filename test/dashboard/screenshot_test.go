//go:build picture

package dashboard

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/load"
	"github.com/slipway-dev/slipway/internal/sandbox/router"
	"github.com/slipway-dev/slipway/test/harness"
)

// oneStepRollout is a Rollout for a quick first release, so that the release history in the screenshot lists a finished release.
const oneStepRollout = `
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata: {name: web}
spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}, strategy: {canary: {steps: [{replicas: 100%}]}}}`

// screenshotManifests are the Rollout that the screenshot shows, and a latency check for it.
const screenshotManifests = `
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata: {name: web}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  strategy:
    canary:
      trafficRoutings: [{service: web, gateway: {httpRouteName: web}}]
      steps:
      - {replicas: 10%, traffic: 10%}
      - {replicas: 30%, traffic: 30%}
      - {replicas: 50%, traffic: 50%, pause: {duration: 600}}
      - {replicas: 100%}
---
apiVersion: slipway.dev/v1alpha1
kind: MetricTemplate
metadata: {name: latency}
spec:
  provider: {type: json, address: "http://counter.shop/?pods={{ pods }}&window={{ interval }}&end={{ windowEnd }}"}
  json: {jsonPath: "{.median}"}
---
apiVersion: slipway.dev/v1alpha1
kind: ReleasePolicy
metadata: {name: speed}
spec:
  selector: {}
  checks: [{name: latency-ms, interval: 2s, threshold: {templateRef: {name: latency}, max: 80, failureLimit: 30}}]`

// TestPicture writes the manual's screenshot, docs/dashboard.png. It runs a release under load, in which the stable version
// fails 6% of its requests and the new version fails 2%.
func TestPicture(t *testing.T) {
	f, ctx := newFixture(t, "shop"), t.Context()
	// Start the browser before the load, because the CPU that its startup uses would otherwise show as a spike in the latency plot.
	dashboardURL, _ := f.startDashboard()
	tab := openTab(t, dashboardURL, f.releasePath())
	tab.run(chromedp.EmulateViewport(desktopWidth, desktopHeight, chromedp.EmulateScale(1.4)))
	must(t, sharedCluster.InstallCRDs(ctx, router.MinimalCRDs()...))
	gateway, err := router.StartBuiltin(ctx, sharedCluster.Sandbox, f.namespace)
	must(t, err)
	defer gateway.Stop()
	requests, err := load.Start(ctx, load.Options{URL: gateway.URL})
	must(t, err)
	defer requests.Stop()
	counter := httptest.NewServer(newMetricsHandler(requests))
	defer counter.Close()

	f.apply(string(examples.Service))
	f.apply(strings.Replace(string(examples.HTTPRoute), "name: gateway", "name: "+gateway.Gateway, 1))
	podAnnotations := "latency: 25ms\n        " + sandbox.FailPercent + ": 6%"
	f.apply(strings.Replace(string(examples.Deployment), "start-delay: 800ms", podAnnotations, 1))
	f.apply(oneStepRollout)
	f.waitUntilHealthy("web")
	f.updateWeb("example/web:v2", sandbox.FailPercent, "6%")
	tab.waitForText("#history", "Succeeded")
	f.apply(strings.ReplaceAll(screenshotManifests+"\n---\n"+string(examples.Policy), "http://counter.shop", counter.URL))
	f.waitUntilHealthy("web")
	f.updateWeb("example/web:v3", sandbox.FailPercent, "2%")
	isPausedWithMeasurements := func(step, n int32) func(*v1beta1.Rollout) bool {
		return func(ro *v1beta1.Rollout) bool {
			return isPausedAt(step)(ro) && ro.Status.Analysis != nil && ro.Status.Analysis.Checks[0].MeasurementCount >= n
		}
	}
	f.waitForRollout("web", func(ro *v1beta1.Rollout) bool {
		return isPausedWithMeasurements(1, 10)(ro) && rolloutctl.ApproveStep(ctx, sharedCluster.Client, ro) == nil
	})
	f.waitForRollout("web", isPausedWithMeasurements(2, 26))

	tab.waitForText(".revision.Canary", "3 of 3 ready")
	tab.waitForCount(".plot", 2)
	png, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
	must(t, err)
	if len(png) > 300_000 {
		t.Errorf("the picture has %d bytes", len(png))
	}
	must(t, os.WriteFile(filepath.Join(harness.Root, "docs", "dashboard.png"), png, 0o644))
}

// newMetricsHandler serves the number of requests that the given pods got in a time window, the number of failed requests,
// and the median latency in milliseconds.
func newMetricsHandler(requests *load.Generator) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Parse errors are ignored. They result in a count of zero requests, which the check then reports.
		window, _ := time.ParseDuration(r.FormValue("window"))
		seconds, _ := strconv.ParseInt(r.FormValue("end"), 10, 64)
		end := time.Unix(seconds, 0)
		pods := strings.Split(r.FormValue("pods"), "|")

		counts := map[string]float64{"requests": 0, "failed": 0}
		var latencies []float64
		for _, result := range requests.Since(end.Add(-window)) {
			if result.Sent.Before(end) && slices.Contains(pods, result.Pod) {
				latencies = append(latencies, float64(result.Duration.Microseconds()/100)/10)
				counts["requests"]++
				if result.Failed() {
					counts["failed"]++
				}
			}
		}
		slices.Sort(latencies)
		if len(latencies) > 0 {
			counts["median"] = latencies[len(latencies)/2]
		}
		_ = json.NewEncoder(w).Encode(counts) // Encode fails only if the client has disconnected.
	}
}
