package queue

import (
	"slices"
	"sort"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/journal"
)

// Seq identifies a message in its queue for as long as it is there: its lane
// in the top byte, and below that a number that rises with each arrival.
type Seq uint64

const laneShift = 56

func (s Seq) lane() uint8 { return uint8(s >> laneShift) }

// Run is a range of consecutive messages.
type Run struct {
	First Seq
	Count int
}

func (r Run) end() Seq { return r.First + Seq(r.Count) }

// lane is the messages of one priority, in order of arrival.
type lane struct {
	id     uint8
	blocks []*block // only the last may be empty
	next   Seq
	cursor Seq // nothing below is ready
	ready  int
	// The size that the last block reached, which the next will probably too.
	lastBytes, lastCount int
	readAheadFrom        Seq // 1 + the first of the block that read-ahead last started from

	handed Seq // nothing from here on has been given to a consumer
	// Deliveries are not logged. The journal has instead a mark, below which
	// messages may have been delivered, and that runs ahead by lead. Only those
	// below safe can be sent yet.
	mark, safe Seq
	markedAt   journal.Index
	lead       Seq
	outrun     bool   // a consumer had to wait for the mark
	moves      []move // that may not be synced yet, oldest first
}

// search returns the position of the first block that ends after seq.
func (l *lane) search(seq Seq) int {
	if len(l.blocks) == 0 || seq < l.blocks[0].seq(l.blocks[0].count) {
		return 0
	}
	return sort.Search(len(l.blocks), func(i int) bool { return seq < l.blocks[i].seq(l.blocks[i].count) })
}

// front returns the first ready message. There has to be one.
func (l *lane) front() (*block, int) {
	at := l.search(l.cursor)
	for l.blocks[at].readyCount == 0 {
		at++
	}
	b := l.blocks[at]
	i := b.ready.next(int(max(l.cursor, b.first) - b.first))
	l.cursor = b.seq(i)
	return b, i
}

// tailFor returns the block to append a message to, under the number seq.
func (l *lane) tailFor(seq Seq, size int, own bool) *block {
	var b *block
	if len(l.blocks) > 0 {
		b = l.blocks[len(l.blocks)-1]
		if b.count > 0 && !b.sealed && !own && seq-b.first < blockMessages && len(b.data)+size <= blockBytes {
			return b
		}
	}
	if b == nil || b.count > 0 {
		if b != nil {
			l.seal(b)
		}
		b = &block{lane: l}
		l.blocks = append(l.blocks, b)
	}
	b.first = seq
	if !own {
		b.data = buffer.Bytes.Get(max(l.lastBytes, size))
		b.slots, b.sizes = slotPool.Get(l.lastCount), sizePool.Get(l.lastCount)
	}
	return b
}

func (l *lane) seal(b *block) {
	if !b.sealed {
		b.sealed, l.lastBytes, l.lastCount = true, len(b.data), b.count
	}
}

// drop forgets a block with no live message, whose memory has been given back.
func (l *lane) drop(b *block) {
	switch at := l.search(b.first); {
	case at == len(l.blocks)-1:
		*b = block{lane: l, first: l.next}
	case at < len(l.blocks)/2:
		copy(l.blocks[1:], l.blocks[:at])
		l.blocks[0], l.blocks = nil, l.blocks[1:]
	default:
		l.blocks = slices.Delete(l.blocks, at, at+1)
	}
}

// lane returns a lane, making it if need be.
func (q *Queue) lane(id uint8) *lane {
	at := 0
	for ; at < len(q.lanes) && q.lanes[at].id >= id; at++ {
		if q.lanes[at].id == id {
			return q.lanes[at]
		}
	}
	start := Seq(id) << laneShift
	l := &lane{id: id, next: start, cursor: start, handed: start, mark: start, safe: start, lead: minLead}
	q.lanes = slices.Insert(q.lanes, at, l)
	return l
}

// find returns the block of a live message and its position there, or nil.
func (q *Queue) find(seq Seq) (found *block, index int) {
	q.each(Run{seq, 1}, func(b *block, i int) { found, index = b, i })
	return found, index
}

// each calls visit for the live messages of a run. It may remove them.
func (q *Queue) each(run Run, visit func(b *block, i int)) {
	at := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.id == run.First.lane() })
	if at < 0 {
		return
	}
	l := q.lanes[at]
	for seq := run.First; seq < run.end(); {
		at := l.search(seq)
		if at == len(l.blocks) || l.blocks[at].count == 0 {
			return
		}
		b := l.blocks[at]
		first, end := b.first, min(run.end(), b.seq(b.count))
		for seq = max(seq, first); seq < end; seq++ {
			if i := int(seq - first); b.live.has(i) {
				visit(b, i)
			}
		}
	}
}

// allBlocks yields the blocks that have live messages, which must stay so.
func (q *Queue) allBlocks(yield func(*block) bool) {
	for _, l := range q.lanes {
		for _, b := range l.blocks {
			if b.liveCount > 0 && !yield(b) {
				return
			}
		}
	}
}
