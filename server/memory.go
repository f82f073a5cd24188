package server

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// MemoryAlarmShare of the limit raises the memory alarm. What is above it is
	// the collector's room to work in.
	MemoryAlarmShare = 0.8
	clearAlarmAt     = 0.65

	memoryInterval = 200 * time.Millisecond
	// collectInterval is how often garbage is collected under the alarm. The live
	// heap is known only from a collection, and a blocked broker causes none.
	collectInterval = time.Second
)

// TotalMemory returns the bytes of the machine's memory or of the cgroup's,
// whichever is less. A system that tells neither is taken to have 4 GiB.
func TotalMemory() int64 { return totalMemory() }

var totalMemory = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := provider(); err == nil && bytes > 0 {
			least = min(least, bytes)
		}
	}
	if least == math.MaxInt64 {
		return 4 << 30
	}
	return int64(least)
})

// messageMemory is how much all queues keep in memory before they page out.
func (c *Config) messageMemory() int64 { return min(c.MemoryLimit/4, 1<<30) }

// watchMemory blocks publishers when paging out has not been enough.
func (s *Server) watchMemory(stop <-chan struct{}) {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var collected time.Time
	for raised := false; ; {
		select {
		case <-ticker.C:
		case <-stop:
			return
		}
		if raised && time.Since(collected) >= collectInterval {
			runtime.GC()
			collected = time.Now()
		}
		metrics.Read(samples)
		share := float64(samples[0].Value.Uint64()+samples[1].Value.Uint64()) / float64(s.config.MemoryLimit)
		was := raised
		if raised && share < clearAlarmAt || !raised && share > MemoryAlarmShare {
			raised = !raised
		}
		broker := s.Broker()
		if s.host != nil {
			broker = s.host.replica.Load()
		}
		if broker != nil && (raised || was) && broker.Store().Alarms().Memory != raised { // it clears only an alarm of its own
			broker.Store().SetMemoryAlarm(raised)
		}
	}
}
