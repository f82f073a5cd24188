package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestBadQueueArgumentIsNamed(t *testing.T) {
	c := setup(t)
	queue := c.name()
	for name, values := range map[string][]any{
		"x-message-ttl":             {-1, "1000"},
		"x-expires":                 {0, -1, "1000"},
		"x-max-length":              {-1, "10"},
		"x-max-length-bytes":        {-1, "10"},
		"x-max-priority":            {256, -1, "5"},
		"x-overflow":                {"explode", 1},
		"x-dead-letter-exchange":    {1},
		"x-dead-letter-routing-key": {"without an exchange"},
		"x-single-active-consumer":  {"yes"},
	} {
		for _, value := range values {
			t.Logf("%s: %#v", name, value)
			c.refuses(amqp.PreconditionFailed, declareQueue(queue, durable, amqp.Table{name: value}), name)
		}
	}
	c.refuses(amqp.PreconditionFailed, declareQueue(queue, durable, amqp.Table{"x-queue-type": "pile"}), "pile")
	c.refuses(amqp.NotFound, findQueue(queue))
}

func TestAcceptedQueueArguments(t *testing.T) {
	each(t, map[string]amqp.Table{
		"queue mode":     {"x-queue-mode": "lazy"},
		"queue version":  {"x-queue-version": 2},
		"leader locator": {"x-queue-leader-locator": "client-local"},
		"group size":     {"x-queue-type": quorum, "x-quorum-initial-group-size": 3},
		"priority 255":   {"x-max-priority": 255},
		"unknown":        {"x-unheard-of": amqp.Table{"k": []any{1.5}}, "team": "payments"},
		"Celery's delay queue": {
			"x-queue-type": quorum, "x-message-ttl": int64(1000) << 27, "x-overflow": "reject-publish",
			"x-dead-letter-strategy": "at-least-once", "x-dead-letter-exchange": "next",
		},
	}, func(_ *testing.T, c *client, args amqp.Table) {
		queue := c.queue(args)
		c.do(declareQueue(queue, durable, args))
		c.put(queue, "m")
		c.wantQueue(queue, "m")
	})
}

func TestRedeclaringAQueueWithAnotherArgument(t *testing.T) {
	type change struct {
		name     string
		from, to any
		words    []string
	}
	each(t, map[string]change{
		"TTL":           {"x-message-ttl", 71000, 72000, []string{"71000", "72000"}},
		"expiry":        {"x-expires", 71000, 72000, []string{"71000", "72000"}},
		"length":        {"x-max-length", 7100, 7200, []string{"7100", "7200"}},
		"bytes":         {"x-max-length-bytes", 7100, 7200, []string{"7100", "7200"}},
		"priority":      {"x-max-priority", 18, 19, []string{"18", "19"}},
		"overflow":      {"x-overflow", "reject-publish", "drop-head", []string{"reject-publish", "drop-head"}},
		"dead letters":  {"x-dead-letter-exchange", "first", "second", []string{"first", "second"}},
		"single active": {"x-single-active-consumer", true, false, []string{"true", "false"}},
		"type":          {"x-queue-type", quorum, classic, []string{quorum, classic}},
	}, func(_ *testing.T, c *client, tc change) {
		args := amqp.Table{tc.name: tc.from}
		with, without := c.queue(args), c.queue()
		c.refuses(amqp.PreconditionFailed, declareQueue(with, durable, amqp.Table{tc.name: tc.to}), append(tc.words, tc.name)...)
		c.refuses(amqp.PreconditionFailed, declareQueue(with, durable, nil), tc.name)
		c.refuses(amqp.PreconditionFailed, declareQueue(without, durable, args), tc.name)
		c.do(declareQueue(with, durable, args))
	})
}

func TestRedeclaringAQueueWithAnotherFlag(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.refuses(amqp.PreconditionFailed, declareQueue(queue, 0, nil), "durable", "true", "false")
	c.refuses(amqp.PreconditionFailed, declareQueue(queue, durable|autoDelete, nil), "auto", "true", "false")
	c.refuses(amqp.ResourceLocked, declareQueue(queue, durable|exclusive, nil), "exclusive")
}

func TestEquivalentQueueDeclarations(t *testing.T) {
	type pair struct{ first, second amqp.Table }
	each(t, map[string]pair{
		"classic added":    {nil, amqp.Table{"x-queue-type": classic}},
		"classic left out": {amqp.Table{"x-queue-type": classic}, nil},
		"unknown argument": {amqp.Table{"x-mine": 1, "a": 1}, amqp.Table{"x-mine": 2, "b": 2}},
		"consumer timeout": {amqp.Table{"x-consumer-timeout": 100_000}, amqp.Table{"x-consumer-timeout": 200_000}},
	}, func(t *testing.T, c *client, tc pair) {
		queue := c.queue(tc.first)
		c.put(queue, "m")
		state, err := c.ch.QueueDeclare(queue, true, false, false, false, tc.second)
		must(t, err)
		equal(t, "declare-ok", state, amqp.Queue{Name: queue, Messages: 1})
	})
}

// sevens is one number under every integer tag that amqp091-go writes.
var sevens = []any{int8(7), uint8(7), int16(7), uint16(7), int32(7), uint32(7), int64(7)}

func TestIntegerWidthMeansNothingInArguments(t *testing.T) {
	c := setup(t)
	queue := c.name()
	for _, seven := range sevens {
		c.do(declareQueue(queue, durable, amqp.Table{"x-max-length": seven, "x-max-priority": seven}))
	}
}

func TestPassiveDeclareIgnoresFlagsAndArguments(t *testing.T) {
	c := setup(t)
	queue, exchange := c.queue(amqp.Table{"x-max-length": 1}), c.exchange("topic", nil)
	must(t, errorOf(c.ch.QueueDeclarePassive(queue, false, true, false, false, amqp.Table{"x-max-length": "bad"})))
	must(t, c.ch.ExchangeDeclarePassive(exchange, "other", false, true, true, false, amqp.Table{"alternate-exchange": "a"}))
}

func TestRedeclaringAnExchange(t *testing.T) {
	c := setup(t)
	args := amqp.Table{"alternate-exchange": "first"}
	plain, alternating := c.exchange("direct", nil), c.exchange("direct", args)
	for _, tc := range []struct {
		op    op
		words []string
	}{
		{declareExchange(plain, "topic", durable, nil), []string{"type", "direct", "topic"}},
		{declareExchange(plain, "direct", 0, nil), []string{"durable", "true", "false"}},
		{declareExchange(plain, "direct", durable|autoDelete, nil), []string{"auto", "true", "false"}},
		{declareExchange(plain, "direct", durable|internal, nil), []string{"internal", "true", "false"}},
		{declareExchange(plain, "direct", durable, args), []string{"alternate-exchange", "first"}},
		{declareExchange(alternating, "direct", durable, nil), []string{"alternate-exchange", "first"}},
		{declareExchange(alternating, "direct", durable, amqp.Table{"alternate-exchange": "second"}), []string{"first", "second"}},
	} {
		c.refuses(amqp.PreconditionFailed, tc.op, tc.words...)
	}
	c.do(declareExchange(plain, "direct", durable, amqp.Table{"x-mine": 1}), declareExchange(alternating, "direct", durable, args))
}
