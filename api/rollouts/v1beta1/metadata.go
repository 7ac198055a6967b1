package v1beta1

// The finalizer and the annotations of a Rollout.
const (
	// Finalizer delays the deletion of a Rollout until Slipway has lifted its hold on the workload.
	Finalizer = "rollouts.kruise.io/rollout"
	// HashAnnotation holds a copy of the rolloutHash field of the Rollout's status.
	HashAnnotation = "rollouts.kruise.io/hash"
	// RollbackInBatchAnnotation set to "true" makes a rollback go through the Rollout's steps, instead of reverting all pods without steps.
	RollbackInBatchAnnotation = "rollouts.kruise.io/rollback-in-batch"
	// AbortAnnotation is the command to abort a release. The value is the revision to abort.
	// The controller removes the annotation after reading it.
	AbortAnnotation = "slipway.dev/abort"
	// RetryAnnotation is the command to restart an aborted release, or a failed analysis. The value is the revision to retry.
	// The controller removes the annotation after reading it.
	RetryAnnotation = "slipway.dev/retry"
	// OverruleAnnotation is the command to continue a step that a failed analysis has paused. The value is the revision being released.
	// The controller removes the annotation after reading it.
	OverruleAnnotation = "slipway.dev/overrule"
	// RollbackAnnotation is the command to return to an earlier revision. The value is the workload's current revision,
	// optionally followed by a colon and the revision to return to. The controller removes the annotation after reading it.
	RollbackAnnotation = "slipway.dev/rollback"
	// RestartAnnotation is the command to replace the workload's pods with pods of the same revisions. The value is any text that differs
	// from that of the last restart. The controller removes the annotation when the restart ends, and a user removes it to cancel.
	RestartAnnotation = "slipway.dev/restart"
	// CommandUserAnnotation names the user who last set AbortAnnotation, RollbackAnnotation, RetryAnnotation or OverruleAnnotation.
	// Slipway's admission webhook writes the value.
	CommandUserAnnotation = "slipway.dev/ordered-by"
	// KeepHeldAnnotation set to "true" keeps the hold on the workload after the Rollout is
	// deleted, so that the remaining pods are not updated.
	KeepHeldAnnotation = "slipway.dev/keep-held-on-deletion"
	// RolloutIDAnnotation stores the v1alpha1 field spec.rolloutID, which v1beta1 does not have.
	RolloutIDAnnotation = "slipway.dev/rollout-id"
)

// The labels of workloads, pods and RolloutHistories.
const (
	// RolloutIDLabel gives a release a name. Users set the label on a workload, and Slipway sets it on new pods and on RolloutHistories.
	RolloutIDLabel = "rollouts.kruise.io/rollout-id"
	// BatchLabel is set on a new pod, and holds the number (from 1) of the step that added the pod.
	BatchLabel = "rollouts.kruise.io/rollout-batch-id"
	// NoUpdateNeededLabel marks the pods that a rollback in steps does not have to update, because they already run the stable revision.
	// The value is the rollout ID of the rollback.
	NoUpdateNeededLabel = "rollouts.kruise.io/no-need-update"
	// RolloutNameLabel is set on a RolloutHistory, and holds the name of the Rollout that ran the release.
	RolloutNameLabel = "rollouts.kruise.io/rollout-name"
)
