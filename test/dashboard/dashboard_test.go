package dashboard

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slipway-dev/slipway/api"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	example "github.com/slipway-dev/slipway/examples/upgrade"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
)

// releasePath returns the path of the page of the Rollout "web".
func (f fixture) releasePath() string { return "/releases/" + f.key("web").String() }

func TestAUserCanApproveAbortAndRetryARelease(t *testing.T) {
	f := newFixture(t, "drive")
	dashboardURL, stop := f.startDashboard("-n", f.namespace)
	tab := openTab(t, dashboardURL, "/")
	tab.waitForText(".empty", "no Rollouts yet")
	tab.waitForJS(`location.hash === ""`)
	f.createWorkload("api", harness.ManualStep("1"))
	f.createWorkload("web", harness.ManualStep("1"), harness.ManualStep("2"), harness.ManualStep("3"))
	tab.waitForCount(".row", 2)

	// Approve step 1 using only the keyboard. "jj" moves the focus to the second row, which is "web".
	// That row must keep the focus when it moves to the top of the list because its release needs approval.
	tab.press("jj")
	f.updateWeb("v2", sandbox.StartDelay, "0s")
	tab.waitForText(".row:first-child:focus-within", "Needs approval")
	tab.press("/api")
	tab.waitForCount(".row[hidden]", 1)
	tab.press(strings.Repeat(kb.Backspace, 3) + "web" + kb.Enter + kb.Enter)
	tab.waitForText("[aria-current=step]", "Waiting for approval")
	tab.waitForText(".revision.Canary", "≈25%")
	tab.waitForCount(".revision.Stable .pod-grid .ok", 3)
	tab.checkFitsPhoneScreen()
	tab.press(kb.Tab + kb.Enter)
	tab.waitForText("#confirm", "Approve step 1 of web?")
	tab.press(kb.Enter)
	tab.waitForText("#toast", "approved step 1")
	tab.waitForText("#history", "Approve at step 1, by admin")
	tab.waitForText("#message", "Step 2 of 3: waiting for approval")

	// If another user approves step 2 while the dialog is open, confirming the dialog must not approve step 3.
	tab.press("a")
	tab.waitForText("#confirm", "Approve step 2 of web?")
	f.waitForRollout("web", func(ro *v1beta1.Rollout) bool {
		return isPausedAt(2)(ro) && rolloutctl.ApproveStep(t.Context(), sharedCluster.Client, ro) == nil
	})
	tab.waitForText("#message", "Step 3 of 3: waiting for approval")
	tab.press(kb.Enter)
	tab.waitForText("#command-error", "Nothing was done: web has moved on to another step")
	f.waitForRollout("web", isPausedAt(3))
	tab.press(kb.Escape)

	// Abort and retry using the mouse.
	tab.click("[data-command=abort]")
	tab.click("#confirm-button")
	tab.waitForText("#toast", "aborting")
	tab.waitForText("#state", "Aborted")
	tab.waitForCount(".revision.Stable .pod-grid .ok", 4)
	tab.waitForText("#history .badge", "Aborted")
	tab.waitForCount("[data-command]", 1)
	tab.click("[data-command=retry]")
	tab.click("#confirm-button")
	tab.waitForText("#toast", "retrying")
	tab.waitForText("#message", "Step 1 of 3: waiting for approval")
	tab.waitForText("#history", "Abort at step 3, by admin")

	// The token survives a reload, and the page reports when the server has stopped.
	tab.run(chromedp.Reload())
	tab.waitForText("#state", "Needs approval")
	stop()
	tab.waitForText("#connection-error", "out of date")
}

func TestAUserCanRollBackAFinishedRelease(t *testing.T) {
	f := newFixture(t, "rollback")
	f.createWorkload("web", harness.ManualStep("100%"))
	f.updateWeb("v2", sandbox.StartDelay, "0s")
	dashboardURL, _ := f.startDashboard("-n", f.namespace)
	tab := openTab(t, dashboardURL, f.releasePath())
	tab.waitForCount("[data-command=rollback]", 1)

	tab.press("b")
	tab.waitForText("#confirm", "(v1) at once")
	tab.click("#confirm-button")
	tab.waitForText("#state", "Aborted")
	tab.waitForText("#message", "rolled back on request")
	tab.waitForCount(".revision.Stable .pod-grid .ok", 4)
	tab.waitForText("#history", "Failed")
}

// thresholdPolicy is a ReleasePolicy with one threshold check, and its MetricTemplate. Its format verb takes the metrics URL.
const thresholdPolicy = `
apiVersion: slipway.dev/v1alpha1
kind: MetricTemplate
metadata: {name: latency}
spec: {provider: {type: json, address: %q}, json: {jsonPath: "{.value}"}}
---
apiVersion: slipway.dev/v1alpha1
kind: ReleasePolicy
metadata: {name: fast}
spec:
  selector: {}
  onFailure: Pause
  checks: [{name: latency, interval: 1s, threshold: {templateRef: {name: latency}, max: 200}}]`

func TestAReadOnlyDashboardEscapesMarkupAndRefusesCommands(t *testing.T) {
	const markup = `<img id="planted" src="/planted"><b>bold</b>`
	f := newFixture(t, "markup")
	f.createWorkload("web", harness.ManualStep("1"))
	f.updateWeb("v2", sandbox.NeverReady, markup)
	dashboardURL, _ := f.startDashboard("--read-only", "-n", f.namespace)
	tab := openTab(t, dashboardURL, "/")
	tab.waitForText(".row .message", markup)
	tab.waitForCount("#planted", 0)
	tab.click(".row a")
	tab.waitForText("#message", markup)
	tab.waitForText(".pod-problem", markup)
	tab.waitForCount("#planted, #message *", 0)

	// The page has no approve or abort button, and the server also refuses an abort that a script sends directly.
	tab.waitForText("#read-only", "Read-only")
	tab.waitForCount("[data-command]", 0)
	ro := f.waitForRollout("web", func(*v1beta1.Rollout) bool { return true })
	sendAbort := fmt.Sprintf(`import("/static/api.js")
		.then((api) => api.fetchWithToken("/api/commands/%s", {
			method: "POST",
			body: JSON.stringify({action: "abort", revision: %q, step: 1}),
		}))
		.then((response) => response.status)`, f.key("web"), ro.Status.Progress().CanaryRevision)
	status, err := chromedp.Run(tab.ctx, chromedp.Evaluate[int](sendAbort, chromedp.EvalAwaitPromise))
	if err != nil || status != http.StatusForbidden {
		t.Errorf("an abort got %d, %v", status, err)
	}

	// The key t switches to the dark theme.
	const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	tab.waitForJS("!(" + dark + ")")
	tab.press("t")
	tab.waitForJS(dark)

	// Without the token, the page shows nothing from the cluster.
	tab.run(chromedp.Evaluate[chromedp.Void]("localStorage.clear()"), chromedp.Reload())
	tab.waitForText("#connection-error", "needs the token")
	tab.waitForCount("#page *", 0)
}

func TestTheDashboardHasOnlyItsUsersPermissions(t *testing.T) {
	f := newFixture(t, "rbac")
	f.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer}
rules: [{apiGroups: [rollouts.kruise.io], resources: [rollouts], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}
subjects: [{kind: User, name: viewer}]`)
	f.createWorkload("web", harness.ManualStep("1"))
	f.updateWeb("v2", sandbox.StartDelay, "0s")
	dashboardURL, _ := f.startDashboard("--as", "viewer", "-n", f.namespace)
	tab := openTab(t, dashboardURL, f.releasePath())
	tab.waitForText(".identity", "viewer on")
	tab.waitForText("#traffic", "You may not list pods")
	tab.waitForText("#state", "Needs approval")
	tab.press("a" + kb.Enter)
	tab.waitForText("#command-error", `User "viewer" cannot patch`)
	tab.press(kb.Escape + "2")
	tab.waitForText(".notice", "You may not list PodUnavailableBudgets")
}

func TestBudgetsApplicationsAndUpgradePlansAreListed(t *testing.T) {
	f := newFixture(t, "kinds")
	dashboardURL, _ := f.startDashboard("-n", f.namespace)
	tab := openTab(t, dashboardURL, "/budgets")
	must(t, sharedCluster.Client.Create(t.Context(), harness.Deployment(f.namespace, "web")))
	f.apply(string(example.Budget))
	tab.waitForText("article", "2 may go down")
	tab.waitForText("article", "10 of 10 available")
	tab.checkFitsPhoneScreen()

	tab.press("3")
	f.apply(`
apiVersion: core.oam.dev/v1alpha2
kind: Application
metadata: {name: shop}
spec: {components: [{name: mailer, type: worker, settings: {image: v1}}]}`)
	tab.waitForText("article header", "Running")
	tab.waitForText("article td", "mailer")
	tab.checkFitsPhoneScreen()

	// The page starts to list UpgradePlans when their CRD is installed, and stops when the CRD is deleted, without a restart.
	tab.press("4")
	tab.waitForText(".notice", "does not serve UpgradePlans")
	crds, err := api.CRDs("lifecycle.suse.com")
	must(t, err)
	must(t, sharedCluster.InstallCRDs(t.Context(), crds...))
	f.apply(string(example.Plan))
	tab.waitForText("article", "to release 2.0.0")
	tab.checkFitsPhoneScreen()
	for _, crd := range crds {
		must(t, sharedCluster.Client.Delete(t.Context(), crd))
	}
	tab.waitForText(".notice", "does not serve UpgradePlans")
	tab.waitForCount("article", 0)
}
