package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCommitAndRollbackNeedASelect(t *testing.T) {
	c := setup(t)
	c.refuses(amqp.PreconditionFailed, txCommit)
	c.refuses(amqp.PreconditionFailed, txRollback)
	c.do(txSelect, txSelect, txCommit, txRollback)
}

func TestPublishesWaitForCommit(t *testing.T) {
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue := c.queue()
		put := func(body string) op { return send("", queue, 0, persistent(body)) }
		c.do(txSelect, put("rolled back"), txRollback, put("a"), put("b"))
		c.wantQueue(queue)
		c.do(txCommit, put("never committed"))
		c.reopen()
		c.wantQueue(queue, "a", "b")
	})
}

func TestReturnsWaitForCommit(t *testing.T) {
	c := setup(t)
	c.do(txSelect, send("", c.name(), mandatory, text("rolled back")), txRollback, send("", c.name(), mandatory, text("m")))
	c.roundTrip()
	equal(t, "returns before the commit", len(c.returns), 0)
	c.do(txCommit)
	equal(t, "returned", string(receive(t, "a return", c.returns).Body), "m")
}

func TestSettlesWaitForCommit(t *testing.T) {
	c := setup(t)
	queue, dead := c.deadLettering(nil)
	bodies := []string{"acked", "requeued", "rejected", "uncommitted"}
	c.channel().put(queue, bodies...)
	for _, body := range bodies {
		c.get(queue, body)
	}
	settles := []op{ack(1, 0), nack(2, requeue), reject(3, 0)}
	c.do(txSelect)
	c.do(settles...)
	c.do(txRollback)
	c.do(settles...) // The rollback left the tags outstanding.
	c.wantQueue(queue)
	c.wantQueue(dead)

	c.do(txCommit, ack(4, 0))
	c.wantQueue(queue, "requeued")
	c.wantQueue(dead, "rejected")
	c.reopen()
	c.wantQueue(queue, "uncommitted")
}

func TestDoubleAckInATransaction(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.channel().put(queue, "m")
	c.get(queue, "m")
	c.do(txSelect, ack(1, 0))
	c.refuses(amqp.PreconditionFailed, ack(1, 0))
	c.wantQueue(queue, "m")
}
