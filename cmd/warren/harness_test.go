package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/server/servertest"
)

// shell runs commands with the flags that reach one broker.
type shell struct {
	t     *testing.T
	flags []string
	stdin string
}

// startBroker returns a broker, and a shell of its owner.
func startBroker(t *testing.T) (*servertest.Broker, shell) {
	t.Helper()
	return startBrokerIn(t, shortTempDir(t))
}

func startBrokerIn(t *testing.T, dir string, options ...func(*server.Config)) (*servertest.Broker, shell) {
	t.Helper()
	b := servertest.New(t, append(options, func(c *server.Config) { c.DataDir, c.PasswordHashing = dir, auth.SHA256 })...)
	return b, shell{t: t, flags: []string{"--data-dir", dir}}
}

// shortTempDir leaves room for a socket's path, which t.TempDir may not.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "warren")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func signIn(t *testing.T, url, user, password string) shell {
	t.Helper()
	return shell{t: t, flags: []string{"--url", url, "--user", user, "--password-file", tempFile(t, password)}}
}

func (s shell) piping(stdin string) shell {
	s.stdin = stdin
	return s
}

// run splits line at spaces, and adds the words as they are.
func (s shell) run(line string, words ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	argv := append(append(strings.Fields(line), words...), s.flags...)
	code = run(s.t.Context(), argv, console{strings.NewReader(s.stdin), &out, &errs})
	return code, out.String(), errs.String()
}

func (s shell) ok(line string, words ...string) string {
	s.t.Helper()
	code, stdout, stderr := s.run(line, words...)
	if code != 0 || stderr != "" {
		s.t.Fatalf("%s %q: exit %d, %s", line, words, code, stderr)
	}
	return stdout
}

// shows expects each text in the output, where columns are one space apart.
func (s shell) shows(line string, texts ...string) {
	s.t.Helper()
	output := regexp.MustCompile(` +`).ReplaceAllString(s.ok(line), " ")
	for _, text := range texts {
		if !strings.Contains(output, text) {
			s.t.Errorf("%s: no %q in\n%s", line, text, output)
		}
	}
}

func (s shell) prints(line, want string) {
	s.t.Helper()
	if got := s.ok(line); got != want {
		s.t.Errorf("%s: printed %q, want %q", line, got, want)
	}
}

// fails expects an exit code, and one line of error with the text. It returns all output.
func (s shell) fails(wantCode int, text, line string, words ...string) string {
	s.t.Helper()
	code, stdout, stderr := s.run(line, words...)
	if code != wantCode || !strings.Contains(stderr, text) || strings.Count(stderr, "\n") != 1 {
		s.t.Errorf("%s %q: exit %d with %q, want exit %d with one line that has %q", line, words, code, stderr, wantCode, text)
	}
	return stdout + stderr
}

func decoded[T any](s shell, line string, words ...string) (value T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.ok(line, append(words, "--json")...)), &value); err != nil {
		s.t.Fatalf("%s: %v", line, err)
	}
	return value
}

func dial(t *testing.T, url string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return conn, channel
}
