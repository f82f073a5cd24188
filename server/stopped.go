package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// openStopped opens a data directory that exists.
func openStopped(path string) (*vfs.Dir, error) {
	if _, err := os.Stat(filepath.Join(path, queue.FormatName)); err != nil {
		return nil, fmt.Errorf("%s is not a data directory of Warren's: %w", path, err)
	}
	dir, err := vfs.OpenDir(path)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is in use: stop the broker first, or use a backup of it", path)
	}
	return dir, err
}

// Report is what [Check] found.
type Report struct {
	vhost.Report
	// Term and Index say how far the log of a cluster's node goes, and are otherwise 0.
	Term  uint64 `json:"term,omitempty"`
	Index uint64 `json:"index,omitempty"`
}

// Check reads all that the data directory of a stopped node holds, as a start
// would, and changes none of it. An error means that a broker would not start.
func Check(path string) (Report, error) {
	dir, err := openStopped(path)
	if err != nil {
		return Report{}, err
	}
	defer dir.Close()
	names, err := dir.List()
	if err != nil || !cluster.IsMember(names) {
		found, err := vhost.Check(queue.Config{FS: dir})
		return Report{Report: found}, err
	}
	remains, err := cluster.ReadRemains(dir, queue.DefaultFileSize)
	if err != nil {
		return Report{}, err
	}
	found, err := vhost.Check(queue.Config{FS: vfs.With(dir, remains.JournalName, remains.Journal)})
	if remains.Damage != "" {
		found.Damage = append(found.Damage, vfs.Damage{File: "raft-journal", Detail: remains.Damage})
	}
	return Report{found, remains.Term, remains.Index}, err
}

// LeaveCluster turns the data directory of a stopped node into a single node's,
// with all that the node has. It returns what was found damaged, if anything.
func LeaveCluster(path string) (damage string, err error) {
	dir, err := openStopped(path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if damage, err = cluster.Leave(dir, queue.DefaultFileSize, queue.IsState); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return damage, nil
}

// refuseMember keeps a single node from starting on half of a cluster node's data.
func (c *Config) refuseMember(dir vfs.FS) error {
	names, err := dir.List()
	if err == nil && cluster.IsMember(names) {
		return fmt.Errorf("%s is the data directory of a node in a cluster: start it with --cluster-peers, or make it a single node's with `warren cluster leave`", c.DataDir)
	}
	return err
}
