package api

import "net/http"

func backup(c *call) error {
	c.w.Header().Set("Content-Type", "application/x-tar")
	c.w.Header().Set("Content-Disposition", `attachment; filename="warren-backup.tar"`)
	if c.r.Method == http.MethodHead {
		return nil
	}
	if err := c.broker.Store().Backup(c.w); err != nil {
		c.config.Logger.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler) // so that nobody takes a part for the whole
	}
	return nil
}
