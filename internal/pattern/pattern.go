// Package pattern matches names against the regular expressions of permissions
// and policies, which people write for PCRE.
package pattern

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	// MaxLength is the length of the longest pattern.
	MaxLength = 16 << 10
	// matchTimeout ends a match that backtracks without end. It then fails.
	matchTimeout = 100 * time.Millisecond
)

// Pattern is an unanchored expression. The nil Pattern matches nothing.
type Pattern struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // for what regexp lacks, such as lookahead
}

// Compile parses a pattern.
func Compile(source string) (*Pattern, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", MaxLength)
	}
	if linear, err := regexp.Compile(source); err == nil {
		return &Pattern{linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(source, regexp2.RE2)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = matchTimeout
	return &Pattern{backtracking: backtracking}, nil
}

// Quote returns a pattern that matches the text literally.
func Quote(text string) string { return regexp.QuoteMeta(text) }

// Matches reports whether the pattern matches somewhere in name.
func (p *Pattern) Matches(name string) bool {
	switch {
	case p == nil:
		return false
	case p.linear != nil:
		return p.linear.MatchString(name)
	}
	matched, err := p.backtracking.MatchString(name)
	return matched && err == nil
}
