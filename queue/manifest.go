package queue

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/statefile"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue/stream"
)

// A checkpoint is kept twice, since all else hangs on it.
var checkpointNames = [...]string{"checkpoint-a", "checkpoint-b"}

// manifest is what a checkpoint's file holds, as package statefile encodes it.
type manifest struct {
	Generation  uint64
	From        journal.Index // replay starts here
	Next        journal.Index // all below was synced
	Final       bool          // the journal had ended
	LastQueue   ID
	LastSegment segment.ID
	Definitions []byte
	Queues      []*queueState
	Origins     []Origin `cbor:",omitempty"`

	Streams        []*streamState `cbor:",omitempty"`
	LastStreamFile stream.FileID  `cbor:",omitempty"`
	streamFiles    stream.Listing
}

// queueState is a queue at its own instant, which is after manifest.From.
type queueState struct {
	_      struct{} `cbor:",toarray"`
	ID     ID
	From   journal.Index // its records below are included
	Lanes  []laneState
	Blocks []*blockState
	Dying  graves
}

type laneState struct {
	_          struct{} `cbor:",toarray"`
	Next, Mark Seq
}

type blockState struct {
	_        struct{} `cbor:",toarray"`
	First    Seq
	Count    int
	Live     []uint64 // a bitset; nil if all are
	Bytes    int64    // of their bodies; -1 if only the index can tell
	Since    int64
	Earliest int64
	Returns  []returned
	Extent   extent

	job *writeJob // that will give it its extent
}

// save makes m the checkpoint, and returns the content of its files.
func (k *keeper) save(m *manifest) ([]byte, error) {
	if k.halfApplied.Load() {
		return nil, errCatchingUp
	}
	data, err := statefile.Encode(m)
	if err != nil {
		return nil, err
	}
	if err := k.config.FS.SyncDir(); err != nil { // for the names of the segments
		return nil, err
	}
	for _, name := range checkpointNames {
		if err := vfs.WriteFile(k.config.FS, name, data); err != nil {
			return nil, err
		}
	}
	return data, k.config.FS.SyncDir()
}

// loadManifest returns the latest checkpoint that is intact.
func (s *Store) loadManifest() (*manifest, error) {
	var (
		latest *manifest
		known  []byte
	)
	for _, name := range checkpointNames {
		data, err := vfs.ReadFile(s.config.FS, name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && known != nil && bytes.Equal(data, known) {
			continue
		}
		var m *manifest
		if err == nil {
			m, err = statefile.Decode[manifest](data)
		} else if !errors.Is(err, syscall.EIO) { // a bad sector is what the other copy is for
			return nil, err
		}
		if err != nil {
			s.noteDamage(vfs.Damage{File: name, Detail: err.Error()})
		} else if latest == nil || m.Generation > latest.Generation {
			latest, known = m, data
		}
	}
	if latest != nil {
		return latest, nil
	}
	// Without a checkpoint, only a journal that is whole says what the segments are.
	names, err := s.config.FS.List()
	if err != nil {
		return nil, err
	}
	used := slices.ContainsFunc(names, IsState) || slices.ContainsFunc(names, journal.IsFile)
	if used && !slices.ContainsFunc(names, journal.IsFirstFile) {
		s.noteDamage(vfs.Damage{File: checkpointNames[0], Detail: "neither copy is there and intact"})
		return nil, fmt.Errorf("both %s and %s are damaged or missing, so nothing was changed: restore the directory from a backup",
			checkpointNames[0], checkpointNames[1])
	}
	return &manifest{From: 1}, nil
}
