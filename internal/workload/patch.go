package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch is a JSON patch that succeeds only if the object still has the UID and the generation that were observed.
// A precondition on the resourceVersion would fail too often, because the status of a workload changes all the time.
type Patch struct {
	obj        client.Object
	operations []jsonpatch.Operation
}

// NewPatch returns a patch of obj that changes nothing yet.
func NewPatch(obj client.Object) *Patch {
	p := &Patch{obj: obj}
	p.append("test", "/metadata/uid", obj.GetUID())
	p.append("test", "/metadata/generation", obj.GetGeneration())
	if len(obj.GetAnnotations()) == 0 {
		p.append("add", "/metadata/annotations", struct{}{})
	}
	return p
}

func (p *Patch) append(operation, path string, value any) {
	p.operations = append(p.operations, jsonpatch.NewOperation(operation, path, value))
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// requireAnnotation makes the patch fail unless the stored object has an annotation with the given value.
func (p *Patch) requireAnnotation(key, value string) { p.append("test", annotationPath(key), value) }

// SetAnnotation adds or replaces an annotation.
func (p *Patch) SetAnnotation(key, value string) { p.append("add", annotationPath(key), value) }

// RemoveAnnotation removes an annotation, if the object has it.
func (p *Patch) RemoveAnnotation(key string) {
	// A JSON patch fails if it removes a path that does not exist, so the annotation is added first.
	p.SetAnnotation(key, "")
	p.append("remove", annotationPath(key), nil)
}

// SetReplicas sets spec.replicas.
func (p *Patch) SetReplicas(replicas int32) { p.append("add", "/spec/replicas", replicas) }

// Send sends the patch, and updates the object that was given to NewPatch. It returns ErrStale if the stored object has changed or is gone.
func (p *Patch) Send(ctx context.Context, c client.Writer) error {
	err := c.Patch(ctx, p.obj, client.RawPatch(types.JSONPatchType, []byte(MustJSON(p.operations))))
	if isFailedTestOperation(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return ErrStale
	}
	return err
}

// isFailedTestOperation reports whether the API server refused a JSON patch because of a "test" operation. That error is Invalid
// without details, whereas an error from validation or from a policy names the object, and an error from a webhook names the webhook.
func isFailedTestOperation(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		return false
	}
	details := status.ErrStatus.Details
	hasDetails := details != nil && (details.Kind != "" || len(details.Causes) > 0)
	return !hasDetails && !strings.Contains(status.ErrStatus.Message, "admission webhook")
}

// Scale sets spec.replicas of a workload, and updates obj. It returns ErrStale if the stored spec differs from that of obj.
func Scale(ctx context.Context, c client.Writer, obj client.Object, replicas int32) error {
	patch := NewPatch(obj)
	patch.SetReplicas(replicas)
	if err := patch.Send(ctx, c); err != nil {
		return fmt.Errorf("scaling %s: %w", obj.GetName(), err)
	}
	return nil
}

// ReplaceTemplate returns the operations of a JSON patch with which a user gives a workload another pod template.
func ReplaceTemplate(obj client.Object, template json.RawMessage) []jsonpatch.Operation {
	operations := []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/template", template)}
	// The spec may have that very template in place of the user's. A request without the hold annotation tells Admission that the whole
	// template is the user's, and Admission puts the annotation back.
	if HasDeferredTemplate(obj) {
		operations = append(operations, jsonpatch.NewOperation("remove", annotationPath(HoldAnnotation), nil))
	}
	return operations
}
