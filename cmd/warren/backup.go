package main

import (
	"context"
	"fmt"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/server"
)

type backupCmd struct {
	Dir string `arg:"" help:"A directory that does not exist yet."`
	remote
}

func (*backupCmd) Help() string {
	return `The copy has the definitions, and every persistent message that was confirmed before the command and is still queued. To restore it, serve it:

	warren backup /backups/monday
	warren check /backups/monday
	warren serve --data-dir /backups/monday`
}

func (c *backupCmd) Run(ctx context.Context, s *session) error {
	saved, err := s.api.Backup(ctx, c.Dir)
	if err != nil {
		return s.advise(err)
	}
	return s.result(saved, "Saved %s (%s) in %s.", count(saved.Files, "file"), size(saved.Bytes), c.Dir)
}

type checkCmd struct {
	Dir string `arg:"" help:"A data directory that no broker is using."`
	format
}

func (*checkCmd) Help() string {
	return `It reads everything and changes nothing, and fails if it finds damage:

	warren check /backups/monday`
}

func (c *checkCmd) Run(ctx context.Context, stdio console) error {
	report, err := interruptible(ctx, func() (server.Report, error) { return server.Check(c.Dir) })
	if err != nil {
		return err
	}
	p := c.printer(stdio)
	contents := fmt.Sprintf("%s, %s and %s", count(report.VHosts, "vhost"), count(report.Queues, "queue"), count(report.Messages, "message"))
	if report.Term > 0 {
		contents += fmt.Sprintf(" (a cluster's log up to term %d, index %d)", report.Term, report.Index)
	}
	if len(report.Damage) == 0 {
		return p.result(report, "No damage in %s.", contents)
	}
	if err := p.result(report, "Found %s, and this damage:", contents); err != nil {
		return err
	}
	if err := table(p, report.Damage, row{"FILE", "OFFSET", "DETAIL"}, func(d vfs.Damage) row { return row{d.File, d.Offset, d.Detail} }); err != nil {
		return err
	}
	return fmt.Errorf("%s is damaged: restore a backup, or serve it to get what is intact", c.Dir)
}
