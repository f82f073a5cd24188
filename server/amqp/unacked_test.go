package amqp

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/warren/warren/queue"
)

func TestUnackedAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var (
		u           unacked
		tag         uint64
		seq         queue.Seq
		inTx        []span
		open, taken = map[uint64]queue.Seq{}, map[uint64]queue.Seq{}
	)
	for range 20_000 {
		first := max(1, tag-min(tag, random.Uint64N(200)))
		last := first + random.Uint64N(1<<random.IntN(8))
		switch roll := random.IntN(20); {
		case roll < 8:
			stride := queue.Seq(1 + random.IntN(3))
			for range random.IntN(1 << random.IntN(8)) {
				tag, seq = tag+1, seq+stride+queue.Seq(random.IntN(50)/49)
				u.add(source{}, tag, seq, 0, 0)
				open[tag] = seq
			}
		case roll < 17:
			u.take(first, last, func(s span) {
				inTx = append(inTx, s)
				for run := range s.runs {
					for seq := run.First; seq < run.First+queue.Seq(run.Count); seq++ {
						tag := s.tag + uint64((seq-s.seq)/s.stride)
						if open[tag] != seq || tag < first || tag > last {
							t.Fatalf("taking %d to %d gave tag %d as message %d, which is %d", first, last, tag, seq, open[tag])
						}
						taken[tag] = seq
						delete(open, tag)
					}
				}
			})
		case roll == 17:
			u.restore(inTx)
			maps.Copy(open, taken)
			fallthrough
		default:
			inTx, taken = nil, map[uint64]queue.Seq{}
		}
		want := first
		for open[want] != 0 && want <= last {
			want++
		}
		if got, missing := u.firstMissing(first, last); missing != (want <= last) || missing && got != want || u.count != len(open) {
			t.Fatalf("from %d to %d: missing %d (%v), want %d; %d open, want %d", first, last, got, missing, want, u.count, len(open))
		}
	}
}

func TestOneOldTagDoesNotGrowUnacked(t *testing.T) {
	var u unacked
	for tag := uint64(1); tag < 100_000; tag++ {
		if u.add(source{}, tag, queue.Seq(2*tag), 0, 0); tag > 1 {
			u.take(tag, tag, func(span) {})
		}
	}
	if cap(u.spans) > 16 {
		t.Errorf("one open tag holds %d spans", cap(u.spans))
	}
}
