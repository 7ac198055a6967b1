package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
)

// HistoryCompleted is the phase of a RolloutHistory whose release has ended.
const HistoryCompleted = "completed"

// OutcomeFailed is the outcome of a release that had succeeded, and that a rollback has taken back.
const OutcomeFailed = "Failed"

// RolloutHistory records one release or rollback of a Rollout.
// Slipway creates the object when the release starts, and fills it in when the release ends.
// Afterwards, only a rollback that takes the release back changes the object.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type RolloutHistory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec has copies of the Rollout, the workload, the Service and the routes, as they were at the end of the release.
	Spec RolloutHistorySpec `json:"spec,omitempty"`

	// status reports how the release ended, which pods it created and which commands users gave.
	Status RolloutHistoryStatus `json:"status,omitempty,omitzero"`
}

// RolloutHistoryList is a list of RolloutHistories.
//
// +kubebuilder:object:root=true
type RolloutHistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutHistory `json:"items"`
}

// RolloutHistorySpec has copies of the objects that took part in a release.
type RolloutHistorySpec struct {
	// rollout has the name of the Rollout, the name of the release, and the Rollout's spec in the v1alpha1 format.
	Rollout RolloutSnapshot `json:"rollout,omitempty,omitzero"`

	// workload has the kind, the name and the spec of the released workload.
	// The spec is omitted if the outcome is Replaced or if the workload was deleted.
	Workload WorkloadSnapshot `json:"workload,omitempty,omitzero"`

	// service has the name and the spec of the stable Service, without Slipway's changes.
	// It is set only if the Rollout has trafficRoutings.
	Service Snapshot `json:"service,omitempty,omitzero"`

	// trafficRouting has the Ingress and the HTTPRoute, without Slipway's changes. It is set only if the Rollout has trafficRoutings.
	TrafficRouting RouteSnapshots `json:"trafficRouting,omitempty,omitzero"`
}

// Snapshot is a copy of an object's name and spec.
type Snapshot struct {
	// name is the name of the recorded object.
	Name string `json:"name"`

	// data is the spec of the recorded object at the end of the release.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Schemaless
	Data runtime.RawExtension `json:"data,omitempty,omitzero"`
}

// RolloutSnapshot is a copy of a Rollout at the end of a release.
type RolloutSnapshot struct {
	Snapshot `json:",inline"`

	// rolloutID is the name of the release: the value of the workload's label
	// rollouts.kruise.io/rollout-id, or the revision if that label was not set.
	RolloutID string `json:"rolloutID"`
}

// WorkloadSnapshot is a copy of a workload at the end of a release.
type WorkloadSnapshot struct {
	Snapshot `json:",inline"`

	// apiVersion is the API group and version of the workload, such as apps/v1.
	APIVersion string `json:"apiVersion,omitempty"`

	// kind is the kind of the workload, such as Deployment.
	Kind string `json:"kind,omitempty"`
}

// RouteSnapshots has copies of the routes at the end of a release.
type RouteSnapshots struct {
	// ingress has the name and the spec of the Ingress that the Rollout named, as the user wrote it.
	Ingress *Snapshot `json:"ingress,omitempty"`

	// httpRoute has the name and the spec of the HTTPRoute that the Rollout named, as the user wrote it.
	HTTPRoute *Snapshot `json:"httpRoute,omitempty"`
}

// RolloutHistoryStatus reports the result of a release.
type RolloutHistoryStatus struct {
	// phase is empty while the release is running, and "completed" after the release has ended.
	Phase string `json:"phase,omitempty"`

	// canarySteps lists the pods that each step added and that still existed at the end of the release.
	// Every step has an entry, even a step without pods. At most 5,000 pods are listed in total.
	CanarySteps []StepPods `json:"canarySteps,omitempty"`

	// outcome is how the release ended.
	// It is Succeeded, RolledBack (this object records a rollback), Replaced (a newer revision or a rollback interrupted
	// the release), Left (Slipway returned control to the user before the last step),
	// or Failed (the release had succeeded, and a rollback has taken it back since).
	Outcome string `json:"outcome,omitempty"`

	// author is the user who had most recently changed the Rollout's spec.
	Author string `json:"author,omitempty"`

	// decisions lists the latest 20 commands, such as approve and abort, that users gave during the release.
	Decisions []v1beta1.UserDecision `json:"decisions,omitempty"`

	// analysis has the final results of the metric checks, hooks and pod health checks.
	// It is set only if a ReleasePolicy selected the Rollout.
	Analysis *slipway.Analysis `json:"analysis,omitempty"`

	// endTime is when the release ended.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`\.[0-9]{6}[Z+-]`
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
}

// StepPods lists the pods that one step added and that still existed at the end of the release.
type StepPods struct {
	// canaryStepIndex is the number of the step, from 1.
	CanaryStepIndex int32 `json:"canaryStepIndex,omitempty"`

	// pods lists the pods that the step added and that still existed at the end of the release.
	Pods []Pod `json:"pods,omitempty"`
}

// Pod records the name, the IP address and the node of a pod.
type Pod struct {
	// name is the name of the pod.
	Name string `json:"name,omitempty"`

	// ip is the IP address of the pod.
	IP string `json:"ip,omitempty"`

	// nodeName is the name of the node that the pod ran on.
	NodeName string `json:"nodeName,omitempty"`
}
