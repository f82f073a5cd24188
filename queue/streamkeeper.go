package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue/stream"
)

var errDamagedReplica = errors.New("this node's copy of the stream is damaged")

// streamDamaged lets readers pass over damage, unless other nodes have the records.
func (s *Store) streamDamaged(d vfs.Damage) error {
	if s.noteDamage(d); s.Replicated() {
		return errDamagedReplica
	}
	return nil
}

func (s *Store) allStreams() []*Queue {
	s.mu.Lock()
	streams := slices.AppendSeq(make([]*Queue, 0, len(s.streams)), maps.Values(s.streams))
	s.mu.Unlock()
	slices.SortFunc(streams, byID)
	return streams
}

// writeTail runs something that moves a stream's tail to its files.
func (q *Queue) writeTail(write func(now int64) error) error {
	err := write(time.Now().UnixMilli())
	q.mu.Lock()
	defer q.unlock()
	q.accountTail()
	return err
}

// flushStreams does the jobs that are streams, and returns the others.
func (k *keeper) flushStreams(jobs []*writeJob) (rest []*writeJob, err error) {
	for _, job := range jobs {
		switch {
		case job.block != nil:
			rest = append(rest, job)
		case k.room() <= 0:
			return nil, errNoRoom
		default:
			if err := job.q.writeTail(job.q.stream.log.Flush); err != nil {
				return nil, err
			}
		}
	}
	return rest, nil
}

// tendStreams does, once a second, what time makes due.
func (k *keeper) tendStreams() {
	var dirty []*stream.Log
	now, hasRoom := time.Now().UnixMilli(), k.diskFree.Load() > journalRoom*k.config.FileSize
	for _, q := range k.allStreams() {
		log := q.stream.log
		if hasRoom && log.RollDue(now) {
			if err := q.writeTail(log.Roll); err != nil {
				k.complain("cannot write a stream to disk", err)
			}
		}
		q.applyRetention(now)
		log.ThinProducers(now)
		if log.CompactionDue(now) {
			dirty = append(dirty, log)
		}
	}
	// While a replica catches up, a stream may be ahead of its settings.
	if len(dirty) > 0 && !k.catchingUp() && k.compactor.idle() {
		k.compactor.start(k.Store, dirty)
	}
}

// applyRetention logs its outcome, so that replicas and recoveries need no clock.
func (q *Queue) applyRetention(now int64) {
	q.mu.Lock()
	defer q.unlock()
	if !q.running || q.deleted {
		return
	}
	if start, due := q.stream.log.Expired(now); due {
		q.trimLog(start)
	}
}

// compactor is the goroutine that compacts streams, while any needs it. The
// keeper starts and stops it, and never waits for it in between.
type compactor struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (c *compactor) idle() bool {
	select {
	case <-c.done:
		return true
	default:
		return c.done == nil
	}
}

func (c *compactor) start(s *Store, logs []*stream.Log) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	c.cancel, c.done = cancel, done
	go func() {
		defer close(done)
		defer cancel()
		for i := 0; i < len(logs) && ctx.Err() == nil; i++ {
			// It may use half of the reserve, since it is how a compacted stream gives disk back.
			pass := stream.Compaction{Now: time.Now().UnixMilli(), Reserve: s.config.DiskReserve/2 + s.resident.Load(), Freed: s.noteGarbage}
			if err := logs[i].Compact(ctx, pass); err != nil {
				s.complain("cannot compact a stream", err)
			}
		}
	}()
}

func (c *compactor) stop() {
	if c.done != nil {
		c.cancel()
		<-c.done
	}
}

// streamState is a stream at its own instant, as a [queueState] is a queue.
type streamState struct {
	_       struct{} `cbor:",toarray"`
	ID      ID
	From    journal.Index
	Arrival int64
	Log     *stream.State

	q *Queue
}

// captureStream returns nil for a stream that replay alone restores.
func (q *Queue) captureStream() *streamState {
	if q.deleted {
		return nil
	}
	state := q.stream.log.Capture(time.Now().UnixMilli())
	if q.accountTail(); state.Next == 0 {
		return nil
	}
	return &streamState{ID: q.id, From: q.store.journal.Next(), Arrival: q.stream.arrival, Log: state, q: q}
}

// completeStreams puts what was captured, which is durable by now, into synced files.
func (k *keeper) completeStreams(m *manifest) error {
	m.streamFiles = stream.Listing{}
	for _, s := range m.Streams {
		if err := s.q.writeTail(func(now int64) error { return s.q.stream.log.Complete(s.Log, m.streamFiles, now) }); err != nil {
			return err
		}
	}
	m.LastStreamFile = k.streamFiles.Last()
	err := k.streamFiles.Sync(m.streamFiles)
	if lost := k.streamFiles.Err(); lost != nil && k.Replicated() { // which only damage takes out of service
		k.noteDamage(vfs.Damage{File: stream.FilePrefix + "*", Detail: lost.Error()})
	}
	return err
}

func (s *Store) restoreStreams(m *manifest) {
	listed := stream.Listing{}
	for _, state := range m.Streams {
		restored := s.Queue(state.ID, true).retain()
		restored.log.Restore(state.Log)
		restored.arrival, s.replayer.from[state.ID] = state.Arrival, state.From
		state.Log.List(listed)
	}
	if len(s.streamFiles.Files()) > len(listed) { // a crash came before their removal
		s.garbage.Add(1)
	}
}
