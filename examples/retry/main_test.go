package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestRetry(t *testing.T) {
	exampletest.Prints(t, run,
		"attempt 1 at payment 42 failed",
		"attempt 2 at payment 42 failed",
		"attempt 3 at payment 42 failed",
		"attempt 4 at payment 42 failed",
		"payment 42 was set aside: delivery_limit",
	)
}
