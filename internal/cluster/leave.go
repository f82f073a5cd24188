package cluster

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Remains is the log of a stopped member. If that is damaged, it is what precedes the damage.
type Remains struct {
	// Of two members, the one with the higher term, or else the higher index, has
	// all that is confirmed on the other. These are of the last Raft entry.
	Term, Index uint64
	Damage      string
	// Journal is a single node's journal file of the machine's entries, whether or
	// not they are known to be committed.
	JournalName string
	Journal     []byte
}

// ReadRemains changes no file.
func ReadRemains(dir vfs.FS, fileSize int64) (r Remains, err error) {
	w, err := readWAL(dir, fileSize)
	if d, ok := errors.AsType[*damageError](err); ok && w != nil {
		r.Damage, w.failure = d.detail, nil
	} else if err != nil {
		return r, err
	}
	if w == nil {
		return r, errors.New("it is not that of a node in a cluster")
	}
	if w.Base.Index == 0 {
		return r, fmt.Errorf("the node %s was never filled, and has no data", w.Name)
	}
	entries, err := w.since(w.Base.Next, w.last())
	if err != nil {
		return r, w.failure
	}
	r.Term, r.Index = w.slot(w.last()).term, w.last()
	r.JournalName, r.Journal = journal.MakeFile(entries, w.Base.Next, fileSize)
	return r, nil
}

// Leave turns the directory of a stopped member into that of a single node, with
// all that the member has. If it is interrupted, the directory is
// either a single node's, or it can be run again.
func Leave(dir vfs.FS, fileSize int64, owns func(file string) bool) (damage string, err error) {
	if s, _ := loadState(vfs.Under(dir, filePrefix)); s != nil {
		if err := s.finishInstall(dir, owns); err != nil {
			return "", err
		}
	}
	remains, err := ReadRemains(dir, fileSize)
	if err != nil {
		return "", err
	}
	if err := removeFiles(dir, journal.IsFile); err != nil {
		return "", err
	}
	if err := writeDurably(dir, remains.JournalName, remains.Journal); err != nil {
		return "", err
	}
	if err := writeDurably(dir, filePrefix+leftName, nil); err != nil {
		return "", err
	}
	return remains.Damage, forget(dir, func(string) bool { return false })
}
