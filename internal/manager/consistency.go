package manager

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newClientFor returns the constructor of a client that reads its own writes from a cache of some namespaces, or with none of all.
//
// controller-runtime's client takes a write as cached once it has seen any event of that kind with as high a resourceVersion.
// That holds within one watch, but a cache of several namespaces has a watch for each. So each namespace gets a client of its own,
// which sees only that namespace's events.
func newClientFor(namespaces []string) client.NewClientFunc {
	if len(namespaces) == 0 {
		return client.New
	}
	return func(config *rest.Config, options client.Options) (client.Client, error) {
		shared := &dispatchers{cache: options.Cache.Reader.(cache.Cache), byKind: map[informerKey]*dispatcher{}, scheme: options.Scheme}
		newClient := func(namespace string) (client.Client, error) {
			own, ownCache := options, *options.Cache
			ownCache.Reader = namespaceCache{Cache: shared.cache, dispatchers: shared, namespace: namespace}
			own.Cache = &ownCache
			return client.New(config, own)
		}
		clusterScoped, err := newClient("")
		if err != nil {
			return nil, err
		}
		c := perNamespaceClient{Client: clusterScoped, namespaced: map[string]client.Client{}}
		for _, namespace := range namespaces {
			c.namespaced[namespace], err = newClient(namespace)
			if err != nil {
				return nil, err
			}
		}
		return c, nil
	}
}

// perNamespaceClient passes each request to the client of its namespace.
type perNamespaceClient struct {
	// Client serves the requests that have no watched namespace.
	client.Client
	namespaced map[string]client.Client
}

func (c perNamespaceClient) in(namespace string) client.Client {
	own, watched := c.namespaced[namespace]
	if !watched {
		return c.Client
	}
	return own
}

func (c perNamespaceClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.in(key.Namespace).Get(ctx, key, obj, opts...)
}

func (c perNamespaceClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.Namespace == "" && !options.DisableReadYourWritesConsistency {
		// A list of all namespaces must show the writes to each, and only that one's client can wait for them.
		for namespace, own := range c.namespaced {
			one := slices.Concat(opts, []client.ListOption{client.InNamespace(namespace), client.Limit(1)})
			if err := own.List(ctx, list.DeepCopyObject().(client.ObjectList), one...); err != nil {
				return err
			}
		}
	}
	return c.in(options.Namespace).List(ctx, list, opts...)
}

func (c perNamespaceClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.in(obj.GetNamespace()).Create(ctx, obj, opts...)
}

func (c perNamespaceClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.in(obj.GetNamespace()).Update(ctx, obj, opts...)
}

func (c perNamespaceClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.in(obj.GetNamespace()).Patch(ctx, obj, patch, opts...)
}

func (c perNamespaceClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.in(namespaceOf(obj)).Apply(ctx, obj, opts...)
}

func (c perNamespaceClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.in(obj.GetNamespace()).Delete(ctx, obj, opts...)
}

func (c perNamespaceClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c perNamespaceClient) SubResource(name string) client.SubResourceClient {
	return perNamespaceSubResource{SubResourceClient: c.Client.SubResource(name), parent: c, name: name}
}

// namespaceOf reads the namespace of a typed or an unstructured apply configuration.
func namespaceOf(obj runtime.ApplyConfiguration) string {
	switch obj := obj.(type) {
	case interface{ GetNamespace() *string }:
		return ptr.Deref(obj.GetNamespace(), "")
	case interface{ GetNamespace() string }:
		return obj.GetNamespace()
	}
	return ""
}

type perNamespaceSubResource struct {
	// SubResourceClient serves Get and Create, which no later read waits for.
	client.SubResourceClient
	parent perNamespaceClient
	name   string
}

func (s perNamespaceSubResource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return s.parent.in(obj.GetNamespace()).SubResource(s.name).Update(ctx, obj, opts...)
}

func (s perNamespaceSubResource) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	return s.parent.in(obj.GetNamespace()).SubResource(s.name).Patch(ctx, obj, patch, opts...)
}

func (s perNamespaceSubResource) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return s.parent.in(namespaceOf(obj)).SubResource(s.name).Apply(ctx, obj, opts...)
}
