//go:build long

package faults

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/test/testenv"
)

// whim is a user who does anything, at any moment.
type whim struct {
	*user
	random *rand.Rand
	style  workload.Style
	edits  int
	did    []string
}

// whims has first those that every promise covers.
var whims = []struct {
	name string
	do   func(*whim)
}{
	{"release", func(w *whim) { w.setImage([]string{"v2", "v3"}[w.random.IntN(2)]) }},
	{"release a crash", func(w *whim) { w.setImage("crashes") }},
	{"revert", func(w *whim) { w.setImage("v1") }},
	{"approve", func(w *whim) { w.approved(seen.now(w.namespace)) }},
	{"approve", func(w *whim) { w.approved(seen.now(w.namespace)) }},
	{"abort", func(w *whim) { w.order(v1beta1.AbortAnnotation) }},
	{"retry", func(w *whim) { w.order(v1beta1.RetryAnnotation) }},
	{"pause or resume", func(w *whim) { w.edit(`{"strategy":{"paused":%t}}`, w.random.IntN(3) == 0) }},
	{"edit the Service", func(w *whim) {
		w.patch(&corev1.Service{ObjectMeta: w.meta()}, `{"spec":{"ports":[{"port":80,"targetPort":%d}]}}`, 80+w.random.IntN(2))
	}},
	{"scale", func(w *whim) {
		w.patch(&appsv1.Deployment{ObjectMeta: w.meta()}, `{"spec":{"replicas":%d}}`, w.random.IntN(size+3))
	}},
	{"disable or enable", func(w *whim) { w.edit(`{"disabled":%t}`, w.random.IntN(2) == 0) }},
	{"delete the Rollout", func(w *whim) { w.remove(&v1beta1.Rollout{ObjectMeta: w.meta()}) }},
	{"create the Rollout", func(w *whim) { w.recreate() }},
}

const covered = 9

func (w *whim) edit(spec string, value bool) {
	w.edits++
	w.patch(&v1beta1.Rollout{ObjectMeta: w.meta()}, `{"metadata":{"annotations":{%q:"%d"}},"spec":`+spec+`}`, editMark, w.edits, value)
}

func (w *whim) order(annotation string) {
	if ro := one[*v1beta1.Rollout](seen.now(w.namespace), name); ro != nil && ro.Status.Progress() != nil {
		w.patch(&v1beta1.Rollout{ObjectMeta: w.meta()}, `{"metadata":{"annotations":{%q:%q}}}`, annotation, ro.Status.Progress().CanaryRevision)
	}
}

func (w *whim) recreate() {
	w.insist(func() error {
		return client.IgnoreAlreadyExists(cluster.Client.Create(w.ctx, routedRollout(w.namespace, w.style)))
	})
}

// rollBack does what a blue-green release asks for before it takes another template, and then tries the last one again.
func (w *whim) rollBack(now world) {
	stable := now.stableImage(one[*appsv1.Deployment](now, name))
	w.setImage(stable)
	w.await("the rollback", func(now world) bool { return !one[*appsv1.Deployment](now, name).Spec.Paused })
	w.setImage("last")
	w.await("the next release", func(now world) bool {
		ro := one[*v1beta1.Rollout](now, name)
		return ro == nil || !ro.Status.Is(v1beta1.ConditionStalled)
	})
}

// play does a dozen things, and then wants one more release to go through and leave no trace.
func (w *whim) play(choices int) {
	for range 12 {
		next := whims[w.random.IntN(choices)]
		w.did = append(w.did, next.name)
		next.do(w)
		time.Sleep(time.Duration(w.random.ExpFloat64() * float64(2*time.Second)))
	}
	w.patch(&appsv1.Deployment{ObjectMeta: w.meta()}, `{"spec":{"replicas":%d}}`, size)
	w.edit(`{"disabled":%t,"strategy":{"paused":false}}`, false)
	w.setImage("last")
	w.await("the last release", func(now world) bool {
		if w.approved(now); one[*v1beta1.Rollout](now, name) == nil {
			w.recreate()
		} else if c := one[*v1beta1.Rollout](now, name).Status.Condition(v1beta1.ConditionStalled); c != nil && c.Reason == v1beta1.ReasonRollbackNeeded {
			w.rollBack(now)
		}
		return settled(now, "last") && len(one[*corev1.Service](now, name).Spec.Selector) == 1 && len(each[*networkingv1.Ingress](now)) == 1
	})
	if w.err != nil {
		w.err = fmt.Errorf("after %q: %w", w.did, w.err)
	}
}

func TestRandomUsers(t *testing.T) {
	seeds := uint64(12)
	if *all {
		seeds = 4 * atOnce
	}
	var trials []*trial
	for s := testenv.Seed(); s < testenv.Seed()+seeds; s++ {
		style, choices := []workload.Style{workload.Partition, workload.Canary, workload.BlueGreen}[s%3], []int{covered, len(whims)}[s%2]
		play := func(u *user) { (&whim{user: u, random: rand.New(rand.NewPCG(s, 0)), style: style}).play(choices) }
		trials = append(trials, &trial{scenario: scenario{"random", size - 1, routed(style), play}, label: fmt.Sprint("seed ", s, " ", style), fault: &fault{}})
	}
	runTrials(t, trials)
}
