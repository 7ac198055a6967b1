package workload

import (
	"cmp"
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HeldUpdate is a user's update that leaves a workload held, as it is about to be stored.
type HeldUpdate struct {
	Kind     schema.GroupKind
	Old, New client.Object
	// Template is the user's pod template after the update, and StableTemplate is the hold's.
	Template, StableTemplate *corev1.PodTemplateSpec
	// StartsRelease is set if the update starts a release or a rollback, so that the owner's status no longer describes the workload.
	StartsRelease bool
	FieldManager  string
	// UsesServerSideApply is set if the field manager has applied the workload on the server, in this request or in an earlier one.
	UsesServerSideApply bool
	DryRun              bool
}

// checkHeldUpdate returns the warnings for a user's update that leaves the workload held, after mutate has changed the request.
// Other requests get none. An error refuses the update.
func (a *Admission) checkHeldUpdate(ctx context.Context, req request) ([]string, error) {
	hold, _ := ReadHoldState(req.New) // mutate has just written the hold state, or removed it.
	if hold == nil || req.raw.Operation == admissionv1.Create || a.isOwnWrite(req) {
		return nil, nil
	}
	stored, _ := ReadHoldState(req.Old) // mutate has refused an unreadable hold state, unless this request replaces it.
	oldTemplate, _ := UserTemplate(stored, req.driver.Template(req.Old))
	template, _ := UserTemplate(hold, req.driver.Template(req.New))
	changesTemplate := !SameTemplate(oldTemplate, template)

	var warnings []string
	if changesTemplate {
		warnings = req.templateWarnings()
	}
	if a.BeforeHeldUpdate == nil || hold.IsForApplication() {
		return warnings, nil
	}
	stable, _ := hold.Stable.Template() // The owner's reconciler reports a damaged template.
	more, err := a.BeforeHeldUpdate(ctx, HeldUpdate{
		Kind:                req.driver.Kind().GroupKind(),
		Old:                 req.Old,
		New:                 req.New,
		Template:            template,
		StableTemplate:      cmp.Or(stable, &corev1.PodTemplateSpec{}),
		StartsRelease:       changesTemplate || stored == nil || stored.ID != hold.ID,
		FieldManager:        req.FieldManager,
		UsesServerSideApply: req.managedFieldsEntry(req.New, metav1.ManagedFieldsOperationApply).Manager != "",
		DryRun:              ptr.Deref(req.raw.DryRun, false),
	})
	return append(warnings, more...), err
}

// templateWarnings returns the warnings about the new template of a held workload.
func (r request) templateWarnings() []string {
	var warnings []string
	if err := CheckTemplateSize(r.driver, r.New); err != nil {
		warnings = append(warnings, "once this template is released, the next change will be refused: "+err.Error())
	}
	if warner, ok := r.driver.(Warner); ok {
		warnings = append(warnings, warner.Warnings(r.Old, r.New)...)
	}
	return warnings
}
