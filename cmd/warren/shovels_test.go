package main

import (
	"strings"
	"testing"
	"time"
)

func TestShovelsCommands(t *testing.T) {
	_, sh := startBroker(t)
	sh.ok("warren vhosts add shop")
	sh.ok("warren queues declare parked -p shop")
	sh.ok("warren publish parked hello -p shop")
	sh.ok("warren shovels set once -p shop --src-queue parked --dest-queue orders --set src-delete-after=queue-length --paused")
	sh.shows("warren shovels", "shop once paused amqp:///shop queue parked amqp:///shop queue orders 0")
	sh.ok("warren shovels restart once -p shop")
	sh.ok("warren shovels resume once -p shop")
	for deadline := time.Now().Add(20 * time.Second); strings.Contains(sh.ok("warren shovels"), "once"); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the shovel has not finished")
		}
	}
	sh.shows("warren peek orders -p shop", "hello")

	sh.fails(1, "say where messages go", "warren shovels set s --src-queue a")

	t.Setenv("WARREN_DEST_URI", "amqp://app:hunter2@/")
	sh.ok("warren shovels set far --src-exchange amq.topic --src-exchange-key # --dest-exchange amq.fanout")
	sh.ok("warren shovels pause far")
	sh.shows("warren shovels", "far paused amqp:///%2F exchange amq.topic amqp://app@/ exchange amq.fanout")
	sh.ok("warren shovels delete far")
	sh.fails(1, `there is no shovel "far"`, "warren shovels pause far")
	sh.fails(1, "'colour' is not a key", "warren shovels set s --src-queue a --set colour=red")
}

func TestMistakesShowNoPassword(t *testing.T) {
	sh := shell{t: t}
	for line, code := range map[string]int{
		"warren shovels set s amqp://app:hunter2@host":                                                2,
		"warren migrate http://app:hunter2@host":                                                      2,
		"warren migrate --from app:hunter2@host --to x":                                               1,
		"warren migrate --from http://app:12/hunter2@host --to x":                                     1,
		"warren migrate --from http://app:hunter2@host --to x --from-amqp amqp://app:hunter2@host:56": 1,
	} {
		if said := sh.fails(code, "warren: ", line); strings.Contains(said, "hunter2") {
			t.Errorf("%s: the password is in %q", line, said)
		}
	}
}
