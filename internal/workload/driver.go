// Package workload is how Slipway holds, observes and changes users' workloads, whatever their kind.
//
// To hold a workload is to keep its controller from rolling out a change of the pod template. Slipway changes the user's fields only in
// mutating admission, because admission takes no field ownership from Helm or Flux. A reconciler writes only the HoldState annotation,
// and Admission derives the workload's settings from that annotation.
//
// Start with Driver, the interface that each kind implements, and then read HoldState and Admission. The drivers are in the
// subpackages deployment and partitioned, and the subpackage kinds lists them.
package workload

import (
	"context"
	"encoding/json"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Driver is everything that Slipway knows about one API version of one kind of workload. A Driver has no state, and is called
// concurrently. Each workload that is passed to a Driver has the Go type that New returns.
//
// A Driver may also implement the optional interfaces Warner, TemplateDeferrer, CanaryDeleter, Indexer, StatusAdmitter and ChildAdmitter.
type Driver interface {
	// Kind returns the group, version and kind of the workloads.
	Kind() schema.GroupVersionKind
	// New returns an empty object of the kind, either typed or unstructured.
	New() client.Object
	// WorkloadType returns the kind's value of TypeLabel, such as "deployment".
	WorkloadType() string
	// Capabilities says what every workload of the kind can do.
	Capabilities() Capabilities
	// Traits says what one workload can do, given the settings that its user wrote.
	Traits(obj client.Object) Traits

	// Template returns a workload's pod template. The result is never nil, even for an empty object, and must not be modified.
	Template(obj client.Object) *corev1.PodTemplateSpec
	// Selector returns the label selector of a workload's pods.
	Selector(obj client.Object) *metav1.LabelSelector
	// Replicas returns a workload's desired number of pods.
	Replicas(obj client.Object) int32
	// StepReplicas resolves a step's replicas, a number or a percentage, to a number of pods for a workload of the given size.
	StepReplicas(style Style, replicas intstr.IntOrString, size int32) int32

	// Children returns an empty object of each kind through which a workload owns its pods, such as a ReplicaSet. Controllers watch
	// these kinds. The result is nil if the workload owns its pods directly.
	Children() []client.Object
	// ParentName returns the name of the workload that owns a child object, such as a ReplicaSet. It returns "" if no workload of
	// this driver's kind owns the object.
	ParentName(child client.Object) string

	// Observe reads the current state of a workload and of its ReplicaSets or pods. It writes nothing and does not modify obj.
	// It returns a *BlockedError if the user must change the workload before Slipway can release it.
	Observe(ctx context.Context, c Clients, obj client.Object, options ObserveOptions) (Observation, error)
	// TemplateOfRevision returns the pod template of the revision whose pods have the given hash label.
	// It returns nil if the workload's history does not have that revision.
	TemplateOfRevision(ctx context.Context, live client.Reader, obj client.Object, hash string) (json.RawMessage, error)

	Holder
}

// Holder is the part of a Driver that Admission calls to put a hold on a workload and to lift it.
//
// Admission handles each write to a held workload in three steps. StripHold turns the incoming object into the object that the user
// means. Admission then decides whether the hold continues. If so, ValidateUserSettings checks the user's settings, and ApplyHold
// replaces them again. Lifting a hold is therefore StripHold without ApplyHold.
type Holder interface {
	// AdmissionConfig says which requests the API server must send to Admission.
	AdmissionConfig() AdmissionConfig

	// CanHold reports whether a hold can stop the workload's controller from rolling out an update from old to obj.
	// It is false for a workload with 0 replicas, unless evenAtZero is set and the hold would still work after a later scale-up.
	CanHold(old, obj client.Object, evenAtZero bool) bool
	// IsResume reports whether an update ends the user's own pause. Such an update starts a release, because the template may have
	// changed during the pause. IsResume must agree with AdmissionConfig.IsResume.
	IsResume(old, obj client.Object) bool
	// FindStableRevision returns the hash label and the template of the revision that is serving before an update starts a hold.
	// That template is not old's template if a rolling update is unfinished or paused.
	FindStableRevision(ctx context.Context, live client.Reader, old client.Object) (string, *corev1.PodTemplateSpec, error)

	// StripHold replaces the hold's settings in w.New with the user's. At least one of w.StoredHold and w.SentHold is set.
	//
	// A client that reads, modifies and writes the workload sends the hold's own values back. StripHold must replace those
	// values with the user's saved ones, and keep the values that the user really changed: see Write.Apply. It must also remove
	// any label or annotation that ApplyHold added, except for HoldAnnotations, which the caller removes.
	StripHold(w Write)
	// ValidateUserSettings checks the settings that ApplyHold is about to replace. The API server validates only the hold's settings,
	// so it would refuse an invalid value of the user's only when the hold is lifted.
	ValidateUserSettings(obj client.Object, hold *HoldState) error
	// ApplyHold saves the user's settings of obj in hold, and then gives obj the settings that hold calls for. The caller stores hold
	// in obj's annotations. ApplyHold should pass the replaced fields to fieldowner.RemoveUpdateOwnership,
	// so that the user's next apply has no conflict.
	ApplyHold(obj client.Object, hold *HoldState)
}

// Warner is a Driver that warns the user about updates that the kind's hold cannot fully hold back.
type Warner interface {
	// Warnings returns the admission warnings for an update that changes the template of a held workload.
	Warnings(old, obj client.Object) []string
}

// TemplateDeferrer is a Driver whose workloads sometimes need the stable template in their spec in order to create stable pods.
// While HoldState.DefersTemplate is set, Admission saves the user's template in an annotation, and gives the workload the stable template.
//
// There are two such cases. A workload that a backup tool creates in the middle of a release has no revision history, so it would create
// every pod from the unapproved template. And after an abort, a kind such as a DaemonSet can revert its pods in no other way.
type TemplateDeferrer interface {
	// SetTemplate replaces a workload's pod template in memory.
	SetTemplate(obj client.Object, template json.RawMessage) error
	// FinishDeferral clears the stored HoldState.DefersTemplate once the workload's controller would create no more pods from the user's
	// template than the hold allows. Until then it does nothing.
	// The orphan controller calls it on each change of a workload that is being restored, or that has no owner.
	FinishDeferral(ctx context.Context, c Clients, obj client.Object) error
}

// CanaryDeleter is a Driver that supports StyleCanary, and so creates a second workload.
type CanaryDeleter interface {
	// DeleteCanaries deletes all canary workloads of obj. ReleaseHold calls it, because no manager may be running to clean up.
	DeleteCanaries(ctx context.Context, c client.Writer, obj client.Object) error
}

// Indexer is a Driver that looks objects up in the cache by a field index.
type Indexer interface {
	// AddIndexes adds the indexes to a cache that has not started yet.
	AddIndexes(ctx context.Context, indexer client.FieldIndexer) error
}

// StatusAdmitter is a Driver that must correct what the workload's controller writes to the status of a held workload.
type StatusAdmitter interface {
	// StatusWebhook returns the webhook registration for the kind's status subresource.
	// The caller passes the client config of the Admission handler, which forwards the requests to AdmitStatus.
	StatusWebhook(to admissionv1.WebhookClientConfig) admissionv1.MutatingWebhook
	// AdmitStatus answers a request to update a workload's status.
	AdmitStatus(ctx context.Context, live client.Reader, req admission.Request) admission.Response
}

// ChildAdmitter is a Driver that must correct what the workload's controller writes to a held workload's child objects,
// such as the ReplicaSets of a Deployment.
type ChildAdmitter interface {
	// ChildWebhookPath returns the URL path at which the manager serves ChildHandler. Replicas of different versions share the path
	// during an upgrade, so it must never change.
	ChildWebhookPath() string
	// ChildWebhook returns the webhook registration for the child objects, such as ReplicaSets.
	// The caller passes a client config whose path is ChildWebhookPath.
	ChildWebhook(to admissionv1.WebhookClientConfig) admissionv1.MutatingWebhook
	// ChildHandler returns the handler of ChildWebhook's requests.
	ChildHandler(live client.Reader, routesTraffic RoutesTraffic) admission.Handler
}

// RoutesTraffic reports whether a workload's Rollout routes traffic. Such a Rollout drains pods before it removes them.
type RoutesTraffic func(ctx context.Context, kind schema.GroupKind, workload types.NamespacedName) (bool, error)

// Style says where a release's new pods run: in place of the old pods, beside them, or in a second workload.
type Style string

// The styles of a release. The values are stored in HoldState.
const (
	// StylePartition replaces old pods with new pods within the workload.
	StylePartition Style = ""
	// StyleCanary runs the new pods in a second workload, the canary workload.
	StyleCanary Style = "canary"
	// StyleBlueGreen adds the new pods beside the old pods, within the workload.
	StyleBlueGreen Style = "blueGreen"
)

// Capabilities says what a kind of workload can do.
type Capabilities struct {
	// Styles are the styles in which the kind can be released.
	Styles []Style
	// RollbackInSteps is set if a rollback can follow the Rollout's steps.
	RollbackInSteps bool
	// ReplacesPods is set if the kind replaces its pods one for one, whereas a Deployment resizes ReplicaSets.
	ReplacesPods bool
}

// Supports reports whether the kind can be released in a style.
func (c Capabilities) Supports(style Style) bool { return slices.Contains(c.Styles, style) }

// Traits says what one workload can do, given the settings that its user wrote.
type Traits struct {
	// Recreates is set if the workload must stop all old pods before it starts a new pod.
	Recreates bool
	// ReplacesOnlyPod is set if the workload has one pod, which must stop before its replacement can start.
	ReplacesOnlyPod bool
	// Batchable is set if an Application's rolloutPlan can release the workload: it has spec.replicas, and it can be held.
	Batchable bool
	// Surges is set if the workload can add new pods before it removes old pods.
	Surges bool
	// PicksPods is set if the old pods to remove can be chosen by name.
	PicksPods bool
}

// Clients are the two ways in which a driver reaches the cluster.
type Clients struct {
	// Client reads from a cache that shows the client's own writes.
	client.Client
	// Live reads from the API server.
	Live client.Reader
}
