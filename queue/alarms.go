package queue

import (
	"errors"
	"io/fs"
)

// Alarms say why publishers have to wait. Consumers never do.
type Alarms struct{ Disk, Memory bool }

const (
	diskAlarm = 1 << iota
	memoryAlarm

	// ballastName is a file that holds space for the day that others fill the
	// volume, so that the queues can still be drained.
	ballastName  = "reserve"
	ballastFiles = 2
)

// Alarms returns the alarms that are raised.
func (s *Store) Alarms() Alarms {
	raised := s.alarms.Load()
	return Alarms{Disk: raised&diskAlarm != 0, Memory: raised&memoryAlarm != 0}
}

// Reason returns what to tell a blocked publisher, or "" if none is blocked.
func (a Alarms) Reason() string {
	switch {
	case a.Disk && a.Memory:
		return "low on disk & memory"
	case a.Disk:
		return "low on disk"
	case a.Memory:
		return "low on memory"
	}
	return ""
}

// SetMemoryAlarm raises or clears the alarm about the memory of the process.
// While it is raised, queues keep in memory only what they are about to deliver.
func (s *Store) SetMemoryAlarm(raised bool) {
	s.setAlarm(memoryAlarm, raised)
	if raised {
		s.keeper.kick()
	}
}

func (s *Store) setAlarm(alarm uint32, raised bool) {
	var before uint32
	if raised {
		before = s.alarms.Or(alarm)
	} else {
		before = s.alarms.And(^alarm)
	}
	if was := before&alarm != 0; was == raised {
		return
	}
	if reason := s.Alarms().Reason(); reason != "" {
		s.config.Logger.Warn("publishers are blocked", "reason", reason, "disk_free", s.diskFree.Load())
	} else {
		s.config.Logger.Info("publishers are unblocked")
	}
	s.config.OnChange()
}

// checkDisk raises the disk alarm while the volume could not take a checkpoint
// of all that is in memory and keep its reserve.
func (k *keeper) checkDisk() {
	free, err := k.config.FS.Free()
	if err != nil {
		k.complain("cannot tell how much disk is free", err)
		return
	}
	k.diskFree.Store(free)
	needed := k.config.DiskReserve + k.resident.Load()
	if k.Alarms().Disk {
		needed += k.config.FileSize // so that the alarm does not flutter
	}
	k.setAlarm(diskAlarm, free < needed || k.pagingFailed)
	if free < ballastFiles*k.config.FileSize {
		if err := k.config.FS.Remove(ballastName); err == nil || errors.Is(err, fs.ErrNotExist) {
			k.ballast = false
		}
	}
}

func (k *keeper) keepBallast() {
	size := ballastFiles * k.config.FileSize
	if k.ballast || k.diskFree.Load() < k.config.DiskReserve+k.resident.Load()+2*size {
		return
	}
	f, err := k.config.FS.Create(ballastName)
	if err == nil {
		err = errors.Join(f.Allocate(size), f.Close())
	}
	if k.ballast = err == nil; err != nil {
		k.complain("cannot reserve disk space", err)
	}
}
