package traffic

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/notfound"
)

// getRoute returns a route, or nil if the namespace has none, and makes sure that its kind is watched.
// A kind whose version is empty or is not served stands for the version that the cluster prefers.
func (c Clients) getRoute(ctx context.Context, named schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	kind, found, err := mapRouteKind(c.RESTMapper(), named)
	if !found {
		return nil, err
	}
	obj, err := c.get(ctx, kind, key)
	// The mapper keeps a version that it has once seen.
	unserved, moved := errors.AsType[*notfound.VersionError](err)
	if moved {
		if err := c.Watcher.stop(ctx, kind); err != nil {
			return nil, err
		}
		kind.Version = unserved.Served
		obj, err = c.get(ctx, kind, key)
	}
	if err != nil {
		return nil, err
	}
	return obj, c.Watcher.watchKind(kind)
}

// mapRouteKind returns a kind in the version that is named, or else in the preferred one. A kind that is not namespaced is not found.
func mapRouteKind(mapper meta.RESTMapper, named schema.GroupVersionKind) (kind schema.GroupVersionKind, found bool, err error) {
	var mapping *meta.RESTMapping
	if named.Version != "" {
		mapping, err = mapper.RESTMapping(named.GroupKind(), named.Version)
	}
	if named.Version == "" || meta.IsNoMatchError(err) {
		mapping, err = mapper.RESTMapping(named.GroupKind())
	}
	switch {
	case meta.IsNoMatchError(err):
		return kind, false, nil
	case err != nil:
		return kind, false, err
	}
	return mapping.GroupVersionKind, mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}
