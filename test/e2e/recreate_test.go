package e2e

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/test/testenv"
)

// watchOverlap records which images had pods at the same time, terminating ones included. The function that it returns ends the record.
func (a *app) watchOverlap() func() []string {
	a.t.Helper()
	w, err := a.Client.Watch(a.t.Context(), &corev1.PodList{}, client.InNamespace(a.namespace))
	must(a.t, err)
	overlapped := sets.New[string]()
	var watching sync.WaitGroup
	watching.Go(func() {
		running := map[types.UID]string{}
		for event := range w.ResultChan() {
			pod, isPod := event.Object.(*corev1.Pod)
			if !isPod {
				continue
			}
			if event.Type == watch.Deleted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				delete(running, pod.UID)
				continue
			}
			image := pod.Spec.Containers[0].Image
			running[pod.UID] = image
			for _, other := range running {
				if other != image {
					overlapped.Insert(image, other)
				}
			}
		}
	})
	return func() []string {
		w.Stop()
		watching.Wait()
		return sets.List(overlapped)
	}
}

func TestARecreateDeploymentNeverRunsTwoRevisions(t *testing.T) {
	t.Parallel()
	rows := []struct {
		title, entry string
		historyLimit int64
	}{{"routed", noGrace + viaGateway, 10}, {"with no history", "", 0}}
	for _, row := range testenv.FirstRows(1, rows) {
		t.Run(row.title, func(t *testing.T) {
			t.Parallel()
			r := newApp(t, shared).example("deployment").routed(row.entry, "[{replicas: 100%}]", "httproute")
			r.set("Recreate", "spec", "strategy", "type").set(row.historyLimit, "spec", "revisionHistoryLimit")
			r.set(int64(2), "spec", "replicas").size = 2
			// The pods take a while to end.
			release := func(image string) {
				containers := "[{name: web, image: " + image + ", lifecycle: {preStop: {sleep: {seconds: 1}}}}]"
				r.put(r.workload, containers, "spec", "template", "spec", "containers")
				r.apply(r.workload)
			}
			release("v1")
			metrics := r.measuring(`{"lag": 9}`)
			r.policy("%s", lagCheck)
			r.start()
			overlapped := r.watchOverlap()

			release("v2")
			r.awaitRolledBack("CheckFailed", "v1")
			metrics.answer("/lag", `{"lag": 1}`)
			release("v3")
			r.awaitEnd(corev1.ConditionTrue, "v3")
			equal(t, "revisions that ran together", overlapped(), []string{})
		})
	}
}

func TestStepsThatNeedTwoRevisionsOfARecreateDeploymentAreRefused(t *testing.T) {
	t.Parallel()
	const fix = "one step of replicas: 100%"
	s := newApp(t, shared).example("deployment").set("Recreate", "spec", "strategy", "type")
	s.apply(s.workload)
	_, err := s.tryApply(s.itsRollout)
	contains(t, err, "spec.strategy.canary", "Recreate", fix)

	// The Rollout comes first.
	s = s.elsewhere()
	s.apply(s.itsRollout)
	s.apply(s.workload)
	equal(t, "reason", s.awaitMessage(fix).Condition(v1beta1.ConditionStalled).Reason, v1beta1.ReasonInvalid)
	s.setImage("v2")
	_, err = s.tryApply(s.workload)
	contains(t, err, "spec.strategy.type", fix)

	// The strategy changes later.
	s = newApp(t, shared).example("deployment").start()
	s.eventually("the label", func() (bool, any) { return s.live().GetLabels()["slipway.dev/managed"] != "", nil })
	err = s.Client.Patch(t.Context(), s.live(), merge(`{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`))
	contains(t, err, "spec.strategy.type", fix)
}

func TestARolloutForATemplateTooLargeToKeepIsRefused(t *testing.T) {
	t.Parallel()
	var noise strings.Builder
	for range 5000 {
		noise.WriteString(rand.Text())
	}
	s := newApp(t, shared).example("deployment", "replicas: 4", "replicas: 0")
	s.set(noise.String(), "spec", "template", "metadata", "annotations", "example.com/large").apply(s.workload)
	_, err := s.tryApply(s.itsRollout)
	contains(t, err, "spec.workloadRef", "Slipway can keep 64 KiB", "ConfigMap")

	s = s.elsewhere()
	s.apply(s.itsRollout)
	s.apply(s.workload)
	equal(t, "reason", s.awaitMessage("Slipway can keep 64 KiB").Condition(v1beta1.ConditionStalled).Reason, v1beta1.ReasonInvalid)
}
