// Package queue orders messages, hands them to consumers, and keeps them safe.
//
// A [Queue] is one lane for each priority in use, and a lane is a list of
// blocks of consecutive messages. A block's bytes are in memory, in a segment,
// or both; only a few bits for each message always stay in memory. The [Store]
// owns all queues, the journal and the segments. A stream is a queue that has a
// log of package stream in place of lanes.
//
// Where to read:
//   - publishing and settling: batch.go, commit.go, then apply.go and record.go
//   - delivering: dispatch.go, consumer.go, redelivery.go
//   - expiry and dead-lettering: timers.go, bury.go, worker.go
//   - paging: keeper.go, pager.go and extent.go out; load.go back in
//   - restarting: checkpoint.go, manifest.go, recover.go
//
// Invariants:
//   - A change to a durable message is appended to the journal before its
//     queue's lock is released, so each queue's records are in order.
//   - Records state outcomes. Recovery feeds them to the functions in apply.go
//     that made those changes, which read no setting and no clock.
//   - A move or a transaction is one journal entry.
//   - Nothing waits for the disk or a socket under a queue's lock.
//
// Lock order: keeper.working, Store.applying, the locks of [Definitions], queues by
// rising id, and last a stream's log, Store.mu or the journal's lock.
package queue
