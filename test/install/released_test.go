//go:build linux && long

package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/api"
	"github.com/slipway-dev/slipway/internal/install"
	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
	"github.com/slipway-dev/slipway/test/harness"
	"github.com/slipway-dev/slipway/test/testenv"
)

// releasedImage runs the last published version of Slipway (harness.ReleasedCommit), and currentImage runs the code of this checkout.
const (
	releasedImage = "slipway:released"
	currentImage  = "slipway:today"
)

// versionUpgrade is a cluster in which Slipway itself is upgraded. The last published version starts releases and other work, and the
// version in this checkout finishes that work.
type versionUpgrade struct {
	*cluster
	t *testing.T
	// source is the directory with the released version's source code, and binary is the path of that version's slipway binary.
	source, binary string
}

// A rolling update of the chart's Deployment replaces the manager, as in a real upgrade of Slipway. The test stalls that update while both
// versions run, so that each version is the leader for a while, with the other version serving the webhooks.
func TestTodaysManagerFinishesWhatTheReleasedVersionStarted(t *testing.T) {
	t.Parallel()
	u := startReleased(t)
	u.run("slipway", "doctor") // The current command must not report a problem merely because the managers are older.
	u.startClusterUpgrade()
	u.startReleases()
	u.startReleasesToRevert()
	u.startApplication()
	u.startBudget()
	before := u.readStoredState()

	u.addCurrentReplica()
	u.routeWebhooksTo(currentImage)
	u.advanceSideBySide(1, releasedImage)

	u.routeWebhooksTo(releasedImage)
	granted, analysis := u.grantAnEviction(), u.getRollout(analysedRelease).Status.Analysis
	u.transferLeadership()
	u.advanceSideBySide(2, currentImage)

	u.routeWebhooksTo(currentImage)
	u.removeReleasedReplica()
	u.reconcileEverythingAgain()
	if diff := cmp.Diff(before, keepOnlyFieldsOf(before, u.readStoredState())); diff != "" {
		t.Fatalf("the swap changed pods or stored state (-released +today):\n%s", diff)
	}
	u.finishBudget(granted)
	u.checkAnalysisContinues(analysis)
	u.revertReleases()
	u.finishReleases()
	u.finishApplication()
	u.finishClusterUpgrade()
}

func startReleased(t *testing.T) *versionUpgrade {
	t.Helper()
	testenv.Program(t, "kubectl")
	u := &versionUpgrade{t: t}
	var err error
	u.source, err = harness.ReleasedSource()
	if err != nil {
		testenv.Missing(t, "no source of the released version: %v", err)
	}
	u.binary, err = harness.ReleasedBinary()
	must(t, err)
	u.cluster, err = startCluster(
		machine.Spec{Name: "control", ControlPlane: true, Kubernetes: "v1.33.4+k3s1", MicroVersion: "6.0"},
		machine.Spec{Name: "worker", Kubernetes: "v1.33.4+k3s1", MicroVersion: "6.0"})
	must(t, err)
	t.Cleanup(func() { must(t, u.Stop()) })
	must(t, u.InstallGatewayAPI())
	u.SetProgram(releasedImage, u.binary)
	u.run(u.binary, "install", "--set", "image.tag=released", "--set", "replicas=1",
		"--set", "modules={"+strings.Join(releasedModules, ",")+"}")
	return u
}

var releasedModules = []string{"rollouts", "budgets", "applications", "upgrades"}

func (u *versionUpgrade) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append(args, "--kubeconfig", u.Kubeconfig(sandbox.Admin))...)
	cmd.Env = append(os.Environ(), "HOME="+u.Dir())
	return cmd
}

func (u *versionUpgrade) run(program string, args ...string) {
	u.t.Helper()
	if output, err := u.command(program, args...).CombinedOutput(); err != nil {
		u.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
}

// await waits until check returns nil. On a timeout, it fails the test with the last error of check.
func (u *versionUpgrade) await(check func() error) {
	u.t.Helper()
	var last error
	if harness.Await(u.t.Context(), func() (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		u.t.Fatal(last)
	}
}

// addCurrentReplica applies the current chart, and waits until a manager of the current version is ready beside the released manager.
func (u *versionUpgrade) addCurrentReplica() {
	u.t.Helper()
	var modules []any
	for _, module := range releasedModules {
		modules = append(modules, module)
	}
	objects, err := install.Render(u.t.Context(), manager.DefaultNamespace,
		install.Values{"image": install.Values{"tag": "today"}, "replicas": 1, "modules": modules})
	must(u.t, err)
	for _, obj := range objects {
		if obj.GetKind() == "Deployment" {
			// A long minReadySeconds stalls the rolling update, so the released manager's pod keeps running beside the new pod.
			must(u.t, unstructured.SetNestedField(obj.Object, int64(599), "spec", "minReadySeconds"))
		}
		must(u.t, u.Client.Apply(u.t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.ForceOwnership))
	}
	u.awaitManager(currentImage)
}

// awaitManager waits until a manager pod of the given image is ready, and returns that pod.
func (u *versionUpgrade) awaitManager(image string) (found corev1.Pod) {
	u.t.Helper()
	u.await(func() error {
		for _, found = range u.listManagers(u.t) {
			if found.Spec.Containers[0].Image == image && podutils.IsPodReady(&found) {
				return nil
			}
		}
		return fmt.Errorf("no manager of %s is ready", image)
	})
	return found
}

// metrics holds the samples from one scrape of a manager's /metrics.
type metrics model.Vector

// sum adds up all series of the named metric. If controller is not empty, only the series with that controller label count.
func (m metrics) sum(name, controller model.LabelValue) (sum int) {
	for _, sample := range m {
		if sample.Metric[model.MetricNameLabel] == name && (controller == "" || sample.Metric["controller"] == controller) {
			sum += int(sample.Value)
		}
	}
	return sum
}

// awaitMetrics scrapes the manager of the given image until check returns nil for the metrics.
func (u *versionUpgrade) awaitMetrics(image string, check func(metrics) error) {
	u.t.Helper()
	address := "http://" + u.addressOf(u.awaitManager(image).Name, metricsPort) + "/metrics"
	u.await(func() error {
		response, err := http.Get(address)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		if err != nil {
			return err
		}
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
		if err != nil {
			return err
		}
		return check(metrics(samples))
	})
}

func (u *versionUpgrade) awaitLeader(image string) {
	u.t.Helper()
	u.awaitMetrics(image, func(m metrics) error {
		if m.sum("leader_election_master_status", "") == 0 {
			return fmt.Errorf("%s does not lead", image)
		}
		return nil
	})
}

// reconcileEverythingAgain restarts the current version's manager, and waits until that manager has reconciled every object.
// The previous version's webhooks may have dropped fields that they do not know from this manager's writes.
// After the restart, the manager repeats those writes through its own webhooks.
func (u *versionUpgrade) reconcileEverythingAgain() {
	u.t.Helper()
	must(u.t, u.Client.Delete(u.t.Context(), new(u.awaitManager(currentImage))))
	u.routeWebhooksTo(currentImage)
	u.awaitMetrics(currentImage, func(m metrics) error {
		for controller, objects := range map[model.LabelValue]int{
			"rollout": len(releaseExamples), "podunavailablebudget": 1, "application": 1, "upgradeplan": 1,
		} {
			done := m.sum("controller_runtime_reconcile_total", controller)
			left := m.sum("workqueue_depth", controller) + m.sum("controller_runtime_active_workers", controller)
			if done < objects || left > 0 {
				return fmt.Errorf("the %s controller has made %d reconciles, and has %d left", controller, done, left)
			}
		}
		return nil
	})
}

// transferLeadership makes the current version's manager the leader, by deleting the pod of the previous version's manager.
// The replacement pod is kept from starting until the current version's pod holds the leader election lease.
func (u *versionUpgrade) transferLeadership() {
	u.t.Helper()
	old := u.awaitManager(releasedImage)
	resume := u.blockImage(releasedImage)
	must(u.t, u.Client.Delete(u.t.Context(), &old))
	u.awaitLeader(currentImage)
	resume()
	u.routeWebhooksTo(releasedImage)
}

// routeWebhooksTo sends all webhook calls to the manager of the given image, and waits until the webhooks answer.
func (u *versionUpgrade) routeWebhooksTo(image string) {
	u.t.Helper()
	u.routeServiceTo(u.awaitManager(image).Name)
	installed, _, err := manager.ReadInstallation(u.t.Context(), u.Client)
	must(u.t, err)
	u.await(func() error { return installed.Probe(u.t.Context(), u.Client, "rollouts") })
}

func (u *versionUpgrade) removeReleasedReplica() {
	u.t.Helper()
	u.run("kubectl", "patch", "deployment", manager.Name, "-n", manager.DefaultNamespace, "-p", `{"spec": {"minReadySeconds": 0}}`)
	u.await(func() error {
		if pods := u.listManagers(u.t); len(pods) != 1 || pods[0].Spec.Containers[0].Image != currentImage {
			return fmt.Errorf("%d managers still run", len(pods))
		}
		return nil
	})
}

// readStoredState returns, by resource and name, the fields that must not change as long as no step is approved.
// The objects are read as unstructured JSON, so that the current Go types cannot hide a field.
func (u *versionUpgrade) readStoredState() map[string]any {
	u.t.Helper()
	metadataAndSpec := []string{"metadata.uid", "metadata.labels", "metadata.annotations", "spec"}
	state := map[string]any{}
	for resource, paths := range map[string][]string{
		"deployments": metadataAndSpec, "statefulsets": metadataAndSpec, "replicasets": metadataAndSpec,
		"services": metadataAndSpec, "ingresses": metadataAndSpec, "httproutes": metadataAndSpec,
		"pods": {"metadata.uid", "metadata.labels"},
		"rollouts": {
			"metadata.annotations", "metadata.finalizers", "status.release", "status.decisions", "status.currentStepState",
		},
		"rollouthistories": {"spec", "status"},
		"applications":     {"metadata.annotations", "status.record", "status.currentBatch", "status.batchRollingState"},
		"upgradeplans":     {"metadata.annotations", "status.release", "status.nodes", "status.sucNameSuffix"},
	} {
		text, err := u.command("kubectl", "get", resource, "-A", "-o", "json").Output()
		must(u.t, err)
		var list unstructured.UnstructuredList
		must(u.t, json.Unmarshal(text, &list))
		objects := map[string]any{}
		for _, obj := range list.Items {
			if obj.GetNamespace() != corev1.NamespaceDefault && resource != "upgradeplans" ||
				strings.HasPrefix(obj.GetName(), sideBySideRelease) || strings.HasPrefix(obj.GetName(), stoppedRelease) {
				continue
			}
			values := map[string]any{}
			for _, path := range paths {
				values[path], _, _ = unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
			}
			objects[obj.GetName()] = values
		}
		state[resource], state["number of "+resource] = objects, len(objects)
	}
	return state
}

// keepOnlyFieldsOf returns a copy of the JSON object value with only the fields that the JSON object model has, at any depth.
// The test uses it to ignore new fields, because a new version of Slipway may store more fields, but must not change existing ones.
func keepOnlyFieldsOf(model, value any) any {
	modelFields, isObject := model.(map[string]any)
	fields, alsoObject := value.(map[string]any)
	if !isObject || !alsoObject {
		return value
	}
	kept := map[string]any{}
	for name, child := range modelFields {
		kept[name] = keepOnlyFieldsOf(child, fields[name])
	}
	return kept
}

// Every field in the CRDs of the last published version must still be in this checkout's CRDs, with the same type.
// The API server prunes a stored field that is missing from the CRD's schema.
func TestEveryFieldOfTheReleasedCRDsRemains(t *testing.T) {
	source, err := harness.ReleasedSource()
	if err != nil {
		testenv.Missing(t, "no source of the released version: %v", err)
	}
	files, err := filepath.Glob(filepath.Join(source, "api", "crds", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no CRDs in %s (%v)", source, err)
	}
	for _, file := range files {
		var released apiextensionsv1.CustomResourceDefinition
		text, err := os.ReadFile(file)
		must(t, err)
		must(t, yaml.Unmarshal(text, &released))
		crds, err := api.CRDs(released.Spec.Group)
		must(t, err)
		today := fieldTypes(crds...)
		for path, want := range fieldTypes(&released) {
			if got, remains := today[path]; !remains || got != want {
				t.Errorf("%s is no longer a field of type %q", path, want)
			}
		}
	}
}

// fieldTypes maps the path of each field, in each version of the CRDs, to the field's OpenAPI type.
func fieldTypes(crds ...*apiextensionsv1.CustomResourceDefinition) map[string]string {
	types := map[string]string{}
	var walk func(path string, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		if schema == nil {
			return
		}
		types[path] = schema.Type
		for name, property := range schema.Properties {
			walk(path+"."+name, &property)
		}
		if schema.Items != nil {
			walk(path+"[]", schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil {
			walk(path+".*", schema.AdditionalProperties.Schema)
		}
	}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			walk(crd.Name+"/"+version.Name, version.Schema.OpenAPIV3Schema)
		}
	}
	return types
}
