package partitioned

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
)

const onDelete = "OnDelete"

// workloadFields has the fields that the driver reads, from all of its kinds. The fields that a kind lacks stay empty.
type workloadFields struct {
	Spec struct {
		Replicas                *int32                 `json:"replicas"`
		Selector                *metav1.LabelSelector  `json:"selector"`
		Template                corev1.PodTemplateSpec `json:"template"`
		MinReadySeconds         int32                  `json:"minReadySeconds"`
		ProgressDeadlineSeconds *int32                 `json:"progressDeadlineSeconds"`
		ReserveOrdinals         []intstr.IntOrString   `json:"reserveOrdinals"`
		VolumeClaimTemplates    []struct{}             `json:"volumeClaimTemplates"`
		Ordinals                struct {
			Start int `json:"start"`
		} `json:"ordinals"`
		UpdateStrategy struct {
			Type string `json:"type"`
			updateSettings
			RollingUpdate updateSettings `json:"rollingUpdate"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration     int64  `json:"observedGeneration"`
		CurrentRevision        string `json:"currentRevision"`
		UpdateRevision         string `json:"updateRevision"`
		DaemonSetHash          string `json:"daemonSetHash"`
		ReadyReplicas          int32  `json:"readyReplicas"`
		UpdatedReplicas        int32  `json:"updatedReplicas"`
		UpdatedNumberScheduled int32  `json:"updatedNumberScheduled"`
		NumberReady            int32  `json:"numberReady"`
		NumberMisscheduled     int32  `json:"numberMisscheduled"`
		DesiredNumberScheduled int32  `json:"desiredNumberScheduled"`
	} `json:"status"`
}

// updateSettings are the settings that a kind has either in spec.updateStrategy or in spec.updateStrategy.rollingUpdate.
type updateSettings struct {
	Partition         *intstr.IntOrString `json:"partition"`
	MaxUnavailable    *intstr.IntOrString `json:"maxUnavailable"`
	MaxSurge          *intstr.IntOrString `json:"maxSurge"`
	Paused            bool                `json:"paused"`
	MinReadySeconds   int32               `json:"minReadySeconds"`
	PodUpdatePolicy   string              `json:"podUpdatePolicy"`
	RollingUpdateType string              `json:"rollingUpdateType"`
	UnorderedUpdate   *struct{}           `json:"unorderedUpdate"`
}

// decodeFields decodes a workload. If a field has the wrong type, it returns a BlockedError together with the fields that it could decode.
func decodeFields(obj client.Object) (*workloadFields, error) {
	var fields workloadFields
	if err := kjson.Unmarshal([]byte(workload.MustJSON(contentOf(obj))), &fields); err != nil {
		return &fields, &workload.BlockedError{Cause: fmt.Errorf("its fields are not those of its kind of workload: %w", err)}
	}
	return &fields, nil
}

// fieldsOf is like decodeFields, but ignores errors. ValidateUserSettings and Observe report a workload that cannot be decoded.
func fieldsOf(obj client.Object) *workloadFields {
	fields, _ := decodeFields(obj)
	return fields
}

func contentOf(obj client.Object) map[string]any { return obj.(*unstructured.Unstructured).Object }

// updateSettings returns the workload's update settings, whether its kind has them in spec.updateStrategy or under rollingUpdate.
func (f *workloadFields) updateSettings() updateSettings {
	direct := f.Spec.UpdateStrategy.updateSettings
	merged := f.Spec.UpdateStrategy.RollingUpdate
	merged.Partition = cmp.Or(merged.Partition, direct.Partition)
	merged.MaxUnavailable = cmp.Or(merged.MaxUnavailable, direct.MaxUnavailable)
	merged.MaxSurge = cmp.Or(merged.MaxSurge, direct.MaxSurge)
	merged.Paused = merged.Paused || direct.Paused
	merged.MinReadySeconds = max(merged.MinReadySeconds, f.Spec.MinReadySeconds)
	return merged
}

func (f *workloadFields) isOnDelete() bool { return f.Spec.UpdateStrategy.Type == onDelete }

// updatesInPlace reports whether the user has asked Kruise to update pods without deleting them.
func (f *workloadFields) updatesInPlace() bool {
	strategy := f.Spec.UpdateStrategy
	policies := []string{strategy.Type, strategy.RollingUpdate.PodUpdatePolicy, strategy.RollingUpdate.RollingUpdateType}
	return slices.ContainsFunc(policies, func(policy string) bool { return strings.HasPrefix(policy, "InPlace") })
}

// positionOf returns a pod's position among its StatefulSet's pods, from 0. That is the pod's ordinal, less the unused ordinals below it:
// those below spec.ordinals.start, and those in Kruise's spec.reserveOrdinals.
func (f *workloadFields) positionOf(pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:]) // The workload's controller chose the name.
	start := f.Spec.Ordinals.Start
	position := ordinal - start

	for _, reserved := range f.Spec.ReserveOrdinals {
		firstText, lastText, isRange := strings.Cut(reserved.String(), "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.Atoi(firstText)
		last, lastErr := strconv.Atoi(lastText)
		if firstErr == nil && lastErr == nil {
			position -= max(0, min(last+1, ordinal)-max(first, start))
		}
	}
	return position
}
