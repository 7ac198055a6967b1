package api

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/testenv"
)

type schema = apiextensionsv1.JSONSchemaProps

// walkSchemas calls visit for schema s and for every field below s. The argument counterpart is the field at the same path in a second
// schema, or nil if the second schema has no such field. The walk does not descend into a field that has no counterpart.
func walkSchemas(path string, s, counterpart *schema, visit func(path string, s, counterpart *schema)) {
	visit(path, s, counterpart)
	if counterpart == nil {
		return
	}
	for name, field := range s.Properties {
		var counterpartField *schema
		if found, ok := counterpart.Properties[name]; ok {
			counterpartField = &found
		}
		walkSchemas(path+"."+name, &field, counterpartField, visit)
	}
	if s.Items != nil && counterpart.Items != nil {
		walkSchemas(path+"[]", s.Items.Schema, counterpart.Items.Schema, visit)
	}
}

func allCRDs(t *testing.T) []*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	crds, err := CRDs("*")
	if err != nil || len(crds) == 0 {
		t.Fatalf("got %d CRDs and error %v", len(crds), err)
	}
	return crds
}

func TestEveryFieldIsDescribed(t *testing.T) {
	for _, crd := range allCRDs(t) {
		for _, version := range crd.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			walkSchemas(crd.Name, root, root, func(path string, field, _ *schema) {
				isMetadata := path == crd.Name+".metadata"
				isListItem := strings.HasSuffix(path, "[]")
				if field.Description == "" && !isMetadata && !isListItem {
					t.Errorf("%s has no description", path)
				}
			})
		}
	}
}

// Slipway's CRDs are drop-in replacements for the CRDs of other projects (the reference CRDs). This test checks that each version that
// Slipway serves has all the fields and printer columns of the same version in the reference CRD.
func TestReferenceCRDsHaveNoFieldThatOursLack(t *testing.T) {
	dir := testenv.Reference(t)
	for _, crd := range allCRDs(t) {
		// Two sets of CRDs have no reference CRD to compare with.
		// The group slipway.dev is Slipway's own, and the reference directory has no files for kinds such as ComponentDefinition.
		if crd.Spec.Group == "slipway.dev" || strings.HasSuffix(crd.Spec.Names.Kind, "Definition") {
			continue
		}
		referenceCRD := readCRD(t, filepath.Join(dir, "served", crd.Spec.Group+"_"+crd.Spec.Names.Plural+".yaml"))

		for _, version := range crd.Spec.Versions {
			i := slices.IndexFunc(referenceCRD.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return v.Name == version.Name
			})
			if i < 0 {
				t.Fatalf("the reference CRD %s has no version %s", crd.Name, version.Name)
			}
			reference := referenceCRD.Spec.Versions[i]

			root := crd.Name + "/" + version.Name
			walkSchemas(root, reference.Schema.OpenAPIV3Schema, version.Schema.OpenAPIV3Schema, func(path string, want, got *schema) {
				checkFieldIsCompatible(t, path, want, got)
			})
			if !slices.EqualFunc(reference.AdditionalPrinterColumns, version.AdditionalPrinterColumns, isSameColumn) {
				t.Errorf("the printer columns of %s differ from those of the reference CRD", root)
			}
		}
	}
}

func readCRD(t *testing.T, path string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		t.Fatal(err)
	}
	return &crd
}

func isSameColumn(a, b apiextensionsv1.CustomResourceColumnDefinition) bool {
	return a.Name == b.Name && a.JSONPath == b.JSONPath
}

// checkFieldIsCompatible compares a field of Slipway's CRD (got) with the field of the reference CRD (want). Both must have the same type,
// default and list merge keys. A subfield that is optional in the reference CRD must be optional in Slipway's CRD too, except for spec.
func checkFieldIsCompatible(t *testing.T, path string, want, got *schema) {
	t.Helper()
	// A new Rollout's status says that no manager has seen it yet, so that Helm does not take the Rollout for ready.
	isStatusDefault := strings.HasSuffix(path, ".status") || strings.HasSuffix(path, ".status.observedGeneration")
	switch {
	case got == nil:
		t.Errorf("%s is missing", path)
		return
	case got.Type != want.Type, got.XIntOrString != want.XIntOrString, got.Format != want.Format:
		t.Errorf("%s is %s %s, want %s %s", path, got.Type, got.Format, want.Type, want.Format)
	case got.Default.String() != want.Default.String() && !isStatusDefault:
		t.Errorf("%s defaults to %s, want %s", path, got.Default, want.Default)
	case !slices.Equal(got.XListMapKeys, want.XListMapKeys):
		t.Errorf("%s merges by %v, want %v", path, got.XListMapKeys, want.XListMapKeys)
	}

	for _, name := range got.Required {
		_, inReference := want.Properties[name]
		if inReference && name != "spec" && !slices.Contains(want.Required, name) {
			t.Errorf("%s.%s is required, but is optional in the reference CRD", path, name)
		}
	}
}
