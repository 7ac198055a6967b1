// Package versioned reads and writes the JSON documents that Slipway stores in annotations.
//
// Managers of different versions edit the same documents during an upgrade or a downgrade. So a manager
// keeps the fields that it does not know, and refuses a document whose version is newer than its own.
package versioned

import (
	"bytes"
	"encoding/json"
	"fmt"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// NewerError reports an annotation that only a later Slipway can read.
type NewerError struct {
	Annotation        string
	Stored, Supported int
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("annotation %s has version %d, and this Slipway reads version %d: run the Slipway that wrote it",
		e.Annotation, e.Stored, e.Supported)
}

// RefuseNewer returns a *NewerError if an annotation's document has a version above the supported one.
// It reads only the version, because a later version may give the other fields other types.
func RefuseNewer(annotations map[string]string, key string, supported int) error {
	var header struct {
		Version int `json:"version"`
	}
	if kjson.Unmarshal([]byte(annotations[key]), &header) == nil && header.Version > supported {
		return &NewerError{Annotation: key, Stored: header.Version, Supported: supported}
	}
	return nil
}

// UnknownFields holds the fields of a decoded document that its Go type lacks. The zero value holds none.
type UnknownFields struct {
	// stored is the document as it was read, and known is the same document without the unknown fields.
	stored, known string
}

// Decode reads a document into a value, and returns the fields that the value could not take.
func Decode[T any](text []byte, into *T) (UnknownFields, error) {
	if err := kjson.Unmarshal(text, into); err != nil {
		return UnknownFields{}, err
	}
	known, err := json.Marshal(into)
	if err != nil || bytes.Equal(known, text) {
		return UnknownFields{}, err
	}
	return UnknownFields{stored: string(text), known: string(known)}, nil
}

// Encode writes a value together with the unknown fields of the document that it replaces, at any depth.
// An unknown field is dropped only with the object that holds it, or inside a list that has changed.
func Encode[T any](value T, unknown UnknownFields) ([]byte, error) {
	updated, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return restore([]byte(unknown.stored), []byte(unknown.known), updated)
}

// restore adds to updated the fields that stored has and known lacks.
func restore(stored, known, updated json.RawMessage) (json.RawMessage, error) {
	if bytes.Equal(known, stored) {
		return updated, nil
	}
	if bytes.Equal(known, updated) {
		return stored, nil
	}
	storedFields, knownFields, fields := fieldsOf(stored), fieldsOf(known), fieldsOf(updated)
	if fields == nil {
		return updated, nil
	}
	for name, storedValue := range storedFields {
		var err error
		if fields[name] != nil {
			fields[name], err = restore(storedValue, knownFields[name], fields[name])
		} else if knownFields[name] == nil {
			fields[name] = storedValue
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// fieldsOf returns the fields of a JSON object, or nil for any other value.
func fieldsOf(value json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return nil
	}
	return fields
}
