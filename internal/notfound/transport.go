// Package notfound makes apierrors.IsNotFound and meta.IsNoMatchError true only on evidence.
//
// client-go reports every 404 as NotFound, and a RESTMapper takes a 404 from discovery to mean that a kind does not exist.
// But a proxy, a load balancer or an API server that is starting may answer 404 to a request for something that exists.
package notfound

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Verify returns a copy of a config whose clients see a 404 only if it is a Status that names an object, or if discovery confirms
// that the API is not served. Any other 404 becomes an error that is neither NotFound nor NoMatch.
func Verify(config *rest.Config) (*rest.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport{next: next, prefix: strings.TrimSuffix(server.Path, "/")}
	})
	return config, nil
}

// transport lies below client-go's own wrappers, so the requests that it sees already carry their credentials.
type transport struct {
	next http.RoundTripper
	// prefix is the path under which a proxy serves the cluster. It is usually empty.
	prefix string
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if err != nil || response.StatusCode != http.StatusNotFound {
		return response, err
	}
	requested, isAPI := parsePath(strings.TrimPrefix(req.URL.Path, t.prefix))
	if !isAPI {
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("reading a 404 response: %w", err)
	}
	if !namesObject(body) {
		if err := t.confirm(req, requested); err != nil {
			return nil, err
		}
	}
	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

// WrappedRoundTripper lets client-go reach the connections below, to close the idle ones.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// confirm returns nil if discovery shows that the path of a request is not served.
func (t transport) confirm(req *http.Request, requested apiPath) error {
	if requested.isRoot() {
		return errServed
	}
	groups, err := t.discover(req, requested.root)
	if err != nil {
		return fmt.Errorf("got a 404 that could not be checked against discovery: %w", err)
	}
	return checkUnserved(requested, groups)
}

// namesObject reports whether a body is the Status, in JSON or protobuf, by which an API server says that one object does not exist.
func namesObject(body []byte) bool {
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	status, isStatus := decoded.(*metav1.Status)
	return err == nil && isStatus && status.Details != nil && status.Details.Name != ""
}
