package rolloutapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/release"
)

// State converts a Rollout's status.release to the release.State that release.Decide takes. A nil record gives the zero State.
func State(record *v1beta1.ReleaseRecord) release.State {
	if record == nil {
		return release.State{}
	}
	state := release.State{Position: release.Position{
		ID:             record.ID,
		Revision:       record.Revision,
		Phase:          release.Phase(record.Phase),
		Outcome:        release.Outcome(record.Outcome),
		IsRollback:     record.IsRollback,
		Step:           int(record.Step),
		Stage:          release.Stage(record.Stage),
		AppliedStep:    int(record.AppliedStep),
		AppliedNewPods: record.DesiredNewPods,
		PlanHash:       record.PlanHash,
		Cause:          record.Cause,
		Since:          record.Since.Time,
	}}
	if progress := record.Progress; progress != nil {
		state.Progress = release.Progress{Distance: progress.RemainingPodChanges, Replicas: progress.Replicas, Time: progress.Time.Time}
	}
	return state
}

// Record converts a release.State to the value of a Rollout's status.release. The result is nil if no release has ever started.
func Record(state release.State) *v1beta1.ReleaseRecord {
	if state.ID == "" {
		return nil
	}
	record := &v1beta1.ReleaseRecord{
		ID:             state.ID,
		Revision:       state.Revision,
		Phase:          string(state.Phase),
		Outcome:        string(state.Outcome),
		IsRollback:     state.IsRollback,
		Step:           int32(state.Step),
		Stage:          string(state.Stage),
		AppliedStep:    int32(state.AppliedStep),
		DesiredNewPods: state.AppliedNewPods,
		PlanHash:       state.PlanHash,
		Cause:          state.Cause,
		Since:          metav1.NewMicroTime(state.Since),
	}
	if progress := state.Progress; !progress.Time.IsZero() {
		record.Progress = &v1beta1.ProgressRecord{
			RemainingPodChanges: progress.Distance,
			Replicas:            progress.Replicas,
			Time:                metav1.NewMicroTime(progress.Time),
		}
	}
	return record
}

// StoredTraffic returns status.release.traffic, which is nil unless a release has changed a Service or a route.
func StoredTraffic(ro *v1beta1.Rollout) *v1beta1.TrafficRecord {
	if ro.Status.Release == nil {
		return nil
	}
	return ro.Status.Release.Traffic
}
