package cli

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestDisownOutlastsABurstOfStatusWrites(t *testing.T) {
	web := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	conflicts := 10
	busy := fake.NewClientBuilder().WithObjects(web).WithInterceptorFuncs(interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
			if conflicts == 0 {
				return c.Patch(ctx, obj, patch, options...)
			}
			conflicts--
			return apierrors.NewConflict(appsv1.Resource("statefulsets"), obj.GetName(), errors.New("the object has been modified"))
		},
	}).Build()
	if err := (&remote{Client: busy}).disown(t.Context(), web); err != nil || conflicts > 0 {
		t.Errorf("got %v, with %d conflicts to come", err, conflicts)
	}
}
