package podconfig

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// pruneTimeout is how long the copy of a deleted object stays while the user's template still refers to that object.
// Argo CD prunes an object before it applies the template that replaces it. Without such a template, the user meant the data to go.
const pruneTimeout = 5 * time.Minute

// Needs says which ConfigMaps and Secrets one workload needs.
type Needs struct {
	Namespace string
	// Owner refers to the workload.
	Owner metav1.OwnerReference
	// Current has the references of the user's pod template. Slipway never creates such an object again, because the user still
	// manages it, and may have deleted it on purpose.
	Current []v1beta1.ConfigReference
	// Earlier has the references of the stable revision, and of the last good revision before it.
	Earlier []v1beta1.ConfigReference
	// Former has the references that the workload may have needed at some time, whose copies and kept objects may be left over.
	Former []v1beta1.ConfigReference
	// WithoutCopies is set for a workload that will have no further release.
	WithoutCopies bool
}

// Snapshot is the state of the objects that a workload needs or owns. The zero value knows no objects, and asks for no changes.
type Snapshot struct {
	needs Needs
	now   time.Time
	// objects lacks the objects of a kind that the manager may not keep in the namespace, or has not listed yet.
	objects map[Key]object
}

// object is the state of one ConfigMap or Secret, and of its copy.
type object struct {
	// original and copied are nil if the object, or its copy, does not exist.
	original, copied *metadata
	// content is the original with its data. It is read only if the copy is missing or out of date.
	content client.Object
}

// metadata is what the Keeper's caches have of a ConfigMap or a Secret.
type metadata struct {
	// ObjectMeta has only the namespace, the name, the resourceVersion and the owner references.
	metav1.ObjectMeta
	// isCopy is set for a copy, and origin then describes its original.
	isCopy bool
	origin origin
	// isKept is set for an object that Slipway has created again. isApplied is set if anyone else has written to that object since.
	isKept, isApplied bool
	// ownsData is set while Slipway is a field manager of a kept object's data.
	ownsData bool
}

func (m *metadata) isOwnedBy(uid types.UID) bool {
	return m != nil && slices.ContainsFunc(m.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == uid })
}

// originalName returns the name by which pods refer to the object, or to the object that it is a copy of.
func (m *metadata) originalName() string {
	if m.isCopy {
		return m.origin.Name
	}
	return m.Name
}

// isStillKept reports whether Slipway has created the object, and no user has taken it over.
func (m *metadata) isStillKept() bool { return m != nil && m.isKept && !m.isApplied }

// isCopyOutdated reports whether the original exists, and its copy is missing or was made from another version.
func (o object) isCopyOutdated() bool {
	return o.original != nil && (o.copied == nil || o.copied.origin.ResourceVersion != o.original.ResourceVersion)
}

func (n Needs) isNeeded(key Key) bool { return Contains(n.Current, key) || Contains(n.Earlier, key) }

// wantsCopy reports whether an object should have a copy.
// A kept object has none. No tool prunes such an object, so whoever deletes it means to.
func (s Snapshot) wantsCopy(key Key, o object) bool {
	left, isMissing := s.timeUntilCopyExpires(key, o)
	return !s.needs.WithoutCopies && s.needs.isNeeded(key) && !o.original.isStillKept() && (!isMissing || left > 0)
}

// timeUntilCopyExpires returns what is left of pruneTimeout. isMissing is false unless the object has only its copy, and the user's
// template refers to it.
func (s Snapshot) timeUntilCopyExpires(key Key, o object) (left time.Duration, isMissing bool) {
	if o.original != nil || o.copied == nil || !Contains(s.needs.Current, key) {
		return 0, false
	}
	return cmp.Or(o.copied.origin.MissingSince, &metav1.Time{Time: s.now}).Add(pruneTimeout).Sub(s.now), true
}

// RequeueAfter returns the time until a copy expires, or 0 if none is going to.
func (s Snapshot) RequeueAfter() (after time.Duration) {
	for key, o := range s.objects {
		if left, _ := s.timeUntilCopyExpires(key, o); left > 0 && (after == 0 || left < after) {
			after = left
		}
	}
	return after
}

// actionType says what an action does. The comments use "original" for the object that the pods refer to.
type actionType string

const (
	// writeCopy creates or updates the copy from the original's content.
	writeCopy actionType = "write copy"
	// recreate creates the original from its copy.
	recreate actionType = "recreate"
	// disownData removes the data of a kept object from Slipway's managedFields, so that a later apply has no conflict.
	disownData actionType = "disown data"
	// markMissing records on the copy that its original is missing.
	markMissing actionType = "mark missing"
	// addOwner adds the workload to the owners of the action's target.
	addOwner actionType = "add owner"
	// removeOwner removes the workload from the owners of the action's target, and deletes the target if that was its last owner.
	removeOwner actionType = "remove owner"
	// giveBack removes the workload from the owners of a kept object that a user has applied, and never deletes the object.
	giveBack actionType = "give back"
)

// action is one write for an object.
type action struct {
	actionType
	key Key
	// target is the original or the copy. It is nil for writeCopy and recreate.
	target *metadata
}

// plan returns the writes that give the workload the objects that it needs, and remove those that it no longer needs.
func (s Snapshot) plan() []action {
	var actions []action
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), compareKeys) {
		o := s.objects[key]
		if next := s.planOriginal(key, o); next != "" {
			actions = append(actions, action{actionType: next, key: key, target: o.original})
		}
		switch next := s.planCopy(key, o); next {
		case "":
		case writeCopy:
			actions = append(actions, action{actionType: next, key: key})
		default:
			actions = append(actions, action{actionType: next, key: key, target: o.copied})
		}
	}
	return actions
}

func (s Snapshot) planOriginal(key Key, o object) actionType {
	isOwned := o.original.isOwnedBy(s.needs.Owner.UID)
	switch {
	case o.original == nil && s.CanRecreate(key) && Contains(s.needs.Earlier, key):
		return recreate
	case o.original == nil, !o.original.isKept:
		return ""
	case o.original.isApplied && isOwned:
		return giveBack
	case o.original.isApplied:
		return ""
	case !s.needs.isNeeded(key) && isOwned:
		return removeOwner
	case s.needs.isNeeded(key) && !isOwned:
		return addOwner
	case o.original.ownsData:
		return disownData
	default:
		return ""
	}
}

func (s Snapshot) planCopy(key Key, o object) actionType {
	_, isMissing := s.timeUntilCopyExpires(key, o)
	switch isWanted, isOwned := s.wantsCopy(key, o), o.copied.isOwnedBy(s.needs.Owner.UID); {
	case !isWanted && isOwned:
		return removeOwner
	case !isWanted:
		return ""
	case o.content != nil:
		return writeCopy
	case o.copied != nil && !isOwned:
		return addOwner
	case isMissing && o.copied.origin.MissingSince == nil:
		return markMissing
	default:
		return ""
	}
}

// CanRecreate reports whether Slipway would create an object again if it were missing and an earlier revision needed it.
func (s Snapshot) CanRecreate(key Key) bool {
	return s.objects[key].copied != nil && !Contains(s.needs.Current, key)
}

// IsGone reports whether an object is known not to exist, and will not be created again.
func (s Snapshot) IsGone(key Key) bool {
	o, isKnown := s.objects[key]
	return isKnown && o.original == nil && !s.CanRecreate(key)
}

// Digest returns a hash of the data of a needed ConfigMap. It returns "" if that is not known, and for a Secret.
func (s Snapshot) Digest(key Key) string {
	switch o := s.objects[key]; {
	case o.content != nil:
		return originOf(o.content).Digest
	case o.original != nil && !o.isCopyOutdated():
		return o.copied.origin.Digest
	default:
		return ""
	}
}
