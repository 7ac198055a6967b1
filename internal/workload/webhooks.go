package workload

import (
	"cmp"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/fieldowner"
)

// AdmissionConfig is a kind's part of the webhooks and policies that Slipway registers. Apart from Resource and WebhookName,
// the fields are CEL expressions over object and oldObject. The API server evaluates them, so they work while no manager runs.
type AdmissionConfig struct {
	// Resource is the kind's plural resource name, or "*" for any resource.
	Resource string
	// WebhookName is the middle of the names of the kind's webhooks, as in managed.NAME.slipway.dev. It must be unique among the drivers.
	WebhookName string
	// Filter is an expression that is true for the objects that the driver handles. It is needed only if Resource is "*".
	Filter string

	// EditsHold is an expression that is true for an update that changes a field which the hold replaces. It is required.
	EditsHold string
	// IsResume is an expression that is true for an update that starts a release by unpausing the workload. It may be empty.
	IsResume string
	// NeedsValidation is an expression that is true for any other update that Admission may refuse, even of a workload that is not held.
	// It may be empty.
	NeedsValidation string

	// HasUnsafeSettings is an expression that is true for an object whose hold settings would harm its pods if it were unpaused,
	// such as a Deployment to which the hold has given the strategy Recreate.
	// The expression can read the stored hold state's JSON as variables.holdState.
	// If the expression is empty, the kind gets no ValidatingAdmissionPolicy.
	HasUnsafeSettings string
	// IsStopped is an expression that is true for an object whose controller does not roll anything out, such as a paused Deployment.
	// It is required if HasUnsafeSettings is set.
	IsStopped string
}

// ManagedSelector returns a selector for the objects that have the ManagedLabel.
func ManagedSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: ManagedLabel, Operator: metav1.LabelSelectorOpExists},
	}}
}

// Webhooks returns the webhook registrations that Admission serves: two for each driver, followed by one for each StatusAdmitter.
func Webhooks(drivers []Driver, to admissionv1.WebhookClientConfig) []admissionv1.MutatingWebhook {
	var webhooks []admissionv1.MutatingWebhook
	for _, driver := range drivers {
		// The fail-open webhook comes first. After its patch, the same request may also match the fail-closed webhook.
		// That is harmless, because admitting a request twice gives the same result.
		webhooks = append(webhooks, failOpenWebhook(driver, to), failClosedWebhook(driver, to))
	}
	for _, driver := range drivers {
		if admitter, ok := driver.(StatusAdmitter); ok {
			webhooks = append(webhooks, admitter.StatusWebhook(to))
		}
	}
	return webhooks
}

const celSameTemplate = "object.spec.?template.orValue({}) == oldObject.spec.?template.orValue({})"

// celMayStartRelease returns an expression that is true for an update that may start a release.
func (c AdmissionConfig) celMayStartRelease() string {
	return CELAnyOf("!("+celSameTemplate+")", c.IsResume, celAnnotationChanged(rolloutIDAnnotation))
}

// celMustBeAdmitted returns an expression that is true for an update of a managed workload that could get past the hold, or damage it,
// if Admission did not see the update. Scaling is not such an update.
func (c AdmissionConfig) celMustBeAdmitted() string {
	touchesHold := CELAnyOf(
		c.EditsHold,
		celAnnotationChanged(SkipAnnotation),
		celAnnotationChanged(checkpointAnnotation),
		celAnnotationChanged(deferredTemplateAnnotation),
		// While the spec has the stable template, an apply of that template is a revert, although it changes nothing in the spec.
		CELAnnotation("oldObject", deferredTemplateAnnotation)+" != ''",
		CELFieldManagerIs(FieldManager),
	)
	return CELAnyOf(
		c.celMayStartRelease(),
		c.NeedsValidation,
		"!"+celIsManaged("object"),
		celAnnotationChanged(HoldAnnotation),
		celIsHeld("oldObject")+" && "+touchesHold,
	)
}

// failClosedWebhook returns the webhook for the few updates of a managed workload that must be refused while no manager runs.
// The write with which ReleaseHold lifts a hold is exempt.
func failClosedWebhook(driver Driver, to admissionv1.WebhookClientConfig) admissionv1.MutatingWebhook {
	keepsUserTemplate := CELAnyOf(celSameTemplate, celAnnotationChanged(deferredTemplateAnnotation))
	removesHold := CELAnnotation("object", HoldAnnotation) + " == ''"
	isEmergency := CELAnyOf(CELFieldManagerIs(fieldowner.EmergencyManager) + " && " + keepsUserTemplate + " && " + removesHold)
	condition := celIsManaged("oldObject") + " && !" + isEmergency + " && " + driver.AdmissionConfig().celMustBeAdmitted()

	webhook := newWebhook(driver, to, "managed", condition, admissionv1.Update)
	webhook.FailurePolicy = new(admissionv1.Fail)
	webhook.TimeoutSeconds = new(int32(10))
	webhook.ObjectSelector = ManagedSelector()
	return webhook
}

// failOpenWebhook returns the webhook for the writes that may go ahead while no manager runs. These are:
//   - the creation of a copy of a held or managed workload;
//   - the updates of a held workload that the fail-closed webhook skips, because a user may apply a value that equals the hold's;
//   - the updates of a workload that lacks the ManagedLabel, because its Rollout may be too new to have added the label.
func failOpenWebhook(driver Driver, to admissionv1.WebhookClientConfig) admissionv1.MutatingWebhook {
	config := driver.AdmissionConfig()
	onCreate := CELAnyOf(celIsHeld("object"), celIsManaged("object"))
	ifManaged := celIsHeld("oldObject") + " && !" + config.celMustBeAdmitted()
	ifUnmanaged := CELAnyOf(config.celMayStartRelease(), celIsHeld("oldObject"), celIsHeld("object"))
	condition := fmt.Sprintf("oldObject == null ? %s : %s ? %s : %s", onCreate, celIsManaged("oldObject"), ifManaged, ifUnmanaged)

	webhook := newWebhook(driver, to, "other", condition, admissionv1.Create, admissionv1.Update)
	webhook.FailurePolicy = new(admissionv1.Ignore)
	webhook.TimeoutSeconds = new(int32(2))
	if config.Filter != "" {
		// The rule matches every resource, so the webhook is limited to the objects that opt in with the TypeLabel.
		webhook.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{TypeLabel: driver.WorkloadType()}}
	}
	return webhook
}

// newWebhook returns a webhook with the fields that both of a kind's webhooks share.
func newWebhook(
	driver Driver, to admissionv1.WebhookClientConfig, namePrefix, condition string, operations ...admissionv1.OperationType,
) admissionv1.MutatingWebhook {
	config := driver.AdmissionConfig()
	return admissionv1.MutatingWebhook{
		Name:                    namePrefix + "." + config.WebhookName + ".slipway.dev",
		ClientConfig:            to,
		Rules:                   []admissionv1.RuleWithOperations{resourceRule(driver, operations...)},
		AdmissionReviewVersions: []string{"v1"},
		// Admission.BeforeHeldUpdate writes to the Rollout's status.
		SideEffects: new(admissionv1.SideEffectClassNoneOnDryRun),
		// Each API version of a kind has its own driver and its own webhooks.
		MatchPolicy: new(admissionv1.Exact),
		// A second call could not tell the settings that the first call applied from the settings in the user's manifest.
		ReinvocationPolicy: new(admissionv1.NeverReinvocationPolicy),
		MatchConditions: []admissionv1.MatchCondition{
			{Name: "not-being-deleted", Expression: "!has(object.metadata.deletionTimestamp)"},
			{Name: "concerns-the-hold", Expression: cmp.Or(config.Filter, "true") + " && (" + condition + ")"},
		},
	}
}

func resourceRule(driver Driver, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: operations,
		Rule: admissionv1.Rule{
			APIGroups:   []string{driver.Kind().Group},
			APIVersions: []string{driver.Kind().Version},
			Resources:   []string{driver.AdmissionConfig().Resource},
		},
	}
}
