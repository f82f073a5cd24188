package journal

import (
	"errors"
	"slices"
	"strings"

	"github.com/warren/warren/internal/vfs"
)

// Each journal file shows by its first index whether those before it are there.
// Nothing follows the newest, so an empty file, the marker, repeats its name.
//
// A marker is made only once its file's name is durable, and is durably gone before
// the last file is retired. So it may lag behind after a power cut, but never
// reports a loss that did not happen, and costs no sync while the journal runs.
const markerPrefix = "newest-"

func (f file) markerName() string { return markerPrefix + f.name() }

func parseMarker(name string) (file, bool) {
	rest, isMarker := strings.CutPrefix(name, markerPrefix)
	f, ok := parseName(rest)
	return f, isMarker && ok
}

// mark moves the marker to f. No entry depends on that, so a failure stops nothing.
func (j *Journal) mark(f file) {
	if marker, err := j.fs.Create(f.markerName()); err == nil {
		_ = marker.Close()
		_ = j.removeMarkers() // what stays is tried again with the next file
		j.marked = append(j.marked, f)
	}
}

// unmark comes before the last file is retired.
func (j *Journal) unmark() error {
	if err := j.removeMarkers(); err != nil {
		return err
	}
	return j.fs.SyncDir()
}

func (j *Journal) removeMarkers() (err error) {
	j.marked = slices.DeleteFunc(j.marked, func(f file) bool {
		failure := j.remove(f.markerName())
		err = errors.Join(err, failure)
		return failure == nil
	})
	return err
}

// reportLostEnd tells r of the marked files that are newer than any that is there.
func (j *Journal) reportLostEnd(r Replayer) {
	for _, f := range j.marked {
		if len(j.files) == 0 || j.files[len(j.files)-1].number < f.number {
			r.Damaged(vfs.Damage{File: f.name(), Detail: "the newest journal file is missing"})
		}
	}
}
