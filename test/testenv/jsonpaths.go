package testenv

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// JSONPaths returns the sorted paths of the fields that a struct writes as JSON, such as "owner.name".
// It goes into nested structs and their lists, but not into maps or other modules' types that encode themselves.
func JSONPaths[T any]() []string {
	paths := pathsOf(reflect.TypeFor[T](), "")
	slices.Sort(paths)
	return paths
}

func pathsOf(t reflect.Type, path string) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || strings.HasPrefix(t.PkgPath(), "k8s.io/") && t.Implements(reflect.TypeFor[json.Marshaler]()) {
		return []string{strings.TrimPrefix(path, ".")}
	}
	var paths []string
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-":
		case field.Anonymous && name == "":
			paths = append(paths, pathsOf(field.Type, path)...)
		case field.IsExported():
			paths = append(paths, pathsOf(field.Type, path+"."+name)...)
		}
	}
	return paths
}
