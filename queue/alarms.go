package queue

import (
	"errors"
	"io/fs"
	"math"
)

// Alarms say why publishers have to wait. Consumers never do.
type Alarms struct{ Disk, Memory bool }

const (
	diskAlarm = 1 << iota
	memoryAlarm
	peerAlarm

	// ballastName is a file that holds space for the day that others fill the
	// volume, so that the queues can still be drained.
	ballastName = "reserve"
	// journalRoom is how many files the journal can always add.
	journalRoom = 2
)

var errNoRoom = errors.New("the disk is full")

// Alarms returns the alarms that are raised.
func (s *Store) Alarms() Alarms {
	raised := s.alarms.Load()
	return Alarms{Disk: raised&(diskAlarm|peerAlarm) != 0, Memory: raised&memoryAlarm != 0}
}

// OwnAlarms leaves out the one that is raised on behalf of another node.
func (s *Store) OwnAlarms() Alarms {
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

// SetPeerAlarm raises or clears the disk alarm on behalf of another node.
func (s *Store) SetPeerAlarm(raised bool) { s.setAlarm(peerAlarm, raised) }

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
	if free < k.ballastSize() {
		if err := k.config.FS.Remove(ballastName); err == nil || errors.Is(err, fs.ErrNotExist) {
			k.ballast = 0
		}
	}
}

// ballastSize is what the worst checkpoint takes, and the journal meanwhile.
func (k *keeper) ballastSize() int64 {
	return (k.resident.Load()/k.config.FileSize + journalRoom + 1) * k.config.FileSize
}

// keepBallast has the ballast follow the memory in use, if there is room.
func (k *keeper) keepBallast(mayShrink bool) {
	size := k.ballastSize()
	if k.ballast >= size && (!mayShrink || k.ballast < 2*size) || k.diskFree.Load()+k.ballast < k.config.DiskReserve+2*size {
		return
	}
	open := k.config.FS.Create
	if k.ballast > 0 && k.ballast < size {
		open = k.config.FS.Open
	}
	f, err := open(ballastName)
	if err == nil {
		err = errors.Join(f.Allocate(size), f.Close())
	}
	if k.ballast = size; err != nil {
		k.ballast = 0
		k.complain("cannot reserve disk space", err)
	}
}

// room returns how much may go to segments. The rest is the journal's, which
// acknowledgements need.
func (k *keeper) room() int64 {
	free, err := k.config.FS.Free()
	if err != nil {
		return math.MaxInt64 // the write will tell
	}
	return free - journalRoom*k.config.FileSize
}
