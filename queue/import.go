package queue

// Import commits a batch of messages for q alone, and returns once they are on
// disk. It stops with [ErrFull] at the first that there is no room for, even if q
// would drop its head, and returns how many came before. With an empty batch it
// tells whether there is room at all.
func (q *Queue) Import(b *Batch) (imported int, err error) {
	receipt, imported, full := b.commitMoves(true)
	if err := q.store.journal.Sync(receipt.All); err != nil {
		return 0, err
	}
	q.mu.Lock()
	defer q.unlock()
	switch {
	case q.deleted:
		return 0, ErrDeleted
	case full != nil, b.Empty() && q.over(1, 1):
		return imported, ErrFull
	}
	return imported, nil
}

// Room returns how many more messages the queue's length limit allows, if it has one.
func (q *Queue) Room() (int64, bool) {
	q.mu.Lock()
	defer q.unlock()
	return max(0, q.settings.MaxLength.Value-q.ready), q.settings.MaxLength.Set
}
