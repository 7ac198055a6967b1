//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/test/cluster/report"
)

const loadPod = "load"

// startLoad runs a pod that sends requests to the app through Traefik, and through kube-proxy. It returns once both ways work.
func (a *app) startLoad() {
	a.t.Helper()
	// Cluster IPs, since a test may cut the power of the node that runs DNS.
	address := func(namespace, name string) string {
		var service corev1.Service
		must(a.t, api.Get(a.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &service))
		return net.JoinHostPort(service.Spec.ClusterIP, "80")
	}
	must(a.t, api.Create(a.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: loadPod},
		Spec: corev1.PodSpec{NodeName: steadyNode.Name, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
			Name: loadPod, Image: appRepository + ":v1",
			Args:      []string{"-host", a.Namespace + ".example", "-traefik", address(traefikNamespace, "traefik"), "-service", address(a.Namespace, name)},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("30m")}},
		}}},
	}))
	a.nextRequests(1)
}

func (a *app) readReport(ctx context.Context, path string) (report.Report, error) {
	var r report.Report
	text, err := clientset.CoreV1().Pods(a.Namespace).ProxyGet("http", loadPod, "8080", path, nil).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

// nextRequests waits for at least n more requests on each way, and returns the reports from before and after them.
func (a *app) nextRequests(n int) (before, after report.Report) {
	a.t.Helper()
	eventually(a.t, func(ctx context.Context) (err error) {
		before, err = a.readReport(ctx, "/")
		return err
	})
	eventually(a.t, func(ctx context.Context) (err error) {
		after, err = a.readReport(ctx, "/")
		if err == nil && min(after.Traefik.Requests()-before.Traefik.Requests(), after.KubeProxy.Requests()-before.KubeProxy.Requests()) < n {
			err = fmt.Errorf("the load has not made %d more requests on each way: %+v", n, after)
		}
		return err
	})
	return before, after
}

// checkShare measures v2's share of the requests through Traefik. Callers of the stable Service must not reach v2 at all.
func (a *app) checkShare(want float64) {
	a.t.Helper()
	before, after := a.nextRequests(250)
	n := float64(after.Traefik.Requests() - before.Traefik.Requests())
	// Five standard errors make a false alarm rarer than one in a million.
	if got := float64(after.Traefik.Versions["v2"]-before.Traefik.Versions["v2"]) / n; math.Abs(got-want) > 5*math.Sqrt(want*(1-want)/n) {
		a.t.Errorf("v2 got %.0f%% of %.0f requests through Traefik, want %.0f%%", 100*got, n, 100*want)
	}
	if got := after.KubeProxy.Versions["v2"] - before.KubeProxy.Versions["v2"]; got > 0 {
		a.t.Errorf("v2 got %d requests through the stable Service", got)
	}
}

// stopLoad ends the load, once the routers have had time to drop the last pods.
func (a *app) stopLoad() report.Report {
	a.t.Helper()
	a.nextRequests(150)
	r, err := a.readReport(a.t.Context(), "/stop")
	must(a.t, err)
	a.t.Logf("through Traefik %d of %d requests failed, and through kube-proxy %d of %d",
		r.Traefik.Failed, r.Traefik.Requests(), r.KubeProxy.Failed, r.KubeProxy.Requests())
	return r
}

func (a *app) checkNoRequestFailed() {
	a.t.Helper()
	if r := a.stopLoad(); r.Traefik.Failed+r.KubeProxy.Failed > 0 || r.Expired {
		a.t.Errorf("requests failed: %+v", r)
	}
}
