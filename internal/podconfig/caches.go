package podconfig

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	metadataclient "k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/fieldowner"
	"github.com/slipway-dev/slipway/internal/workload"
)

// startTimeout is how long a reconcile waits for a cache that has just been started. After that, it goes on without the cache.
const startTimeout = 2 * time.Second

const ownerIndex = "owner"

// Caches watches the metadata of ConfigMaps and Secrets. It has one informer for each namespace and kind that a Rollout's workload
// refers to, and only where the manager has the permissions to keep such objects. The caches never have an object's data.
type Caches struct {
	// Context ends all watches.
	Context  context.Context
	Metadata metadataclient.Interface
	// Live asks for the manager's permissions.
	Live client.Writer
	// PermissionInterval is how often a missing permission is checked again.
	PermissionInterval time.Duration
	// Enqueue is called, from any goroutine, when an object has changed that a Rollout has subscribed to.
	Enqueue func(rollout client.ObjectKey)

	mu      sync.Mutex
	watches map[scope]*watch
}

type scope struct{ namespace, kind string }

// watch is the informer of one scope.
type watch struct {
	// subscribers has, for each Rollout, the names of the objects and copies that concern it. Caches.mu guards it.
	subscribers map[client.ObjectKey]sets.Set[string]
	stop        context.CancelFunc
	// started is done once store is set, a permission was found missing, or startTimeout has passed.
	started context.Context
	// store is nil unless the informer is running and has synced.
	store atomic.Pointer[store]
}

// store is the content of a synced informer.
type store struct {
	namespace string
	indexer   cache.Indexer
}

// get returns the metadata of an object, or nil if the object does not exist.
func (s *store) get(name string) *metadata {
	item, _, _ := s.indexer.GetByKey(s.namespace + "/" + name) // An informer's indexer returns no errors.
	found, _ := item.(*metadata)
	return found
}

// namesOwnedBy returns the names of the kept objects that a workload owns, and of the originals of the copies that it owns.
func (s *store) namesOwnedBy(uid types.UID) sets.Set[string] {
	names := sets.New[string]()
	items, _ := s.indexer.ByIndex(ownerIndex, string(uid)) // The index always exists.
	for _, item := range items {
		names.Insert(item.(*metadata).originalName())
	}
	return names
}

// ownedBy is like store.namesOwnedBy, for both kinds. It looks only at the watches that are running.
func (c *Caches) ownedBy(namespace string, uid types.UID) (refs []v1beta1.ConfigReference) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kind := range []string{ConfigMap, Secret} {
		w := c.watches[scope{namespace: namespace, kind: kind}]
		if w == nil {
			continue
		}
		if synced := w.store.Load(); synced != nil {
			for name := range synced.namesOwnedBy(uid) {
				refs = append(refs, v1beta1.ConfigReference{Kind: kind, Name: name})
			}
		}
	}
	return refs
}

// subscribe replaces the objects whose changes enqueue a Rollout. It returns the synced stores of the objects' kinds, by kind.
func (c *Caches) subscribe(ctx context.Context, rollout client.ObjectKey, refs []v1beta1.ConfigReference) map[string]*store {
	stores := map[string]*store{}
	for _, kind := range []string{ConfigMap, Secret} {
		names := sets.New[string]()
		for _, ref := range refs {
			if ref.Kind == kind {
				names.Insert(ref.Name, copyName(ref.Name))
			}
		}
		w := c.setSubscription(rollout, scope{namespace: rollout.Namespace, kind: kind}, names)
		if w == nil {
			continue
		}
		select {
		case <-w.started.Done():
		case <-ctx.Done():
		}
		if synced := w.store.Load(); synced != nil {
			stores[kind] = synced
		}
	}
	return stores
}

// setSubscription starts a scope's watch for its first subscriber, and stops it after its last. It returns nil if names is empty.
func (c *Caches) setSubscription(rollout client.ObjectKey, in scope, names sets.Set[string]) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[in]
	switch {
	case len(names) > 0:
		if w == nil {
			w = c.start(in)
		}
		w.subscribers[rollout] = names
		return w
	case w != nil:
		delete(w.subscribers, rollout)
		if len(w.subscribers) == 0 {
			w.stop()
			delete(c.watches, in)
		}
	}
	return nil
}

// start starts the watch of a scope. The caller must hold c.mu.
func (c *Caches) start(in scope) *watch {
	ctx, stop := context.WithCancel(c.Context)
	started, markStarted := context.WithTimeout(ctx, startTimeout)
	w := &watch{subscribers: map[client.ObjectKey]sets.Set[string]{}, stop: stop, started: started}
	if c.watches == nil {
		c.watches = map[scope]*watch{}
	}
	c.watches[in] = w

	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		defer markStarted()
		allowed, err := retryMayKeep(ctx, c.Live, in)
		if err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot check the permissions to keep config", "namespace", in.namespace)
		}
		if allowed {
			c.runInformer(ctx, in, w, markStarted)
		}
	}, c.PermissionInterval)
	return w
}

// retryMayKeep is MayKeep with a few quick retries, so that one failed request does not leave a release without its copies.
func retryMayKeep(ctx context.Context, c client.Writer, in scope) (allowed bool, err error) {
	err = retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
		allowed, err = MayKeep(ctx, c, in.namespace, in.kind)
		return err
	})
	return allowed, err
}

// runInformer fills w.store until the context ends or the manager loses its permission.
func (c *Caches) runInformer(ctx context.Context, in scope, w *watch, markStarted func()) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer w.store.Store(nil)

	indexers := cache.Indexers{ownerIndex: indexByOwner}
	informer := metadatainformer.NewFilteredMetadataInformer(c.Metadata, resourceOf(in.kind), in.namespace, 0, indexers, nil).Informer()
	notify := func(item any) {
		if name, err := cache.DeletionHandlingObjectToName(item); err == nil && w.store.Load() != nil {
			c.notify(w, func(names sets.Set[string]) bool { return names.Has(name.Name) })
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: notify, UpdateFunc: func(_, item any) { notify(item) }, DeleteFunc: notify}

	// These calls fail only for an informer that has been started.
	_, _ = informer.AddEventHandler(handler)
	_ = informer.SetTransform(trim)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			stop()
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})
	go informer.RunWithContext(ctx)

	if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		w.store.Store(&store{namespace: in.namespace, indexer: informer.GetIndexer()})
		markStarted()
		c.notify(w, func(sets.Set[string]) bool { return true })
	}
	<-ctx.Done()
}

// notify enqueues each subscriber of a watch for whose names isConcerned is true.
func (c *Caches) notify(w *watch, isConcerned func(names sets.Set[string]) bool) {
	var concerned []client.ObjectKey
	c.mu.Lock()
	for rollout, names := range w.subscribers {
		if isConcerned(names) {
			concerned = append(concerned, rollout)
		}
	}
	c.mu.Unlock()
	for _, rollout := range concerned {
		c.Enqueue(rollout)
	}
}

// trim reduces an object to its metadata type. That also drops kubectl's last-applied-configuration, which has a Secret's data.
func trim(item any) (any, error) {
	if obj, isUntrimmed := item.(*metav1.PartialObjectMetadata); isUntrimmed {
		return metadataOf(obj), nil
	}
	return item, nil
}

func metadataOf(obj *metav1.PartialObjectMetadata) *metadata {
	m := &metadata{ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, ResourceVersion: obj.ResourceVersion}}
	m.isCopy, m.isKept = obj.Labels[copyLabel] != "", obj.Labels[keptLabel] != ""
	if !m.isCopy && !m.isKept {
		return m
	}
	m.OwnerReferences, m.origin = obj.OwnerReferences, readOrigin(obj)
	m.isApplied = slices.ContainsFunc(obj.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldowner.Manager
	})
	m.ownsData = slices.ContainsFunc(obj.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Data       *struct{} `json:"f:data"`
			BinaryData *struct{} `json:"f:binaryData"`
		}
		isOwn := entry.Manager == fieldowner.Manager && json.Unmarshal([]byte(workload.MustJSON(entry.FieldsV1)), &fields) == nil
		return isOwn && (fields.Data != nil || fields.BinaryData != nil)
	})
	return m
}

func indexByOwner(item any) ([]string, error) {
	var uids []string
	for _, ref := range item.(*metadata).OwnerReferences {
		uids = append(uids, string(ref.UID))
	}
	return uids, nil
}
