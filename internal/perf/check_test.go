package perf

import (
	"cmp"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestFaultsAreCaught(t *testing.T) {
	for name, tc := range map[string]struct {
		order    order
		lanes    int
		received []uint64 // of 0, 1, 2, 3
		want     string
	}{
		"in order":                   {gapless, 1, []uint64{0, 1, 2, 3}, ""},
		"first lost":                 {gapless, 1, []uint64{1, 2, 3}, "lost or reordered: message 1"},
		"gap":                        {gapless, 1, []uint64{0, 2, 3}, "lost or reordered: message 2"},
		"last lost":                  {gapless, 1, []uint64{0, 1, 2}, "lost: 1 of 4"},
		"repeat":                     {gapless, 1, []uint64{0, 1, 1, 2, 3}, "repeated or reordered: message 1"},
		"swap":                       {gapless, 1, []uint64{0, 2, 1, 3}, "reordered"},
		"unknown producer":           {gapless, 1, []uint64{1 << seqBits}, "damaged"},
		"priority overtakes":         {gapless, 2, []uint64{1, 3, 0, 2}, ""},
		"swap within a priority":     {gapless, 2, []uint64{3, 1, 0, 2}, "reordered"},
		"shared queue, swap":         {ascending, 1, []uint64{0, 2, 1, 3}, "reordered"},
		"shared queue, loss":         {ascending, 1, []uint64{0, 2, 3}, "lost: 1 of 4"},
		"any order":                  {unordered, 1, []uint64{3, 1, 0, 2}, ""},
		"any order, repeat":          {unordered, 1, []uint64{3, 1, 0, 2, 1}, "repeated: 5"},
		"repeats in place of losses": {unordered, 1, []uint64{0, 0, 3, 3}, "lost and repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			var sent, received tally
			for id := range uint64(4) {
				sent.add(id)
			}
			var err error
			c := newChecker(tc.order, 1, 0, 1, tc.lanes)
			for _, id := range tc.received {
				err = cmp.Or(err, c.see(id))
				received.add(id)
			}
			wantError(t, cmp.Or(err, received.verify(sent)), tc.want)
		})
	}
}

func TestOrderIsByProducerAndQueue(t *testing.T) {
	second := newChecker(gapless, 2, 1, 3, 1) // of three queues
	for _, id := range []uint64{1, 4, 1<<seqBits | 1, 7, 1<<seqBits | 4} {
		wantError(t, second.see(id), "")
	}
	wantError(t, second.see(11), "message 11 of producer 0 arrived when 10 was due")
}

func TestEachConfirmCountsOnce(t *testing.T) {
	var c confirms
	for _, step := range []struct {
		tag      uint64
		multiple bool
		fresh    int
	}{{1, false, 1}, {3, false, 1}, {3, false, 0}, {6, false, 1}, {5, true, 3}, {6, true, 0}, {8, true, 2}} {
		if got := c.ack(step.tag, step.multiple); got != step.fresh {
			t.Errorf("%+v confirmed %d", step, got)
		}
	}
}
