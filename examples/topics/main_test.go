package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestTopics(t *testing.T) {
	exampletest.Prints(t, run,
		"*.error got shop.error",
		"*.error got billing.error",
		"billing.# got billing.cards.error",
		"billing.# got billing.error",
	)
}
