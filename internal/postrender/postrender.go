// Package postrender adds Rollouts to the manifests that Helm has rendered from a chart. Start with AddRollouts.
//
// Helm's --wait skips a paused Deployment, and takes a StatefulSet or a DaemonSet for ready in any step. It can wait for a release only
// through a Rollout that is part of the Helm release.
package postrender

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/api/rollouts/v1beta1"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rolloutapi"
)

// resourcePolicyAnnotation set to "keep" stops Helm from deleting an object that a later upgrade lacks.
// An upgrade without the post-renderer would otherwise delete the Rollout, which lifts the hold on the very change that it applies.
const resourcePolicyAnnotation = "helm.sh/resource-policy"

// AddRollouts copies the rendered manifests to out, and appends the added documents, of which at least one must be a Rollout.
// The chart must have the workload of each added Rollout. Nothing is written if there is an error.
func AddRollouts(out io.Writer, rendered io.Reader, added []manifest.Document) error {
	if !slices.ContainsFunc(added, isRollout) {
		return errors.New("the files have no Rollout: name a file with one, which slipway init can write")
	}
	// The chart's documents are kept as YAML nodes, so that no value changes its type or its spelling.
	chart, err := (&kio.ByteReader{Reader: rendered, OmitReaderAnnotations: true, DisableUnwrapping: true}).Read()
	if err != nil {
		return fmt.Errorf("reading the chart's manifests from standard input: %w", err)
	}

	all := slices.Clone(chart)
	for _, document := range added {
		node, err := prepare(document, chart)
		if err != nil {
			return fmt.Errorf("%s:%d: %s %s: %w", document.File, document.Line(""), document.GetKind(), document.GetName(), err)
		}
		all = append(all, node)
	}
	text, err := kio.StringAll(all)
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}

func isRollout(document manifest.Document) bool {
	return document.GroupVersionKind().GroupKind() == v1beta1.GroupVersion.WithKind(rolloutapi.Kind).GroupKind()
}

// prepare returns an added document with its annotations. For a Rollout, it also annotates the workload in the chart.
func prepare(document manifest.Document, chart []*yaml.RNode) (*yaml.RNode, error) {
	isSameObject := func(node *yaml.RNode) bool {
		return node.GetApiVersion() == document.GetAPIVersion() &&
			hasName(node, document.GetKind(), document.GetName(), document.GetNamespace())
	}
	if slices.ContainsFunc(chart, isSameObject) {
		return nil, errors.New("the chart already has this object: remove it from the file")
	}
	node, err := yaml.FromMap(document.Object)
	if err != nil {
		return nil, err
	}
	if err := node.PipeE(yaml.SetAnnotation(resourcePolicyAnnotation, "keep")); err != nil || !isRollout(document) {
		return node, err
	}

	workload, err := findWorkload(document, chart)
	if err != nil {
		return nil, err
	}
	mark := yaml.SetAnnotation(rolloutapi.PostRenderedAnnotation, document.GetName())
	return node, errors.Join(node.PipeE(mark), workload.PipeE(mark))
}

// findWorkload returns the chart's object that a Rollout names.
func findWorkload(rollout manifest.Document, chart []*yaml.RNode) (*yaml.RNode, error) {
	path := []string{"spec", "workloadRef"}
	if rollout.GroupVersionKind().Version != v1beta1.GroupVersion.Version {
		path = []string{"spec", "objectRef", "workloadRef"}
	}
	ref, _, _ := unstructured.NestedStringMap(rollout.Object, path...) // A malformed workloadRef names no workload.

	var sameKind []string
	for _, node := range chart {
		if hasName(node, ref["kind"], ref["name"], rollout.GetNamespace()) {
			return node, nil
		}
		if node.GetKind() == ref["kind"] {
			sameKind = append(sameKind, strings.TrimPrefix(node.GetNamespace()+"/"+node.GetName(), "/"))
		}
	}
	fix := "name one of the chart's workloads"
	if len(sameKind) > 0 {
		fix = "use one of " + strings.Join(sameKind, ", ")
	}
	return nil, fmt.Errorf("%s: the chart has no %s %q: %s", strings.Join(path, "."), cmp.Or(ref["kind"], "workload"), ref["name"], fix)
}

// hasName reports whether a node is the named object. An object without a namespace gets Helm's, which may be any.
func hasName(node *yaml.RNode, kind, name, namespace string) bool {
	sameNamespace := node.GetNamespace() == namespace || node.GetNamespace() == "" || namespace == ""
	return node.GetKind() == kind && node.GetName() == name && sameNamespace
}
