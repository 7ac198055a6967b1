package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/versioned"
)

const holdStateVersion = 1

// modeRelinquish is the mode with which a reconciler asks Admission to lift a hold. Admission then removes the hold state,
// so this mode is stored only if the webhook was not called.
const modeRelinquish release.HoldMode = "released"

// HoldState is everything that is needed to continue a hold or to undo it. It is stored in the workload's HoldAnnotation.
//
// The JSON form must not get new fields, because the released version of Slipway drops the fields that it does not know.
// Put new state into an annotation of its own. See "Stored formats" in docs/architecture.md.
type HoldState struct {
	Version int `json:"version"`
	// ID identifies the hold. It starts with a prefix of the UID of the workload on which the hold began.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	// Mode says whether Slipway or the workload's controller scales the pods, and Surplus is the number of pods above spec.replicas.
	// See release.Hold.
	Mode    release.HoldMode `json:"mode"`
	Surplus int32            `json:"surplus,omitempty"`
	// Failed is the revision that was aborted, or that a failed analysis has paused.
	Failed string `json:"failed,omitempty"`
	Step   Step   `json:"step,omitzero"`
	Style  Style  `json:"style,omitempty"`
	// SameTemplate is set if the release was started by a change of the rollout-id annotation, with the pod template unchanged.
	SameTemplate bool `json:"same,omitempty"`
	// SkippedBy is the user who asked for the current template to be released without steps.
	SkippedBy string `json:"skippedBy,omitempty"`
	// KeepHeld stops the orphan controller from lifting the hold. It is set if a deleted Rollout asked for the workload to stay held,
	// and while an Application's rolloutPlan has failed.
	KeepHeld bool `json:"abandoned,omitempty"`

	// MaxUpdated limits the updated pods of a kind that replaces pods one for one, such as a StatefulSet. Deployments do not use it.
	MaxUpdated MaxUpdated `json:"allowance,omitzero"`
	// Fields has the user's values of the fields that the hold replaces. The driver chooses the keys. A new driver saves its settings here.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Deployment and Timing have the values that the user gave a Deployment's fields before the hold replaced them.
	// Timing is empty unless the hold replaces its fields.
	Deployment DeploymentSettings `json:"deployment,omitzero"`
	Timing     DeploymentTiming   `json:"pacing,omitzero"`

	Stable StableRevision `json:"stable"`

	// Checkpoint is not part of the HoldAnnotation's JSON. It is stored in the annotation slipway.dev/checkpoint.
	Checkpoint Checkpoint `json:"-"`
	// DefersTemplate is set while the workload's spec has the stable pod template instead of the user's template. See TemplateDeferrer.
	DefersTemplate bool `json:"-"`
	// deferredTemplate is the value of the deferredTemplateAnnotation, which is stored only while DefersTemplate is set.
	deferredTemplate string

	unknown versioned.UnknownFields
}

// Step describes the current step. Drivers copy it into the annotations that clients of the rollouts.kruise.io API read.
type Step struct {
	// Replicas is the step's field replicas from the Rollout's spec, a number or a percentage.
	Replicas intstr.IntOrString `json:"replicas"`
	// Expected is the number of new pods that the step calls for, and Ready is the number of new pods that are ready.
	Expected int32 `json:"expected,omitempty"`
	Ready    int32 `json:"ready,omitempty"`
}

// DeploymentSettings are the fields of a Deployment's spec that every hold replaces.
type DeploymentSettings struct {
	Paused   bool                      `json:"paused,omitempty"`
	Strategy appsv1.DeploymentStrategy `json:"strategy"`
}

// DeploymentTiming is the fields of a Deployment's spec that a hold replaces only in a blue-green release or at 0 replicas.
type DeploymentTiming struct {
	MinReadySeconds         int32  `json:"minReadySeconds,omitempty"`
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
}

// MaxUpdated is how many pods may run the current template.
type MaxUpdated struct {
	Pods int32 `json:"pods,omitempty"`
	// AtSize is the workload's desired number of replicas at the time when Pods was set.
	AtSize int32 `json:"of,omitempty"`
	// Surge is set if the new pods are added beside the old pods, instead of replacing them.
	Surge bool `json:"beside,omitempty"`
	// PodsToRevert is how many pods had another revision than the stable one when a step-by-step rollback began.
	PodsToRevert int32 `json:"reverting,omitempty"`
}

// PodsAt returns how many pods may be updated in a workload of the given size. The number shrinks in proportion with the workload,
// so that a scale-down does not raise the fraction of new pods before the reconciler has decided again.
func (m MaxUpdated) PodsAt(size int32) int32 {
	if size >= m.AtSize {
		return m.Pods
	}
	return int32(int64(m.Pods) * int64(size) / int64(m.AtSize))
}

// afterTemplateChange returns how many pods may be updated right after the template in a held workload's spec changes.
// toStable says whether the spec now has the stable template.
//
// The result is normally 0, because no step of the new template has been reached. If a blue-green release returns to the stable template,
// the result keeps the surge at the workload's full size. With 0, the workload's controller would delete the surge pods at once,
// while they still get requests.
func (m MaxUpdated) afterTemplateChange(toStable bool) MaxUpdated {
	if m.Surge && toStable {
		return MaxUpdated{Pods: m.AtSize, AtSize: m.AtSize, Surge: true}
	}
	return MaxUpdated{}
}

// IsStable reports whether a template is the hold's stable template.
func (h *HoldState) IsStable(template *corev1.PodTemplateSpec) bool {
	stable, err := h.Stable.Template()
	return err == nil && SameTemplate(stable, template)
}

// IsForApplication reports whether the hold's owner is an Application, as opposed to a Rollout.
func (h *HoldState) IsForApplication() bool { return h.Owner.Kind == ApplicationKind }

// SetHold copies Mode, Surplus, Failed and DefersTemplate from a decision of the release engine.
func (h *HoldState) SetHold(hold release.Hold) {
	h.Mode = hold.Mode
	h.Surplus = hold.Surplus
	h.Failed = hold.Failed
	h.setDefersTemplate(hold.DefersTemplate)
	if hold.Mode == release.HoldLifted {
		h.Mode = modeRelinquish
	}
}

// holdIDPrefix returns the first 8 characters of a workload's UID and a dash. The ID of each hold on that workload starts with them.
func holdIDPrefix(obj client.Object) string { return fmt.Sprintf("%.8s-", obj.GetUID()) }

// newHoldID returns the ID of a hold that begins with the next write of a stored workload.
// It is the same each time that this write is admitted, as it may be by both of a kind's webhooks.
func newHoldID(stored client.Object) string {
	return holdIDPrefix(stored) + stored.GetResourceVersion()
}

// holdStateFields is HoldState without its JSON methods, which would otherwise call themselves.
type holdStateFields HoldState

// UnmarshalJSON decodes the hold state, and remembers any fields that a newer Slipway wrote.
func (h *HoldState) UnmarshalJSON(text []byte) (err error) {
	h.unknown, err = versioned.Decode(text, (*holdStateFields)(h))
	return err
}

// MarshalJSON encodes the hold state, with any fields that a newer Slipway wrote.
func (h HoldState) MarshalJSON() ([]byte, error) {
	return versioned.Encode(holdStateFields(h), h.unknown)
}

// annotations returns the annotations in which the hold state is stored. An empty value means that the annotation must be absent.
func (h *HoldState) annotations() map[string]string {
	annotations := map[string]string{
		HoldAnnotation:             MustJSON(h),
		checkpointAnnotation:       h.Checkpoint.encode(h.ID),
		deferredTemplateAnnotation: "",
	}
	if h.DefersTemplate {
		annotations[deferredTemplateAnnotation] = h.deferredTemplate
	}
	return annotations
}

// DiffersFrom reports whether the hold state differs from the one that is stored on a workload.
func (h *HoldState) DiffersFrom(obj client.Object) bool {
	for key, value := range h.annotations() {
		if value != obj.GetAnnotations()[key] {
			return true
		}
	}
	return false
}

// ReadHoldState returns a workload's hold state, or nil if the workload is not held.
// It returns an error if the hold state is damaged or has a newer version.
func ReadHoldState(obj client.Object) (*HoldState, error) {
	text, held := obj.GetAnnotations()[HoldAnnotation]
	if !held {
		return nil, nil
	}

	var hold HoldState
	err := json.Unmarshal([]byte(text), &hold)
	if err == nil && hold.Version == holdStateVersion {
		hold.Checkpoint = readCheckpoint(obj, hold.ID)
		hold.deferredTemplate = obj.GetAnnotations()[deferredTemplateAnnotation]
		hold.DefersTemplate = hold.deferredTemplate != ""
		return &hold, nil
	}

	if newerErr := RefuseNewerHoldState(obj); newerErr != nil {
		return nil, newerErr
	}
	return nil, &BlockedError{Cause: fmt.Errorf(
		"annotation %s is damaged (%w): remove it, and set spec.strategy and spec.paused as you want them in the same write",
		HoldAnnotation, cmp.Or(err, errors.New("it has no version")))}
}

// RefuseNewerHoldState returns an error if a workload's hold state has a version that is newer than this build knows.
func RefuseNewerHoldState(obj client.Object) error {
	return versioned.RefuseNewer(obj.GetAnnotations(), HoldAnnotation, holdStateVersion)
}

// WriteHoldState replaces the hold state of a workload, or starts the hold of a rollback, and updates obj.
// It returns ErrStale if the stored spec or hold state differs from that of obj.
func WriteHoldState(ctx context.Context, c client.Writer, obj client.Object, hold HoldState) error {
	patch := NewPatch(obj)
	// Admission may have changed the hold state, for example SkippedBy. For most kinds that does not change the generation.
	if IsHeld(obj) {
		patch.requireAnnotation(HoldAnnotation, obj.GetAnnotations()[HoldAnnotation])
	}
	for key, value := range hold.annotations() {
		if value != "" {
			patch.SetAnnotation(key, value)
		} else if obj.GetAnnotations()[key] != "" {
			patch.RemoveAnnotation(key)
		}
	}
	return patch.Send(ctx, c)
}
