package vhost

import (
	"log/slog"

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

// Check recovers a directory and reads all its files, and changes none of them.
func Check(config queue.Config) (report Report, err error) {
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
