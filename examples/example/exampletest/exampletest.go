// Package exampletest runs an example in a test.
package exampletest

import (
	"strings"
	"testing"

	"github.com/warren/warren/examples/example"
	"github.com/warren/warren/server/servertest"
)

// Prints expects the lines from a run on a new broker, and again from a second run.
func Prints(t *testing.T, run example.Func, lines ...string) {
	t.Helper()
	broker, want := servertest.New(t), strings.Join(lines, "\n")+"\n"
	t.Setenv("KAFKA_ADDR", broker.KafkaAddr)
	for range 2 {
		var out strings.Builder
		if err := example.Run(t.Context(), broker.URL, &out, run); err != nil {
			t.Fatal(err)
		}
		if out.String() != want {
			t.Fatalf("printed\n%swant\n%s", &out, want)
		}
	}
}
