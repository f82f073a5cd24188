package test

import (
	"bytes"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/warren/warren/vhost"
)

// wantService shows that the broker serves a well-behaved client.
func (c *client) wantService() {
	c.t.Helper()
	queue := c.queue()
	c.put(queue, "served")
	c.wantQueue(queue, "served")
}

func TestConsumerThatStopsReadingStallsOnlyItself(t *testing.T) {
	warrenOnly(t, "how much a stalled consumer is given is Warren's own")
	c := setup(t)
	queue, stalled := c.queue(), c.raw()
	stalled.write(consumeFrame(1, queue, "stalled", 0))
	stalled.expect(1, basicConsumeOk)

	count := 3000 // far more than the sockets hold
	if clustered {
		count *= 2 // and a follower relays it through as many again
	}
	bodies := numbers(count)
	for i := range bodies {
		bodies[i] += strings.Repeat(".", 16<<10)
	}
	other := c.connect().consume(queue, noAck, nil)
	c.put(queue, bodies...)
	seen := map[string]bool{}
	for len(seen) < count*2/3 {
		seen[string(other.next().Body)] = true
	}
	must(t, stalled.socket.Close())
	for len(seen) < count {
		seen[string(other.next().Body)] = true
	}
}

func TestClientThatReadsNoAnswersIsNotBufferedWithoutEnd(t *testing.T) {
	warrenOnly(t, "looks inside the broker")
	c := setup(t)
	r := c.raw()
	const mandatoryBit, total = 1, 256 << 20
	returned := bytes.Join([][]byte{
		method(1, basicPublish, u16(0), shortString(""), shortString("nowhere"), u8(mandatoryBit)),
		contentHeader(1, 100_000, u16(0)), frame(frameBody, 1, make([]byte, 100_000)),
	}, nil)
	go func() {
		for sent := 0; sent < total; sent += len(returned) {
			if _, err := r.socket.Write(returned); err != nil {
				return
			}
		}
	}()
	var last uint64
	eventually(t, "the broker to stop reading", func() bool {
		c.wantService()
		var read uint64
		sessions, _ := c.embedded.Broker().Clients()
		for _, s := range sessions {
			read = max(read, s.Client().Describe().BytesIn)
		}
		stopped := read == last && read > 4<<20
		last = read
		return stopped
	})
	if last > total/4 {
		t.Errorf("the broker took %d bytes from a client that reads nothing", last)
	}
	must(t, r.socket.Close())
}

func TestFrozenClientLosesWhatItHolds(t *testing.T) {
	warrenOnly(t, "how long it takes is Warren's own")
	c := setup(t)
	queue := c.queue()
	c.put(queue, strings.Repeat(".", maxBodySize))
	r := c.rawTuned(tuning{channelMax: offeredChannelMax, frameMax: offeredFrameMax, heartbeat: 1})
	r.write(method(1, basicGet, u16(0), shortString(queue), u8(0)))
	r.expect(1, basicGetOk)
	c.wantReady(queue, 1)
}

func TestRepeatedCCHeaderIsRefused(t *testing.T) {
	warrenOnly(t, "a second CC would get past topic permissions")
	c := setup(t)
	r := c.raw()
	r.write(messageFrames(1, "", headersProperty(field("CC", 'A', sized()), field("CC", 'A', sized([]byte{'S'}, sized([]byte("key"))))), "m"))
	r.wantClose(1, 406)
}

func TestUnfinishedWorkIsBounded(t *testing.T) {
	warrenOnly(t, "the limit is Warren's own")
	chunk := make([]byte, offeredFrameMax-frameOverhead)
	txSelectID, txSelectOk := methodID{90, 10}, methodID{90, 11}
	for name, flood := range map[string]func(r *rawClient, queue string) (refused uint16){
		"bodies half sent on many channels": func(r *rawClient, queue string) uint16 {
			const frames, fit = 127, 17 // nearly 16 MiB on each channel
			for channel := uint16(2); channel <= fit+1; channel++ {
				r.openChannel(channel)
			}
			for channel := uint16(1); channel <= fit+1; channel++ {
				r.write(publishFrame(channel, queue), contentHeader(channel, maxBodySize, u16(0)))
				for range frames {
					r.write(frame(frameBody, channel, chunk))
				}
			}
			return fit + 1
		},
		"a transaction without end": func(r *rawClient, queue string) uint16 {
			r.write(method(1, txSelectID))
			r.expect(1, txSelectOk)
			publish := messageFrames(1, queue, u16(0), string(chunk))
			for range 2200 {
				r.write(publish)
			}
			return 1
		},
	} {
		t.Run(name, func(t *testing.T) { // one at a time, since each takes 300 MB
			c := newBroker(t).connect()
			queue, r := c.queue(), c.raw()
			if text, _ := r.wantClose(flood(r, queue), 406); !strings.Contains(text, "uncommitted transactions and unfinished messages") {
				t.Errorf("refused with %q", text)
			}
			c.wantService()
			c.wantReady(queue, 0)
		})
	}
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	warrenOnly(t, "looks inside the broker")
	c := setup(t)
	queue := c.queue()
	c.put(queue, "kept")
	const exclusiveBit = 4
	for i := range 200 {
		r := c.raw()
		r.write(declareFrame(1, "", exclusiveBit), consumeFrame(1, queue, "tag", 0), consumeFrame(1, vhost.ReplyTo, "replies", 2))
		for channel := uint16(2); channel < 10; channel++ {
			r.write(openFrame(channel), closeFrame(channel, channelClose), openFrame(channel))
		}
		r.write(messageFrames(2, queue, u16(0), "never finished")[:i%40])
		must(t, r.socket.Close())
	}
	broker := c.embedded.Broker()
	eventually(t, "the dropped connections to go", func() bool {
		sessions, _ := broker.Clients()
		return len(sessions) == 1 && len(broker.VHost("/").Queues()) == 1
	})
	c.wantConsumers(queue, 0)
	c.wantQueue(queue, "kept")
}

func TestRunningOutOfDescriptorsEndsNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs ulimit")
	}
	warrenOnly(t, "runs the binary")
	t.Parallel()
	p := serve(t, t.TempDir(), func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 64 && exec "$@"`, "sh"}, cmd.Args...)
	})
	c := p.connect()
	queue := c.queue()
	var idle []*rawClient
	for range 80 {
		idle = append(idle, p.dialRaw())
	}
	idle[len(idle)-1].wantHangUp()
	// Enough for new journal files and for paging, which both open files.
	bodies := numbers(800)
	for i := range bodies {
		bodies[i] += strings.Repeat(".", 50_000)
	}
	c.put(queue, bodies...)
	for _, r := range idle {
		must(t, r.socket.Close())
	}
	p.crash().connect().consume(queue, noAck, nil).want(bodies...)
}
