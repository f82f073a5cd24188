// Package version says which Warren this is, and which RabbitMQ it stands in for.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// RabbitMQ is the release whose behaviour Warren follows. Clients and tools turn
// features on by this number, so it is what they are told.
const RabbitMQ = "4.2.5"

const module = "github.com/warren/warren"

// release is set with the linker's -X, and wins over the version that Go records.
var release string

// Build describes the running program.
type Build struct {
	Warren   string `json:"warren"`
	RabbitMQ string `json:"rabbitmq"`
	Commit   string `json:"commit,omitempty"`   // known only if it was built in a checkout
	Modified bool   `json:"modified,omitempty"` // that checkout had changes
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Warren returns the version of this module in the running program.
func Warren() string { return Current().Warren }

// Current returns the build of the running program.
func Current() Build { return current() }

var current = sync.OnceValue(func() Build {
	info, _ := debug.ReadBuildInfo()
	return describe(cmp.Or(info, new(debug.BuildInfo)), release)
})

func describe(info *debug.BuildInfo, release string) Build {
	b := Build{
		Warren: cmp.Or(release, moduleVersion(info), "dev"), RabbitMQ: RabbitMQ,
		Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if info.Main.Path != module { // the commit is that of a program which embeds Warren
		return b
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	return b
}

func moduleVersion(info *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Version != "(devel)" {
			return m.Version
		}
	}
	return ""
}

func (b Build) String() string {
	source := ""
	if b.Commit != "" {
		source = fmt.Sprintf("commit %.12s, ", b.Commit)
	}
	if b.Modified {
		source += "modified, "
	}
	return fmt.Sprintf("Warren %s (%s%s, %s), which stands in for RabbitMQ %s", b.Warren, source, b.Go, b.Platform, b.RabbitMQ)
}
