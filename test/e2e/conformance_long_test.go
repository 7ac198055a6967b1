//go:build long

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/test/testenv"
)

// The manager starts without these kinds, and a stand-in plays their controllers.
func TestConformanceOfCustomResources(t *testing.T) {
	t.Parallel()
	for _, version := range testenv.FirstRows(1, []string{"v1beta1", "v1alpha1"}) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cluster, kruise := ownCluster(t, "--filter-workload-type=false"), "apps.kruise.io/"+version
			inVersion := []string{"apps.kruise.io/v1beta1", kruise}
			early := newApp(t, cluster)
			must(t, cluster.Client.Create(t.Context(), withNamespace(newApp(t, cluster).example("cloneset", inVersion...).itsRollout, early.namespace)))
			early.awaitMessage("The cluster does not serve CloneSet")
			installKinds(t, cluster,
				schema.FromAPIVersionAndKind(kruise, "CloneSet"), schema.FromAPIVersionAndKind(kruise, "StatefulSet"),
				schema.FromAPIVersionAndKind(kruise, "DaemonSet"), schema.FromAPIVersionAndKind("example.com/v1", "Database"))
			early.awaitMessage("CloneSet web does not exist")

			for _, c := range testenv.FirstRows(4, []conformer{
				{example: "cloneset", revisionLabel: templateHash},
				{example: "advanced-statefulset", revisionLabel: revisionHash},
				{example: "advanced-daemonset", revisionLabel: revisionHash, irreversible: true},
				{example: "custom-kind", revisionLabel: revisionHash},
				{example: "cloneset-blue-green", revisionLabel: templateHash, beside: true, all: true},
			}) {
				t.Run(c.example, func(t *testing.T) {
					t.Parallel()
					c.conform(newApp(t, cluster).example(c.example, inVersion...))
				})
			}
			t.Run("an abort after an Advanced StatefulSet's last pod pauses and says why", func(t *testing.T) {
				t.Parallel()
				abortAfterTheLastPod(newApp(t, cluster).example("advanced-statefulset", append(inVersion, "- replicas: 1", "- replicas: 4")...))
			})
			t.Run("a CloneSet rolls back in batches", func(t *testing.T) {
				t.Parallel()
				rollBackInBatches(newApp(t, cluster).example("cloneset", inVersion...))
			})
		})
	}
}
