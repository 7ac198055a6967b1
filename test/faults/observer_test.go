package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/api/rollouts/v1alpha1"
	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// change is one write that the API server stored. All kinds are in one etcd, so versions give the true order across kinds.
type change struct {
	version uint64
	obj     client.Object
	gone    bool
	seen    time.Time
	// backup is set on the last change that a backup has. The history goes on in the namespace that it is restored to.
	backup bool
}

// observer keeps every change, by watches of its own.
type observer struct {
	mu      sync.Mutex
	changes map[string][]change
	// latest has each namespace after all of its changes.
	latest map[string]world
	// lost is set once a watch has missed something.
	lost error
	stop func()
}

// start forgets all, and begins with the objects as they are. It is needed again after a restart of the API server.
func (o *observer) start() error {
	ctx, cancel := context.WithCancel(cluster.Context())
	var watches sync.WaitGroup
	o.stop = func() { cancel(); watches.Wait() }
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes, o.latest, o.lost = map[string][]change{}, map[string]world{}, nil
	for _, list := range []client.ObjectList{
		&corev1.PodList{}, &appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &corev1.ServiceList{}, &discoveryv1.EndpointSliceList{},
		&networkingv1.IngressList{}, &v1beta1.RolloutList{}, &v1alpha1.RolloutHistoryList{}, &oam.ApplicationList{}, &rbacv1.RoleBindingList{},
		&appsv1.StatefulSetList{}, &batchv1.JobList{},
	} {
		if err := errors.Join(cluster.Client.List(ctx, list), meta.EachListItem(list, func(obj runtime.Object) error {
			o.add(watch.Event{Type: watch.Added, Object: obj})
			return nil
		})); err != nil {
			return err
		}
		w, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return cluster.Client.Watch(ctx, list, &client.ListOptions{Raw: &options})
			},
		})
		if err != nil {
			return err
		}
		watches.Go(func() {
			for event := range w.ResultChan() {
				o.mu.Lock()
				o.add(event)
				o.mu.Unlock()
			}
		})
	}
	return nil
}

func (o *observer) add(event watch.Event) {
	obj, is := event.Object.(client.Object)
	if !is {
		o.lost = fmt.Errorf("the observer has lost a watch: %v", event.Object)
		return
	}
	// A Job stands for its pods, so that every pod here is the workload's.
	if _, isPod := obj.(*corev1.Pod); isPod && obj.GetLabels()[batchv1.JobNameLabel] != "" {
		return
	}
	obj.SetManagedFields(nil)
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // etcd's are numbers
	changes := o.changes[obj.GetNamespace()]
	at, _ := slices.BinarySearchFunc(changes, version, func(c change, v uint64) int { return cmp.Compare(c.version, v) })
	added := change{version: version, obj: obj, gone: event.Type == watch.Deleted, seen: time.Now()}
	o.changes[obj.GetNamespace()] = slices.Insert(changes, at, added)
	if o.latest[obj.GetNamespace()] == nil {
		o.latest[obj.GetNamespace()] = world{}
	}
	// One watch brings all the changes of an object, so they come in order.
	o.latest[obj.GetNamespace()].apply(added)
}

func (o *observer) history(namespace string) ([]change, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.changes[namespace]), o.lost
}

// now returns a namespace as it was last seen.
func (o *observer) now(namespace string) world {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.latest[namespace])
}
