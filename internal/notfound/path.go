package notfound

import "strings"

const coreRoot, groupsRoot = "/api", "/apis"

// apiPath is what the path of a request asks for. The parts that the path does not have are empty.
type apiPath struct {
	root, group, version, resource, subresource string
}

// isRoot reports whether the path is /api or /apis, which every API server serves.
func (p apiPath) isRoot() bool { return p.group == "" && p.version == "" }

// parsePath reads a path as the API server's RequestInfoFactory does. That one does not tell the group and version of a discovery path.
func parsePath(path string) (parsed apiPath, isAPI bool) {
	segments := strings.Split(strings.Trim(path, "/"), "/")
	next := func() string {
		if len(segments) == 0 {
			return ""
		}
		first := segments[0]
		segments = segments[1:]
		return first
	}
	parsed.root = "/" + next()
	if parsed.root != coreRoot && parsed.root != groupsRoot {
		return apiPath{}, false
	}
	if parsed.root == groupsRoot {
		parsed.group = next()
	}
	parsed.version = next()
	// A Namespace has two subresources, whose paths look like those of namespaced resources.
	if len(segments) > 2 && segments[0] == "namespaces" && segments[2] != "status" && segments[2] != "finalize" {
		segments = segments[2:]
	}
	parsed.resource = next()
	next() // This is the object's name.
	parsed.subresource = next()
	return parsed, true
}
