package perf

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

var (
	idGetOk    = new(wire.BasicGetOk).ID()
	idGetEmpty = new(wire.BasicGetEmpty).ID()
	idCommitOk = new(wire.TxCommitOk).ID()

	// The frames that settle a delivery, whose channel and tag are patched in.
	ackFrame     = wire.AppendMethod(nil, 0, &wire.BasicAck{})
	rejectFrame  = wire.AppendMethod(nil, 0, &wire.BasicReject{})
	requeueFrame = wire.AppendMethod(nil, 0, &wire.BasicNack{Requeue: true})

	noProperties = message.NoProperties()

	errClosed = errors.New("the connection is closed")
)

// subscription is one consumer of one queue.
type subscription struct {
	checker
	queue   string
	detour  Detour // what it does to messages in place of counting them
	autoAck bool
	get     []byte // the frame that asks for the next message, if it polls
}

// channel is the state of one channel of a peer.
type channel struct {
	confirms
	polling *subscription

	// The delivery whose frames are arriving, if to is not nil.
	to          *subscription
	tag         uint64
	redelivered bool
	missing     int
	stamp       [stampSize]byte
	replyTo     []byte
}

// peer is a connection under load. Once listen has started, its goroutine owns
// all fields but conn, flow and window.
type peer struct {
	*conn
	flow   *flow
	window *gate // unconfirmed or uncommitted messages

	channels      []channel // by number
	subscriptions []*subscription
	out           []byte // answers to the frames of one read
	echo          []byte
	readAt        time.Duration
	confirmed     int
	received      tally
	latency       *histogram
}

// listen handles what the broker sends, until it agrees to close.
func (p *peer) listen() error {
	for {
		received := p.received.count
		if err := p.handleUnread(); err != nil {
			return err
		}
		if err := p.flush(); err != nil {
			return err
		}
		if n := int(p.received.count - received); n > 0 {
			p.flow.done.Add(int64(n))
			p.flow.inFlight.give(n)
		}
		if p.confirmed > 0 {
			p.flow.confirmed.Add(int64(p.confirmed))
			p.window.give(p.confirmed)
			p.confirmed = 0
		}
		if err := p.fill(); err != nil {
			return err
		}
		if p.latency != nil {
			p.readAt = p.flow.now()
		}
	}
}

func (p *peer) flush() (err error) {
	if len(p.out) > 0 {
		_, err = p.Write(p.out)
		p.out = p.out[:0]
	}
	return err
}

func (p *peer) handleUnread() error {
	for unread := p.unread; ; {
		f, size, err := wire.ParseFrame(unread, p.frameMax)
		if size == 0 {
			p.unread = unread
			return err
		}
		unread = unread[size:]
		if int(f.Channel) >= len(p.channels) {
			return fmt.Errorf("a frame arrived on channel %d, which is not open", f.Channel)
		}
		switch ch := &p.channels[f.Channel]; f.Type {
		case wire.FrameMethod:
			err = p.onMethod(ch, f.Payload)
		case wire.FrameHeader:
			err = p.onHeader(ch, f.Payload)
		case wire.FrameBody:
			err = p.onBody(ch, f.Channel, f.Payload)
		}
		if err != nil {
			return err
		}
	}
}

func (p *peer) onMethod(ch *channel, payload []byte) error {
	switch id := wire.PeekMethod(payload); {
	case id == wire.IDBasicDeliver:
		var m wire.BasicDeliver
		err := m.Parse(payload)
		ch.to, ch.tag, ch.redelivered = p.subscription(m.ConsumerTag), m.Tag, m.Redelivered
		return err
	case id == wire.IDBasicAck:
		var m wire.BasicAck
		err := m.Parse(payload)
		p.confirmed += ch.ack(m.Tag, m.Multiple)
		return err
	case id == wire.IDBasicPublish && p.flow.target.relay:
		ch.to = p.subscriptions[0]
	case id == idGetOk && len(payload) > 12:
		// Read by hand, because ParseMethod allocates.
		ch.to, ch.tag, ch.redelivered = ch.polling, be.Uint64(payload[4:]), payload[12]&1 != 0
	case id == idGetEmpty && ch.polling != nil:
		p.out = append(p.out, ch.polling.get...)
	case id == idCommitOk:
		p.confirmed += p.flow.Tx
	default:
		return onRareMethod(payload)
	}
	return nil
}

func onRareMethod(payload []byte) error {
	m, err := wire.ParseMethod(payload)
	switch m.(type) {
	case *wire.BasicConsumeOk:
		return err
	case *wire.ConnectionCloseOk:
		return errClosed
	case *wire.BasicNack:
		return errors.New("the broker refused a message with basic.nack")
	}
	return cmp.Or(err, refusalIn(m), fmt.Errorf("the broker sent an unexpected %v", wire.PeekMethod(payload)))
}

// subscription finds one by its consumer tag, which is its index in decimal.
func (p *peer) subscription(tag []byte) *subscription {
	var i uint
	for _, digit := range tag {
		i = i*10 + uint(digit-'0')
	}
	if i >= uint(len(p.subscriptions)) {
		return nil
	}
	return p.subscriptions[i]
}

func (p *peer) onHeader(ch *channel, payload []byte) error {
	size, properties, err := wire.ParseContentHeader(payload)
	switch {
	case err != nil:
		return err
	case ch.to == nil:
		return errors.New("a message arrived for no known consumer")
	case size != uint64(p.flow.Size):
		return fmt.Errorf("damaged: a body of %d bytes arrived for one of %d", size, p.flow.Size)
	case ch.to.detour == Reply:
		checked, err := message.CheckProperties(properties)
		if err != nil {
			return err
		}
		ch.replyTo = append(ch.replyTo[:0], checked.Get(message.ReplyTo)...)
	}
	ch.missing = p.flow.Size
	return nil
}

func (p *peer) onBody(ch *channel, number uint16, payload []byte) error {
	if ch.to == nil || len(payload) > ch.missing {
		return errors.New("damaged: a body is longer than its header says")
	}
	if have := p.flow.Size - ch.missing; have < stampSize {
		copy(ch.stamp[have:], payload)
	}
	if ch.missing -= len(payload); ch.missing > 0 {
		return nil
	}
	err := p.onMessage(ch, number)
	if ch.to = nil; err == nil && p.flow.Unbatched {
		return p.flush()
	}
	return err
}

func (p *peer) onMessage(ch *channel, number uint16) error {
	s, answer := ch.to, ackFrame
	switch {
	case s.detour == Reject:
		answer = rejectFrame
	case s.detour == Reply:
		copy(p.echo, ch.stamp[:])
		p.out = (&wire.BasicPublish{Key: ch.replyTo}).Append(p.out, number)
		p.out = wire.AppendContent(p.out, number, noProperties, p.echo, p.frameMax)
	case s.detour != None && !ch.redelivered:
		answer = requeueFrame
	default:
		if err := p.count(s, ch.stamp[:]); err != nil {
			return err
		}
	}
	if !s.autoAck {
		at := len(p.out)
		p.out = append(p.out, answer...)
		be.PutUint16(p.out[at+1:], number)
		be.PutUint64(p.out[at+11:], ch.tag) // the first argument
	}
	if s.get != nil {
		p.out = append(p.out, s.get...)
	}
	return nil
}

func (p *peer) count(s *subscription, stamp []byte) error {
	id := be.Uint64(stamp)
	if err := s.see(id); err != nil {
		return fmt.Errorf("%w, in queue %s", err, s.queue)
	}
	p.received.add(id)
	if sentAt := time.Duration(be.Uint64(stamp[8:])); p.latency != nil && sentAt >= p.flow.warmup {
		p.latency.record(p.readAt - sentAt)
	}
	return nil
}
