package queue

import (
	"errors"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/queue/stream"
)

// How many bytes of messages a feed makes at a time, which follows the prefetch.
const minChunk, chunkPerCredit, maxChunk = 4 << 10, 512, 128 << 10

// feed is a consumer's own way through a stream. A goroutine, which exists only
// while there is something to read, keeps up to two chunks of messages ready. So
// pulling them needs neither the disk nor a decompression.
type feed struct {
	*Consumer
	reader *stream.Reader // belongs to fill

	// The queue's lock guards the fields below.
	chunk, rest stream.Messages // being pulled, and what is left of it
	ahead       stream.Messages
	filling     bool   // fill runs, or the log will have it run
	stopWaiting func() // for the log
}

func newFeed(c *Consumer) *feed {
	size := min(max(c.Prefetch*chunkPerCredit, minChunk), maxChunk)
	f := &feed{Consumer: c, reader: c.q.stream.log.NewReader(c.Reading, size)}
	f.refill()
	return f
}

func (f *feed) refill() {
	if !f.filling && f.ahead == nil {
		f.filling = true
		f.Wake()
	}
}

// Wake is part of [journal.Waiter].
func (f *feed) Wake() { go f.fill() }

func (f *feed) fill() {
	q := f.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running {
		q.store.workers.Add(1)
		defer q.store.workers.Done()
	}
	for q.running && !f.ended {
		q.mu.Unlock()
		read, atEnd, err := f.reader.Read()
		if err = explainClosed(err); err != nil && !errors.Is(err, ErrDeleted) {
			q.store.complain("cannot read a stream from disk; trying again", err)
			time.Sleep(retryDelay * time.Millisecond)
		}
		if q.mu.Lock(); f.ended {
			break
		}
		f.ahead = read
		f.shift()
		if f.offerRest(); f.ahead != nil {
			f.filling = false
			return
		} else if atEnd {
			f.stopWaiting = q.Await(f.reader.Offset(), f)
			return
		}
	}
	f.reader.Release()
}

// shift goes on to the next chunk, if the first is used up.
func (f *feed) shift() {
	if len(f.rest) == 0 {
		buffer.Bytes.Put(f.chunk)
		f.chunk, f.rest, f.ahead = f.ahead, f.ahead, nil
	}
}

func (f *feed) hasCredit() bool { return !f.paused && (f.Prefetch == 0 || f.unacked < f.Prefetch) }

// offerRest wakes the consumer if there is something that it may take.
func (f *feed) offerRest() {
	if len(f.rest) > 0 && f.hasCredit() {
		f.wake()
	}
}

func (f *feed) pull(budget int, deliver func(*Delivery) int) {
	before, d := f.unacked, &f.delivery
	for budget > 0 && len(f.rest) > 0 && f.hasCredit() && f.Window.take(1) == 1 {
		var offset int64
		offset, d.Message, f.rest = f.rest.Cut()
		d.Seq = Seq(offset)
		budget -= deliver(d)
		f.unacked++
		f.shift()
	}
	d.Message = nil
	f.q.count().Delivered += uint64(f.unacked - before)
	if f.refill(); budget <= 0 {
		f.offerRest()
	}
}

func (f *feed) stop() {
	if f.stopWaiting != nil {
		f.stopWaiting()
	}
	if !f.filling {
		f.reader.Release()
	}
	buffer.Bytes.Put(f.chunk)
	buffer.Bytes.Put(f.ahead)
	f.chunk, f.rest, f.ahead = nil, nil, nil
}
