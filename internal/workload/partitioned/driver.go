// Package partitioned is the workload driver for the kinds that own their pods directly and replace them one for one: StatefulSet,
// DaemonSet, Kruise's CloneSet, StatefulSet and DaemonSet, and custom kinds that have the fields of a StatefulSet.
//
// The driver holds a workload with the partition of its update strategy, which is the number of pods that stay on the old revision.
// It lowers the partition step by step, and deletes the pods that the workload's controller does not replace by itself.
//
// Start with kinds.go, which configures a partitionDriver for each kind. hold.go has the part that runs in admission,
// and observe.go reads a workload's state.
package partitioned

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
)

// partitionDriver is the workload.Driver for one kind. Most of the kinds are custom resources,
// so all objects are unstructured, and the driver reads them through workloadFields.
type partitionDriver struct {
	kind         schema.GroupVersionKind
	resource     string
	workloadType string

	// partitionPath is the path of the partition under spec. It is nil for a kind that has no partition and is held with OnDelete.
	partitionPath []string
	// maxSurgePath and maxUnavailablePath are the paths under spec of the limits that a blue-green hold replaces.
	// They are nil for a kind that does not support that style.
	maxSurgePath, maxUnavailablePath []string

	// hasOrdinals is set if pod names end in an ordinal, as in a StatefulSet.
	// A partition of N then keeps the first N pods on the old revision.
	hasOrdinals bool
	// keepsCurrentRevision is set if the controller recreates a deleted pod from status.currentRevision, and not from the template, when
	// the partition keeps that pod on the old revision.
	keepsCurrentRevision bool
	// holdsAtZero is set if a workload of this kind can be held while it has 0 replicas.
	// That needs a webhook that keeps status.currentRevision on the stable revision. See statefulSetDriver.
	holdsAtZero bool
	// isCustom is set for a kind that Slipway does not know by name. Each workload of such a kind must opt in with workload.TypeLabel.
	isCustom bool
}

var (
	_ workload.Driver           = (*partitionDriver)(nil)
	_ workload.Warner           = (*partitionDriver)(nil)
	_ workload.TemplateDeferrer = (*partitionDriver)(nil)
)

func (d *partitionDriver) hasPartition() bool { return d.partitionPath != nil }
func (d *partitionDriver) canSurge() bool     { return d.maxSurgePath != nil }
func (d *partitionDriver) isDaemonSet() bool  { return d.workloadType == typeDaemonSet }
func (d *partitionDriver) isCloneSet() bool   { return d.workloadType == typeCloneSet }

// updatesInOrder reports whether a workload's controller updates pods by descending ordinal, so that the partition says which pods stay
// old. Otherwise, as with Kruise's unorderedUpdate, the partition says only how many pods stay old.
func (d *partitionDriver) updatesInOrder(fields *workloadFields) bool {
	return d.hasOrdinals && fields.updateSettings().UnorderedUpdate == nil
}

// sizeOf returns a workload's desired number of pods.
func (d *partitionDriver) sizeOf(fields *workloadFields) int32 {
	if d.isDaemonSet() {
		return fields.Status.DesiredNumberScheduled
	}
	return ptr.Deref(fields.Spec.Replicas, 1)
}

func (d *partitionDriver) Kind() schema.GroupVersionKind { return d.kind }
func (d *partitionDriver) WorkloadType() string          { return d.workloadType }

func (*partitionDriver) Children() []client.Object       { return nil }
func (*partitionDriver) ParentName(client.Object) string { return "" }

func (d *partitionDriver) New() client.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(d.kind)
	return obj
}

func (d *partitionDriver) Capabilities() workload.Capabilities {
	styles := []workload.Style{workload.StylePartition}
	if d.canSurge() {
		styles = append(styles, workload.StyleBlueGreen)
	}
	return workload.Capabilities{Styles: styles, RollbackInSteps: d.keepsCurrentRevision, ReplacesPods: true}
}

func (d *partitionDriver) Traits(obj client.Object) workload.Traits {
	fields := fieldsOf(obj)
	return workload.Traits{
		ReplacesOnlyPod: !d.canSurge() && d.sizeOf(fields) == 1,
		Batchable:       !d.isDaemonSet() && !fields.isOnDelete(),
		Surges:          d.canSurge() && !fields.updatesInPlace(),
		PicksPods:       d.isCloneSet(),
	}
}

func (*partitionDriver) Template(obj client.Object) *corev1.PodTemplateSpec {
	return &fieldsOf(obj).Spec.Template
}

func (*partitionDriver) Selector(obj client.Object) *metav1.LabelSelector {
	return fieldsOf(obj).Spec.Selector
}

func (d *partitionDriver) Replicas(obj client.Object) int32 { return d.sizeOf(fieldsOf(obj)) }

func (*partitionDriver) StepReplicas(_ workload.Style, replicas intstr.IntOrString, size int32) int32 {
	return min(workload.ScaledValue(&replicas, size, true), size)
}
