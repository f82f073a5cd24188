package vhost

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
)

// option is something that an argument or a policy key sets.
type option struct {
	argument string // "" if only a policy can
	key      string // "" if only an argument can
	expected string
	valid    func(field.Value) bool
	// bound is set if the lower value wins where two give one. Otherwise an
	// argument wins over a policy, and an operator policy over a policy.
	bound bool
	// zeroIsNone is set for a bound that 0 turns off, as -1 does the others.
	zeroIsNone bool
	// loose is set if a redeclare may differ in it.
	loose bool
}

func number(argument, key string, low, high int64) option {
	expected := fmt.Sprintf("a whole number from %d to %d", low, high)
	if high == math.MaxInt64 {
		expected = fmt.Sprintf("a whole number, %d or more", low)
	}
	return option{argument: argument, key: key, expected: expected, valid: func(v field.Value) bool {
		n, ok := v.Int()
		return ok && low <= n && n <= high
	}}
}

func bound(name string, low int64) option {
	o := number("x-"+name, name, low, math.MaxInt64)
	o.bound = true
	return o
}

func name(argument, key string) option {
	return option{argument: argument, key: key, expected: fmt.Sprintf("a string of at most %d bytes", maxName), valid: func(v field.Value) bool {
		text, ok := v.Bytes()
		return ok && len(text) <= maxName
	}}
}

func choice(argument, key string, choices ...string) option {
	return option{argument: argument, key: key, expected: "one of " + strings.Join(choices, ", "), valid: func(v field.Value) bool {
		text, _ := v.Text()
		return slices.Contains(choices, text)
	}}
}

func boolean(argument string) option {
	return option{argument: argument, expected: "true or false", valid: func(v field.Value) bool {
		_, ok := v.Bool()
		return ok
	}}
}

func (o option) offAtZero() option {
	o.zeroIsNone = true
	return o
}

func (o option) loosely() option {
	o.loose = true
	return o
}

var (
	queueType          = choice("x-queue-type", "", string(Classic), string(Quorum), string(Stream)).loosely() // the type is compared instead
	messageTTL         = bound("message-ttl", 0)
	expires            = bound("expires", 1)
	maxLength          = bound("max-length", 0)
	maxBytes           = bound("max-length-bytes", 0)
	deliveryLimit      = bound("delivery-limit", -1)
	overflow           = choice("x-overflow", "overflow", "drop-head", "reject-publish", "reject-publish-dlx")
	maxPriority        = number("x-max-priority", "", 0, 255)
	singleActive       = boolean("x-single-active-consumer")
	consumerTimeout    = bound("consumer-timeout", 0).offAtZero().loosely()
	deadLetterExchange = name("x-dead-letter-exchange", "dead-letter-exchange")
	deadLetterKey      = name("x-dead-letter-routing-key", "dead-letter-routing-key")
	deadLetterStrategy = choice("x-dead-letter-strategy", "dead-letter-strategy", "at-most-once", "at-least-once")
	retryType          = choice("x-delayed-retry-type", "delayed-retry-type", "disabled", "all", "failed", "returned")
	retryMin           = number("x-delayed-retry-min", "delayed-retry-min", 1, math.MaxInt64)
	retryMax           = number("x-delayed-retry-max", "delayed-retry-max", 1, math.MaxInt64)
	leaderLocator      = choice("x-queue-leader-locator", "queue-leader-locator", "client-local", "balanced", "random", "least-leaders")

	queueOptions = append([]option{
		queueType, messageTTL, expires, maxLength, maxBytes, deliveryLimit, overflow, maxPriority, singleActive,
		consumerTimeout, deadLetterExchange, deadLetterKey, deadLetterStrategy, retryType, retryMin, retryMax,
		// These steer what Warren does by itself, and have no effect.
		choice("x-queue-mode", "queue-mode", "default", "lazy"),
		number("x-queue-version", "queue-version", 1, 2),
		number("x-quorum-initial-group-size", "", 1, math.MaxInt64),
		number("x-quorum-target-group-size", "target-group-size", 1, math.MaxInt64),
		leaderLocator,
		bound("max-in-memory-length", 0),
		bound("max-in-memory-bytes", 0),
	}, streamOptions...)

	alternateExchange = name("alternate-exchange", "alternate-exchange")
	exchangeOptions   = []option{alternateExchange, name("x-delayed-type", "")}
)

func checkArguments(options []option, arguments field.Table, of resource) error {
	for _, o := range options {
		if v := arguments.Get(o.argument); v != nil && !o.valid(v) {
			return refuse(ErrInvalid, "invalid arg '%s' for %v: expected %s, got %v", o.argument, of, o.expected, v)
		}
	}
	return nil
}

// difference is a flag or an argument as a redeclare gives it and as it is.
type difference struct {
	name              string
	received, current field.Value
}

func firstDifference(of resource, options []option, received, current field.Table, all ...difference) error {
	for _, o := range options {
		if !o.loose && len(received)+len(current) > 0 {
			all = append(all, difference{o.argument, received.Get(o.argument), current.Get(o.argument)})
		}
	}
	for _, d := range all {
		if !d.received.Equal(d.current) {
			return refuse(ErrInvalid, "inequivalent arg '%s' for %v: received %s but current is %s", d.name, of, quoted(d.received), quoted(d.current))
		}
	}
	return nil
}

func quoted(v field.Value) string {
	if v == nil {
		return "none"
	}
	if text, ok := v.Text(); ok {
		return "'" + text + "'"
	}
	return "'" + v.String() + "'"
}

// prefer returns which of two values of o holds. Either may be absent.
func (o option) prefer(first, second field.Value) field.Value {
	if first == nil || second != nil && o.bound && o.magnitude(second) < o.magnitude(first) {
		return second
	}
	return first
}

// magnitude orders bounds. One that stands for none is higher than any other.
func (o option) magnitude(bound field.Value) uint64 {
	n, isNumber := bound.Int()
	if !isNumber {
		n, _ = parseAge(bound)
	}
	if n < 0 || n == 0 && o.zeroIsNone {
		return math.MaxUint64
	}
	return uint64(n)
}

// optionValues are the two sources of one queue's or exchange's options.
type optionValues struct{ arguments, policy field.Table }

func (s optionValues) get(o option) field.Value {
	var fromPolicy field.Value
	if o.key != "" {
		fromPolicy = s.policy.Get(o.key)
	}
	return o.prefer(s.arguments.Get(o.argument), fromPolicy)
}

func (s optionValues) limit(o option) queue.Limit {
	n, ok := s.get(o).Int()
	return queue.Limit{Value: n, Set: ok && n >= 0}
}

func (s optionValues) text(o option) string {
	text, _ := s.get(o).Text()
	return text
}
