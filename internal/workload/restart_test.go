package workload

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

var restartTime = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// groupOf returns a group whose pods are described by their names. A name may contain "new", "unready", "detached" and "skipped",
// or "young" for a pod that is ready but not yet available.
func groupOf(size int32, names ...string) PodGroup {
	group := PodGroup{Size: size}
	for _, name := range names {
		pod := RestartPod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}}
		if !strings.Contains(name, "unready") {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			pod.Available = !strings.Contains(name, "young")
		}
		pod.CreationTimestamp.Time = restartTime
		if strings.Contains(name, "new") {
			pod.CreationTimestamp.Time = restartTime.Add(time.Second)
		}
		if strings.Contains(name, "detached") {
			pod.Labels = map[string]string{detachedLabel: "uid"}
		}
		if strings.Contains(name, "skipped") {
			pod.SkipReason = "it must stay"
		}
		group.Pods = append(group.Pods, pod)
	}
	return group
}

func podNames(pods []*corev1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

func TestPlanRestart(t *testing.T) {
	type result struct {
		Delete, Detach, Reattach string
		Remaining                int32
		Done                     bool
	}
	for name, c := range map[string]struct {
		groups  []PodGroup
		options RestartOptions
		want    result
	}{
		"without a surge, pods are deleted within maxUnavailable": {
			groups: []PodGroup{groupOf(4, "a", "b", "c", "d")}, options: RestartOptions{Unavailable: 2},
			want: result{Delete: "a b", Remaining: 4},
		},
		"a replacement that is not available counts against that limit": {
			groups: []PodGroup{groupOf(3, "a", "b", "new-unready")}, options: RestartOptions{Unavailable: 1},
			want: result{Remaining: 2},
		},
		"an unavailable old pod goes at once": {
			groups: []PodGroup{groupOf(3, "a", "b", "unready")}, options: RestartOptions{Unavailable: 1},
			want: result{Delete: "unready", Remaining: 3},
		},
		"pods that serve are not deleted while they are within minReadySeconds": {
			groups: []PodGroup{groupOf(2, "young-a", "young-b")}, options: RestartOptions{Unavailable: 1},
			want: result{Remaining: 2},
		},
		"a rollback keeps the detached pod until the good revision is available": {
			groups: []PodGroup{groupOf(1, "new-unready"), groupOf(0, "detached")}, options: RestartOptions{Surge: 1},
			want: result{Remaining: 1},
		},
		"with a surge, the only pod is detached and not deleted": {
			groups: []PodGroup{groupOf(1, "a")}, options: RestartOptions{Surge: 1},
			want: result{Detach: "a", Remaining: 1},
		},
		"it stays until its replacement is available": {
			groups: []PodGroup{groupOf(1, "new-unready", "detached")}, options: RestartOptions{Surge: 1},
			want: result{Remaining: 1},
		},
		"and is deleted then": {
			groups: []PodGroup{groupOf(1, "new", "detached")}, options: RestartOptions{Surge: 1},
			want: result{Delete: "detached", Remaining: 1},
		},
		"a canary's only pod does not use the workload's maxUnavailable, and the next group waits": {
			groups:  []PodGroup{groupOf(3, "a", "b", "c"), groupOf(1, "new-unready", "detached")},
			options: RestartOptions{Surge: 1, Unavailable: 1},
			want:    result{Remaining: 4},
		},
		"while a release changes pods, only the detached pods of an emptied ReplicaSet go": {
			groups:  []PodGroup{groupOf(2, "a", "unready"), groupOf(0, "detached")},
			options: RestartOptions{Surge: 1, Unavailable: 1, Suspended: true},
			want:    result{Delete: "detached", Remaining: 3},
		},
		"a cancelled restart gives back a pod that is still needed": {
			groups: []PodGroup{groupOf(2, "a", "new-unready", "detached")}, options: RestartOptions{Surge: 2, Cancelled: true},
			want: result{Reattach: "detached", Remaining: 2},
		},
		"the restart waits for its last replacement": {
			groups: []PodGroup{groupOf(2, "new")}, options: RestartOptions{Unavailable: 1},
		},
		"skipped pods are neither replaced nor awaited": {
			groups: []PodGroup{groupOf(3, "new", "skipped", "skipped-unready")}, options: RestartOptions{Unavailable: 1},
			want: result{Done: true},
		},
	} {
		c.options.CreatedUntil = restartTime
		for _, group := range c.groups {
			c.options.Replicas += group.Size
		}
		plan := PlanRestart(c.groups, c.options)
		got := result{
			Delete: podNames(plan.Delete), Detach: podNames(plan.Detach), Reattach: podNames(plan.Reattach),
			Remaining: plan.Remaining, Done: plan.Done,
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestARestartReplacesEveryPodOnceWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := RestartOptions{CreatedUntil: restartTime, Surge: rapid.Int32Range(0, 4).Draw(t, "surge")}
		options.Unavailable = rapid.Int32Range(max(0, 1-options.Surge), 4).Draw(t, "unavailable")
		sizes := rapid.SliceOfN(rapid.Int32Range(1, 8), 1, 3).Draw(t, "sizes")
		names := make([][]string, len(sizes))
		for i, size := range sizes {
			options.Replicas += size
			for j := range size {
				names[i] = append(names[i], fmt.Sprint("old-", i, "-", j))
			}
		}

		created := int32(0)
		for range 1000 {
			var groups []PodGroup
			for i, size := range sizes {
				groups = append(groups, groupOf(size, names[i]...))
			}
			plan := PlanRestart(groups, options)
			if plan.Done {
				if created != options.Replicas {
					t.Fatalf("%d pods were created for %d replicas", created, options.Replicas)
				}
				return
			}

			var total, available int32
			for i := range names {
				names[i], created = executeRestartPlan(t, plan, names[i], sizes[i], created)
				total += int32(len(names[i]))
				available += countWithout(names[i], "unready")
			}
			if total > options.Replicas+options.Surge || available < options.Replicas-options.Unavailable {
				t.Fatalf("the pods are %v", names)
			}
		}
		t.Fatalf("the restart does not end: %v", names)
	})
}

// executeRestartPlan changes the pods of one group as a plan says. The group's controller then creates its missing pods, and some pods
// become ready. created counts the pods that have been created.
func executeRestartPlan(t *rapid.T, plan RestartPlan, names []string, size, created int32) ([]string, int32) {
	var next []string
	for _, name := range names {
		switch {
		case slices.Contains(strings.Fields(podNames(plan.Delete)), name):
		case slices.Contains(strings.Fields(podNames(plan.Detach)), name):
			next = append(next, name+"-detached")
		case strings.Contains(name, "unready") && rapid.IntRange(0, 2).Draw(t, "staysUnready") < 2:
			next = append(next, strings.TrimSuffix(name, "-unready"))
		default:
			next = append(next, name)
		}
	}
	for countWithout(next, "detached") < size {
		created++
		next = append(next, fmt.Sprint("new-", created, "-unready"))
	}
	return next, created
}

func countWithout(names []string, word string) int32 {
	return int32(len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, word) })))
}
