package workload

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	// maxStableBytes keeps the marker well inside the 256 KiB that all of an object's annotations may take.
	maxStableBytes = 64 << 10
	// maxTemplateBytes is more than the API server stores in one object.
	maxTemplateBytes = 4 << 20
)

// stableRevision is Slipway's own record of the revision to return to. The workload's history may not keep it.
type stableRevision struct {
	// Hash is the revision label of its pods.
	Hash string `json:"hash"`
	// Template is its pod template, as gzipped JSON.
	Template []byte `json:"template"`
}

func newStableRevision(hash string, template json.RawMessage) (stableRevision, error) {
	compressed := compress(template)
	if len(compressed) > maxStableBytes {
		return stableRevision{}, fmt.Errorf("spec.template takes %d KiB compressed, and Slipway can keep %d KiB to roll back to: "+
			"move large values into a ConfigMap, in an update that no enabled Rollout holds", len(compressed)>>10, maxStableBytes>>10)
	}
	return stableRevision{Hash: hash, Template: compressed}, nil
}

func compress(text []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(text)
	if err := errors.Join(err, w.Close()); err != nil {
		panic(err) // writing to a buffer cannot fail
	}
	return compressed.Bytes()
}

func decompress(compressed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxTemplateBytes))
}

func (s stableRevision) json() (json.RawMessage, error) {
	text, err := decompress(s.Template)
	if err != nil {
		return nil, damagedStableTemplate(err)
	}
	return text, nil
}

func damagedStableTemplate(cause error) error {
	return &BlockedError{fmt.Errorf("reading the stable template in annotation %s: %w", HoldAnnotation, cause)}
}

// is reports whether a ReplicaSet has the stable revision.
func (s stableRevision) is(rs *appsv1.ReplicaSet) bool {
	if hashOf(rs) == s.Hash {
		return true
	}
	template, err := s.template()
	return err == nil && sameTemplate(template, &rs.Spec.Template)
}

func (s stableRevision) template() (*corev1.PodTemplateSpec, error) {
	text, err := s.json()
	if err != nil {
		return nil, err
	}
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(text, &template); err != nil {
		return nil, damagedStableTemplate(err)
	}
	return &template, nil
}

// withoutHash returns a shallow copy of a template, less the label that a ReplicaSet adds.
func withoutHash(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	bare := *template
	bare.Labels = maps.Clone(template.Labels)
	delete(bare.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &bare
}

func sameTemplate(a, b *corev1.PodTemplateSpec) bool {
	return apiequality.Semantic.DeepEqual(withoutHash(a), withoutHash(b))
}

// digest identifies a template, in the form of a pod-template-hash. Stored statuses refer to it, so it must not
// change with the version of the API's Go types: it is taken from JSON with sorted keys and without nulls.
func digest(template *corev1.PodTemplateSpec) string {
	var tree any
	if err := json.Unmarshal([]byte(toJSON(withoutHash(template))), &tree); err != nil {
		panic(err) // it was marshalled just now
	}
	dropNulls(tree)
	sum := sha256.Sum256([]byte(toJSON(tree)))
	return rand.SafeEncodeString(fmt.Sprintf("%010d", binary.BigEndian.Uint64(sum[:])%1e10))
}

func dropNulls(node any) {
	switch node := node.(type) {
	case map[string]any:
		maps.DeleteFunc(node, func(_ string, child any) bool { return child == nil })
		for _, child := range node {
			dropNulls(child)
		}
	case []any:
		for _, child := range node {
			dropNulls(child)
		}
	}
}

// rawTemplate returns spec.template from a workload's JSON, with any fields that are newer than this build's types.
func rawTemplate(workload []byte) (json.RawMessage, error) {
	var obj struct {
		Spec struct {
			Template json.RawMessage `json:"template"`
		} `json:"spec"`
	}
	err := json.Unmarshal(workload, &obj)
	return obj.Spec.Template, err
}
