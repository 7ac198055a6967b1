package faults

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	oam "github.com/slipway-dev/slipway/api/oam/v1alpha2"
	"github.com/slipway-dev/slipway/internal/authz"
)

// guest is a user who has rights in a namespace only while it has the guestsBinding.
const guest = "guest"

func (u *user) application() *oam.Application {
	return &oam.Application{ObjectMeta: u.meta(), Spec: oam.ApplicationSpec{
		Components:  []oam.Component{{Name: name, Type: "worker", Settings: runtime.RawExtension{Raw: []byte(`{"image":"v1"}`)}}},
		RolloutPlan: &oam.RolloutPlan{TargetSize: new(int32(size)), NumBatches: new(int32(2))},
	}}
}

func (u *user) prepareApplication() {
	u.create(u.application())
	u.awaitApplication("v1")
}

func (u *user) releaseApplication(image string) {
	u.patch(u.application(), `{"spec":{"components":[{"name":%q,"type":"worker","settings":{"image":%q}}]}}`, name, image)
	u.awaitApplication(image)
}

func (u *user) awaitApplication(image string) {
	u.await("the Application on "+image, func(w world) bool {
		app, d := one[*oam.Application](w, name), one[*appsv1.Deployment](w, name)
		return app != nil && d != nil && app.Status.Record.Release == nil && !d.Spec.Paused &&
			w.pods()[image] == size && w.readyPods() == size && len(each[*corev1.Pod](w)) == size
	})
}

func (u *user) guestsBinding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{ObjectMeta: u.meta(), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: guest}}}
}

// hostAndDismissGuest leaves a running Application whose author has no rights.
func (u *user) hostAndDismissGuest() {
	asGuest, err := cluster.ClientAs(guest)
	u.err = errors.Join(u.err, err)
	u.create(u.guestsBinding())
	u.insist(func() error { return asGuest.Create(u.ctx, u.application()) })
	u.awaitApplication("v1")
	u.remove(u.guestsBinding())
	u.await("the authorizer to hear of it", func(world) bool {
		missing, _ := authz.Missing(u.ctx, cluster.Client, authenticationv1.UserInfo{Username: guest},
			authz.Right{Verb: "create", Resource: appsv1.Resource("deployments"), Namespace: u.namespace})
		return len(missing) > 0
	})
}
