package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RevisionState says whether a revision that has been stable is still considered good.
type RevisionState string

// The values of Revision.State.
const (
	// RevisionGood means that the revision is stable now, or was replaced by a newer revision.
	RevisionGood RevisionState = "Good"
	// RevisionReverted means that a user left the revision by applying the template of an earlier one.
	RevisionReverted RevisionState = "Reverted"
	// RevisionFailed means that a rollback took the revision back, or that a later release of the same template was aborted.
	RevisionFailed RevisionState = "Failed"
)

// Revision describes a pod template that has been the workload's stable revision.
type Revision struct {
	// revision is a hash of the pod template.
	Revision string `json:"revision"`

	// state is Good, Reverted (a user left the revision by applying an earlier template) or Failed (it was rolled back or aborted).
	State RevisionState `json:"state"`

	// podTemplateHash is the value of the revision label (pod-template-hash or controller-revision-hash) on the revision's pods.
	PodTemplateHash string `json:"podTemplateHash"`

	// images lists the images of the template's containers.
	Images []string `json:"images,omitempty"`

	// history is the name of the RolloutHistory of the release that made the revision stable, if there was such a release.
	HistoryName string `json:"history,omitempty"`

	// stableUntil is when another revision took over. It is unset for the revision that is stable now.
	StableUntil *metav1.Time `json:"stableUntil,omitempty"`

	// config lists the ConfigMaps and Secrets that the template refers to.
	Config []ConfigReference `json:"config,omitempty"`
}

// ConfigReference names a ConfigMap or a Secret that a pod template refers to.
type ConfigReference struct {
	// kind is ConfigMap or Secret.
	Kind string `json:"kind"`

	// name is the name of the object, which is in the Rollout's namespace.
	Name string `json:"name"`

	// optional is true if the pods can start without the object.
	Optional bool `json:"optional,omitempty"`

	// digest is a hash of the data that a ConfigMap had when the revision was released. A Secret has none.
	Digest string `json:"digest,omitempty"`
}

// PendingWrite describes a change of the workload's pod template that Slipway's admission webhook has allowed,
// and that the controller has not seen yet.
type PendingWrite struct {
	// resourceVersion is the workload's metadata.resourceVersion before the change.
	ResourceVersion string `json:"resourceVersion"`

	// time is when the webhook allowed the change.
	Time metav1.Time `json:"time"`
}

// RestartStatus reports the progress of the current or last restart of the workload's pods.
type RestartStatus struct {
	// request is the value of the annotation slipway.dev/restart that asked for the restart.
	Request string `json:"request"`

	// createdUntil is the creation time of the newest pod when the restart began. Pods that were created later are not replaced.
	CreatedUntil metav1.Time `json:"createdUntil,omitempty,omitzero"`

	// remaining is how many pods have yet to be replaced.
	Remaining int32 `json:"remaining,omitempty"`

	// skipped says how many pods cannot be replaced with pods of the same revision, and why. The restart leaves those pods alone.
	Skipped string `json:"skipped,omitempty"`

	// outcome is empty while the restart is running, and then Completed or Cancelled.
	Outcome string `json:"outcome,omitempty"`
}

// The values of RestartStatus.Outcome.
const (
	RestartCompleted = "Completed"
	RestartCancelled = "Cancelled"
)
