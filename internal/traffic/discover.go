package traffic

import (
	"context"
	"fmt"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/traffic/provider"
)

var virtualService = schema.GroupKind{Group: destinationRule.Group, Kind: "VirtualService"}

// Discover returns an entry for each of some Services that has a route on which a built-in provider could put a weight.
func Discover(ctx context.Context, c client.Client, namespace string, services []string) ([]v1beta1.TrafficRoutingRef, error) {
	var routes []unstructured.Unstructured
	for _, kind := range []schema.GroupKind{HTTPRouteKind.GroupKind(), IngressKind.GroupKind(), virtualService} {
		mapping, err := c.RESTMapper().RESTMapping(kind)
		var list unstructured.UnstructuredList
		if err == nil {
			list.SetGroupVersionKind(mapping.GroupVersionKind)
			err = c.List(ctx, &list, client.InNamespace(namespace))
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("looking for each %s: %w", kind.Kind, err)
		}
		routes = append(routes, list.Items...)
	}
	var found []v1beta1.TrafficRoutingRef
	for _, service := range services {
		e := Entry{Ref: v1beta1.TrafficRoutingRef{Service: service}, Canary: CanaryName(service)}
		for i := range routes {
			e.add(ctx, originalOf(&routes[i]))
		}
		if e.Ref.Ingress != nil || len(EditedBy(e.Ref)) > 0 {
			found = append(found, e.Ref)
		}
	}
	return found, nil
}

// add names a route in an entry, if it leads to the Service and the entry has room for one of its kind.
func (e *Entry) add(ctx context.Context, route *unstructured.Unstructured) {
	kind := route.GroupVersionKind()
	if kind == IngressKind {
		user, err := typed[networkingv1.Ingress](route)
		if err == nil {
			_, err = provider.CanaryIngress(ctx, user, "nginx", e.split(), nil)
		}
		if err == nil && e.Ref.Ingress == nil {
			e.Ref.Ingress = &v1beta1.IngressRef{Name: user.Name, ClassType: classFor(user)}
		}
		return
	}
	l := layer{Split: new(e.split()), Custom: kind.GroupKind() == virtualService}
	switch _, err := l.over(ctx, route, read(route, false), noScripts); {
	case err != nil:
	case l.Custom:
		e.Ref.CustomNetworkRefs = append(e.Ref.CustomNetworkRefs, v1beta1.ObjectRef{APIVersion: route.GetAPIVersion(), Kind: kind.Kind, Name: route.GetName()})
	case e.Ref.Gateway == nil:
		e.Ref.Gateway = &v1beta1.GatewayRef{HTTPRouteName: new(route.GetName())}
	}
}

// classFor returns the classType that an Ingress's class suggests. One that is not known stays as it is, and so asks for a script.
func classFor(ingress *networkingv1.Ingress) string {
	switch class := ingress.Spec.IngressClassName; {
	case class == nil, strings.Contains(*class, "nginx"):
		return ""
	default:
		return *class
	}
}
