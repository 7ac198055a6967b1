//go:build long

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	prometheusapi "github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestMetricsAlertsAndLogs(t *testing.T) {
	t.Parallel()
	program, cluster := testenv.Program(t, "prometheus"), ownCluster(t, "--log-format=json")
	dir, err := filepath.Abs(filepath.Join("..", "..", "examples", "monitoring"))
	must(t, err)
	prometheus, err := cluster.StartPrometheusWith(t.Context(), program, fmt.Appendf(nil,
		"{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q], scrape_configs: [{job_name: slipway, honor_labels: true, static_configs: [{targets: [%q]}]}]}",
		filepath.Join(dir, "alerts.yaml"), cluster.Health))
	must(t, err)
	web, err := prometheusapi.NewClient(prometheusapi.Config{Address: prometheus.URL})
	must(t, err)
	s := newApp(t, cluster).example("deployment").policy(lagCheck)
	answers := func(query string, want ...string) {
		t.Helper()
		s.eventually(fmt.Sprint(query, " with ", want), func() (bool, any) {
			result, _, _, err := prometheusv1.NewAPI(web).Query(t.Context(), query, time.Now())
			must(t, err)
			return result.String() != "" && strings.Contains(result.String(), strings.Join(want, "")), result.String()
		})
	}

	e := s.measuring(`{"lag": 1}`)
	s.start().release("v2")
	s.awaitStep(1, v1beta1.StepPaused)
	s.slipway("promote", name)
	s.slipway("wait", name)
	e.answer("/lag", `{"lag": 9}`)
	s.release("v3")
	s.awaitRolledBack("CheckFailed", "v2")
	must(t, s.Client.Create(t.Context(), harness.Budget(s.namespace, name, "0")))
	s.eventually("the budget in force", func() (bool, any) { return s.Client.Delete(t.Context(), &s.pods()[0], client.DryRunAll) != nil, nil })
	contains(t, s.Client.Delete(t.Context(), &s.pods()[0]), "denied")

	// A right that is missing is counted.
	role := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "slipway-manager"}}
	must(t, s.Client.Delete(t.Context(), role))
	s.eventually("a denial in the log", func() (bool, any) {
		_ = s.Client.Delete(t.Context(), &s.pods()[0]) // its refusal is worth an event
		return cluster.ManagerLog(manager.LacksARight) != "", nil
	})
	cluster.ExpectDenials = true

	for _, query := range []string{
		`slipway_releases_total{outcome="Succeeded"}`, `slipway_releases_total{outcome="Aborted"}`, `slipway_release_duration_seconds_count{outcome="Succeeded"}`,
		`slipway_measurements_total{verdict="Failed"}`, `slipway_budget_decisions_total{decision="refused"} > bool 0`,
		`ALERTS{alertname="SlipwayReleaseAborted",alertstate="firing",rollout="web",namespace="` + s.namespace + `"}`,
	} {
		answers(query, "=> 1 @")
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	panels, panelsErr := os.ReadFile(filepath.Join(dir, "grafana.json"))
	rules, rulesErr := os.ReadFile(filepath.Join(dir, "alerts.yaml"))
	must(t, errors.Join(panelsErr, rulesErr, json.Unmarshal(panels, &dashboard)))
	for _, panel := range dashboard.Panels {
		answers(panel.Targets[0].Expr)
	}
	for _, metric := range regexp.MustCompile(`slipway_\w+`).FindAllString(string(rules)+string(panels), -1) {
		answers(metric)
	}

	s.release("v2")
	answers("absent(slipway_rollout_stalled_timestamp_seconds)")
	for line := range strings.Lines(cluster.ManagerLog("")) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}
