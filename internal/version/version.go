// Package version says which Warren this is, and which RabbitMQ it stands in for.
package version

import "runtime/debug"

// RabbitMQ is the release whose behaviour Warren follows. Clients and tools turn
// features on by this number, so it is what they are told.
const RabbitMQ = "4.2.5"

const module = "github.com/warren/warren"

// Warren returns the version of this module in the running program.
func Warren() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "dev"
}
