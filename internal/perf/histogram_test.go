package perf

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []time.Duration{0, math.MaxInt64}
	for range 9998 {
		values = append(values, time.Duration(random.Int64()>>random.IntN(63)))
	}
	var halves [2]histogram
	for i, v := range values {
		halves[i%2].record(v)
	}
	halves[0].merge(&halves[1])
	slices.Sort(values)
	for i := 1; i <= 16; i++ {
		want, got := values[i*len(values)/16-1], halves[0].quantile(float64(i)/16)
		if got < want || got-want > want/100 {
			t.Errorf("quantile %d/16 is %d, want %d", i, got, want)
		}
	}
}
