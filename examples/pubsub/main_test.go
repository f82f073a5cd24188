package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestPubSub(t *testing.T) {
	exampletest.Prints(t, run,
		"billing got order 42",
		"shipping got order 42",
	)
}
