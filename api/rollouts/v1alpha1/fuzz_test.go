package v1alpha1

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
)

// What converts once converts back and forth again, and its spec stays the same.
func FuzzConversion(f *testing.F) {
	f.Add(`{"strategy":{"canary":{"steps":[{"weight":20,"matches":[{"headers":[{"name":"a"}]}]}]}}}`, `{"blueGreen":true,"matches":{"0.0":{"path":{"value":"/"}}}}`)
	f.Fuzz(func(t *testing.T, spec, annotation string) {
		var old, back Rollout
		var hub, again v1beta1.Rollout
		old.Annotations = map[string]string{NewerAnnotation: annotation}
		if json.Unmarshal([]byte(spec), &old.Spec) != nil || old.ConvertTo(&hub) != nil {
			return
		}
		if err := back.ConvertFrom(&hub); err != nil {
			t.Fatal(err)
		}
		if err := back.ConvertTo(&again); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(hub.Spec, again.Spec, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	})
}
