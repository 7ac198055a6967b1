package testenv

import "fmt"

// Long is set by the build tag long, which `make test-all` gives. A test that only a long run has is in a file with that tag.
var Long bool

// FirstRows returns the first n rows of a matrix, or all of them in a long run.
func FirstRows[T any](n int, rows []T) []T {
	if Long {
		return rows
	}
	return rows[:n]
}

// NamedRows returns the named rows of a matrix, or all of them in a long run.
func NamedRows[T any](rows map[string]T, names ...string) map[string]T {
	chosen := map[string]T{}
	for _, name := range names {
		row, found := rows[name]
		if !found {
			panic(fmt.Sprintf("the matrix has no row %q", name))
		}
		chosen[name] = row
	}
	if Long {
		return rows
	}
	return chosen
}
