package traffic

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/traffic/provider"
	"github.com/slipway-dev/slipway/internal/versioned"
)

// Slipway's metadata on Services and routes.
const (
	// RoutedLabel is on every object that Slipway has changed or made. EndpointSlices inherit it from their Service.
	RoutedLabel = "slipway.dev/routed"
	// MarkerAnnotation says what is laid over an object, and for whom.
	MarkerAnnotation = "slipway.dev/route"
	// originalAnnotation has what the owner last wrote.
	originalAnnotation = "rollouts.kruise.io/original-spec-configuration"
)

const (
	markerVersion = 1
	// maxMarkerBytes leaves room in the 256 KiB that all of an object's annotations may take.
	maxMarkerBytes = 160 << 10
)

// Owner is the Rollout or TrafficRouting for which traffic is routed.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (o Owner) String() string { return o.Kind + " " + o.Name }

// marker is all that must be known to carry a change of a user's object on, or to undo it.
type marker struct {
	Version int `json:"version"`
	// Layers are laid one over the other, so that several releases can share a route.
	Layers []layer `json:"layers"`
	// Laid is their result. A later write is compared with it, to tell the owner's edits from an echo.
	Laid *provider.Document `json:"laid,omitempty"`
	// Metadata is set when the documents include labels and annotations, which only scripts change.
	Metadata bool `json:"metadata,omitempty"`

	// stablePods is stored in an annotation of its own. Only a Service has it.
	stablePods *stablePods

	unknown versioned.UnknownFields
}

// layer is one owner's change of an object: a Service's selector, or a route's split.
type layer struct {
	Owner  Owner      `json:"owner"`
	Select labels.Set `json:"select,omitempty"`
	// Routes are those in front of a Service, so that they can be restored when the owner is gone.
	Routes *v1beta1.TrafficRoutingRef `json:"routes,omitempty"`
	Split  *provider.Split            `json:"split,omitempty"`
	// Custom is set when the route is named among the customNetworkRefs.
	Custom bool `json:"custom,omitempty"`

	unknown versioned.UnknownFields
}

// These are the types without their JSON methods, which keep the fields that a later Slipway wrote.
type (
	markerFields marker
	layerFields  layer
)

func (m *marker) UnmarshalJSON(text []byte) (err error) {
	m.unknown, err = versioned.Decode(text, (*markerFields)(m))
	return err
}

func (m marker) MarshalJSON() ([]byte, error) { return versioned.Encode(markerFields(m), m.unknown) }

func (l *layer) UnmarshalJSON(text []byte) (err error) {
	l.unknown, err = versioned.Decode(text, (*layerFields)(l))
	return err
}

func (l layer) MarshalJSON() ([]byte, error) { return versioned.Encode(layerFields(l), l.unknown) }

// RefuseNewerMarker returns an error if a later Slipway wrote an object's marker. Such an object must be left as it is.
func RefuseNewerMarker(obj metav1.Object) error {
	return versioned.RefuseNewer(obj.GetAnnotations(), MarkerAnnotation, markerVersion)
}

// markerOf returns an object's marker. One that is missing or damaged has no layers.
// Code that changes the object calls RefuseNewerMarker first.
func markerOf(obj metav1.Object) marker {
	var m marker
	if kjson.Unmarshal([]byte(obj.GetAnnotations()[MarkerAnnotation]), &m) != nil || m.Version != markerVersion {
		return marker{}
	}
	m.stablePods = stablePodsOf(obj)
	return m
}

// OwnersOf returns those for whom an object was changed or made.
func OwnersOf(obj metav1.Object) []Owner {
	var owners []Owner
	for _, l := range markerOf(obj).Layers {
		owners = append(owners, l.Owner)
	}
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return append(owners, Owner{ref.Kind, ref.Name})
	}
	if kind, name, named := strings.Cut(obj.GetAnnotations()[madeForAnnotation], "/"); named {
		return append(owners, Owner{kind, name})
	}
	return owners
}

// with returns the marker with the layers of one owner replaced. A new layer takes over the unknown fields of the one that it replaces.
func (m marker) with(owner Owner, mine ...layer) marker {
	layers := slices.DeleteFunc(slices.Clone(m.Layers), func(l layer) bool { return l.Owner == owner })
	for _, l := range mine {
		if i := slices.IndexFunc(m.Layers, l.replaces); i >= 0 {
			l.unknown = m.Layers[i].unknown
		}
		layers = append(layers, l)
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(a.Owner.String(), b.Owner.String()) })
	m.Version, m.Layers = markerVersion, layers
	return m
}

// replaces reports whether two layers are for the same owner and Service.
func (l layer) replaces(stored layer) bool {
	return l.Owner == stored.Owner && (l.Split == nil || stored.Split == nil || l.Split.Stable == stored.Split.Stable)
}

func (m marker) has(owner Owner) bool {
	return slices.ContainsFunc(m.Layers, func(l layer) bool { return l.Owner == owner })
}
