package test

import (
	"math"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const minusTwo = 1<<64 - 2

func TestEveryFieldTypePassesUnchanged(t *testing.T) {
	c := setup(t)
	queue, r := c.queue(), c.raw()
	for tag, value := range map[byte][]byte{
		't': u8(1), 'b': u8(0xFE), 'B': u8(0xFE), 's': u16(0xFFFE), 'u': u16(0xFFFE),
		'I': u32(0xFFFFFFFE), 'i': u32(0xFFFFFFFE), 'l': u64(minusTwo),
		'f': u32(math.Float32bits(1.5)), 'd': u64(math.Float64bits(-2.25)), 'D': append(u8(2), u32(12345)...),
		'S': sized([]byte("not UTF-8: \xff\x00")), 'x': sized([]byte{0, 1, 2}), 'T': u64(1_700_000_000), 'V': nil,
		'A': sized(u8('t'), u8(1), u8('V'), u8('A'), sized()), 'F': sized(field("inner", 's', u16(7))),
	} {
		properties := headersProperty(field("k", tag, value))
		equal(t, "properties with the tag "+string(tag), r.echo(queue, properties, "m").properties, properties)
	}
}

func TestCapitalLIsDeliveredAsSmallL(t *testing.T) {
	c := setup(t)
	headers := func(tag byte) []byte {
		return headersProperty(
			field("array", 'A', sized(u8(tag), u64(minusTwo))),
			field("letter", 'S', sized([]byte("L"))),
			field("plain", tag, u64(minusTwo)),
			field("table", 'F', sized(field("L", tag, u64(1<<40)))),
		)
	}
	equal(t, "properties", c.raw().echo(c.queue(), headers('L'), "m").properties, headers('l'))
}

func TestCapitalLInArguments(t *testing.T) {
	c := setup(t)
	queue, r := c.name(), c.raw()
	r.write(declareFrame(1, queue, durableBit, field("x-message-ttl", 'L', u64(1<<33))))
	r.expect(1, queueDeclareOk)
	c.do(declareQueue(queue, durable, amqp.Table{"x-message-ttl": int64(1 << 33)}))
}

func TestMalformedTableEndsTheConnection(t *testing.T) {
	each(t, map[string][]byte{
		"tag U":           field("k", 'U', u16(1)),
		"unknown tag":     field("k", '?', nil),
		"short integer":   field("k", 'l', u16(1)),
		"overlong string": field("k", 'S', u32(1<<31)),
		"overlong table":  field("k", 'F', u32(1<<32-1)),
	}, func(t *testing.T, c *client, entry []byte) {
		queue := c.queue()
		for _, frames := range [][]byte{
			declareFrame(1, c.name(), durableBit, entry),
			messageFrames(1, queue, headersProperty(entry), "m"),
		} {
			r := c.raw()
			r.write(frames)
			r.wantHangUp()
		}
		equal(t, "messages", c.inspect(queue).Messages, 0)
	})
}

// nested returns a field that makes the table that holds it so many levels deep. The tag is F or A.
func nested(levels int, tag byte) []byte {
	value := sized()
	for range levels - 2 {
		if tag == 'A' {
			value = sized(u8(tag), value)
		} else {
			value = sized(field("k", tag, value))
		}
	}
	return field("k", tag, value)
}

func TestNestingLimit(t *testing.T) {
	const maxLevels = 32
	each(t, map[string]byte{"tables": 'F', "arrays": 'A'}, func(t *testing.T, c *client, tag byte) {
		queue, deepest := c.queue(), headersProperty(nested(maxLevels, tag))
		equal(t, "properties", c.raw().echo(queue, deepest, "m").properties, deepest)

		warrenOnly(t, "RabbitMQ has no limit")
		for _, frames := range [][]byte{
			messageFrames(1, queue, headersProperty(nested(maxLevels+1, tag)), "m"),
			declareFrame(1, c.name(), durableBit, nested(maxLevels+1, tag)),
			declareFrame(1, c.name(), durableBit, nested(2000, tag)),
		} {
			r := c.raw()
			r.write(frames)
			r.wantClose(0, amqp.FrameError)
		}
		c.wantQueue(queue)
	})
}

func TestPropertiesPassByteForByte(t *testing.T) {
	const contentType, priority, correlationID, timestamp, clusterID = 1 << 15, 1 << 11, 1 << 10, 1 << 6, 1 << 2
	each(t, map[string][]byte{
		"none":              noProperties,
		"empty strings":     slices.Concat(u16(contentType|correlationID), shortString(""), shortString("")),
		"empty headers":     headersProperty(),
		"priority 0":        append(u16(priority), 0),
		"timestamp 0":       append(u16(timestamp), u64(0)...),
		"largest timestamp": append(u16(timestamp), u64(math.MaxUint64)...),
		"cluster id":        append(u16(clusterID), shortString("c")...),
	}, func(t *testing.T, c *client, properties []byte) {
		equal(t, "properties", c.raw().echo(c.queue(), properties, "m").properties, properties)
	})
}

// everyProperty is a persistent message that leaves no property out.
func everyProperty(user string) amqp.Publishing {
	return amqp.Publishing{
		Headers:     amqp.Table{"text": "t", "number": int32(-1), "list": []any{true, amqp.Table{"k": nil}}},
		ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 3,
		CorrelationId: "correlation", ReplyTo: "replies", Expiration: "3600000", MessageId: "id",
		Timestamp: time.Unix(1_700_000_000, 0), Type: "type", UserId: user, AppId: "app", Body: []byte("m"),
	}
}

// asPublished returns the message of a delivery, as a client would publish it again.
func asPublished(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Headers:     d.Headers,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

func TestEveryPropertyIsDelivered(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		queue, msg := c.queue(), everyProperty(c.uri().Username)
		c.publish("", queue, msg)
		equal(t, "message", asPublished(c.consume(queue, 0, nil).next()), msg)
	})
}

func TestForeignUserID(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.refuses(amqp.PreconditionFailed, send("", queue, 0, amqp.Publishing{UserId: "mallory"}), "mallory")
	c.wantQueue(queue)
}
