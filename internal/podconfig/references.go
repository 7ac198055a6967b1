// Package podconfig keeps the ConfigMaps and Secrets that a workload's earlier revisions need.
//
// Tools that put a hash into the name of a ConfigMap delete the old object when they apply a new pod template, although the stable pods
// still refer to it. Refusing that deletion would make Helm fail, and a finalizer would block a revert. So the package stores a copy of
// each object in advance, and creates a deleted object again from its copy. An object that it has created again is "kept".
// A kept object and a copy list each workload that needs them as an owner, and are deleted with their last owner reference.
//
// Start with Keeper.Observe, which reads a Snapshot. Snapshot.plan is the pure function that decides, and Keeper.Execute writes.
package podconfig

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// The kinds of object that the package keeps.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

// Key names a ConfigMap or a Secret in a workload's namespace.
type Key struct{ Kind, Name string }

func (k Key) String() string { return k.Kind + " " + k.Name }

// KeyOf returns the object that a reference names.
func KeyOf(ref v1beta1.ConfigReference) Key { return Key{Kind: ref.Kind, Name: ref.Name} }

// Contains reports whether any of the references names an object.
func Contains(refs []v1beta1.ConfigReference, key Key) bool {
	return slices.ContainsFunc(refs, func(ref v1beta1.ConfigReference) bool { return KeyOf(ref) == key })
}

// References returns the ConfigMaps and Secrets that a pod template refers to, sorted by kind and name. The template may be nil.
// A reference is optional only if every use of the object is.
func References(template *corev1.PodTemplateSpec) []v1beta1.ConfigReference {
	if template == nil {
		return nil
	}
	spec, found := &template.Spec, uses{}
	for _, secret := range spec.ImagePullSecrets {
		found.add(Secret, secret.Name, new(true)) // The kubelet tries to pull without a missing pull secret.
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		found.addContainer(&container)
	}
	for _, volume := range spec.Volumes {
		found.addVolume(&volume)
	}

	var refs []v1beta1.ConfigReference
	for _, key := range slices.SortedFunc(maps.Keys(found), compareKeys) {
		refs = append(refs, v1beta1.ConfigReference{Kind: key.Kind, Name: key.Name, Optional: !found[key]})
	}
	return refs
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// uses says, for each object that a template refers to, whether the pods require it.
type uses map[Key]bool

func (u uses) add(kind, name string, optional *bool) {
	if key := (Key{Kind: kind, Name: name}); name != "" {
		u[key] = u[key] || !ptr.Deref(optional, false)
	}
}

func (u uses) addContainer(container *corev1.Container) {
	for _, source := range container.EnvFrom {
		if ref := source.ConfigMapRef; ref != nil {
			u.add(ConfigMap, ref.Name, ref.Optional)
		}
		if ref := source.SecretRef; ref != nil {
			u.add(Secret, ref.Name, ref.Optional)
		}
	}
	for _, variable := range container.Env {
		source := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{})
		if ref := source.ConfigMapKeyRef; ref != nil {
			u.add(ConfigMap, ref.Name, ref.Optional)
		}
		if ref := source.SecretKeyRef; ref != nil {
			u.add(Secret, ref.Name, ref.Optional)
		}
	}
}

func (u uses) addVolume(volume *corev1.Volume) {
	switch {
	case volume.ConfigMap != nil:
		u.add(ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		u.add(Secret, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		u.add(Secret, volume.CSI.NodePublishSecretRef.Name, nil)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if ref := source.ConfigMap; ref != nil {
				u.add(ConfigMap, ref.Name, ref.Optional)
			}
			if ref := source.Secret; ref != nil {
				u.add(Secret, ref.Name, ref.Optional)
			}
		}
	}
}
