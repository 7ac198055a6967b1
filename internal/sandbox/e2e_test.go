//go:build long

package sandbox_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/router"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

func TestMain(m *testing.M) {
	harness.Init()
	// The tests mostly wait, so more of them can run than there are cores.
	testenv.SetFlag("test.parallel", "6")
	m.Run()
}

// TestNetwork has one sandbox, with no manager. The real CRDs replace the minimal ones halfway.
func TestNetwork(t *testing.T) {
	binaries, err := harness.Binaries()
	must(t, err)
	box, err := sandbox.Start(t.Context(), binaries)
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop()) })
	config, err := box.Config(sandbox.Admin)
	must(t, err)
	scheme := runtime.NewScheme()
	must(t, errors.Join(clientgoscheme.AddToScheme(scheme), gatewayv1.Install(scheme)))
	c := &harness.Cluster{Sandbox: box}
	c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: "test"})
	must(t, err)

	spaces := 0
	together := func(name string, before func() error, tests map[string]func(*space)) {
		t.Run(name, func(t *testing.T) {
			for name, test := range tests {
				spaces++
				namespace := fmt.Sprint("n", spaces)
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					must(t, before())
					test(newSpace(t, c, namespace))
				})
			}
		})
	}
	if _, err := router.StartBuiltin(t.Context(), box, "default"); err == nil || !strings.Contains(err.Error(), "install the Gateway API's CRDs") {
		t.Errorf("a router without CRDs: %v", err)
	}
	must(t, box.InstallCRDs(t.Context(), router.MinimalCRDs()...))
	together("minimal CRDs", func() error { return nil }, map[string]func(*space){
		"Traefik":    func(s *space) { httpRoutes(s, s.traefik()) },
		"built-in":   func(s *space) { httpRoutes(s, s.builtin()) },
		"pods":       podsAnswer,
		"deletion":   deletedPodsCut,
		"jobs":       jobsEnd,
		"Prometheus": prometheusScrapes,
	})
	together("real CRDs", c.InstallGatewayAPI, map[string]func(*space){
		"Traefik":     func(s *space) { httpRoutes(s, s.traefik()) },
		"built-in":    func(s *space) { httpRoutes(s, s.builtin()) },
		"nginx":       nginxCanary,
		"control run": controlRun,
		"validation":  realCRDsValidate,
	})
}

// space is a test's namespace.
type space struct {
	*harness.Cluster
	t         *testing.T
	namespace string
}

func newSpace(t *testing.T, c *harness.Cluster, namespace string) *space {
	s := &space{Cluster: c, t: t, namespace: namespace}
	must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	s.await("a service account", func() bool { return s.get("default", &corev1.ServiceAccount{}) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *space) await(what string, done func() bool) {
	s.t.Helper()
	if err := harness.Await(s.t.Context(), func() (bool, error) { return done(), nil }); err != nil {
		s.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// get tells whether an object exists.
func (s *space) get(name string, into client.Object) bool {
	s.t.Helper()
	err := s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, into)
	must(s.t, client.IgnoreNotFound(err))
	return err == nil
}

func (s *space) tryApply(format string, args ...any) error {
	s.t.Helper()
	var u unstructured.Unstructured
	must(s.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &u))
	u.SetNamespace(s.namespace)
	return s.Client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(&u))
}

func (s *space) apply(format string, args ...any) {
	s.t.Helper()
	must(s.t, s.tryApply(format, args...))
}

func (s *space) service(name string) {
	s.apply(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}}`, name)
}

// deploy makes or changes a Deployment and its Service, and waits until it is rolled out.
func (s *space) deploy(name, version string, replicas int32) {
	s.t.Helper()
	s.service(name)
	s.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "example/web:%[3]s"}]}}}}`, name, replicas, version)
	s.await("Deployment "+name, func() bool {
		var d appsv1.Deployment
		return s.get(name, &d) && d.Status.ObservedGeneration == d.Generation &&
			d.Status.UpdatedReplicas == replicas && d.Status.Replicas == replicas && d.Status.AvailableReplicas == replicas
	})
}

func fetch(c *http.Client, url string, header http.Header) (status int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	maps.Copy(request.Header, header)
	response, err := c.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (s *space) reply(c *http.Client, url string, header http.Header) sandbox.Reply {
	s.t.Helper()
	status, body, err := fetch(c, url, header)
	if err != nil || status != http.StatusOK {
		s.t.Fatalf("GET %s: status %d, %q, %v", url, status, body, err)
	}
	var reply sandbox.Reply
	must(s.t, json.Unmarshal([]byte(body), &reply))
	return reply
}
