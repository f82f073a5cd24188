//go:build unix

package test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// traffic keeps a publisher and a consumer on each node of a fleet, and remembers what
// they were told. Each message goes to the queue "kept", which is read only at the end,
// and to "worked". None is sent twice, so a duplicate is the cluster's.
type traffic struct {
	*fleet
	finishPublishing context.CancelFunc
	publishing       sync.WaitGroup

	mu        sync.Mutex
	sentOn    []*amqp.Channel // by a message's number
	confirmed map[uint64]bool
	worked    map[uint64]bool // true if it has come as a first delivery
	confirms  map[*member]int
	dials     map[*member]int
}

func (f *fleet) startTraffic() *traffic {
	f.t.Helper()
	tr := &traffic{fleet: f, confirmed: map[uint64]bool{}, worked: map[uint64]bool{}, confirms: map[*member]int{}, dials: map[*member]int{}}
	ch := f.follower().channel()
	for _, name := range []string{"kept", "worked"} {
		must(f.t, errors.Join(declareQueue(name, durable, nil)(ch), bind("amq.fanout", "", name, nil)(ch)))
	}
	var publish context.Context
	publish, tr.finishPublishing = context.WithCancel(f.t.Context())
	var working sync.WaitGroup
	for _, m := range f.members {
		tr.publishing.Go(func() { tr.stayConnected(publish, m, tr.publish) })
		working.Go(func() { tr.stayConnected(f.t.Context(), m, tr.work) })
	}
	f.t.Cleanup(working.Wait)
	f.t.Cleanup(tr.publishing.Wait)
	tr.flow(f.members...)
	return tr
}

// channel waits for the node to take a connection.
func (m *member) channel() (ch *amqp.Channel) {
	m.t.Helper()
	eventually(m.t, "a connection to "+m.name, func() bool {
		conn, err := amqp.Dial(m.url())
		if err == nil {
			m.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(patience)) })
			ch, err = conn.Channel()
		}
		return err == nil
	})
	return ch
}

func (tr *traffic) stayConnected(ctx context.Context, m *member, client func(context.Context, *member, *amqp.Channel) error) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := amqp.Dial(m.url())
		if err != nil {
			continue
		}
		tr.note(func() { tr.dials[m]++ })
		if ch, err := conn.Channel(); err == nil {
			_ = client(ctx, m, ch) // faults are meant to end it
		}
		_ = conn.CloseDeadline(time.Now().Add(patience))
	}
}

func (tr *traffic) note(access func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	access()
}

func numberedBody(n uint64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, n), 1+int(n%200))
}

// numberOf is called with mu held.
func (tr *traffic) numberOf(d *amqp.Delivery) uint64 {
	if len(d.Body) >= 8 {
		if n := binary.BigEndian.Uint64(d.Body); n < uint64(len(tr.sentOn)) && bytes.Equal(d.Body, numberedBody(n)) {
			return n
		}
	}
	tr.t.Errorf("nobody sent the message %x", d.Body)
	return 0
}

func (tr *traffic) publish(ctx context.Context, m *member, ch *amqp.Channel) error {
	const window = 20
	err := confirmSelect(ch)
	for ; err == nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		waiting := map[uint64]*amqp.DeferredConfirmation{}
		for len(waiting) < window && err == nil {
			var n uint64
			tr.note(func() { n, tr.sentOn = uint64(len(tr.sentOn)), append(tr.sentOn, ch) })
			var confirm *amqp.DeferredConfirmation
			if confirm, err = ch.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{Body: numberedBody(n), DeliveryMode: amqp.Persistent}); err == nil {
				waiting[n] = confirm
			}
		}
		for n, confirm := range waiting {
			if confirm.Wait() {
				tr.note(func() { tr.confirmed[n] = true; tr.confirms[m]++ })
			}
		}
	}
	return err
}

func (tr *traffic) work(_ context.Context, _ *member, ch *amqp.Channel) error {
	if err := prefetch(50, 0)(ch); err != nil {
		return err
	}
	deliveries, err := ch.Consume("worked", "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries { // at the latest, the end of the test kills the node
		tr.note(func() {
			n := tr.numberOf(&d)
			if tr.worked[n] && !d.Redelivered {
				tr.t.Errorf("message %d came twice as if for the first time", n)
			}
			tr.worked[n] = tr.worked[n] || !d.Redelivered
		})
		err = d.Ack(false)
	}
	return err
}

// flow waits until more is confirmed through each of the nodes than can have been under way.
func (tr *traffic) flow(through ...*member) {
	tr.t.Helper()
	var before map[*member]int
	tr.note(func() { before = maps.Clone(tr.confirms) })
	for _, m := range through {
		eventually(tr.t, "confirms through "+m.name, func() (done bool) {
			tr.note(func() { done = tr.confirms[m] >= before[m]+200 })
			return done
		})
	}
}

// confirmedSoFar returns a copy.
func (tr *traffic) confirmedSoFar() (confirmed map[uint64]bool) {
	tr.note(func() { confirmed = maps.Clone(tr.confirmed) })
	return confirmed
}

// finish stops publishing, and waits for the consumers to have had all that was confirmed.
func (tr *traffic) finish() {
	tr.t.Helper()
	tr.finishPublishing()
	finished := make(chan struct{}, 1)
	go func() {
		tr.publishing.Wait()
		finished <- struct{}{}
	}()
	receive(tr.t, "the last confirms", finished)
	for n := range tr.confirmedSoFar() {
		eventually(tr.t, "the delivery of each confirmed message", func() (seen bool) {
			tr.note(func() { _, seen = tr.worked[n] })
			return seen
		})
	}
}

// wantKept expects "kept" to hold each of the messages, none twice, and those of a channel in order.
func (tr *traffic) wantKept(on *member, confirmed map[uint64]bool) {
	tr.t.Helper()
	ch := on.channel()
	queue, err := ch.QueueDeclarePassive("kept", true, false, false, false, nil)
	must(tr.t, err)
	deliveries, err := ch.Consume("kept", "", true, false, false, false, nil)
	must(tr.t, err)
	next := map[*amqp.Channel]uint64{}
	for range queue.Messages {
		d := receive(tr.t, "a kept message", deliveries)
		tr.note(func() {
			n := tr.numberOf(&d)
			if n < next[tr.sentOn[n]] {
				tr.t.Fatalf("message %d is there twice, or out of order", n)
			}
			next[tr.sentOn[n]] = n + 1
			delete(confirmed, n)
		})
	}
	equal(tr.t, "confirmed messages that are lost", len(confirmed), 0)
}

// verify expects the fleet to become whole, and to have kept its word.
func (tr *traffic) verify() {
	tr.t.Helper()
	tr.network.heal()
	tr.awaitReady()
	tr.flow(tr.members...)
	tr.finish()
	tr.wantKept(tr.follower(), tr.confirmedSoFar())
}
