package queue

// Get takes one message without subscribing, waiting for the disk if need be.
// The message is nil if none is ready. It also returns how many are left.
func (q *Queue) Get(noAck bool) (d Delivery, left int64, err error) {
	for {
		q.mu.Lock()
		d, wait := q.tryGet(noAck)
		left, deleted := q.ready, q.deleted
		q.advance()
		q.unlock()
		if deleted {
			return d, 0, ErrDeleted
		}
		if wait == nil {
			return d, left, nil
		}
		if err := wait(); err != nil {
			return d, left, err
		}
	}
}

// tryGet returns a message, or what to wait for before trying again, or neither.
func (q *Queue) tryGet(noAck bool) (Delivery, func() error) {
	for {
		b, i := q.front(q.now())
		switch {
		case b == nil:
			q.count().GotEmpty++
			return Delivery{}, nil
		case b.data == nil:
			ref := b.ref()
			return Delivery{}, func() error { return q.load(ref, indexAndData) }
		case b.message(i) == nil:
			q.kill(b, i, Damaged)
			continue
		}
		if end, awaited := q.sendable(b, i+1); end <= i {
			return Delivery{}, func() error { return q.store.journal.Sync(awaited) }
		}
		q.hand(b, i, i+1)
		var d Delivery
		q.describe(&d, b, i, b.copyOf(i))
		if noAck {
			q.count().GotNoAck++
			q.remove(b, i)
		} else {
			q.count().Got++
		}
		return d, nil
	}
}
