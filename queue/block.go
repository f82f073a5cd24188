package queue

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
)

const (
	blockMessages = 1024
	// blockBytes leaves room for checksums, so that a block read back from a
	// segment fits a buffer of 256 KiB.
	blockBytes = 256<<10 - checksumSize*blockMessages
)

var (
	slotPool buffer.Pool[slot]
	sizePool buffer.Pool[uint32]
)

type bitset [blockMessages / 64]uint64

func (s *bitset) has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }
func (s *bitset) set(i int)      { s[i>>6] |= 1 << (i & 63) }
func (s *bitset) clear(i int)    { s[i>>6] &^= 1 << (i & 63) }

// next returns the first member from i on, or blockMessages.
func (s *bitset) next(i int) int {
	for ; i < blockMessages; i = i&^63 + 64 {
		if word := s[i>>6] >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return blockMessages
}

func (s *bitset) all(yield func(int) bool) {
	for i := s.next(0); i < blockMessages && yield(i); {
		i = s.next(i + 1)
	}
}

func (s *bitset) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s *bitset) and(other *bitset) (both bitset) {
	for i := range s {
		both[i] = s[i] & other[i]
	}
	return both
}

// slot locates a message in its block's data, or in its extent while the data
// is not in memory. An empty slot of a live message means that it was damaged.
type slot struct {
	start, end uint32
	expires    int64 // Unix milliseconds, or 0
}

// returned is the history of a message that has been requeued.
type returned struct {
	Index   int32
	Count   uint32
	RetryAt int64 // Unix milliseconds while it waits, else 0
}

// block is a run of consecutive messages of one lane: the unit of memory, of
// paging and of timers. The queue's lock guards it.
//
// A lane's last block is reused when it empties, under a new first. So whoever
// keeps a block across an unlock keeps a [blockRef].
type block struct {
	lane  *lane
	first Seq
	count int
	since int64 // when the first message arrived

	// A live message that is not ready is with a consumer, waiting for a retry,
	// or dying.
	live, ready, durable, redelivered bitset

	liveCount  int
	readyCount int
	readyBytes int64
	unsent     int        // assigned to consumers and not yet pulled
	returns    []returned // by rising Index

	// data and slots can be paged out. Body sizes go with them only while every
	// live message is ready, so settling never needs the disk.
	data  []byte
	slots []slot
	sizes []uint32

	extent     extent
	footprint  int64 // as last counted in Queue.resident
	wantedAt   int64 // when it was last needed in memory
	loading    depth
	sealed     bool // takes no more messages
	borrowed   bool // data is one message that other queues may share
	anyDurable bool
	miscounted bool // during recovery: readyBytes has to be worked out again

	earliest  int64 // no message expires before; 0 if none does
	due       int64 // no timer is due before; 0 if it is not in Queue.timers
	heapIndex int
	upcoming  []upcoming // in place of slots, while those are paged out
}

type blockRef struct {
	*block
	was Seq
}

func (b *block) ref() blockRef { return blockRef{b, b.first} }
func (r blockRef) valid() bool { return r.first == r.was && r.liveCount > 0 }

func (b *block) seq(i int) Seq { return b.first + Seq(i) }

// clean reports whether the extent has every live message.
func (b *block) clean() bool { return int(b.extent.Count) >= b.count }

// message returns nil for a message that was damaged on disk.
func (b *block) message(i int) message.Message {
	if s := b.slots[i]; s.start < s.end {
		return b.data[s.start:s.end]
	}
	return nil
}

// slot returns where a message is, if that is known without the disk.
func (b *block) slot(i int) (slot, bool) {
	if b.slots != nil {
		return b.slots[i], true
	}
	for _, u := range b.upcoming {
		if u.index == i {
			return u.slot, true
		}
	}
	return slot{}, false
}

// copyOf returns a message that stays valid after the lock is released.
func (b *block) copyOf(i int) message.Message {
	if b.borrowed {
		return b.message(i)
	}
	return slices.Clone(b.message(i))
}

func (b *block) size(i int) int64 {
	if b.sizes == nil {
		b.miscounted = true
		return 0
	}
	return int64(b.sizes[i])
}

func (b *block) bytesOf(members *bitset) (n int64) {
	for i := range members.all {
		n += b.size(i)
	}
	return n
}

func (b *block) searchReturns(i int) (int, bool) {
	return slices.BinarySearchFunc(b.returns, int32(i), func(r returned, i int32) int { return cmp.Compare(r.Index, i) })
}

// history returns nil for a message whose returns were never counted.
func (b *block) history(i int) *returned {
	if len(b.returns) > 0 {
		if at, ok := b.searchReturns(i); ok {
			return &b.returns[at]
		}
	}
	return nil
}

func (b *block) returnCount(i int) uint32 {
	if r := b.history(i); r != nil {
		return r.Count
	}
	return 0
}

// push adds a slot, which is dead until it is marked live.
func (b *block) push(s slot, bodySize int) {
	b.slots = append(slotPool.Grow(b.slots, 1), s)
	b.sizes = append(sizePool.Grow(b.sizes, 1), uint32(bodySize))
	b.count++
}

// unload gives back the memory that the extent, if any, can replace.
func (b *block) unload() {
	if !b.borrowed {
		buffer.Bytes.Put(b.data)
	}
	slotPool.Put(b.slots)
	b.data, b.slots, b.borrowed = nil, nil, false
	if b.liveCount == b.readyCount && b.upcoming == nil {
		sizePool.Put(b.sizes)
		b.sizes = nil
	}
}
