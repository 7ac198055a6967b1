package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-dev/slipway/internal/ownership"
	"github.com/slipway-dev/slipway/internal/traffic/provider"
)

// Admission takes each write of a marked Service or route as its owner's original, and lays the step over it.
type Admission struct {
	// Username is who Slipway is to the API server.
	Username string
	Scripts  Scripts
}

// Handle implements admission.Handler. A route that cannot take its step is stored as written.
// The only write that it refuses is one to an object whose marker a later Slipway wrote.
func (a *Admission) Handle(ctx context.Context, req admission.Request) admission.Response {
	var old, obj unstructured.Unstructured
	var options metav1.UpdateOptions
	err := obj.UnmarshalJSON(req.Object.Raw)
	if req.Operation == admissionv1.Update {
		err = errors.Join(err, old.UnmarshalJSON(req.OldObject.Raw), kjson.Unmarshal(req.Options.Raw, &options))
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}

	if options.FieldManager == ownership.EmergencyManager {
		return admission.Allowed("")
	}
	if err := cmp.Or(RefuseNewerMarker(&old), RefuseNewerMarker(&obj)); err != nil {
		return admission.Denied(err.Error())
	}

	wanted, sent, marked := markerOf(&old), markerOf(&obj), &old
	if req.UserInfo.Username == a.Username && options.FieldManager == ownership.Manager {
		wanted = sent
		if len(wanted.Layers) == 0 {
			ownership.Forget(&obj, ownership.Manager)
		}
	}
	// A copy from another step or from a backup, and the result of an earlier call, are read against the marker that they carry.
	if sent.Laid != nil {
		marked = obj.DeepCopy()
	}
	unlay(&obj, marked)
	followLastApplied(&old, &obj)

	var scripts provider.Scripts
	var warnings []string
	if slices.ContainsFunc(wanted.Layers, func(l layer) bool { return l.Custom }) {
		if scripts, err = a.Scripts(ctx); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	for owner, fault := range lay(ctx, &obj, wanted, scripts) {
		warnings = append(warnings, fmt.Sprintf("%s cannot route its step through this %s: %.500s", owner, obj.GetKind(), fault))
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, []byte(toJSON(obj.Object))).WithWarnings(warnings...)
}

// Webhook returns the registration of an Admission. A route may be of any kind, so only the label narrows it. It fails open.
func Webhook(to registrationv1.WebhookClientConfig) registrationv1.MutatingWebhook {
	marked := func(object string) string {
		return fmt.Sprintf("%s != null && %[1]s.metadata.?annotations[?'%s'].hasValue()", object, MarkerAnnotation)
	}
	return registrationv1.MutatingWebhook{
		Name: "routes.slipway.dev", ClientConfig: to, AdmissionReviewVersions: []string{"v1"},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*"}, Scope: new(registrationv1.NamespacedScope)},
		}},
		ObjectSelector:  &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: RoutedLabel, Operator: metav1.LabelSelectorOpExists}}},
		MatchConditions: []registrationv1.MatchCondition{{Name: "marked", Expression: marked("object") + " || " + marked("oldObject")}},
		FailurePolicy:   new(registrationv1.Ignore), TimeoutSeconds: new(int32(5)), SideEffects: new(registrationv1.SideEffectClassNone),
	}
}
