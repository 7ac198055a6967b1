package workload

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/fieldowner"
)

// ErrAborted means that giving a workload back to its own controller would roll out a revision that was aborted, or whose Application's
// rolloutPlan failed.
var ErrAborted = errors.New("its template was aborted")

// ReleaseHold lifts a workload's hold and removes the ManagedLabel, without help from a running manager. It reports whether the
// workload was held. Unless ship is set, it returns ErrAborted instead of rolling out a failed revision.
// It returns a conflict error if the workload has changed since obj was read.
func ReleaseHold(ctx context.Context, c client.Client, driver Driver, obj client.Object, ship bool) (bool, error) {
	hold, err := ReadHoldState(obj)
	if err != nil {
		return false, err
	}
	held := hold != nil
	if held && !ship {
		planFailed := hold.IsForApplication() && hold.KeepHeld
		if planFailed || hold.Failed == Revision(driver, obj) {
			return true, ErrAborted
		}
	}

	// The workload webhook with failurePolicy Fail skips a write by this field manager, so the patch succeeds while Slipway is down.
	asEmergency := client.FieldOwner(fieldowner.EmergencyManager)
	before := obj.DeepCopyObject().(client.Object)
	if held {
		if err := StripHold(driver, Write{Old: before, New: obj, StoredHold: hold, SentHold: hold}); err != nil {
			return true, err
		}
	}
	setManagedLabels(driver, obj, false)
	if err := c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), asEmergency); err != nil {
		return false, err
	}

	// A workload that is not held may still have a canary Deployment, if an earlier call was interrupted after the patch above.
	// Usually there is none, so a Forbidden error from the deletion is ignored for such a workload.
	if deleter, ok := driver.(CanaryDeleter); ok && (!held || hold.Style == StyleCanary) {
		err := deleter.DeleteCanaries(ctx, c, obj)
		if err != nil && (held || !apierrors.IsForbidden(err)) {
			return true, fmt.Errorf("the hold is lifted, but the canary %s still runs: %w", driver.Kind().Kind, err)
		}
	}

	// A user who may change the workload but not its pods can still lift the hold.
	if err := ReattachPods(ctx, c, c, obj); err != nil && !apierrors.IsForbidden(err) {
		return held, err
	}

	// The first patch made Slipway a field manager of the restored fields. Remove that managedFields entry,
	// or the user's next apply would conflict.
	before = obj.DeepCopyObject().(client.Object)
	fieldowner.RemoveManager(obj, fieldowner.EmergencyManager)
	return held, c.Patch(ctx, obj, client.MergeFrom(before), asEmergency)
}
