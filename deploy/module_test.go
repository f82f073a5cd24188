package deploy_test

import (
	"os/exec"
	"strings"
	"testing"
)

// A module's zip leaves out what is below a directory named vendor. A checkout would still
// build, but not go install by the module's path, nor a program that imports servertest.
func TestEmbeddedFilesAreInTheModule(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}`, "../...").Output()
	check(t, err)
	files := strings.Fields(string(output))
	if len(files) == 0 {
		t.Error("found no embedded files")
	}
	for _, file := range files {
		if strings.Contains(file, "/vendor/") {
			t.Errorf("%s would be left out of the module", file)
		}
	}
}
