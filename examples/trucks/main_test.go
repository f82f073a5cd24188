package main

import (
	"testing"

	"github.com/warren/warren/examples/example/exampletest"
)

func TestTrucks(t *testing.T) {
	var lines []string
	for _, truck := range trucks {
		lines = append(lines,
			"dashboard: "+truck+" passed km [0 10 20 30]",
			"notifier: "+truck+" arrived at km 30",
			"audit over AMQP: "+truck+" passed km [0 10 20 30]")
	}
	exampletest.Prints(t, run, lines...)
}
