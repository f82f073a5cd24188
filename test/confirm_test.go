package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var persistentProperty = append(u16(1<<12), amqp.Persistent)

func TestConfirmsCountFromTheFirstSelect(t *testing.T) {
	c := setup(t)
	r, message := c.raw(), messageFrames(1, c.queue(), noProperties, "m")
	r.write(message)
	for tag := uint64(1); tag <= 2; tag++ {
		r.selectConfirms(1)
		r.write(message)
		equal(t, "tag", r.expect(1, basicAck).u64(), tag)
	}
}

// The publishes finish at different speeds: synced, transient, refused and unroutable.
func TestEachPublishIsConfirmedOnceAndAfterItsReturn(t *testing.T) {
	const count, refused, unroutable = 400, 2, 3
	c := setup(t)
	full := c.queue(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c.put(full, "m")
	keys := []string{c.queue(), c.queue(), refused: full, unroutable: c.name()}
	properties := [][]byte{persistentProperty, noProperties, noProperties, noProperties}
	r := c.raw()
	r.selectConfirms(1)
	var frames []byte
	for i, body := range numbers(count) {
		frames = append(frames, messageFrames(1, keys[i%4], properties[i%4], body)...)
	}
	r.write(frames)

	settled, returned := map[uint64]bool{}, uint64(0)
	for len(settled) < count {
		f := r.next()
		if f.id == basicReturn {
			r.content()
			returned++
			continue
		}
		last := f.payload.u64()
		first := last
		if f.payload.u8()&1 != 0 {
			first = 1
		}
		equal(t, "confirmed twice", settled[last], false)
		for tag := first; tag <= last; tag++ {
			if settled[tag] {
				continue
			}
			settled[tag] = true
			want, kind := basicAck, (tag-1)%4
			if kind == refused {
				want = basicNack
			}
			if f.id != want || kind == unroutable && returned < tag/4 {
				t.Fatalf("tag %d got %v after %d returns, want %v", tag, f.id, returned, want)
			}
		}
	}
	r.roundTrip(1)
}

func TestConfirmsAndTransactionsDoNotMix(t *testing.T) {
	c := setup(t)
	c.do(confirmSelect)
	c.refuses(amqp.PreconditionFailed, txSelect)
	c.do(txSelect)
	c.refuses(amqp.PreconditionFailed, confirmSelect)
}
