// Package rolloutctl is the client-side library for Rollouts. The slipway command and the dashboard share it, so that both behave alike.
// It talks only to the API server, and imports no controller.
//
// Start with command.go and send.go, which validate and send a user's approve, abort or retry. The other files are:
//   - verdict.go: whether a release has finished, has failed or is still running.
//   - rollback.go and restart.go: the same for a rollback and for a restart.
//   - status.go, pods.go, history.go and format.go: read a Rollout's status and format it for display.
//   - preview.go: what each step would do, computed without a cluster.
//   - emergency.go: helpers for lifting a hold while no manager runs.
package rolloutctl
