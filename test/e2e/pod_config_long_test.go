//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

func TestToolsPruneAndRevertAHashedConfigMap(t *testing.T) {
	t.Parallel()
	const pruned = "--prune-allowlist=core/v1/ConfigMap"
	for title, command := range map[string][]string{
		"kubectl apply":     {"kubectl", "apply", "--prune", "-l", "part-of=web", pruned, "-f"},
		"Helm":              {"helm", "upgrade", "--install", appName},
		"Helm, client-side": {"helm", "upgrade", "--install", appName, "--server-side=false"},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(2).setField("web", "metadata", "labels", "part-of")
			helm, chart := app.setUpHelm()
			run, target := app.findCommand(command[0]), chart
			if command[0] == "kubectl" {
				target = filepath.Join(chart, "templates")
			}
			send := func(version string) {
				const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%s, labels: {part-of: web}}, " +
					"data: {version: %[1]s}}"
				app.setConfig(version, "configMapRef: {name: settings-"+version+"}")
				app.writeYAML(filepath.Join(chart, "templates", "config.yaml"), app.parseYAML(fmt.Sprintf(configMap, version)))
				app.writeYAML(filepath.Join(chart, "templates", "web.yaml"), app.workloadManifest)
				app.mustSucceed(run(append(slices.Clone(command[1:]), target)...))
			}
			send("v1")
			app.apply(app.rolloutManifest)
			app.awaitFirstRevision()
			app.awaitConfigMaps(map[string]string{"settings-v1": "v1"}, 1)

			send("v2")
			app.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2"}, 1)
			send("v2")
			app.runSlipway("abort", appName)
			assertContains(t, app.awaitStep(1, v1beta1.StepAborted).Message, "all pods are on the stable revision")
			app.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2"}, 1)

			send("v1")
			app.awaitOutcome(rolledBack)
			app.awaitConfigMaps(map[string]string{"settings-v1": "v1"}, 1)
			if command[0] == "helm" {
				send("v3")
				app.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v3": "v3"}, 1)
				app.mustSucceed(helm("rollback", appName))
				app.awaitOutcome(rolledBack)
				app.awaitConfigMaps(map[string]string{"settings-v1": "v1"}, 1)
			}
		})
	}
}

func TestASharedConfigMapIsKeptUntilNoWorkloadNeedsIt(t *testing.T) {
	t.Parallel()
	web := newApp(t, sharedCluster).loadExample("deployment").setReplicas(1)
	api := web.testApp.loadExample("deployment", renameToAPI).setReplicas(1)
	apply := func(app *exampleApp, version string) {
		app.applyConfigMap("settings-"+version, version)
		app.setConfig(version, "configMapRef: {name: settings-"+version+"}")
		app.setField(version, "metadata", "annotations", "slipway.dev/skip-steps").apply(app.workloadManifest)
		app.apply(app.rolloutManifest)
		app.runSlipway("wait", app.workloadManifest.GetName())
	}
	apply(web, "v1")
	apply(api, "v1")
	apply(web, "v2")
	apply(api, "v2")
	web.deleteConfigMap("settings-v1")
	web.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2"}, 1)

	apply(web, "v3")
	web.awaitConfigMaps(map[string]string{"settings-v1": "v1 kept", "settings-v2": "v2", "settings-v3": "v3"}, 2)
	apply(api, "v3")
	web.awaitConfigMaps(map[string]string{"settings-v2": "v2", "settings-v3": "v3"}, 2)

	// The second deletion is final, even while one workload's template still has the ConfigMap.
	apply(web, "v4")
	web.deleteConfigMap("settings-v3")
	web.awaitConfigMaps(map[string]string{"settings-v2": "v2", "settings-v3": "v3 kept", "settings-v4": "v4"}, 2)
	web.deleteConfigMap("settings-v3")
	output, err := web.tryRunSlipway("rollback", appName)
	assertContains(t, fmt.Sprint(output, err), "ConfigMap settings-v3 is gone")
}

func TestSecretsAreKeptOnlyAfterTheCommandThatTheWarningGives(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(2)
	kubectl := app.findCommand("kubectl")
	path := filepath.Join(t.TempDir(), "web.yaml")
	send := func(version string) string {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login-%s}, type: example.com/login, " +
			"immutable: true, stringData: {key: %[1]s}}"
		app.apply(app.parseYAML(fmt.Sprintf(secret, version)))
		app.setConfig(version, "secretRef: {name: login-"+version+"}")
		output, err := kubectl("apply", "-f", app.writeYAML(path, app.workloadManifest))
		app.mustSucceed(output, err)
		return output
	}
	listCopies := func() []corev1.Secret {
		var list corev1.SecretList
		app.list(&list, client.HasLabels{"slipway.dev/config-copy"})
		return list.Items
	}
	send("v1")
	app.apply(app.rolloutManifest)
	app.awaitFirstRevision()

	warning := send("v2")
	assertContains(t, warning, "Secret login-v1 is still needed")
	app.awaitStep(1, v1beta1.StepPaused)
	assertEqual(t, "copies without a permission", len(listCopies()), 0)

	app.mustSucceed(kubectl(strings.Fields(regexp.MustCompile(`kubectl (create .*)`).FindStringSubmatch(warning)[1])...))
	app.eventually("a copy of both Secrets", func() (bool, any) { return len(listCopies()) == 2, nil })
	app.mustSucceed(kubectl("delete", "secret", "login-v1"))
	var kept corev1.Secret
	app.eventually("the Secret to be kept, and its copy to go", func() (bool, any) {
		err := app.Client.Get(t.Context(), app.keyOf("login-v1"), &kept)
		return err == nil && len(listCopies()) == 1, err
	})
	assertEqual(t, "the kept Secret", fmt.Sprint(string(kept.Data["key"]), " ", kept.Type, " ", *kept.Immutable),
		"v1 example.com/login true")

	// Deleting a kept Secret is final.
	app.mustSucceed(kubectl("delete", "secret", "login-v1"))
	app.runSlipway("abort", appName)
	app.awaitMessage("Secret login-v1 is gone")
}

// After a failed upgrade, Helm compares the next one with the last successful manifest, and so prunes the same ConfigMap again.
func TestAKeptConfigMapSurvivesSeveralFailedHelmUpgrades(t *testing.T) {
	t.Parallel()
	app := newHelmApp(t, "deployment")
	app.writeYAML(filepath.Join(app.chart, "templates", "rollout.yaml"), app.rolloutManifest)
	upgrade := func(image, version string) (string, error) {
		const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%s}, data: {version: %[1]s}}"
		app.writeYAML(filepath.Join(app.chart, "templates", "config.yaml"), app.parseYAML(fmt.Sprintf(configMap, version)))
		app.setConfig(image, "configMapRef: {name: settings-"+version+"}")
		return app.upgrade(image)
	}
	app.mustSucceed(upgrade("v1", "v1"))
	for _, version := range []string{"v2", "v3"} {
		output, err := upgrade("broken", version)
		assertContains(t, fmt.Sprint(output, err), "exit status 1")
		assertContains(t, app.awaitStep(1, v1beta1.StepAborted).Message, "all pods are on the stable revision")
	}

	app.mustSucceed(upgrade("v1", "v1"))
	app.eventually("the ConfigMap to be Helm's again", func() (bool, any) {
		var configMap corev1.ConfigMap
		must(t, app.Client.Get(t.Context(), app.keyOf("settings-v1"), &configMap))
		return len(configMap.OwnerReferences) == 0 && configMap.Annotations["helm.sh/resource-policy"] == "", configMap
	})
}

func TestNoCopyOutlivesTheNeedForIt(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(2).start()
	withoutConfig := app.workloadManifest.DeepCopy()
	releaseWithConfig := func(version string) {
		app.applyConfigMap("settings-"+version, version)
		app.setConfig(version, "configMapRef: {name: settings-"+version+"}")
		app.apply(app.workloadManifest)
	}

	// After the revert, no revision refers to any ConfigMap.
	releaseWithConfig("v2")
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2"}, 1)
	app.apply(withoutConfig)
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2"}, 0)
	app.awaitOutcome(rolledBack)

	// The Rollout turns to another workload.
	for _, version := range []string{"v2", "v3"} {
		releaseWithConfig(version)
		app.promote(version)
	}
	app.deleteConfigMap("settings-v2")
	app.awaitConfigMaps(map[string]string{"settings-v2": "v2 kept", "settings-v3": "v3"}, 1)
	app.patchRollout(`{"spec":{"workloadRef":{"name":"another"}}}`)
	app.awaitConfigMaps(map[string]string{"settings-v3": "v3"}, 0)
}

func TestARestartBetweenReleasesMakesAnEditedConfigMapTheStableOne(t *testing.T) {
	t.Parallel()
	app := newApp(t, sharedCluster).loadExample("deployment").setReplicas(2)
	app.applyConfigMap("settings", "first")
	app.setConfig("v1", "configMapRef: {name: settings}")
	app.start().awaitStatus("a digest", func(status *v1beta1.RolloutStatus) bool {
		return len(status.Revisions) > 0 && status.Revisions[0].Config[0].Digest != ""
	})
	app.applyConfigMap("settings", "second")
	app.runSlipway("restart", appName)

	app.release("v2")
	app.awaitStep(1, v1beta1.StepPaused)
	assertContains(t, app.runSlipway("rollback", appName), "runs on all pods")
}
