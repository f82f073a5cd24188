package kafka

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// reservation is a part of some memory that all connections share. It is taken in
// one piece, so that no two can each wait for what the other holds.
type reservation struct {
	from *semaphore.Weighted
	size int
}

// await reports whether the memory was free before ctx ended.
func (r *reservation) await(ctx context.Context, size int) bool {
	if r.from.Acquire(ctx, int64(size)) == nil {
		r.size = size
	}
	return r.size > 0
}

// try reports whether memory is reserved, and takes it now if need be and it is free.
func (r *reservation) try(size int) bool {
	if r.size == 0 && r.from.TryAcquire(int64(size)) {
		r.size = size
	}
	return r.size > 0
}

// shrink gives back all beyond size.
func (r *reservation) shrink(size int) {
	if size < r.size {
		r.from.Release(int64(r.size - size))
		r.size = size
	}
}

func (r *reservation) release() { r.shrink(0) }
