package queue

import (
	"archive/tar"
	"bytes"
	"io"
	"math"
	"strings"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue/stream"
)

// Backup writes a tar archive of a directory that starts as it is, and has all
// that was confirmed before the call. The store goes on meanwhile, but gives
// back no disk until the archive is written.
func (s *Store) Backup(w io.Writer) error {
	return s.archive(w, func(from journal.Index) (string, []byte, error) {
		if !s.Replicated() {
			return "", nil, nil // the snapshot lists the journal's files
		}
		entries, err := s.config.Replica.Since(from)
		name, content := journal.MakeFile(entries, from, s.config.FileSize)
		return name, content, err
	})
}

// Refill is [Store.Backup] for a node that will be sent the entries, from the one
// that it returns on.
func (s *Store) Refill(w io.Writer) (from journal.Index, err error) {
	err = s.archive(w, func(index journal.Index) (string, []byte, error) {
		from = index
		_, err := s.Verify() // or damage that nothing has read yet would replace a sound copy
		return "", nil, err
	})
	return from, err
}

// archive writes a new checkpoint with its files, and one more that extra may name.
func (s *Store) archive(w io.Writer, extra func(from journal.Index) (string, []byte, error)) error {
	s.backups.Add(1)
	defer s.backups.Add(-1)
	taken := make(chan snapshot, 1)
	select {
	case s.keeper.requests <- taken:
	case <-s.keeper.done:
		return journal.ErrClosed
	}
	snap := <-taken
	if snap.err != nil {
		return snap.err
	}
	contents := map[string][]byte{FormatName: formatContent(), checkpointNames[0]: snap.manifest, checkpointNames[1]: snap.manifest}
	if name, content, err := extra(snap.from); err != nil {
		return err
	} else if name != "" {
		contents[name] = content
	}
	archive := tar.NewWriter(w)
	for name, content := range contents {
		if err := addFile(archive, name, int64(len(content)), bytes.NewReader(content)); err != nil {
			return err
		}
	}
	for name, settled := range snap.files {
		if err := copyFile(archive, s.config.FS, name, settled); err != nil {
			return err
		}
	}
	return archive.Close()
}

// snapshot is a checkpoint with the files that it needs.
type snapshot struct {
	manifest []byte
	from     journal.Index
	files    map[string]int64 // how much of each will not change any more
	err      error
}

func (k *keeper) snapshot() snapshot {
	if k.catchingUp() {
		return snapshot{err: errCatchingUp}
	}
	saved, err := k.checkpoint(false)
	files := map[string]int64{}
	if k.own != nil {
		files = k.own.Files()
	}
	for id := range saved.segments {
		files[id.String()] = math.MaxInt64
	}
	for id, size := range saved.streamFiles {
		files[id.String()] = size
	}
	return snapshot{saved.manifest, saved.from, files, err}
}

// copyFile copies a file, with zeros for what is still being written.
func copyFile(archive *tar.Writer, dir vfs.FS, name string, settled int64) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	if settled = min(settled, size); strings.HasPrefix(name, stream.FilePrefix) {
		size = settled // it needs no room to grow into
	}
	return addFile(archive, name, size, io.MultiReader(io.NewSectionReader(f, 0, settled), bytes.NewReader(make([]byte, size-settled))))
}

func addFile(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
