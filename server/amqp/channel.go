package amqp

import (
	"slices"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

type channel struct {
	conn   *conn
	number uint16
	window queue.Window

	// The reader alone uses these.
	closing   bool // we have sent close, and wait for close-ok
	parked    bool
	touched   bool // it has something in the connection's batch
	settled   bool // and among that, settles
	lastQueue string
	content   content
	publisher vhost.Publisher
	positions []int         // in the batch, of publishes to confirm; or nowhere, or doubtful
	gathered  vhost.Traffic // since the last commit
	logged    journal.Index // covers all that the channel has done
	rotation  int           // whose turn it is when the window opens
	tx        *transaction

	// These are for a relayed connection, whose gate guards them.
	gatheredFrom uint64       // where the first publish that is not in confirms starts, or 0
	relayed      channelState // as the gateway knows it
	reported     bool
	voidTags     uint64 // deliveries up to this one were an earlier leader's
	voidOpen     bool   // and some of those were unacknowledged

	// conn.mu guards these. Only the reader writes the first three.
	confirm       bool
	transactional bool
	prefetch      int
	uncommitted   int
	consumers     []*consumer
	unacked       unacked
	lastTag       uint64 // of deliveries
	confirms      confirms
	traffic       vhost.Traffic
}

func (c *conn) openChannel(number uint16) error {
	if int(number) > c.about.ChannelMax {
		return faultf(wire.NotAllowed, "channel %d is beyond the negotiated channel_max (%d)", number, c.about.ChannelMax)
	}
	_, err := c.addChannel(number)
	if err == nil {
		c.send(number, &wire.ChannelOpenOk{})
	}
	return err
}

func (c *conn) addChannel(number uint16) (*channel, error) {
	if err := c.session.OpenChannel(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.channels[number] = &channel{conn: c, number: number, publisher: c.session.Publisher()}
	return c.channels[number], nil
}

func (ch *channel) handle(f wire.Frame, id wire.MethodID) error {
	switch {
	case ch.closing:
		ch.conn.relay.doubt()
		ch.handleWhileClosing(id)
		return nil
	case f.Type != ch.content.expected():
		return unexpected(f)
	case f.Type == wire.FrameBody:
		return ch.onBody(f.Payload)
	case f.Type == wire.FrameHeader:
		return ch.onHeader(f.Payload)
	case id == wire.IDBasicPublish:
		return ch.onPublish(f.Payload)
	case id == wire.IDBasicAck:
		return ch.onAck(f.Payload)
	}
	method, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return malformed(err)
	}
	switch m := method.(type) {
	case *wire.BasicNack:
		return ch.settle(m.Tag, m.Tag, m.Multiple, refusal(m.Requeue, queue.Returned))
	case *wire.BasicReject:
		return ch.settle(m.Tag, m.Tag, false, refusal(m.Requeue, queue.Failed))
	}
	ch.conn.commit()
	return ch.call(method)
}

func refusal(requeue bool, requeued queue.Outcome) queue.Outcome {
	if requeue {
		return requeued
	}
	return queue.Refused
}

func (ch *channel) handleWhileClosing(id wire.MethodID) {
	switch id {
	case new(wire.ChannelClose).ID():
		ch.send(&wire.ChannelCloseOk{})
	case new(wire.ChannelCloseOk).ID():
		ch.forget()
	}
}

// call carries out a synchronous method. All before it have taken effect.
func (ch *channel) call(method wire.Method) error {
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return faultf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.conn.closeChannels(map[uint16]*channel{ch.number: ch})
		ch.send(&wire.ChannelCloseOk{})
	case *wire.ChannelCloseOk: // our close crossed the client's, and it has opened the channel again
	case *wire.ChannelFlow:
		if !m.Active {
			return faultf(wire.NotImplemented, "active=false")
		}
		ch.send(&wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		ch.send(&wire.AccessRequestOk{Ticket: 1})
	case *wire.ConfirmSelect:
		return ch.selectConfirms(m)
	case *wire.TxSelect:
		return ch.selectTx()
	case *wire.TxCommit:
		return ch.commitTx()
	case *wire.TxRollback:
		return ch.rollbackTx()
	case *wire.BasicQos:
		return ch.qos(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.cancel(m)
	case *wire.BasicCancelOk: // some clients answer our cancel, though it says not to
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicRecover:
		return ch.reply(ch.recover(m.Requeue), false, &wire.BasicRecoverOk{})
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue)
	default:
		return ch.callTopology(method)
	}
	return nil
}

func (ch *channel) send(m wire.Method) { ch.conn.send(ch.number, m) }

// reply answers a method that has ended with err.
func (ch *channel) reply(err error, noWait bool, ok wire.Method) error {
	if err == nil && !noWait {
		ch.send(ok)
	}
	return err
}

// touch notes that the channel adds to the connection's batch.
func (ch *channel) touch() {
	if !ch.touched {
		ch.touched, ch.conn.touched = true, append(ch.conn.touched, ch)
	}
}

// committed takes note of a commit, and reports whether confirms wait for it.
// The caller holds conn.mu.
func (ch *channel) committed(receipt queue.Receipt) bool {
	ch.traffic.Add(ch.gathered)
	ch.gathered, ch.logged = vhost.Traffic{}, max(ch.logged, receipt.All)
	if ch.tx != nil {
		ch.uncommitted = ch.tx.batch.Len()
	}
	if !ch.awaits() {
		return false
	}
	ch.logged = max(ch.logged, receipt.Published)
	ch.awaitConfirms(receipt)
	return true
}

// awaits reports whether the channel has publishes in the batch whose outcome it follows.
func (ch *channel) awaits() bool { return len(ch.positions) > 0 }

// fail closes the channel, or returns the fault if it takes the connection.
func (ch *channel) fail(f *fault) error {
	if !f.soft() {
		return f
	}
	c := ch.conn
	c.server.config.Logger.Info("channel closed", "peer", c.about.Peer, "user", c.about.User, "channel", ch.number, "reason", f)
	c.relay.doubt()
	c.commit()
	c.stopChannels(map[uint16]*channel{ch.number: ch})
	ch.send((*wire.ChannelClose)(f.close()))
	return nil
}

func (c *conn) closeChannels(channels map[uint16]*channel) {
	c.stopChannels(channels)
	for _, ch := range channels {
		ch.forget()
	}
}

// stopChannels ends their consumers, requeues what they have not settled, and
// waits until what they have done is on disk and confirmed.
func (c *conn) stopChannels(channels map[uint16]*channel) {
	consumers := c.stopConsumers(channels)
	var logged journal.Index
	for _, ch := range channels {
		logged = max(logged, ch.logged)
		ch.closing = true
		ch.dropContent()
		ch.dropTx()
		ch.requeueAll(queue.Failed)
	}
	c.commit()
	for _, consumer := range consumers {
		consumer.Cancel()
	}
	_ = c.journal.Sync(logged) // if it fails, nothing more is confirmed

	c.mu.Lock()
	defer c.mu.Unlock()
	c.putConfirms()
	c.confirming = slices.DeleteFunc(c.confirming, func(ch *channel) bool { return channels[ch.number] == ch })
	c.Wake()
}

func (c *conn) stopConsumers(channels map[uint16]*channel) (stopped []*consumer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range channels {
		for _, consumer := range ch.consumers {
			consumer.stop()
			consumer.Pause()
		}
		if len(ch.consumers) > 0 {
			stopped = append(stopped, ch.consumers...)
			ch.sweepConsumers()
		}
	}
	return stopped
}

func (ch *channel) forget() {
	c := ch.conn
	c.session.CloseChannel()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traffic.Add(ch.traffic)
	delete(c.channels, ch.number)
	c.relay.note(event{Channel: ch.number})
	c.latest = nil
}

// describe is called with conn.mu held.
func (ch *channel) describe() vhost.Channel {
	about := vhost.Channel{
		Number: ch.number, Confirm: ch.confirm, Transactional: ch.transactional, Prefetch: ch.prefetch, GlobalPrefetch: ch.window.Limit(),
		Unacked: ch.unacked.count, Uncommitted: ch.uncommitted, Traffic: ch.traffic,
	}
	if ch.confirm {
		about.Unconfirmed = int(ch.confirms.published - ch.confirms.answered)
	}
	for _, c := range ch.consumers {
		about.Consumers = append(about.Consumers, vhost.ConsumerInfo{Tag: string(c.tag), Consumer: c.Consumer, AckTimeout: c.ackTimeout()})
	}
	return about
}
