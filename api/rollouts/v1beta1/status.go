package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	slipway "github.com/slipway-dev/slipway/api/slipway/v1alpha1"
)

// Phase says whether a release is under way.
type Phase string

// The phases of a Rollout.
const (
	PhaseInitial     Phase = "Initial"
	PhaseHealthy     Phase = "Healthy"
	PhaseProgressing Phase = "Progressing"
	PhaseDisabling   Phase = "Disabling"
	PhaseDisabled    Phase = "Disabled"
	PhaseTerminating Phase = "Terminating"
)

// StepState says how far a step has come.
type StepState string

// The states of a step, in their order. StepAborted can follow any of them.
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

// ConditionType names a condition.
type ConditionType string

// The conditions of a Rollout. Reconciling and Stalled are the two that kstatus clients read.
const (
	ConditionProgressing ConditionType = "Progressing"
	ConditionSucceeded   ConditionType = "Succeeded"
	ConditionTerminating ConditionType = "Terminating"
	ConditionReconciling ConditionType = "Reconciling"
	ConditionStalled     ConditionType = "Stalled"
)

// The reasons of conditions.
const (
	ReasonInitializing     = "Initializing"
	ReasonInRolling        = "InRolling"
	ReasonPaused           = "Paused"
	ReasonFinalising       = "Finalising"
	ReasonCancelling       = "Cancelling"
	ReasonCompleted        = "Completed"
	ReasonInTerminating    = "InTerminating"
	ReasonAborted          = "Aborted"
	ReasonDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonRollbackNeeded   = "RollbackNeeded"
	ReasonInvalid          = "Invalid"
	ReasonReadFailed       = "ReadFailed"
)

// The values of finalisingStep.
const (
	FinalisingRouteToNew      = "FinalisingStepRouteTrafficToNew"
	FinalisingRouteToStable   = "FinalisingStepRouteTrafficToStable"
	FinalisingRemoveCanary    = "RemoveCanaryService"
	FinalisingRestoreService  = "RestoreStableService"
	FinalisingResumeWorkload  = "ResumeWorkload"
	FinalisingReleaseWorkload = "ReleaseWorkloadControl"
	FinalisingEnd             = "END"
)

// RolloutStatus tells how far a release has come.
type RolloutStatus struct {
	// ObservedGeneration is the Rollout's generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is Initial (no workload), Healthy (no release), Progressing, Disabling, Disabled or Terminating.
	Phase Phase `json:"phase,omitempty"`
	// Message says which step is running and what it waits for.
	Message string `json:"message,omitempty"`
	// CurrentStepIndex repeats the field of canaryStatus or blueGreenStatus.
	// +optional
	CurrentStepIndex int32 `json:"currentStepIndex"`
	// CurrentStepState repeats the field of canaryStatus or blueGreenStatus.
	// +optional
	CurrentStepState StepState `json:"currentStepState"`
	// CanaryStatus is the progress of a Rollout with the canary strategy.
	CanaryStatus *CanaryStatus `json:"canaryStatus,omitempty"`
	// BlueGreenStatus is the progress of a Rollout with the blueGreen strategy.
	BlueGreenStatus *BlueGreenStatus `json:"blueGreenStatus,omitempty"`
	// Conditions are Progressing, Succeeded, Terminating, Reconciling and Stalled.
	Conditions []Condition `json:"conditions,omitempty"`
	// Decisions are what people asked of the current release, or of the last one: at most the latest 20.
	Decisions []Decision `json:"decisions,omitempty"`
	// RequestedBy is the user who wrote an approval or a jump that has not been acted on yet. Admission writes it.
	RequestedBy string `json:"requestedBy,omitempty"`
	// Analysis is the evidence on the current release, or on the last one, if a ReleasePolicy applies. Do not write it.
	Analysis *slipway.Analysis `json:"analysis,omitempty"`
	// NeverReady is set while no pod of a newly created workload has been ready yet. Do not write it.
	NeverReady *NeverReady `json:"neverReady,omitempty"`
	// Release is the controller's own record of the release. Do not write it.
	Release *ReleaseRecord `json:"release,omitempty"`
}

// NeverReady describes a workload that has not had a ready pod since it was created.
type NeverReady struct {
	// BrokenAfter is when its first revision counts as broken, so that a change is released without steps.
	// It is unset until the workload has replicas.
	BrokenAfter *metav1.Time `json:"brokenAfter,omitempty"`
}

// Decision is one act of a person in a release.
type Decision struct {
	// Action is Approve, Jump, Abort, Retry, Overrule or Skip.
	Action string `json:"action"`
	// User is who asked, as the API server knew them. It is empty if no manager was running then.
	User string `json:"user,omitempty"`
	// Step is where the release stood, from 1.
	Step int32 `json:"step"`
	// Time is when it took effect.
	Time metav1.Time `json:"time"`
}

// Progress returns the status of the style in use, in the form of the canary style's, or nil. It is a copy.
func (s *RolloutStatus) Progress() *CanaryStatus {
	if b := s.BlueGreenStatus; b != nil && s.CanaryStatus == nil {
		return &CanaryStatus{StepStatus: b.StepStatus, CanaryRevision: b.UpdatedRevision, CanaryReplicas: b.UpdatedReplicas, CanaryReadyReplicas: b.UpdatedReadyReplicas}
	}
	return s.CanaryStatus.DeepCopy()
}

// SetProgress stores the status of a style.
func (s *RolloutStatus) SetProgress(p *CanaryStatus, blueGreen bool) {
	s.CanaryStatus, s.BlueGreenStatus = p, nil
	if blueGreen {
		s.CanaryStatus = nil
		s.BlueGreenStatus = &BlueGreenStatus{StepStatus: p.StepStatus, UpdatedRevision: p.CanaryRevision, UpdatedReplicas: p.CanaryReplicas, UpdatedReadyReplicas: p.CanaryReadyReplicas}
	}
}

// StepStatus is the progress that all styles report.
type StepStatus struct {
	// CurrentStepIndex is the step being run, from 1.
	// +optional
	CurrentStepIndex int32 `json:"currentStepIndex"`
	// NextStepIndex is the step that follows, or -1 on the last. Write another step's index to jump there.
	NextStepIndex int32 `json:"nextStepIndex"`
	// CurrentStepState is how far the step has come. Write StepReady over StepPaused to approve it.
	CurrentStepState StepState `json:"currentStepState"`
	// FinalisingStep is the stage of clean-up: empty before it, END after it.
	FinalisingStep string `json:"finalisingStep"`
	// StableRevision is the revision label of the old pods.
	StableRevision string `json:"stableRevision,omitempty"`
	// PodTemplateHash is the revision label of the new pods.
	PodTemplateHash string `json:"podTemplateHash"`
	// ObservedWorkloadGeneration is the workload's generation that this status describes.
	ObservedWorkloadGeneration int64 `json:"observedWorkloadGeneration,omitempty"`
	// ObservedRolloutID names the release: the workload's rollout-id label, or else the revision.
	ObservedRolloutID string `json:"observedRolloutID,omitempty"`
	// RolloutHash identifies the steps, leaving out pauses and failureThreshold.
	RolloutHash string `json:"rolloutHash,omitempty"`
	// Message says what the step waits for.
	Message string `json:"message,omitempty"`
	// LastUpdateTime is when the step last changed its state.
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
}

// CanaryStatus is the progress of a Rollout with the canary strategy.
type CanaryStatus struct {
	StepStatus `json:",inline"`
	// CanaryRevision identifies the template being released.
	CanaryRevision string `json:"canaryRevision"`
	// CanaryReplicas counts the new pods.
	CanaryReplicas int32 `json:"canaryReplicas"`
	// CanaryReadyReplicas counts the new pods that are ready.
	CanaryReadyReplicas int32 `json:"canaryReadyReplicas"`
}

// BlueGreenStatus is the progress of a Rollout with the blueGreen strategy.
type BlueGreenStatus struct {
	StepStatus `json:",inline"`
	// UpdatedRevision identifies the template being released.
	UpdatedRevision string `json:"updatedRevision"`
	// UpdatedReplicas counts the new pods.
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// UpdatedReadyReplicas counts the new pods that are ready.
	UpdatedReadyReplicas int32 `json:"updatedReadyReplicas"`
}

// Condition is one fact about a Rollout.
type Condition struct {
	// Type names the fact.
	Type ConditionType `json:"type"`
	// Status is True or False.
	Status corev1.ConditionStatus `json:"status"`
	// Reason is the cause, in one word.
	Reason string `json:"reason"`
	// Message is the cause, for people.
	Message string `json:"message"`
	// LastUpdateTime is when the status, reason or message last changed.
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty,omitzero"`
	// LastTransitionTime is when the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
}

// Condition returns the condition of a type, or nil.
func (s *RolloutStatus) Condition(t ConditionType) *Condition {
	for i := range s.Conditions {
		if s.Conditions[i].Type == t {
			return &s.Conditions[i]
		}
	}
	return nil
}

// Is reports whether the condition of a type is True.
func (s *RolloutStatus) Is(t ConditionType) bool {
	c := s.Condition(t)
	return c != nil && c.Status == corev1.ConditionTrue
}

// ReleaseRecord is what the controller needs to carry a release on after a restart.
// It stands apart from the fields that clients write, so that their requests can be told from its own progress.
type ReleaseRecord struct {
	// ID identifies the hold on the workload.
	ID string `json:"id"`
	// Revision identifies the template being released.
	Revision string `json:"revision"`
	// Phase is Stepping, Finishing, Reverting, Aborting, Aborted or Leaving, and empty once the release has ended.
	Phase string `json:"phase,omitempty"`
	// Outcome is how the release ended: Succeeded, RolledBack or Left.
	Outcome string `json:"outcome,omitempty"`
	// Backward is set when the steps are those of a rollback.
	Backward bool `json:"backward,omitempty"`
	// History names the RolloutHistory of the release.
	History string `json:"history,omitempty"`
	// Step is the step being run, from 1.
	Step int32 `json:"step"`
	// Stage is how far the step has come.
	Stage string `json:"stage,omitempty"`
	// Reached is the step whose count of pods is in force, or 0 before any is.
	Reached int32 `json:"reached,omitempty"`
	// Asked counts the new pods that this step asks for.
	Asked int32 `json:"asked,omitempty"`
	// Plan is the hash of the steps that Step and Reached refer to.
	Plan string `json:"plan,omitempty"`
	// Cause says why the release was aborted or left.
	Cause string `json:"cause,omitempty"`
	// Since is when the phase or stage began. A timed pause counts from here.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`\.[0-9]{6}[Z+-]`
	Since metav1.MicroTime `json:"since"`
	// Progress is set while pods or routes are awaited.
	Progress *ProgressRecord `json:"progress,omitempty"`
	// Traffic is set while the release has a hand on a Service or a route.
	Traffic *TrafficRecord `json:"traffic,omitempty"`
}

// ProgressRecord is the closest that a release has come to what it awaits.
type ProgressRecord struct {
	// Distance counts the pod changes that were still to come.
	Distance int32 `json:"distance"`
	// Replicas is the workload's size at that time.
	Replicas int32 `json:"replicas"`
	// Time is when that was. The progress deadline counts from here.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`\.[0-9]{6}[Z+-]`
	Time metav1.MicroTime `json:"time"`
}
