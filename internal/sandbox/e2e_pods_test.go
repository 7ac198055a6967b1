//go:build long

package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// pod makes or changes a pod, and returns its URL, which only the sandbox's dialers may be given.
func (s *space) pod(name, annotations, container string) string {
	s.t.Helper()
	s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: web, pod-template-hash: abc}, annotations: {%s}},
  spec: {terminationGracePeriodSeconds: 600, containers: [{name: app, image: "example/web:v1", %s}]}}`, name, annotations, container)
	var pod corev1.Pod
	s.await("an address", func() bool { return s.get(name, &pod) && pod.Status.PodIP != "" })
	return "http://" + pod.Status.PodIP + ":8080"
}

func (s *space) inProcess() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: s.Dial}}
}

func podsAnswer(s *space) {
	proxy, err := url.Parse(s.ProxyURL())
	must(s.t, err)
	good, slow, waiting := s.pod("good", "", ""), s.pod("slow", sandbox.StartDelay+": 1h", ""), s.pod("waiting", sandbox.NeverReady+": ErrImagePull", "")
	for way, c := range map[string]*http.Client{"Dial": s.inProcess(), "SOCKS": {Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}} {
		if r := s.reply(c, good+"/a?b=c", http.Header{"X-Test": {"1"}}); r.Version != "v1" || r.Pod != "good" || r.URI != "/a?b=c" || r.Header.Get("X-Test") != "1" {
			s.t.Errorf("by %s: %+v", way, r)
		}
		for _, address := range []string{slow, waiting} {
			if _, _, err := fetch(c, address, nil); err == nil || !strings.Contains(err.Error(), "connection refused") {
				s.t.Errorf("by %s, a pod that does not run yet: %v", way, err)
			}
		}
	}
	s.pod("slow", sandbox.StartDelay+": 1ms", "")
	s.await("the started pod's answer", func() bool {
		status, _, _ := fetch(s.inProcess(), slow, nil)
		return status == http.StatusOK
	})
}

func deletedPodsCut(s *space) {
	ctx := s.t.Context()
	s.service("web")
	address := s.pod("web", "", "lifecycle: {preStop: {sleep: {seconds: 500}}}")
	conn, err := s.Dial(ctx, "tcp", strings.TrimPrefix(address, "http://"))
	must(s.t, err)
	pod := &corev1.Pod{}
	s.get("web", pod)
	// The finalizer keeps the pod's last status in sight.
	must(s.t, s.Client.Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/keep"]}}`))))
	must(s.t, s.Client.Delete(ctx, pod))
	endpoints := func(test func(discoveryv1.EndpointConditions) bool) (n int) {
		var list discoveryv1.EndpointSliceList
		must(s.t, s.Client.List(ctx, &list, client.InNamespace(s.namespace)))
		for _, slice := range list.Items {
			for _, e := range slice.Endpoints {
				if test(e.Conditions) {
					n++
				}
			}
		}
		return n
	}
	s.await("an endpoint that is terminating but serving", func() bool {
		return endpoints(func(c discoveryv1.EndpointConditions) bool { return !*c.Ready && *c.Serving && *c.Terminating }) == 1
	})
	s.reply(s.inProcess(), address, nil)

	must(s.t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	must(s.t, s.Client.Delete(ctx, pod, client.GracePeriodSeconds(1)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		s.t.Errorf("an open connection got %v, want it cut", err)
	}
	if _, _, err := fetch(s.inProcess(), address, nil); !errors.Is(err, syscall.ECONNREFUSED) {
		s.t.Errorf("a new connection got %v, want it refused", err)
	}
	s.await("the pod's end", func() bool {
		return s.get("web", pod) && pod.Status.Phase == corev1.PodSucceeded &&
			endpoints(func(c discoveryv1.EndpointConditions) bool { return *c.Serving }) == 0
	})
}

func jobsEnd(s *space) {
	for name, c := range map[string]struct {
		code    int
		restart corev1.RestartPolicy
		want    batchv1.JobConditionType
	}{
		"passes":  {0, corev1.RestartPolicyNever, batchv1.JobComplete},
		"fails":   {3, corev1.RestartPolicyNever, batchv1.JobFailed},
		"crashes": {3, corev1.RestartPolicyOnFailure, batchv1.JobFailed},
	} {
		s.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {%s: "%d", %s: 200ms}}, spec: {restartPolicy: %s, containers: [{name: app, image: task}]}}}}`,
			name, sandbox.ExitCode, c.code, sandbox.StartDelay, c.restart)
		s.await(fmt.Sprintf("Job %s to be %s", name, c.want), func() bool {
			var job batchv1.Job
			return s.get(name, &job) && slices.ContainsFunc(job.Status.Conditions, func(has batchv1.JobCondition) bool {
				return has.Type == c.want && has.Status == corev1.ConditionTrue
			})
		})
	}
}

func prometheusScrapes(s *space) {
	p, err := s.StartPrometheus(s.t.Context(), testenv.Program(s.t, "prometheus"))
	must(s.t, err)
	defer p.Stop()
	series := fmt.Sprintf(`http_request_duration_seconds_count{kubernetes_namespace=%q,kubernetes_pod_name="web",app="web",pod_template_hash="abc"`, s.namespace)
	holds := func(query string) func() bool {
		return func() bool {
			_, body, err := fetch(http.DefaultClient, p.URL+"/api/v1/query?query="+url.QueryEscape(query), nil)
			must(s.t, err)
			return strings.Contains(body, `"value"`)
		}
	}
	address := s.pod("web", sandbox.FailShare+": 100%", "")
	s.await("a series at 0", holds(series+`,status="200"} == 0`))
	if holds(series + `,status="500"}`)() {
		s.t.Error("there is an error series before the first error")
	}
	for range 3 {
		if status, _, err := fetch(s.inProcess(), address, nil); status != http.StatusInternalServerError {
			s.t.Fatalf("status %d, %v", status, err)
		}
	}
	s.await("the errors", holds(series+`,status="500"} == 3`))
	must(s.t, s.Client.DeleteAllOf(s.t.Context(), &corev1.Pod{}, client.InNamespace(s.namespace)))
	s.await("the series to go", holds("absent("+series+"})"))

	p.Stop()
	if _, _, err := fetch(http.DefaultClient, p.URL, nil); err == nil {
		s.t.Error("a stopped Prometheus answers")
	}
	must(s.t, p.Restart(s.t.Context()))
	if !holds("max_over_time(" + series + `,status="500"}[1h]) == 3`)() {
		s.t.Error("the restart lost the data")
	}
}
