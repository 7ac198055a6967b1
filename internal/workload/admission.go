package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-dev/slipway/internal/fieldowner"
	"github.com/slipway-dev/slipway/internal/release"
)

// ReleaseOwner is the Rollout or Application that releases a workload, together with the style that it uses.
type ReleaseOwner struct {
	Owner
	Style Style
	// OverlapFix is empty unless the release would run old and new pods at the same time, which a Recreate Deployment forbids.
	// It is the advice that the user then gets on how to avoid that overlap.
	OverlapFix string
}

// FindOwner returns the Rollout that releases a workload, or nil. It must find even a Rollout that the cache does not show yet.
type FindOwner func(ctx context.Context, kind schema.GroupKind, workload types.NamespacedName) (*ReleaseOwner, error)

// DriverFinder looks drivers up by kind. kinds.Registry implements it.
type DriverFinder interface {
	// Driver returns the driver of a kind, or nil if there is none.
	Driver(kind schema.GroupVersionKind) Driver
}

// Admission is the mutating webhook for workloads. It starts a hold in the very write that changes the pod template,
// and applies the hold again to each later write.
type Admission struct {
	// Username is the user as which Slipway authenticates to the API server.
	Username string
	Kinds    DriverFinder
	// FindOwner finds a workload's Rollout. It is nil if the rollouts module is off.
	FindOwner FindOwner
	// ApplicationsEnabled is set if the applications module runs. An Application that owns a workload takes precedence over a Rollout.
	ApplicationsEnabled bool
	// BeforeHeldUpdate is called for each update by a user that leaves a workload held by a Rollout. It returns warnings for the user, or
	// an error that refuses the update. It is nil if the rollouts module is off.
	BeforeHeldUpdate func(context.Context, HeldUpdate) (warnings []string, err error)
	// Live reads from the API server.
	Live client.Reader
}

var errOwnerUnknown = errors.New("cannot tell whether a Rollout names this workload")

// request is an admission request with its decoded objects and their driver.
type request struct {
	Write
	driver Driver
	raw    admission.Request
}

// Handle implements admission.Handler.
func (a *Admission) Handle(ctx context.Context, raw admission.Request) admission.Response {
	driver := a.Kinds.Driver(schema.GroupVersionKind(raw.Kind))
	if driver == nil {
		return admission.Allowed("")
	}
	if raw.SubResource == "status" {
		if admitter, ok := driver.(StatusAdmitter); ok {
			return admitter.AdmitStatus(ctx, a.Live, raw)
		}
		return admission.Allowed("")
	}

	req, err := decodeRequest(driver, raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}

	// The patch is computed between two encodings of the decoded object, so it leaves alone any field that the Go types do not have.
	before := MustJSON(req.New)
	if err := a.mutate(ctx, req); err != nil {
		if errors.Is(err, errOwnerUnknown) && !IsManaged(req.Old) {
			return admission.Allowed("").WithWarnings("Slipway did not hold this change: " + err.Error())
		}
		return admission.Denied(err.Error())
	}
	warnings, err := a.checkHeldUpdate(ctx, req)
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.PatchResponseFromRaw([]byte(before), []byte(MustJSON(req.New))).WithWarnings(warnings...)
}

func decodeRequest(driver Driver, raw admission.Request) (request, error) {
	req := request{Write: Write{Old: driver.New(), New: driver.New()}, driver: driver, raw: raw}
	var options metav1.UpdateOptions
	err := kjson.Unmarshal(raw.Object.Raw, req.New)
	if raw.Operation == admissionv1.Update {
		err = errors.Join(err, kjson.Unmarshal(raw.OldObject.Raw, req.Old), kjson.Unmarshal(raw.Options.Raw, &options))
	}
	req.FieldManager = options.FieldManager
	return req, err
}

// changesTemplate reports whether the write changes the user's pod template. Call it after StripHold and before applyHold.
func (r request) changesTemplate() bool {
	old, _ := UserTemplate(r.StoredHold, r.driver.Template(r.Old))
	return !SameTemplate(old, r.driver.Template(r.New))
}

// isOwnWrite reports whether one of Slipway's controllers sent the request.
func (a *Admission) isOwnWrite(req request) bool {
	return req.raw.UserInfo.Username == a.Username && req.FieldManager == FieldManager
}

// mutate changes req.New in place. It strips any hold, decides which hold state the workload has after the write, and applies that state.
func (a *Admission) mutate(ctx context.Context, req request) error {
	if err := req.readHoldStates(); err != nil {
		return err
	}
	if req.StoredHold != nil || req.SentHold != nil {
		if err := StripHold(req.driver, req.Write); err != nil {
			return err
		}
	}
	// Always discard the request's own copies of these annotations, so that a user can never set them. applyHold writes them again.
	removeAnnotations(req.New, HoldAnnotation, checkpointAnnotation, deferredTemplateAnnotation)

	var hold *HoldState
	managed := IsManaged(req.Old) || a.findApplication(req) != nil
	switch {
	case a.isOwnWrite(req):
		hold = holdAfterOwnWrite(req)
		managed = IsManaged(req.New)
	case req.raw.Operation == admissionv1.Update:
		var err error
		hold, err = a.holdAfterUserUpdate(ctx, req)
		if err != nil {
			return err
		}
	default:
		hold = holdAfterCreate(req)
	}

	setManagedLabels(req.driver, req.New, managed || hold != nil)
	if hold == nil {
		return nil
	}
	return applyHold(req.driver, req.New, hold)
}

// readHoldStates sets StoredHold and SentHold. It refuses a write that keeps a damaged hold state, and allows a write that removes it.
func (r *request) readHoldStates() error {
	// Only the Slipway that wrote a hold state of a newer version can restore the user's settings, so no write may drop or replace it.
	err := cmp.Or(RefuseNewerHoldState(r.Old), RefuseNewerHoldState(r.New))
	if err != nil {
		return err
	}

	_, keepsAnnotation := r.New.GetAnnotations()[HoldAnnotation]
	r.StoredHold, err = ReadHoldState(r.Old)
	if err != nil && keepsAnnotation {
		return err
	}
	r.SentHold, _ = ReadHoldState(r.New) // A damaged hold state in the request is ignored.
	return nil
}

// StripHold turns w.New into the object that its user means: it restores the user's settings and removes the HoldAnnotations.
// At least one of w.StoredHold and w.SentHold must be set.
func StripHold(driver Driver, w Write) error {
	if err := undeferTemplate(driver, w); err != nil {
		return err
	}
	driver.StripHold(w)
	removeAnnotations(w.New, HoldAnnotations...)
	return nil
}

// applyHold gives obj the hold's settings and annotations.
func applyHold(driver Driver, obj client.Object, hold *HoldState) error {
	if err := driver.ValidateUserSettings(obj, hold); err != nil {
		return err
	}
	driver.ApplyHold(obj, hold)
	if deferrer, ok := driver.(TemplateDeferrer); ok && hold.DefersTemplate {
		if err := deferTemplate(deferrer, obj, hold); err != nil {
			return err
		}
	}
	for key, value := range hold.annotations() {
		if value != "" {
			SetAnnotation(obj, key, value)
		}
	}
	SetAnnotation(obj, InProgressAnnotation, MustJSON(map[string]string{"rolloutName": hold.Owner.Name}))
	return nil
}

// holdAfterOwnWrite returns the hold state after a write by Slipway, which can change or lift a hold.
// It can start a hold only for a rollback, whose hold names a failed revision from the start.
// If no hold remains, it also removes Slipway's entry from the workload's managedFields.
func holdAfterOwnWrite(req request) *HoldState {
	if sent := req.SentHold; sent != nil && sent.Mode != modeRelinquish && (req.StoredHold != nil || sent.Failed != "") {
		return sent
	}
	fieldowner.RemoveManager(req.New, FieldManager)
	return nil
}

// holdAfterUserUpdate returns the hold state after an update by anyone but Slipway.
// That is the stored hold state, a new one if the update starts a release, or nil.
func (a *Admission) holdAfterUserUpdate(ctx context.Context, req request) (*HoldState, error) {
	oldTemplate, err := RawTemplate(req.raw.OldObject.Raw)
	if err != nil {
		return nil, err
	}
	if err := req.refuseChangeOfUnknownFieldsOnly(oldTemplate); err != nil {
		return nil, err
	}
	if req.driver.Traits(req.New).Recreates && !req.driver.Traits(req.Old).Recreates {
		// Refuse a switch to the Recreate strategy if the workload's Rollout or Application would run old and new pods at the same time.
		if _, err := a.findCompatibleOwner(ctx, req); err != nil {
			return nil, err
		}
	}

	hold := req.StoredHold
	switch {
	case hold != nil:
		req.resetIfReleaseRestarts(hold)
	case a.startsRelease(req):
		hold, err = a.newHoldState(ctx, req, oldTemplate)
		if err != nil {
			return nil, err
		}
	}

	if hold != nil && req.setsAnnotation(SkipAnnotation) {
		hold.SkippedBy = req.raw.UserInfo.Username
		hold.setDefersTemplate(hold.DefersTemplate && !hold.isRestoring())
	}
	return hold, nil
}

// refuseChangeOfUnknownFieldsOnly returns an error if a managed workload's template changes only in fields that this build's Go types
// do not have. The two templates would have the same TemplateDigest, so the change could not be held.
func (r request) refuseChangeOfUnknownFieldsOnly(oldTemplate json.RawMessage) error {
	newTemplate, err := RawTemplate(r.raw.Object.Raw)
	if err != nil || !IsManaged(r.Old) || r.StoredHold != nil && r.StoredHold.DefersTemplate {
		return err
	}
	knownFieldsEqual := MustJSON(r.driver.Template(r.Old)) == MustJSON(r.driver.Template(r.New))
	if knownFieldsEqual && !jsonpatch.Equal(oldTemplate, newTemplate) {
		return errors.New("spec.template: only fields that are newer than this Slipway changed, " +
			"so it cannot tell the two revisions apart: change a pod annotation as well, or upgrade Slipway")
	}
	return nil
}

// resetIfReleaseRestarts resets MaxUpdated and SkippedBy if an update of a held workload changes the template or the rollout-id.
// Both fields were set for the previous release, and must not carry over. A new rollout-id also gives the hold a new ID.
func (r request) resetIfReleaseRestarts(hold *HoldState) {
	templateChanged := r.changesTemplate()
	triggered := r.setsAnnotation(rolloutIDAnnotation)
	if !templateChanged && !triggered {
		return
	}

	hold.MaxUpdated = hold.MaxUpdated.afterTemplateChange(hold.IsStable(r.driver.Template(r.New)))
	// An abort defers only the template that was aborted.
	hold.DefersTemplate = hold.DefersTemplate && (hold.isRestoring() || !templateChanged)
	hold.SkippedBy = ""
	hold.SameTemplate = hold.SameTemplate && !templateChanged
	if triggered {
		hold.ID = newHoldID(r.Old)
		hold.Checkpoint.Step = 0
	}
}

// startsRelease reports whether an update of a workload that is not held starts a release, if a Rollout or Application owns it.
func (a *Admission) startsRelease(req request) bool {
	forApplication := a.findApplication(req) != nil
	switch {
	case !req.driver.CanHold(req.Old, req.New, !forApplication), IsHeldByKruise(req.Old):
		return false
	case req.setsAnnotation(rolloutIDAnnotation):
		return true
	case req.New.GetAnnotations()[rolloutIDAnnotation] != "" && !forApplication:
		// While a Rollout's workload has a rollout-id, only a change of that annotation starts a release.
		return false
	default:
		return req.changesTemplate() || req.driver.IsResume(req.Old, req.New)
	}
}

// setsAnnotation reports whether the write gives an annotation a new value that is not empty.
func (r request) setsAnnotation(key string) bool {
	value := r.New.GetAnnotations()[key]
	return value != "" && value != r.Old.GetAnnotations()[key]
}

// newHoldState returns the hold state of a release that starts. It returns nil if no Rollout or Application
// owns the workload, or if the new template is the stable one.
func (a *Admission) newHoldState(ctx context.Context, req request, oldTemplate json.RawMessage) (*HoldState, error) {
	owner, err := a.findCompatibleOwner(ctx, req)
	if err != nil || owner == nil {
		return nil, err
	}

	stableHash, stableTemplate, err := req.driver.FindStableRevision(ctx, a.Live, req.Old)
	if err != nil {
		return nil, fmt.Errorf("cannot find the stable revision, so try again: %w", err)
	}
	releasesStableTemplate := SameTemplate(stableTemplate, req.driver.Template(req.New))
	if releasesStableTemplate && !req.setsAnnotation(rolloutIDAnnotation) {
		return nil, nil
	}

	// The request's JSON is preferred, because it has the fields that are newer than this build's Go types.
	stableJSON := oldTemplate
	if !SameTemplate(stableTemplate, req.driver.Template(req.Old)) {
		stableJSON = json.RawMessage(MustJSON(WithoutHashLabel(stableTemplate)))
	}
	stable, err := NewStableRevision(stableHash, stableJSON)
	if err != nil {
		return nil, fmt.Errorf("the running %w", err)
	}

	hold := &HoldState{
		Version:      holdStateVersion,
		ID:           newHoldID(req.Old),
		Owner:        owner.Owner,
		Style:        owner.Style,
		Mode:         release.HoldMoving,
		SameTemplate: releasesStableTemplate,
		Stable:       stable,
	}
	if !hold.IsForApplication() {
		hold.Checkpoint.MaxReplicas = req.driver.Replicas(req.Old)
	}
	return hold, nil
}
