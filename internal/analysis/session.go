package analysis

import (
	"math"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/slipway/v1alpha1"
)

// Session is the analysis of one release during one reconcile. It is a value: its methods are pure, and return an updated copy.
//
// A controller gets a Session from Manager.Observe, and calls Evaluate for each HookPoint that the release reaches in the reconcile. It
// then writes the result of Analysis to the status, and passes the session to Manager.Commit.
// A session that is not committed has no effect. The zero value has no policies.
type Session struct {
	key client.ObjectKey
	// input is the input of the next evaluation. Its stored analysis is the output of the previous evaluation.
	input   evaluationInput
	applies bool
	// resolved is true once Manager.ResolveTemplates has looked up the templates of the policies.
	resolved  bool
	evaluated bool
	// tasks are the tasks that the last evaluation wants, and events are the events of all evaluations.
	tasks  []task
	events []Event
}

// NewSession returns the session for the policies that select a release, and for the analysis that its status has stored.
func NewSession(policies []*v1alpha1.ReleasePolicy, stored *v1alpha1.Analysis) Session {
	input := evaluationInput{policies: preparePolicies(policies), stored: stored}
	return Session{input: input, applies: analysisApplies(input.policies, stored)}
}

// Applies reports whether a ReleasePolicy selects the release, or the stored analysis has a failure.
// If it is false, the release never has to wait for the analysis.
func (s Session) Applies() bool { return s.applies }

// IsInRollbackWindow reports whether the policies let an earlier good revision return without steps. position counts the good revisions
// before the stable one, from 1, and age is the time since the revision was last stable.
// At least one policy must have a rollbackWindow, and the revision must be within every one of them.
func (s Session) IsInRollbackWindow(position int, age time.Duration) bool {
	hasWindow := false
	for _, p := range s.input.policies {
		if limits := p.Spec.RollbackWindow; limits != nil {
			if position > int(limits.Revisions) || age > limits.Duration.OrDefault(math.MaxInt64) {
				return false
			}
			hasWindow = true
		}
	}
	return hasWindow
}

// NeedsTemplates reports whether Manager.ResolveTemplates must be called before the release is evaluated at a point.
// A release that is aborted or over needs no templates, so reading them never delays an abort.
func (s Session) NeedsTemplates(point HookPoint) bool {
	return !s.resolved && !point.isAfterRelease() && len(s.input.policies) > 0
}

// Evaluate returns what the analysis allows the release to do at its current point. Subject.Retry and Subject.Overrule count only in a
// session's first evaluation, so that one command from the user does not also apply to a later step that the same reconcile reaches.
func (s Session) Evaluate(subject Subject, now time.Time) (Session, Result) {
	s.input.subject = subject
	s.input.now = now
	return s.evaluate(nil)
}

// WithEvents queues the Rollout controller's events for notification recipients and for hooks of type "event".
// Call it after the last Evaluate.
func (s Session) WithEvents(events []Event) Session {
	if s.evaluated && len(events) > 0 {
		s, _ = s.evaluate(events)
	}
	return s
}

func (s Session) evaluate(controllerEvents []Event) (Session, Result) {
	input := s.input
	input.controllerEvents = controllerEvents
	if s.evaluated {
		input.subject.Retry, input.subject.Overrule = false, false
	}

	var result Result
	s.input.stored, result, s.tasks = evaluate(input)
	s.evaluated = true
	s.events = slices.Concat(s.events, result.Events)
	return s, result
}

// Analysis returns the status.analysis to store. It is nil if the session does not apply.
func (s Session) Analysis() *v1alpha1.Analysis {
	if !s.applies {
		return nil
	}
	return s.input.stored
}

// Events returns the events of all the session's evaluations. The controller records them once Analysis is stored.
func (s Session) Events() []Event { return s.events }
