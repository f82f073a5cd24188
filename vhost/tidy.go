package vhost

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/field"
)

// Tidy returns a queue's arguments or a policy's definition as a person meant
// them: where an option would refuse a text such as "5000" or " Quorum", it gets
// the number, boolean or keyword that the text spells. All else stays as it is.
func Tidy(typed field.Table) field.Table {
	var tidy field.Table
	for name, value := range typed.All() {
		at := slices.IndexFunc(queueOptions, func(o option) bool { return o.argument == string(name) || o.key == string(name) })
		if text, isText := value.Text(); isText && at >= 0 && !queueOptions[at].valid(value) {
			if meant := spelled(text); queueOptions[at].valid(meant) {
				value = meant
			}
		}
		tidy = tidy.Append(string(name), value)
	}
	return tidy
}

func spelled(text string) field.Value {
	text = strings.ToLower(strings.TrimSpace(text))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return field.Int(n)
	}
	if text == "true" || text == "false" {
		return field.Bool(text == "true")
	}
	return field.String(text)
}
