package vhost

import (
	"testing"
	"time"

	"github.com/warren/warren/internal/vfs/memfs"
)

func TestNoConsumerTimeoutYieldsToAnyOther(t *testing.T) {
	for name, tc := range map[string]struct{ argument, policy, operator string }{
		"an operator policy's": {"0", "0", "5000"},
		"a policy's":           {"0", "5000", "0"},
		"an argument's":        {"5000", "0", "0"},
	} {
		n := mustOpen(t, smallFiles(memfs.New()), durableQueue("orders", `{"x-consumer-timeout":`+tc.argument+`}`))
		must(t, n.Put(Definitions{Policies: []Policy{
			{VHost: "/", Name: "p", ApplyTo: "queues", Definition: args(`{"consumer-timeout":` + tc.policy + `}`)},
			{VHost: "/", Name: "p", ApplyTo: "queues", Definition: args(`{"consumer-timeout":` + tc.operator + `}`), Operator: true},
		}}))
		if timeout, _ := n.vhost.Queue("orders").AckTimeout(nil); timeout != 5*time.Second {
			t.Errorf("%v holds, and not %s", timeout, name)
		}
		n.mustStop(t)
	}
}
