package queue

import (
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/queue/stream"
)

const (
	// A segment of which less than this share is live has that rewritten.
	sparseShare = 4 // one in
	// A lane's last block stays open across checkpoints while it is smaller,
	// or a queue that fills slowly would need a block for each message.
	sealSize = 16 << 10
)

// saved is a checkpoint that is on disk.
type saved struct {
	manifest    []byte
	from        journal.Index
	segments    map[segment.ID]bool // that it or memory refers to
	streamFiles stream.Listing
}

// checkpoint records all that is live, so that older journal files and dead
// segments can go. Queues go on meanwhile, unless it is the final one.
func (k *keeper) checkpoint(final bool) (saved, error) {
	k.checkpointedAt = time.Now()
	garbage, streamFiles := k.garbage.Load(), k.streamFiles.Files()
	m, inUse, err := k.capture(final)
	if err != nil {
		return saved{}, err
	}
	data, err := k.save(m)
	if err != nil {
		return saved{}, err
	}
	k.manifestSize.Store(int64(len(data)))
	done := saved{data, m.From, inUse, m.streamFiles}
	if k.checkpointedTo, k.paged = m.From, 0; k.backups.Load() > 0 {
		return done, nil
	}
	k.garbage.Add(-garbage)
	if err = k.files.Retire(m.From); err == nil && final {
		err = k.files.DropSpares(0)
	} else if err == nil && k.Alarms().Disk {
		err = k.dropSpares()
	}
	return done, errors.Join(err, k.segments.Sweep(inUse), k.streamFiles.Sweep(streamFiles, m.streamFiles))
}

// capture puts all that is live into segments, and describes it.
func (k *keeper) capture(final bool) (m *manifest, inUse map[segment.ID]bool, err error) {
	k.working.Lock()
	defer k.working.Unlock()
	k.generation++
	m = &manifest{Generation: k.generation, Final: final}
	var queues []*Queue
	k.applying.Lock()
	m.Definitions, err = k.definitions.Snapshot(func() {
		m.From, m.LastQueue, queues = k.journal.Next(), ID(k.lastID.Load()), k.allQueues()
	})
	m.Origins = k.Origins()
	k.applying.Unlock()
	if err != nil {
		return nil, nil, err
	}
	c := census{sparse: k.sparseSegments(queues), inUse: map[segment.ID]bool{}, final: final}
	for _, q := range queues {
		if state := c.visit(q); state != nil {
			m.Queues = append(m.Queues, state)
		}
	}
	if err := k.write(c.jobs); err != nil {
		return nil, nil, err
	}
	c.resolve(m.Queues)

	// A queue's state may show half of a move, and a block may lack messages that
	// were settled since. Both need their records on disk.
	m.Next, m.LastSegment, m.Streams = k.journal.Next(), k.segments.Last(), c.streams
	if err := k.journal.Sync(m.Next - 1); err != nil {
		return nil, nil, err
	}
	return m, c.inUse, k.completeStreams(m)
}

// sparseSegments finds the segments that a few messages keep from being removed.
func (k *keeper) sparseSegments(queues []*Queue) map[segment.ID]bool {
	live := map[segment.ID]int64{}
	for _, q := range queues {
		q.mu.Lock()
		for b := range q.allBlocks {
			if e := b.extent; e.Count > 0 {
				live[e.Segment] += int64(e.indexSize()) + e.DataSize*int64(min(b.liveCount, int(e.Live)))/int64(e.Live)
			}
		}
		q.mu.Unlock()
	}
	sparse, room := map[segment.ID]bool{}, k.room()-k.resident.Load()
	for id, size := range live {
		if size*sparseShare < k.segments.Size(id) && size < room {
			sparse[id], room = true, room-size
		}
	}
	return sparse
}

// census gathers the state of the queues for a checkpoint.
type census struct {
	sparse  map[segment.ID]bool
	inUse   map[segment.ID]bool
	jobs    []*writeJob
	streams []*streamState
	final   bool
}

// visit returns nil for a queue that replay alone restores, and for a stream.
func (c *census) visit(q *Queue) *queueState {
	q.store.applying.Lock()
	defer q.store.applying.Unlock()
	q.mu.Lock()
	defer q.unlock()
	if q.stream != nil {
		if state := q.captureStream(); state != nil {
			c.streams = append(c.streams, state)
		}
		return nil
	}
	if !q.running {
		q.siftDying()
	}
	var blocks []*blockState
	for b := range q.allBlocks {
		if state := c.visitBlock(q, b); state != nil {
			blocks = append(blocks, state)
		}
	}
	markedAhead := slices.ContainsFunc(q.lanes, func(l *lane) bool { return l.mark > l.next })
	// Replicas have to agree on the next number, whichever of them has restarted.
	numbered := q.store.Replicated() && q.durable && len(q.lanes) > 0
	if blocks == nil && !numbered && (c.final || !markedAhead) {
		return nil
	}
	state := &queueState{ID: q.id, From: q.store.journal.Next(), Blocks: blocks}
	for _, l := range q.lanes {
		state.Lanes = append(state.Lanes, laneState{Next: l.next, Mark: l.mark})
		if c.final {
			state.Lanes[len(state.Lanes)-1].Mark = l.handed
		}
	}
	for _, h := range q.held {
		state.Dying = append(state.Dying, h.graves...)
	}
	state.Dying = append(state.Dying, q.dying...)
	return state
}

// visitBlock returns nil for a block with no durable message.
func (c *census) visitBlock(q *Queue, b *block) *blockState {
	kept := b.live.and(&b.durable)
	count := kept.count()
	var job *writeJob
	switch {
	case count == 0 && c.final:
	case count > 0 && !b.clean(), c.sparse[b.extent.Segment] && b.clean():
		if len(b.data) >= sealSize {
			b.lane.seal(b)
		}
		job = &writeJob{q: q, blockRef: b.ref(), evict: b.data == nil}
		c.jobs = append(c.jobs, job)
	case b.clean():
		c.inUse[b.extent.Segment] = true
	default:
		b.extent = extent{} // it lacks the latest messages, and nothing needs it
	}
	if count == 0 {
		return nil
	}
	state := &blockState{First: b.first, Count: b.count, Bytes: -1, Since: b.since, Earliest: b.earliest, Extent: b.extent, job: job}
	if count < b.count {
		state.Live = slices.Clone(kept[:(b.count+63)/64])
	}
	if count == b.liveCount && b.readyCount == b.liveCount && !b.miscounted {
		state.Bytes = b.readyBytes
	} else if b.sizes != nil {
		state.Bytes = b.bytesOf(&kept)
	}
	for _, r := range b.returns {
		if kept.has(int(r.Index)) {
			state.Returns = append(state.Returns, r)
		}
	}
	return state
}

// resolve fills in the extents that have been written since the visits.
func (c *census) resolve(queues []*queueState) {
	for _, job := range c.jobs {
		if job.written.Count > 0 {
			c.inUse[job.written.Segment] = true
		}
	}
	for _, q := range queues {
		q.Blocks = slices.DeleteFunc(q.Blocks, func(b *blockState) bool {
			if b.job != nil {
				b.Extent = b.job.written
			}
			return b.Extent.Count == 0
		})
	}
}
