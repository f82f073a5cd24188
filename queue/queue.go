package queue

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/journal"
)

// ID identifies a queue. It is never reused, so a redeclared name inherits nothing.
type ID uint64

// Errors about the state of a queue.
var (
	ErrDeleted   = errors.New("the queue has been deleted")
	ErrInUse     = errors.New("in use")
	ErrNotEmpty  = errors.New("not empty")
	ErrExclusive = errors.New("in exclusive use")
)

// Queue holds messages until they are settled. Its methods are safe for
// concurrent use.
type Queue struct {
	store   *Store
	id      ID
	durable bool

	// mu guards the fields below and all that they lead to. Release it through
	// unlock, which hands the records in log to the journal.
	mu       sync.Mutex
	log      recorder
	settings Settings
	claimed  bool // a definition refers to it
	running  bool // recovery is over
	deleted  bool

	stream *retained // set once, before any client can know of the queue

	lanes                       []*lane // by falling priority
	live, ready                 int64
	delayed, dyingCount         int64
	bytes, readyBytes           int64
	resident, residentAsCounted int64
	lastSize                    int32 // of the latest message
	crowded                     bool  // the pager has been told
	counters                    *Counters

	consumers []*Consumer     // oldest first
	tiers     []*tier         // by falling priority
	active    *Consumer       // with Settings.SingleActive
	woken     *journal.Waiter // during a commit, its [Batch.Woken]
	pace      pace
	urgentRun uint8 // urgent messages served since an ordinary one
	postponed bool  // see [Queue.PostponeElection]

	timers  blockHeap
	timer   *time.Timer
	timerAt int64

	// What only the worker does, since it needs the disk or another queue.
	working bool
	wanted  []blockRef
	dying   graves
	held    []*heldGraves
}

// ID returns the queue's id.
func (q *Queue) ID() ID { return q.id }

func (q *Queue) unlock() {
	q.flush()
	if grown := q.resident - q.residentAsCounted; grown != 0 {
		q.residentAsCounted = q.resident
		q.store.noteResident(q, grown)
	}
	q.mu.Unlock()
}

// flush appends the gathered records to the journal, as one entry.
func (q *Queue) flush() journal.Index { return q.flushWith(nil) }

// flushWith is flush for records that refer to blob.
func (q *Queue) flushWith(blob []byte) journal.Index {
	if q.log.empty() {
		return 0
	}
	defer q.log.reset()
	records := q.log.bytes()
	var size [4]byte
	le.PutUint32(size[:], uint32(len(records)))
	return q.store.journal.Append(size[:], records, blob)
}

// count returns the counters, which a queue that was never used does not have.
func (q *Queue) count() *Counters {
	if q.counters == nil {
		q.counters = new(Counters)
	}
	return q.counters
}

// Configure changes the settings. Messages keep the deadlines and the lanes
// that they have.
func (q *Queue) Configure(s Settings) {
	q.mu.Lock()
	defer q.unlock()
	if s.Salvage {
		s.Retry = Retry{}
	}
	salvaging := s.Salvage && !q.settings.Salvage
	q.settings, q.claimed = s, true
	if s.Stream != nil {
		q.retain().settings = s.Stream
		q.stream.log.Configure(*s.Stream)
	}
	if salvaging {
		q.salvage()
	}
	q.advance()
}

// salvage makes ready all that waits for a timer or a dead-letter exchange. The
// deadlines stay in the blocks' indexes, which may be on disk, but have no timers.
func (q *Queue) salvage() {
	for _, g := range q.dying {
		q.each(g.Run, q.makeReady)
	}
	q.dying, q.dyingCount = nil, 0
	for b := range q.allBlocks {
		q.unschedule(b)
		for _, r := range b.returns {
			if r.RetryAt != 0 {
				q.withhold(b, int(r.Index))
				q.makeReady(b, int(r.Index))
			}
		}
	}
}

// advance does all that has become possible: it serves consumers, then applies
// deadlines and limits to what is left.
func (q *Queue) advance() {
	if !q.running || q.deleted || !q.claimed {
		return
	}
	now := q.now()
	q.dispatch(now)
	if now != 0 {
		q.runTimers(now)
	}
	q.trim()
	if len(q.dying) > 0 {
		q.startWorker()
	}
}

// trim drops the oldest of the least urgent messages while there are too many.
func (q *Queue) trim() {
	for q.settings.Overflow == DropHead && q.ready > 0 && q.over(0, 0) {
		at := len(q.lanes) - 1
		for q.lanes[at].ready == 0 {
			at--
		}
		b, i := q.lanes[at].front()
		q.readAhead(b, indexOnly)
		if b.sizes == nil {
			q.want(b, indexOnly)
			return
		}
		q.kill(b, i, MaxLength)
	}
}

// over reports whether the queue would be past its limits with more messages.
func (q *Queue) over(messages, bytes int64) bool {
	return q.settings.MaxLength.exceededBy(q.ready+messages) || q.settings.MaxBytes.exceededBy(q.readyBytes+bytes)
}

// kill dead-letters or discards a live message.
func (q *Queue) kill(b *block, i int, why Reason) {
	if q.settings.Forwarder != nil && why != Damaged {
		q.doom(b, i, why)
		return
	}
	q.count().Discarded[why]++
	q.remove(b, i)
}

// Purge removes the messages that are ready or wait for a retry, and returns
// how many there were.
func (q *Queue) Purge() (int64, error) {
	q.mu.Lock()
	before := q.live
	for _, b := range slices.Collect(q.allBlocks) {
		if b.sizes == nil { // so all are ready, and remove cannot count their bytes
			q.bytes -= b.readyBytes
			q.readyBytes -= b.readyBytes
		}
		doomed := b.ready
		for _, r := range b.returns {
			if r.RetryAt != 0 {
				doomed.set(int(r.Index))
			}
		}
		for i := range doomed.all {
			q.remove(b, i)
		}
	}
	purged, index := before-q.live, q.flush()
	q.unlock()
	return purged, q.store.journal.Sync(index)
}

// Stats returns the state of the queue.
func (q *Queue) Stats() Stats {
	q.mu.Lock()
	defer q.unlock()
	if q.stream != nil {
		return q.streamStats()
	}
	if len(q.timers) > 0 {
		q.advance()
	}
	s := Stats{
		Ready: q.ready, Unacked: q.live - q.ready - q.delayed - q.dyingCount, Delayed: q.delayed, Dying: q.dyingCount,
		ReadyBytes: q.readyBytes, Bytes: q.bytes, Memory: q.resident, Consumers: len(q.consumers),
	}
	if q.counters != nil {
		s.Counters = *q.counters
	}
	for _, l := range q.lanes {
		if len(l.blocks) == 0 || l.blocks[0].liveCount == 0 {
			continue
		}
		b := l.blocks[0]
		since := b.since
		if b.data != nil {
			if m := b.message(b.live.next(0)); m != nil {
				since = m.Time()
			}
		}
		if arrived := time.UnixMilli(since); s.Oldest.IsZero() || arrived.Before(s.Oldest) {
			s.Oldest = arrived
		}
	}
	return s
}

// Guard is a condition for deleting a queue.
type Guard struct{ IfUnused, IfEmpty bool }

func (q *Queue) check(g Guard) error {
	switch {
	case g.IfUnused && len(q.consumers) > 0:
		return ErrInUse
	case g.IfEmpty && q.ready+q.records()+q.delayed+q.dyingCount > 0:
		return ErrNotEmpty
	}
	return nil
}

// records returns how many a stream keeps, and 0 for any other queue.
func (q *Queue) records() int64 {
	if q.stream == nil {
		return 0
	}
	return q.stream.log.Usage().Records
}

// destroy empties the queue for good, and tells its consumers.
func (q *Queue) destroy() {
	for b := range q.allBlocks {
		b.liveCount, b.readyCount = 0, 0
		q.release(b)
	}
	for _, c := range q.consumers {
		c.end()
		c.Waiter.Wake()
	}
	q.stopTimer()
	if q.deleted = true; q.stream != nil {
		q.stream.log.Close()
		q.store.noteGarbage(q.stream.log.Usage().Bytes + 1)
		q.accountTail()
	}
	q.lanes, q.consumers, q.tiers, q.active, q.wanted, q.dying, q.held = nil, nil, nil, nil, nil, nil, nil
	q.live, q.ready, q.delayed, q.dyingCount, q.bytes, q.readyBytes = 0, 0, 0, 0, 0, 0
}
