package provider

import (
	"encoding/json"
	"regexp"
	"testing"
)

// Whatever a script returns is refused, or can be written as JSON.
func FuzzScriptResults(f *testing.F) {
	f.Add(`{spec = {a = {1, 2, {b = true}}}, labels = {x = "y"}}`)
	f.Add(`{[1] = 0/0, [true] = obj, [2.5] = print, json.decode("[null]")}`)
	f.Fuzz(func(t *testing.T, value string) {
		// These could take any time or memory, which only the child process limits.
		if regexp.MustCompile(`function|while|repeat|for|goto|rep|load|format`).MatchString(value) {
			return
		}
		result, err := runLua(luaRun{Key: "script", Script: "return " + value, Obj: object{"a": int64(1)}})
		if _, invalid := json.Marshal(result); err == nil && invalid != nil {
			t.Error(invalid)
		}
	})
}
