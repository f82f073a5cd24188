package vhost

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

// Stream is the type of queue that keeps its messages after they are read.
const Stream QueueType = "stream"

// maxFilterValues is how many one consumer may ask for.
const maxFilterValues = 4096

const ageForm = "a number above 0 and one of the units Y, M, D, h, m and s, such as 7D"

var (
	maxAge = option{argument: "x-max-age", key: "max-age", expected: ageForm, bound: true, valid: func(v field.Value) bool {
		_, ok := parseAge(v)
		return ok
	}}
	segmentSize = number("x-stream-max-segment-size-bytes", "stream-max-segment-size-bytes", 0, math.MaxInt64)

	// streamOptions are for streams alone.
	streamOptions = []option{
		maxAge, segmentSize,
		// These have no effect: filters are exact, and every node has every stream.
		number("x-stream-filter-size-bytes", "stream-filter-size-bytes", 16, 255),
		number("x-initial-cluster-size", "initial-cluster-size", 1, math.MaxInt64),
	}
	// sharedOptions are for streams and other queues.
	sharedOptions = []option{queueType, maxBytes, consumerTimeout, leaderLocator}

	streamOffset = option{
		argument: "x-stream-offset", expected: "first, last, next, an offset, a timestamp, or an age: " + ageForm,
		valid: func(v field.Value) bool {
			text, _ := v.Text()
			_, isOffset := v.Int()
			_, isTime := v.Timestamp()
			return isOffset || isTime || maxAge.valid(v) || text == "first" || text == "last" || text == "next"
		},
	}
	streamFilter = option{
		argument: "x-stream-filter", expected: "a string, or an array of 1 to " + strconv.Itoa(maxFilterValues) + " strings",
		valid: func(v field.Value) bool { return filterValues(v) != nil },
	}
	matchUnfiltered = boolean("x-stream-match-unfiltered")
	readingOptions  = []option{streamOffset, streamFilter, matchUnfiltered}
)

// parseAge returns milliseconds.
func parseAge(v field.Value) (int64, bool) {
	const day = 24 * time.Hour
	units := map[byte]time.Duration{'Y': 365 * day, 'M': 30 * day, 'D': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
	text, _ := v.Text()
	if text == "" {
		return 0, false
	}
	unit := units[text[len(text)-1]].Milliseconds()
	n, err := strconv.ParseUint(text[:len(text)-1], 10, 63)
	if err != nil || n == 0 || unit == 0 {
		return 0, false
	}
	return min(int64(n), math.MaxInt64/unit) * unit, true
}

// filterValues returns nil unless v is valid.
func filterValues(v field.Value) map[string]bool {
	items := []field.Value{v}
	if v.IsArray() {
		items = slices.Collect(v.Items())
	}
	if len(items) == 0 || len(items) > maxFilterValues {
		return nil
	}
	values := map[string]bool{}
	for _, item := range items {
		text, ok := item.Text()
		if !ok {
			return nil
		}
		values[text] = true
	}
	return values
}

// fits reports whether an option of queues is for those of a type.
func (o option) fits(kind QueueType) bool {
	is := func(other option) bool { return other.argument == o.argument }
	if slices.ContainsFunc(streamOptions, is) {
		return kind == Stream
	}
	return kind != Stream || slices.ContainsFunc(sharedOptions, is)
}

// checkFit refuses the arguments that would have no effect on the queue's type.
func (d *QueueDef) checkFit() error {
	for i := 0; i < len(queueOptions) && len(d.Arguments) > 0; i++ {
		if o := queueOptions[i]; d.Arguments.Get(o.argument) != nil && !o.fits(d.Type) {
			return refuse(ErrInvalid, "invalid arg '%s' for %v of queue type %s", o.argument, d.resource(), d.Type)
		}
	}
	return nil
}

// fits reports whether all that the policy sets is for a type of queue. So one that
// was written for work queues trims no stream, as in RabbitMQ.
func (p *Policy) fits(kind QueueType) bool {
	for key := range p.Definition.All() {
		at := slices.IndexFunc(queueOptions, func(o option) bool { return o.key == string(key) })
		if at >= 0 && !queueOptions[at].fits(kind) || kind == Stream && ignoredKey(string(key)) {
			return false
		}
	}
	return true
}

// streamSettings works out a stream's. Here a policy wins over an argument, as in RabbitMQ.
func (q *Queue) streamSettings(policy field.Table) *stream.Settings {
	get := func(o option) field.Value {
		if v := policy.Get(o.key); v != nil {
			return v
		}
		return q.def.Arguments.Get(o.argument)
	}
	s := stream.Defaults()
	if age, ok := parseAge(get(maxAge)); ok {
		s.MaxAge = age
	}
	if size, ok := get(maxBytes).Int(); ok {
		s.MaxBytes = size
	}
	if size, ok := get(segmentSize).Int(); ok {
		s.SegmentBytes = size
	}
	s.Name = q.def.Name
	q.overrideStream(&s)
	return &s
}

// StreamSettings returns the settings in effect on a stream.
func (q *Queue) StreamSettings() stream.Settings {
	if s := q.effective.Load().stream; s != nil {
		return *s
	}
	return stream.Settings{}
}

// needTakeable refuses to take messages out of a stream.
func (q *Queue) needTakeable(operation string) error {
	if q.def.Type == Stream {
		return refuse(ErrUnsupported, "%s not supported by stream queues: %v keeps its messages", operation, q.def.resource())
	}
	return nil
}

// planReading checks a subscription to a stream, and fills in what it reads.
func (q *Queue) planReading(sub *queue.Subscription, arguments field.Table) (err error) {
	r := q.def.resource()
	switch {
	case sub.NoAck:
		return refuse(ErrUnsupported, "automatic acknowledgement not supported by stream queues: %v needs a consumer that acknowledges", r)
	case sub.Prefetch == 0:
		return refuse(ErrInvalid, "consumer prefetch count is not set for stream %v: call basic.qos first", r)
	}
	if err := checkArguments(readingOptions, arguments, r); err != nil {
		return err
	}
	sub.Reading.Filter.Values = filterValues(arguments.Get(streamFilter.argument))
	sub.Reading.Filter.Unfiltered, _ = arguments.Get(matchUnfiltered.argument).Bool()
	sub.Reading.Offset, err = q.findOffset(arguments.Get(streamOffset.argument))
	return q.explain(err)
}

func (q *Queue) findOffset(v field.Value) (int64, error) {
	if offset, ok := v.Int(); ok {
		return max(offset, 0), nil
	}
	if seconds, ok := v.Timestamp(); ok {
		return q.offsetSince(int64(min(seconds, math.MaxInt64/1000)) * 1000)
	}
	if age, ok := parseAge(v); ok {
		return q.offsetSince(time.Now().UnixMilli() - age)
	}
	text, _ := v.Text()
	if text == "first" {
		return 0, nil
	}
	last, next, err := q.Latest()
	if text == "last" {
		return last, err
	}
	return next, err
}

// offsetSince returns the stream's end if no record is that new.
func (q *Queue) offsetSince(time int64) (int64, error) {
	end := q.Bounds().End
	offset, _, err := q.OffsetAt(time)
	if offset < 0 {
		return end, err
	}
	return offset, err
}
