package perf

import (
	"strconv"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
)

// connect declares the topology and prepares producers and consumers.
func (f *flow) connect() error {
	if err := f.declare(); err != nil {
		return err
	}
	for i := range f.Producers {
		p, err := f.dialProducer()
		if err != nil {
			return err
		}
		f.producers = append(f.producers, newProducer(p, i))
	}
	for range f.Consumers {
		p, err := f.dialPeer(&wire.BasicQos{PrefetchCount: uint16(f.Prefetch)})
		if err != nil {
			return err
		}
		f.consumers = append(f.consumers, p)
	}
	for i := range f.Subscriptions {
		p, q := f.consumers[i%f.Consumers], i%f.Queues
		if f.Detour != Expire {
			p.subscribe(f.newSubscription(f.queueName(q), q, f.Detour))
		}
		if f.endsDead() {
			p.subscribe(f.newSubscription(f.deadName(q), q, None))
		}
	}
	return nil
}

func (f *flow) newPeer(c *conn) *peer {
	c.buf = make([]byte, max(2*batchBytes/max(f.Producers, f.Consumers), 16<<10))
	p := &peer{conn: c, flow: f, channels: make([]channel, 1+f.Channels)}
	if f.timesLatency() {
		p.latency = new(histogram)
	}
	if f.Detour == Reply {
		p.echo = make([]byte, f.Size)
	}
	f.peers = append(f.peers, p)
	return p
}

// dialPeer connects, and calls mode, unless it is nil, on each channel.
func (f *flow) dialPeer(mode wire.Method) (*peer, error) {
	c, err := dial(f.ctx, f.target, f.Channels)
	if err != nil {
		return nil, err
	}
	p := f.newPeer(c)
	if mode != nil {
		err = c.callEach(f.Channels, mode)
	}
	return p, err
}

func (f *flow) dialProducer() (*peer, error) {
	var mode wire.Method
	if f.Confirm > 0 {
		mode = &wire.ConfirmSelect{}
	} else if f.Tx > 0 {
		mode = &wire.TxSelect{}
	}
	p, err := f.dialPeer(mode)
	if err != nil {
		return nil, err
	}
	p.window = newGate(f.Confirm + f.Tx)
	if f.Detour == Reply {
		replies := f.newSubscription(replyQueue, 0, None)
		replies.autoAck, replies.get = true, nil
		p.subscribe(replies)
		// The broker must know the consumer before the first request.
		_, err = p.exchange(p.out)
		p.out = nil
	}
	return p, err
}

// newSubscription expects the messages that are routed to queue number q.
func (f *flow) newSubscription(queue string, q int, detour Detour) *subscription {
	first, stride := q, f.Queues
	if f.Exchange == fanout || f.Exchange == hashed {
		first, stride = 0, 1
	}
	s := &subscription{
		checker: newChecker(f.order(), f.Producers, first, stride, f.Priorities),
		queue:   queue, detour: detour, autoAck: f.AutoAck,
	}
	if f.Get {
		s.get = wire.AppendMethod(nil, 1, &wire.BasicGet{Queue: queue, NoAck: f.AutoAck})
	}
	return s
}

// subscribe prepares the frame that starts s, which is sent once p listens.
func (p *peer) subscribe(s *subscription) {
	if s.get != nil {
		p.channels[1].polling = s
		p.out = append(p.out, s.get...)
		return
	}
	i := len(p.subscriptions)
	p.subscriptions = append(p.subscriptions, s)
	consume := &wire.BasicConsume{Queue: s.queue, Tag: strconv.Itoa(i), NoAck: s.autoAck}
	if p.flow.QueueType == streamType { // the producers may be ahead of this frame
		consume.Arguments = consume.Arguments.Append("x-stream-offset", field.String("first"))
	}
	p.out = wire.AppendMethod(p.out, uint16(1+i%p.flow.Channels), consume)
}
