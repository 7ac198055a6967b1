package workload

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
)

// holdAfterCreate returns the hold state for a workload that is created as a copy of a workload that a Rollout holds, as in a restore
// from a backup. It returns nil for any other workload, and for a copy that has no stable revision to return to.
func holdAfterCreate(req request) *HoldState {
	hold := req.SentHold
	if hold == nil || hold.IsForApplication() {
		return nil
	}
	stable, err := hold.Stable.Template()
	if err != nil || SameTemplate(stable, req.driver.Template(req.New)) {
		return nil
	}
	// If the selector does not match the stable pods, this is not a restore. A user has made a new workload from an exported manifest.
	selector, err := metav1.LabelSelectorAsSelector(req.driver.Selector(req.New))
	if err != nil || !selector.Matches(labels.Set(stable.Labels)) {
		return nil
	}

	hold.Mode, hold.Surplus = release.HoldMoving, 0
	hold.Step = Step{}
	hold.MaxUpdated = MaxUpdated{}
	_, hold.DefersTemplate = req.driver.(TemplateDeferrer)
	// The backup may be from the moment after a new template arrived. That template must not be deferred as if it were the aborted one.
	if hold.DefersTemplate && hold.Failed != TemplateDigest(req.driver.Template(req.New)) {
		hold.Failed = ""
	}
	return hold
}

// IsRestored reports whether obj was restored from a backup in mid-release: its Rollout's hold began on an object with another UID.
func (h *HoldState) IsRestored(obj client.Object) bool {
	return !h.IsForApplication() && !strings.HasPrefix(h.ID, holdIDPrefix(obj))
}

// HasDeferredTemplate reports whether a workload's spec has the stable template, and an annotation has the user's.
func HasDeferredTemplate(obj client.Object) bool {
	return obj.GetAnnotations()[deferredTemplateAnnotation] != "" && IsHeld(obj)
}

// IsRestoring reports whether a restored workload has yet to start on the stable template, and to get the user's template back.
// It is false for an aborted release, whose Rollout decides when the template comes back.
func IsRestoring(obj client.Object) bool {
	hold, _ := ReadHoldState(obj) // The owner's reconciler reports an unreadable hold state.
	return hold != nil && hold.isRestoring()
}
