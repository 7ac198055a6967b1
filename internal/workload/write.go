package workload

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Write is one request to create or update a workload, as Holder.StripHold sees it.
type Write struct {
	// Old is the stored workload. It is an empty object on create.
	Old client.Object
	// New is the workload in the request. StripHold changes it in place.
	New client.Object
	// StoredHold is the hold state of Old, or nil. It is the only hold state that can be trusted.
	StoredHold *HoldState
	// SentHold is the hold state in the request, or nil. A client that read the workload earlier sends the hold state of that time.
	SentHold *HoldState
	// FieldManager is the field manager that the client named.
	FieldManager string
}

// Apply lists the fields of the manifest that a client has applied to the workload, by server-side or client-side apply.
//
// If a request has the same value that the hold wrote, the client has usually just read that value and sent it back.
// But if the client's manifest has the field, the user really wants that value.
type Apply struct {
	// current has the fields of the latest applied manifest, and previous has the fields that were applied before the request.
	current, previous fieldTree
	// isApplyRequest is true if the request being admitted is itself an apply.
	// It is false if a field manager that applied a manifest earlier now sends a plain update.
	isApplyRequest bool
}

// Apply returns the client's applied manifest, from managedFields or from kubectl's last-applied-configuration annotation.
// The result has no fields if the client does not use apply, or if its manifest was exported from a held workload.
func (w Write) Apply() Apply {
	newApply := w.managedFieldsEntry(w.New, metav1.ManagedFieldsOperationApply)
	oldApply := w.managedFieldsEntry(w.Old, metav1.ManagedFieldsOperationApply)
	newUpdate := w.managedFieldsEntry(w.New, metav1.ManagedFieldsOperationUpdate)
	oldUpdate := w.managedFieldsEntry(w.Old, metav1.ManagedFieldsOperationUpdate)

	// Other tools than kubectl, such as Argo CD, also use client-side apply. That shows only when they change the annotation.
	newManifest, oldManifest := lastAppliedFields(w.New), lastAppliedFields(w.Old)
	recordsManifest := len(newManifest.root) > 0 && !bytes.Equal(newManifest.root, oldManifest.root)

	var apply Apply
	switch {
	case w.FieldManager == "kubectl-client-side-apply", recordsManifest && MustJSON(newUpdate) != MustJSON(oldUpdate):
		apply = Apply{current: newManifest, previous: oldManifest, isApplyRequest: true}
	case MustJSON(newUpdate) == MustJSON(oldUpdate):
		// The field manager's Update entry in managedFields is unchanged. If its Apply entry has changed, the request is an apply.
		// If neither entry has changed, the request may also be an update that changes nothing, so it does not count as an apply.
		applyChanged := MustJSON(newApply) != MustJSON(oldApply)
		apply = Apply{current: ownedFields(newApply), previous: ownedFields(oldApply), isApplyRequest: applyChanged}
	}

	if apply.current.has("metadata", "annotations", HoldAnnotation) {
		return Apply{}
	}
	return apply
}

// managedFieldsEntry returns the managedFields entry of the request's field manager for an operation, or an empty entry.
func (w Write) managedFieldsEntry(obj client.Object, operation metav1.ManagedFieldsOperationType) metav1.ManagedFieldsEntry {
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == w.FieldManager && entry.Operation == operation && entry.Subresource == "" {
			return entry
		}
	}
	return metav1.ManagedFieldsEntry{}
}

// FieldIntent is what a user means to do to one field in a write to a held workload.
type FieldIntent int

const (
	// FieldUnchanged means that the client only sent the hold's value back, so the user's saved value still applies.
	FieldUnchanged FieldIntent = iota
	// FieldSet means that the value in the write is the user's.
	FieldSet
	// FieldRemoved means that the user has dropped the field from the applied manifest.
	FieldRemoved
)

// Intent returns what the user means to do to the field at a path under spec.
// The caller sets differs if the field's value in the write differs from the stored value.
func (a Apply) Intent(differs bool, path ...string) FieldIntent {
	path = append([]string{"spec"}, path...)
	switch {
	case differs, a.isApplyRequest && a.current.has(path...):
		return FieldSet
	case a.isApplyRequest && a.previous.has(path...):
		return FieldRemoved
	default:
		return FieldUnchanged
	}
}

// Omits reports whether the client has an applied manifest, and that manifest lacks the field at a path under spec.
func (a Apply) Omits(path ...string) bool {
	return len(a.current.root) > 0 && !a.current.has(append([]string{"spec"}, path...)...)
}

// fieldTree is the set of fields in a manifest, as nested JSON objects. It is either the manifest itself or a managedFields entry.
type fieldTree struct {
	root json.RawMessage
	// keyPrefix is "f:" in the format of managedFields, and empty in a plain manifest.
	keyPrefix string
}

func lastAppliedFields(obj client.Object) fieldTree {
	return fieldTree{root: []byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation])}
}

func ownedFields(entry metav1.ManagedFieldsEntry) fieldTree {
	if entry.FieldsV1 == nil {
		return fieldTree{}
	}
	return fieldTree{root: json.RawMessage(MustJSON(entry.FieldsV1)), keyPrefix: "f:"}
}

// has reports whether the tree has a value other than null at a path.
func (t fieldTree) has(path ...string) bool { return t.find(path...) != nil }

// find returns the tree's value at a path, or nil if that is missing or null.
func (t fieldTree) find(path ...string) json.RawMessage {
	node := t.root
	for _, key := range path {
		var children map[string]json.RawMessage
		if json.Unmarshal(node, &children) != nil {
			return nil
		}
		node = children[t.keyPrefix+key]
	}
	if string(node) == "null" {
		return nil
	}
	return node
}
