package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// QuickStart returns the commands of docs/quickstart.md: those that build the command and the image, and all later ones.
func QuickStart() (build, use string, err error) {
	page, err := os.ReadFile(filepath.Join(Root, "docs", "quickstart.md"))
	before, after, _ := strings.Cut(string(page), "## Install")
	return commandsIn(before), commandsIn(after), err
}

func commandsIn(markdown string) string {
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(markdown, -1) {
		script.WriteString(block[1])
	}
	return script.String()
}
