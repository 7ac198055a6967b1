package workload

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/fieldowner"
)

// deferredTemplateAnnotation has the user's pod template, gzipped and in base64, while the workload's spec has the stable template.
// See TemplateDeferrer.
const deferredTemplateAnnotation = "slipway.dev/deferred-template"

// setDefersTemplate starts or ends the deferral of the user's template. Either changes the template in the workload's spec, so the limit
// on updated pods, which was meant for the other template, is reset.
func (h *HoldState) setDefersTemplate(defers bool) {
	if defers != h.DefersTemplate {
		h.DefersTemplate, h.MaxUpdated = defers, h.MaxUpdated.afterTemplateChange(defers)
	}
}

// isRestoring reports whether the user's template is deferred because of a restore from a backup, and not because it was aborted.
func (h *HoldState) isRestoring() bool {
	return h.DefersTemplate && (h.Failed == "" || h.Checkpoint.Failure != nil)
}

// setDeferredTemplate saves the user's template in the hold state. It is stored for as long as DefersTemplate is set.
func (h *HoldState) setDeferredTemplate(template json.RawMessage) {
	h.deferredTemplate = base64.StdEncoding.EncodeToString(compress(template))
}

// rawDeferredTemplate returns the template that setDeferredTemplate saved.
func (h *HoldState) rawDeferredTemplate() (json.RawMessage, error) {
	compressed, err := base64.StdEncoding.DecodeString(h.deferredTemplate)
	if err != nil {
		return nil, err
	}
	return decompress(compressed)
}

// UserTemplate returns the pod template that the user gave a workload whose spec has the template inSpec. hold may be nil.
// isDeferred is set if the result is a deferred template, and inSpec is the stable template.
func UserTemplate(hold *HoldState, inSpec *corev1.PodTemplateSpec) (template *corev1.PodTemplateSpec, isDeferred bool) {
	if hold == nil || !hold.DefersTemplate {
		return inSpec, false
	}
	// A write that an older Slipway has admitted can leave the annotation in place beside another template. The spec is right then.
	text, err := hold.rawDeferredTemplate()
	if err != nil || !hold.IsStable(inSpec) || json.Unmarshal(text, &template) != nil {
		return inSpec, false
	}
	return template, true
}

// deferTemplate saves the user's template in the hold state, and puts the stable template into the workload's spec.
func deferTemplate(deferrer TemplateDeferrer, obj client.Object, hold *HoldState) error {
	user, err := rawTemplateOf(obj)
	if err != nil {
		return err
	}
	stable, err := hold.Stable.RawTemplate()
	if err != nil {
		return err
	}
	hold.setDeferredTemplate(user)
	fieldowner.RemoveUpdateOwnership(obj, [][]string{{"template"}})
	return deferrer.SetTemplate(obj, stable)
}

// undeferTemplate gives w.New the template that its user means, if the workload's spec had the stable template in place of the user's.
func undeferTemplate(driver Driver, w Write) error {
	deferrer, canDefer := driver.(TemplateDeferrer)
	// A request without the hold annotation replaces the whole object, as kubectl replace does, so its template is the user's.
	if !canDefer || w.SentHold == nil {
		return nil
	}
	hold, shown := w.StoredHold, w.Old
	if hold == nil {
		hold, shown = w.SentHold, w.New
	}
	if _, isDeferred := UserTemplate(hold, driver.Template(shown)); !isDeferred {
		return nil
	}

	user, userErr := hold.rawDeferredTemplate()
	stable, stableErr := rawTemplateOf(shown)
	sent, sentErr := rawTemplateOf(w.New)
	if err := errors.Join(userErr, stableErr, sentErr); err != nil {
		return err
	}
	meant, err := templateWrite{user: user, stable: stable, sent: sent, apply: w.Apply(), fieldManager: w.FieldManager}.userTemplate()
	if err != nil {
		return fmt.Errorf("spec.template: %w", err)
	}
	return deferrer.SetTemplate(w.New, meant)
}

func rawTemplateOf(obj client.Object) (json.RawMessage, error) {
	return RawTemplate([]byte(MustJSON(obj)))
}
