package vhost

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/vfs/memfs"
)

func TestMoveDestroysNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		target QueueDef
		moved  int
		text   string
	}{
		"would drop its head": {durableQueue("target", `{"x-max-length": 2}`), 2, "full after 2 messages"},
		"too few bytes":       {durableQueue("target", `{"x-max-length-bytes": 5}`), 0, "full after 0 messages"},
		"expires at once":     {durableQueue("target", `{"x-message-ttl": 0}`), 0, "TTL of 0"},
		"transient":           {QueueDef{VHost: "/", Name: "target"}, 0, "not durable"},
	} {
		t.Run(name, func(t *testing.T) {
			n := mustOpen(t, smallFiles(memfs.New()), orders, tc.target)
			defer n.mustStop(t)
			must(t, n.publish("orders", 0, 5, 10))
			result, err := n.Move(n.vhost.Queue("orders"), nil, Destination{Queue: "target"})
			if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), tc.text) || result.Moved != tc.moved {
				t.Errorf("moved %d: %v", result.Moved, err)
			}
			n.expect(t, "target", upTo(tc.moved))
			n.expect(t, "orders", upTo(5)[tc.moved:])
		})
	}
}

// If it were, a power cut would undo the move, and recovery make it again with
// no sign that the message had been delivered.
func TestDeadLetterIsNotDeliveredBeforeItsMoveIsSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := mustOpen(t, smallFiles(memfs.New()), orders,
			durableQueue("waiting", `{"x-message-ttl": 1000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders"}`))
		defer n.mustStop(t)
		must(t, n.publish("orders", 0, 1, 10))
		n.expect(t, "orders", upTo(1)) // the mark now runs ahead
		must(t, n.publish("waiting", 1, 1, 10))
		time.Sleep(1001 * time.Millisecond)
		synctest.Wait()
		journal := n.Store().Journal()
		move := journal.Next() - 1
		if journal.Durable(move) {
			t.Fatal("the move was synced before anyone waited for it")
		}
		if n.expect(t, "orders", []int{1}); !journal.Durable(move) {
			t.Error("delivered before the move was synced")
		}
	})
}
