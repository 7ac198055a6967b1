package workload

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxStableBytes limits the compressed stable template. All of an object's annotations together may take 256 KiB.
	maxStableBytes = 64 << 10
	// maxTemplateBytes limits a decompressed template. It is more than the API server stores in one object.
	maxTemplateBytes = 4 << 20
)

// StableRevision is Slipway's own record of the revision to roll back to. The workload's history may drop that revision during a release.
type StableRevision struct {
	// Hash is the value of the revision label on the stable pods.
	Hash string `json:"hash"`
	// GzippedTemplate is the pod template, as gzipped JSON.
	GzippedTemplate []byte `json:"template"`
}

// NewStableRevision returns the record of a revision. It fails if the template is too large for an annotation.
func NewStableRevision(hash string, template json.RawMessage) (StableRevision, error) {
	compressed := compress(template)
	if len(compressed) > maxStableBytes {
		return StableRevision{}, fmt.Errorf("spec.template takes %d KiB compressed, and Slipway can keep %d KiB to roll back to: "+
			"move large values into a ConfigMap, in an update that no enabled Rollout holds", len(compressed)>>10, maxStableBytes>>10)
	}
	return StableRevision{Hash: hash, GzippedTemplate: compressed}, nil
}

// CheckTemplateSize returns an error if a workload's template is too large to be recorded as the stable template.
func CheckTemplateSize(driver Driver, obj client.Object) error {
	text := MustJSON(driver.Template(obj))
	if len(text) <= maxStableBytes {
		return nil
	}
	_, err := NewStableRevision("", json.RawMessage(text))
	return err
}

// RawTemplate returns the stable template as JSON, with any fields that are newer than this build's Go types.
func (s StableRevision) RawTemplate() (json.RawMessage, error) {
	text, err := decompress(s.GzippedTemplate)
	if err != nil {
		return nil, newDamagedTemplateError(err)
	}
	return text, nil
}

// Template returns the stable template.
func (s StableRevision) Template() (*corev1.PodTemplateSpec, error) {
	text, err := s.RawTemplate()
	if err != nil {
		return nil, err
	}
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(text, &template); err != nil {
		return nil, newDamagedTemplateError(err)
	}
	return &template, nil
}

func newDamagedTemplateError(cause error) error {
	return &BlockedError{Cause: fmt.Errorf("reading the stable template in annotation %s: %w", HoldAnnotation, cause)}
}

func compress(text []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(text)
	if err := errors.Join(err, writer.Close()); err != nil {
		panic(err) // Writing to a buffer cannot fail.
	}
	return compressed.Bytes()
}

func decompress(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxTemplateBytes))
}
