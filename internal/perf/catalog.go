package perf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/field"
)

// Custom is the workload that free flags start from.
func Custom() Workload { return Workload{Name: "custom", Size: 1024, Prefetch: 1000} }

// Catalog returns the named workloads.
func Catalog() []Workload {
	plain := Workload{Name: "acked", About: "1 KiB, each acked, prefetch 1000", Size: 1024, Prefetch: 1000, Groups: []string{"features"}}
	return slices.Concat(
		group("table", group("core", []Workload{
			{Name: "small", About: "16 B, auto-ack", AutoAck: true},
			plain,
			{Name: "persistent", About: "1 KiB persistent, 1000 confirms in flight, acked", Size: 1024, Prefetch: 1000, Persistent: true, Confirm: 1000},
		})),
		group("table", table()), group("features", features()), group("wide", wide()),
	)
}

func group(name string, workloads []Workload) []Workload {
	for i := range workloads {
		workloads[i].Groups = append(workloads[i].Groups, name)
	}
	return workloads
}

func table() []Workload {
	return []Workload{
		{Name: "quorum", About: "as persistent, in a quorum queue", Size: 1024, Prefetch: 1000, Persistent: true, Confirm: 1000, QueueType: "quorum"},
		{Name: "stream", About: "100 B in a stream, 10,000 confirms in flight, one consumer, prefetch 10,000",
			Size: 100, Prefetch: 10_000, Persistent: true, Confirm: 10_000, QueueType: streamType},
		{Name: "large", About: "64 KiB, acked", Size: 64 << 10, Prefetch: 1000},
		{Name: "many-queues", About: "200 queues, 4 producers, 4 consumers, 512 B persistent, confirms",
			Size: 512, Prefetch: 1000, Persistent: true, Confirm: 1000, Queues: 200, Producers: 4, Consumers: 4},
		{Name: "fanout", About: "fanout to 20 queues, 256 B, auto-ack", Size: 256, AutoAck: true, Exchange: fanout, Queues: 20},
		{Name: "topic", About: "1000 wildcard bindings of 10 queues, 20,000 keys, 256 B, auto-ack",
			Size: 256, AutoAck: true, Exchange: topic, Queues: 10, Bindings: 1000, Keys: 20_000},
		{Name: "confirm-each", About: "64 producers that wait for every confirm, 4 quorum queues, 1 KiB",
			Size: 1024, Prefetch: 1000, Persistent: true, Confirm: 1, Producers: 64, Queues: 4, QueueType: "quorum"},
		{Name: "backlog", About: "fill a queue with 500,000 persistent messages of 256 B, then drain it",
			Kind: Backlog, Count: 500_000, Size: 256, Prefetch: 1000, Persistent: true, Confirm: 1000},
		{Name: "latency", About: "latency at 10,000 a second, 256 B, auto-ack", Size: 256, AutoAck: true, Rate: 10_000},
		{Name: "one-in-flight", About: "latency with one message in flight, 256 B, auto-ack", Size: 256, AutoAck: true, InFlight: 1},
		{Name: "connections", About: "open 5,000 connections with a channel each", Kind: Connections, Count: 5000},
		{Name: "declares", About: "declare and bind 3,000 durable queues", Kind: Declares, Count: 3000},
	}
}

// features are the workload "acked" with one thing switched on.
func features() []Workload {
	arg := func(name string, n int64) field.Table { return field.Table{}.Append(name, field.Int(n)) }
	list := []Workload{
		{Name: "queue-ttl", About: "x-message-ttl, never reached", QueueArgs: arg("x-message-ttl", time.Hour.Milliseconds())},
		{Name: "message-ttl", About: "an expiration on each message, never reached", Expiration: time.Hour},
		{Name: "priority", About: "five priorities in turn", Priorities: 5, QueueArgs: arg("x-max-priority", 5)},
		{Name: "max-length", About: "x-max-length, never reached", QueueArgs: arg("x-max-length", 10_000_000)},
		{Name: "dead-letter", About: "a dead-letter exchange, never used", DeadLetter: true},
		{Name: "reject", About: "each message rejected, then consumed from the dead-letter queue", Detour: Reject},
		{Name: "expire", About: "each message expires after 5 ms into a dead-letter queue",
			Detour: Expire, QueueArgs: arg("x-message-ttl", shortDelay.Milliseconds())},
		{Name: "delayed", About: "each message waits 5 ms in a delayed exchange", Exchange: delayed},
		{Name: "retry", About: "each message nacked once and retried after 5 ms", Detour: Retry},
		{Name: "hash", About: "consistent hash of 1000 keys to 4 queues", Exchange: hashed, Queues: 4, Keys: 1000},
	}
	for i := range list {
		list[i].Size, list[i].Prefetch = 1024, 1000
	}
	return list
}

// The workloads that take a round trip for each message have a lower bound on
// messages in flight, so that they drain promptly.
func wide() []Workload {
	return []Workload{
		{Name: "prefetch-1", About: "1 KiB, acked, prefetch 1", Size: 1024, Prefetch: 1, InFlight: 1000},
		{Name: "get", About: "1 KiB by basic.get, acked", Size: 1024, Get: true, InFlight: 1000},
		{Name: "tx", About: "1 KiB persistent, 10 in a transaction", Size: 1024, Prefetch: 1000, Persistent: true, Tx: 10},
		{Name: "requeue", About: "1 KiB, each nacked back into the queue once", Size: 1024, Prefetch: 1000, Detour: Requeue},
		{Name: "headers-exchange", About: "100 header bindings of 10 queues, 256 B, auto-ack", Size: 256, AutoAck: true, Exchange: headers, Queues: 10, Bindings: 100},
		{Name: "many-headers", About: "256 B with 50 headers, acked", Size: 256, Prefetch: 1000, Headers: 50},
		{Name: "many-consumers", About: "1,000 consumers of one queue on 10 connections, prefetch 10", Size: 256, Prefetch: 10, Consumers: 10, Subscriptions: 1000},
		{Name: "many-channels", About: "100 channels on each connection, with a queue each", Size: 256, Prefetch: 100, Channels: 100, Queues: 100},
		{Name: "queue-churn", About: "declare and delete an exclusive queue", Kind: QueueChurn},
		{Name: "binding-churn", About: "bind and unbind a durable queue and a topic exchange", Kind: BindingChurn},
		{Name: "rpc", About: "calls by direct reply-to, 100 in flight, 256 B", Size: 256, AutoAck: true, Detour: Reply, InFlight: 100},
		{Name: "huge", About: "8 MiB, acked", Size: 8 << 20, Prefetch: 10},
		{Name: "unbatched", About: "1 KiB, one write for each message and each ack", Size: 1024, Prefetch: 1000, Unbatched: true},
	}
}

// Select returns the workloads that names name, alone or as a group, once each.
func Select(names []string) ([]Workload, error) {
	var chosen []Workload
	for _, name := range names {
		if strings.ContainsAny(name, ":@") {
			// Not quoted, as it may hold a password.
			return nil, errors.New("a URL stands where the name of a workload belongs")
		}
		matches := slices.DeleteFunc(Catalog(), func(w Workload) bool {
			return name != "all" && name != w.Name && !slices.Contains(w.Groups, name)
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("no workload or group is named %q; --list shows them", name)
		}
		for _, w := range matches {
			if !slices.ContainsFunc(chosen, func(c Workload) bool { return c.Name == w.Name }) {
				chosen = append(chosen, w)
			}
		}
	}
	return chosen, nil
}
