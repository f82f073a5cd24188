package queue

import (
	"errors"
	"slices"
	"strings"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue/stream"
)

// On a node of a cluster the store is a replica. While the node follows, that is
// a recovery without end, with the keeper at work. If the node is elected, the
// store starts and behaves as on a single node, except that it logs every
// message. It never follows again, since it runs ahead of what is committed.

// logFiles are where a log's entries stay until a checkpoint covers them.
type logFiles interface {
	// Size returns about how many bytes a restart would replay.
	Size() int64
	// Retire gives up entries below from.
	Retire(from journal.Index) error
	// DropSpares gives back the disk that retired files hold, but for keep of them.
	DropSpares(keep int) error
}

// Replica is a cluster's log, as one store sees it.
type Replica interface {
	logFiles
	// Log returns a log that runs once the node leads.
	Log() *journal.Log
	// Since returns the committed entries from an index on, and maybe a few before.
	Since(from journal.Index) (journal.Group, error)
	// Damaged takes the node out of service, so that nothing that the store logs
	// from now on takes effect. It may be called under a queue's lock.
	Damaged(vfs.Damage)
}

var errCatchingUp = errors.New("the node has yet to catch up with its own checkpoint")

// IsState reports whether a file is a checkpoint, or of the kinds that one lists.
func IsState(name string) bool {
	return slices.Contains(checkpointNames[:], name) || strings.HasPrefix(name, "segment-") || strings.HasPrefix(name, stream.FilePrefix)
}

// Replicated reports whether the store is a replica.
func (s *Store) Replicated() bool { return s.config.Replica != nil }

func (s *Store) follow(from journal.Index) {
	s.journal.SkipTo(from)
	s.keeper.checkDisk()
	go s.keeper.run()
}

// catchingUp reports whether the state is not that of any place in the log: some
// queues, as restored, are ahead of it, or an entry has failed.
func (k *keeper) catchingUp() bool { return k.journal.Next() < k.resumeAt || k.halfApplied.Load() }

// Apply has a follower apply the next committed entry. It waits if paging is far behind.
func (s *Store) Apply(index journal.Index, payload []byte) (err error) {
	s.applying.Lock()
	if s.journal.SkipTo(index + 1); len(payload) > 0 {
		if err = s.replayer.apply(index, payload); err != nil {
			s.halfApplied.Store(true)
		}
	}
	s.applying.Unlock()
	s.throttle(false, false)
	return err
}

func (s *Store) lead() error {
	if s.keeper.catchingUp() {
		return errCatchingUp
	}
	// The keeper must not page out the sizes that are being read to be counted.
	s.keeper.working.Lock()
	defer s.keeper.working.Unlock()
	if err := s.endReplay(); err != nil {
		return err
	}
	s.setRunning(true)
	return nil
}
