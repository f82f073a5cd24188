package journal

import (
	"bytes"
	"fmt"
	"math"

	"github.com/warren/warren/internal/vfs"
)

// Replayer receives what a journal holds.
type Replayer interface {
	// Apply is given each intact entry, in order. It must not keep the payload.
	Apply(index Index, payload []byte) error
	// Damaged is told of entries that were synced and are no longer intact.
	Damaged(vfs.Damage)
	// Torn is told of a last write that is incomplete, and so was never
	// reported durable. It is lent what is left of it.
	Torn(file string, tail []byte)
}

// Replay reads the entries from index from on, and changes no file. It is
// called once, before [Journal.Start].
func (j *Journal) Replay(from Index, r Replayer) (err error) {
	if err := j.findFiles(); err != nil {
		return err
	}
	next := from
	for i := range j.files {
		f, end := &j.files[i], Index(math.MaxUint64)
		if i+1 < len(j.files) {
			end = j.files[i+1].first
		}
		if end <= from {
			continue
		}
		if next, err = j.replayFile(f, next, end, r); err != nil {
			return err
		}
		j.size.Add(f.size)
	}
	j.reportLostEnd(r)
	j.SkipTo(next)
	return nil
}

// replayFile applies the entries of f from next up to end, where the following
// file takes over, and returns the index after them.
func (j *Journal) replayFile(f *file, next, end Index, r Replayer) (Index, error) {
	content, err := vfs.ReadFile(j.fs, f.name())
	if err != nil {
		return 0, err
	}
	f.size = int64(len(content))
	damaged := func(offset int, format string, args ...any) {
		j.damaged[f.id] = true
		r.Damaged(vfs.Damage{File: f.name(), Offset: int64(offset), Detail: fmt.Sprintf(format, args...)})
	}
	lost := func(offset int, upTo Index) {
		if next < upTo {
			damaged(offset, "entries %d to %d are damaged or missing", next, upTo-1)
			next = upTo
		}
	}
	if f.size < j.fileSize {
		damaged(len(content), "the file was cut short")
	}
	lost(0, f.first)

	entries, last, offset := scan(content, f.id), end == math.MaxUint64, 0
	if last && len(entries) > 0 {
		final := entries[len(entries)-1]
		start := min(final.synced, final.start)
		j.lastWrite = fileSpan{int64(start), bytes.Clone(content[start:final.end])}
	}
	for _, e := range entries {
		if e.index >= end {
			break
		}
		// A gap is damage if a later write vouches that it was synced. Within
		// the final write, it is what a power cut leaves.
		if final := entries[len(entries)-1]; last && e.synced == final.synced && e.index >= next {
			if e.start == e.synced {
				lost(offset, e.index)
			}
			if !e.intact || e.index > next {
				r.Torn(f.name(), content[offset:final.end])
				return next, nil
			}
		}
		if e.intact && e.index >= next {
			lost(offset, e.index)
			if len(e.payload) > 0 {
				err = r.Apply(e.index, e.payload)
			}
			if err != nil {
				return 0, fmt.Errorf("%s, entry %d: %w", f.name(), e.index, err)
			}
			next = e.index + 1
		}
		if e.intact {
			offset = e.end
		}
	}
	if !last {
		lost(offset, end)
	} else if hasRemnant(content[offset:], f.id, next) || hasRemnant(content[min(aligned(offset), len(content)):], f.id, next) {
		r.Torn(f.name(), bytes.TrimRight(content[offset:], "\x00"))
	}
	return next, nil
}
