package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
)

// Observation is a workload as Driver.Observe read it at one time. No method changes the Snapshot, or anything that the Snapshot points to.
type Observation interface {
	// Snapshot returns the state that was read.
	Snapshot() Snapshot
	// Execute carries out an action on the workload's ReplicaSets or pods. It returns ErrStale if they changed after they were read.
	// The actions SetHold and SetMaxUpdated do nothing here. They take effect when the caller stores the result of Snapshot.NextHold.
	Execute(ctx context.Context, action release.Action) error
	// Disruptions works out which pods the actions would remove. It shrinks the actions so that they remove only as many pods as
	// limit allows. It may read from the API server.
	Disruptions(ctx context.Context, actions []release.Action, limit DisruptionLimiter) (Disruptions, error)
	// Pods returns the pods of every revision. It may read from the API server.
	Pods(ctx context.Context) ([]corev1.Pod, error)
	// NewPods returns the pods of the current template, in the order in which they were updated. It may read from the API server.
	NewPods(ctx context.Context) ([]corev1.Pod, error)
	// PodGroups returns the pods as a restart sees them, including those of a canary workload. It may read from the API server.
	PodGroups(ctx context.Context) ([]PodGroup, error)
	// Diagnose says which pods are not available and why. It reads from the API server.
	Diagnose(ctx context.Context) (string, error)
}

// ObserveOptions are what a driver must know about the release to observe a workload.
type ObserveOptions struct {
	Now time.Time
	// SkipPods makes Observe read only from the cache. The result then has no pods and, for some kinds, no revision hashes.
	SkipPods bool
	// Finishing is set after the last step. The new pods are then those of the workload itself, and not those of a canary workload.
	Finishing bool
	// RollbackInSteps makes a rollback follow the Rollout's steps. The snapshot then describes the rollback as an ordinary release,
	// in which the stable revision is the new one.
	RollbackInSteps bool
	// ForApplication must be set to observe a workload that an Application holds.
	// The snapshot then describes every change of the pod template as a release, even a return to the stable template.
	ForApplication bool
	// LastRevision is the revision that the Rollout or Application last acted on. The driver waits until the cache shows the
	// ReplicaSets of that revision.
	LastRevision string
	// Labels and Annotations are added to the pods of a canary workload.
	Labels, Annotations map[string]string
}

// ReadHoldState is like the function ReadHoldState, but returns a *BlockedError if an Application holds the workload and
// ForApplication is not set. Each driver's Observe starts with this call.
func (o ObserveOptions) ReadHoldState(obj client.Object) (*HoldState, error) {
	hold, err := ReadHoldState(obj)
	if hold != nil && hold.IsForApplication() && !o.ForApplication {
		return nil, &BlockedError{
			Cause: fmt.Errorf("the rolloutPlan of Application %s is releasing it: remove that plan, or this object", hold.Owner.Name),
		}
	}
	return hold, err
}

// Snapshot is the state of a workload in the terms of the release engine. Treat it, and all that it points to, as read-only.
type Snapshot struct {
	Object client.Object
	// Hold is nil unless the workload is held.
	Hold *HoldState
	// Change identifies the change of the pod template that is being released.
	Change release.Change
	// Target has the pod counts. When no release is under way, the pods of the current template count as stable.
	Target release.Target
	// Size is the workload's desired number of pods. It equals Target.Replicas, except in a step-by-step rollback,
	// where Target.Replicas is PodsToRevert.
	Size int32
	// ReadyReplicas counts the ready pods of all revisions, as the workload's status has them.
	ReadyReplicas int32

	// RolledOut is set if the workload is not held, has pods, and its controller has updated all of them and reports them as ready.
	RolledOut bool
	// Template is the current template as the user wrote it, and Revision is its TemplateDigest.
	Template *corev1.PodTemplateSpec
	Revision string
	// StableTemplate is the hold's stable template, and StableRevision is its TemplateDigest. Both are set only while the workload is held.
	StableTemplate *corev1.PodTemplateSpec
	StableRevision string
	// HashLabel is the key of the pod label in which the workload's controller records a pod's revision.
	HashLabel string
	// StableHash and TemplateHash are the values of HashLabel on the stable pods and on the pods of the current template.
	StableHash, TemplateHash string
	// StableLabels and TemplateLabels are the pod labels in the stable template and in the current template.
	// SelectorLabels are the matchLabels of the workload's selector. All three are set only while the workload is held.
	StableLabels, TemplateLabels, SelectorLabels map[string]string

	// MaxSurge, MaxUnavailable and Paused are the user's settings, and not the hold's.
	MaxSurge, MaxUnavailable int32
	Paused                   bool
	// UserPartition is how many pods must stay on the old revision because the user has set a partition in the workload's spec.
	UserPartition int32

	// IrreversibleReason says why the new pods cannot be returned to the stable revision while the spec has the new template.
	// It is empty if they can.
	IrreversibleReason string
	// HasStaleCanary is set if a workload that is not held has a canary workload, as it may after a restore from a backup.
	HasStaleCanary bool
	// NeedsPolling is set if the pod counts may change without an event on any watched object.
	NeedsPolling bool
	// AlreadyStable are the pods that still run the stable revision when a step-by-step rollback starts. It is empty at any other time.
	AlreadyStable []corev1.Pod
	// PodsToRevert is how many pods a step-by-step rollback has to return to the stable revision. It is 0 at any other time.
	PodsToRevert int32
}

// NextHold returns a copy of the hold state with the changes that the actions ask for. The workload must be held.
func (s Snapshot) NextHold(actions []release.Action) HoldState {
	next := *s.Hold
	next.MaxUpdated.PodsToRevert = cmp.Or(next.MaxUpdated.PodsToRevert, s.PodsToRevert)
	for _, action := range actions {
		switch action := action.(type) {
		case release.SetHold:
			next.SetHold(action.Hold)
			if next.DefersTemplate && !s.Hold.DefersTemplate {
				next.setDeferredTemplate(json.RawMessage(MustJSON(s.Template)))
			}
		case release.SetMaxUpdated:
			next.MaxUpdated.Pods = action.Pods
			next.MaxUpdated.Surge = action.Surge
			next.MaxUpdated.AtSize = s.Size
		}
	}
	return next
}

// HoldForRollback returns the hold state that makes an earlier revision the stable one. The workload may or may not be held.
// The current template counts as failed, unless it is that revision. owner is used only if the workload is not held yet.
func (s Snapshot) HoldForRollback(owner ReleaseOwner, revision string, stable StableRevision) HoldState {
	next := HoldState{Version: holdStateVersion, Owner: owner.Owner, Style: owner.Style, Mode: release.HoldMoving}
	if s.Hold != nil {
		next = *s.Hold
	}
	next.ID, next.Stable = newHoldID(s.Object), stable
	next.SameTemplate, next.SkippedBy, next.Failed = false, "", ""
	next.Checkpoint = Checkpoint{MaxReplicas: s.Size}
	next.MaxUpdated.PodsToRevert = 0
	if next.DefersTemplate {
		next.MaxUpdated = next.MaxUpdated.afterTemplateChange(true)
	}
	if revision != s.Revision {
		next.Failed = s.Revision
	}
	return next
}

// WithChange returns the snapshot of a held workload with Change and the fields about the stable template filled in.
// A driver calls it while observing, after it has set Hold, Template, Revision and Target.Capabilities.
func (s Snapshot) WithChange(stable *corev1.PodTemplateSpec, selector *metav1.LabelSelector) Snapshot {
	// The given template may have defaults that a cluster upgrade added, which must not change the stable revision.
	recorded, _ := s.Hold.Stable.Template() // A damaged copy matters only if the driver has no other.
	s.StableTemplate, s.StableRevision = stable, TemplateDigest(cmp.Or(recorded, stable))
	s.StableLabels = WithoutHashLabel(stable).Labels
	s.TemplateLabels = WithoutHashLabel(s.Template).Labels
	if selector != nil {
		s.SelectorLabels = selector.MatchLabels
	}

	reverted := !s.Hold.SameTemplate && SameTemplate(stable, s.Template)
	s.Change = release.Change{ID: s.Hold.ID, Revision: s.Revision, Reverted: reverted}
	if reverted || s.Hold.SameTemplate {
		s.Target.Capabilities.NeedsStableTemplate = false
	}
	if s.Hold.SameTemplate {
		s.Target.Capabilities.RevertPods = false
		s.IrreversibleReason = "the template did not change"
	}
	return s
}
