package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/api/slipway/v1alpha1"
	"github.com/slipway-dev/slipway/internal/release"
)

// decide sets status.Failure if the release has failed, starts or stops counting time toward the progressDeadline, and fills in e.result
// with whether the release may continue.
func (e *evaluator) decide() {
	closedReason := e.closedWindowsReason()
	failures := e.findFailures()
	if closedReason != "" || e.subject.Paused || e.status.IsPausedByFailure() {
		e.expireConfirmations()
	}

	waitReason, countsTowardDeadline := e.waitReason()
	countsTowardDeadline = countsTowardDeadline && closedReason == "" && !e.subject.Paused
	if countsTowardDeadline {
		failures = append(failures, e.findExceededDeadlines(waitReason)...)
	}
	e.storeFailure(failures)
	e.setDeadlineRunning(countsTowardDeadline && e.status.Failure == nil)

	e.decideGate(closedReason, waitReason)
}

// decideGate fills in the Result. The gate opens if there is no failure and nothing to wait for.
func (e *evaluator) decideGate(closedReason, waitReason string) {
	result, point := &e.result, e.subject.Point
	result.Gates = map[string]release.Verdict{}
	switch failure := e.status.Failure; {
	case failure != nil && failure.Action == v1alpha1.Rollback:
		result.Abort = true
		result.Message = failure.Message
		for _, gate := range gatePoints {
			result.Gates[string(gate)] = release.Verdict{Failed: true, Message: result.Message}
		}
		return
	case failure != nil:
		result.Pause = true
		result.Message = failure.Message
	case !point.isGate():
	case e.invalidPolicyReason() != "":
		result.Message = e.invalidPolicyReason()
	case closedReason != "" && point.isOneOf(PointBeforePods, PointAfterPause):
		result.Message = closedReason
	case e.subject.Paused:
		result.Message = "the release is paused"
	default:
		result.Message = waitReason
		if h, found := e.nextGateHook(); found {
			e.scheduleHook(h)
		}
	}
	if point.isGate() {
		result.Gates[string(point)] = release.Verdict{Passed: result.Message == "", Message: result.Message}
	}
}

// waitReason says what the release waits for at its current point, such as pods, a check or a hook, or is empty if there is nothing.
// It ignores the policies' time windows, which closedWindowsReason covers.
func (e *evaluator) waitReason() (reason string, countsTowardDeadline bool) {
	if reason := e.apiUnavailableReason(); reason != "" {
		return reason, false
	}
	if h, found := e.nextGateHook(); found {
		return h.describe(), canFailRelease(h.Hook)
	}
	switch e.subject.Point {
	case PointUpdatingPods:
		return "its pods are not ready", true
	case PointRouting:
		return "its traffic is not routed", true
	case PointPausing:
		return "its pods or its route did not stay in place", e.subject.Delayed
	case PointBeforePause, PointAfterPause:
		reason = e.notPassingReason()
		return reason, reason != ""
	default:
		return "", false
	}
}

// apiUnavailableReason says that the current gate needs the pods' health or a check's result, and that a request to the API server for it
// is being retried. It returns "" if that is not the case.
func (e *evaluator) apiUnavailableReason() string {
	point := e.subject.Point
	if e.status.Overruled || !point.isGate() {
		return ""
	}
	if result := e.taskResults[e.podHealthTaskID()]; result.Retrying && e.needsPodHealth() {
		return statusLine("the health of the new pods is unknown: " + result.Err.Error())
	}
	for _, c := range e.checks {
		isNeeded := point.isStepInPlace() && !c.ReportOnly && c.status.Verdict != v1alpha1.Skipped
		if reason := e.checkAPIError(c); reason != "" && isNeeded {
			return statusLine(fmt.Sprintf("check %s/%s: %s", c.policy.Name, c.Name, reason))
		}
	}
	return ""
}

// notPassingReason names the first check, or hook of type "rollout", that the step still needs to pass. It is empty if all of them pass.
func (e *evaluator) notPassingReason() string {
	if e.status.Overruled {
		return ""
	}
	var reasons []string
	for _, c := range e.checks {
		switch verdict := c.status.Verdict; {
		case c.ReportOnly, verdict == v1alpha1.Passed, verdict == v1alpha1.Skipped:
		case verdict == v1alpha1.Pending:
			reasons = append(reasons, c.describe())
		default:
			// A check with an error or without data goes first, because it is more likely than a pending check to need attention.
			reasons = slices.Insert(reasons, 0, c.describe())
		}
	}
	for _, h := range e.hooks {
		if hookType(h.Hook) == v1alpha1.HookRollout && h.status.Verdict != v1alpha1.Passed {
			reasons = append(reasons, h.describe())
		}
	}

	if len(reasons) > 1 {
		return fmt.Sprintf("%s (and %d more)", reasons[0], len(reasons)-1)
	}
	return cmp.Or(reasons...)
}

// invalidPolicyReason names the first policy that cannot be used, or is empty.
func (e *evaluator) invalidPolicyReason() string {
	for _, p := range e.policies {
		if p.invalidReason != "" {
			return statusLine(fmt.Sprintf("policy %s cannot be used: %s", p.Name, p.invalidReason))
		}
	}
	return ""
}

// closedWindowsReason names the first policy whose time windows (spec.windows) are all closed, or is empty.
// It also asks for a requeue at the time when any policy's windows next open or close.
func (e *evaluator) closedWindowsReason() string {
	var reason string
	for _, p := range e.policies {
		next := p.windows.NextChange(e.now)
		e.requeueAt(next)
		if reason == "" && !e.subject.IgnoresWindows && !p.windows.IsOpen(e.now) {
			reason = fmt.Sprintf("the windows of policy %s are closed until %s", p.Name, next.UTC().Format("Mon "+time.RFC3339))
		}
	}
	return reason
}
