package release

import "testing"

// setNeedsStableTemplate makes the target one like a DaemonSet, with 2 updated pods.
func (in *input) setNeedsStableTemplate() {
	in.setReplacesPods(2, noPods)
	in.target.Capabilities = Capabilities{ReplacesPods: true, NeedsStableTemplate: true}
}

// setTemplateDeferred puts a target like a DaemonSet into an abort, in which its spec has the stable template.
func (in *input) setTemplateDeferred(phase Phase) {
	in.setNeedsStableTemplate()
	in.state.Phase = phase
	in.target.Hold = Hold{Mode: HoldResting, Failed: "v2", DefersTemplate: true}
	in.target.Replacement = ReplacementState{MaxUpdated: MaxUpdated{Pods: 10}, TemplateIsStable: true}
	in.target.Stable, in.target.New = available(10), noPods
}

func TestAnAbortDefersTheTemplateOfATargetThatNeedsIt(t *testing.T) {
	deferred := Hold{Mode: HoldResting, Failed: "v2", DefersTemplate: true}
	runRows(t, map[string]row{
		"an abort asks for the stable template first": {
			given: func(in *input) {
				in.setNeedsStableTemplate()
				in.snapshot.Commands.Abort = true
			},
			want: result{Phase: PhaseAborting, Wait: WaitForPods, Actions: []Action{SetHold{Hold: deferred}}},
		},
		"an out-of-date status starts no deferral": {
			given: func(in *input) {
				in.setNeedsStableTemplate()
				in.snapshot.Commands.Abort, in.target.Pending = true, true
			},
			want: result{
				Phase: PhaseAborting, Wait: WaitForController, Actions: []Action{SetHold{Hold: Hold{Mode: HoldResting, Failed: "v2"}}},
			},
		},
		"a failed analysis that only pauses keeps the user's template": {
			given: func(in *input) {
				in.setNeedsStableTemplate()
				in.plan.Failed, in.plan.Frozen = true, true
				in.target.Hold.Failed = "v2"
			},
			want: result{Phase: PhaseStepping, Step: 1, Stage: StagePausing, Wait: WaitForResume},
		},
		"all pods may then get the stable template": {
			given: func(in *input) {
				in.setTemplateDeferred(PhaseAborting)
				in.target.Replacement.MaxUpdated = MaxUpdated{}
				in.target.Stable, in.target.Superseded = available(8), []RevisionPods{available(2)}
			},
			want: result{Phase: PhaseAborting, Wait: WaitForPods, Actions: []Action{SetMaxUpdated{MaxUpdated: MaxUpdated{Pods: 10}}}},
		},
		"the abort rests with the stable template": {
			given: func(in *input) { in.setTemplateDeferred(PhaseAborting) },
			want:  result{Phase: PhaseAborted, Wait: WaitForRetry},
		},
		"a target that can make stable pods again gets the user's template back before the abort ends": {
			given: func(in *input) {
				in.setTemplateDeferred(PhaseAborting)
				in.target.Capabilities = Capabilities{ReplacesPods: true, RevertPods: true}
			},
			want: result{
				Phase: PhaseAborting, Wait: WaitForController, Actions: []Action{SetHold{Hold: Hold{Mode: HoldResting, Failed: "v2"}}},
			},
		},
		"a retry takes no step before the user's template is back": {
			given: func(in *input) {
				in.setTemplateDeferred(PhaseAborted)
				in.snapshot.Commands.Retry = true
			},
			want: result{
				Phase: PhaseStepping, Step: 1, Stage: StagePreparing, Wait: WaitForController,
				Actions: []Action{SetHold{Hold: Hold{Mode: HoldResting}}},
			},
		},
	})
}

func TestTheCommandsThatReturnToAnEarlierRevision(t *testing.T) {
	heldForRollback := func(in *input) {
		in.setAborted()
		in.state = State{}
		in.target.Stable = available(8).plusUnready(2)
	}
	runRows(t, map[string]row{
		"a rollback ends only when the stable pods are available": {
			given: func(in *input) {
				heldForRollback(in)
				in.snapshot.Commands.Rollback = true
			},
			want: result{Phase: PhaseAborting, Wait: WaitForPods},
		},
		"an abort does not wait for them": {
			given: heldForRollback,
			want:  result{Phase: PhaseAborted, Wait: WaitForRetry},
		},
		"a rollback wins over a retry": {
			given: func(in *input) {
				in.setAborted()
				in.snapshot.Commands = Commands{Rollback: true, Retry: true}
			},
			want: result{Phase: PhaseAborted, Wait: WaitForRetry},
		},
		"a return without steps ignores a pause and a gate, and ends as a rollback": {
			given: func(in *input) {
				in.plan.Paused, in.plan.Steps[0].AfterPause = true, []string{"closed"}
				in.snapshot.Commands.SkipAsRollback = true
				in.target.Stable, in.target.New = noPods, available(10)
			},
			want: result{Phase: PhaseFinishing, Wait: WaitForController, Actions: []Action{SetHold{}}},
		},
	})
}

func TestARollbackAfterAnAbortWaitsForTheStablePods(t *testing.T) {
	givenAborted := func(availablePods int32) func(*input) {
		return func(in *input) {
			in.setTemplateDeferred(PhaseAborted)
			in.target.Stable.Available, in.snapshot.Commands.Rollback = availablePods, true
		}
	}
	runRows(t, map[string]row{
		"all are available": {given: givenAborted(10), want: result{Phase: PhaseAborted, Wait: WaitForRetry}},
		"one is not":        {given: givenAborted(9), want: result{Phase: PhaseAborting, Wait: WaitForPods}},
	})
}
