package stream

import (
	"errors"
	"hash/crc32"
	"io/fs"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/vfs"
)

const (
	// maxSegment bounds a segment whatever the settings say, and with it the index
	// that stays in memory and what compaction rewrites at a time.
	maxSegment = 256 << 20
	// A segment is not closed for its size while it is less than this share of its
	// log, so that no setting makes millions of files.
	minShare = 1000 // one in

	markInterval = 256 << 10
	markSize     = 24
	checksumSize = 4

	writeSize = 256 << 10
)

// segment is a file of sealed batches, end to end. When it is closed, its marks
// follow them, then the CRC-32C of those, and leave memory.
type segment struct {
	_          struct{} `cbor:",toarray"`
	File       FileID
	Base, End  int64 // offsets
	Size       int64 // of the batches
	Records    int64
	MaxTime    int64
	Marks      []mark
	IndexSize  int64 // of the marks in the file
	ClosedAt   int64 // 0 while it is open
	Tombstones int64 // when compaction met those that it kept; 0 if there are none
}

// mark is an entry of the sparse index: a batch that starts at a position.
type mark struct {
	_                struct{} `cbor:",toarray"`
	Offset, Position int64
	MaxTime          int64 // of the batches before it
}

// newest returns the time that says how old the segment is. Records need have none.
func (s *segment) newest() int64 {
	if s.MaxTime < 0 {
		return s.ClosedAt
	}
	return s.MaxTime
}

func (l *Log) open() *segment {
	if last := len(l.segments) - 1; last >= 0 && l.segments[last].ClosedAt == 0 {
		return &l.segments[last]
	}
	return nil
}

func (l *Log) segmentLimit() int64 {
	if l.settings.SegmentBytes < 0 {
		return maxSegment
	}
	return min(max(l.settings.SegmentBytes, l.kept.bytes/minShare, 1), maxSegment)
}

// writer appends to a copy of a segment. Its first error sticks.
type writer struct {
	segment
	file    vfs.File
	buf     []byte
	started int64 // the position at which it began
	written int64 // and the one that buf goes to
	err     error
}

func newWriter(s segment, f vfs.File) *writer {
	return &writer{segment: s, file: f, buf: buffer.Bytes.Get(writeSize), started: s.Size, written: s.Size}
}

func (d *Dir) newSegment(state fileState) (*writer, error) {
	id, f, err := d.create(state)
	if err != nil {
		return nil, err
	}
	return newWriter(segment{File: id, MaxTime: noTime}, f), nil
}

func (d *Dir) reopen(s segment) (*writer, error) {
	f, err := d.fs.Open(s.File.String())
	if errors.Is(err, fs.ErrNotExist) { // what it had reads as zeros, and so as damage
		if err = d.noteDamage(s.File, 0, detailMissing); err == nil {
			f, err = d.fs.Create(s.File.String())
		}
	}
	if err != nil {
		return nil, err
	}
	d.mark(s.File, unsynced)
	return newWriter(s, f), nil
}

// extend describes one more batch.
func (s *segment) extend(b Batch) {
	var marked int64
	if len(s.Marks) > 0 {
		marked = s.Marks[len(s.Marks)-1].Position
	}
	if s.Size == 0 {
		s.Base = b.Base()
	} else if s.Size-marked >= markInterval {
		s.Marks = append(s.Marks, mark{Offset: b.Base(), Position: s.Size, MaxTime: s.MaxTime})
	}
	s.End, s.Size, s.Records, s.MaxTime = b.End(), s.Size+int64(len(b)), s.Records+b.count(), max(s.MaxTime, b.maxTime())
}

func (w *writer) add(b Batch) {
	w.extend(b)
	if len(w.buf)+len(b) > writeSize || len(b) >= writeSize/4 {
		w.drain()
	}
	if len(b) >= writeSize/4 {
		w.write(b)
	} else {
		w.buf = append(w.buf, b...)
	}
}

func (w *writer) drain() {
	w.write(w.buf)
	w.buf = w.buf[:0]
}

func (w *writer) write(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.file.WriteAt(p, w.written)
	}
	w.written += int64(len(p))
}

// closeSegment moves the index to the file, after which no batch can follow.
func (w *writer) closeSegment(now int64) {
	w.drain()
	for _, m := range w.Marks {
		w.buf = be.AppendUint64(be.AppendUint64(be.AppendUint64(w.buf, uint64(m.Offset)), uint64(m.Position)), uint64(m.MaxTime))
	}
	if len(w.Marks) > 0 {
		w.buf = be.AppendUint32(w.buf, crc32.Checksum(w.buf, castagnoli))
	}
	w.Marks, w.IndexSize, w.ClosedAt = nil, int64(len(w.buf)), max(now, 1)
	w.drain()
}

// release writes what is left and closes the file, without a sync.
func (w *writer) release() error {
	if w.drain(); w.written-w.started >= 4*writeSize {
		vfs.WriteBack(w.file, w.started, w.written-w.started)
	}
	buffer.Bytes.Put(w.buf)
	return errors.Join(w.err, w.file.Close())
}

// parseIndex returns nil if it is damaged.
func parseIndex(index []byte) (marks []mark) {
	end := len(index) - checksumSize
	if end < 0 || end%markSize != 0 || be.Uint32(index[end:]) != crc32.Checksum(index[:end], castagnoli) {
		return nil
	}
	marks = make([]mark, 0, end/markSize)
	for m := Batch(index[:end]); len(m) > 0; m = m[markSize:] {
		marks = append(marks, mark{Offset: m.int64(0), Position: m.int64(8), MaxTime: m.int64(16)})
	}
	return marks
}
