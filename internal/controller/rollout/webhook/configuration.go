package webhook

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/authz"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// specChanged is a CEL condition that is true for a create, and for an update of the spec.
const specChanged = "oldObject == null || object.spec != oldObject.spec"

// fieldsChanged returns a CEL condition that is true if an update changes any of the fields with these paths.
func fieldsChanged(paths ...string) string {
	conditions := make([]string, len(paths))
	for i, path := range paths {
		conditions[i] = fmt.Sprintf("object.%s != oldObject.%[1]s", path)
	}
	return strings.Join(conditions, " || ")
}

// annotationsChanged returns a CEL condition that is true if an update changes any of these annotations.
func annotationsChanged(keys ...string) string {
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i] = "metadata.?annotations[?'" + key + "']"
	}
	return fieldsChanged(paths...)
}

// writeRules matches creates and updates of resources. The API server converts a request in another version to this version.
func writeRules(version schema.GroupVersion, resources ...string) []admissionv1.RuleWithOperations {
	return []admissionv1.RuleWithOperations{{
		Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{version.Group}, APIVersions: []string{version.Version}, Resources: resources},
	}}
}

// ValidatingWebhooks returns the webhooks for Validator and for trafficrouting.Validator.
// They match only a create, a change of the spec, or a change of an annotation that configures releases, such as RollbackInBatchAnnotation.
// Other writes therefore succeed while Slipway is down.
func ValidatingWebhooks(rollouts, trafficRoutings admissionv1.WebhookClientConfig) []admissionv1.ValidatingWebhook {
	webhook := func(
		version schema.GroupVersion, resource, condition string, to admissionv1.WebhookClientConfig,
	) admissionv1.ValidatingWebhook {
		return admissionv1.ValidatingWebhook{
			Name:                    resource + ".slipway.dev",
			ClientConfig:            to,
			AdmissionReviewVersions: []string{"v1"},
			Rules:                   writeRules(version, resource),
			FailurePolicy:           new(admissionv1.Fail),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			MatchConditions:         []admissionv1.MatchCondition{{Name: "spec-changed", Expression: condition}},
		}
	}
	settingsChanged := annotationsChanged(v1beta1.RolloutIDAnnotation, v1beta1.RollbackInBatchAnnotation, v1alpha1.TrafficRoutingAnnotation)
	return []admissionv1.ValidatingWebhook{
		webhook(v1beta1.GroupVersion, "rollouts", specChanged+" || "+settingsChanged, rollouts),
		webhook(v1alpha1.GroupVersion, "trafficroutings", specChanged, trafficRoutings),
	}
}

// auditWebhook describes one webhook that calls AuditMutator.
type auditWebhook struct {
	name           string
	rules          []admissionv1.RuleWithOperations
	failurePolicy  admissionv1.FailurePolicyType
	timeoutSeconds int32
	// onStatus and onObject are the CEL conditions for a write of the status subresource, and for any other write.
	onStatus, onObject string
}

// AuditWebhooks returns the webhooks for AuditMutator. managerUsername is the user that Slipway runs as.
//
// The webhook named "orders" has the failurePolicy Ignore, so a user can abort while Slipway is down, although no user name is recorded.
// The others have the failurePolicy Fail, so that nobody can forge a recorded user name or status.release while Slipway is down.
func AuditWebhooks(to admissionv1.WebhookClientConfig, managerUsername string) []admissionv1.MutatingWebhook {
	rolloutRules := writeRules(v1beta1.GroupVersion, "rollouts", "rollouts/status")
	described := []auditWebhook{{
		// This webhook records the author of a TrafficRouting.
		name:           "shared",
		rules:          writeRules(v1alpha1.GroupVersion, "trafficroutings"),
		failurePolicy:  admissionv1.Fail,
		timeoutSeconds: 10,
		onStatus:       "false",
		onObject:       specChanged + " || " + annotationsChanged(authz.AuthorAnnotation),
	}, {
		// This webhook records the author of a Rollout, and protects the fields that only Slipway may write.
		name:           "records",
		rules:          rolloutRules,
		failurePolicy:  admissionv1.Fail,
		timeoutSeconds: 10,
		onStatus: fieldsChanged(
			"?status.?release", "?status.?analysis", "?status.?decisions", "?status.?requestedBy", "?status.?neverReady",
			"?status.?revisions", "?status.?workloadUID", "?status.?restart", "?status.?pendingWrite"),
		onObject: specChanged + " || " + annotationsChanged(authz.AuthorAnnotation, v1beta1.CommandUserAnnotation),
	}, {
		// This webhook records the user who approves a step, jumps to a step, aborts, rolls back, retries or overrules.
		name:           "orders",
		rules:          rolloutRules,
		failurePolicy:  admissionv1.Ignore,
		timeoutSeconds: 2,
		onStatus:       "true",
		onObject:       "oldObject != null && (" + annotationsChanged(rolloutapi.CommandAnnotations...) + ")",
	}}

	const isStatusWrite = "has(request.subResource) && request.subResource == 'status'"
	writtenBySlipway := fmt.Sprintf(
		"request.userInfo.username == %q && has(request.options.fieldManager) && request.options.fieldManager == %q",
		managerUsername, workload.FieldManager)
	var webhooks []admissionv1.MutatingWebhook
	for _, w := range described {
		webhooks = append(webhooks, admissionv1.MutatingWebhook{
			Name:                    w.name + ".rollouts.slipway.dev",
			ClientConfig:            to,
			AdmissionReviewVersions: []string{"v1"},
			Rules:                   w.rules,
			FailurePolicy:           &w.failurePolicy,
			TimeoutSeconds:          &w.timeoutSeconds,
			SideEffects:             new(admissionv1.SideEffectClassNone),
			MatchConditions: []admissionv1.MatchCondition{
				{Name: "not-slipway", Expression: "!(" + writtenBySlipway + ")"},
				{Name: w.name, Expression: isStatusWrite + " ? " + w.onStatus + " : " + w.onObject},
			},
		})
	}
	return webhooks
}
