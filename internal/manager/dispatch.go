package manager

import (
	"context"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// namespaceCache is the cache as one namespace's client sees it: its informers tell only of that namespace.
type namespaceCache struct {
	cache.Cache
	dispatchers *dispatchers
	namespace   string
}

func (c namespaceCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	d, err := c.dispatchers.of(ctx, obj, opts...)
	if err != nil {
		return nil, err
	}
	return namespaceInformer{Informer: d.informer, dispatcher: d, namespace: c.namespace}, nil
}

type namespaceInformer struct {
	cache.Informer
	dispatcher *dispatcher
	namespace  string
}

// AddEventHandler takes the one handler that a client has for a kind.
func (i namespaceInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	i.dispatcher.subscribe(i.namespace, handler)
	return i.dispatcher.registration, nil
}

// informerKey has the Go type too, since the typed, unstructured and metadata forms of a kind have separate informers.
type informerKey struct {
	kind schema.GroupVersionKind
	form reflect.Type
}

// dispatchers has a dispatcher for each informer of a cache.
type dispatchers struct {
	cache  cache.Cache
	scheme *runtime.Scheme

	mu     sync.Mutex
	byKind map[informerKey]*dispatcher
}

func (all *dispatchers) of(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (*dispatcher, error) {
	kind, err := apiutil.GVKForObject(obj, all.scheme)
	if err != nil {
		return nil, err
	}
	// This waits for the informer to fill, so it is done outside the lock.
	informer, err := all.cache.GetInformer(ctx, obj, opts...)
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	key := informerKey{kind, reflect.TypeOf(obj)}
	if all.byKind[key] == nil {
		d := &dispatcher{informer: informer, handlers: map[string]toolscache.ResourceEventHandler{}, newest: map[string]string{}}
		d.registration, err = informer.AddEventHandler(d)
		if err != nil {
			return nil, err
		}
		all.byKind[key] = d
	}
	return all.byKind[key], nil
}

// dispatcher passes each event of an informer to the handler of its namespace. A filtering handler for each namespace would be simpler,
// but each would be added to every namespace's watch, and so memory would grow with the square of their number.
type dispatcher struct {
	informer     cache.Informer
	registration toolscache.ResourceEventHandlerRegistration

	mu       sync.Mutex
	handlers map[string]toolscache.ResourceEventHandler
	// newest has the highest resourceVersion that each namespace's events have had.
	newest map[string]string
}

// subscribe tells a new handler how far its namespace's events have come, which is all that a client needs of the earlier ones.
func (d *dispatcher) subscribe(namespace string, handler toolscache.ResourceEventHandler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handlers[namespace] = handler
	if d.newest[namespace] != "" {
		handler.OnAdd(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: d.newest[namespace]}}, true)
	}
}

// record notes an event's resourceVersion, and returns the handler that is to get the event.
func (d *dispatcher) record(item any) toolscache.ResourceEventHandler {
	if tombstone, is := item.(toolscache.DeletedFinalStateUnknown); is {
		item = tombstone.Obj
	}
	obj, isObject := item.(metav1.Object)
	if !isObject {
		return toolscache.ResourceEventHandlerFuncs{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	namespace := obj.GetNamespace()
	// The comparison fails for a namespace's first event, which has nothing to be compared with.
	order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), d.newest[namespace])
	if err != nil || order > 0 {
		d.newest[namespace] = obj.GetResourceVersion()
	}
	if d.handlers[namespace] == nil {
		return toolscache.ResourceEventHandlerFuncs{}
	}
	return d.handlers[namespace]
}

func (d *dispatcher) OnAdd(obj any, initial bool) { d.record(obj).OnAdd(obj, initial) }
func (d *dispatcher) OnUpdate(old, obj any)       { d.record(obj).OnUpdate(old, obj) }
func (d *dispatcher) OnDelete(obj any)            { d.record(obj).OnDelete(obj) }
