package manager

import (
	"context"
	"maps"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-dev/slipway/internal/manager/registration"
	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/kinds"
)

// holdPath is the URL path of workload.Admission, the webhook that holds workloads. Both Rollouts and Applications need that webhook.
// The rollouts module sets it up if that module runs, and otherwise the applications module does.
const holdPath = "/hold"

func (r *registrar) addHoldRegistrations(set *registration.Set, registry kinds.Registry) {
	set.Policies = append(set.Policies, kinds.AdmissionPolicies()...)
	set.Mutating = append(set.Mutating, registry.Webhooks(r.clientConfig(holdPath))...)
}

// setupHold serves the workload.Admission webhook, and adds the cache indexes that the workload drivers need.
// The caller sets the fields of hold that depend on its module, and setupHold sets the others.
func (r *registrar) setupHold(ctx context.Context, mgr ctrl.Manager, webhooks *http.ServeMux, hold workload.Admission) error {
	hold.Username, hold.Live, hold.ApplicationsEnabled = r.username, r.client, isRunning[applicationsModule](r)
	webhooks.Handle(holdPath, &admission.Webhook{Handler: &hold})
	return kinds.Index(ctx, mgr.GetFieldIndexer())
}

// probeHold checks that the API server reaches workload.Admission, by creating a Deployment with the ManagedLabel in a dry run.
// No Rollout or Application manages that Deployment, so the webhook removes the label.
func (r *registrar) probeHold(ctx context.Context) error {
	labels := map[string]string{workload.ManagedLabel: "true"}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "slipway-probe", Labels: maps.Clone(labels)},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
			},
		},
	}

	switch err := r.client.Create(ctx, deployment, client.DryRunAll); {
	case isForeignDenial(err):
		// The cluster's own rules for Deployments may refuse the probe. That does not mean that Slipway's webhook is unreachable.
		return nil
	case err != nil:
		return err
	case workload.IsManaged(deployment):
		return errMutatorNotCalled
	default:
		return nil
	}
}

// isForeignDenial reports whether a request was refused by an admission webhook or policy that is not Slipway's.
func isForeignDenial(err error) bool {
	if err == nil || strings.Contains(err.Error(), "slipway.dev") {
		return false
	}
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
}
