package journal

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// idleDelay is how long the writer keeps its buffers without work.
const idleDelay = time.Second

// run is the one goroutine that writes.
func (j *Journal) run() {
	defer close(j.done)
	var (
		group []byte
		woken []waiting
		idle  = time.NewTimer(idleDelay)
	)
	defer idle.Stop()
	for {
		j.mu.Lock()
		last, due, closing := j.Next()-1, !j.Durable(j.wanted), j.closing
		if due {
			group, j.pending = j.pending, group[:0]
		}
		j.mu.Unlock()

		var err error
		switch {
		case due:
			err = j.write(group)
		case closing:
			err = ErrClosed
		default:
			idle.Reset(idleDelay)
			select {
			case <-j.work:
			case <-idle.C:
				// Until a later write says that the last one was synced, damage
				// to it would pass for the work of a power cut.
				if len(group) > headerSize {
					j.Append()
				}
				group = nil
				j.releasePending()
				<-j.work
			}
			continue
		}
		woken = j.report(last, err, woken[:0])
		for i, w := range woken {
			w.Wake()
			woken[i] = waiting{}
		}
		if err != nil {
			j.stop()
			return
		}
	}
}

func (j *Journal) releasePending() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) == 0 {
		j.pending = nil
	}
}

// write makes a group of entries durable.
func (j *Journal) write(group []byte) error {
	padded := group[:aligned(len(group))]
	clear(padded[len(group):])
	if used := j.offset.Load(); used > 0 && used+int64(len(padded)) > j.fileSize {
		if err := j.startFile(Index(j.synced.Load() + 1)); err != nil {
			return fmt.Errorf("start a journal file: %w", err)
		}
		j.changed()
	}
	sealEntries(group, j.outID, j.offset.Load())
	if err := j.writeAt(padded, j.offset.Load()); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	if err := j.out.Sync(); err != nil {
		return fmt.Errorf("sync the journal: %w", err)
	}
	if size := j.offset.Add(int64(len(padded))); size > j.fileSize {
		j.outgrow(size)
	}
	return nil
}

// In a new file, a write also changes metadata, which doubles the time of a small
// sync. So a small write there is followed by zeros, for the next ones to overwrite.
const smallWrite, zeroAhead = 32 << 10, 512 << 10

var zeros = sync.OnceValue(func() []byte { return growAligned(nil, zeroAhead)[:zeroAhead] })

func (j *Journal) writeAt(padded []byte, offset int64) error {
	_, err := j.out.WriteAt(padded, offset)
	end := offset + int64(len(padded))
	// The first few writes go without, so that a start stays quick.
	if err == nil && len(padded) <= smallWrite && offset >= smallWrite && j.prepared < end && end < j.fileSize {
		j.prepared = min(end+zeroAhead, j.fileSize)
		_, err = j.out.WriteAt(zeros()[:j.prepared-end], end)
	}
	return err
}

// report publishes the outcome of a write, and appends those to wake to woken.
func (j *Journal) report(last Index, err error, woken []waiting) []waiting {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err = err; err == nil {
		j.synced.Store(uint64(last))
	}
	j.waiters = slices.DeleteFunc(j.waiters, func(w waiting) bool {
		over := w.index <= last || err != nil
		if over {
			woken = append(woken, w)
		}
		return over
	})
	j.written.Broadcast()
	return woken
}

func (j *Journal) stop() {
	j.lazy.Stop()
	j.filesMu.Lock()
	if j.out != nil {
		_ = j.out.Close() // whatever was reported durable is synced
		j.out = nil
	}
	j.filesMu.Unlock()
	j.changed()
}
