package queue

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"syscall"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs"
)

// depth is how much of a block is needed in memory.
type depth uint8

const (
	nothing depth = iota
	indexOnly
	indexAndData
)

const (
	readAheadBlocks = 8
	// maxFetchBytes is about how much one call of fetch returns.
	maxFetchBytes = 1 << 20
)

func (b *block) has(need depth) bool {
	return need == nothing || b.data != nil || need == indexOnly && b.slots != nil
}

// want has the worker load a block, then advance the queue and wake its consumers.
func (q *Queue) want(b *block, need depth) {
	if b.loading == nothing {
		q.wanted = append(q.wanted, b.ref())
	}
	b.loading = max(b.loading, need)
	q.startWorker()
}

// readAhead asks for the blocks that follow b, once, when reading reaches b.
func (q *Queue) readAhead(b *block, need depth) {
	l := b.lane
	if l.readAheadFrom == b.first+1 {
		return
	}
	l.readAheadFrom = b.first + 1
	budget := min(readAheadBlocks*blockBytes, q.store.config.QueueMemory/4)
	for _, next := range l.blocks[l.search(b.first):] {
		if budget -= max(next.extent.size(), blockBytes); budget < 0 || q.store.overBudget() {
			return
		}
		if next.readyCount > 0 && !next.has(need) {
			q.want(next, need)
		}
	}
}

// read fills p from an extent, and returns how much was there. A file that is
// short or missing is no error: the checksums will tell.
func (s *Store) read(e extent, p []byte, offset int64) ([]byte, error) {
	n, err := s.segments.ReadAt(e.Segment, p, offset)
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if errors.Is(err, syscall.EIO) {
		s.noteDamage(vfs.Damage{File: e.Segment.String(), Offset: e.Offset, Detail: "the disk cannot read this; its messages wait until it can, or are purged"})
	}
	return p[:n], err
}

// load brings a block into memory. The lock is not held, so the caller has to
// look again afterwards.
func (q *Queue) load(ref blockRef, need depth) error {
	for {
		q.mu.Lock()
		e, needless := ref.extent, !ref.valid() || ref.has(need)
		q.mu.Unlock()
		if needless {
			return nil
		}
		loaded, err := q.readBlock(e, ref.was, need)
		if err != nil {
			return err
		}
		q.mu.Lock()
		// If the block has been written anew, the old segment may be gone.
		if ref.valid() && ref.extent == e && !ref.has(need) {
			q.install(ref.block, loaded)
		}
		done := !ref.valid() || ref.has(need)
		q.unlock()
		if done {
			return nil
		}
	}
}

type loadedBlock struct {
	data    []byte
	slots   []slot
	sizes   []uint32
	damaged int // messages
}

func (q *Queue) readBlock(e extent, first Seq, need depth) (loadedBlock, error) {
	var loaded loadedBlock
	index, err := q.store.read(e, buffer.Bytes.Get(e.indexSize())[:e.indexSize()], e.Offset)
	defer buffer.Bytes.Put(index)
	if err != nil {
		return loaded, err
	}
	loaded.slots, loaded.sizes, loaded.damaged = parseIndex(index, e, q.id, first)
	if need == indexOnly {
		return loaded, nil
	}
	loaded.data, err = q.store.read(e, buffer.Bytes.Get(int(e.DataSize))[:e.DataSize], e.dataOffset())
	for i, s := range loaded.slots {
		if s.end != 0 && checked(loaded.data, 0, s) == nil {
			loaded.slots[i].end = 0
			loaded.damaged++
		}
	}
	return loaded, err
}

func (q *Queue) install(b *block, loaded loadedBlock) {
	if loaded.damaged > 0 {
		q.store.noteDamagedExtent(b.extent, loaded.damaged)
	}
	slotPool.Put(b.slots)
	b.data, b.slots, b.upcoming, b.wantedAt = loaded.data, loaded.slots, nil, time.Now().UnixMilli()
	if b.sizes != nil {
		sizePool.Put(loaded.sizes)
	} else {
		b.sizes = loaded.sizes
		// Only a damaged index changes this.
		change := b.bytesOf(&b.ready) - b.readyBytes
		b.readyBytes, q.readyBytes, q.bytes = b.readyBytes+change, q.readyBytes+change, q.bytes+change
	}
	q.account(b)
}

// stored is a message as fetch returns it: nil if it is gone or damaged.
type stored struct {
	message.Message
	durable bool
}

// fetch returns copies of the first messages of seqs, at least one, which last
// as long as the batch. It reads only those from disk, and loads none of them.
func (q *Queue) fetch(batch *Batch, seqs []Seq) ([]stored, error) {
	out, size := make([]stored, 0, len(seqs)), 0
	for len(out) < len(seqs) && size < maxFetchBytes {
		before := len(out)
		var err error
		if out, err = q.fetchFromBlock(batch, out, seqs[before:]); err != nil {
			return nil, err
		}
		for _, m := range out[before:] {
			size += len(m.Message)
		}
	}
	return out, nil
}

// fetchFromBlock appends the first messages of seqs that lie in one block, or
// none if the caller has to try again.
func (q *Queue) fetchFromBlock(batch *Batch, out []stored, seqs []Seq) ([]stored, error) {
	q.mu.Lock()
	b, _ := q.find(seqs[0])
	if b == nil {
		q.mu.Unlock()
		return append(out, stored{}), nil
	}
	ref, e, before := b.ref(), b.extent, len(out)
	if _, known := b.slot(int(seqs[0] - b.first)); !known {
		q.mu.Unlock()
		return out, q.load(ref, indexOnly)
	}
	var onDisk []slot
	for _, seq := range seqs {
		i := int(seq - b.first)
		if seq < b.first || seq >= b.seq(b.count) || !b.live.has(i) {
			break
		}
		s, known := b.slot(i)
		if !known {
			break
		}
		if out = append(out, stored{durable: b.durable.has(i)}); b.data == nil {
			onDisk = append(onDisk, s)
		} else if m := b.message(i); m == nil || b.borrowed {
			out[len(out)-1].Message = m
		} else {
			out[len(out)-1].Message = append(batch.take(len(m)), m...)
		}
	}
	q.mu.Unlock()

	damaged, err := q.store.readSlots(e, onDisk, out[before:])
	if err != nil || damaged == 0 {
		return out, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !ref.valid() || ref.extent != e {
		return out[:before], nil
	}
	q.store.noteDamagedExtent(e, damaged)
	return out, nil
}

// readSlots reads messages of one extent in one call, and counts the damaged.
func (s *Store) readSlots(e extent, slots []slot, into []stored) (damaged int, err error) {
	var (
		base, end uint32 = math.MaxUint32, 0
		data      []byte
	)
	for _, s := range slots {
		if s.end != 0 {
			base, end = min(base, s.start-checksumSize), max(end, s.end)
		}
	}
	if base < end {
		data, err = s.read(e, make([]byte, end-base), e.dataOffset()+int64(base))
	}
	for i, s := range slots {
		if into[i].Message = checked(data, base, s); into[i].Message == nil {
			damaged++
		}
	}
	return damaged, err
}
