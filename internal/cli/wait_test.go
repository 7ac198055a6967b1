package cli

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestAWaitIsForItsOwnRevision(t *testing.T) {
	const describesV2, stalled = "canaryStatus: {canaryRevision: v2, observedWorkloadGeneration: 2}, message: m", ", conditions: [{type: Stalled, status: 'True', reason: %s}]"
	for title, c := range map[string]struct {
		workload, status string
		health           kstatus.Status
		want             string
	}{
		"the success of the release before": {"v2", "canaryStatus: {canaryRevision: v1, observedWorkloadGeneration: 1}, release: {revision: v1, outcome: Succeeded}", kstatus.CurrentStatus, "false <nil>"},
		"its failure":                       {"v2", "canaryStatus: {canaryRevision: v1}" + fmt.Sprintf(stalled, "Aborted"), "", "false <nil>"},
		"an earlier release of the same":    {"v2", "canaryStatus: {canaryRevision: v2, observedWorkloadGeneration: 1}, release: {revision: v2, outcome: Succeeded}", "", "false <nil>"},
		"under way":                         {"v2", describesV2 + ", release: {revision: v2, phase: Stepping}", kstatus.CurrentStatus, "false <nil>"},
		"released":                          {"v2", describesV2 + ", release: {revision: v2, outcome: Succeeded}", "", "true <nil>"},
		"rolled back to":                    {"v2", describesV2 + ", release: {revision: v2, outcome: RolledBack}", "", "true <nil>"},
		"aborted":                           {"v2", describesV2 + fmt.Sprintf(stalled, "Aborted"), "", "false has failed: m"},
		"replaced":                          {"v3", describesV2, "", "false was replaced by v3"},
		"behind a blue-green release":       {"v2", "canaryStatus: {canaryRevision: v1}, message: m" + fmt.Sprintf(stalled, "RollbackNeeded"), "", "false cannot be released: m"},
		"not held, and starting":            {"v2", describesV2, kstatus.InProgressStatus, "false <nil>"},
		"handed back, and up":               {"v2", describesV2 + ", release: {revision: v2, outcome: Left}", kstatus.CurrentStatus, "true <nil>"},
	} {
		s := sighting{rollout: &v1beta1.Rollout{}, revision: c.workload, generation: 2, replicas: 3, health: &kstatus.Result{Status: c.health}}
		if err := yaml.UnmarshalStrict([]byte("{"+c.status+"}"), &s.rollout.Status); err != nil {
			t.Fatal(err)
		}
		if done, _, failure := s.verdict("v2"); fmt.Sprint(done, failure) != c.want {
			t.Errorf("%s: got %t %v, want %s", title, done, failure, c.want)
		}
	}
}

func TestAWaitEndsWhenTheReleaseWaitsForReplicas(t *testing.T) {
	const stepping = "canaryStatus: {canaryRevision: v2, observedWorkloadGeneration: %d}, message: m, release: {revision: v2, phase: Stepping}"
	current := fmt.Sprintf(stepping, 2)
	for title, c := range map[string]struct {
		replicas int64
		status   string
		want     string
	}{
		"at 0 replicas":              {0, current, "true " + waitsForScaleUp + " <nil>"},
		"while its pods are leaving": {0, current + ", conditions: [{type: Reconciling, status: 'True'}]", "false m <nil>"},
		"after a failure":            {0, current + ", conditions: [{type: Stalled, status: 'True'}]", "false  has failed: m"},
		"scaled up again":            {3, current, "false m <nil>"},
		"before a manager saw it":    {0, fmt.Sprintf(stepping, 1), "false Waiting for a manager to take in the latest change <nil>"},
	} {
		s := sighting{rollout: &v1beta1.Rollout{}, revision: "v2", generation: 2, replicas: c.replicas, health: &kstatus.Result{}}
		if err := yaml.UnmarshalStrict([]byte("{phase: Progressing, "+c.status+"}"), &s.rollout.Status); err != nil {
			t.Fatal(err)
		}
		done, why, failure := s.verdict("v2")
		if got := fmt.Sprintf("%t %s %v", done, why, failure); got != c.want {
			t.Errorf("%s: got %q, want %q", title, got, c.want)
		}
	}
}

func TestAKindThatIsNotNativeIsUpOnlyWithItsPods(t *testing.T) {
	driver := anyKind.Driver(schema.FromAPIVersionAndKind("apps.kruise.io/v1alpha1", "CloneSet"))
	for ready, want := range map[int]kstatus.Status{0: kstatus.InProgressStatus, 3: kstatus.CurrentStatus} {
		var content map[string]any
		err := json.Unmarshal(fmt.Appendf(nil, `{"kind": "CloneSet", "metadata": {"generation": 1}, "spec": {"replicas": 3},
			"status": {"observedGeneration": 1, "updatedReplicas": 3, "readyReplicas": %d}}`, ready), &content)
		if health, healthErr := healthOf(driver, content); err != nil || healthErr != nil || health.Status != want {
			t.Errorf("with %d ready: %v, %v, %v", ready, health, err, healthErr)
		}
	}
}
