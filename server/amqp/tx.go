package amqp

import (
	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
)

// transaction is what a channel has done since its last commit or rollback.
type transaction struct {
	batch   queue.Batch
	returns []byte // frames
	settled []span // to put back at a rollback
	held    int    // as counted in conn.held
	stale   bool   // it settles deliveries of an earlier leader's
}

func errNotTransactional() error {
	return faultf(wire.PreconditionFailed, "channel is not transactional")
}

func (ch *channel) selectTx() error {
	if ch.confirm {
		return faultf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if err := ch.settleBeforeSwitch(); err != nil {
		return err
	}
	if ch.tx == nil {
		ch.tx = new(transaction)
	}
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.transactional = true
	ch.conn.put(ch.number, &wire.TxSelectOk{})
	return nil
}

// holdTx counts the transaction's growth against the connection's limit.
func (ch *channel) holdTx() error {
	const itemSize = 80
	tx := ch.tx
	before := tx.held
	tx.held = tx.batch.Size() + tx.batch.Len()*itemSize + len(tx.returns)
	return ch.conn.hold(tx.held - before)
}

func (ch *channel) commitTx() error {
	c, tx := ch.conn, ch.tx
	if tx == nil {
		return errNotTransactional()
	}
	var receipt queue.Receipt
	switch repeated, inDoubt := c.relay.repeats(); {
	case repeated && inDoubt:
		return faultf(wire.PreconditionFailed, "the cluster's leader changed during this commit, and a queue may have refused a message")
	case repeated:
	case tx.stale:
		return faultf(wire.PreconditionFailed, "the transaction is rolled back: the cluster's leader has changed, and what it settles is being delivered again")
	default:
		c.advance()
		c.relay.stamp(&tx.batch)
		receipt, tx.settled = tx.batch.CommitAtomically(), nil
	}
	ch.reopenWindow()
	c.mu.Lock()
	c.out = append(buffer.Bytes.Grow(c.out, len(tx.returns)), tx.returns...)
	c.mu.Unlock()
	ch.dropTx()
	if err := c.journal.Sync(max(receipt.All, c.server.broker.Store().Fence())); err != nil {
		return err
	}
	if receipt.Refused {
		return faultf(wire.PreconditionFailed, "partial tx completion: a full queue refused a message")
	}
	ch.send(&wire.TxCommitOk{})
	return nil
}

func (ch *channel) rollbackTx() error {
	if ch.tx == nil {
		return errNotTransactional()
	}
	ch.dropTx()
	ch.send(&wire.TxRollbackOk{})
	return nil
}

// dropTx starts the transaction afresh, if there is one. What it has settled is
// unacknowledged again.
func (ch *channel) dropTx() {
	c, tx := ch.conn, ch.tx
	if tx == nil {
		return
	}
	c.held -= tx.held
	c.mu.Lock()
	ch.unacked.restore(tx.settled)
	ch.uncommitted = 0
	c.mu.Unlock()
	if tx.held > methodRoom<<4 {
		tx.batch.Release()
	}
	tx.batch.Reset()
	tx.returns, tx.settled, tx.held, tx.stale, ch.gatheredFrom = nil, nil, 0, false, 0
}
