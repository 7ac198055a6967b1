package podconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
)

const (
	// copyLabel is on each copy of a ConfigMap or Secret.
	copyLabel = "slipway.dev/config-copy"
	// keptLabel is on each object that Slipway has created again, until a user applies that object.
	keptLabel = "slipway.dev/kept-config"
	// originAnnotation is on each copy, and has an origin as JSON.
	originAnnotation = "slipway.dev/copy-of"
	// helmPolicyAnnotation set to "keep" is on each kept object. After a failed upgrade, Helm prunes the objects of the last successful
	// one once more.
	helmPolicyAnnotation = "helm.sh/resource-policy"
)

// helmOwnership has the label and the annotations without which Helm refuses to upgrade to a manifest that has an existing object.
// A kept object gets no other metadata of the original, so that kubectl, Flux and Argo CD do not prune it again.
var helmOwnership = []string{"app.kubernetes.io/managed-by", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"}

// origin describes the object that a copy was made from.
type origin struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
	// Digest is a hash of a ConfigMap's data. A Secret has none, because a hash would help to guess a short password.
	Digest      string            `json:"digest,omitempty"`
	Type        corev1.SecretType `json:"type,omitempty"`
	Immutable   bool              `json:"immutable,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// MissingSince is when the original was found missing while a workload's template still referred to it.
	MissingSince *metav1.Time `json:"missingSince,omitempty"`
}

// readOrigin returns the origin of a copy. The result is empty if the annotation is missing or damaged.
func readOrigin(obj metav1.Object) origin {
	var result origin
	if json.Unmarshal([]byte(obj.GetAnnotations()[originAnnotation]), &result) != nil {
		return origin{}
	}
	return result
}

// originOf describes a user's ConfigMap or Secret.
func originOf(obj client.Object) origin {
	onlyHelm := func(entries map[string]string) map[string]string {
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(key, _ string) bool { return !slices.Contains(helmOwnership, key) })
		return entries
	}
	result := origin{
		Name:            obj.GetName(),
		ResourceVersion: obj.GetResourceVersion(),
		Labels:          onlyHelm(obj.GetLabels()),
		Annotations:     onlyHelm(obj.GetAnnotations()),
	}
	switch obj := obj.(type) {
	case *corev1.ConfigMap:
		result.Immutable = ptr.Deref(obj.Immutable, false)
		result.Digest = fmt.Sprintf("%.8x", sha256.Sum256([]byte(workload.MustJSON(obj.Data)+workload.MustJSON(obj.BinaryData))))
	case *corev1.Secret:
		result.Immutable, result.Type = ptr.Deref(obj.Immutable, false), obj.Type
	}
	return result
}

// copyName returns the name of the copy of an object. The copy has the same kind and namespace as the object.
func copyName(name string) string { return workload.SuffixedName("slipway-copy", 16, name) }

func resourceOf(kind string) schema.GroupVersionResource {
	if kind == Secret {
		return corev1.SchemeGroupVersion.WithResource("secrets")
	}
	return corev1.SchemeGroupVersion.WithResource("configmaps")
}

func newObject(kind string) client.Object {
	if kind == Secret {
		return &corev1.Secret{}
	}
	return &corev1.ConfigMap{}
}

// newMetadata returns an empty object with which to read, patch or delete an object without handling its data.
func newMetadata(namespace string, key Key) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: key.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: key.Name},
	}
}

// withData returns a new ConfigMap or Secret that has the given metadata, and the data of source.
func withData(source client.Object, meta metav1.ObjectMeta, secretType corev1.SecretType, immutable bool) client.Object {
	var isImmutable *bool
	if immutable {
		isImmutable = &immutable
	}
	if secret, isSecret := source.(*corev1.Secret); isSecret {
		return &corev1.Secret{ObjectMeta: meta, Immutable: isImmutable, Data: secret.Data, Type: secretType}
	}
	configMap := source.(*corev1.ConfigMap)
	return &corev1.ConfigMap{ObjectMeta: meta, Immutable: isImmutable, Data: configMap.Data, BinaryData: configMap.BinaryData}
}

// buildCopy returns the copy of a user's object.
func buildCopy(original client.Object, owners []metav1.OwnerReference) client.Object {
	return withData(original, metav1.ObjectMeta{
		Namespace:       original.GetNamespace(),
		Name:            copyName(original.GetName()),
		Labels:          map[string]string{copyLabel: "true"},
		Annotations:     map[string]string{originAnnotation: workload.MustJSON(originOf(original))},
		OwnerReferences: owners,
	}, corev1.SecretTypeOpaque, false)
}

// buildKept returns the object that takes the place of a copy's deleted original.
func buildKept(copied client.Object, owner metav1.OwnerReference) client.Object {
	from := readOrigin(copied)
	return withData(copied, metav1.ObjectMeta{
		Namespace:       copied.GetNamespace(),
		Name:            from.Name,
		Labels:          labels.Merge(from.Labels, labels.Set{keptLabel: "true"}),
		Annotations:     labels.Merge(from.Annotations, labels.Set{helmPolicyAnnotation: "keep"}),
		OwnerReferences: []metav1.OwnerReference{owner},
	}, from.Type, from.Immutable)
}
