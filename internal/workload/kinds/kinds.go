// Package kinds is the registry of the kinds of workload that Slipway can release. It is the only package that imports the drivers.
//
// To add a kind, implement workload.Driver, add the driver to Drivers, and mention the kind in Description.
// The manager also needs RBAC permissions for the kind, which are in charts/slipway/templates/_rules.tpl.
package kinds

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/deployment"
	"github.com/slipway-dev/slipway/internal/workload/partitioned"
)

// Drivers has one driver for each API version of each built-in kind. The webhooks are registered in this order.
var Drivers = []workload.Driver{
	deployment.Driver{},
	partitioned.StatefulSet(),
	partitioned.DaemonSet(),
	partitioned.CloneSetV1alpha1(),
	partitioned.CloneSetV1beta1(),
	partitioned.AdvancedStatefulSet("v1alpha1"),
	partitioned.AdvancedStatefulSet("v1beta1"),
	partitioned.AdvancedDaemonSet("v1alpha1"),
	partitioned.AdvancedDaemonSet("v1beta1"),
}

// Description names the kinds in Drivers, for error messages.
const Description = "a Deployment, StatefulSet or DaemonSet of apps/v1, or a CloneSet, StatefulSet or DaemonSet of apps.kruise.io"

// Registry finds drivers. The zero value knows the kinds in Drivers.
type Registry struct {
	// Custom treats any other custom resource as a workload that has the fields of a StatefulSet.
	Custom bool
}

// Driver returns the driver of a kind, or nil if there is none.
func (r Registry) Driver(kind schema.GroupVersionKind) workload.Driver {
	for _, driver := range Drivers {
		if driver.Kind() == kind {
			return driver
		}
	}
	if r.Custom {
		return partitioned.Custom(kind)
	}
	return nil
}

// Webhooks returns the configurations of the webhooks that workload.Admission handles, for all kinds that the registry knows.
// The argument is the client config that each webhook gets.
func (r Registry) Webhooks(to admissionv1.WebhookClientConfig) []admissionv1.MutatingWebhook {
	drivers := slices.Clone(Drivers)
	if r.Custom {
		drivers = append(drivers, partitioned.AnyCustom())
	}
	return workload.Webhooks(drivers, to)
}

// ChildAdmitters returns the drivers that have a webhook for the objects that their workloads own, such as ReplicaSets.
func ChildAdmitters() []workload.ChildAdmitter {
	var admitters []workload.ChildAdmitter
	for _, driver := range Drivers {
		if admitter, ok := driver.(workload.ChildAdmitter); ok {
			admitters = append(admitters, admitter)
		}
	}
	return admitters
}

// Index adds the field indexes that the drivers need to a cache.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	for _, driver := range Drivers {
		if withIndexes, ok := driver.(workload.Indexer); ok {
			if err := withIndexes.AddIndexes(ctx, indexer); err != nil {
				return fmt.Errorf("adding the cache indexes for kind %s: %w", driver.Kind().Kind, err)
			}
		}
	}
	return nil
}

// AdmissionPolicies returns the ValidatingAdmissionPolicies, with their bindings, that protect held workloads from harmful updates when
// Slipway's webhooks are not called.
func AdmissionPolicies() []client.Object {
	var objects []client.Object
	for _, driver := range Drivers {
		objects = append(objects, workload.AdmissionPolicy(driver)...)
	}
	return objects
}

// WithoutHold returns an object of any kind as it would be if its hold were lifted. An object that is not held is returned as it is.
func WithoutHold(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	driver := Registry{Custom: true}.Driver(stored.GroupVersionKind())
	hold, err := workload.ReadHoldState(stored)
	if driver == nil || hold == nil {
		return stored, err
	}

	obj := driver.New()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, obj); err != nil {
		return nil, err
	}
	echo := workload.Write{Old: obj.DeepCopyObject().(client.Object), New: obj, StoredHold: hold, SentHold: hold}
	if err := workload.StripHold(driver, echo); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	return &unstructured.Unstructured{Object: content}, err
}
