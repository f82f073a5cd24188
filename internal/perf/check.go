package perf

import (
	"encoding/binary"
	"fmt"
)

// A body starts with a stamp: the message's id, then when it was due to be
// sent. An id is a producer's number above that producer's count of messages.
const (
	stampSize = 16
	seqBits   = 48
)

var be = binary.BigEndian

// tally sums up a set of ids, in any order and in constant space. Tallies of
// different sets differ, but for a 64-bit collision.
type tally struct{ count, sum uint64 }

func (t *tally) add(id uint64) {
	// Scrambled, so that losses and repeats do not cancel as plain sums would.
	id = (id + 1) * 0x9E3779B97F4A7C15
	id = (id ^ id>>32) * 0x9E3779B97F4A7C15
	t.count++
	t.sum += id ^ id>>29
}

func (t *tally) merge(other tally, times int) {
	t.count += other.count * uint64(times)
	t.sum += other.sum * uint64(times)
}

// verify reports how the tally of what was received differs from that of what
// was sent.
func (t *tally) verify(sent tally) error {
	switch {
	case t.count < sent.count:
		return fmt.Errorf("lost: %d of %d messages never arrived", sent.count-t.count, sent.count)
	case t.count > sent.count:
		return fmt.Errorf("repeated: %d messages arrived for %d sent", t.count, sent.count)
	case t.sum != sent.sum:
		return fmt.Errorf("lost and repeated: %d messages arrived, but not those that were sent", t.count)
	}
	return nil
}

// order is what a subscription may expect of one producer's messages.
type order int

const (
	gapless   order = iota // all of them, in order
	ascending              // some of them, in order
	unordered              // only the tally can tell
)

// checker watches the order in which one subscription receives messages.
type checker struct {
	order order
	// The queue gets every stride-th message of a producer. These take turns at
	// lanes priorities, and order holds only within one.
	stride, lanes uint64
	next          []uint64 // by producer and lane
}

// newChecker expects each producer's messages first, first+stride and so on.
func newChecker(o order, producers, first, stride, lanes int) checker {
	c := checker{o, uint64(stride), uint64(lanes), make([]uint64, producers*lanes)}
	for i := range c.next {
		c.next[i] = uint64(first + i%lanes*stride)
	}
	return c
}

func (c *checker) see(id uint64) error {
	producer, seq := id>>seqBits, id&(1<<seqBits-1)
	slot := producer
	if c.lanes > 1 {
		slot = producer*c.lanes + seq/c.stride%c.lanes
	}
	if slot >= uint64(len(c.next)) {
		return fmt.Errorf("damaged: a message names producer %d, which does not exist", producer)
	}
	switch due := c.next[slot]; {
	case c.order == unordered:
	case seq < due:
		return fmt.Errorf("repeated or reordered: message %d of producer %d arrived when %d was due", seq, producer, due)
	case seq > due && c.order == gapless:
		return fmt.Errorf("lost or reordered: message %d of producer %d arrived when %d was due", seq, producer, due)
	}
	c.next[slot] = seq + c.stride*c.lanes
	return nil
}
