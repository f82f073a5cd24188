package stream

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/warren/warren/internal/buffer"
)

const (
	// maxKeys is how many keys one pass remembers, in about 30 MB. If more have
	// been written since the last, it takes several passes.
	maxKeys = 1 << 19
	// A pass is due when there is as much new as compacted, which bounds how often
	// a record is rewritten, or for anything new if the compacted part is this small.
	smallLog = 1 << 20
	// Retention goes by a segment's newest record, so segments merge only within one
	// of this many fixed periods of the age limit.
	agePeriods = 10
	// compactionRetry is the pause after a failure, in milliseconds.
	compactionRetry = 30_000
)

var errNoRoom = errors.New("too little disk is free to compact a stream")

// cleaning is how far compaction has come.
type cleaning struct {
	upTo    int64 // below it no key is there twice
	retryAt int64
	maxKeys int // lower only in tests
}

// compactable returns the closed segments that are old enough. The caller holds mu.
func (l *Log) compactable(now int64) []segment {
	kept := l.segments[l.search(l.start):]
	lag := l.settings.CompactionLag
	if at := slices.IndexFunc(kept, func(s segment) bool { return s.ClosedAt == 0 || lag > 0 && now-s.newest() < lag }); at >= 0 {
		return kept[:at]
	}
	return kept
}

// CompactionDue reports whether [Log.Compact] has enough to do.
func (l *Log) CompactionDue(now int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.settings.Compact || l.closed || now < l.cleaning.retryAt {
		return false
	}
	var clean, dirty int64
	for _, s := range l.compactable(now) {
		switch {
		case s.End > l.cleaning.upTo:
			dirty += s.Size
		case s.Tombstones != 0 && exceeds(now-s.Tombstones, l.settings.TombstoneAge):
			return true
		default:
			clean += s.Size
		}
	}
	return dirty > 0 && (dirty >= clean || clean <= smallLog)
}

// Compaction is what a pass needs of its owner.
type Compaction struct {
	Now     int64
	Reserve int64       // the disk to leave free
	Freed   func(int64) // is told of bytes that a checkpoint can give back
}

// pass is one compaction: it finds the last offset of each key in what is new,
// and then copies the segments without what that supersedes.
type pass struct {
	Compaction
	log      *Log
	ctx      context.Context
	settings Settings
	limit    int64 // of a segment's size

	from, upTo int64 // what is new
	seeds      [2]maphash.Seed
	latest     map[[2]uint64]int64

	out    *writer
	inputs []segment // of out
	room   int64     // that may be written before the disk is looked at again
}

// Compact keeps of each key only the last record in the closed segments. It runs
// beside all else, one pass at a time.
func (l *Log) Compact(ctx context.Context, c Compaction) error {
	l.mu.Lock()
	segments, keys := slices.Clone(l.compactable(c.Now)), cmp.Or(l.cleaning.maxKeys, maxKeys)
	p := &pass{
		Compaction: c, log: l, ctx: ctx, settings: l.settings, limit: l.segmentLimit(), from: l.cleaning.upTo,
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, latest: map[[2]uint64]int64{},
	}
	l.mu.Unlock()
	if len(segments) == 0 || !p.settings.Compact {
		return nil
	}
	err := p.run(segments, keys)
	if p.out != nil {
		_ = p.out.release()
		_ = l.dir.remove(p.out.File) // or else a checkpoint does
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.cleaning.upTo = max(l.cleaning.upTo, p.upTo)
	case errors.Is(err, errReplaced), errors.Is(err, ErrClosed), ctx.Err() != nil:
		return nil
	default:
		l.cleaning.retryAt = c.Now + compactionRetry
	}
	return err
}

// hash is wide enough, and its seeds secret enough, for equal hashes to mean equal keys.
func (p *pass) hash(key []byte) [2]uint64 {
	return [2]uint64{maphash.Bytes(p.seeds[0], key), maphash.Bytes(p.seeds[1], key)}
}

func (p *pass) run(segments []segment, keys int) error {
	p.upTo = segments[len(segments)-1].End
	err := p.log.walk(p.from, p.upTo, anyTime, func(r *Record) bool {
		if len(p.latest) == keys || p.ctx.Err() != nil {
			p.upTo = r.Offset
			return false
		}
		if r.Key != nil {
			p.latest[p.hash(r.Key)] = r.Offset
		}
		return true
	})
	for i := 0; i < len(segments) && segments[i].Base < p.upTo && err == nil; i++ {
		err = p.copySegment(segments[i])
	}
	if err != nil {
		return err
	}
	return p.finishOutput()
}

// copySegment adds what stays of s to the output, so that small segments merge.
func (p *pass) copySegment(s segment) (err error) {
	metAt := s.Tombstones
	if s.End > p.from {
		metAt = p.Now
	}
	if p.out != nil && !p.mayMerge(&s, metAt) {
		if err := p.finishOutput(); err != nil {
			return err
		}
	}
	if p.out == nil {
		if p.out, err = p.log.dir.newSegment(building); err != nil {
			return err
		}
	}
	p.inputs = append(p.inputs, s)
	src, err := p.log.openSource(s)
	if err != nil {
		return err
	}
	defer src.close()
	// What a tombstone deletes went in the pass that met it.
	expired := s.End <= p.from && exceeds(p.Now-metAt, p.settings.TombstoneAge)
	keep := func(r *Record) bool {
		if r.Key == nil { // from before the stream was compacted
			return true
		}
		if r.Value == nil && expired || p.latest[p.hash(r.Key)] > r.Offset {
			return false
		}
		if r.Value == nil {
			p.out.Tombstones = max(metAt, 1)
		}
		return true
	}
	return src.scan(func(b Batch) error { return cmp.Or(p.ctx.Err(), p.copyBatch(b, keep), p.out.err) })
}

// mayMerge reports whether the output has room for s, and would not outlive its
// time by taking it: neither its tombstones nor, by much, its records.
func (p *pass) mayMerge(s *segment, metAt int64) bool {
	if p.settings.Delete && p.settings.MaxAge >= 0 {
		if period := max(p.settings.MaxAge/agePeriods, 1); s.newest()/period != p.inputs[0].newest()/period {
			return false
		}
	}
	return p.out.Size+s.Size <= p.limit && (p.out.Tombstones == 0 || p.out.Tombstones == metAt)
}

func (p *pass) copyBatch(b Batch, keep func(*Record) bool) error {
	records, err := b.Records()
	if err != nil {
		return err
	}
	var kept int64
	for r := new(Record); records.Next(r); {
		if keep(r) {
			kept++
		}
	}
	if records.Close(); kept == 0 {
		return nil
	}
	if kept < b.count() {
		if b, err = b.rewrite(keep); err != nil {
			return err
		}
		defer buffer.Bytes.Put(b)
	}
	if err := p.needRoom(len(b)); err != nil {
		return err
	}
	b.seal()
	p.out.add(b)
	return nil
}

// needRoom looks at the disk as the output grows, since that may stay far smaller
// than its input.
func (p *pass) needRoom(size int) error {
	if p.room -= int64(size); p.room >= 0 {
		return nil
	}
	free, err := p.log.dir.fs.Free()
	if p.room = min(free-p.Reserve-int64(size), scanSize); err == nil && p.room < 0 {
		return errNoRoom
	}
	return nil
}

// finishOutput puts the output in the place of its inputs. It is synced here, so
// that no checkpoint has to wait for it.
func (p *pass) finishOutput() error {
	out, inputs, dir := p.out, p.inputs, p.log.dir
	if p.out, p.inputs = nil, nil; out == nil {
		return nil
	}
	if out.closeSegment(inputs[len(inputs)-1].ClosedAt); out.err == nil && out.Size > 0 {
		out.err = out.file.Sync()
	}
	err := out.release()
	if err == nil {
		err = p.log.replace(inputs, out.segment)
	}
	if err != nil || out.Size == 0 {
		_ = dir.remove(out.File) // or else a checkpoint does
	} else {
		dir.unmark(out.File, building)
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		p.Freed(inputs[i].Size)
	}
	return err
}

func (l *Log) replace(inputs []segment, output segment) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := l.search(inputs[0].Base)
	if l.closed || at == len(l.segments) || l.segments[at].File != inputs[0].File {
		return errReplaced // retention took the first, and only that can take any
	}
	if l.segments = slices.Delete(l.segments, at, at+len(inputs)); output.Size > 0 {
		l.segments = slices.Insert(l.segments, at, output)
	}
	l.recount()
	return nil
}
