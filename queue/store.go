package queue

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue/stream"
)

// DefaultFileSize is the default of [Config.FileSize].
const DefaultFileSize = 16 << 20

// Config configures a [Store]. All but FS have defaults.
type Config struct {
	FS     vfs.FS
	Logger *slog.Logger
	// QueueMemory is how many bytes of messages one queue keeps in memory, and
	// Memory how many all do. Beyond either, they page to disk.
	QueueMemory int64
	Memory      int64
	// DiskReserve is the free space below which publishers are blocked.
	DiskReserve int64
	// FileSize is that of journal files and segments. It is fixed for the life
	// of a directory, and smaller only in tests.
	FileSize int64
	// OnChange is called when [Store.Alarms] or [Store.Err] may have changed.
	OnChange func()
	// Replica is set on a node of a cluster, and stands in for the journal's files.
	Replica Replica
}

func (c *Config) setDefaults() {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.QueueMemory = cmp.Or(c.QueueMemory, 8<<20)
	c.Memory = cmp.Or(c.Memory, 256<<20)
	c.DiskReserve = cmp.Or(c.DiskReserve, 128<<20)
	c.FileSize = cmp.Or(c.FileSize, DefaultFileSize)
	if c.OnChange == nil {
		c.OnChange = func() {}
	}
}

// Definitions are the state above the queues, which the store keeps as bytes.
type Definitions interface {
	// Apply is given, during recovery, a snapshot and then each later change.
	Apply(change []byte) error
	// Snapshot returns a change that makes the present state from nothing. It
	// calls cut at an instant when that is the state, and no change is under way.
	Snapshot(cut func()) ([]byte, error)
}

// Store holds the queues of a node, and the files behind them.
type Store struct {
	config      Config
	journal     *journal.Log
	files       logFiles
	own         *journal.Journal // both of those, unless the store is a replica
	segments    *segment.Set
	streamFiles *stream.Dir
	definitions Definitions

	lastID       atomic.Uint64
	defined      atomic.Uint64 // the journal index of the latest change to definitions
	resident     atomic.Int64
	garbage      atomic.Int64 // bytes of segments that have died since the last checkpoint
	manifestSize atomic.Int64 // of the last checkpoint
	backups      atomic.Int32 // in progress
	alarms       atomic.Uint32
	diskFree     atomic.Int64

	workers sync.WaitGroup
	keeper  keeper
	origins origins

	// applying is held while a follower applies an entry, so that a checkpoint
	// sees whole ones. Take it before the locks of definitions and queues.
	applying    sync.Mutex
	replayer    replayer
	halfApplied atomic.Bool

	// mu guards the fields below. It is a leaf.
	mu           sync.Mutex
	queues       map[ID]*Queue
	streams      map[ID]*Queue // those of them that are
	crowded      []*Queue
	running      bool
	damage       []vfs.Damage
	complainedAt time.Time
}

// NewStore returns a store that is to be recovered, then started.
func NewStore(config Config) *Store {
	config.setDefaults()
	s := &Store{config: config, queues: map[ID]*Queue{}, streams: map[ID]*Queue{}}
	s.keeper.init(s)
	s.replayer = replayer{Store: s, from: map[ID]journal.Index{}}
	if config.Replica != nil {
		s.journal, s.files = config.Replica.Log(), config.Replica
	} else {
		s.own = journal.New(config.FS, config.FileSize, s.keeper.kick)
		s.journal, s.files = s.own.Log, s.own
	}
	s.streamFiles = stream.NewDir(config.FS, s.journal, s.streamDamaged)
	return s
}

// NewID returns an id that no queue has had.
func (s *Store) NewID() ID { return ID(s.lastID.Add(1)) }

// Queue returns the queue with that id, making it if need be.
func (s *Store) Queue(id ID, durable bool) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[id]
	if q == nil {
		q = &Queue{store: s, id: id, durable: durable, running: s.running}
		s.queues[id] = q
		if !s.running {
			s.lastID.Store(max(s.lastID.Load(), uint64(id)))
		}
	}
	return q
}

func byID(a, b *Queue) int { return cmp.Compare(a.id, b.id) }

func (s *Store) allQueues() []*Queue {
	s.mu.Lock()
	queues := slices.AppendSeq(make([]*Queue, 0, len(s.queues)), maps.Values(s.queues))
	s.mu.Unlock()
	slices.SortFunc(queues, byID)
	return queues
}

// Define logs a change to definitions, unless it is nil, and in the same entry
// deletes queues. If one of them fails the guard, it does neither. It returns how
// many messages were ready in them. The change is safe at [Store.Defined].
func (s *Store) Define(change []byte, drop []*Queue, guard Guard) (ready int64, err error) {
	slices.SortFunc(drop, byID)
	for _, q := range drop {
		q.mu.Lock()
		defer q.unlock()
		if err := q.check(guard); err != nil {
			return 0, err
		}
	}
	var records []byte
	for _, q := range drop {
		if q.durable {
			records = record{op: opDrop}.appendTo(record{op: opQueue, n: uint64(q.id)}.appendTo(records))
		}
	}
	if change != nil {
		records = record{op: opDefine}.appendTo(records)
	}
	if records != nil {
		s.defined.Store(uint64(s.journal.Append(le.AppendUint32(nil, uint32(len(records))), records, change)))
	}
	for _, q := range drop {
		ready += q.ready + q.records()
		s.forget(q)
	}
	return ready, nil
}

func (s *Store) forget(q *Queue) {
	q.destroy()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues, q.id)
	delete(s.streams, q.id)
}

// Defined returns the entry at which all changes to definitions so far are safe.
func (s *Store) Defined() journal.Index { return journal.Index(s.defined.Load()) }

// Fence returns an entry by which all that the caller has seen of definitions is
// safe. In a cluster it also shows that this node still leads.
func (s *Store) Fence() journal.Index {
	if s.Replicated() {
		return s.journal.Append()
	}
	return s.Defined()
}

// Journal returns the journal, in which to wait for a [Receipt].
func (s *Store) Journal() *journal.Log { return s.journal }

// Err returns the fault that has stopped the store from writing, or nil.
func (s *Store) Err() error {
	if err := s.journal.Err(); err != nil && !errors.Is(err, journal.ErrClosed) {
		return err
	}
	return s.streamFiles.Err()
}

// Start ends recovery or following: the journal opens, and timers and consumers run.
func (s *Store) Start() error {
	if s.Replicated() {
		return s.lead()
	}
	s.keeper.checkDisk()
	if err := s.own.Start(s.keeper.resumeAt); err != nil {
		return err
	}
	s.setRunning(true)
	go s.keeper.run()
	return nil
}

func (s *Store) setRunning(running bool) {
	s.mu.Lock()
	s.running = running
	s.mu.Unlock()
	for _, q := range s.allQueues() {
		q.mu.Lock()
		if q.running = running; running {
			q.advance()
		} else {
			q.stopTimer()
		}
		q.unlock()
	}
}

// Close stops a store that is no longer in use. Its last checkpoint leaves
// nothing to replay, and says exactly what has been delivered. A replica writes
// none: a leader may have applied what will never be committed.
func (s *Store) Close() error {
	s.setRunning(false)
	s.workers.Wait()
	if s.keeper.stop(); s.Replicated() {
		return nil
	}
	if err := s.journal.Close(); err != nil {
		return err
	}
	if _, err := s.keeper.checkpoint(true); err != nil {
		s.config.Logger.Warn("no checkpoint at shutdown; the next start replays the journal", "error", err)
	}
	return nil
}

// Usage is what the store takes of the machine.
type Usage struct {
	Memory      int64 // of messages
	DiskFree    int64
	DiskReserve int64
}

// Usage returns the present usage.
func (s *Store) Usage() Usage {
	return Usage{s.resident.Load(), s.diskFree.Load(), s.config.DiskReserve}
}

// maxDamage bounds the list of damage. The log has all of it.
const maxDamage = 100

// Damage returns the damage that has been found since the start.
func (s *Store) Damage() []vfs.Damage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.damage)
}

func (s *Store) noteDamage(d vfs.Damage) {
	if s.Replicated() { // before anything is given up for lost that the others have
		s.config.Replica.Damaged(d)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.damage, d) {
		return
	}
	s.config.Logger.Error("damaged data; what is intact stays available", "file", d.File, "offset", d.Offset, "detail", d.Detail)
	if len(s.damage) < maxDamage {
		s.damage = append(s.damage, d)
	}
}

func (s *Store) noteDamagedExtent(e extent, messages int) {
	s.segments.MarkDamaged(e.Segment)
	s.noteDamage(vfs.Damage{File: e.Segment.String(), Offset: e.Offset, Detail: fmt.Sprintf("%d messages are damaged or missing", messages)})
}

// complain logs a fault that is being retried, at most every few seconds.
func (s *Store) complain(what string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.complainedAt) > 5*time.Second {
		s.complainedAt = time.Now()
		s.config.Logger.Error(what, "error", err)
	}
}
