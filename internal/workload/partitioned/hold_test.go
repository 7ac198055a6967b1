package partitioned

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-dev/slipway/internal/workload"
	"github.com/slipway-dev/slipway/internal/workload/workloadtest"
)

var (
	statefulSet = StatefulSet().(statefulSetDriver).partitionDriver
	cloneSet    = CloneSetV1alpha1().(*partitionDriver)
	daemonSet   = DaemonSet().(*partitionDriver)
)

func TestHeldPartition(t *testing.T) {
	for name, c := range map[string]struct {
		driver *partitionDriver
		size   int32
		step   string
		// pods, atSize and podsToRevert are the fields of the hold's MaxUpdated.
		pods, atSize, podsToRevert int32
		want                       string
	}{
		"before the first step":               {driver: statefulSet, size: 10, step: "1", want: "32767"},
		"at a step":                           {driver: statefulSet, size: 10, step: "30%", pods: 3, atSize: 10, want: "7"},
		"at 100%":                             {driver: statefulSet, size: 10, step: "100%", pods: 10, atSize: 10, want: "0"},
		"a scale-up keeps the count":          {driver: statefulSet, size: 20, step: "30%", pods: 3, atSize: 10, want: "17"},
		"a scale-down keeps the fraction":     {driver: statefulSet, size: 4, step: "50%", pods: 5, atSize: 10, want: "2"},
		"a rollback starts at the top":        {driver: statefulSet, size: 10, step: "1", pods: 1, atSize: 10, podsToRevert: 4, want: "9"},
		"a finished rollback":                 {driver: statefulSet, size: 10, step: "4", pods: 4, atSize: 10, podsToRevert: 4, want: "0"},
		"a CloneSet before the first step":    {driver: cloneSet, size: 10, step: "1", want: "100%"},
		"a CloneSet at a number":              {driver: cloneSet, size: 10, step: "3", pods: 3, atSize: 10, want: "7"},
		"a CloneSet at a percentage":          {driver: cloneSet, size: 7, step: "20%", pods: 2, atSize: 7, want: "71%"},
		"a CloneSet that no percentage fits":  {driver: cloneSet, size: 1000, step: "1%", pods: 5, atSize: 1000, want: "995"},
		"a CloneSet counts only pods to undo": {driver: cloneSet, size: 10, step: "1", pods: 1, atSize: 10, podsToRevert: 4, want: "3"},
	} {
		var fields workloadFields
		fields.Spec.Replicas = &c.size
		hold := &workload.HoldState{
			MaxUpdated: workload.MaxUpdated{Pods: c.pods, AtSize: c.atSize, PodsToRevert: c.podsToRevert},
			Step:       workload.Step{Replicas: intstr.Parse(c.step)},
		}
		if got := c.driver.heldPartition(hold, &fields); got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, got.String(), c.want)
		}
	}
}

// heldStatefulSet returns the JSON of a StatefulSet with image v2, and with the given hold state. Its stable revision "old" has image v1.
func heldStatefulSet(hold workload.HoldState) []byte {
	stable := workloadtest.Merge([]byte(workloadtest.Deployment), `{kind: StatefulSet, spec: {strategy: null}}`)
	hold.Version = 1
	hold.ID = "1"
	hold.Stable = workloadtest.Must(workload.NewStableRevision("old", workloadtest.Must(workload.RawTemplate(stable))))
	updated := workloadtest.Merge(stable, workloadtest.ImagePatch("v2"))
	return workloadtest.Merge(updated, workloadtest.AnnotationPatch(workload.HoldAnnotation, workload.MustJSON(hold)))
}

func TestRestoredStatefulSetStartsOnTheStableTemplate(t *testing.T) {
	driver := StatefulSet()
	s := workloadtest.NewServer(t, driver, string(heldStatefulSet(workload.HoldState{})))
	failed := workload.Revision(driver, s.Object())
	s.Stored = heldStatefulSet(workload.HoldState{Failed: failed})
	image := func() string { return driver.Template(s.Object()).Spec.Containers[0].Image }

	// The first iteration restores the StatefulSet from a backup. The second restores a backup that was taken during the first restore.
	for range 2 {
		s.Check(s.Create(s.Stored))
		revision := workload.Revision(driver, s.Object())
		if image() != "v1" || !workload.HasDeferredTemplate(s.Object()) || revision != failed {
			t.Fatalf("the StatefulSet was created with the image %s and the revision %s", image(), revision)
		}
	}

	finished := workloadtest.Merge(s.Stored, `{metadata: {annotations: {slipway.dev/deferred-template: null}}}`)
	s.Check(s.Update(workloadtest.SlipwayUser, workload.FieldManager, finished))
	if image() != "v2" || workload.HasDeferredTemplate(s.Object()) || s.Hold().Failed != failed {
		t.Errorf("after the restore, the image is %s and the hold state is %+v", image(), s.Hold())
	}
}

func TestStatefulSetWithANewerHoldStateKeepsItsCurrentRevision(t *testing.T) {
	var request admission.Request
	request.SubResource = "status"
	request.OldObject.Raw = []byte(workload.MustJSON(appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{workload.HoldAnnotation: `{"version":2}`}},
		Status:     appsv1.StatefulSetStatus{CurrentRevision: "web-stable"},
	}))

	handler := &workload.Admission{Kinds: workloadtest.NewServer(t, StatefulSet(), "")}
	got := handler.Handle(t.Context(), request).Patches
	if len(got) != 1 || got[0].Path != "/status/currentRevision" || got[0].Value != "web-stable" {
		t.Errorf("got the patches %v", got)
	}
}
