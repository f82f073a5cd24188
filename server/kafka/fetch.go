package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/vhost"
)

// rereadPause keeps a Fetch that waits for much from reading what little there
// is again at each new record.
const rereadPause = 10 * time.Millisecond

// fetch ignores leader epochs. Only what a majority has is ever read, so no
// client can hold a record that another leader lacks.
func (c *conn) fetch(r *request) error {
	if err := r.decode(); err != nil {
		return err
	}
	req := r.message.(*kmsg.FetchRequest)
	entries := len(req.Topics)
	for _, t := range req.Topics {
		entries += len(t.Partitions)
	}
	if entries > maxEntries {
		return r.malformed(errTooManyEntries)
	}
	if req.Version >= 7 && req.SessionID != 0 && req.SessionEpoch > 0 { // none is ever handed out
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return c.answer(r.encode(resp))
	}
	longest := maxFetchWait
	if r.reserved.size > 0 {
		longest = maxLargeFetchWait
	}
	ctx, cancel := context.WithTimeout(c.heard, min(millis(req.MaxWaitMillis), longest))
	defer cancel()
	enough := min(int(req.MinBytes), int(req.MaxBytes), maxPartitionSize/2)
	reserved := reservation{from: c.server.fetchMemory}
	defer reserved.release()
	for {
		f := fetched{flexible: req.IsFlexible(), version: req.Version, reserved: &reserved}
		f.gather(c.session, r, req)
		starved := f.full && f.size == 0
		if !starved && (f.size >= enough || f.full) || f.failed || ctx.Err() != nil {
			reserved.shrink(f.size)
			return c.deliver(&f)
		}
		f.release()
		reserved.release()
		if starved {
			reserved.await(ctx, maxFetchSize)
			continue
		}
		if f.size > 0 {
			time.Sleep(rereadPause)
		}
		c.awaitRecords(ctx, f.ends)
	}
}

func (c *conn) deliver(f *fetched) error {
	defer f.release()
	// A consumer drops its position if that is out of range. It may have come by it
	// from a newer leader, of which only the journal can tell this node.
	if store := c.server.broker.Store(); f.outOfRange {
		if err := store.Journal().Sync(store.Fence()); err != nil {
			return err
		}
	}
	c.describe(func() { c.about.Traffic.DeliveredNoAck += f.records })
	return c.answer(f.frame()...)
}

// streamEnd is where a stream ended when it was read.
type streamEnd struct {
	*vhost.Queue
	offset int64
}

func (c *conn) awaitRecords(ctx context.Context, ends []streamEnd) {
	for _, end := range ends {
		cancel := end.Await(end.offset, c.woken)
		defer cancel()
	}
	select {
	case <-c.woken:
	case <-ctx.Done():
	}
}

// fetched is the answer to a Fetch. It is encoded here and not by kmsg, so that
// long runs of batches go to the socket from the buffers that they were read into.
type fetched struct {
	flexible bool
	version  int16
	reserved *reservation // without it, the answer takes only batches that fit smallSize

	head    []byte // all but the long runs; pooled, as they are
	runs    []run
	scratch []byte

	size    int // of all batches
	records uint64
	ends    []streamEnd

	full               bool // a limit has left records out, so there is nothing to wait for
	failed, outOfRange bool
}

// run is batches that belong at some place in the head.
type run struct {
	at      int
	batches []byte
}

func (f *fetched) gather(session *vhost.Session, r *request, req *kmsg.FetchRequest) {
	f.head = kbin.AppendInt32(r.appendHeader(buffer.Bytes.Get(1<<10)), 0) // not throttled
	if f.version >= 7 {
		f.head = kbin.AppendInt32(kbin.AppendInt16(f.head, 0), 0) // no error and no session
	}
	f.putLength(len(req.Topics))
	for _, t := range req.Topics {
		f.head = buffer.Bytes.Grow(f.head, len(t.Topic)+partitionLength)
		if f.flexible {
			f.head = kbin.AppendCompactString(f.head, t.Topic)
		} else {
			f.head = kbin.AppendString(f.head, t.Topic)
		}
		f.putLength(len(t.Partitions))
		for _, p := range t.Partitions {
			bounds, batches := stream.Bounds{Start: -1, End: -1}, []byte(nil)
			q, err := session.Partition(t.Topic, p.Partition, auth.Read)
			if err == nil {
				limit := min(int(p.PartitionMaxBytes), maxPartitionSize, min(int(req.MaxBytes), maxFetchSize)-f.size)
				bounds, batches, err = f.read(q, p.FetchOffset, max(limit, 0))
			}
			f.putPartition(p.Partition, bounds, batches, err)
		}
		f.putNoTags()
	}
	f.putNoTags()
}

// read returns batches in the scratch buffer, and bounds that include them.
func (f *fetched) read(q *vhost.Queue, offset int64, limit int) (stream.Bounds, []byte, error) {
	bounds := q.Bounds()
	f.ends = append(f.ends, streamEnd{q, bounds.End})
	if offset == bounds.End {
		return bounds, nil, nil
	}
	atLeastOne := f.size == 0
	if !f.reserved.try(maxFetchSize) {
		limit, atLeastOne = min(limit, smallSize-f.size), false
	}
	if limit <= 0 && !atLeastOne {
		f.full = true
		return bounds, nil, nil
	}
	f.scratch = buffer.Bytes.Grow(f.scratch[:0], limit)
	batches, err := q.Read(f.scratch, offset, limit, atLeastOne)
	if err != nil {
		return bounds, nil, err
	}
	records, next := stream.Count(batches)
	f.scratch, f.size, f.records = batches, f.size+len(batches), f.records+records
	f.full = f.full || max(offset, next) < bounds.End
	return q.Bounds(), batches, nil
}

// partitionLength is more than a partition takes besides its batches.
const partitionLength = 64

func (f *fetched) putPartition(partition int32, bounds stream.Bounds, batches []byte, err error) {
	f.failed, f.outOfRange = f.failed || err != nil, f.outOfRange || errors.Is(err, stream.ErrOutOfRange)

	h := kbin.AppendInt16(kbin.AppendInt32(buffer.Bytes.Grow(f.head, partitionLength), partition), codeOf(err))
	// With no transactions, the last stable offset is the high watermark.
	f.head = kbin.AppendInt64(kbin.AppendInt64(h, bounds.End), bounds.End)
	if f.version >= 5 {
		f.head = kbin.AppendInt64(f.head, bounds.Start)
	}
	f.putLength(0) // aborted transactions
	if f.version >= 11 {
		f.head = kbin.AppendInt32(f.head, -1) // no preferred replica
	}
	f.putLength(len(batches)) // never null, which librdkafka cannot parse

	// A short run is copied, so that an answer holds at most twice its size.
	if len(batches) >= max(16<<10, cap(batches)/2) {
		f.runs, f.scratch = append(f.runs, run{len(f.head), batches}), nil
	} else {
		f.head = append(buffer.Bytes.Grow(f.head, len(batches)+partitionLength), batches...)
	}
	f.putNoTags()
}

// putLength starts an array or bytes.
func (f *fetched) putLength(n int) {
	if f.flexible {
		f.head = kbin.AppendCompactArrayLen(f.head, n)
	} else {
		f.head = kbin.AppendArrayLen(f.head, n)
	}
}

func (f *fetched) putNoTags() {
	if f.flexible {
		f.head = append(f.head, 0)
	}
}

func (f *fetched) frame() (pieces [][]byte) {
	length, from := len(f.head), 0
	for _, r := range f.runs {
		pieces = append(pieces, f.head[from:r.at], r.batches)
		length, from = length+len(r.batches), r.at
	}
	setSize(f.head, length)
	return append(pieces, f.head[from:])
}

func (f *fetched) release() {
	buffer.Bytes.Put(f.head)
	buffer.Bytes.Put(f.scratch)
	for _, r := range f.runs {
		buffer.Bytes.Put(r.batches)
	}
}
