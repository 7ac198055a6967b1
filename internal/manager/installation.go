package manager

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Names in the manager's namespace, which the chart has too.
const (
	// Name is that of the managers' Deployment, ServiceAccount and Lease.
	Name = "slipway"
	// WebhookService leads to the managers in a cluster. The Secret with their certificates has the same name.
	WebhookService = "slipway-webhook"
)

const installationAnnotation = "slipway.dev/installation"

var errDamaged = fmt.Errorf("annotation %s of MutatingWebhookConfiguration %s is damaged", installationAnnotation, WebhookConfiguration)

// released is the version of a release, as the linker sets it.
var released string

// Version returns this build's.
func Version() string {
	built := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(released, built, "(devel)")
}

// Installation is what a manager says of itself, on its mutating webhook configuration.
type Installation struct {
	Version string `json:"version"`
	// Schemas is a digest of the CRDs, for builds that have no version.
	Schemas   string   `json:"schemas"`
	Namespace string   `json:"namespace"`
	Username  string   `json:"username"`
	Groups    []string `json:"groups,omitempty"`
	Local     bool     `json:"local,omitempty"`
	Modules   []string `json:"modules"`
	// Off says why each module that was asked for does not run.
	Off             map[string]string `json:"off,omitempty"`
	WatchNamespaces []string          `json:"watchNamespaces,omitempty"`
	CustomKinds     bool              `json:"customKinds,omitempty"`
}

// Serves reports whether a namespace is watched.
func (in Installation) Serves(namespace string) bool {
	return len(in.WatchNamespaces) == 0 || slices.Contains(in.WatchNamespaces, namespace)
}

func (in Installation) String() string {
	text, err := json.Marshal(in)
	if err != nil {
		panic(err) // strings always marshal
	}
	return string(text)
}

// Installed returns what the latest manager said of itself, or nil if none has, and the certificates that the API server trusts.
func Installed(ctx context.Context, c client.Reader) (*Installation, []byte, error) {
	var hooks admissionv1.MutatingWebhookConfiguration
	err := c.Get(ctx, client.ObjectKey{Name: WebhookConfiguration}, &hooks)
	text, said := hooks.Annotations[installationAnnotation]
	if err != nil || !said {
		return nil, nil, client.IgnoreNotFound(err)
	}
	var in Installation
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		return nil, nil, fmt.Errorf("%w (%w): a running manager puts it right", errDamaged, err)
	}
	var bundle []byte
	if len(hooks.Webhooks) > 0 {
		bundle = hooks.Webhooks[0].ClientConfig.CABundle
	}
	return &in, bundle, nil
}

// Probe makes dry runs that only the webhooks of one of the installation's modules can answer.
func (in Installation) Probe(ctx context.Context, c client.Client, module string) error {
	build, known := modules[module]
	if !known {
		return fmt.Errorf("this command has no module %q: use the manager's version, %s", module, in.Version)
	}
	return build(&installer{client: c, namespace: in.Namespace}, Options{}).probe(ctx)
}
