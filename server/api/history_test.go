package api

import (
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/server/api/model"
)

// tickWith takes one tick, a sampling interval after the last.
func (h *history) tickWith(readings map[subject]reading) {
	for of, r := range readings {
		h.record(of, &r)
	}
	h.finish(time.UnixMilli(0).Add(time.Duration(h.tick+1) * sampleEvery))
}

func TestRatesAndSamples(t *testing.T) {
	h := newHistory()
	for _, n := range []int64{0, 0, 10, 10, 40} {
		h.tickWith(map[subject]reading{"a": {published: n, messages: 100 - n}, "b": {published: n}})
	}
	both := h.trend(window{rates: span{ticks: 4, step: 2}}, "a", "b")
	want := []model.Sample{{Timestamp: 8000, Sample: 80}, {Timestamp: 4000, Sample: 20}, {Timestamp: 0, Sample: 0}}
	if got := both.details(published); got.Rate != 15 || !slices.Equal(got.Samples, want) {
		t.Errorf("a counter has %v, want 15 a second and %v", got, want)
	}
	if got := both.details(messages); got.Rate != -7.5 || got.Samples != nil {
		t.Errorf("a level has %v, want -7.5 a second and no samples", got)
	}
}

func TestIdleObjectsCostLittleHistory(t *testing.T) {
	h := newHistory()
	for tick := range 3 * keptTicks {
		h.tickWith(map[subject]reading{"unused": {}, "idle": {published: int64(min(tick, keptTicks))}, "busy": {published: int64(tick)}})
	}
	if h.series["unused"] != nil || cap(h.series["idle"].points) > 3 || len(h.series["busy"].points) > keptTicks+1 {
		t.Errorf("kept %v, %d and %d points", h.series["unused"], cap(h.series["idle"].points), len(h.series["busy"].points))
	}
	idle := h.trend(window{rates: span{keptTicks - 1, 1}}, "idle")
	if got := idle.details(published); got.Rate != 0 || len(got.Samples) != keptTicks || got.Samples[keptTicks-1].Sample != int64(keptTicks) {
		t.Errorf("an idle object has %v", got)
	}
	if h.tickWith(nil); len(h.series) > 0 {
		t.Errorf("%d objects that have gone are remembered", len(h.series))
	}
}

func TestHistoryIsBoundedAndKeepsRates(t *testing.T) {
	const busy = 5000
	h, readings := newHistory(), map[subject]reading{}
	for tick := range 2 * maxPoints / busy {
		for i := range busy {
			readings[i] = reading{published: int64(2 * tick)}
		}
		readings[wholeBroker{}] = readings[0]
		h.tickWith(readings)
		if one := h.trend(window{}, 0); h.points > maxPoints+2*busy || tick > 0 && one.rates[published] != 1 {
			t.Fatalf("tick %d has %d points and the rate %v", tick, h.points, one.rates[published])
		}
	}
	if whole := h.trend(window{rates: span{keptTicks - 1, 1}}, wholeBroker{}); len(whole.past) != h.tick+1 {
		t.Errorf("the overview has %d of %d samples", len(whole.past), h.tick+1)
	}
}
