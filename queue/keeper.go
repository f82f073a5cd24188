package queue

import (
	"sync"
	"time"

	"github.com/warren/warren/internal/journal"
)

const (
	// A checkpoint is due when the journal has this many files, or when as much
	// has been paged or has become garbage. One that is large itself waits for
	// checkpointWorth times its size, and up to maxCheckpointFiles.
	checkpointFiles, maxCheckpointFiles = 8, 32
	checkpointWorth                     = 32
	// tidyInterval is how soon a checkpoint gives back smaller amounts of disk.
	tidyInterval = 5 * time.Second
	diskInterval = time.Second
	// breather keeps the keeper from spinning on what it cannot do.
	breather = 20 * time.Millisecond
)

// keeper is the one goroutine that writes segments and checkpoints. So a block's
// extent changes, and its data leaves memory, only by its hand.
type keeper struct {
	*Store
	kicks    chan struct{}
	requests chan chan<- snapshot
	stopped  chan struct{}
	done     chan struct{}

	working sync.Mutex // held while blocks may be paged out; take it before Store.applying

	compactor compactor

	passMu sync.Mutex    // guards passed
	passed chan struct{} // closed at the end of the present pass

	// Recovery, the keeper's goroutine and the last checkpoint use these, one after another.
	resumeAt       journal.Index // the journal goes on from no lower
	generation     uint64        // of the last checkpoint
	checkpointedTo journal.Index
	checkpointedAt time.Time
	paged          int64 // bytes, since the last checkpoint
	pagingFailed   bool
	ballast        int64 // the size of the file ballastName
}

func (k *keeper) init(s *Store) {
	k.Store, k.checkpointedAt, k.requests = s, time.Now(), make(chan chan<- snapshot)
	k.kicks, k.stopped, k.done, k.passed = make(chan struct{}, 1), make(chan struct{}), make(chan struct{}), make(chan struct{})
}

func (k *keeper) kick() {
	select {
	case k.kicks <- struct{}{}:
	default:
	}
}

func (k *keeper) stop() {
	close(k.stopped)
	<-k.done
}

func (k *keeper) run() {
	defer close(k.done)
	defer k.compactor.stop()
	ticker := time.NewTicker(diskInterval)
	defer ticker.Stop()
	for {
		select {
		case <-k.kicks:
			k.keepBallast(false)
		case taken := <-k.requests:
			taken <- k.snapshot()
		case <-ticker.C:
			k.keepBallast(true)
			k.tendStreams()
		case <-k.stopped:
			return
		}
		if k.Err() != nil {
			k.config.OnChange()
			return
		}
		if !k.pass() {
			time.Sleep(breather)
		}
	}
}

// pass does what is due, and reports whether that worked.
func (k *keeper) pass() bool {
	relieved, err := k.page()
	if k.pagingFailed = err != nil; err != nil {
		k.complain("cannot page messages to disk", err)
	}
	k.checkDisk()
	k.passMu.Lock()
	close(k.passed)
	k.passed = make(chan struct{})
	k.passMu.Unlock()

	if k.checkpointDue() {
		if _, err := k.checkpoint(false); err != nil {
			k.complain("cannot write a checkpoint", err)
			return false
		}
	} else if time.Since(k.checkpointedAt) > tidyInterval {
		if err := k.dropSpares(); err != nil {
			k.complain("cannot remove spare journal files", err)
		}
	}
	return relieved
}

// dropSpares gives back the journal's spare files, but on a full disk not those
// that acknowledgements will need.
func (k *keeper) dropSpares() error {
	if k.Alarms().Disk {
		return k.files.DropSpares(journalRoom)
	}
	return k.files.DropSpares(0)
}

func (k *keeper) checkpointDue() bool {
	if k.backups.Load() > 0 || k.catchingUp() { // during a backup it could give nothing back
		return false
	}
	size, garbage := k.files.Size(), k.garbage.Load()
	if max(size, garbage, k.paged/4) >= k.checkpointSize() {
		return true
	}
	interval := tidyInterval
	if k.Alarms().Disk {
		if interval = diskInterval / 2; size > k.config.FileSize {
			interval = 0 // acknowledgements need the old file's space
		}
	}
	reclaimable := garbage > 0 || (size > k.config.FileSize || k.segments.Len() > 0) && k.journal.Next() != k.checkpointedTo
	return reclaimable && time.Since(k.checkpointedAt) >= interval
}

func (s *Store) checkpointSize() int64 {
	return min(max(checkpointWorth*s.manifestSize.Load(), checkpointFiles*s.config.FileSize), maxCheckpointFiles*s.config.FileSize)
}

func (s *Store) noteGarbage(size int64) {
	if s.garbage.Add(size) >= s.checkpointSize() {
		s.keeper.kick()
	}
}

// noteResident is called under the lock of a queue whose memory has changed.
func (s *Store) noteResident(q *Queue, grown int64) {
	total := s.resident.Add(grown)
	if grown > 0 && q.resident > q.share() && !q.crowded {
		q.crowded = true
		s.mu.Lock()
		s.crowded = append(s.crowded, q)
		s.mu.Unlock()
		s.keeper.kick()
	} else if grown > 0 && total > s.config.Memory {
		s.keeper.kick()
	}
}

func (s *Store) overBudget() bool { return s.resident.Load() > s.config.Memory }

// keeperBehind reports whether a publisher has to wait for paging or a checkpoint.
// The arguments say whether its commit took a queue far past its share of memory, and
// whether it wrote to the journal.
func (s *Store) keeperBehind(pressed, logged bool) bool {
	return pressed || logged && s.backups.Load() == 0 && s.files.Size() > 2*s.checkpointSize() || s.resident.Load() > s.config.Memory+s.config.Memory/4
}

// throttle makes a publisher wait while the disk is far behind it. The wait
// needs nothing from any client to end.
func (s *Store) throttle(pressed, logged bool) {
	if logged {
		s.journal.Throttle()
	}
	if !s.keeperBehind(pressed, logged) {
		return
	}
	k := &s.keeper
	k.passMu.Lock()
	passed := k.passed
	k.passMu.Unlock()
	k.kick()
	select {
	case <-passed:
	case <-k.done:
	}
}
