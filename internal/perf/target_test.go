package perf

import (
	"errors"
	"testing"
)

func TestParseTarget(t *testing.T) {
	for arg, want := range map[string]Target{
		"amqp://localhost":                  {Name: "localhost:5672", host: "localhost", port: "5672", vhost: "/", user: "guest", password: "guest"},
		"amqps://u:a=b@localhost/%2f":       {Name: "localhost:5671", host: "localhost", port: "5671", vhost: "/", user: "u", password: "a=b", secure: true},
		"new=amqp://u:a%2Fb@[::1]:99/sales": {Name: "new", host: "::1", port: "99", vhost: "sales", user: "u", password: "a/b"},
	} {
		if got, err := ParseTarget(arg); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", arg, got, err)
		}
	}
}

// Some of these are URLs whose host or port is really a piece of the password.
func TestMalformedURLsAreNotQuoted(t *testing.T) {
	for _, arg := range []string{
		"u:secret@localhost", "http://u:secret@localhost", "amqp://u:secret%@localhost",
		"amqp://u:12/34@localhost", "amqp://u:12#34@localhost", "amqp://u:12?34@localhost",
	} {
		if _, err := ParseTarget(arg); !errors.Is(err, errURL) {
			t.Errorf("%s gave %v", arg, err)
		}
	}
}
