package podconfig

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestReferences(t *testing.T) {
	var template corev1.PodTemplateSpec
	err := yaml.UnmarshalStrict([]byte(`
spec:
  imagePullSecrets: [{name: pull}]
  initContainers:
    - name: init
      envFrom: [{configMapRef: {name: both, optional: true}}, {secretRef: {name: env-from}}]
  containers:
    - name: web
      env:
        - {name: A, value: plain}
        - {name: B, valueFrom: {configMapKeyRef: {name: both, key: k}}}
        - {name: C, valueFrom: {secretKeyRef: {name: env, key: k, optional: true}}}
  volumes:
    - {name: a, configMap: {name: volume}}
    - {name: b, secret: {secretName: volume}}
    - {name: c, projected: {sources: [{configMap: {name: projected}}, {secret: {name: projected}}]}}
    - {name: d, csi: {driver: d, nodePublishSecretRef: {name: csi}}}
    - {name: e, emptyDir: {}}`), &template)
	if err != nil {
		t.Fatal(err)
	}
	want := []v1beta1.ConfigReference{
		{Kind: ConfigMap, Name: "both"},
		{Kind: ConfigMap, Name: "projected"},
		{Kind: ConfigMap, Name: "volume"},
		{Kind: Secret, Name: "csi"},
		{Kind: Secret, Name: "env", Optional: true},
		{Kind: Secret, Name: "env-from"},
		{Kind: Secret, Name: "projected"},
		{Kind: Secret, Name: "pull", Optional: true},
		{Kind: Secret, Name: "volume"},
	}
	if diff := cmp.Diff(want, References(&template)); diff != "" {
		t.Errorf("references (-want +got):\n%s", diff)
	}
}

func TestPlan(t *testing.T) {
	key, owner := Key{Kind: ConfigMap, Name: "settings"}, metav1.OwnerReference{UID: "web"}
	refs := []v1beta1.ConfigReference{{Kind: key.Kind, Name: key.Name}}
	owned := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{owner}}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	missingFor := func(age time.Duration) *metadata {
		return &metadata{ObjectMeta: owned, isCopy: true, origin: origin{MissingSince: &metav1.Time{Time: now.Add(-age)}}}
	}
	var (
		users        = &metadata{}
		copied       = &metadata{ObjectMeta: owned, isCopy: true}
		othersCopy   = &metadata{isCopy: true}
		kept         = &metadata{ObjectMeta: owned, isKept: true}
		othersKept   = &metadata{isKept: true}
		justKept     = &metadata{ObjectMeta: owned, isKept: true, ownsData: true}
		keptAndTaken = &metadata{ObjectMeta: owned, isKept: true, isApplied: true}

		current, earlier, unneeded = Needs{Current: refs, Earlier: refs}, Needs{Earlier: refs}, Needs{}
	)
	for name, c := range map[string]struct {
		needs    Needs
		object   object
		want     []string
		wantGone bool
	}{
		"an object without an up-to-date copy gets one": {
			needs: current, object: object{original: users, content: &corev1.ConfigMap{}}, want: []string{"write copy"},
		},
		"an object with its copy needs nothing": {needs: current, object: object{original: users, copied: copied}},
		"another workload's copy is shared": {
			needs: current, object: object{original: users, copied: othersCopy}, want: []string{"add owner of the copy"},
		},
		"a deleted object that the user's template has is not created again": {
			needs: current, object: object{copied: copied}, want: []string{"mark missing of the copy"}, wantGone: true,
		},
		"its copy stays for a while": {needs: current, object: object{copied: missingFor(pruneTimeout - 1)}, wantGone: true},
		"and is removed then": {
			needs: current, object: object{copied: missingFor(pruneTimeout)}, want: []string{"remove owner of the copy"}, wantGone: true,
		},
		"a deleted object that only an earlier revision has is created again": {
			needs: earlier, object: object{copied: copied}, want: []string{"recreate"},
		},
		"the kept object loses Slipway's field ownership and its copy": {
			needs: earlier, object: object{original: justKept, copied: copied}, want: []string{"disown data", "remove owner of the copy"},
		},
		"a deleted kept object stays deleted":      {needs: earlier, wantGone: true},
		"another workload's kept object is shared": {needs: earlier, object: object{original: othersKept}, want: []string{"add owner"}},
		"a kept object in use gets no copy":        {needs: current, object: object{original: kept}},
		"a kept object that no revision needs is removed": {
			needs: unneeded, object: object{original: kept}, want: []string{"remove owner"},
		},
		"a kept object that a user has applied is never removed": {
			needs: unneeded, object: object{original: keptAndTaken}, want: []string{"give back"},
		},
		"a user's object that no revision needs only loses its copy": {
			needs: unneeded, object: object{original: users, copied: copied}, want: []string{"remove owner of the copy"},
		},
		"a deleted object that no revision needs is not created again": {
			needs: unneeded, object: object{copied: copied}, want: []string{"remove owner of the copy"},
		},
		"a deleted Rollout leaves the kept object that the pods use, and no copy": {
			needs:  Needs{Current: refs, WithoutCopies: true},
			object: object{original: kept, copied: copied},
			want:   []string{"remove owner of the copy"},
		},
	} {
		c.needs.Owner = owner
		snapshot := Snapshot{needs: c.needs, now: now, objects: map[Key]object{key: c.object}}
		var got []string
		for _, next := range snapshot.plan() {
			text := fmt.Sprint(next.actionType)
			if next.target != nil && next.target.isCopy {
				text += " of the copy"
			}
			got = append(got, text)
		}
		if !cmp.Equal(got, c.want) || snapshot.IsGone(key) != c.wantGone {
			t.Errorf("%s: got %q, and IsGone is %t", name, got, snapshot.IsGone(key))
		}
	}
}

func TestAKeptObjectHasOnlyTheDataAndHelmsMetadata(t *testing.T) {
	original := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "login",
			Labels:      map[string]string{"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "web"},
			Annotations: map[string]string{"meta.helm.sh/release-name": "web", corev1.LastAppliedConfigAnnotation: "a password"},
			Finalizers:  []string{"example.com/wait"},
		},
		Type:      corev1.SecretTypeBasicAuth,
		Immutable: new(true),
		Data:      map[string][]byte{"password": []byte("a password")},
	}
	owner := metav1.OwnerReference{UID: "web"}
	want := original.DeepCopy()
	want.ObjectMeta = metav1.ObjectMeta{
		Name:            "login",
		Labels:          map[string]string{"app.kubernetes.io/managed-by": "Helm", keptLabel: "true"},
		Annotations:     map[string]string{"meta.helm.sh/release-name": "web", helmPolicyAnnotation: "keep"},
		OwnerReferences: []metav1.OwnerReference{owner},
	}

	copied := buildCopy(original, nil)
	if diff := cmp.Diff(client.Object(want), buildKept(copied, owner)); diff != "" || readOrigin(copied).Digest != "" {
		t.Errorf("the origin is %+v; the kept Secret (-want +got):\n%s", readOrigin(copied), diff)
	}
}
