package partitioned

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/workload"
)

func (*partitionDriver) SetTemplate(obj client.Object, templateJSON json.RawMessage) error {
	var template map[string]any
	if err := kjson.Unmarshal(templateJSON, &template); err != nil {
		return err
	}
	return unstructured.SetNestedMap(contentOf(obj), template, "spec", "template")
}

func (d *partitionDriver) FinishDeferral(ctx context.Context, c workload.Clients, obj client.Object) error {
	s, err := d.observe(ctx, c, obj, workload.ObserveOptions{})
	if err != nil {
		return err
	}

	// Wait until it is safe to put the user's template back. A controller that updates by ordinal only needs to have recorded the stable
	// revision, from which it creates the pods below the partition.
	// Any other controller may create a missing pod from the template in the spec, so all pods must exist first.
	target := s.snapshot.Target
	awaitsPods := !d.updatesInOrder(s.fields) && int32(len(s.pods)) < target.Replicas
	staysDeferred := !workload.IsRestoring(obj) && target.Capabilities.NeedsStableTemplate
	if target.Pending || awaitsPods || staysDeferred {
		return nil
	}

	hold := *s.snapshot.Hold
	hold.DefersTemplate, hold.MaxUpdated = false, workload.MaxUpdated{}
	if err := workload.WriteHoldState(ctx, c, obj.DeepCopyObject().(client.Object), hold); err != nil {
		return fmt.Errorf("giving the %s its template back: %w", d.kind.Kind, err)
	}
	return nil
}
