package vhost

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
)

// Report is what [Check] found.
type Report struct {
	VHosts   int          `json:"vhosts"`
	Queues   int          `json:"queues"`
	Messages int64        `json:"messages"`
	Damage   []vfs.Damage `json:"damage"` // the first hundred places
}

// Check reads all that the data directory of a stopped broker holds, as a start
// would, and changes none of it. An error means that a broker would not start.
func Check(path string) (Report, error) {
	if _, err := os.Stat(filepath.Join(path, queue.FormatName)); err != nil {
		return Report{}, fmt.Errorf("%s is not a data directory of Warren's: %w", path, err)
	}
	dir, err := vfs.OpenDir(path)
	if errors.Is(err, vfs.ErrLocked) {
		return Report{}, fmt.Errorf("%s is in use: stop the broker, or check a backup of it", path)
	} else if err != nil {
		return Report{}, err
	}
	defer dir.Close()
	return check(queue.Config{FS: dir})
}

func check(config queue.Config) (report Report, err error) {
	config.FS, config.Logger = vfs.ReadOnly(config.FS), slog.New(slog.DiscardHandler)
	b := newBroker(config)
	if err = b.store.Recover(stored{b}); err != nil {
		return report, err
	}
	for _, v := range b.vhosts {
		report.VHosts++
		report.Queues += len(v.queues)
	}
	report.Messages, err = b.store.Verify()
	report.Damage = append([]vfs.Damage{}, b.store.Damage()...)
	return report, err
}
