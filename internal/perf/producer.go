package perf

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

const (
	batchBytes = 256 << 10
	replyQueue = "amq.rabbitmq.reply-to"
)

var commit = wire.AppendMethod(nil, 1, &wire.TxCommit{})

// producer publishes on one connection. It encodes a ring of messages once, and
// then only writes new stamps into them.
type producer struct {
	*peer
	number int
	ring   []byte
	slots  []slot
	sent   tally
}

// slot locates one message in the ring.
type slot struct{ start, stamp, end int }

func newProducer(p *peer, number int) *producer {
	pr := &producer{peer: p, number: number}
	w, body := p.flow, make([]byte, p.flow.Size)
	// With many producers, each has a smaller ring.
	size := max(batchBytes/w.Producers, batchBytes/16)
	for i := 0; len(pr.ring) < size || i%w.cycle() != 0; i++ {
		start, channel := len(pr.ring), uint16(1+i%w.Channels)
		publish, table := w.route(i % w.Keys)
		properties := w.properties(i, table)
		pr.ring = publish.Append(pr.ring, channel)
		// The body follows the header frame and all of a frame's overhead but its last octet.
		stamp := len(pr.ring) + len(wire.AppendContent(nil, channel, properties, nil, p.frameMax)) + wire.FrameOverhead - 1
		pr.ring = wire.AppendContent(pr.ring, channel, properties, body, p.frameMax)
		if w.Tx > 0 && (i+1)%w.Tx == 0 {
			pr.ring = append(pr.ring, commit...)
		}
		pr.slots = append(pr.slots, slot{start, stamp, len(pr.ring)})
	}
	return pr
}

// properties returns those of a producer's i-th message.
func (w *Workload) properties(i int, table field.Table) message.Properties {
	ps := message.NoProperties()
	for h := range w.Headers {
		table = table.Append("header-"+strconv.Itoa(h), field.String("value-"+strconv.Itoa(h)))
	}
	if len(table) > 0 {
		ps = ps.With(message.Headers, table)
	}
	if w.Persistent {
		ps = ps.With(message.DeliveryMode, []byte{message.Persistent})
	}
	if w.Priorities > 1 {
		ps = ps.With(message.Priority, []byte{byte(i / w.Queues % w.Priorities)})
	}
	if w.Expiration > 0 {
		ps = ps.With(message.Expiration, strconv.AppendInt(nil, w.Expiration.Milliseconds(), 10))
	}
	if w.Detour == Reply {
		ps = ps.With(message.ReplyTo, []byte(replyQueue))
	}
	return ps
}

// publish sends quota messages, or fewer if the flow's gates close first.
func (p *producer) publish(quota int) error {
	w := p.flow
	var pace *alarm
	if w.Rate > 0 {
		var err error
		if pace, err = newAlarm(); err != nil {
			return err
		}
		defer pace.close()
	}
	for seq := 0; seq < quota; {
		at := seq % len(p.slots)
		n := min(len(p.slots)-at, quota-seq, max(1, batchBytes/w.Size))
		if w.Unbatched {
			n = 1
		}
		if pace != nil {
			due, err := p.awaitDue(pace, seq, n)
			if n = due; err != nil {
				return err
			}
		}
		if n = p.admit(n); n == 0 {
			return p.finishTx(seq)
		}
		if err := p.write(p.slots[at:at+n], seq); err != nil {
			return err
		}
		seq += n
	}
	return p.finishTx(quota)
}

// admit waits until both windows have room, and returns for how many messages.
func (p *producer) admit(most int) int {
	if p.flow.stopped.Load() {
		return 0
	}
	most = p.window.take(most, 1)
	n := p.flow.inFlight.take(most, p.flow.copies())
	p.window.give(most - n)
	return n
}

// dueAt is when a paced message should leave. The producers take turns.
func (p *producer) dueAt(seq int) time.Duration {
	return time.Duration(math.Round(float64(seq*p.flow.Producers+p.number) / float64(p.flow.Rate) * 1e9))
}

// awaitDue waits until message seq is due, and returns how many are, up to most.
func (p *producer) awaitDue(pace *alarm, seq, most int) (int, error) {
	now := p.flow.now()
	for ; now < p.dueAt(seq) && !p.flow.stopped.Load(); now = p.flow.now() {
		if err := pace.sleep(min(p.dueAt(seq)-now, 100*time.Millisecond)); err != nil {
			return 0, err
		}
	}
	n := 1
	for n < most && p.dueAt(seq+n) <= now {
		n++
	}
	return n, nil
}

func (p *producer) write(slots []slot, seq int) error {
	when := p.flow.now()
	for i, s := range slots {
		// A paced message that leaves late has the delay counted against it.
		if p.flow.Rate > 0 {
			when = p.dueAt(seq + i)
		}
		id := uint64(p.number)<<seqBits | uint64(seq+i)
		be.PutUint64(p.ring[s.stamp:], id)
		be.PutUint64(p.ring[s.stamp+8:], uint64(when))
		p.sent.add(id)
	}
	if _, err := p.Write(p.ring[slots[0].start:slots[len(slots)-1].end]); err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	return nil
}

// finishTx commits a transaction that is left partly filled.
func (p *producer) finishTx(sent int) error {
	if p.flow.Tx == 0 || sent%p.flow.Tx == 0 {
		return nil
	}
	_, err := p.Write(commit)
	return err
}

// confirms follows which of a channel's messages the broker has confirmed.
type confirms struct {
	floor uint64              // all up to here are confirmed
	above map[uint64]struct{} // and these
}

// ack returns how many messages a basic.ack confirms for the first time.
func (c *confirms) ack(tag uint64, multiple bool) (fresh int) {
	switch {
	case tag <= c.floor:
		return 0
	case multiple || tag == c.floor+1:
		fresh = int(tag - c.floor)
		for t := c.floor + 1; t <= tag && len(c.above) > 0; t++ {
			if _, ok := c.above[t]; ok {
				delete(c.above, t)
				fresh--
			}
		}
		c.floor = tag
	default:
		if c.above == nil {
			c.above = map[uint64]struct{}{}
		}
		before := len(c.above)
		c.above[tag] = struct{}{}
		return len(c.above) - before
	}
	for {
		if _, ok := c.above[c.floor+1]; !ok {
			return fresh
		}
		c.floor++
		delete(c.above, c.floor)
	}
}
