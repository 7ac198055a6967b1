package rollout

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// renamedRollout returns a Rollout that is being deleted in mid-release, and a new Rollout with the same spec and another name.
func renamedRollout(s snapshot) (old, successor *v1beta1.Rollout) {
	old = s.rollout
	old.DeletionTimestamp, old.Finalizers = new(metav1.NewTime(testTime)), []string{v1beta1.Finalizer}
	return old, &v1beta1.Rollout{ObjectMeta: metav1.ObjectMeta{Name: "renamed"}, Spec: *old.Spec.DeepCopy()}
}

func TestASuccessorContinuesTheReleaseOnlyIfItHasTheSameSteps(t *testing.T) {
	for name, row := range map[string]struct {
		dropLastStep  bool
		wantReleaseID string
	}{
		"the same steps": {wantReleaseID: "hold"},
		"other steps":    {dropLastStep: true, wantReleaseID: ""},
	} {
		t.Run(name, func(t *testing.T) {
			old, successor := renamedRollout(pausedSnapshot(t))
			if strategy := successor.Spec.Strategy.Active(); row.dropLastStep {
				strategy.Steps = strategy.Steps[:2]
			}
			c := newFakeClient(t, interceptor.Funcs{}, old, successor)

			err := newTestReconciler(t, c).transferRelease(t.Context(), old, successor, testTime)
			if err := errors.Join(err, c.Get(t.Context(), client.ObjectKeyFromObject(successor), successor)); err != nil {
				t.Fatal(err)
			}
			assertEqual(t, "the successor's release ID", successor.Status.Release.ID, row.wantReleaseID)
		})
	}
}

func TestRoutesTrafficFindsARolloutByItsWorkloadAndNotByItsName(t *testing.T) {
	routed, renamedRouted := renamedRollout(routedSnapshot(t))
	_, renamedUnrouted := renamedRollout(pausedSnapshot(t))
	ofOtherWorkload := renamedRouted.DeepCopy()
	ofOtherWorkload.Spec.WorkloadRef.Name = "other"
	key := rolloutapi.WorkloadKeyOf(routed)

	for name, row := range map[string]struct {
		rollouts []client.Object
		want     bool
	}{
		"only the new name exists":            {rollouts: []client.Object{renamedRouted}, want: true},
		"only the old Rollout has routers":    {rollouts: []client.Object{routed, renamedUnrouted}, want: true},
		"no Rollout has routers":              {rollouts: []client.Object{renamedUnrouted}},
		"only another workload's has routers": {rollouts: []client.Object{ofOtherWorkload}},
	} {
		owners := Owners{cache: newFakeClient(t, interceptor.Funcs{}, row.rollouts...)}
		got, err := owners.RoutesTraffic(t.Context(), key.Kind, key.NamespacedName)
		if got != row.want || err != nil {
			t.Errorf("%s: got %t and the error %v, want %t", name, got, err, row.want)
		}
	}
}
