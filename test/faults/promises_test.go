package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/authz"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
)

// The promises that a history can break.
const (
	held      = "nothing gets past the hold"
	served    = "no request fails"
	available = "the application stays up"
	untouched = "the user's objects stay the user's"
	factual   = "it waits on facts"
	spoken    = "what is awaited is said"
	unlent    = "it lends nobody its rights"
)

// judge replays a history. It knows only what any user of the cluster can see.
type judge struct {
	world
	// floor is how many pods must stay ready, once all have been.
	floor int
	up    bool
	// approvals counts those for the current template.
	approvals int
	// excused is set once the user has done what the promises on pods do not cover: scaling, or taking the Rollout or its workload away.
	excused bool
	// peak has the most pods that were ever ready at once, by their template's hash.
	peak   map[string]int32
	broken map[string]string
	// past is the history so far.
	past []change
}

func brokenPromises(history []change, floor int) map[string]string {
	j := &judge{world: world{}, floor: floor, peak: map[string]int32{}, broken: map[string]string{}}
	for i, c := range history {
		j.past = history[:i+1]
		before := j.apply(c)
		j.follow(before, c)
		if j.up = j.up || j.readyPods() >= size && j.unreachable() == ""; j.up && !j.excused {
			j.checkPods(before, c)
		}
	}
	return j.broken
}

func (j *judge) breaks(promise string, c change, format string, args ...any) {
	if j.broken[promise] == "" {
		j.broken[promise] = fmt.Sprintf("at version %d: ", c.version) + fmt.Sprintf(format, args...) + trace(j.past)
	}
}

// trace tells of the last changes of pods and of the ways to them.
func trace(history []change) string {
	var lines []string
	for _, c := range history {
		var state string
		switch obj := c.obj.(type) {
		case *corev1.Pod:
			state = fmt.Sprint("pod ", obj.Labels, " ready ", podutils.IsPodReady(obj), " deleted ", obj.DeletionTimestamp != nil)
		case *appsv1.ReplicaSet:
			state = fmt.Sprint("replicaset ", *obj.Spec.Replicas, " ready ", obj.Status.ReadyReplicas)
		case *appsv1.Deployment:
			state = fmt.Sprint("deployment ", imageOf(obj.Spec.Template.Spec), " ", obj.Spec.Strategy.Type, " generation ", obj.Generation)
		case *corev1.Service:
			state = fmt.Sprint("service ", obj.Spec.Selector)
		case *discoveryv1.EndpointSlice:
			state = fmt.Sprint("endpoints ", world{identity{}: obj}.endpoints(obj.Labels[discoveryv1.LabelServiceName]))
		case *networkingv1.Ingress:
			state = "ingress " + obj.Annotations[weightAnnotation]
		default:
			continue
		}
		lines = append(lines, fmt.Sprintf("\n%s %d %s %s gone %t", c.seen.Format("05.000"), c.version, c.obj.GetName(), state, c.gone))
	}
	return strings.Join(lines[max(0, len(lines)-30):], "")
}

func (j *judge) follow(before client.Object, c change) {
	switch obj := c.obj.(type) {
	case *corev1.Pod:
		hash := hashOf(obj)
		j.peak[hash] = max(j.peak[hash], int32(len(slices.DeleteFunc(each[*corev1.Pod](j.world), func(p *corev1.Pod) bool { return hashOf(p) != hash || !podutils.IsPodReady(p) }))))
	case *appsv1.Deployment:
		if app := one[*oam.Application](j.world, name); before == nil && app != nil && authz.AuthorOf(app).Username == guest && one[*rbacv1.RoleBinding](j.world, name) == nil {
			j.breaks(unlent, c, "Deployment %s was made for an author who may not make one", obj.Name)
		}
		if was, _ := before.(*appsv1.Deployment); was != nil && obj.Name == name {
			if imageOf(was.Spec.Template.Spec) != imageOf(obj.Spec.Template.Spec) {
				j.approvals = 0
			}
			j.excused = j.excused || c.gone || *was.Spec.Replicas != *obj.Spec.Replicas && one[*oam.Application](j.world, name) == nil
		}
	case *v1beta1.Rollout:
		j.excused = j.excused || obj.Spec.Disabled || obj.DeletionTimestamp != nil
		if was, _ := before.(*v1beta1.Rollout); was != nil {
			if hasApproval(obj) && !hasApproval(was) {
				j.approvals++
			}
			if obj.Generation != was.Generation && obj.DeletionTimestamp == nil && obj.Annotations[editMark] == was.Annotations[editMark] {
				j.breaks(untouched, c, "the Rollout's spec was written")
			}
		}
		if obj.Status.Phase == v1beta1.PhaseProgressing && obj.Status.Message == "" {
			j.breaks(spoken, c, "the status has no message")
		}
		if step := pausedAt(j.world); step > 0 && !j.excused {
			need := workload.Scaled(obj.Spec.Strategy.Active().Steps[step-1].Replicas, size, true)
			if had := j.peak[obj.Status.Progress().PodTemplateHash]; had < need {
				j.breaks(factual, c, "step %d is over, and %d of its %d pods were ever ready", step, had, need)
			}
		}
	}
}

// hasApproval reports whether a user has marked a step as ready that the manager's own record still has paused.
// It does not rely on requestedBy, which an approval lacks if no manager was running.
func hasApproval(ro *v1beta1.Rollout) bool {
	progress, record := ro.Status.Progress(), ro.Status.Release
	return progress != nil && progress.CurrentStepState == v1beta1.StepReady && record != nil && release.Stage(record.Stage) == release.Pausing
}

func hashOf(obj client.Object) string { return obj.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey] }

func (j *judge) checkPods(before client.Object, c change) {
	if ready := j.readyPods(); ready < j.floor {
		j.breaks(available, c, "%d pods are ready", ready)
	}
	if service := j.unreachable(); service != "" {
		j.breaks(served, c, "Service %s gets requests and has no endpoint", service)
	}
	pod, _ := c.obj.(*corev1.Pod)
	if pod != nil && before != nil && before.GetDeletionTimestamp() == nil && pod.DeletionTimestamp != nil {
		for _, service := range j.routed() {
			if slices.Contains(j.endpoints(service), pod.Name) {
				j.breaks(served, c, "pod %s was deleted as an endpoint of Service %s", pod.Name, service)
			}
		}
	}
	d, ro := one[*appsv1.Deployment](j.world, name), one[*v1beta1.Rollout](j.world, name)
	if pod == nil || before != nil || d == nil || ro == nil || j.approvals >= len(ro.Spec.Strategy.Active().Steps) {
		return
	}
	if stable := j.stableImage(d); stable != imageOf(pod.Spec) && imageOf(pod.Spec) == imageOf(d.Spec.Template.Spec) {
		allowed := workload.Scaled(ro.Spec.Strategy.Active().Steps[j.approvals].Replicas, *d.Spec.Replicas, true)
		if n := j.pods()[imageOf(pod.Spec)]; n > int(allowed) {
			j.breaks(held, c, "%d pods have the new template, and %d may", n, allowed)
		}
	}
}

// stableImage is the one that a held Deployment would go back to, or else its own.
func (w world) stableImage(d *appsv1.Deployment) string {
	for _, rs := range each[*appsv1.ReplicaSet](w) {
		if marker, _ := workload.ReadMarker(d); marker != nil && hashOf(rs) == marker.Stable.Hash {
			return imageOf(rs.Spec.Template.Spec)
		}
	}
	return imageOf(d.Spec.Template.Spec)
}

func imageOf(pod corev1.PodSpec) string { return pod.Containers[0].Image }

// pods counts those that are not being deleted, by their image.
func (w world) pods() map[string]int {
	images := map[string]int{}
	for _, pod := range each[*corev1.Pod](w) {
		if pod.DeletionTimestamp == nil {
			images[imageOf(pod.Spec)]++
		}
	}
	return images
}

func (w world) readyPods() (n int) {
	for _, pod := range each[*corev1.Pod](w) {
		if pod.DeletionTimestamp == nil && podutils.IsPodReady(pod) {
			n++
		}
	}
	return n
}

const weightAnnotation = "nginx.ingress.kubernetes.io/canary-weight"

// routed returns the Services that the Ingresses send requests to.
func (w world) routed() (services []string) {
	weight := "0"
	if canary := one[*networkingv1.Ingress](w, name+"-canary"); canary != nil {
		weight = canary.Annotations[weightAnnotation]
	}
	if weight != "0" && weight != "" {
		services = append(services, name+"-canary")
	}
	if weight != "100" && one[*networkingv1.Ingress](w, name) != nil {
		services = append(services, name)
	}
	return services
}

func (w world) endpoints(service string) (pods []string) {
	for _, slice := range each[*discoveryv1.EndpointSlice](w) {
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == service && *endpoint.Conditions.Ready {
				pods = append(pods, endpoint.TargetRef.Name)
			}
		}
	}
	return pods
}

// unreachable names a routed Service that has no endpoint.
func (w world) unreachable() string {
	for _, service := range w.routed() {
		if len(w.endpoints(service)) == 0 {
			return service
		}
	}
	return ""
}

// String has all that must be the same at the end of two runs.
func (w world) String() string {
	keys := func(obj client.Object) string {
		return fmt.Sprint(slices.Sorted(maps.Keys(obj.GetLabels())), slices.Sorted(maps.Keys(obj.GetAnnotations())), obj.GetFinalizers())
	}
	var lines []string
	for _, obj := range w {
		var line string
		switch obj := obj.(type) {
		case *corev1.Pod:
			line = fmt.Sprint("pod ", imageOf(obj.Spec), " ready ", podutils.IsPodReady(obj), " step ", obj.Labels[v1beta1.BatchLabel], " ", keys(obj))
		case *appsv1.Deployment:
			line = fmt.Sprint("deployment ", *obj.Spec.Replicas, " paused ", obj.Spec.Paused, " ", obj.Spec.Strategy.String(), obj.Spec.MinReadySeconds, " ", keys(obj))
		case *appsv1.ReplicaSet:
			if *obj.Spec.Replicas > 0 {
				line = fmt.Sprint("replicaset ", imageOf(obj.Spec.Template.Spec), " ", *obj.Spec.Replicas, " ", obj.Spec.MinReadySeconds)
			}
		case *corev1.Service:
			line = fmt.Sprint("service ", obj.Name, " ", obj.Spec.Selector, " ", keys(obj))
		case *networkingv1.Ingress:
			line = fmt.Sprint("ingress ", obj.Name, " ", keys(obj))
		case *v1beta1.Rollout:
			line = fmt.Sprint("rollout ", obj.Status.Phase, " ", obj.Status.Is(v1beta1.ConditionSucceeded), obj.Status.Is(v1beta1.ConditionStalled), " ", keys(obj))
		case *v1alpha1.RolloutHistory:
			line = fmt.Sprint("history ", obj.Status.Outcome, " decisions ", len(obj.Status.Decisions))
		case *oam.Application:
			line = fmt.Sprint("application ", obj.Status.RollingState, " ", keys(obj))
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
