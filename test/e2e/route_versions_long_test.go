//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// laneApp is paused at 20% on a custom route, which its Rollout names in version v1alpha1.
// The function that it returns sets the versions in which that kind is served.
func laneApp(t *testing.T) (*routed, func(alpha, stable bool)) {
	t.Helper()
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1alpha1", Kind: "Lane"}
	scripts := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "scripts"},
		Data: map[string]string{
			"lua.traffic.routing." + kind.GroupKind().String(): "obj.data.spec[obj.canaryService] = obj.canaryWeight return obj.data",
		},
	}
	cluster := ownCluster(t, "--routing-scripts=default/"+scripts.Name)
	must(t, cluster.Client.Create(t.Context(), scripts))
	crd := definition(t, kind)
	crd.Spec.Versions = append(crd.Spec.Versions, crd.Spec.Versions[0])
	crd.Spec.Versions[1].Name, crd.Spec.Versions[1].Storage = "v1", false
	must(t, cluster.InstallCRDs(t.Context(), crd.DeepCopy()))

	entry := fmt.Sprintf("%scustomNetworkRefs: [{apiVersion: %s, kind: Lane, name: web}]", noGrace, kind.GroupVersion())
	r := newApp(t, cluster).example("deployment").routed(entry, weighted)
	r.manifests["lane"] = r.parse("{apiVersion: example.com/v1, kind: Lane, metadata: {name: web}, spec: {to: web}}")
	r.atFirstWeight()
	contains(t, r.stored("lane", name).Object["spec"], "web-canary:20")
	return r, func(alpha, stable bool) {
		crd.Spec.Versions[0].Served, crd.Spec.Versions[1].Served = alpha, stable
		must(t, cluster.Client.Patch(t.Context(), crd.DeepCopy(), merge(`{"spec":{"versions":%s}}`, asJSON(t, crd.Spec.Versions))))
		for version, served := range map[string]bool{"v1alpha1": alpha, "v1": stable} {
			lane := r.manifests["lane"].DeepCopy()
			lane.SetAPIVersion(kind.Group + "/" + version)
			r.eventually(fmt.Sprint(version, " served ", served), func() (bool, any) {
				err := r.Client.Get(t.Context(), r.key(), lane)
				return (err == nil) == served, err
			})
		}
	}
}

func asJSON[T any](t *testing.T, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

func TestARouteWhoseVersionIsNoLongerServed(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			t.Parallel()
			r, serve := laneApp(t)
			serve(false, true)
			if restart {
				r.KillManager()
				must(t, r.StartManager())
			}
			r.release("v1")
			r.awaitEnd(corev1.ConditionFalse, "v1")
		})
	}
}

func TestAnIdleRolloutRestoresARouteThatItCouldNotSee(t *testing.T) {
	t.Parallel()
	r, serve := laneApp(t)
	serve(false, false)
	r.release("v1")
	r.awaitOutcome(corev1.ConditionFalse)
	r.KillManager()
	serve(true, true)
	must(t, r.StartManager())
	r.eventually("the route restored", func() (bool, any) {
		spec := fmt.Sprint(r.stored("lane", name).Object["spec"])
		return !strings.Contains(spec, "web-canary"), spec
	})
	r.restored()
}
