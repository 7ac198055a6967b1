package e2e

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// applyConfigMap applies a ConfigMap whose only key, "version", has the given value.
func (a *exampleApp) applyConfigMap(name, version string) {
	a.t.Helper()
	a.apply(a.parseYAML(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {version: %s}}", name, version)))
}

// setConfig makes the manifest's container run an image, with its environment from a source such as "configMapRef: {name: settings}".
func (a *exampleApp) setConfig(image, source string) {
	containers := fmt.Sprintf("[{name: web, image: %s, envFrom: [{%s}]}]", image, source)
	a.setYAML(a.workloadManifest, containers, "spec", "template", "spec", "containers")
}

func (a *testApp) deleteConfigMap(name string) {
	a.t.Helper()
	must(a.t, a.Client.Delete(a.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: name}}))
}

// awaitConfigMaps waits until the namespace has exactly the given ConfigMaps, and the given number of Slipway's copies.
// want maps a name to the value of the key "version", followed by " kept" if Slipway has created the ConfigMap again.
func (a *testApp) awaitConfigMaps(want map[string]string, copies int) {
	a.t.Helper()
	a.eventually(fmt.Sprint("the ConfigMaps ", want, " and ", copies, " copies"), func() (bool, any) {
		var list corev1.ConfigMapList
		a.list(&list)
		got, gotCopies := map[string]string{}, 0
		for _, item := range list.Items {
			switch {
			case item.Labels["slipway.dev/config-copy"] != "":
				gotCopies++
			case item.Labels["slipway.dev/kept-config"] != "":
				got[item.Name] = item.Data["version"] + " kept"
			case item.Data["version"] != "":
				got[item.Name] = item.Data["version"]
			}
		}
		return maps.Equal(got, want) && gotCopies == copies, []any{got, gotCopies}
	})
}

func TestAPrunedConfigMapIsKeptForAsLongAsARollbackNeedsIt(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(2)
	apply := func(version string) {
		app.applyConfigMap("settings-"+version, version)
		app.setConfig(version, "configMapRef: {name: settings-"+version+"}")
		app.apply(app.workloadManifest)
	}
	apply("v1")
	first := app.start().awaitFirstRevision()
	app.awaitConfigMaps(map[string]string{"settings-v1": "v1"}, 1)

	// Argo CD prunes before it applies, and the other tools afterwards.
	app.deleteConfigMap("settings-v1")
	apply("v2")
	app.promote("v2")
	app.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2"}, 1)
	apply("v3")
	app.deleteConfigMap("settings-v2")
	app.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2 kept", "settings-v3": "v3"}, 1)
	app.promote("v3")
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2 kept", "settings-v3": "v3"}, 1)

	output, err := app.tryRunSlipway("rollback", appName, "--to", first)
	assertContains(t, fmt.Sprint(output, err), "ConfigMap settings-v1 is gone", "exit status 1")

	// A revert applies over the kept ConfigMap, even with other data, and makes that ConfigMap the user's again.
	app.runSlipway("rollback", appName)
	app.applyConfigMap("settings-v2", "edited")
	assertContains(t, app.awaitMessage("not complete").Message, "ConfigMap settings-v2 has changed", "revert the commit")
	assertEqual(t, "the reason", app.getRollout().Status.Condition(v1beta1.ConditionStalled).Reason, "ConfigNotRestored")
	output, err = app.tryRunSlipway("rollback", appName)
	assertContains(t, fmt.Sprint(output, err), "is not fully restored", "exit status 2")
	apply("v2")
	app.deleteConfigMap("settings-v3")
	app.awaitReleaseEnd(rolledBack, "v2")
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2"}, 1)

	must(t, app.Client.Delete(t.Context(), app.getRollout()))
	app.awaitRolloutDeleted()
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2"}, 0)
}
