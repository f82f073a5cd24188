package test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var streamType = amqp.Table{"x-queue-type": "stream"}

// read consumes from a stream on a channel of its own, with room for all that a test publishes.
func (c *client) read(stream string, args amqp.Table) *consumer {
	c.t.Helper()
	reader := c.channel()
	reader.do(prefetch(10_000, 0))
	return reader.consume(stream, 0, args)
}

func fromOffset(offset any) amqp.Table { return amqp.Table{"x-stream-offset": offset} }

func streamOffset(d amqp.Delivery) int64 {
	offset, _ := d.Headers["x-stream-offset"].(int64)
	return offset
}

func TestStreamKeepsWhatIsReadAndGivesEveryConsumerAll(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	live := c.read(stream, nil)
	c.put(stream, numbers(300)...)
	for _, reader := range []*consumer{live, c.read(stream, fromOffset("first")), c.read(stream, fromOffset("first"))} {
		for i, body := range numbers(300) {
			d := reader.want(body)
			equal(t, "offset", d.Headers["x-stream-offset"], any(int64(i)))
			equal(t, "redelivered", d.Redelivered, false)
			must(t, d.Ack(false))
		}
	}
	c.wantReady(stream, 300)
	if externalURL == "" { // RabbitMQ answers 0
		c.wantConsumers(stream, 3)
	}
}

func TestStreamDeliversWhatWasPublished(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	c.do(bind("amq.topic", stream+".*", stream, nil))
	sent := amqp.Publishing{
		Headers:     amqp.Table{"text": "é", "number": int32(-7), "yes": true, "x-stream-offset": int64(99)},
		ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
		MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), Type: "t", UserId: c.uri().Username, AppId: "a", Body: pattern(700 << 10),
	}
	c.publish("amq.topic", stream+".eu", sent, text(""))
	reader := c.read(stream, fromOffset("first"))
	d := reader.next()
	sent.Headers["x-stream-offset"] = int64(0)
	equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{"amq.topic", stream + ".eu"})
	equal(t, "message", amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId,
		AppId: d.AppId, Body: d.Body,
	}, sent)
	equal(t, "headers of a bare message", reader.want("").Headers, amqp.Table{"x-stream-offset": int64(1)})
}

func TestStreamOffsets(t *testing.T) {
	each(t, map[string]struct {
		offset any
		want   []string
	}{
		"none":         {nil, []string{"3", "4"}},
		"next":         {"next", []string{"3", "4"}},
		"first":        {"first", numbers(5)},
		"last":         {"last", []string{"2", "3", "4"}},
		"a number":     {int64(1), []string{"1", "2", "3", "4"}},
		"a short":      {int16(2), []string{"2", "3", "4"}},
		"ahead":        {4, []string{"4"}},
		"a past time":  {time.Now().Add(-time.Hour), numbers(5)},
		"a later time": {time.Now().Add(time.Hour), []string{"3", "4"}},
		"an age":       {"1h", numbers(5)},
	}, func(t *testing.T, c *client, tc struct {
		offset any
		want   []string
	}) {
		stream := c.queue(streamType)
		c.put(stream, "0", "1")
		c.put(stream, "2")
		var args amqp.Table
		if tc.offset != nil {
			args = fromOffset(tc.offset)
		}
		reader := c.read(stream, args)
		c.put(stream, "3", "4")
		reader.want(tc.want...)
	})
}

func TestStreamTimeDividesOldFromNew(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	c.put(stream, "old")
	divide := time.Now().Truncate(time.Second).Add(time.Second) // a timestamp is whole seconds
	eventually(t, "the next second", func() bool { return time.Now().After(divide) })
	c.put(stream, "new")
	c.read(stream, fromOffset(divide)).want("new")
}

func TestStreamPrefetchIsCreditThatAnyOutcomeGives(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	c.put(stream, numbers(7)...)
	c.do(prefetch(2, 0))
	reader := c.consume(stream, 0, fromOffset("first"))
	reader.want("0", "1")
	c.read(stream, fromOffset("first")).want(numbers(7)...) // which gives the first time to overstep
	equal(t, "deliveries beyond the prefetch", len(reader.deliveries), 0)
	c.do(ack(1, 0))
	reader.want("2")
	c.do(nack(2, requeue))
	reader.want("3")
	c.do(reject(3, 0))
	reader.want("4")
	c.do(ack(5, multiple))
	reader.want("5", "6")
	c.reopen()
	c.wantReady(stream, 7)
}

func TestStreamSharesAChannelWidePrefetch(t *testing.T) {
	warrenOnly(t, "RabbitMQ refuses a global prefetch on a stream")
	c := setup(t)
	stream, queue := c.queue(streamType), c.queue()
	c.put(stream, "s0", "s1")
	c.put(queue, "q")
	c.do(prefetch(10, 0), prefetch(1, global))
	taken := c.consume(queue, 0, nil).want("q")
	reader := c.consume(stream, 0, fromOffset("first"))
	must(t, taken.Ack(false))
	first := reader.want("s0")
	equal(t, "delivery tag", first.DeliveryTag, 2)
	must(t, first.Ack(false))
	reader.want("s1")
}

func TestStreamFilters(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	valued := func(value string) amqp.Publishing {
		return withHeaders(value, amqp.Table{"x-stream-filter-value": value})
	}
	for _, msg := range []amqp.Publishing{valued("red"), valued("green"), text("none"), valued("blue"), valued("red")} {
		c.publish("", stream, msg)
	}
	filtered := func(filter any, unfiltered bool) *consumer {
		return c.read(stream, amqp.Table{"x-stream-offset": "first", "x-stream-filter": filter, "x-stream-match-unfiltered": unfiltered})
	}
	equal(t, "offset", streamOffset(filtered("red", false).want("red", "red")), 4)
	filtered([]any{"blue", "green"}, false).want("green", "blue")
	filtered("blue", true).want("none", "blue")
}

func TestStreamRefusesWhatItCannotDo(t *testing.T) {
	t.Run("declare", func(t *testing.T) {
		c := setup(t)
		for _, f := range []flags{0, durable | exclusive, durable | autoDelete} {
			c.refuses(amqp.PreconditionFailed, declareQueue(c.name(), f, streamType), "invalid property")
		}
		for name, value := range (amqp.Table{
			"x-message-ttl": 5, "x-expires": 50_000, "x-max-length": 5, "x-overflow": "drop-head", "x-dead-letter-exchange": "x",
			"x-max-priority": 3, "x-single-active-consumer": true, "x-delivery-limit": 3, "x-max-age": "1d",
		}) {
			c.refuses(amqp.PreconditionFailed, declareQueue(c.name(), durable, amqp.Table{"x-queue-type": "stream", name: value}), name)
		}
		c.refuses(amqp.PreconditionFailed, declareQueue(c.name(), durable, amqp.Table{"x-max-age": "1h"}), "x-max-age")
		stream := c.queue(streamType, amqp.Table{
			"x-max-age": "7D", "x-initial-cluster-size": 1, "x-queue-leader-locator": "balanced", "x-stream-filter-size-bytes": 32,
		})
		c.refuses(amqp.PreconditionFailed, declareQueue(stream, durable, streamType), "inequivalent")
	})
	t.Run("no prefetch", func(t *testing.T) {
		c := setup(t)
		c.refuses(amqp.PreconditionFailed, subscribe(c.queue(streamType), "tag", 0, nil), "prefetch count is not set")
	})
	t.Run("an offset in a queue", func(t *testing.T) {
		c := setup(t)
		c.refuses(amqp.PreconditionFailed, subscribe(c.queue(), "tag", 0, fromOffset("next")), "invalid arg 'x-stream-offset'")
	})
	t.Run("consumer arguments", func(t *testing.T) {
		warrenOnly(t, "RabbitMQ ends the connection with 541")
		c := setup(t)
		stream := c.queue(streamType)
		for name, value := range (amqp.Table{"x-stream-offset": "soon", "x-stream-filter": []any{1}, "x-stream-match-unfiltered": "yes"}) {
			c.do(prefetch(1, 0))
			c.refuses(amqp.PreconditionFailed, subscribe(stream, "tag", 0, amqp.Table{name: value}), name)
		}
	})
	for name, refused := range map[string]func(string) op{
		"get":    fetch,
		"purge":  func(stream string) op { return purge(stream, 0) },
		"no-ack": func(stream string) op { return subscribe(stream, "tag", noAck, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			c := setup(t)
			c.do(prefetch(1, 0))
			c.refuses(amqp.NotImplemented, refused(c.queue(streamType)), "not supported by stream")
		})
	}
}

func TestStreamIsATargetLikeAnyQueue(t *testing.T) {
	c := setup(t)
	stream, other, fanout := c.queue(streamType), c.queue(), c.exchange("fanout", nil)
	c.do(bind(fanout, "", stream, nil), bind(fanout, "", other, nil))
	reader := c.read(stream, nil)
	c.publish(fanout, "", text("routed"))
	reader.want("routed")
	c.wantQueue(other, "routed")

	work := c.queue(deadLetterTo(stream))
	c.put(work, "dead")
	must(t, c.get(work, "dead").Reject(false))
	equal(t, "reason", reader.want("dead").Headers["x-first-death-reason"], any("rejected"))

	tx := c.channel()
	tx.do((*amqp.Channel).Tx, send("", stream, 0, text("undone")), (*amqp.Channel).TxRollback,
		send("", stream, 0, text("one")), send(fanout, "", 0, text("two")), (*amqp.Channel).TxCommit)
	equal(t, "offset", streamOffset(reader.want("one", "two")), 3)
}

func TestStreamThatIsDeletedCancelsAndStartsAgain(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType)
	c.put(stream, "old")
	c.do(prefetch(5, 0))
	cancelled := c.ch.NotifyCancel(make(chan string, 1))
	reader := c.consume(stream, 0, fromOffset("first"))
	reader.want("old")
	c.channel().do(deleteQueue(stream, 0))
	equal(t, "cancelled", receive(t, "basic.cancel", cancelled), reader.tag)
	c.do(declareQueue(stream, durable, streamType))
	c.put(stream, "new")
	equal(t, "offset", streamOffset(c.read(stream, fromOffset("first")).want("new")), 0)
}

// fill publishes messages of 500 bytes whose ids are their numbers, each in a batch of its own.
func (c *client) fill(stream string, count int) {
	c.t.Helper()
	for _, id := range numbers(count) {
		c.publish("", stream, amqp.Publishing{MessageId: id, Body: pattern(500)})
	}
}

// wantTrimmed waits until a stream that fill wrote to has lost its first half, and not its last message.
func (c *client) wantTrimmed(stream string, count int) {
	c.t.Helper()
	eventually(c.t, "retention", func() bool {
		c.reopen()
		c.do(prefetch(count, 0))
		reader, kept := c.consume(stream, 0, fromOffset(0)), []string{}
		for !slices.Contains(kept, strconv.Itoa(count-1)) {
			d := reader.next()
			if kept = append(kept, d.MessageId); externalURL == "" { // RabbitMQ skips an offset at each segment
				equal(c.t, "offset", strconv.FormatInt(streamOffset(d), 10), d.MessageId)
			}
		}
		// A reader that retention overtakes meets a gap.
		return len(kept) < count/2 && slices.Equal(kept, numbers(count)[count-len(kept):])
	})
}

func TestStreamRetentionBySize(t *testing.T) {
	c := setup(t)
	stream := c.queue(streamType, amqp.Table{"x-max-length-bytes": 8000, "x-stream-max-segment-size-bytes": 2000})
	c.fill(stream, 60)
	c.wantTrimmed(stream, 60)
}

func TestStreamRetentionByAge(t *testing.T) {
	warrenOnly(t, "RabbitMQ keeps the last segment")
	c := setup(t)
	stream, start := c.queue(streamType, amqp.Table{"x-max-age": "1s"}), time.Now()
	c.put(stream, "old", "old")
	c.wantReady(stream, 0)
	notBefore(t, "expired", start, time.Second)
	c = c.restart()
	reader := c.read(stream, fromOffset("first"))
	c.put(stream, "new")
	equal(t, "offset", streamOffset(reader.want("new")), 2)
}

func TestStreamPolicies(t *testing.T) {
	m := setupManager(t)
	policy := func(name, applyTo string, priority int, definition string) {
		m.want(http.StatusCreated, "PUT policies/"+m.vhost+"/"+name,
			`{"pattern":".","apply-to":"`+applyTo+`","priority":`+strconv.Itoa(priority)+`,"definition":`+definition+`}`)
	}
	policy("work", "queues", 9, `{"message-ttl":600000,"max-length-bytes":1000000}`) // which is for no stream
	policy("retention", "streams", 1, `{"max-length-bytes":8000,"max-age":"7D","stream-max-segment-size-bytes":2000}`)
	c := m.connect()
	stream := c.queue(streamType, amqp.Table{"x-max-length-bytes": 100}) // the policy wins
	c.fill(stream, 60)
	c.wantTrimmed(stream, 60)
	eventually(t, "more than the argument would keep", func() bool { return c.inspect(stream).Messages > 8 })
}

func TestStreamIsAVHostsDefaultType(t *testing.T) {
	m := setupManager(t)
	m.want(http.StatusNoContent, "PUT vhosts/"+m.vhost, `{"default_queue_type":"stream"}`)
	c := m.connect()
	c.refuses(amqp.NotImplemented, fetch(c.queue()), "not supported by stream")
}

func TestStreamSurvivesARestartAndOutgrowsMemory(t *testing.T) {
	warrenOnly(t, "it restarts the broker")
	c := setup(t)
	stream, body := c.queue(streamType), pattern(10<<10)
	const count = 2000 // more than a queue keeps in memory
	c.publish("", stream, slices.Repeat([]amqp.Publishing{{Body: body}}, count)...)
	c = c.restart()
	c.wantReady(stream, count)
	c.put(stream, "last")
	for _, from := range []int64{0, 1234} {
		reader := c.read(stream, fromOffset(from))
		for offset := from; offset < count; offset++ {
			equal(t, "offset", streamOffset(reader.want(string(body))), offset)
		}
		reader.want("last")
	}
}
