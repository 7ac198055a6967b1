package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/yaml"
)

// templateWith returns the JSON of a pod template whose only container has the given fields, which are in YAML.
func templateWith(t *testing.T, fields string) json.RawMessage {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{spec: {containers: [{name: web, " + fields + "}]}}"))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestWhatAWriteMeansWhileTheSpecHasTheStableTemplate(t *testing.T) {
	const (
		stable  = "image: v1, env: [{name: OLD, value: x}], resources: {limits: {cpu: '1'}}"
		aborted = "image: v2, env: [{name: BAD, value: x}], resources: {}, args: [bad]"
		// mixed is the aborted manifest merged into the stable template.
		mixed = "image: v2, env: [{name: BAD, value: x}, {name: OLD, value: x}], resources: {limits: {cpu: '1'}}, args: [bad]"

		ownsStable = `"f:image":{},"f:env":{"k:{\"name\":\"OLD\"}":{".":{},"f:name":{},"f:value":{}}},` +
			`"f:resources":{"f:limits":{"f:cpu":{}}}`
		ownsAborted = `"f:image":{},"f:env":{"k:{\"name\":\"BAD\"}":{".":{},"f:name":{},"f:value":{}}},"f:resources":{},"f:args":{}`
	)
	serverSide := func(owned string) Apply {
		tree := func(owned string) fieldTree {
			const prefix = `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"web\"}":{".":{},"f:name":{},`
			return fieldTree{root: json.RawMessage(prefix + owned + "}}}}}}"), keyPrefix: "f:"}
		}
		return Apply{previous: tree(ownsAborted), current: tree(owned)}
	}
	clientSide := func(manifest string) Apply {
		tree := func(fields string) fieldTree {
			return fieldTree{root: json.RawMessage(`{"spec":{"template":` + string(templateWith(t, fields)) + "}}")}
		}
		return Apply{previous: tree(aborted), current: tree(manifest)}
	}

	for name, c := range map[string]struct {
		apply        Apply
		fieldManager string
		// user is the deferred template. It defaults to aborted.
		user, sent, want string
		wantErr          error
	}{
		"a server-side sync":   {apply: serverSide(ownsAborted), sent: mixed, want: aborted},
		"a server-side revert": {apply: serverSide(ownsStable), sent: stable, want: stable},
		"a server-side fix": {
			apply: serverSide(`"f:image":{},"f:resources":{}`),
			sent:  "image: v3, env: [{name: OLD, value: x}], resources: {limits: {cpu: '1'}}",
			want:  "image: v3, resources: {}",
		},
		"a server-side fix keeps what another field manager has set": {
			apply: serverSide(`"f:image":{}`), user: aborted + ", tty: true", sent: "image: v3", want: "image: v3, tty: true",
		},
		"a client-side sync":   {apply: clientSide(aborted), sent: mixed, want: aborted},
		"a client-side revert": {apply: clientSide(stable), sent: stable, want: stable},
		"a client-side fix has the value that another webhook has changed": {
			apply: clientSide("image: v3"), sent: "image: mirror/v3, env: [{name: OLD, value: x}]", want: "image: mirror/v3",
		},
		"a write that leaves the template alone":          {sent: stable, want: aborted},
		"a sync that does not show which fields it has":   {sent: mixed, want: aborted},
		"an edit does not bring the aborted changes back": {sent: stable + ", tty: true", want: stable + ", tty: true"},
		"Helm's client-side sync":                         {fieldManager: "helm", sent: mixed, want: aborted},
		"Helm's client-side revert":                       {fieldManager: "helm", sent: stable, want: stable},
		"Helm's client-side fix that may have stale parts": {
			fieldManager: "helm", sent: stable + ", tty: true", wantErr: errHelmCannotSeeTemplate,
		},
		"Helm's client-side fix, after only values changed": {
			fieldManager: "helm",
			user:         "image: v2, env: [{name: OLD, value: bad}], resources: {limits: {cpu: '1'}}",
			sent:         "image: v2, env: [{name: OLD, value: x}], resources: {limits: {cpu: '1'}}",
			want:         "image: v2, env: [{name: OLD, value: x}], resources: {limits: {cpu: '1'}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := templateWrite{
				user:         templateWith(t, cmp.Or(c.user, aborted)),
				stable:       templateWith(t, stable),
				sent:         templateWith(t, c.sent),
				apply:        c.apply,
				fieldManager: c.fieldManager,
			}.userTemplate()
			if !errors.Is(err, c.wantErr) || err == nil && !jsonpatch.Equal(got, templateWith(t, c.want)) {
				t.Errorf("got %s and the error %v", got, err)
			}
		})
	}
}

// An object that has required fields is never left empty in a manifest, so isAtomicObject may take it for atomic although it is not.
func TestIsAtomicObjectAgreesWithTheSchemaOfAPodTemplate(t *testing.T) {
	daemonSet := &appsv1.DaemonSet{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}}
	typed, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(daemonSet)
	if err != nil {
		t.Fatal(err)
	}
	hasRequiredFields := sets.New("secretRef")

	checked := 0
	var check func(name string, ref schema.TypeRef)
	check = func(name string, ref schema.TypeRef) {
		switch atom, _ := typed.Schema().Resolve(ref); {
		case atom.Scalar != nil, name == "managedFields", name == "ownerReferences":
		case atom.List != nil && atom.List.ElementRelationship == schema.Associative:
			check(name, atom.List.ElementType)
		case atom.Map != nil:
			checked++
			isAtomic := atom.Map.ElementRelationship == schema.Atomic
			if isAtomic != isAtomicObject(name) && !hasRequiredFields.Has(name) {
				t.Errorf("%s: the schema says that it is atomic: %t", name, isAtomic)
			}
			for _, field := range atom.Fields {
				if !isAtomic {
					check(field.Name, field.Type)
				}
			}
		}
	}
	check("template", schema.TypeRef{NamedType: new("io.k8s.api.core.v1.PodTemplateSpec")})
	if checked < 100 {
		t.Errorf("only %d objects were checked", checked)
	}
}
