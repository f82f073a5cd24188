package cluster

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"sort"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Each entry of a member's journal is one write of Raft's. Integers are little-endian:
//
//	term (8), vote (8), commit index (8), and for each Raft entry:
//	term (8), index (8), type (1), length (4), data
//
// A Raft entry replaces all earlier ones from its index on.
const hardSize, entryHeaderSize = 24, 21

// cachedFiles is how many files' worth of the latest entries stay in memory, and
// how many older files do while someone reads through them.
const cachedFiles = 2

// wal is a member's Raft log, and [raft.Storage]. Its user locks it.
type wal struct {
	state
	dir      vfs.FS // the member's own files
	journal  *journal.Journal
	fileSize int64
	changed  signal // the journal has synced or failed

	slots     []slot // from Base.Index+1 on
	evicted   int    // slots before this one hold no entry
	cached    int64
	readFiles []map[journal.Index][]byte
	failure   error // of a read
}

type slot struct {
	term  uint64
	next  journal.Index // as in [position]
	at    journal.Index // in the member's journal
	end   int64         // the sizes of the slots so far, from an arbitrary start
	size  int64
	entry *pb.Entry
}

// readWAL returns nil for a directory that is no member's. With a [damageError] it
// returns what is intact, if anything. It changes no file.
func readWAL(dir vfs.FS, fileSize int64) (*wal, error) {
	if _, err := vfs.ReadFile(dir, filePrefix+leftName); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	w := &wal{dir: vfs.Under(dir, filePrefix), fileSize: fileSize, changed: newSignal()}
	w.journal = journal.New(w.dir, fileSize, w.changed.Wake)
	saved, unsound := loadState(w.dir)
	if saved == nil && unsound != nil {
		return nil, unsound
	}
	if w.From = 1; saved != nil {
		w.state = *saved
	}
	if err := w.journal.Replay(w.From, w); err != nil {
		return nil, err
	}
	if saved == nil && w.journal.Next() == 1 {
		w.failure = nil // it has promised nothing, and [forget] may have left the marker of its empty journal
	}
	w.fail(unsound)
	if why, err := vfs.ReadFile(w.dir, damagedName); !errors.Is(err, fs.ErrNotExist) {
		w.fail(damagef("%s", why))
	}
	if saved == nil {
		if w.journal.Next() > 1 {
			w.fail(damagef("%s is missing", filePrefix+stateName))
		}
		return nil, w.failure
	}
	if len(w.journal.Files()) == 0 || w.journal.Next() < w.Next || w.Hard.Commit > w.last() {
		w.fail(damagef("the end of %sjournal is missing", filePrefix))
	}
	return w, w.failure
}

// openWAL returns nil for a directory that is no member's, or a damaged one's.
func openWAL(dir vfs.FS, fileSize int64, owns func(string) bool) (*wal, error) {
	w, err := readWAL(dir, fileSize)
	if damage, ok := errors.AsType[*damageError](err); ok {
		if err := markDamaged(dir, damage); err != nil {
			return nil, err
		}
	}
	if w == nil || err != nil {
		return nil, err
	}
	return w, w.finishInstall(dir, owns)
}

func markDamaged(dir vfs.FS, damage *damageError) error {
	return writeDurably(dir, filePrefix+damagedName, []byte(damage.detail))
}

func (w *wal) fail(err error) {
	if w.failure == nil {
		w.failure = err
	}
}

// Apply is part of [journal.Replayer].
func (w *wal) Apply(at journal.Index, payload []byte) error {
	if w.failure != nil {
		return nil
	}
	hard, entries := parseWrite(bytes.Clone(payload))
	w.Hard.merge(hard)
	for _, e := range entries {
		if e.GetIndex() > w.last()+1 {
			w.fail(damagef("Raft entries %d to %d are missing", w.last()+1, e.GetIndex()-1))
		} else if e.GetIndex() > w.Base.Index {
			w.place(e, at)
		}
	}
	w.evict(w.Hard.Commit)
	return nil
}

// Damaged is part of [journal.Replayer].
func (w *wal) Damaged(d vfs.Damage) {
	d.File = filePrefix + d.File
	w.fail(damageAt(d))
}

// Torn is part of [journal.Replayer]. Raft had not been told that it was written.
func (w *wal) Torn(string, []byte) {}

func parseWrite(b []byte) (hard hardState, entries []*pb.Entry) {
	hard = hardState{le.Uint64(b), le.Uint64(b[8:]), le.Uint64(b[16:])}
	for b = b[hardSize:]; len(b) > 0; {
		end := entryHeaderSize + int(le.Uint32(b[17:]))
		entries = append(entries, &pb.Entry{Term: new(le.Uint64(b)), Index: new(le.Uint64(b[8:])), Type: pb.EntryType(b[16]).Enum(), Data: b[entryHeaderSize:end]})
		b = b[end:]
	}
	return hard, entries
}

// write carries out a MsgStorageAppend, and returns the entry of the journal that
// its responses wait for.
func (w *wal) write(m *pb.Message) journal.Index {
	before := w.Hard
	w.Hard.merge(hardState{m.GetTerm(), m.GetVote(), m.GetCommit()})
	// A commit index by itself can be learnt again, and is not worth a sync, as in [raft.MustSync].
	if len(m.Entries) == 0 && w.Hard.Term == before.Term && w.Hard.Vote == before.Vote {
		return w.journal.Next() - 1
	}
	return w.append(m.Entries)
}

// append logs the hard state, and entries if there are any.
func (w *wal) append(entries []*pb.Entry) journal.Index {
	parts := [][]byte{le.AppendUint64(le.AppendUint64(le.AppendUint64(nil, w.Hard.Term), w.Hard.Vote), w.Hard.Commit)}
	for _, e := range entries {
		header := le.AppendUint64(le.AppendUint64(make([]byte, 0, entryHeaderSize), e.GetTerm()), e.GetIndex())
		parts = append(parts, le.AppendUint32(append(header, byte(e.GetType())), uint32(len(e.Data))), e.Data)
	}
	at := w.journal.Append(parts...)
	for _, e := range entries {
		w.place(e, at)
	}
	return at
}

func (w *wal) place(e *pb.Entry, at journal.Index) {
	kept := int(e.GetIndex() - w.Base.Index - 1)
	for _, s := range w.slots[max(kept, w.evicted):] {
		w.cached -= s.size
	}
	w.slots, w.evicted = slices.Delete(w.slots, kept, len(w.slots)), min(w.evicted, kept)
	previous := w.slot(e.GetIndex() - 1)
	s := slot{term: e.GetTerm(), next: previous.next, at: at, size: int64(entryHeaderSize + len(e.Data)), entry: e}
	if s.end = previous.end + s.size; len(entriesOf(e)) > 0 {
		s.next = entriesOf(e).End()
	}
	w.slots, w.cached = append(w.slots, s), w.cached+s.size
}

// entriesOf returns the machine's entries in a Raft entry.
func entriesOf(e *pb.Entry) journal.Group {
	if e.GetType() != pb.EntryNormal {
		return nil
	}
	return e.Data
}

// evict forgets the oldest entries, up to one that is known to be on disk.
func (w *wal) evict(upTo uint64) {
	for ; w.cached > cachedFiles*w.fileSize && w.Base.Index+uint64(w.evicted) < min(upTo, w.last()); w.evicted++ {
		w.cached -= w.slots[w.evicted].size
		w.slots[w.evicted].entry = nil
	}
}

func (w *wal) last() uint64 { return w.Base.Index + uint64(len(w.slots)) }

// slot takes an index from Base.Index to the last.
func (w *wal) slot(index uint64) slot {
	if index > w.Base.Index {
		return w.slots[index-w.Base.Index-1]
	}
	base := slot{term: w.Base.Term, next: w.Base.Next}
	if len(w.slots) > 0 {
		base.end = w.slots[0].end - w.slots[0].size
	}
	return base
}

func (w *wal) position(index uint64) position {
	return position{index, w.slot(index).term, w.slot(index).next}
}

// before returns the last Raft entry, no later than limit, that holds none of the
// machine's entries from an index on.
func (w *wal) before(from journal.Index, limit uint64) uint64 {
	return min(limit, w.Base.Index+uint64(sort.Search(len(w.slots), func(i int) bool { return w.slots[i].next > from })))
}

// bytesAfter returns the size of the entries after one, up to another.
func (w *wal) bytesAfter(index, upTo uint64) int64 {
	return max(0, w.slot(upTo).end-w.slot(min(index, upTo)).end)
}

// cut drops the slots up to an index that has been applied, and returns the state
// to save before the journal is retired to its From.
func (w *wal) cut(index uint64) state {
	n := int(index - w.Base.Index)
	for _, s := range w.slots[min(w.evicted, n):n] {
		w.cached -= s.size
	}
	w.Base = w.position(index)
	w.slots, w.evicted = slices.Clone(w.slots[n:]), max(w.evicted-n, 0)
	if w.From, w.Next = w.journal.Next(), w.journal.Next(); len(w.slots) > 0 {
		w.From = w.slots[0].at
	}
	return w.state
}

func (w *wal) entry(index uint64) *pb.Entry {
	s := w.slot(index)
	if s.entry != nil {
		return s.entry
	}
	file := slices.IndexFunc(w.readFiles, func(payloads map[journal.Index][]byte) bool { return payloads[s.at] != nil })
	if file < 0 {
		payloads, err := w.journal.ReadFile(s.at)
		if err == nil && payloads[s.at] == nil || errors.Is(err, fs.ErrNotExist) {
			err = damagef("entry %d of %sjournal is damaged or missing", s.at, filePrefix)
		}
		if err != nil {
			w.fail(err)
			return nil
		}
		file, w.readFiles = 0, slices.Insert(w.readFiles[:min(len(w.readFiles), cachedFiles)], 0, payloads)
	}
	_, entries := parseWrite(w.readFiles[file][s.at])
	return entries[index-entries[0].GetIndex()]
}

// Entries is part of [raft.Storage]. If a read fails, so does the member.
func (w *wal) Entries(lo, hi, maxSize uint64) (entries []*pb.Entry, err error) {
	if lo <= w.Base.Index {
		return nil, raft.ErrCompacted
	}
	for index, size := lo, uint64(0); index < hi; index++ {
		if size += uint64(w.slot(index).size); size > maxSize && index > lo {
			break
		}
		e := w.entry(index)
		if e == nil {
			return nil, raft.ErrCompacted
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Term is part of [raft.Storage].
func (w *wal) Term(index uint64) (uint64, error) {
	switch {
	case index < w.Base.Index:
		return 0, raft.ErrCompacted
	case index > w.last():
		return 0, raft.ErrUnavailable
	}
	return w.slot(index).term, nil
}

// InitialState is part of [raft.Storage].
func (w *wal) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(w.Hard.Term), Vote: new(w.Hard.Vote), Commit: new(w.Hard.Commit)}, w.Membership.confState(), nil
}

// FirstIndex is part of [raft.Storage].
func (w *wal) FirstIndex() (uint64, error) { return w.Base.Index + 1, nil }

// LastIndex is part of [raft.Storage].
func (w *wal) LastIndex() (uint64, error) { return w.last(), nil }

// Snapshot is part of [raft.Storage]. It only stands for the one that is taken when
// Raft asks to send it.
func (w *wal) Snapshot() (*pb.Snapshot, error) {
	return snapshotAt(w.position(w.Applied), &w.Membership), nil
}

func snapshotAt(p position, members *membership) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(p.Index), Term: new(p.Term), ConfState: members.confState()}}
}
