package main

import (
	"strings"
	"testing"
)

func TestStreamsAndGroups(t *testing.T) {
	t.Parallel()
	_, sh := startBroker(t)
	sh.shows("warren streams declare trucks --partitions 2", "with 2 partitions. It keeps 7 days.")
	sh.shows("warren streams declare audit --max-age 0", "It keeps everything.")
	sh.shows("warren streams declare small --max-age 90m --max-bytes 1048576", "It keeps 1h30m0s, 1.0 MiB a partition.")
	sh.shows("warren streams declare latest --compact", "It keeps the last of each key.")
	sh.shows("warren streams declare month --max-age 30d --max-bytes 2GiB", "It keeps 30 days, 2.0 GiB a partition.")
	sh.fails(2, "such as 90m", "warren streams declare ages --max-age 999999999d")
	sh.fails(2, "such as 500MB", "warren streams declare comma --max-bytes 1,5GB")
	sh.fails(1, `name one, such as "trucks-0"`, "warren peek trucks")
	sh.fails(1, `name one, such as "trucks-0"`, "warren publish trucks lost")
	sh.shows("warren status", "amq.default in /: 1 message reached no queue")
	sh.fails(1, "one partition of the stream 'trucks'", "warren streams delete trucks-1")
	sh.fails(1, "already exists", "warren streams declare trucks")
	sh.fails(2, "--compact has no limit", "warren streams declare both --compact --max-age 1h")
	for _, body := range []string{"zero", "one", "two"} {
		sh.ok("warren publish trucks-1", body)
	}
	sh.shows("warren streams", "/ trucks 2 3 ")
	sh.shows("warren queues show trucks-1", "1 of the stream trucks", "first 0, next 3")
	if got := sh.ok("warren peek trucks-1 --offset 2"); !strings.Contains(got, "two") || strings.Contains(got, "one") {
		t.Errorf("from offset 2: %s", got)
	}
	sh.shows("warren peek trucks-1 --since 1h", "OFFSET", "zero")
	sh.shows("warren peek trucks-1 --since 2999-01-01T00:00:00Z", "No messages")
	sh.fails(2, "with its zone", "warren peek trucks-1 --since 2026-05-01")

	sh.fails(1, `there is no group "billing"`, "warren groups reset billing --to latest")
	sh.fails(2, "exactly one", "warren groups reset billing")
	sh.fails(2, "needs --stream", "warren groups reset billing --partition 1 --to latest")
	sh.fails(1, "no partition 7", "warren groups reset billing --stream trucks --partition 7 --offset 1")
	sh.shows("warren groups reset billing --stream trucks --partition 1 --offset 1", "trucks 1 1 3 2")
	sh.shows("warren groups", "/ billing Empty 0 2 trucks")
	sh.shows("warren streams show trucks", "billing: 0 members, lag 2", "1 trucks-1 0 3 3 ")
	sh.ok("warren groups reset billing --since 2d")
	sh.shows("warren groups show billing", "Lag 3", "trucks 1 0 3 3")
	sh.ok("warren groups delete billing")
	sh.fails(1, "there is no group", "warren groups show billing")

	sh.fails(1, "holds 3 messages", "warren streams delete trucks")
	sh.ok("warren streams delete trucks --force")
	sh.fails(1, "there is no stream", "warren streams show trucks")
}
