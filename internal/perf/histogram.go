package perf

import (
	"math"
	"math/bits"
	"time"
)

// Each power of two has 1<<subBits buckets, so the error is under 1%.
const subBits = 7

// histogram counts durations in log-linear buckets.
type histogram struct {
	buckets [(64 - subBits) << subBits]uint64
	count   uint64
}

func (h *histogram) record(d time.Duration) {
	v := uint64(max(d, 0))
	shift := max(bits.Len64(v)-subBits-1, 0)
	h.buckets[shift<<subBits+int(v>>shift)]++
	h.count++
}

func (h *histogram) merge(other *histogram) {
	for i, n := range &other.buckets {
		h.buckets[i] += n
	}
	h.count += other.count
}

// quantile returns the top of the bucket that holds the q-th quantile.
func (h *histogram) quantile(q float64) time.Duration {
	rank, seen := uint64(math.Ceil(q*float64(h.count))), uint64(0)
	for i, n := range &h.buckets {
		if seen += n; seen >= rank {
			shift := max(i>>subBits-1, 0)
			return time.Duration(uint64(i-shift<<subBits+1)<<shift - 1)
		}
	}
	return 0
}
