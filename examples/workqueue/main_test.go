package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestWorkQueue(t *testing.T) {
	exampletest.Prints(t, run,
		"the fast worker finished photo 1",
		"the fast worker finished photo 2",
		"the fast worker finished photo 3",
		"the slow worker finished video",
	)
}
