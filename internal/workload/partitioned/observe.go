package partitioned

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
)

// defaultProgressDeadline is for the kinds that have no progressDeadlineSeconds. It equals the default of a Deployment.
const defaultProgressDeadline = 10 * time.Minute

// partitionSnapshot is the workload.Observation of a partitionDriver. Only observe and the steps that it calls write to the fields.
//
// The pods are read from the API server each time. Slipway therefore needs no cache of all pods in the cluster,
// and never decides to delete a pod from a list that does not show the previous deletion yet.
type partitionSnapshot struct {
	driver  *partitionDriver
	clients workload.Clients
	options workload.ObserveOptions
	// fields is the decoded workload. Where the hold has replaced a field, such as the partition, it has the user's value.
	fields *workloadFields
	// pods are the active pods, oldest first.
	pods     podList
	snapshot workload.Snapshot
}

func (s *partitionSnapshot) Snapshot() workload.Snapshot { return s.snapshot }

func (d *partitionDriver) Observe(
	ctx context.Context, c workload.Clients, obj client.Object, options workload.ObserveOptions,
) (workload.Observation, error) {
	s, err := d.observe(ctx, c, obj, options)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *partitionDriver) observe(
	ctx context.Context, c workload.Clients, obj client.Object, options workload.ObserveOptions,
) (*partitionSnapshot, error) {
	if d.isCustom && obj.GetLabels()[workload.TypeLabel] != d.workloadType {
		return nil, &workload.BlockedError{
			Cause: fmt.Errorf("label it %s=%s, if it has the fields of a StatefulSet", workload.TypeLabel, d.workloadType),
		}
	}
	hold, err := options.ReadHoldState(obj)
	if err != nil {
		return nil, err
	}
	fields, err := d.decodeUserFields(obj, hold)
	if err != nil {
		return nil, err
	}

	s := &partitionSnapshot{driver: d, clients: c, options: options, fields: fields}
	templateHash, err := s.readTemplateHash(ctx, obj)
	if err != nil {
		return nil, err
	}
	pods, err := s.readPods(ctx, obj)
	if err != nil {
		return nil, err
	}

	// The order of these calls matters: each one reads fields of s that the earlier ones have set.
	s.observeSpec(obj, hold, templateHash)
	if err := s.observeHold(templateHash); err != nil {
		return nil, err
	}
	templateHash, stableHash := s.observeRevisions(templateHash)
	s.observePods(pods, templateHash, stableHash)
	s.observeRollbackInSteps()
	s.observeReplacement()
	return s, nil
}

// decodeUserFields decodes a workload as it would be with the user's settings in place of the hold's.
func (d *partitionDriver) decodeUserFields(obj client.Object, hold *workload.HoldState) (*workloadFields, error) {
	if hold != nil {
		obj = obj.DeepCopyObject().(client.Object)
		d.setSettings(obj, hold.Style, hold.Fields)
	}
	return decodeFields(obj)
}

// readTemplateHash returns the hash that the workload's controller has given the current template, or "" if that is not known yet.
func (s *partitionSnapshot) readTemplateHash(ctx context.Context, obj client.Object) (string, error) {
	revision := cmp.Or(s.fields.Status.UpdateRevision, s.fields.Status.DaemonSetHash)
	// An apps/v1 DaemonSet has no revision in its status, so its latest ControllerRevision is used.
	if !s.driver.hasPartition() && !s.options.SkipPods {
		history, err := listControllerRevisions(ctx, s.clients.Live, obj, s.fields.Spec.Selector)
		if err != nil {
			return "", err
		}
		if len(history) > 0 {
			revision = history[len(history)-1].Name
		}
	}
	return workload.HashOfRevision(revision), nil
}

func (s *partitionSnapshot) readPods(ctx context.Context, obj client.Object) ([]corev1.Pod, error) {
	if s.options.SkipPods {
		return nil, nil
	}
	pods, err := workload.ListActivePods(ctx, s.clients.Live, obj, s.fields.Spec.Selector)
	if err == nil && s.fields.Status.NumberMisscheduled > 0 {
		return withoutMisscheduledPods(ctx, s.clients.Live, pods)
	}
	return pods, err
}

// observeSpec initializes s.snapshot from the workload's own spec and status, without looking at its pods.
func (s *partitionSnapshot) observeSpec(obj client.Object, hold *workload.HoldState, templateHash string) {
	user := s.fields.updateSettings()
	status := s.fields.Status
	size := s.driver.sizeOf(s.fields)
	ready, updated := max(status.ReadyReplicas, status.NumberReady), max(status.UpdatedReplicas, status.UpdatedNumberScheduled)
	template, isDeferred := workload.UserTemplate(hold, &s.fields.Spec.Template)

	hashLabel := appsv1.ControllerRevisionHashLabelKey
	defaultMaxUnavailable := intstr.FromInt32(1)
	if s.driver.isCloneSet() {
		hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
		defaultMaxUnavailable = intstr.FromString("20%")
	}
	// Only the DaemonSet controllers round maxUnavailable up.
	maxUnavailable := workload.ScaledValue(cmp.Or(user.MaxUnavailable, &defaultMaxUnavailable), size, s.driver.isDaemonSet())

	deadline := defaultProgressDeadline
	if seconds := s.fields.Spec.ProgressDeadlineSeconds; seconds != nil && *seconds != workload.NoProgressDeadline {
		deadline = time.Duration(*seconds) * time.Second
	}

	s.snapshot = workload.Snapshot{
		Object:         obj,
		Hold:           hold,
		Size:           size,
		ReadyReplicas:  ready,
		RolledOut:      hold == nil && size > 0 && status.ObservedGeneration == obj.GetGeneration() && min(ready, updated) >= size,
		Template:       template,
		Revision:       workload.TemplateDigest(template),
		HashLabel:      hashLabel,
		MaxUnavailable: max(1, maxUnavailable),
		Paused:         user.Paused,
		UserPartition:  min(size, workload.ScaledValue(user.Partition, size, true)),
		Target: release.Target{
			Replicas:     size,
			Hold:         release.Hold{DefersTemplate: isDeferred},
			Deadline:     deadline,
			Pending:      status.ObservedGeneration < obj.GetGeneration() || templateHash == "" && !s.options.SkipPods,
			Capabilities: release.Capabilities{ReplacesPods: true, Surge: s.driver.canSurge()},
		},
	}
}

// observeHold adds to the snapshot what only a held workload has: the hold's mode, the template change, and whether pods can be reverted.
func (s *partitionSnapshot) observeHold(templateHash string) error {
	hold := s.snapshot.Hold
	if hold == nil {
		return nil
	}

	target := &s.snapshot.Target
	target.Hold.Mode, target.Hold.Failed = release.HoldResting, hold.Failed
	// While the spec has the stable template, the controller says which hash that template has, and the next write of the hold stores it.
	// The hash can differ from the recorded one, for example in a restored cluster that fills in different defaults.
	if target.Hold.DefersTemplate && !target.Pending && templateHash != "" {
		hold.Stable.Hash = templateHash
	}
	// A write to the scale subresource skips admission, so it can leave a partition that was computed for another size.
	isApplied := s.driver.settingsOf(s.snapshot.Object, hold.Style).equal(s.driver.heldSettings(hold, s.fields))
	if hold.Mode != release.HoldResting || !isApplied || hold.DefersTemplate != target.Hold.DefersTemplate {
		target.Hold.Mode = release.HoldDrifted
	}
	target.Replacement.MaxUpdated = release.MaxUpdated{Pods: hold.MaxUpdated.PodsAt(target.Replicas), Surge: hold.MaxUpdated.Surge}

	s.snapshot.IrreversibleReason = s.irreversibleReason()
	target.Capabilities.RevertPods = s.snapshot.IrreversibleReason == "" && !s.options.ForApplication
	target.Capabilities.NeedsStableTemplate = s.snapshot.IrreversibleReason != "" && !s.options.ForApplication
	// Slipway does not watch pods, and the workload's status does not show every change of a pod.
	s.snapshot.NeedsPolling = true

	stableTemplate, err := hold.Stable.Template()
	if err != nil {
		return err
	}
	s.snapshot = s.snapshot.WithChange(stableTemplate, s.fields.Spec.Selector)
	return nil
}

// irreversibleReason says why a held workload's controller would not recreate a deleted pod from the stable revision, or returns "".
func (s *partitionSnapshot) irreversibleReason() string {
	driver := s.driver
	switch {
	case !driver.keepsCurrentRevision:
		return "this " + driver.kind.Kind + " makes every new pod from its current template"
	case workload.HashOfRevision(s.fields.Status.CurrentRevision) != s.snapshot.Hold.Stable.Hash:
		return "the " + driver.kind.Kind + " no longer makes pods from the stable revision"
	default:
		return ""
	}
}

// observeRevisions records in the snapshot the hashes of the stable revision and of the user's template, and whether the pods of the
// template in the spec count as stable. inStatus is the hash that the workload's controller last gave that template.
// It returns both hashes. That of the user's template is "" if it is not known.
func (s *partitionSnapshot) observeRevisions(inStatus string) (templateHash, stableHash string) {
	hold, target, reverted := s.snapshot.Hold, &s.snapshot.Target, s.snapshot.Change.Reverted
	// After a change of the template, inStatus is that of the previous template for as long as the target is pending.
	switch {
	case hold == nil, hold.SameTemplate, reverted && !target.Pending:
		templateHash, stableHash = inStatus, inStatus
	case reverted:
		templateHash, stableHash = hold.Stable.Hash, hold.Stable.Hash
	case target.Hold.DefersTemplate, target.Pending && inStatus == hold.Stable.Hash:
		templateHash, stableHash = "", hold.Stable.Hash
	default:
		templateHash, stableHash = inStatus, hold.Stable.Hash
	}
	s.snapshot.StableHash = s.hashLabelValue(stableHash)
	s.snapshot.TemplateHash = s.hashLabelValue(templateHash)

	// After a return to the stable template, that template's pods normally count as stable. They count as new if the rollback goes through
	// the steps, or if an Application runs it, because the stable template is then released like any other.
	isPlainRollback := reverted && !s.options.RollbackInSteps && !s.options.ForApplication
	target.Replacement.TemplateIsStable = hold == nil || isPlainRollback || target.Hold.DefersTemplate
	return templateHash, stableHash
}

// hashLabelValue returns a revision's hash as the pods' label has it. A StatefulSet puts its own name before the hash.
func (s *partitionSnapshot) hashLabelValue(hash string) string {
	if s.driver.hasOrdinals && hash != "" {
		return s.snapshot.Object.GetName() + "-" + hash
	}
	return hash
}

// observePods classifies each pod as new, stable or superseded, and records the counts of each class in the snapshot.
func (s *partitionSnapshot) observePods(pods []corev1.Pod, templateHash, stableHash string) {
	minReady := time.Duration(s.fields.updateSettings().MinReadySeconds) * time.Second
	for i := range pods {
		pod := &pods[i]
		s.pods = append(s.pods, observedPod{
			Pod:       pod,
			role:      s.roleOf(pod, templateHash, stableHash),
			ready:     workload.IsReadyFor(pod, 0, s.options.Now),
			available: workload.IsReadyFor(pod, minReady, s.options.Now),
		})
	}

	target := &s.snapshot.Target
	target.New = s.pods.withRole(release.RoleNew).counts()
	target.Stable = s.pods.withRole(release.RoleStable).counts()
	if superseded := s.pods.withRole(release.RoleSuperseded); len(superseded) > 0 {
		target.Superseded = []release.RevisionPods{superseded.counts()}
	}
}

func (s *partitionSnapshot) roleOf(pod *corev1.Pod, templateHash, stableHash string) release.Role {
	replacement := s.snapshot.Target.Replacement
	// An Application's batches update a StatefulSet's pods by ordinal.
	// A pod below the partition therefore counts as stable until its batch starts, even if it already runs the workload's template.
	awaitsItsBatch := s.options.ForApplication && s.driver.updatesInOrder(s.fields) &&
		s.fields.positionOf(pod) < int(s.snapshot.Size-replacement.MaxUpdated.Pods)

	switch hash := hashOfPod(pod); {
	case hash == templateHash && awaitsItsBatch:
		return release.RoleStable
	case hash == templateHash && !replacement.TemplateIsStable:
		return release.RoleNew
	case hash == stableHash, stableHash == "":
		return release.RoleStable
	default:
		return release.RoleSuperseded
	}
}

// observeRollbackInSteps adjusts the snapshot for a rollback that goes through the steps.
// It subtracts the pods that already ran the stable revision when the rollback began.
// If 4 of 10 pods must be reverted, a step of 50% therefore reverts 2.
// In such a rollback, the stable template is the one being released, so its pods are counted in target.New.
func (s *partitionSnapshot) observeRollbackInSteps() {
	target := &s.snapshot.Target
	if !s.snapshot.Change.Reverted || !s.options.RollbackInSteps || target.Pending {
		return
	}

	s.snapshot.PodsToRevert = s.snapshot.Hold.MaxUpdated.PodsToRevert
	if s.snapshot.PodsToRevert == 0 {
		// The rollback is just starting. Snapshot.NextHold stores this count, so that it stays fixed while pods are reverted.
		s.snapshot.PodsToRevert = max(1, target.Replicas-target.New.Pods)
		s.snapshot.AlreadyStable = s.pods.withRole(release.RoleNew).copies()
	}

	alreadyStable := max(0, target.Replicas-s.snapshot.PodsToRevert)
	target.Replicas -= alreadyStable
	target.New.Pods = max(0, target.New.Pods-alreadyStable)
	target.New.Ready = max(0, target.New.Ready-alreadyStable)
	target.New.Available = max(0, target.New.Available-alreadyStable)
	target.Capabilities.RevertPods = false
	s.snapshot.IrreversibleReason = "this is a rollback"
	s.snapshot.UserPartition = 0
}

// observeReplacement fills in how many new pods a held workload should have, and which pods Slipway must delete to get there.
func (s *partitionSnapshot) observeReplacement() {
	if s.snapshot.Hold == nil {
		return
	}
	target := &s.snapshot.Target
	if !target.Replacement.TemplateIsStable {
		target.New.Desired = target.Replacement.MaxUpdated.Pods
		target.New.Pending = target.Pending
	}
	toDelete := s.findPodsToDelete()
	target.Replacement.PodsToDelete = toDelete.counts()
	target.Replacement.DeletionOrder = toDelete.uids()
}
