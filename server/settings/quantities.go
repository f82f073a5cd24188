package settings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/warren/warren/server"
)

func expected(what string, got []byte) error { return fmt.Errorf("expected %s, got %q", what, got) }

// ParseSize reads units as RabbitMQ does: MB is 1000², and MiB is 1024².
func ParseSize(text []byte) (int64, bool) {
	size, err := humanize.ParseBytes(string(text))
	// A comma may be a decimal one, and a point with no unit may mark thousands.
	_, unitless := strconv.ParseFloat(string(text), 64)
	ambiguous := slices.Contains(text, ',') || unitless == nil && slices.Contains(text, '.')
	return int64(size), err == nil && size <= math.MaxInt64/2 && !ambiguous
}

// parseMemory reads a size, or a percentage of the memory that there is.
func parseMemory(text []byte) (int64, bool) {
	number, isShare := strings.CutSuffix(string(text), "%")
	if !isShare {
		return ParseSize(text)
	}
	percent, err := strconv.ParseFloat(number, 64)
	return int64(percent / 100 * float64(server.TotalMemory())), err == nil && percent >= 0 && percent <= 10_000
}

// gatherMemory spells a key that ends in .relative as a percentage.
func gatherMemory(e entry) string {
	if share, err := strconv.ParseFloat(e.value, 64); err == nil && e.name() == "relative" {
		return fmt.Sprintf("%.6g%%", share*100)
	}
	return e.value
}

type messageSize int

func (s *messageSize) UnmarshalText(text []byte) error {
	size, ok := ParseSize(text)
	if !ok || size < 1 || size > server.MessageSizeCeiling {
		return expected("a size such as 134217728 or 128MiB, of at most 512MiB", text)
	}
	*s = messageSize(size)
	return nil
}

type memoryLimit int64

func (*memoryLimit) gather(entries []entry, _ *kong.Tag) string { return gatherMemory(entries[0]) }

func (l *memoryLimit) UnmarshalText(text []byte) error {
	const least = 32 << 20
	size, ok := parseMemory(text)
	if !ok || size < least || text[len(text)-1] == '%' && size > server.TotalMemory() {
		return expected("a size such as 1.5GiB or a share such as 60% (0.6 in a .relative key), of at least 32MiB", text)
	}
	*l = memoryLimit(size)
	return nil
}

type diskLimit int64

func (*diskLimit) gather(entries []entry, _ *kong.Tag) string { return gatherMemory(entries[0]) }

func (l *diskLimit) UnmarshalText(text []byte) error {
	size, ok := parseMemory(text)
	if !ok {
		return expected("a size such as 1.5GB, or a share of memory such as 150% (1.5 in a .relative key)", text)
	}
	*l = diskLimit(max(size, 64<<20)) // the journal grows by whole files between checks
	return nil
}

type channelMax uint16

func (m *channelMax) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 16)
	if err != nil {
		return expected("a number up to 65535", text)
	}
	*m = channelMax(cmp.Or(n, math.MaxUint16)) // to RabbitMQ, zero is no limit
	return nil
}

// parseDuration reads a duration such as 90s, a bare number of a unit, or none.
func parseDuration(text []byte, unit string) (time.Duration, bool) {
	if slices.Contains([]string{"0", "none", "false", "infinity", "undefined"}, string(text)) {
		return server.Never, true
	}
	if _, err := strconv.ParseUint(string(text), 10, 64); err != nil {
		unit = ""
	}
	d, err := time.ParseDuration(string(text) + unit)
	return d, err == nil && d > 0
}

type heartbeat time.Duration

func (h *heartbeat) UnmarshalText(text []byte) error {
	d, ok := parseDuration(text, "s")
	if !ok || d != server.Never && d%time.Second != 0 || d > math.MaxUint16*time.Second {
		return expected("whole seconds up to 65535, or none", text)
	}
	*h = heartbeat(d)
	return nil
}

type timeout time.Duration

func (t *timeout) UnmarshalText(text []byte) error {
	d, ok := parseDuration(text, "ms")
	if !ok || d == server.Never {
		return expected("milliseconds, or a time such as 10s", text)
	}
	*t = timeout(d)
	return nil
}

// patience is a timeout that can be turned off.
type patience time.Duration

func (p *patience) UnmarshalText(text []byte) error {
	d, ok := parseDuration(text, "ms")
	if !ok {
		return expected("milliseconds, a time such as 30m, or none", text)
	}
	*p = patience(d)
	return nil
}

// connectionMax is 0 for as many as the descriptors allow.
type connectionMax int

func (m *connectionMax) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 31)
	if (err != nil || n == 0) && string(text) != "infinity" {
		return expected("a number from 1, or infinity", text)
	}
	*m = connectionMax(n)
	return nil
}
