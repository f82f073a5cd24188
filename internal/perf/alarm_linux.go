package perf

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps precisely. An idle Go program wakes from time.Sleep up to a
// millisecond late, which a paced run would count as the broker's latency.
type alarm struct {
	fd    int
	timer *os.File
	ticks [8]byte
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return &alarm{fd: fd, timer: os.NewFile(uintptr(fd), "timer")}, nil
}

// sleep waits for d, which must be positive.
func (a *alarm) sleep(d time.Duration) error {
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	_, err := a.timer.Read(a.ticks[:])
	return err
}

func (a *alarm) close() { _ = a.timer.Close() }
