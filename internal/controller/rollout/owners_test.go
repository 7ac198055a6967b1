package rollout

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

func TestARetiringRolloutHoldsNewTemplatesUntilItsRoutedReleaseHasEnded(t *testing.T) {
	routed, successor := renamedRollout(routedSnapshot(t))
	unrouted, _ := renamedRollout(pausedSnapshot(t))
	disabled, ended := routed.DeepCopy(), routed.DeepCopy()
	disabled.DeletionTimestamp, disabled.Spec.Disabled = nil, true
	ended.Status = v1beta1.RolloutStatus{}
	key := rolloutapi.WorkloadKeyOf(routed)

	for name, row := range map[string]struct {
		rollouts []client.Object
		want     string
	}{
		"deleted during a release":     {rollouts: []client.Object{routed}, want: "web"},
		"disabled during a release":    {rollouts: []client.Object{disabled}, want: "web"},
		"deleted, without a release":   {rollouts: []client.Object{ended}},
		"deleted, without any routers": {rollouts: []client.Object{unrouted}},
		"a successor takes precedence": {rollouts: []client.Object{routed, successor}, want: "renamed"},
	} {
		c := newFakeClient(t, interceptor.Funcs{List: listWithoutOptions}, row.rollouts...)
		owner, err := Owners{cache: c, live: c}.Find(t.Context(), key.Kind, key.NamespacedName)
		var got string
		if owner != nil {
			got = owner.Name
		}
		if got != row.want || err != nil {
			t.Errorf("%s: got %q and the error %v, want %q", name, got, err, row.want)
		}
	}
}

// listWithoutOptions lists all objects of a kind, because the fake client lacks the field selectors of the API server.
func listWithoutOptions(ctx context.Context, c client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
	return c.List(ctx, list)
}
