package notfound

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const prefix, token = "/clusters/one", "secret"

func version(name, resource, kind string) discoveryv2.APIVersionDiscovery {
	return discoveryv2.APIVersionDiscovery{Version: name, Resources: []discoveryv2.APIResourceDiscovery{{
		Resource: resource, ResponseKind: &metav1.GroupVersionKind{Kind: kind},
		Subresources: []discoveryv2.APISubresourceDiscovery{{Subresource: "status"}},
	}}}
}

func serveGroup(name string, versions ...discoveryv2.APIVersionDiscovery) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", discovery.AcceptV2)
		group := discoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: name}, Versions: versions}
		_ = json.NewEncoder(w).Encode(discoveryv2.APIGroupDiscoveryList{Items: []discoveryv2.APIGroupDiscovery{group}})
	}
}

func respond(code int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// startServer starts a server that answers discovery under a prefix, and a plain 404 elsewhere, unless a path has its own handler.
func startServer(t *testing.T, own map[string]http.HandlerFunc) *rest.Config {
	standard := map[string]http.HandlerFunc{
		"/api":  serveGroup("", version("v1", "namespaces", "Namespace")),
		"/apis": serveGroup("example.com", version("v2", "routes", "Route"), version("v1", "gates", "Gate")),
	}
	server := httptest.NewServer(http.StripPrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case own[path] != nil:
			own[path](w, r)
		case standard[path] != nil:
			standard[path](w, r)
		default:
			http.NotFound(w, r)
		}
	})))
	t.Cleanup(server.Close)
	config, err := Verify(&rest.Config{Host: server.URL + prefix, BearerToken: token})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func classify(err error) string {
	other, hasOther := errors.AsType[*VersionError](err)
	switch {
	case err == nil:
		return "found"
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		return "absent"
	case hasOther:
		return "served in " + other.Served
	}
	return "unknown"
}

func TestA404MeansAbsentOnlyOnEvidence(t *testing.T) {
	const route, unserved = "/apis/example.com/v2/namespaces/a/routes/web", "/apis/example.com/v2/namespaces/a/widgets/web"
	status := func(encoder runtime.Encoder, contentType, name string) http.HandlerFunc {
		status := apierrors.NewNotFound(schema.GroupResource{Resource: "routes"}, name).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		return respond(http.StatusNotFound, contentType, runtime.EncodeOrDie(encoder, &status))
	}
	asJSON, asProtobuf := scheme.Codecs.LegacyCodec(schema.GroupVersion{Version: "v1"}), protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	stale := serveGroup("example.com", discoveryv2.APIVersionDiscovery{Version: "v3", Freshness: discoveryv2.DiscoveryFreshnessStale})
	for title, c := range map[string]struct {
		method, path      string
		answer, discovery http.HandlerFunc
		want              string
	}{
		"a Status that names the object": {path: route, answer: status(asJSON, runtime.ContentTypeJSON, "web"), want: "absent"},
		"the same in protobuf":           {path: route, answer: status(asProtobuf, runtime.ContentTypeProtobuf, "web"), want: "absent"},
		"a Status with no name":          {path: route, answer: status(asJSON, runtime.ContentTypeJSON, ""), want: "unknown"},
		"a proxy's page":                 {path: route, answer: respond(http.StatusNotFound, "text/html", "<h1>Gone</h1>"), want: "unknown"},
		"plain text":                     {path: route, want: "unknown"},
		"plain text for a deletion":      {method: http.MethodDelete, path: route, want: "unknown"},
		"a list":                         {path: "/apis/example.com/v2/routes", want: "unknown"},
		"a core resource":                {path: "/api/v1/namespaces/a", want: "unknown"},
		"a Namespace's subresource":      {path: "/api/v1/namespaces/a/status", want: "unknown"},
		"a subresource that is served":   {path: route + "/status", want: "unknown"},
		"a subresource that is not":      {path: route + "/scale", want: "absent"},
		"a resource that is not served":  {path: unserved, want: "absent"},
		"a group that is not served":     {path: "/apis/other.com/v1/routes", want: "absent"},
		"a version without the resource": {path: "/apis/example.com/v1/routes", want: "served in v2"},
		"a version that is gone":         {path: "/apis/example.com/v1beta1/namespaces/a/routes/web", want: "served in v2"},
		"discovery of a served version":  {path: "/apis/example.com/v1", want: "unknown"},
		"discovery of another version":   {path: "/apis/example.com/v1beta1", want: "absent"},
		"discovery of a served group":    {path: "/apis/example.com", want: "unknown"},
		"discovery of another group":     {path: "/apis/other.com", want: "absent"},
		"the core root":                  {path: "/api", answer: http.NotFound, want: "unknown"},
		"a path outside the API":         {path: "/openapi/v3", want: "absent"},
		"discovery answers 404 too":      {path: unserved, discovery: http.NotFound, want: "unknown"},
		"discovery fails":                {path: unserved, discovery: respond(http.StatusInternalServerError, "", ""), want: "unknown"},
		"discovery is cut short":         {path: unserved, discovery: respond(http.StatusOK, "", `{"items": [{}`), want: "unknown"},
		"discovery is not aggregated":    {path: unserved, discovery: respond(http.StatusOK, "", `{"groups": []}`), want: "unknown"},
		"another version is stale":       {path: unserved, discovery: stale, want: "unknown"},
		"the version itself is stale":    {path: "/apis/example.com/v3", discovery: stale, want: "unknown"},
	} {
		t.Run(title, func(t *testing.T) {
			config := startServer(t, map[string]http.HandlerFunc{c.path: c.answer, "/apis": c.discovery})
			api := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient()
			err := api.Verb(cmp.Or(c.method, http.MethodGet)).AbsPath(c.path).Do(t.Context()).Error()
			if got := classify(err); got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}

func TestAKindIsMissingOnlyIfDiscoverySaysSo(t *testing.T) {
	for title, c := range map[string]struct {
		broken, apiVersion, kind, want string
	}{
		"a kind that is served":        {"", "example.com/v2", "Route", "found"},
		"a group that is not":          {"", "other.com/v1", "Route", "absent"},
		"a version that is not":        {"", "example.com/v1beta1", "Route", "absent"},
		"a 404 for /api":               {"/api", "v1", "Namespace", "unknown"},
		"a 404 for /apis":              {"/apis", "example.com/v2", "Route", "unknown"},
		"a 404 for a version's lookup": {"/apis/example.com/v2", "example.com/v2", "InstalledLater", "unknown"},
	} {
		t.Run(title, func(t *testing.T) {
			config := startServer(t, map[string]http.HandlerFunc{c.broken: http.NotFound})
			web, err := rest.HTTPClientFor(config)
			if err != nil {
				t.Fatal(err)
			}
			mapper, err := apiutil.NewDynamicRESTMapper(config, web)
			if err != nil {
				t.Fatal(err)
			}
			// A mapper reads the roots for its first lookup, and single versions for later ones.
			_, _ = mapper.RESTMapping(schema.GroupKind{Group: "example.com", Kind: "Gate"}, "v1")
			kind := schema.FromAPIVersionAndKind(c.apiVersion, c.kind)
			_, err = mapper.RESTMapping(kind.GroupKind(), kind.Version)
			if got := classify(err); got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}
