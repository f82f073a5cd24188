package amqp

import (
	"slices"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
)

// confirms are a channel's publishes that have been committed and not answered.
// They are answered in order, so a confirm never covers an unfinished one. A
// relayed channel follows its publishes even if it sends no confirms.
type confirms struct {
	published, answered uint64 // tags
	waiting             []awaited
	refused             []uint64
}

// awaited says that the publishes up to a tag are safe with a journal entry.
type awaited struct {
	tag   uint64
	index journal.Index
	from  uint64 // where the first of them starts, if they are relayed
}

// Positions of publishes that are not in the batch.
const (
	nowhere  = -1 // it is unroutable, or has been committed before
	doubtful = -2 // an earlier leader may have turned it away
)

func (ch *channel) selectConfirms(m *wire.ConfirmSelect) error {
	if ch.tx != nil {
		return faultf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	if err := ch.settleBeforeSwitch(); err != nil {
		return err
	}
	ch.conn.mu.Lock()
	ch.confirm = true
	ch.conn.mu.Unlock()
	return ch.reply(nil, m.NoWait, &wire.ConfirmSelectOk{})
}

// awaitConfirms is called with conn.mu held, after the batch was committed.
func (ch *channel) awaitConfirms(receipt queue.Receipt) {
	c, cs := ch.conn, &ch.confirms
	for i := 0; (receipt.Refused || c.relay != nil) && i < len(ch.positions); i++ {
		if position := ch.positions[i]; position == doubtful || position >= 0 && c.batch.Refused(position) {
			cs.refused = append(cs.refused, cs.published+uint64(i)+1)
		}
	}
	cs.published += uint64(len(ch.positions))
	ch.positions = ch.positions[:0]
	if len(cs.waiting) == 0 {
		c.confirming = append(c.confirming, ch)
	}
	cs.waiting = append(cs.waiting, awaited{cs.published, receipt.Published, ch.gatheredFrom})
	if ch.gatheredFrom = 0; ch.content.next != 0 {
		ch.gatheredFrom = ch.content.start
	}
	// If the writer has stalled, answers have to count against the output's limit.
	const backlog = 4096
	if len(cs.waiting)+len(cs.refused) > backlog {
		c.putConfirms()
	}
}

// putConfirms answers the publishes that have become safe. The caller holds mu.
func (c *conn) putConfirms() {
	c.confirming = slices.DeleteFunc(c.confirming, func(ch *channel) bool {
		cs, safe := &ch.confirms, 0
		for safe < len(cs.waiting) && c.journal.Durable(cs.waiting[safe].index) {
			safe++
		}
		if safe > 0 {
			ch.answer(cs.waiting[safe-1].tag)
			cs.waiting = slices.Delete(cs.waiting, 0, safe)
		}
		return len(cs.waiting) == 0
	})
}

func (ch *channel) answer(upTo uint64) {
	c, cs := ch.conn, &ch.confirms
	if !ch.confirm {
		cs.answered, cs.refused = upTo, nil
	}
	for cs.answered < upTo {
		c.out = buffer.Bytes.Grow(c.out, methodRoom)
		if len(cs.refused) > 0 && cs.refused[0] == cs.answered+1 {
			cs.answered, cs.refused = cs.answered+1, cs.refused[1:]
			c.out = wire.AppendMethod(c.out, ch.number, &wire.BasicNack{Tag: cs.answered})
			continue
		}
		ack := wire.BasicAck{Tag: upTo}
		if len(cs.refused) > 0 {
			ack.Tag = min(upTo, cs.refused[0]-1)
		}
		ack.Multiple = ack.Tag > cs.answered+1
		ch.traffic.Confirmed += ack.Tag - cs.answered
		c.out, cs.answered = ack.Append(c.out, ch.number), ack.Tag
	}
}
