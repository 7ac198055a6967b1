package partitioned

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/fieldowner"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/workload"
)

func (d *partitionDriver) AdmissionConfig() workload.AdmissionConfig {
	config := workload.AdmissionConfig{
		Resource: d.resource,
		EditsHold: workload.CELAnyOf(
			celSpecFieldChanged("updateStrategy"),
			celSpecFieldChanged("minReadySeconds"),
			celSpecFieldChanged("progressDeadlineSeconds"),
		),
		IsResume: workload.CELAnyOf(
			celSpecFieldLeavesValue("updateStrategy.paused", "true"),
			celSpecFieldLeavesValue("updateStrategy.rollingUpdate.paused", "true"),
			celSpecFieldLeavesValue("updateStrategy.type", "'OnDelete'"),
		),
	}

	switch {
	case d.isCustom:
		config.WebhookName = "custom"
		config.Filter = "request.kind.group.contains('.') && request.kind.group != '" + kruiseGroup + "'" +
			" && has(object.spec) && has(object.spec.template)"
	case d.kind.Group == appsv1.GroupName:
		config.WebhookName = d.resource
	default:
		config.WebhookName = d.resource + "." + d.kind.Version + "." + d.kind.Group
	}
	return config
}

// celSpecField returns a CEL expression for the optional value at a dotted path under spec.
func celSpecField(object, path string) string {
	return object + ".spec.?" + strings.ReplaceAll(path, ".", ".?")
}

func celSpecFieldChanged(path string) string {
	return celSpecField("object", path) + " != " + celSpecField("oldObject", path)
}

// celSpecFieldLeavesValue returns a CEL expression that is true if an update changes a field from the given value to any other.
func celSpecFieldLeavesValue(path, value string) string {
	hasValue := func(object string) string { return celSpecField(object, path) + " == optional.of(dyn(" + value + "))" }
	return hasValue("oldObject") + " && !(" + hasValue("object") + ")"
}

func (d *partitionDriver) CanHold(old, obj client.Object, evenAtZero bool) bool {
	fields := fieldsOf(obj)
	if d.hasPartition() && fields.isOnDelete() {
		return false // A workload with the OnDelete strategy has no partition to hold it with.
	}
	hasPods := min(d.sizeOf(fieldsOf(old)), d.sizeOf(fields)) > 0
	// A DaemonSet has no size in its status until its controller has seen it, but it may have pods.
	mayHavePods := d.isDaemonSet() && fields.Status.ObservedGeneration == 0
	return hasPods || mayHavePods || evenAtZero && d.holdsAtZero
}

// IsResume reports whether an update leaves the OnDelete strategy, or ends a pause of the update strategy.
func (*partitionDriver) IsResume(old, obj client.Object) bool {
	isStopped := func(fields *workloadFields) bool { return fields.isOnDelete() || fields.updateSettings().Paused }
	return isStopped(fieldsOf(old)) && !isStopped(fieldsOf(obj))
}

func (d *partitionDriver) ValidateUserSettings(obj client.Object, hold *workload.HoldState) error {
	fields, err := decodeFields(obj)
	if err != nil {
		return err
	}

	strategy := fields.Spec.UpdateStrategy.Type
	partition := fields.updateSettings().Partition
	switch {
	case !d.hasPartition() && strategy != "" && strategy != onDelete && strategy != "RollingUpdate":
		return fmt.Errorf("spec.updateStrategy.type is %.40q: use RollingUpdate or OnDelete", strategy)
	case d.hasPartition() && strategy == onDelete:
		return errors.New("spec.updateStrategy.type: a release is under way, and OnDelete has no partition to hold it: " +
			"finish it or roll it back first")
	case partition != nil && !workload.IsCountOrPercent(*partition):
		return fmt.Errorf("spec.%s is %.40q: use a number of pods from 0", strings.Join(d.partitionPath, "."), partition)
	case hold.Style == workload.StyleBlueGreen && fields.updatesInPlace():
		return errors.New("spec.updateStrategy: the blue-green style adds pods, so it cannot update them in place: use ReCreate")
	}
	return nil
}

func (d *partitionDriver) ApplyHold(obj client.Object, hold *workload.HoldState) {
	userFields := fieldsOf(obj)
	hold.Fields = d.settingsOf(obj, hold.Style)
	// HoldMoving is only for Deployments, whose ReplicaSets Slipway resizes. The controllers of these kinds can always handle scaling.
	hold.Mode = release.HoldResting

	d.setSettings(obj, hold.Style, d.heldSettings(hold, userFields))
	fieldowner.RemoveUpdateOwnership(obj, slices.Collect(maps.Values(d.settingPaths(hold.Style))))
	d.setKruiseAnnotations(obj, hold, userFields)
}

// setKruiseAnnotations sets the annotations that clients of the rollouts.kruise.io API expect on a held workload.
func (d *partitionDriver) setKruiseAnnotations(obj client.Object, hold *workload.HoldState, userFields *workloadFields) {
	if hold.Style == workload.StyleBlueGreen {
		user := userFields.updateSettings()
		workload.SetAnnotation(obj, workload.OriginalSettingsAnnotation, workload.MustJSON(workload.OriginalSettings{
			MaxUnavailable:          user.MaxUnavailable,
			MaxSurge:                user.MaxSurge,
			MinReadySeconds:         user.MinReadySeconds,
			ProgressDeadlineSeconds: userFields.Spec.ProgressDeadlineSeconds,
		}))
	}

	if !d.hasPartition() {
		size := d.sizeOf(userFields)
		revision := workload.TemplateDigest(&userFields.Spec.Template)
		workload.SetAnnotation(obj, workload.DaemonSetStrategyAnnotation, userFields.Spec.UpdateStrategy.Type)
		workload.SetAnnotation(obj, workload.DaemonSetRevisionAnnotation, workload.MustJSON(map[string]string{
			"canary-revision": revision,
			"stable-revision": hold.Stable.Hash,
		}))
		workload.SetAnnotation(obj, workload.DaemonSetControlAnnotation, workload.MustJSON(map[string]string{
			"partition":      fmt.Sprint(max(0, size-hold.MaxUpdated.PodsAt(size))),
			"batch-revision": revision,
		}))
	}
}

func (d *partitionDriver) StripHold(w workload.Write) {
	hold := cmp.Or(w.StoredHold, w.SentHold)
	incoming := d.settingsOf(w.New, hold.Style)
	stored := d.settingsOf(w.Old, hold.Style)
	// A client may send a copy of the workload that it read before the hold last changed.
	// The copy's partition then differs from the stored one, although the user did not change it.
	// Such a copy has exactly the values that its own hold annotation calls for.
	isOutdatedCopy := w.SentHold != nil && w.SentHold.Style == hold.Style &&
		!incoming.equal(stored) && incoming.equal(d.heldSettings(w.SentHold, fieldsOf(w.New)))

	switch {
	case isOutdatedCopy:
		d.setSettings(w.New, hold.Style, w.SentHold.Fields)
	case w.StoredHold != nil:
		d.setSettings(w.New, hold.Style, d.userSettingsAfter(w, incoming, stored))
	}
}

// userSettingsAfter returns the user's own values of the fields that the hold replaces, such as the partition, after a request to update a
// held workload. A field that the request sets gets the incoming value, and a field that it removes is left out.
// Any other field keeps the value that is saved in the hold state.
func (d *partitionDriver) userSettingsAfter(w workload.Write, incoming, stored settings) settings {
	apply := w.Apply()
	user := settings{}
	for key, path := range d.settingPaths(w.StoredHold.Style) {
		switch apply.Intent(string(incoming[key]) != string(stored[key]), path...) {
		case workload.FieldSet:
			user[key] = incoming[key]
		case workload.FieldUnchanged:
			user[key] = w.StoredHold.Fields[key]
		case workload.FieldRemoved:
		}
	}
	return user
}
