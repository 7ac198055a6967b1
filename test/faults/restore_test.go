//go:build long

package faults

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// restore backs the namespace up, and creates its objects in another one, in any order. The user goes on there.
// The ReplicaSets may be left out. The pods and the policy always are, so that a failure has to hold by itself.
func (w *whim) restore() {
	withReplicaSets, order := w.random.IntN(2) == 0, rand.New(rand.NewPCG(w.random.Uint64(), 0))
	// The slowest watch must have caught up with the moment of the backup.
	moment := time.Now()
	time.Sleep(time.Second)
	history, err := seen.history(w.namespace)
	w.err = errors.Join(w.err, err)
	for len(history) > 0 && history[len(history)-1].seen.After(moment) {
		history = history[:len(history)-1]
	}
	backup := world{}
	for _, c := range history {
		backup.apply(c)
	}
	// A backup leaves out what is being deleted, and without a Rollout there is no release to restore.
	if all := each[*v1beta1.Rollout](backup); len(all) != 1 || all[0].DeletionTimestamp != nil || all[0].Name != w.rollout {
		return
	}
	for _, obj := range backup {
		switch obj.(type) {
		case *appsv1.Deployment, *v1beta1.Rollout:
			w.remove(obj.DeepCopyObject().(client.Object))
		}
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "restored-"}}
	w.create(namespace)
	history[len(history)-1].backup = true
	w.earlier, w.namespace = append(w.earlier, history...), namespace.Name

	objects := slices.SortedFunc(maps.Values(backup), func(a, b client.Object) int {
		return cmp.Compare(fmt.Sprintf("%T %s", a, a.GetName()), fmt.Sprintf("%T %s", b, b.GetName()))
	})
	objects = slices.DeleteFunc(objects, func(obj client.Object) bool { return restorable(obj, withReplicaSets) == nil })
	order.Shuffle(len(objects), func(a, b int) { objects[a], objects[b] = objects[b], objects[a] })
	for _, saved := range objects {
		obj := restorable(saved, withReplicaSets)
		obj.SetNamespace(w.namespace)
		w.insist(func() error { return client.IgnoreAlreadyExists(cluster.Client.Create(w.ctx, obj)) })
		time.Sleep(time.Duration(order.ExpFloat64() * float64(300*time.Millisecond)))
	}
}

// restorable returns what a backup tool creates for an object, or nil if it creates nothing.
func restorable(saved client.Object, withReplicaSets bool) client.Object {
	if saved.GetDeletionTimestamp() != nil {
		return nil
	}
	meta := metav1.ObjectMeta{Name: saved.GetName(), Labels: saved.GetLabels(), Annotations: saved.GetAnnotations()}
	var obj client.Object
	switch saved := saved.(type) {
	case *appsv1.Deployment:
		obj = &appsv1.Deployment{ObjectMeta: meta, Spec: saved.Spec}
	case *appsv1.ReplicaSet:
		if !withReplicaSets {
			return nil
		}
		obj = &appsv1.ReplicaSet{ObjectMeta: meta, Spec: saved.Spec}
	case *corev1.Service:
		obj = &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: saved.Spec.Selector, Ports: saved.Spec.Ports}}
	case *networkingv1.Ingress:
		obj = &networkingv1.Ingress{ObjectMeta: meta, Spec: saved.Spec}
	case *v1beta1.Rollout:
		obj = &v1beta1.Rollout{ObjectMeta: meta, Spec: saved.Spec}
	default:
		return nil
	}
	return obj.DeepCopyObject().(client.Object)
}
