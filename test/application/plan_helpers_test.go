package application

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/test/harness"
)

// defineKinds adds a type for each kind of workload. Pods of the image "broken" never get ready.
func (s *space) defineKinds() {
	const template = `parameter: image: string
		output: {apiVersion: %q, kind: %q, spec: {
			selector: matchLabels: app: context.name
			template: metadata: labels: app: context.name
			template: spec: containers: [{name: "app", image: parameter.image}]
			if parameter.image == "broken" {template: metadata: annotations: %q: "ImagePullBackOff"}
		}}`
	of := func(apiVersion, kind string) string {
		return fmt.Sprintf(template, apiVersion, kind, sandbox.NeverReady)
	}
	s.define("Component", "deployment", of("apps/v1", "Deployment"))
	s.define("Component", "cloneset", of(cloneSet.GroupVersion().String(), "CloneSet"))
	s.define("Component", "stateful", of("apps/v1", "StatefulSet"))
	s.define("Component", "judged", of("apps/v1", "Deployment"),
		`status: {healthPolicy: "isHealth: context.output.status.readyReplicas > 0", customStatus: 'message: "\(context.output.status.readyReplicas) ready"'}`)
}

func planned(kind, image, plan string) string {
	return fmt.Sprintf(`components: [{name: web, type: %s, settings: {image: %s}}], rolloutPlan: {%s}`, kind, image, plan)
}

// subject is an Application of one workload.
type subject struct {
	*space
	kind string
}

// start brings a workload up with some pods of v1.
func (s *space) start(kind string, size int) subject {
	s.Helper()
	s.defineKinds()
	w := subject{s, kind}
	w.release("v1", "targetSize: %d", size)
	w.succeeds(pods{"v1": size})
	return w
}

func (s subject) release(image, plan string, args ...any) {
	s.Helper()
	s.apply("%s", planned(s.kind, image, fmt.Sprintf(plan, args...)))
}

func (s *space) at(batch int32, state oam.BatchState) *oam.ApplicationStatus {
	s.Helper()
	return s.await(fmt.Sprint("batch ", batch, " at ", state), func(st *oam.ApplicationStatus) bool {
		return st.RollingState == oam.RollingInBatches && st.CurrentBatch == batch && st.BatchRollingState == state
	})
}

func (s *space) readyAt(batch int32) *oam.ApplicationStatus {
	s.Helper()
	return s.at(batch, oam.BatchReady)
}

// restsAt waits for a batch to be ready, which must be with these pods.
func (s *space) restsAt(batch int32, want pods) *oam.ApplicationStatus {
	s.Helper()
	status := s.readyAt(batch)
	s.equal(fmt.Sprint("the pods after batch ", batch), s.pods(), want)
	return status
}

func (s *space) succeeds(want pods) *oam.ApplicationStatus {
	s.Helper()
	status := s.await("success", func(st *oam.ApplicationStatus) bool {
		return st.RollingState == oam.RolloutSucceed && st.Phase == oam.Running
	})
	s.equal("the pods at the end", s.pods(), want)
	s.equal("the last templates", status.LastAppliedPodTemplateIdentifier, status.TargetGeneration)
	for _, ref := range status.Components {
		s.equal("the hold", s.untyped(ref.APIVersion, ref.Kind, ref.Name).GetAnnotations()[workload.HoldAnnotation], "")
	}
	return status
}

// witness watches the pods until the function that it returns is called.
func (s *space) witness() func() harness.PodExtremes {
	s.Helper()
	return harness.WatchPods(s.T, s.cluster.Client, s.namespace)
}

// server answers hooks and queries, with 200 unless it is told otherwise.
type server struct {
	*httptest.Server
	mu      sync.Mutex
	replies map[string]reply
	seen    []string
}

type reply struct {
	status int
	body   string
}

// hangs is a status that is never sent.
const hangs = -1

func (s *space) serve() *server {
	server := &server{replies: map[string]reply{}}
	server.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		server.mu.Lock()
		server.seen = append(server.seen, strings.Join(slices.Concat([]string{r.Method, r.URL.Path, string(body)}, r.Header["Authorization"], r.Header["Tenant"], r.Trailer["Sum"]), " "))
		reply := server.replies[r.URL.Path]
		server.mu.Unlock()
		if reply.status == hangs {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(max(reply.status, http.StatusOK))
		fmt.Fprint(w, reply.body)
	}))
	s.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func (s *server) set(path string, status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[path] = reply{status, body}
}

// calls returns each request once, however often it was repeated.
func (s *server) calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Clone(s.seen))
}

// measure makes the server a Prometheus with some samples.
func (s *server) measure(values ...string) {
	var samples []string
	for _, value := range values {
		samples = append(samples, `{"metric": {}, "value": [1, "`+value+`"]}`)
	}
	s.set("/api/v1/query", http.StatusOK, `{"status": "success", "data": {"resultType": "vector", "result": [`+strings.Join(samples, ",")+`]}}`)
}
