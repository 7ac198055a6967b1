package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/rolloutctl"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/test/harness"
)

// user simulates the person who performs a scenario's actions in one namespace. Writes are retried, because the webhooks reject them while
// no manager runs. After the first failure, which is stored in err, all further writes and waits are skipped.
type user struct {
	ctx       context.Context
	namespace string
	err       error
	// restoredHistory holds the changes up to the backup, if the user's objects were restored from another namespace.
	restoredHistory []change
}

// history returns all changes to the user's objects, including the changes from before a restore.
func (u *user) history() ([]change, error) {
	history, err := clusterObserver.history(u.namespace)
	return slices.Concat(u.restoredHistory, history), err
}

func (u *user) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: u.namespace, Name: appName}
}

func (u *user) deployment() *appsv1.Deployment {
	d := harness.Deployment(u.namespace, appName)
	d.Spec.Replicas = new(int32(workloadSize))
	return d
}

// await waits until done returns true for the namespace's latest snapshot. description names the condition in the error message.
func (u *user) await(description string, done func(snapshot) bool) {
	if u.err != nil {
		return
	}
	if err := harness.Await(u.ctx, func() (bool, error) { return done(clusterObserver.snapshot(u.namespace)), nil }); err != nil {
		s := clusterObserver.snapshot(u.namespace)
		u.err = fmt.Errorf("waiting for %s: %w\n%s", description, err, s.endState())
		if ro := s.rollout(); ro != nil {
			u.err = fmt.Errorf("%w\nmessage: %s", u.err, ro.Status.Message)
		}
	}
}

// retry repeats a write until the write succeeds or the wait times out.
func (u *user) retry(write func() error) {
	var lastErr error
	u.await("a write", func(snapshot) bool {
		lastErr = write()
		return lastErr == nil
	})
	if lastErr != nil {
		u.err = errors.Join(u.err, lastErr)
	}
}

func (u *user) create(objects ...client.Object) {
	for _, obj := range objects {
		u.retry(func() error { return cluster.Client.Create(u.ctx, obj) })
	}
}

func (u *user) delete(obj client.Object) {
	u.retry(func() error { return client.IgnoreNotFound(cluster.Client.Delete(u.ctx, obj)) })
}

// patch applies a JSON merge patch, given as a format string, to obj. A missing object is not an error.
func (u *user) patch(obj client.Object, format string, args ...any) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	u.retry(func() error { return client.IgnoreNotFound(cluster.Client.Patch(u.ctx, obj, patch)) })
}

func (u *user) annotateRollout(key, value string) {
	u.patch(&v1beta1.Rollout{ObjectMeta: u.meta()}, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// setImage changes the image of the user's workload. If the image's name starts with "crashes", the sandbox makes the new pods crash.
func (u *user) setImage(image string) {
	neverReadyJSON := "null"
	if strings.HasPrefix(image, "crashes") {
		neverReadyJSON = `"` + sandbox.Crashes + `"`
	}
	var obj client.Object = &appsv1.Deployment{ObjectMeta: u.meta()}
	if getObject[*appsv1.StatefulSet](clusterObserver.snapshot(u.namespace), appName) != nil {
		obj = &appsv1.StatefulSet{ObjectMeta: u.meta()}
	}
	u.patch(obj, `{"spec":{"template":{"metadata":{"annotations":{%q:%s}},"spec":{"containers":[{"name":"app","image":%q}]}}}}`,
		sandbox.NeverReady, neverReadyJSON, image)
}

func (u *user) awaitPause(step int32) {
	u.await(fmt.Sprint("the pause of step ", step), func(s snapshot) bool { return pausedStep(s) == step })
}

// tryApprove approves the step that is paused in the snapshot. It returns false if no step is paused or if the write fails.
func (u *user) tryApprove(s snapshot) bool {
	return pausedStep(s) > 0 && rolloutctl.ApproveStep(u.ctx, cluster.Client, s.rollout().DeepCopy()) == nil
}

// approve waits until the given step is paused, and approves the step.
func (u *user) approve(step int32) {
	u.await(fmt.Sprint("the approval of step ", step), func(s snapshot) bool { return pausedStep(s) == step && u.tryApprove(s) })
}

func (u *user) awaitSettled(image string) {
	u.await("all pods on "+image, func(s snapshot) bool { return isSettled(s, image) })
}

func (u *user) awaitMessage(text string) {
	u.await(fmt.Sprintf("the message %q", text), func(s snapshot) bool {
		return s.rollout() != nil && strings.Contains(s.rollout().Status.Message, text)
	})
}

func (u *user) releaseV2() { u.release("v2") }

// release changes the image, approves both steps, and waits until the release has finished.
func (u *user) release(image string) {
	u.setImage(image)
	u.approve(1)
	u.approve(2)
	u.awaitSettled(image)
}
