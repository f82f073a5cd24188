package test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestDefaultExchange(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, "m")
	d := c.get(queue, "m")
	equal(t, "envelope", envelopeOf(d), envelope{"", queue})
	equal(t, "routed to a missing queue", c.routes("", c.name(), text("m")), false)
}

type envelope struct{ exchange, key string }

func envelopeOf(d amqp.Delivery) envelope { return envelope{d.Exchange, d.RoutingKey} }

func TestDirect(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("direct", nil)
	first, second := c.boundQueue(exchange, "a", "both", "#"), c.boundQueue(exchange, "both", "")
	for _, key := range []string{"a", "A", "both", "", "other", "#"} {
		c.publish(exchange, key, text(key))
	}
	c.wantQueue(first, "a", "both", "#")
	c.wantQueue(second, "both", "")
}

func TestFanout(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("fanout", nil)
	first, second := c.boundQueue(exchange, "a", "b"), c.boundQueue(exchange, "")
	c.publish(exchange, "any", text("1"))
	c.do(unbind(exchange, "a", first, nil), unbind(exchange, "", second, nil))
	c.publish(exchange, "any", text("2"))
	c.wantQueue(first, "1", "2")
	c.wantQueue(second, "1")
}

func TestTopic(t *testing.T) {
	c := setup(t)
	exchange, queue := c.exchange("topic", nil), c.queue()
	stars := strings.Repeat("*.", 27)
	for pattern, keys := range map[string]struct{ match, miss []string }{
		"a.b":         {[]string{"a.b"}, []string{"a", "a.b.c", "A.b", "a.*", "a.#"}},
		"":            {[]string{""}, []string{"a", "."}},
		"*":           {[]string{"a", "*", "#"}, []string{"", "a.b", "a.", "."}},
		"*.*":         {[]string{"a.b", "a.", ".a", "."}, []string{"", "a", "a.b.c"}},
		"#":           {[]string{"", "a", "a.b.c", "."}, nil},
		"a.#":         {[]string{"a", "a.", "a.b.c"}, []string{"", "b.a", "ab"}},
		"#.z":         {[]string{"z", "a.b.z", "z.z"}, []string{"z.a", "az"}},
		"a.#.z":       {[]string{"a.z", "a.b.c.z", "a.z.z"}, []string{"a", "a.z.b"}},
		"a.*.z":       {[]string{"a.b.z", "a..z"}, []string{"a.z", "a.b.c.z"}},
		"#.*":         {[]string{"a", "a.b.c"}, []string{""}},
		"#.#.#":       {[]string{"", "a", "a.b.c.d"}, nil},
		"#.a.#.b.#":   {[]string{"a.b", "x.a.y.b.z", "b.a.b"}, []string{"b.a"}},
		"a*":          {[]string{"a*"}, []string{"a", "ab"}},
		"a#":          {[]string{"a#"}, []string{"a", "a.b"}},
		stars + "1.#": {[]string{strings.Repeat("0.", 27) + "1.task"}, []string{strings.Repeat("0.", 28) + "task"}},
	} {
		c.do(bind(exchange, pattern, queue, nil))
		for want, keys := range map[bool][]string{true: keys.match, false: keys.miss} {
			for _, key := range keys {
				equal(t, fmt.Sprintf("%q matches %q", pattern, key), c.routes(exchange, key, text("m")), want)
			}
		}
		equal(t, "copies for "+pattern, len(c.drain(queue)), len(keys.match))
		c.do(unbind(exchange, pattern, queue, nil))
	}
}

func TestHeaders(t *testing.T) {
	type table = amqp.Table
	type matching struct {
		binding     table
		match, miss []table
	}
	var widths []table
	for _, seven := range sevens {
		widths = append(widths, table{"n": seven})
	}
	each(t, map[string]matching{
		"all by default":   {table{"a": 1, "b": "x"}, []table{{"a": 1, "b": "x", "c": 3}}, []table{nil, {"a": 1}, {"a": 1, "b": "y"}}},
		"all":              {table{"x-match": "all", "a": 1, "b": 2}, []table{{"a": 1, "b": 2}}, []table{{"b": 2}}},
		"any":              {table{"x-match": "any", "a": 1, "b": 2}, []table{{"a": 1}, {"a": 0, "b": 2}}, []table{nil, {"a": 2}}},
		"all skips x-":     {table{"a": 1, "x-b": 2}, []table{{"a": 1}, {"a": 1, "x-b": 3}}, []table{{"x-b": 2}}},
		"any skips x-":     {table{"x-match": "any", "a": 1, "x-b": 2}, []table{{"a": 1}}, []table{{"x-b": 2}}},
		"all-with-x":       {table{"x-match": "all-with-x", "a": 1, "x-b": 2}, []table{{"a": 1, "x-b": 2}}, []table{{"a": 1}}},
		"any-with-x":       {table{"x-match": "any-with-x", "a": 1, "x-b": 2}, []table{{"x-b": 2}}, []table{{"x-match": "any-with-x"}}},
		"all of nothing":   {nil, []table{nil, {"a": 1}}, nil},
		"any of nothing":   {table{"x-match": "any"}, nil, []table{nil, {"a": 1}}},
		"void is presence": {table{"a": nil}, []table{{"a": 1}, {"a": nil}}, []table{nil, {"b": 1}}},
		"integer widths":   {table{"n": int16(7)}, widths, []table{{"n": "7"}, {"n": 8}}},
		"signs":            {table{"n": int8(-1)}, []table{{"n": int64(-1)}}, []table{{"n": uint8(255)}}},
		"booleans":         {table{"b": true}, []table{{"b": true}}, []table{{"b": false}, {"b": 1}, {"b": "true"}}},
	}, func(t *testing.T, c *client, tc matching) {
		exchange := c.exchange("headers", nil)
		c.do(bind(exchange, "ignored", c.queue(), tc.binding))
		for want, tables := range map[bool][]table{true: tc.match, false: tc.miss} {
			for _, headers := range tables {
				equal(t, fmt.Sprintf("%#v matches", headers), c.routes(exchange, "k", amqp.Publishing{Headers: headers}), want)
			}
		}
	})
}

func TestUnknownMatchMode(t *testing.T) {
	c := setup(t)
	exchange, queue := c.exchange("headers", nil), c.queue()
	for _, mode := range []any{"most", 1} {
		c.refuses(amqp.PreconditionFailed, bind(exchange, "", queue, amqp.Table{"x-match": mode}), "x-match")
	}
}

func TestArgumentsArePartOfABinding(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("direct", nil)
	queue := c.boundQueue(exchange, "k", "k")
	c.do(bind(exchange, "k", queue, amqp.Table{"a": 1}))
	c.do(unbind(exchange, "k", queue, nil), unbind(exchange, "k", queue, amqp.Table{"a": 2}))
	equal(t, "routed by the binding that is left", c.routes(exchange, "k", text("m")), true)
	c.do(unbind(exchange, "k", queue, amqp.Table{"a": 1}))
	equal(t, "routed with no binding", c.routes(exchange, "k", text("m")), false)
}

func TestOrderOfBindingArgumentsMeansNothing(t *testing.T) {
	c := setup(t)
	exchange, queue, r := c.exchange("direct", nil), c.queue(), c.raw()
	a, b := field("a", 'I', u32(1)), field("b", 'I', u32(2))
	for _, args := range [][]byte{sized(a, b), sized(b, a)} {
		r.write(method(1, queueBind, u16(0), shortString(queue), shortString(exchange), shortString("k"), u8(0), args))
		r.expect(1, queueBindOk)
	}
	c.do(unbind(exchange, "k", queue, amqp.Table{"a": 1, "b": 2}))
	equal(t, "routed", c.routes(exchange, "k", text("m")), false)
}

func TestOneCopyThroughManyPathsAndCycles(t *testing.T) {
	c := setup(t)
	first, left, right := c.exchange("topic", nil), c.exchange("fanout", nil), c.exchange("direct", nil)
	queue := c.boundQueue(first, "#", "k")
	c.do(
		bindExchange(first, "*", left), bindExchange(first, "k", right), bindExchange(first, "#", first),
		bindExchange(left, "", right), bindExchange(right, "k", first),
		bind(left, "", queue, nil), bind(right, "k", queue, nil),
	)
	far := c.boundQueue(right, "k")
	c.publish(first, "k", text("m"))
	for _, queue := range []string{queue, far} {
		equal(t, "envelope", envelopeOf(c.wantQueue(queue, "m")[0]), envelope{first, "k"})
	}
}

func TestExchangeBindingEnds(t *testing.T) {
	c := setup(t)
	source, destination := c.exchange("direct", nil), c.exchange("fanout", nil)
	c.do(bindExchange(source, "k", destination))
	equal(t, "routed with no queue behind the binding", c.routes(source, "k", text("m")), false)
	queue := c.boundQueue(destination, "")
	equal(t, "routed", c.routes(source, "k", text("m")), true)
	c.do(unbindExchange(source, "k", destination))
	equal(t, "routed after unbind", c.routes(source, "k", text("m")), false)

	c.do(bindExchange(source, "k", destination), deleteExchange(destination, 0))
	c.do(declareExchange(destination, "fanout", durable, nil), bind(destination, "", queue, nil))
	equal(t, "routed to a new destination of the same name", c.routes(source, "k", text("m")), false)
}

func TestInternalExchange(t *testing.T) {
	c := setup(t)
	front, inner := c.exchange("fanout", nil), c.name()
	c.do(declareExchange(inner, "fanout", internal, nil), bindExchange(front, "", inner))
	queue := c.boundQueue(inner, "")
	c.refuses(amqp.AccessRefused, send(inner, "", 0, text("direct")), "internal")
	c.publish(front, "", text("through a binding"))
	c.wantQueue(queue, "through a binding")
}

func TestReturnCarriesTheMessage(t *testing.T) {
	c := setup(t)
	exchange, msg := c.exchange("direct", nil), everyProperty(c.uri().Username)
	msg.Body = pattern(200_000)
	c.do(send(exchange, "not mandatory", 0, msg), send(exchange, "k", mandatory, msg))
	got := receive(t, "a return", c.returns)
	equal(t, "envelope", envelope{got.Exchange, got.RoutingKey}, envelope{exchange, "k"})
	equal(t, "reply", fmt.Sprint(got.ReplyCode, " ", got.ReplyText), "312 NO_ROUTE")
	equal(t, "headers", got.Headers, msg.Headers)
	equal(t, "correlation id", got.CorrelationId, msg.CorrelationId)
	equal(t, "the body is intact", string(got.Body) == string(msg.Body), true)
}

func TestImmediateIsNotImplemented(t *testing.T) {
	c := setup(t)
	c.refuses(amqp.NotImplemented, send("", c.queue(), immediate, text("m")), "immediate")
}

func alternate(exchange string) amqp.Table { return amqp.Table{"alternate-exchange": exchange} }

func TestAlternateExchangesChain(t *testing.T) {
	c := setup(t)
	last := c.exchange("fanout", nil)
	middle := c.exchange("direct", alternate(last))
	first := c.exchange("direct", alternate(middle))
	queues := map[string]string{"a": c.boundQueue(first, "a"), "b": c.boundQueue(middle, "a", "b"), "c": c.boundQueue(last, "")}
	for key := range queues {
		equal(t, "routed by "+key, c.routes(first, key, text(key)), true)
	}
	for key, queue := range queues {
		equal(t, "envelope", envelopeOf(c.wantQueue(queue, key)[0]), envelope{first, key})
	}
}

func TestMissingOrCircularAlternateIsUnroutable(t *testing.T) {
	c := setup(t)
	second := c.name()
	first := c.exchange("direct", alternate(second))
	equal(t, "routed to a missing alternate", c.routes(first, "k", text("m")), false)
	c.do(declareExchange(second, "direct", durable, alternate(first)))
	equal(t, "routed in a circle", c.routes(first, "k", text("m")), false)
	c.boundQueue(second, "k")
	equal(t, "routed once the alternate has a queue", c.routes(first, "k", text("m")), true)
}

func TestCCAndBCC(t *testing.T) {
	each(t, map[string]string{"default": "", "direct": "direct", "topic": "topic"}, func(t *testing.T, c *client, kind string) {
		to, cc, bcc := c.queue(), c.queue(), c.queue()
		exchange := ""
		if kind != "" {
			exchange = c.exchange(kind, nil)
			c.do(bind(exchange, to, to, nil), bind(exchange, cc, cc, nil), bind(exchange, bcc, bcc, nil))
		}
		c.publish(exchange, to, withHeaders("m", amqp.Table{"CC": []any{cc, to}, "BCC": []any{bcc, cc}, "other": true}))
		for _, queue := range []string{to, cc, bcc} {
			d := c.wantQueue(queue, "m")[0]
			equal(t, "envelope", envelopeOf(d), envelope{exchange, to})
			equal(t, "headers", d.Headers, amqp.Table{"CC": []any{cc, to}, "other": true})
		}
	})
}

func TestCCAndBCCMustBeArrays(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	for _, name := range []string{"CC", "BCC"} {
		c.refuses(amqp.PreconditionFailed, send("", queue, 0, withHeaders("m", amqp.Table{name: "key"})), name)
	}
	c.wantQueue(queue)
}
