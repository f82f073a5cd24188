package test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

func TestBadFramesEndOnlyTheirConnection(t *testing.T) {
	type fault struct {
		code   int
		frames [][]byte
	}
	closes := func(code int, frames ...[]byte) fault { return fault{code, frames} }
	publish, header, body := publishFrame(1, "k"), contentHeader(1, 2, noProperties), frame(frameBody, 1, []byte("ab"))
	each(t, map[string]fault{
		"bad end octet":         closes(amqp.FrameError, bytes.TrimSuffix(openFrame(2), u8(frameEnd)), u8(0)),
		"unknown frame type":    closes(amqp.FrameError, frame(9, 1, []byte("what"))),
		"truncated method":      closes(amqp.FrameError, method(1, queueDeclare, u16(0), u8(200), []byte("q"))),
		"frame of 2 GiB":        closes(amqp.FrameError, u8(frameMethod), u16(1), u32(1<<31), make([]byte, 16)),
		"unopened channel":      closes(amqp.ChannelError, getFrame(2, "q")),
		"channel opened twice":  closes(amqp.ChannelError, openFrame(1)),
		"header without method": closes(amqp.UnexpectedFrame, header),
		"body without method":   closes(amqp.UnexpectedFrame, body),
		"body without header":   closes(amqp.UnexpectedFrame, publish, body),
		"two headers":           closes(amqp.UnexpectedFrame, publish, header, header),
		"method before header":  closes(amqp.UnexpectedFrame, publish, publish),
		"method before body":    closes(amqp.UnexpectedFrame, publish, header, publish),
		"prefetch size":         closes(amqp.NotImplemented, method(1, basicQos, u32(1024), u16(0), u8(0))),
		"flow off":              closes(amqp.NotImplemented, method(1, channelFlow, u8(0))),
	}, func(_ *testing.T, c *client, tc fault) {
		r := c.raw()
		r.write(tc.frames...)
		r.wantClose(0, tc.code)
		c.roundTrip()
	})
}

func TestFrameAboveTheAgreedSize(t *testing.T) {
	const frameMax = 8192
	r := setup(t).rawTuned(tuning{channelMax: 1, frameMax: frameMax})
	r.write(messageFrames(1, "k", noProperties, string(pattern(frameMax+1))))
	r.wantClose(0, amqp.FrameError)
}

func TestUnknownMethodIsExplained(t *testing.T) {
	warrenOnly(t, "RabbitMQ hangs up without a word")
	r := setup(t).raw()
	r.write(method(1, methodID{60, 999}))
	code := int(r.expect(0, connectionClose).u16())
	if !slices.Contains([]int{amqp.FrameError, amqp.CommandInvalid, amqp.NotImplemented}, code) {
		t.Errorf("closed with %d, want a code that blames the method", code)
	}
}

func TestFlowOnIsAnswered(t *testing.T) {
	r := setup(t).raw()
	r.write(method(1, channelFlow, u8(1)))
	equal(t, "active", r.expect(1, channelFlowOk).u8(), 1)
}

func TestContentOfChannelsInterleaves(t *testing.T) {
	c := setup(t)
	first, second := c.queue(), c.queue()
	r := c.raw()
	r.openChannel(2)
	r.write(
		publishFrame(1, first), publishFrame(2, second),
		contentHeader(2, 4, noProperties), contentHeader(1, 4, noProperties),
		frame(frameBody, 1, []byte("ab")), frame(frameHeartbeat, 0), frame(frameBody, 2, []byte("wx")),
		frame(frameBody, 2, []byte("yz")), frame(frameBody, 1, []byte("cd")),
	)
	c.wantQueue(first, "abcd")
	c.wantQueue(second, "wxyz")
}

func TestFramesSplitAtAnyByte(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	r := c.raw()
	for _, b := range messageFrames(1, queue, headersProperty(field("k", 't', u8(1))), "body") {
		r.write(u8(b))
	}
	equal(t, "headers", c.get(queue, "body").Headers, amqp.Table{"k": true})
}

func TestBodySizes(t *testing.T) {
	const perFrame = offeredFrameMax - frameOverhead
	each(t, map[string]int{
		"empty": 0, "one byte": 1, "one full frame": perFrame, "a frame and a byte": perFrame + 1,
		"many frames": 1 << 20, "the limit": maxBodySize,
	}, func(t *testing.T, c *client, size int) {
		queue, body := c.queue(), pattern(size)
		c.put(queue, string(body))
		equal(t, "the body is intact", bytes.Equal(c.consume(queue, noAck, nil).next().Body, body), true)
	})
}

func TestBodiesAreCutToTheConsumersFrameSize(t *testing.T) {
	each(t, map[string]uint32{"8192": 8192, "4096": 4096}, func(t *testing.T, c *client, frameMax uint32) {
		if frameMax < 8192 {
			warrenOnly(t, "RabbitMQ drops a client that asks for the smallest frames of the specification")
		}
		queue, body := c.queue(), pattern(300_000)
		c.put(queue, string(body))
		r := c.rawTuned(tuning{channelMax: 1, frameMax: frameMax})
		r.write(consumeFrame(1, queue, "small", noAckBit))
		r.expect(1, basicConsumeOk)
		r.expect(1, basicDeliver)
		got := r.content()
		equal(t, "the body is intact", bytes.Equal(got.body, body), true)
		if got.largest > int(frameMax) {
			t.Errorf("got a frame of %d bytes", got.largest)
		}
	})
}

func TestEmptyBodyHasNoFrame(t *testing.T) {
	c := setup(t)
	r := c.raw()
	r.echo(c.queue(), noProperties, "")
	r.roundTrip(1)
}

func TestOversizedBodyClosesOnlyItsChannel(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.refuses(amqp.PreconditionFailed, send("", queue, 0, amqp.Publishing{Body: make([]byte, maxBodySize+1)}))
	c.wantQueue(queue)
}

func TestOversizedBodyIsRefusedWhenAnnounced(t *testing.T) {
	warrenOnly(t, "RabbitMQ reads the body first")
	each(t, map[string]uint64{"one too many": maxBodySize + 1, "all 64 bits": 1<<64 - 1}, func(_ *testing.T, c *client, size uint64) {
		r := c.raw()
		r.write(publishFrame(1, "k"), contentHeader(1, size, noProperties))
		r.wantClose(1, amqp.PreconditionFailed)
		r.write(frame(frameBody, 1, pattern(1000)), method(1, channelCloseOk))
		r.openChannel(1)
	})
}

func TestMessageSizeLimitIsConfigurable(t *testing.T) {
	warrenOnly(t, "sets the limit")
	c := setup(t, func(config *server.Config) { config.MaxMessageSize = 1000 })
	queue := c.queue()
	c.put(queue, string(pattern(1000)))
	c.refuses(amqp.PreconditionFailed, send("", queue, 0, amqp.Publishing{Body: pattern(1001)}), "1001", "1000")
	c.wantReady(queue, 1)
}

// This test is not parallel, because it measures the whole process.
func TestMemoryDoesNotFollowAnAnnouncedSize(t *testing.T) {
	warrenOnly(t, "measures the embedded broker")
	const channels = 32
	r := newBroker(t).raw()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for channel := uint16(2); channel < 2+channels; channel++ {
		r.openChannel(channel)
		r.write(publishFrame(channel, "k"), contentHeader(channel, maxBodySize, noProperties), frame(frameBody, channel, u8(0)))
	}
	r.roundTrip(1)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxBodySize {
		t.Errorf("%d bodies of one byte so far cost %d bytes", channels, allocated)
	}
}
