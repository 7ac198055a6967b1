package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// savedTemplateLabel is on the ControllerRevisions of SavedTemplates, and has the template's revision.
const savedTemplateLabel = "slipway.dev/revision"

// SavedTemplates keeps the pod templates of a workload's earlier revisions, each in a ControllerRevision that the workload owns.
// The workload's own history is not enough for a rollback, because revisionHistoryLimit may be 0.
type SavedTemplates struct {
	Driver   Driver
	Workload client.Object
}

func (s SavedTemplates) newObject(revision string) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Workload.GetNamespace(),
		Name:      SuffixedName(s.Workload.GetName()+"-slipway", 10, string(s.Workload.GetUID()), revision),
		Labels:    map[string]string{savedTemplateLabel: revision},
		// The workload is not the controller, or it would take the object for a part of its own history.
		OwnerReferences: []metav1.OwnerReference{OwnerReference(s.Driver, s.Workload)},
	}}
}

// OwnerReference returns a reference that makes the garbage collector delete an object with the workload.
func OwnerReference(driver Driver, obj client.Object) metav1.OwnerReference {
	apiVersion, kind := driver.Kind().ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: obj.GetName(), UID: obj.GetUID()}
}

// Save stores the template of a revision that is or was stable, unless it is stored already. hash is the revision label of its pods.
// It returns ErrStale if the template cannot be found any more.
func (s SavedTemplates) Save(ctx context.Context, c Clients, revision, hash string) error {
	template, err := s.findInWorkload(ctx, c.Live, revision, hash)
	if err != nil || template == nil {
		return cmp.Or(err, ErrStale)
	}
	saved := s.newObject(revision)
	saved.Data = runtime.RawExtension{Raw: template}
	if err := c.Create(ctx, saved, client.DisableReadYourWritesConsistency); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("saving the template of revision %s: %w", revision, err)
	}
	return nil
}

// Load returns the template of a revision, or nil if it is neither saved nor known to the workload. hash is the revision label of its pods.
func (s SavedTemplates) Load(ctx context.Context, live client.Reader, revision, hash string) (json.RawMessage, error) {
	saved := s.newObject(revision)
	savedErr := live.Get(ctx, client.ObjectKeyFromObject(saved), saved)
	if savedErr == nil && hasRevision(saved.Data.Raw, revision) {
		return saved.Data.Raw, nil
	}
	template, err := s.findInWorkload(ctx, live, revision, hash)
	if template == nil && savedErr != nil && !apierrors.IsNotFound(savedErr) {
		return nil, fmt.Errorf("reading the template of revision %s: %w", revision, savedErr)
	}
	return template, err
}

// Delete deletes the saved template of a revision, if there is one.
func (s SavedTemplates) Delete(ctx context.Context, c client.Writer, revision string) error {
	return client.IgnoreNotFound(c.Delete(ctx, s.newObject(revision), client.DisableReadYourWritesConsistency))
}

// findInWorkload looks for the template of a revision in the workload's hold, in its spec, and in its own history. It may return nil.
func (s SavedTemplates) findInWorkload(ctx context.Context, live client.Reader, revision, hash string) (json.RawMessage, error) {
	// The workload is read as unstructured, so that the template keeps the fields that are newer than this build's Go types.
	var obj unstructured.Unstructured
	obj.SetGroupVersionKind(s.Driver.Kind())
	if err := live.Get(ctx, client.ObjectKeyFromObject(s.Workload), &obj); err != nil {
		return nil, err
	}
	if hold, err := ReadHoldState(&obj); err == nil && hold != nil {
		if template, err := hold.Stable.RawTemplate(); err == nil && hasRevision(template, revision) {
			return template, nil
		}
	}
	if template, err := rawTemplateOf(&obj); err == nil && hasRevision(template, revision) {
		return template, nil
	}
	template, err := s.Driver.TemplateOfRevision(ctx, live, s.Workload, hash)
	if !hasRevision(template, revision) {
		return nil, err
	}
	return template, nil
}

func hasRevision(text json.RawMessage, revision string) bool {
	var template corev1.PodTemplateSpec
	return json.Unmarshal(text, &template) == nil && TemplateDigest(&template) == revision
}
