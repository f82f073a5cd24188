package cluster

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Entries returns, from the directory of a stopped member, the machine's entries that
// follow its base, whether or not they are known to be committed, and the first of
// them. If the member is damaged, they are what precedes that, and damage says what it is.
func Entries(dir vfs.FS, fileSize int64) (entries journal.Group, first journal.Index, damage string, err error) {
	w, err := readWAL(dir, fileSize)
	if d, ok := errors.AsType[*damageError](err); ok && w != nil {
		damage, w.failure = d.detail, nil
	} else if err != nil {
		return nil, 0, "", err
	}
	if w == nil {
		return nil, 0, "", errors.New("it is not that of a node in a cluster")
	}
	if w.Base.Index == 0 {
		return nil, 0, "", fmt.Errorf("the node %s was never filled, and has no data", w.Name)
	}
	if entries, err = w.since(w.Base.Next, w.last()); err != nil {
		err = w.failure
	}
	return entries, w.Base.Next, damage, err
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
	entries, first, damage, err := Entries(dir, fileSize)
	if err != nil {
		return "", err
	}
	if err := removeFiles(dir, journal.IsFile); err != nil {
		return "", err
	}
	name, content := journal.MakeFile(entries, first, fileSize)
	if err := writeDurably(dir, name, content); err != nil {
		return "", err
	}
	if err := writeDurably(dir, filePrefix+leftName, nil); err != nil {
		return "", err
	}
	return damage, forget(dir, func(string) bool { return false })
}
