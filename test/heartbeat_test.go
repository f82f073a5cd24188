package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const heartbeatTimeout = 2 * time.Second

var withHeartbeat = tuning{offeredChannelMax, offeredFrameMax, uint16(heartbeatTimeout / time.Second)}

func TestHeartbeatsReachAClientThatOnlyPublishes(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	r := c.rawTuned(withHeartbeat)
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			if _, err := r.socket.Write(messageFrames(1, queue, noProperties, "m")); err != nil {
				return // The test has ended.
			}
		}
	}()
	for range 2 {
		f, err := r.readFrame()
		must(t, err)
		equal(t, "frame", f, rawFrame{kind: frameHeartbeat, payload: cursor{}})
	}
}

func TestAnyBytesCountAsAHeartbeat(t *testing.T) {
	r := setup(t).rawTuned(withHeartbeat)
	// One frame, spread over more than three timeouts.
	request := openFrame(2)
	for _, b := range request {
		time.Sleep(7 * heartbeatTimeout / 2 / time.Duration(len(request)))
		r.write(u8(b))
	}
	r.expect(2, channelOpenOk)
}

func TestSilentClientIsDroppedAndItsMessageRequeued(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, "m")
	r := c.rawTuned(withHeartbeat)
	start := time.Now()
	r.write(frame(frameHeartbeat, 0), consumeFrame(1, queue, "silent", 0))
	r.expect(1, basicConsumeOk)
	r.expect(1, basicDeliver)
	r.content()

	r.wantHangUp()
	notBefore(t, "dropped", start, heartbeatTimeout)
	equal(t, "redelivered", c.get(queue, "m").Redelivered, true)
}

func TestHeartbeatOffChannelZero(t *testing.T) {
	r := setup(t).raw()
	r.write(frame(frameHeartbeat, 1))
	r.wantClose(0, amqp.UnexpectedFrame)
}
