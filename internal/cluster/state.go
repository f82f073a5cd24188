package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/statefile"
	"github.com/warren/warren/internal/vfs"
)

// A member's files all start with filePrefix: a journal, and these.
const (
	filePrefix  = "raft-"
	stateName   = "state"      // a [state], as package statefile encodes it
	copyName    = "state-copy" // of that, for [Leave]
	damagedName = "damaged"    // says why the member is over
	leftName    = "left"       // says that the others are leftovers, in a single node's directory
	stagePrefix = "incoming-"  // and an id: the files of a refill
)

var le = binary.LittleEndian

// IsMember reports whether a directory with these files is that of a cluster's node.
func IsMember(files []string) bool {
	return !slices.Contains(files, filePrefix+leftName) && slices.ContainsFunc(files, func(name string) bool {
		return name == filePrefix+stateName || name == filePrefix+copyName || name == filePrefix+damagedName
	})
}

// state is all of a member that the journal from From on does not say.
type state struct {
	Cluster, ID uint64
	Name        string
	From, Next  journal.Index // of the member's own journal; all below Next was synced
	Hard        hardState
	Base        position // the entry before the first that is kept
	Applied     uint64   // the Raft index at which Membership holds
	Membership  membership
	// Install lists the files of a refill, which replace the machine's.
	Stage   string   `cbor:",omitempty"`
	Install []string `cbor:",omitempty"`
}

type hardState struct{ Term, Vote, Commit uint64 }

// merge keeps the later of each.
func (h *hardState) merge(other hardState) {
	if other.Term > h.Term || other.Term == h.Term && other.Vote != 0 {
		h.Term, h.Vote = other.Term, other.Vote
	}
	h.Commit = max(h.Commit, other.Commit)
}

// position is a Raft entry, and the index of the machine's entry that follows it.
type position struct {
	Index, Term uint64
	Next        journal.Index
}

// damageError means that a member may have lost what it has acknowledged.
type damageError struct{ detail string }

func (e *damageError) Error() string { return e.detail }

func damagef(format string, args ...any) error { return &damageError{fmt.Sprintf(format, args...)} }

func damageAt(d vfs.Damage) error { return damagef("%s at byte %d: %s", d.File, d.Offset, d.Detail) }

func writeDurably(dir vfs.FS, name string, data []byte) error {
	if err := vfs.WriteFile(dir, name, data); err != nil {
		return err
	}
	return dir.SyncDir()
}

func (s *state) save(own vfs.FS) error {
	data, err := statefile.Encode(s)
	if err != nil {
		return err
	}
	if err := writeDurably(own, stateName, data); err != nil {
		return err
	}
	return writeDurably(own, copyName, data)
}

// loadState returns nil if there is none. With a [damageError] it returns the copy, if that is intact.
func loadState(own vfs.FS) (*state, error) {
	s, err := readState(own, stateName)
	if _, damaged := errors.AsType[*damageError](err); damaged || s == nil && err == nil {
		if s, _ = readState(own, copyName); s != nil && err == nil {
			err = damagef("%s is missing", filePrefix+stateName)
		}
	}
	return s, err
}

func readState(own vfs.FS, name string) (*state, error) {
	data, err := vfs.ReadFile(own, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s, err := statefile.Decode[state](data)
	if errors.Is(err, statefile.ErrChecksum) {
		return nil, damagef("%s: %v", filePrefix+name, err)
	}
	return s, err
}

// create makes a directory with no member's files that of a member.
func (s *state) create(dir vfs.FS, fileSize int64) error {
	own := vfs.Under(dir, filePrefix)
	j := journal.New(own, fileSize, func() {})
	if err := j.Start(1); err != nil {
		return err
	}
	if err := j.Close(); err != nil {
		return err
	}
	s.From, s.Next = 1, 1
	return s.save(own)
}

// finishInstall puts the files of a refill in place, unless they all are. The
// machine does not open in between, so a crash at any point is mended by a rerun.
func (s *state) finishInstall(dir vfs.FS, owns func(string) bool) error {
	stage := filePrefix + s.Stage
	staged, err := vfs.Under(dir, stage).List()
	if err == nil && s.Stage != "" && len(staged) > 0 {
		err = removeFiles(dir, func(name string) bool { return owns(name) && !slices.Contains(s.Install, name) })
		for i := 0; i < len(staged) && err == nil; i++ {
			err = dir.Rename(stage+staged[i], staged[i])
		}
	}
	if err != nil {
		return err
	}
	s.Stage, s.Install = "", nil
	return removeFiles(dir, func(name string) bool { return strings.HasPrefix(name, filePrefix+stagePrefix) })
}

// removeFiles returns once the removals, and all earlier changes of names, are durable.
func removeFiles(dir vfs.FS, chosen func(name string) bool) error {
	names, err := dir.List()
	for _, name := range names {
		if chosen(name) && err == nil {
			err = dir.Remove(name)
		}
	}
	if err != nil {
		return err
	}
	return dir.SyncDir()
}

// forget removes a member's files and those that also chooses. The marks that say
// not to trust the rest go last.
func forget(dir vfs.FS, also func(name string) bool) error {
	marks := []string{filePrefix + damagedName, filePrefix + leftName}
	err := removeFiles(dir, func(name string) bool {
		return !slices.Contains(marks, name) && (strings.HasPrefix(name, filePrefix) || also(name))
	})
	for i := 0; i < len(marks) && err == nil; i++ {
		err = removeFiles(dir, func(name string) bool { return name == marks[i] })
	}
	return err
}
