package traffic

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Whatever a Service's annotations have come to hold, its owner's write is admitted, unless the marker's version is newer.
func FuzzStoredMarkers(f *testing.F) {
	sample := parse(f, pinned).GetAnnotations()
	f.Add(sample[MarkerAnnotation], sample[originalAnnotation])
	f.Add(`{"version":1,"layers":[{"split":{}},{"custom":true}],"laid":{"spec":null},"metadata":true}`, `{"spec":[]}`)
	f.Fuzz(func(t *testing.T, marker, original string) {
		stored := parse(t, pinned)
		stored.SetAnnotations(map[string]string{MarkerAnnotation: marker, originalAnnotation: original})
		if RefuseNewerMarker(stored) != nil {
			return
		}
		sent := stored.DeepCopy()
		if err := unstructured.SetNestedField(sent.Object, "None", "spec", "clusterIP"); err != nil {
			t.Fatal(err)
		}
		if ip, _, _ := unstructured.NestedString(admit(t, "user", stored, sent).Object, "spec", "clusterIP"); ip != "None" {
			t.Error("the owner's edit is lost")
		}
	})
}
