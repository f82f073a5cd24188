package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/server/settings"
)

// period is a duration that may also be given in whole days.
type period time.Duration

func (p *period) UnmarshalText(text []byte) error {
	given := string(text)
	if number, inDays := strings.CutSuffix(strings.ToLower(given), "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 32); err == nil {
			given = fmt.Sprint(24*days, "h")
		}
	}
	d, err := time.ParseDuration(given)
	if err != nil {
		return fmt.Errorf("expected a time such as 90m, 12h or 7d, not %q", text)
	}
	*p = period(d)
	return nil
}

// moment is Unix milliseconds, given as a time or as an age.
type moment int64

func (m *moment) UnmarshalText(text []byte) error {
	var ago period
	at, err := time.Parse(time.RFC3339, string(text))
	if ago.UnmarshalText(text) == nil && ago > 0 {
		at = time.Now().Add(-time.Duration(ago))
	} else if err != nil {
		return fmt.Errorf("expected a time with its zone, such as 2026-05-01T09:00:00Z, or an age such as 90m or 2d, not %q", text)
	}
	*m = moment(max(0, at.UnixMilli()))
	return nil
}

// byteCount is a size of a byte or more, in the units of the settings.
type byteCount int64

func (b *byteCount) UnmarshalText(text []byte) error {
	n, ok := settings.ParseSize(text)
	if !ok || n < 1 {
		return fmt.Errorf("expected a size such as 500MB or 2GiB, not %q", text)
	}
	*b = byteCount(n)
	return nil
}
