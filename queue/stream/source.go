package stream

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/vfs"
)

const (
	// seekSize is the least that is read while the first batch is being looked for.
	seekSize = 32 << 10
	scanSize = 1 << 20

	detailMissing = "the file is missing"
	detailShort   = "the file ends early"
	detailBatch   = "records are damaged"
	detailIndex   = "the index is damaged; no record is lost by that"
)

// errReplaced means that a segment went between looking it up and opening it.
var errReplaced = errors.New("the segment has been replaced")

// source is a segment that is open for reading.
type source struct {
	segment
	log      *Log
	file     vfs.File // nil if it is missing
	position int64    // of the next batch
	lost     bool     // the position is in damage that has been noted
	fault    error    // why that may not be passed over
}

func (l *Log) openSource(s segment) (*source, error) {
	l.dir.reads <- struct{}{}
	f, err := l.dir.fs.Open(s.File.String())
	if err == nil {
		return &source{segment: s, log: l, file: f}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = errReplaced; l.has(&s) {
			err = l.dir.noteDamage(s.File, 0, detailMissing)
		}
		if err == nil {
			return &source{segment: s, log: l}, nil
		}
	}
	<-l.dir.reads
	return nil, err
}

func (l *Log) has(s *segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := l.search(s.Base)
	return !l.closed && at < len(l.segments) && l.segments[at].File == s.File
}

func (s *source) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing was written
	}
	<-s.log.dir.reads
}

func (s *source) done() bool { return s.position >= s.Size || s.file == nil }

// seek goes to the last mark before the first that is too far.
func (s *source) seek(tooFar func(mark) bool) (from mark, err error) {
	marks, err := s.index()
	if at := sort.Search(len(marks), func(i int) bool { return tooFar(marks[i]) }); at > 0 {
		from = marks[at-1]
	}
	s.position = from.Position
	return from, err
}

// index returns the marks. If those in the file are damaged, it makes them again
// from the batches, and the log keeps them in memory.
func (s *source) index() ([]mark, error) {
	if s.Marks != nil || s.IndexSize == 0 || s.file == nil {
		return s.Marks, nil
	}
	index := buffer.Bytes.Get(int(s.IndexSize))[:s.IndexSize]
	defer buffer.Bytes.Put(index)
	n, err := s.file.ReadAt(index, s.Size)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if marks := parseIndex(index[:n]); marks != nil {
		return marks, nil
	}
	if err := s.log.dir.noteDamage(s.File, s.Size, detailIndex); err != nil {
		return nil, err
	}
	rebuilt := segment{MaxTime: noTime, Marks: []mark{}}
	err = s.scan(func(b Batch) error {
		rebuilt.extend(b)
		return nil
	})
	if rebuilt.Size != s.Size { // batches are damaged too, so the positions are wrong
		rebuilt.Marks = []mark{}
	}
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	if at := s.log.search(s.Base); err == nil && at < len(s.log.segments) && s.log.segments[at].File == s.File {
		s.log.segments[at].Marks = rebuilt.Marks
	}
	return rebuilt.Marks, err
}

// scan visits all intact batches.
func (s *source) scan(visit func(Batch) error) (err error) {
	c := collector{dst: buffer.Bytes.Get(scanSize)}
	defer func() { buffer.Bytes.Put(c.dst) }()
	for s.position = 0; !s.done() && err == nil; {
		c = collector{dst: c.dst[:0], room: scanSize, needOne: true}
		err = s.read(&c)
		for rest := c.dst; len(rest) > 0 && err == nil; {
			b, _ := First(rest)
			rest, err = rest[len(b):], visit(b)
		}
	}
	return err
}

// read gives c batches until it is full or the segment ends. They are read
// straight to their place there, unless some before them are passed over.
func (s *source) read(c *collector) error {
	for need := 0; !s.done() && !c.full && s.fault == nil; {
		size := max(c.room, need, headerSize)
		if c.taken == 0 || s.lost {
			size = max(size, seekSize)
		}
		window := c.spare(int(min(int64(size), s.Size-s.position)))
		n, err := s.file.ReadAt(window, s.position)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if n < len(window) {
			s.Size = s.position + int64(n)
			s.fault = s.log.dir.noteDamage(s.File, s.Size, detailShort)
		}
		need = s.sift(window[:n], c)
	}
	return s.fault
}

// sift passes the intact batches of a window to c, and returns the size of the one
// that it cuts off, if that is known.
func (s *source) sift(window Batch, c *collector) (need int) {
	for len(window) >= headerSize {
		size := window.size()
		switch {
		case !window.sealed() || size < headerSize || s.position+int64(size) > s.Size || window.Base() < s.Base || window.End() > s.End:
			s.noteDamage()
			size = 1
		case window.End() <= c.offset:
		case !c.admits(size):
			return 0
		case size > len(window):
			return size
		case !window[:size].intact():
			s.noteDamage()
		default:
			c.take(window[:size])
			s.lost = false
		}
		s.position, window = s.position+int64(size), window[min(size, len(window)):]
	}
	if left := s.Size - s.position; 0 < left && left < headerSize {
		s.noteDamage()
		s.position = s.Size
	}
	return 0
}

func (s *source) noteDamage() {
	if !s.lost && s.fault == nil {
		s.lost, s.fault = true, s.log.dir.noteDamage(s.File, s.position, detailBatch)
	}
}

// Verify reads every file of the log, and notes the damage.
func (l *Log) Verify() error {
	l.mu.Lock()
	segments := slices.Clone(l.segments)
	l.mu.Unlock()
	for _, s := range segments {
		src, err := l.openSource(s)
		if err != nil {
			return err
		}
		if _, err = src.index(); err == nil {
			err = src.scan(func(Batch) error { return nil })
		}
		if src.close(); err != nil {
			return err
		}
	}
	return nil
}
