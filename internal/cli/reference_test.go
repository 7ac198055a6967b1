package cli

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/manager"
	"github.com/slipway-dev/slipway/internal/timers"
)

var update = flag.Bool("update", false, "rewrite docs/reference")

const generated = "<!-- Written by make generate. -->\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	t.Setenv("RELEASE_MANIFEST_IMAGE", "SUSE Edge's image")
	var commands strings.Builder
	commands.WriteString(generated + "# Commands and flags\n\nEvery command also takes kubectl's flags.\n")
	describeCommands(&commands, newRoot("slipway", timers.Defaults()))
	pages := map[string]string{"commands.md": commands.String()}
	for _, module := range manager.Modules {
		crds, err := manager.CRDs(module)
		if err != nil {
			t.Fatal(err)
		}
		var page strings.Builder
		fmt.Fprintf(&page, "%s# Resources of the %s module\n\nEach is shown in the version that is stored. Required fields are bold.\n", generated, module)
		for _, crd := range crds {
			describeKind(&page, crd)
		}
		pages[module+".md"] = page.String()
	}
	for name, want := range pages {
		path := filepath.Join("..", "..", "docs", "reference", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if have, err := os.ReadFile(path); err != nil || string(have) != want {
			t.Errorf("docs/reference/%s is out of date: run make generate", name)
		}
	}
}

func describeCommands(page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Runnable() && !cmd.Hidden {
			fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)))
			own := cmd.LocalFlags()
			if parent.HasParent() {
				own.AddFlagSet(parent.PersistentFlags())
			}
			if flags := own.FlagUsagesWrapped(140); flags != "" {
				page.WriteString("\n" + flags)
			}
			page.WriteString("```\n")
		}
		describeCommands(page, cmd)
	}
}

func describeKind(page *strings.Builder, crd *apiextensionsv1.CustomResourceDefinition) {
	for _, version := range crd.Spec.Versions {
		if !version.Storage {
			continue
		}
		root := *version.Schema.OpenAPIV3Schema
		fmt.Fprintf(page, "\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", crd.Spec.Names.Kind, crd.Spec.Group, version.Name, oneLine(root.Description))
		maps.DeleteFunc(root.Properties, func(name string, _ apiextensionsv1.JSONSchemaProps) bool { return name != "spec" && name != "status" })
		describeFields(page, "", root, map[string]string{})
	}
}

// describeFields refers back to the first field of each type that has fields.
func describeFields(page *strings.Builder, prefix string, parent apiextensionsv1.JSONSchemaProps, first map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		shown, meaning := "`"+path+"`", strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(oneLine(field.Description))
		if slices.Contains(parent.Required, name) {
			shown = "**" + shown + "**"
		}
		if field.Default != nil {
			meaning += fmt.Sprintf(" Default: `%s`.", field.Default.Raw)
		}
		kind := typeName(field)
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		text, _ := json.Marshal(field.Properties) // it was read from JSON
		if shape := string(text); first[shape] != "" {
			kind, field.Properties = "as `"+first[shape]+"`", nil
		} else if len(field.Properties) > 0 {
			first[shape] = prefix + name
		}
		fmt.Fprintf(page, "| %s | %s | %s |\n", shown, kind, meaning)
		describeFields(page, path+".", field, first)
	}
}

func typeName(field apiextensionsv1.JSONSchemaProps) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		return strings.ReplaceAll(strings.Join(values, ", "), "``", "empty")
	case field.XIntOrString:
		return "integer or string"
	case field.Items != nil:
		return "list of " + typeName(*field.Items.Schema)
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return "map of " + typeName(*field.AdditionalProperties.Schema)
	}
	return cmp.Or(field.Type, "any")
}
