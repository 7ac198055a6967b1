package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
)

// Phase is the overall state of a Rollout.
type Phase string

// The values of RolloutStatus.Phase.
const (
	PhaseInitial     Phase = "Initial"
	PhaseHealthy     Phase = "Healthy"
	PhaseProgressing Phase = "Progressing"
	PhaseDisabling   Phase = "Disabling"
	PhaseDisabled    Phase = "Disabled"
	PhaseTerminating Phase = "Terminating"
)

// StepState is the state of the current step of a release.
type StepState string

// The states of a step, in the order in which a step goes through them. StepAborted can follow any other state.
const (
	StepInit            StepState = "BeforeStepUpgrade"
	StepUpgrade         StepState = "StepUpgrade"
	StepTrafficRouting  StepState = "StepTrafficRouting"
	StepMetricsAnalysis StepState = "StepMetricsAnalysis"
	StepPaused          StepState = "StepPaused"
	StepReady           StepState = "StepReady"
	StepCompleted       StepState = "Completed"
	StepAborted         StepState = "Aborted"
)

// ConditionType is the type of a condition in a Rollout's status.
type ConditionType string

// The condition types of a Rollout. Tools that use the kstatus library, such as Flux and Helm, read Reconciling and Stalled.
const (
	ConditionProgressing ConditionType = "Progressing"
	ConditionSucceeded   ConditionType = "Succeeded"
	ConditionTerminating ConditionType = "Terminating"
	ConditionReconciling ConditionType = "Reconciling"
	ConditionStalled     ConditionType = "Stalled"
)

// The values of Condition.Reason.
const (
	ReasonInitializing      = "Initializing"
	ReasonInRolling         = "InRolling"
	ReasonPaused            = "Paused"
	ReasonFinalising        = "Finalising"
	ReasonCancelling        = "Cancelling"
	ReasonCompleted         = "Completed"
	ReasonInTerminating     = "InTerminating"
	ReasonAborted           = "Aborted"
	ReasonDeadlineExceeded  = "ProgressDeadlineExceeded"
	ReasonConfigNotRestored = "ConfigNotRestored"
	ReasonRollbackNeeded    = "RollbackNeeded"
	ReasonInvalid           = "Invalid"
	ReasonReadFailed        = "ReadFailed"
)

// The values of StepStatus.FinalisingStep. Each value names the cleanup that the end of a release is waiting for.
const (
	FinalisingRouteToNew      = "FinalisingStepRouteTrafficToNew"
	FinalisingRouteToStable   = "FinalisingStepRouteTrafficToStable"
	FinalisingRemoveCanary    = "RemoveCanaryService"
	FinalisingRestoreService  = "RestoreStableService"
	FinalisingResumeWorkload  = "ResumeWorkload"
	FinalisingReleaseWorkload = "ReleaseWorkloadControl"
	FinalisingEnd             = "END"
)

// GenerationNotObserved is the observedGeneration of a status that is known to be out of date.
// No object has this generation, so Helm, Flux and Argo CD wait for the next status, whatever its conditions are.
const GenerationNotObserved = -1

// RolloutStatus reports the progress of the current or last release.
type RolloutStatus struct {
	// observedGeneration is the metadata.generation of the Rollout that this status describes.
	// It is -1 while the status is known to be out of date: for a new Rollout, and while pendingWrite is set.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase is the overall state of the Rollout: Initial, Healthy, Progressing, Disabling, Disabled or Terminating.
	// Initial means that the Rollout does not manage a workload yet, Healthy that no release
	// is running, and Progressing that a release is running.
	Phase Phase `json:"phase,omitempty"`

	// message says which step is running and what the step is waiting for.
	Message string `json:"message,omitempty"`

	// currentStepIndex is the number of the current step, from 1.
	// It is a read-only copy of the same field in canaryStatus or blueGreenStatus.
	// +optional
	CurrentStepIndex int32 `json:"currentStepIndex"`

	// currentStepState is the state of the current step, such as StepPaused.
	// It is a read-only copy of the same field in canaryStatus or blueGreenStatus.
	// +optional
	CurrentStepState StepState `json:"currentStepState"`

	// canaryStatus reports the step, the revisions and the pod counts of a Rollout that uses the canary strategy.
	CanaryStatus *CanaryStatus `json:"canaryStatus,omitempty"`

	// blueGreenStatus reports the step, the revisions and the pod counts of a Rollout that uses the blueGreen strategy.
	BlueGreenStatus *BlueGreenStatus `json:"blueGreenStatus,omitempty"`

	// conditions are the Rollout's conditions, of the types Progressing, Succeeded, Terminating, Reconciling and Stalled.
	Conditions []Condition `json:"conditions,omitempty"`

	// decisions lists the commands, such as approve and abort, that users gave during the current or last release.
	// Only the latest 20 are kept.
	Decisions []UserDecision `json:"decisions,omitempty"`

	// requestedBy is the user who wrote an approval or a jump to this status, until the controller has processed that request.
	// Slipway's admission webhook sets the value.
	RequestedBy string `json:"requestedBy,omitempty"`

	// analysis has the results of the metric checks, hooks and pod health checks for the current or last release.
	// It is set only if a ReleasePolicy selects the Rollout. Only Slipway writes this field.
	Analysis *slipway.Analysis `json:"analysis,omitempty"`

	// neverReady is set while a newly created workload has never had a ready pod.
	// Such a workload has no working revision to protect, so a fix can be released without steps. Only Slipway writes this field.
	NeverReady *NeverReady `json:"neverReady,omitempty"`

	// revisions lists up to 11 revisions that have been stable, the latest first. A rollback returns to one of them.
	// Only Slipway writes this field.
	Revisions []Revision `json:"revisions,omitempty"`

	// workloadUID is the metadata.uid of the workload that revisions describes. Only Slipway writes this field.
	WorkloadUID types.UID `json:"workloadUID,omitempty"`

	// rollbackRefusal says why Slipway refused the latest request for a rollback.
	// It is cleared when a rollback is accepted or a release starts.
	RollbackRefusal string `json:"rollbackRefusal,omitempty"`

	// restart reports the progress of the current or last restart of the workload's pods. Only Slipway writes this field.
	Restart *RestartStatus `json:"restart,omitempty"`

	// pendingWrite is set from the moment that the workload's pod template is about to change until this status describes the change.
	// Only Slipway writes this field.
	PendingWrite *PendingWrite `json:"pendingWrite,omitempty"`

	// release is the state that the controller stores in order to continue the release after a restart. Only Slipway writes this field.
	Release *ReleaseRecord `json:"release,omitempty"`
}

// NeverReady describes a workload that has not had a ready pod since it was created.
type NeverReady struct {
	// brokenAfter is the time after which Slipway considers the workload's first revision
	// broken, and releases a template change without steps. It is unset until the workload has at least one replica.
	BrokenAfter *metav1.Time `json:"brokenAfter,omitempty"`
}

// UserDecision records one command that a user gave during a release.
type UserDecision struct {
	// action is the command that the user gave: Approve, Jump, Abort, Rollback, Retry, Overrule or Skip.
	Action string `json:"action"`

	// user is the name of the user who gave the command, as authenticated by the API server.
	// It is empty if Slipway was not running when the command was given.
	User string `json:"user,omitempty"`

	// step is the number of the step, from 1, that the release was at when the command took effect.
	Step int32 `json:"step"`

	// time is when the command took effect.
	Time metav1.Time `json:"time"`
}

// Progress returns a copy of CanaryStatus, or of BlueGreenStatus converted to a CanaryStatus, so that callers can treat both alike.
// The result is nil if neither field is set.
func (s *RolloutStatus) Progress() *CanaryStatus {
	if s.CanaryStatus != nil || s.BlueGreenStatus == nil {
		return s.CanaryStatus.DeepCopy()
	}
	return &CanaryStatus{
		StepStatus:          s.BlueGreenStatus.StepStatus,
		CanaryRevision:      s.BlueGreenStatus.UpdatedRevision,
		CanaryReplicas:      s.BlueGreenStatus.UpdatedReplicas,
		CanaryReadyReplicas: s.BlueGreenStatus.UpdatedReadyReplicas,
	}
}

// SetProgress stores progress in BlueGreenStatus if blueGreen is true, and otherwise in CanaryStatus. The other field is cleared.
func (s *RolloutStatus) SetProgress(progress *CanaryStatus, blueGreen bool) {
	if !blueGreen {
		s.CanaryStatus = progress
		s.BlueGreenStatus = nil
		return
	}
	s.CanaryStatus = nil
	s.BlueGreenStatus = &BlueGreenStatus{
		StepStatus:           progress.StepStatus,
		UpdatedRevision:      progress.CanaryRevision,
		UpdatedReplicas:      progress.CanaryReplicas,
		UpdatedReadyReplicas: progress.CanaryReadyReplicas,
	}
}

// StepStatus has the fields that CanaryStatus and BlueGreenStatus have in common.
type StepStatus struct {
	// currentStepIndex is the number of the current step, from 1. Between releases, it is the number of the last step.
	// +optional
	CurrentStepIndex int32 `json:"currentStepIndex"`

	// nextStepIndex is the number of the next step, or -1 during the last step.
	// To jump to a different step, write that step's number here through the status subresource.
	NextStepIndex int32 `json:"nextStepIndex"`

	// currentStepState is the state of the current step: BeforeStepUpgrade, StepUpgrade, StepTrafficRouting,
	// StepMetricsAnalysis, StepPaused, StepReady, Completed or Aborted.
	// To approve a paused step, change StepPaused to StepReady through the status subresource.
	CurrentStepState StepState `json:"currentStepState"`

	// finalisingStep names the cleanup that the end of the release is waiting for, such as RemoveCanaryService.
	// It is empty while steps are running, and END after the release has ended.
	FinalisingStep string `json:"finalisingStep"`

	// stableRevision is the value of the revision label (pod-template-hash or controller-revision-hash) on the old pods.
	StableRevision string `json:"stableRevision,omitempty"`

	// podTemplateHash is the value of the revision label (pod-template-hash or controller-revision-hash) on the new pods.
	PodTemplateHash string `json:"podTemplateHash"`

	// observedWorkloadGeneration is the metadata.generation of the workload that this status describes.
	ObservedWorkloadGeneration int64 `json:"observedWorkloadGeneration,omitempty"`

	// observedRolloutID is the name of the release: the value of the workload's label
	// rollouts.kruise.io/rollout-id, or the revision if that label is not set.
	ObservedRolloutID string `json:"observedRolloutID,omitempty"`

	// rolloutHash is a hash of the Rollout's steps. Changing a step's pause or the failureThreshold does not change the hash.
	RolloutHash string `json:"rolloutHash,omitempty"`

	// message says which step is running and what the step is waiting for. It is the same text as status.message.
	Message string `json:"message,omitempty"`

	// lastUpdateTime is when the state of the current step last changed.
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
}

// CanaryStatus reports the progress of a Rollout that uses the canary strategy.
type CanaryStatus struct {
	StepStatus `json:",inline"`

	// canaryRevision is the revision being released, which is a hash of the workload's pod template.
	CanaryRevision string `json:"canaryRevision"`

	// canaryReplicas is the number of pods that run the new revision.
	CanaryReplicas int32 `json:"canaryReplicas"`

	// canaryReadyReplicas is the number of ready pods that run the new revision.
	CanaryReadyReplicas int32 `json:"canaryReadyReplicas"`
}

// BlueGreenStatus reports the progress of a Rollout that uses the blueGreen strategy.
type BlueGreenStatus struct {
	StepStatus `json:",inline"`

	// updatedRevision is the revision being released, which is a hash of the workload's pod template.
	UpdatedRevision string `json:"updatedRevision"`

	// updatedReplicas is the number of pods that run the new revision.
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// updatedReadyReplicas is the number of ready pods that run the new revision.
	UpdatedReadyReplicas int32 `json:"updatedReadyReplicas"`
}

// Condition describes one aspect of a Rollout's state.
type Condition struct {
	// type is the type of the condition: Progressing, Succeeded, Terminating, Reconciling or Stalled.
	Type ConditionType `json:"type"`

	// status is True if the condition applies, and False if it does not.
	Status corev1.ConditionStatus `json:"status"`

	// reason is a one-word, machine-readable cause of the condition's status, such as ProgressDeadlineExceeded.
	Reason string `json:"reason"`

	// message is a human-readable explanation of the condition's status.
	Message string `json:"message"`

	// lastUpdateTime is when the condition's status, reason or message last changed.
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty,omitzero"`

	// lastTransitionTime is when the condition's status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
}

// Condition returns the condition of the given type, or nil if the status has no such condition.
func (s *RolloutStatus) Condition(t ConditionType) *Condition {
	for i := range s.Conditions {
		if s.Conditions[i].Type == t {
			return &s.Conditions[i]
		}
	}
	return nil
}

// IsConditionTrue reports whether the condition of the given type exists and has the status True.
func (s *RolloutStatus) IsConditionTrue(t ConditionType) bool {
	c := s.Condition(t)
	return c != nil && c.Status == corev1.ConditionTrue
}
