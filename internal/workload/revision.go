package workload

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Revision returns the TemplateDigest of the pod template that the user gave a workload. A Rollout's status has the same value.
// If the hold defers that template, the result differs from the digest of the template in the spec.
func Revision(driver Driver, obj client.Object) string {
	hold, _ := ReadHoldState(obj) // Without a readable hold state, the template in the spec is all that is known.
	template, _ := UserTemplate(hold, driver.Template(obj))
	return TemplateDigest(template)
}

// HashOfRevision returns the hash at the end of the name that a workload's controller gives a revision.
// Depending on the kind and the field, that name is either NAME-HASH or HASH.
func HashOfRevision(name string) string { return name[strings.LastIndexByte(name, '-')+1:] }

// WithoutHashLabel returns a shallow copy of a template, without the pod-template-hash label that a ReplicaSet's template has.
func WithoutHashLabel(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	result := *template
	result.Labels = maps.Clone(template.Labels)
	delete(result.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &result
}

// SameTemplate reports whether two templates are equal, apart from the pod-template-hash label.
func SameTemplate(a, b *corev1.PodTemplateSpec) bool {
	return apiequality.Semantic.DeepEqual(WithoutHashLabel(a), WithoutHashLabel(b))
}

// TemplateDigest identifies a template, in the format of a pod-template-hash. Stored statuses contain the digest, so it must not change
// with the version of the Kubernetes Go types. It is therefore computed from JSON with sorted keys and without nulls.
func TemplateDigest(template *corev1.PodTemplateSpec) string {
	var tree any
	if err := json.Unmarshal([]byte(MustJSON(WithoutHashLabel(template))), &tree); err != nil {
		panic(err) // The output of json.Marshal is always valid.
	}
	removeNulls(tree)
	sum := sha256.Sum256([]byte(MustJSON(tree)))
	return rand.SafeEncodeString(fmt.Sprintf("%010d", binary.BigEndian.Uint64(sum[:])%1e10))
}

// removeNulls removes the keys whose value is null from decoded JSON, at every depth.
func removeNulls(node any) {
	switch node := node.(type) {
	case map[string]any:
		maps.DeleteFunc(node, func(_ string, child any) bool { return child == nil })
		for _, child := range node {
			removeNulls(child)
		}
	case []any:
		for _, child := range node {
			removeNulls(child)
		}
	}
}

// RawTemplate returns spec.template from a workload's JSON, with any fields that are newer than this build's Go types.
func RawTemplate(workload []byte) (json.RawMessage, error) {
	var obj struct {
		Spec struct {
			Template json.RawMessage `json:"template"`
		} `json:"spec"`
	}
	err := json.Unmarshal(workload, &obj)
	return obj.Spec.Template, err
}
