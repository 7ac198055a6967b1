package workload

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

var errHelmCannotSeeTemplate = errors.New("the release was aborted, so the workload has its stable template, and Helm's client-side " +
	"patch would mix that template into the new one: run helm rollback to the stable release and slipway undo, and upgrade again")

// templateWrite is a write to a workload whose spec has the stable template in place of the user's.
//
// The client, or the API server, has merged the write into the stable template. An apply of the aborted manifest therefore also has
// every field that only the stable template has, and must not be taken for a new revision.
type templateWrite struct {
	// user is the deferred template, stable is the template in the stored spec, and sent is the template in the request.
	user, stable, sent json.RawMessage
	apply              Apply
	fieldManager       string
}

// userTemplate returns the template that the write would have produced if the workload's spec had the user's template.
func (w templateWrite) userTemplate() (json.RawMessage, error) {
	switch {
	case w.apply.current.has("spec", "template"):
		return w.afterApply()
	case IsHelm(w.fieldManager):
		return w.afterHelmPatch()
	default:
		return w.afterEdit()
	}
}

// afterApply repeats a server-side or client-side apply on the user's template. The values come from the request and not from the
// manifest, because other webhooks may have changed them.
func (w templateWrite) afterApply() (json.RawMessage, error) {
	previous, previousErr := w.apply.previous.selectFromTemplate(w.user)
	current, currentErr := w.apply.current.selectFromTemplate(w.sent)
	if err := errors.Join(previousErr, currentErr); err != nil || jsonpatch.Equal(previous, current) {
		return w.user, err
	}
	return applyManifest(previous, current, w.user)
}

// afterHelmPatch handles Helm 3, and Helm 4 without server-side apply. Such a request does not show which fields the manifest has.
// Helm patches in the values of the whole manifest, and removes only the fields that its previous manifest had.
func (w templateWrite) afterHelmPatch() (json.RawMessage, error) {
	reapplied, err := applyManifest(w.user, w.user, w.stable)
	switch {
	case err != nil:
		return nil, err
	case isSameRawTemplate(w.sent, reapplied):
		return w.user, nil
	case isSameRawTemplate(w.sent, w.stable), isSameRawTemplate(reapplied, w.user):
		// The write is a revert, or else the stable template has no field that could be left over.
		return w.sent, nil
	default:
		return nil, errHelmCannotSeeTemplate
	}
}

// afterEdit handles a patch or an update. One that changes nothing, or only sets values that the user's template has, keeps that template.
// Any other edit means the template that its author saw, so it does not bring the aborted changes back.
func (w templateWrite) afterEdit() (json.RawMessage, error) {
	edit, err := strategicpatch.CreateTwoWayMergePatch(w.stable, w.sent, corev1.PodTemplateSpec{})
	if err != nil {
		return nil, err
	}
	edited, err := strategicpatch.StrategicMergePatch(w.user, edit, corev1.PodTemplateSpec{})
	if err == nil && isSameRawTemplate(edited, w.user) {
		return w.user, nil
	}
	return w.sent, err
}

// applyManifest returns what kubectl apply makes of a live template when the manifest changes from previous to current.
func applyManifest(previous, current, live json.RawMessage) (json.RawMessage, error) {
	patch, err := createApplyPatch(previous, current, live)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(live, patch, corev1.PodTemplateSpec{})
}

func createApplyPatch(previous, current, live json.RawMessage) ([]byte, error) {
	schema, err := strategicpatch.NewPatchMetaFromStruct(corev1.PodTemplateSpec{})
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(previous, current, live, schema, true)
}

func isSameRawTemplate(a, b json.RawMessage) bool {
	var first, second corev1.PodTemplateSpec
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && SameTemplate(&first, &second)
}

// IsHelm reports whether a field manager is the helm command, or a program that uses Helm's library, such as Flux's helm-controller.
func IsHelm(fieldManager string) bool { return strings.Contains(fieldManager, "helm") }

// selectFromTemplate returns the part of a pod template that has the fields which the tree has below spec.template.
func (t fieldTree) selectFromTemplate(template json.RawMessage) (json.RawMessage, error) {
	fields := t.find("spec", "template")
	if fields == nil {
		return json.RawMessage("{}"), nil
	}
	if t.keyPrefix == "" {
		// A change from the template to the manifest deletes exactly the fields that the manifest lacks.
		deletions, err := createApplyPatch(template, fields, fields)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatch(template, deletions, corev1.PodTemplateSpec{})
	}

	var value any
	var owned ownedTree
	if err := errors.Join(json.Unmarshal(template, &value), json.Unmarshal(fields, &owned)); err != nil {
		return nil, err
	}
	return json.Marshal(owned.selectFrom("template", value))
}

// ownedTree is a set of fields in the format of managedFields. A key is "f:" and the name of a field, or "k:" and the key of a list item.
type ownedTree map[string]ownedTree

// selectFrom returns the part of a decoded JSON value that the tree has. name is the name of the value's field.
func (t ownedTree) selectFrom(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		if len(t) == 0 && isAtomicObject(name) {
			return value
		}
		selected := map[string]any{}
		for key, child := range value {
			if fields, isOwned := t["f:"+key]; isOwned {
				selected[key] = fields.selectFrom(key, child)
			}
		}
		return selected
	case []any:
		if len(t) == 0 {
			return value
		}
		selected := []any{}
		for _, item := range value {
			if fields, isOwned := t.findItem(item); isOwned {
				selected = append(selected, fields.selectFrom(name, item))
			}
		}
		return selected
	default:
		return value
	}
}

// findItem returns the fields of the list item whose key matches the given item.
func (t ownedTree) findItem(item any) (fields ownedTree, found bool) {
	itemJSON := []byte(MustJSON(item))
	for key, fields := range t {
		keyJSON, isItem := strings.CutPrefix(key, "k:")
		if !isItem {
			continue
		}
		if withKey, err := jsonpatch.MergePatch(itemJSON, []byte(keyJSON)); err == nil && jsonpatch.Equal(withKey, itemJSON) {
			return fields, true
		}
	}
	return nil, false
}

// isAtomicObject reports whether server-side apply owns the JSON object of this name in a pod template as a whole.
// managedFields has the same entry for such an object as for an object that the manifest leaves empty, as in "resources: {}".
func isAtomicObject(name string) bool {
	return strings.HasSuffix(name, "Selector") || strings.HasSuffix(name, "Ref") && name != "dataSourceRef" && name != "configMapRef" ||
		slices.Contains([]string{
			"selector", "dataSource", "imagePullSecrets", "evictionResponders", "requiredDuringSchedulingIgnoredDuringExecution",
		}, name)
}
