package amqp

import (
	"slices"

	"github.com/warren/warren/queue"
)

// flush has all that has been gathered take effect.
func (c *conn) flush() error {
	err := c.resolveAcks()
	c.commit()
	return err
}

func (c *conn) commit() {
	if len(c.touched) == 0 {
		return
	}
	c.relay.stamp(&c.batch)
	if c.isLone() {
		c.batch.Woken = &c.woken
	}
	if receipt := c.batch.Commit(); c.committed(&receipt) {
		c.journal.Notify(receipt.Published, c)
	}
	for _, ch := range c.touched {
		ch.publisher.Flush()
		if ch.settled {
			ch.reopenWindow()
		}
		ch.touched, ch.settled = false, false
	}
	clear(c.touched)
	c.touched = c.touched[:0]
	c.batch.Reset()
	if first, ok := c.woken.(*consumer); ok {
		first.ch.conn.hurry(first)
	} else if c.woken != nil {
		c.woken.Wake()
	}
	c.woken = nil
}

// isLone reports whether the reader should deliver its batch itself. With confirms
// it does not: many publishers that each wait for one lose a fifth of their rate by that.
func (c *conn) isLone() bool {
	return c.batch.Size() < loneBatch && len(c.in.unparsed()) == 0 && !c.awaits()
}

func (c *conn) awaits() bool { return slices.ContainsFunc(c.touched, (*channel).awaits) }

// committed tells the channels of a commit, and reports whether confirms wait for it.
func (c *conn) committed(receipt *queue.Receipt) (awaited bool) {
	// Unroutable messages are in no batch. They may be so by a deletion that is not
	// yet synced, or by what only a leader that has been replaced believes.
	if receipt.Published == 0 && c.awaits() {
		receipt.Published = c.server.broker.Store().Fence()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.touched {
		awaited = ch.committed(*receipt) || awaited
	}
	return awaited
}
