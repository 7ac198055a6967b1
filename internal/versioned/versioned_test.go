package versioned

import (
	"errors"
	"testing"
)

type document struct {
	Step   int      `json:"step,omitempty"`
	Limits limits   `json:"limits,omitzero"`
	Owners []limits `json:"owners,omitempty"`
}

type limits struct {
	Pods int `json:"pods,omitempty"`
}

func TestUnknownFieldsSurviveAnEdit(t *testing.T) {
	nextStep := func(d *document) { d.Step++ }
	for name, c := range map[string]struct {
		stored string
		edit   func(*document)
		want   string
	}{
		"with none, the order is the type's": {`{"step":1,"limits":{"pods":2}}`, nextStep, `{"step":2,"limits":{"pods":2}}`},
		"with no edit, the text stays":       {`{"z":1,"step":1,"a":2}`, func(*document) {}, `{"z":1,"step":1,"a":2}`},
		"at the top":                         {`{"step":1,"new":[9007199254740993]}`, nextStep, `{"new":[9007199254740993],"step":2}`},
		"a null":                             {`{"step":1,"new":null}`, nextStep, `{"new":null,"step":2}`},
		"a known name in another case":       {`{"Step":7}`, nextStep, `{"Step":7,"step":1}`},
		"a known field is cleared":           {`{"step":1,"new":1}`, func(d *document) { d.Step = 0 }, `{"new":1}`},
		"an explicit zero is replaced":       {`{"step":0}`, nextStep, `{"step":1}`},
		"in an object that changes": {
			`{"limits":{"pods":2,"new":1}}`, func(d *document) { d.Limits.Pods = 3 }, `{"limits":{"new":1,"pods":3}}`},
		"in an object that had no known field": {
			`{"limits":{"new":1}}`, func(d *document) { d.Limits.Pods = 3 }, `{"limits":{"new":1,"pods":3}}`},
		"in a list that stays": {
			`{"owners":[{"pods":1,"new":1}]}`, nextStep, `{"owners":[{"pods":1,"new":1}],"step":1}`},
		"not in a list that changes": {
			`{"owners":[{"pods":1,"new":1}]}`, func(d *document) { d.Owners = []limits{{Pods: 2}} }, `{"owners":[{"pods":2}]}`},
		"not in an object that is removed": {
			`{"step":1,"limits":{"pods":2,"new":1}}`, func(d *document) { d.Limits = limits{} }, `{"step":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			var d document
			unknown, err := Decode([]byte(c.stored), &d)
			if err != nil {
				t.Fatal(err)
			}
			c.edit(&d)
			if got, err := Encode(d, unknown); err != nil || string(got) != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}

func TestOnlyANewerVersionIsRefused(t *testing.T) {
	for text, want := range map[string]bool{
		`{"version":2}`:                   true,
		`{"step":"one","version":3}`:      true,
		`{"version":1,"new":{"a":false}}`: false,
		`{}`:                              false,
		`{`:                               false,
		``:                                false,
	} {
		err := RefuseNewer(map[string]string{"key": text}, "key", 1)
		if _, refused := errors.AsType[*NewerError](err); refused != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
