package queue

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

const (
	// FormatName is the file that holds the version of a directory's format.
	FormatName    = "FORMAT"
	formatVersion = 1
)

// Recover reads the directory, and passes the definitions in it to d.
func (s *Store) Recover(d Definitions) error {
	s.definitions = d
	if err := checkFormat(s.config.FS); err != nil {
		return err
	}
	m, err := s.loadManifest()
	if err != nil {
		return err
	}
	if s.segments, err = segment.Open(s.config.FS, m.LastSegment); err != nil {
		return err
	}
	if err := s.streamFiles.Scan(m.LastStreamFile); err != nil {
		return err
	}
	s.lastID.Store(uint64(m.LastQueue))
	s.keeper.generation, s.keeper.resumeAt = m.Generation, m.Next
	if m.Definitions != nil {
		if err := d.Apply(m.Definitions); err != nil {
			return fmt.Errorf("restore definitions: %w", err)
		}
	}
	for _, state := range m.Queues {
		s.Queue(state.ID, true).restore(state)
		s.replayer.from[state.ID] = state.From
	}
	s.restoreStreams(m)
	for _, o := range m.Origins {
		s.origins.put(o)
	}
	if s.Replicated() {
		s.follow(m.From)
		return nil
	}
	if err := s.own.Replay(m.From, &s.replayer); err != nil {
		return err
	}
	if next := s.journal.Next(); next < m.Next || !m.Final && m.Generation > 0 && len(s.own.Files()) == 0 {
		s.noteDamage(vfs.Damage{File: "journal", Detail: fmt.Sprintf("the entries from %d on are missing", next)})
	}
	s.origins.byID = nil // a backup of a cluster has some
	return s.endReplay()
}

func (s *Store) endReplay() error {
	s.replayer.from = nil
	for _, q := range s.allQueues() {
		if err := q.recount(); err != nil {
			return err
		}
	}
	return nil
}

func formatContent() []byte { return fmt.Appendf(nil, "%d\n", formatVersion) }

// checkFormat refuses a directory of another format, and marks a new one.
func checkFormat(dir vfs.FS) error {
	content, err := vfs.ReadFile(dir, FormatName)
	if errors.Is(err, fs.ErrNotExist) {
		// The journal syncs the directory before anything is stored.
		return vfs.WriteFile(dir, FormatName, formatContent())
	} else if err != nil {
		return err
	}
	version, err := strconv.Atoi(string(bytes.TrimSpace(content)))
	switch {
	case err != nil:
		return fmt.Errorf("the file %s is damaged: it should hold a format version, such as %d", FormatName, formatVersion)
	case version != formatVersion:
		return fmt.Errorf("it has format %d and this Warren reads format %d: run the release that wrote it", version, formatVersion)
	}
	return nil
}

func (q *Queue) restore(state *queueState) {
	for _, saved := range state.Lanes {
		l := q.lane(saved.Next.lane())
		l.next, l.mark = saved.Next, saved.Mark
	}
	for _, saved := range state.Blocks {
		l := q.lane(saved.First.lane())
		b := &block{
			lane: l, first: saved.First, count: saved.Count, since: saved.Since, earliest: saved.Earliest, extent: saved.Extent,
			readyBytes: saved.Bytes, miscounted: saved.Bytes < 0, sealed: true, anyDurable: true,
		}
		copy(b.live[:], saved.Live)
		for i := 0; saved.Live == nil && i < b.count; i += 64 {
			b.live[i/64] = math.MaxUint64 >> max(0, i+64-b.count)
		}
		b.ready, b.durable = b.live, b.live
		b.liveCount = b.live.count()
		b.readyCount = b.liveCount
		l.blocks = append(l.blocks, b)
		q.schedule(b, b.earliest)
		for _, r := range saved.Returns {
			q.requeue(b, int(r.Index), r.Count, r.RetryAt)
		}
	}
	for _, g := range state.Dying {
		q.each(g.Run, func(b *block, i int) { q.doom(b, i, g.Reason) })
	}
	q.log.reset()
}

// replayer feeds the journal's records to the queues.
type replayer struct {
	*Store
	from map[ID]journal.Index
}

// apply makes the changes of one entry.
func (r *replayer) apply(index journal.Index, payload []byte) error {
	var q *Queue // locked
	leave := func() {
		if q != nil {
			q.log.reset() // the journal has these already
			q.unlock()
			q = nil
		}
	}
	defer leave()
	covered := false // by the checkpoint
	return parseEntry(payload, func(rec record, blob []byte) error {
		switch {
		case rec.op == opDefine:
			leave()
			return r.definitions.Apply(blob)
		case rec.op == opOrigin:
			r.origins.replay(rec)
		case rec.op == opQueue:
			leave()
			q = r.Queue(ID(rec.n), true)
			q.mu.Lock()
			covered = index < r.from[q.id]
		case q == nil:
			return errBadRecord
		case !covered:
			return q.replay(rec, blob)
		}
		return nil
	})
}

// Apply is apply for a recovery, during which no keeper runs.
func (r *replayer) Apply(index journal.Index, payload []byte) error {
	err := r.apply(index, payload)
	// On a full disk, carry on in memory: the journal bounds how much that is.
	if k := &r.keeper; len(k.kicks) > 0 && !k.pagingFailed {
		<-k.kicks
		_, failure := k.page()
		k.pagingFailed = failure != nil
	}
	return err
}

func (q *Queue) replay(r record, blob []byte) error {
	switch r.op {
	case opEnqueue:
		m, ok := message.First(blob[min(r.n, uint64(len(blob))):])
		if !ok {
			return errBadRecord
		}
		shared := len(m) >= ownSize
		if shared {
			m = bytes.Clone(m)
		}
		if r.seq >= q.lane(r.seq.lane()).next {
			q.enqueue(r.seq, m, shared, true, r.time)
		}
	case opRemove:
		q.each(Run{r.seq, int(r.n)}, q.remove)
	case opRequeue:
		q.each(Run{r.seq, 1}, func(b *block, i int) { q.requeue(b, i, uint32(r.n), r.time) })
	case opDoom:
		if uint64(r.time) >= uint64(Reasons) {
			return errBadRecord
		}
		q.each(Run{r.seq, int(r.n)}, func(b *block, i int) { q.doom(b, i, Reason(r.time)) })
	case opMark:
		q.lane(r.seq.lane()).mark = r.seq
	case opAppend, opTrim:
		return q.replayStream(r, blob)
	case opDrop:
		q.store.forget(q)
	default:
		return errBadRecord
	}
	return nil
}

func (r *replayer) Damaged(d vfs.Damage) { r.noteDamage(d) }

func (r *replayer) Torn(file string, tail []byte) {
	name := "torn-" + file
	if err := vfs.WriteFile(r.config.FS, name, tail); err != nil {
		name = "nowhere: " + err.Error()
	}
	r.config.Logger.Warn("the journal ends in an incomplete write, as after a power cut", "file", file, "bytes", len(tail), "saved", name)
}

// recount works out the totals that replay, which sees no sizes of messages on
// disk, could not keep. It also flags what may have been delivered.
func (q *Queue) recount() error {
	q.mu.Lock()
	defer q.unlock()
	for b := range q.allBlocks {
		if b.sizes == nil && (b.miscounted || b.readyCount < b.liveCount) {
			ref := b.ref()
			q.unlock()
			err := q.load(ref, indexOnly)
			if q.mu.Lock(); err != nil {
				return err
			}
		}
	}
	q.live, q.ready, q.bytes, q.readyBytes, q.dyingCount = 0, 0, 0, 0, 0
	for _, l := range q.lanes {
		l.ready, l.safe, l.handed = 0, l.mark, min(l.mark, l.next)
	}
	for b := range q.allBlocks {
		size := b.readyBytes
		if b.sizes != nil {
			b.readyBytes, size = b.bytesOf(&b.ready), b.bytesOf(&b.live)
		}
		b.miscounted = false
		b.lane.ready += b.readyCount
		q.live, q.ready = q.live+int64(b.liveCount), q.ready+int64(b.readyCount)
		q.bytes, q.readyBytes = q.bytes+size, q.readyBytes+b.readyBytes
		for i := 0; i < b.count && b.seq(i) < b.lane.handed; i++ {
			b.redelivered.set(i)
		}
	}
	q.siftDying()
	return nil
}

// siftDying forgets the dooms that replay has seen a later fate for: a burial, or
// the return of a message that was salvaged.
func (q *Queue) siftDying() {
	if len(q.dying) == 0 || len(q.held) > 0 {
		return
	}
	logged, listed := q.dying, map[*block]*bitset{}
	q.dying, q.dyingCount = nil, 0
	for _, g := range logged {
		q.each(g.Run, func(b *block, i int) {
			if listed[b] == nil {
				listed[b] = new(bitset)
			}
			if b.state(i) == Out && !listed[b].has(i) {
				listed[b].set(i)
				q.dying.add(b.seq(i), g.Reason)
				q.dyingCount++
			}
		})
	}
}

// Orphans returns the queues that hold messages but that no definition has
// configured, which takes a damaged journal.
func (s *Store) Orphans() []*Queue {
	return slices.DeleteFunc(s.allQueues(), func(q *Queue) bool {
		q.mu.Lock()
		defer q.unlock()
		return q.claimed || q.live+q.records() == 0
	})
}
