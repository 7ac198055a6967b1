package webhook

import (
	"context"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/authz"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// AuditMutator records which user changed the spec of a Rollout or a TrafficRouting, and which user approved, aborted or retried.
// It also undoes a user's changes to those records and to the status fields that only the controller may write.
// The webhook's match conditions exclude Slipway's own writes.
type AuditMutator struct{}

// auditedObject is the part of a Rollout or a TrafficRouting that the mutator reads, with the spec left unparsed.
type auditedObject struct {
	authz.RawObject
	Status v1beta1.RolloutStatus `json:"status,omitzero"`
}

// Handle implements admission.Handler.
func (AuditMutator) Handle(_ context.Context, req admission.Request) admission.Response {
	return authz.Mutate(req, func(old, obj *auditedObject) admission.Response {
		if req.SubResource == "status" {
			auditStatus(&old.Status, &obj.Status, req.UserInfo.Username)
		} else {
			auditMetadata(&old.RawObject, &obj.RawObject, req.UserInfo)
		}
		return admission.Allowed("")
	})
}

// auditStatus undoes a user's changes to the status fields that only the controller may write.
// It sets status.requestedBy to the user if the write is an approval or a jump to another step.
func auditStatus(old, status *v1beta1.RolloutStatus, user string) {
	status.Release = old.Release
	status.Analysis = old.Analysis
	status.Decisions = old.Decisions
	status.NeverReady = old.NeverReady
	status.Revisions, status.WorkloadUID = old.Revisions, old.WorkloadUID
	status.Restart, status.PendingWrite = old.Restart, old.PendingWrite
	status.RequestedBy = old.RequestedBy

	before, after := old.Progress(), status.Progress()
	if before == nil || after == nil {
		return
	}
	if before.CurrentStepState != after.CurrentStepState || before.NextStepIndex != after.NextStepIndex {
		status.RequestedBy = user
	}
}

func auditMetadata(old, obj *authz.RawObject, user authenticationv1.UserInfo) {
	givesCommand := slices.ContainsFunc(rolloutapi.CommandAnnotations, func(key string) bool {
		return obj.Annotations[key] != "" && obj.Annotations[key] != old.Annotations[key]
	})
	obj.SetProtectedAnnotation(old, authz.AuthorAnnotation, authz.EncodeAuthor(user), obj.HasNewSpec(old))
	obj.SetProtectedAnnotation(old, v1beta1.CommandUserAnnotation, user.Username, givesCommand)
}
