//go:build long

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// This test releases Kruise's workload kinds and a custom kind.
// Their CRDs are installed only after the manager has started, and the package standin simulates their controllers.
func TestConformanceOfCustomResources(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1beta1", "v1alpha1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cluster := ownCluster(t, "--filter-workload-type=false")
			apiVersion := "apps.kruise.io/" + version
			inVersion := textEdit{from: "apps.kruise.io/v1beta1", to: apiVersion}

			// A Rollout that is created before its workload's CRD notices when the CRD is installed.
			early := newApp(t, cluster)
			earlyRollout := newApp(t, cluster).loadExample("cloneset", inVersion).rolloutManifest
			earlyRollout.SetNamespace(early.namespace)
			must(t, cluster.Client.Create(t.Context(), earlyRollout))
			early.awaitMessage("The cluster does not serve CloneSet")
			installKinds(t, cluster,
				schema.FromAPIVersionAndKind(apiVersion, "CloneSet"),
				schema.FromAPIVersionAndKind(apiVersion, "StatefulSet"),
				schema.FromAPIVersionAndKind(apiVersion, "DaemonSet"),
				schema.FromAPIVersionAndKind("example.com/v1", "Database"))
			early.awaitMessage("CloneSet web does not exist")

			for _, c := range []conformanceCase{
				{example: "cloneset", revisionLabel: podTemplateHashLabel},
				{example: "advanced-statefulset", revisionLabel: controllerRevisionHashLabel},
				{example: "advanced-daemonset", revisionLabel: controllerRevisionHashLabel},
				{example: "custom-kind", revisionLabel: controllerRevisionHashLabel},
				{example: "cloneset-blue-green", revisionLabel: podTemplateHashLabel, keepsOldPods: true, secondStepIsFull: true},
			} {
				t.Run(c.example, func(t *testing.T) {
					t.Parallel()
					c.run(newApp(t, cluster).loadExample(c.example, inVersion))
				})
			}
			t.Run("an abort after an Advanced StatefulSet's last pod reverts all pods", func(t *testing.T) {
				t.Parallel()
				testAbortAfterLastPodIsUpdated(newApp(t, cluster).loadExample("advanced-statefulset", inVersion, firstStepReplicas("4")))
			})
			t.Run("a CloneSet rolls back in batches", func(t *testing.T) {
				t.Parallel()
				testRollbackInBatches(newApp(t, cluster).loadExample("cloneset", inVersion))
			})
		})
	}
}

// testAbortAfterLastPodIsUpdated aborts a release after all pods are updated and the workload's status.currentRevision has moved to the new
// revision. The workload's controller then creates stable pods only while its spec has the stable template.
func testAbortAfterLastPodIsUpdated(app *exampleApp) {
	app.startPausedRelease(podsByImage{"v2": 4})
	app.eventually("currentRevision to reach updateRevision", func() (bool, any) {
		status, _, _ := unstructured.NestedMap(app.getWorkload().Object, "status")
		return status["currentRevision"] == status["updateRevision"], status
	})

	app.runSlipway("abort", appName)
	app.awaitStep(1, v1beta1.StepAborted)
	app.awaitPods(podsByImage{"v1": 4})
	app.eventually("the user's template to be back in the spec", func() (bool, any) { return app.getTemplateImage() == "v2", nil })
	app.release("v1")
	app.awaitReleaseEnd(rolledBack, "v1")
}
