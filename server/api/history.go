package api

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/server/api/model"
)

const (
	sampleEvery = 2 * time.Second
	keptTicks   = int(5*time.Minute/sampleEvery) + 1
	rateTicks   = 2 // that a rate is the mean over
	// maxPoints is how many points all series may have, about 16 MB of them, before
	// each keeps only what its rates need.
	maxPoints = 100_000
)

// history keeps recent readings of the broker's objects. It stores only changes,
// so an object that was never used costs nothing and an idle one a single point.
type history struct {
	mu     sync.RWMutex     // guards all below; no other lock is taken under it
	tick   int              // the last that is complete; -1 before the first
	times  [keptTicks]int64 // of ticks, as a ring
	series map[subject]*series
	points int
}

// subject is what a series is about: a pointer to a queue, an exchange or a
// session, a channelKey, the name of a vhost, or wholeBroker.
type subject any

type wholeBroker struct{}

type series struct {
	points []point // oldest first; before the first, all is zero
	known  int     // the tick before which points have been dropped
	seen   int     // the last tick that it was recorded at
}

type point struct {
	tick int
	reading
}

func newHistory() *history { return &history{tick: -1, series: map[subject]*series{}} }

// record adds a reading to the tick that is being taken.
func (h *history) record(of subject, r *reading) {
	if *r == noReading {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.series[of]
	if s == nil {
		s = new(series)
		h.series[of] = s
	}
	if s.seen = h.tick + 1; *r != *s.at(h.tick) {
		s.points = append(s.points, point{s.seen, *r})
	}
	if h.points > maxPoints && of != (wholeBroker{}) {
		s.trim(h.tick - rateTicks)
	} else {
		s.trim(s.seen - keptTicks)
	}
}

// finish completes a tick, and forgets what it did not see.
func (h *history) finish(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tick++
	h.times[h.tick%keptTicks], h.points = now.UnixMilli(), 0
	for of, s := range h.series {
		if s.seen < h.tick {
			delete(h.series, of)
		} else {
			h.points += len(s.points) - 1
		}
	}
}

// trim drops the points that only ticks before the given one need.
func (s *series) trim(tick int) {
	if first := s.index(tick); first > 0 {
		s.points = slices.Delete(s.points, 0, first)
		s.known = s.points[0].tick
		if len(s.points) <= cap(s.points)/4 {
			s.points = slices.Clone(s.points)
		}
	}
}

// index returns the last point at or before a tick, or -1.
func (s *series) index(tick int) int {
	after, _ := slices.BinarySearchFunc(s.points, tick+1, func(p point, tick int) int { return cmp.Compare(p.tick, tick) })
	return after - 1
}

var noReading reading

func (s *series) at(tick int) *reading {
	if i := s.index(tick); i >= 0 {
		return &s.points[i].reading
	}
	return &noReading
}

// window says which samples a client wants. The zero window has none.
type window struct{ rates, lengths span }

// span is a number of ticks back from now, and the step between samples.
type span struct{ ticks, step int }

func (c *call) window() (w window, err error) {
	if w.rates, err = c.span("msg_rates"); err == nil {
		w.lengths, err = c.span("lengths")
	}
	return w, err
}

func (c *call) span(name string) (span, error) {
	const tickSeconds = int(sampleEvery / time.Second)
	age, badAge := c.number(name+"_age", 0, 0, math.MaxInt32)
	step, badStep := c.number(name+"_incr", 0, 0, math.MaxInt32)
	return span{min((age+tickSeconds-1)/tickSeconds, keptTicks-1), max(1, step/tickSeconds)}, cmp.Or(badAge, badStep)
}

// trend is how the sum of some subjects has changed.
type trend struct {
	window window
	rates  [measures]float64
	times  []int64   // newest first, as far back as the window goes
	past   []reading // at those times
}

func (h *history) trend(w window, subjects ...subject) (t trend) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	t.window = w
	all, known := make([]*series, 0, 1), 0
	for _, of := range subjects {
		if s := h.series[of]; s != nil {
			all, known = append(all, s), max(known, s.known)
		}
	}
	if before := max(known, h.tick-rateTicks); before < h.tick && len(all) > 0 {
		now, then := sumAt(all, h.tick), sumAt(all, before)
		elapsed := float64(max(1, h.times[h.tick%keptTicks]-h.times[before%keptTicks])) / 1000
		for m := range t.rates {
			t.rates[m] = math.Round(float64(now[m]-then[m])/elapsed*10) / 10
		}
	}
	back := max(w.rates.ticks, w.lengths.ticks)
	for tick := h.tick; back > 0 && tick >= max(known, h.tick-back); tick-- {
		t.times, t.past = append(t.times, h.times[tick%keptTicks]), append(t.past, sumAt(all, tick))
	}
	return t
}

func sumAt(all []*series, tick int) (sum reading) {
	for _, s := range all {
		sum.add(s.at(tick))
	}
	return sum
}

func (t *trend) details(m measure) model.Details {
	d, s := model.Details{Rate: t.rates[m]}, t.window.lengths
	if m.isCounter() { // it falls only when a channel's number is used again
		d.Rate, s = max(0, d.Rate), t.window.rates
	}
	for i := 0; s.ticks > 0 && i <= s.ticks && i < len(t.past); i += s.step {
		d.Samples = append(d.Samples, model.Sample{Timestamp: t.times[i], Sample: t.past[i][m]})
	}
	return d
}

// ago returns a reading from some time ago, or the oldest that there is.
func (h *history) ago(of subject, age time.Duration) reading {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if s := h.series[of]; s != nil {
		return *s.at(max(s.known, h.tick-int(age/sampleEvery)))
	}
	return reading{}
}
