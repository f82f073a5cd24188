package test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestClosingChannelDropsItsFrames(t *testing.T) {
	c := setup(t)
	queue, r := c.queue(), c.raw()
	r.openChannel(2)
	r.write(getFrame(1, c.name()))
	r.wantClose(1, amqp.NotFound)

	r.write(messageFrames(1, queue, noProperties, "dropped"), getFrame(1, queue))
	r.roundTrip(2)
	r.write(method(1, channelCloseOk))
	r.openChannel(1)
	equal(t, "first message", string(r.echo(queue, noProperties, "kept").body), "kept")
}

func TestCrossingChannelCloses(t *testing.T) {
	c := setup(t)
	r := c.raw()
	r.write(getFrame(1, c.name()), closeFrame(1, channelClose))
	r.wantClose(1, amqp.NotFound)
	r.expect(1, channelCloseOk)
	r.write(method(1, channelCloseOk))
	r.openChannel(1)
	r.roundTrip(1)
}

func TestCrossingConnectionCloses(t *testing.T) {
	r := setup(t).raw()
	r.write(openFrame(1))
	r.wantClose(0, amqp.ChannelError)
	r.write(closeFrame(0, connectionClose))
	r.expect(0, connectionCloseOk)
}

func TestPublishesBeforeACleanCloseArrive(t *testing.T) {
	type closing struct {
		channel   uint16
		close, ok methodID
	}
	each(t, map[string]closing{
		"channel":    {1, channelClose, channelCloseOk},
		"connection": {0, connectionClose, connectionCloseOk},
	}, func(_ *testing.T, c *client, tc closing) {
		queue, r, bodies := c.queue(), c.raw(), numbers(1000)
		var frames []byte
		for _, body := range bodies {
			frames = append(frames, messageFrames(1, queue, noProperties, body)...)
		}
		r.write(frames, closeFrame(tc.channel, tc.close))
		r.expect(tc.channel, tc.ok)
		c.consume(queue, noAck, nil).want(bodies...)
	})
}

func TestUnfinishedPublishIsDiscarded(t *testing.T) {
	c := setup(t)
	queue, r := c.queue(), c.raw()
	witness := c.name()
	r.write(declareFrame(1, witness, exclusiveBit))
	r.expect(1, queueDeclareOk)
	r.write(publishFrame(1, queue), contentHeader(1, 10, noProperties), frame(frameBody, 1, []byte("half")))
	must(t, r.socket.Close())
	c.wantGone(findQueue(witness))
	c.wantQueue(queue)
}

func TestChannelErrorSparesOtherChannels(t *testing.T) {
	c := setup(t)
	queue, other := c.queue(), c.channel()
	consumer := other.consume(queue, noAck, nil)
	c.refuses(amqp.NotFound, findQueue(c.name()))
	c.put(queue, "m")
	consumer.want("m")
}

// Spring AMQP decides from the class and method of a close whether to try again.
func TestCloseNamesTheMethod(t *testing.T) {
	c := setup(t)
	missing, queue, exchange := c.name(), c.queue(), c.exchange("direct", nil)
	c.consume(queue, exclusive, nil)
	exchangeFrame := func(name string, bits uint8) []byte {
		return method(1, exchangeDeclare, u16(0), shortString(name), shortString("topic"), u8(bits), sized())
	}
	bindFrame := method(1, queueBind, u16(0), shortString(queue), shortString(missing), shortString(""), u8(0), sized())
	r := c.raw()
	for _, tc := range []struct {
		frames []byte
		code   int
		method methodID
		word   string
	}{
		{exchangeFrame(missing, passiveBit), amqp.NotFound, exchangeDeclare, missing},
		{exchangeFrame(exchange, durableBit), amqp.PreconditionFailed, exchangeDeclare, exchange},
		{declareFrame(1, missing, passiveBit), amqp.NotFound, queueDeclare, missing},
		{declareFrame(1, queue, 0), amqp.PreconditionFailed, queueDeclare, queue},
		{bindFrame, amqp.NotFound, queueBind, missing},
		{consumeFrame(1, queue, "", 0), amqp.AccessRefused, basicConsume, "exclusive"},
		{getFrame(1, missing), amqp.NotFound, basicGet, missing},
		{method(1, basicAck, u64(77), u8(0)), amqp.PreconditionFailed, basicAck, "77"},
		{
			append(method(1, basicPublish, u16(0), shortString(missing), shortString(""), u8(0)), contentHeader(1, 0, noProperties)...),
			amqp.NotFound, basicPublish, missing,
		},
	} {
		r.write(tc.frames)
		reason, blamed := r.wantClose(1, tc.code)
		equal(t, "method blamed for "+reason, blamed, tc.method)
		equal(t, reason+" mentions "+tc.word, strings.Contains(reason, tc.word), true)
		r.write(method(1, channelCloseOk))
		r.openChannel(1)
	}
}

func TestCloseTextFitsALongName(t *testing.T) {
	setup(t).refuses(amqp.NotFound, findQueue(strings.Repeat("n", 255)))
}

func TestClientHangsUpFirstAfterCloseOk(t *testing.T) {
	r := setup(t).raw()
	r.write(closeFrame(0, connectionClose))
	r.expect(0, connectionCloseOk)
	must(t, r.socket.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := r.in.ReadByte(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read after close-ok: %v, want an open socket", err)
	}
}
