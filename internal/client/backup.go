package client

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Saved is the size of a backup.
type Saved struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Backup copies the broker's data into dir, which must not exist. The directory
// gets its name only when all of it is synced.
func (c *Client) Backup(ctx context.Context, dir string) (Saved, error) {
	dir = filepath.Clean(dir)
	if _, err := os.Lstat(dir); err == nil {
		return Saved{}, fmt.Errorf("%s already exists: name a new directory", dir)
	}
	parent := filepath.Dir(dir)
	partial, err := os.MkdirTemp(parent, ".incomplete-")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return Saved{}, fmt.Errorf("cannot make a directory in %s: %w", parent, cause.Err)
	} else if err != nil {
		return Saved{}, err
	}
	defer os.RemoveAll(partial)
	archive, err := c.open(ctx, http.MethodGet, "warren/backup", nil)
	if err != nil {
		return Saved{}, err
	}
	defer archive.Close()
	saved, err := unpack(archive, partial)
	if err == nil {
		err = os.Rename(partial, dir)
	}
	if err != nil {
		return Saved{}, fmt.Errorf("the backup failed, and nothing was kept: %w", err)
	}
	return saved, syncDir(parent)
}

// cutShort follows an archive, because package tar takes the end of its input
// between two files for the end of the archive.
type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func unpack(r io.Reader, dir string) (saved Saved, err error) {
	archive := tar.NewReader(io.MultiReader(r, cutShort{}))
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && saved.Files == 0:
			return saved, errors.New("the archive is empty")
		case errors.Is(err, io.EOF):
			return saved, syncDir(dir)
		case err != nil:
			return saved, err
		case header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) || strings.ContainsAny(header.Name, `/\`):
			return saved, fmt.Errorf("%q in the archive is not a plain file of a data directory", header.Name)
		}
		if err := writeFile(filepath.Join(dir, header.Name), archive); err != nil {
			return saved, err
		}
		saved.Files++
		saved.Bytes += header.Size
	}
}

func writeFile(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(f, content); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot flush a directory
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
