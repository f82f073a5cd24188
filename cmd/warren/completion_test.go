package main

import (
	"slices"
	"strings"
	"testing"
)

func TestSuggestions(t *testing.T) {
	for line, want := range map[string][]string{
		"warren que":                  {"queues"},
		"warren queues de":            {"declare", "delete"},
		"warren queues purge --vh":    {"--vhost"},
		"warren serve --memory-l":     {"--memory-limit"},
		"warren perf --exchange f":    {"fanout"},
		"warren completion ":          {"bash", "fish", "zsh"},
		"warren definitions import a": nil,
	} {
		t.Setenv("COMP_LINE", line)
		// bash adds the program, the word at the cursor, and the one before it.
		got := strings.Fields(shell{t: t}.ok("warren completion suggest", "warren", "--he", "-"))
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%q: suggested %q, want %q", line, got, want)
		}
	}
}

func TestEachShellGetsItsScript(t *testing.T) {
	t.Setenv("COMP_LINE", "warren que") // means nothing to other commands
	sh := shell{t: t}
	sh.shows("warren completion bash", "complete -o default", "warren completion suggest")
	sh.shows("warren completion zsh", "#compdef warren", "warren completion suggest")
	sh.shows("warren completion fish", "complete --command warren", "warren completion suggest")
	sh.fails(2, "unknown command tcsh", "warren completion tcsh")
}
