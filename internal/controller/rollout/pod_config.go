package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/events"
	"github.com/slipway-dev/slipway/internal/podconfig"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
	"github.com/slipway-dev/slipway/internal/workload"
)

// configNeeds returns the ConfigMaps and Secrets that the workload needs: those of its template, of the stable revision, and of the last
// good revision before that.
func (s snapshot) configNeeds() podconfig.Needs {
	w, revisions := s.observedWorkload, s.rollout.Status.Revisions
	needs := podconfig.Needs{
		Namespace: s.rollout.Namespace,
		Owner:     workload.OwnerReference(s.driver, w.Object),
		Current:   podconfig.References(w.Template),
		Earlier:   podconfig.References(w.StableTemplate),
	}
	for _, revision := range revisions {
		needs.Former = append(needs.Former, revision.Config...)
	}
	if rolloutapi.IsRetiring(s.rollout) && w.Hold == nil && !s.hasSuccessor {
		needs.WithoutCopies = true
		return needs
	}

	// A hold has the stable template. Without one, the first good revision is the stable one, or the one that is still being replaced.
	needed := 2
	if w.Hold != nil {
		needed = 1
	}
	good := rolloutapi.GoodRevisions(revisions, w.StableRevision)
	for _, revision := range good[:min(len(good), needed)] {
		needs.Earlier = append(needs.Earlier, revision.Config...)
	}
	return needs
}

// keepConfig copies, creates again and deletes ConfigMaps and Secrets. A failure is reported in an event, and delays nothing else.
// It reports whether everything succeeded.
func (r *reconciler) keepConfig(ctx context.Context, ro *v1beta1.Rollout, s snapshot) bool {
	recreated, err := r.config.Execute(ctx, s.config)
	for _, key := range recreated {
		r.events.Record(ctx, ro, events.Normalf("ConfigKept", "%s was deleted, and an earlier revision needs it: created it again", key))
	}
	err = errors.Join(s.configErr, err)
	if err != nil && ctx.Err() == nil {
		r.events.Record(ctx, ro, events.Warningf("ConfigNotKept", "%.600s", err))
	}
	return err == nil
}

// unrestoredConfig says which ConfigMaps and Secrets of the stable revision an abort could not bring back, or is empty.
func (d *decision) unrestoredConfig() string {
	if d.phase() != release.PhaseAborted {
		return ""
	}
	stable, _ := d.stableRevision()
	var changed, gone []podconfig.Key
	for _, ref := range stable.Config {
		key := podconfig.KeyOf(ref)
		switch digest := d.config.Digest(key); {
		case !ref.Optional && d.config.IsGone(key):
			gone = append(gone, key)
		case ref.Digest != "" && digest != "" && digest != ref.Digest:
			changed = append(changed, key)
		}
	}

	var problems []string
	if len(changed) > 0 {
		since := " since revision " + stable.Revision + " was released"
		problems = append(problems, describeObjects(changed, "has changed", "have changed")+since)
	}
	if len(gone) > 0 {
		problems = append(problems, describeObjects(gone, "is gone", "are gone"))
	}
	return strings.Join(problems, ", and ")
}

// describeObjects returns a phrase such as "ConfigMap a and Secret b are gone". It names at most 5 objects.
func describeObjects(keys []podconfig.Key, singular, plural string) string {
	const maxNames = 5
	if len(keys) == 1 {
		return keys[0].String() + " " + singular
	}
	var names []string
	for _, key := range keys[:min(len(keys), maxNames)] {
		names = append(names, key.String())
	}
	if len(keys) > maxNames {
		names = append(names, fmt.Sprintf("%d more", len(keys)-maxNames))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last] + " " + plural
}
