package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestRPC(t *testing.T) {
	exampletest.Prints(t, run,
		"call 1 returned HELLO",
		"call 2 returned WARREN",
	)
}
