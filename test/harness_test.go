package test

import (
	"crypto/rand"
	"flag"
	"log"
	"os"
	"reflect"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

const (
	// patience bounds every wait. Only a failing test uses it up.
	patience = 20 * time.Second
	// soon is a TTL or delay that a test waits out, and never is one that it does not.
	soon  = 200 * time.Millisecond
	never = time.Hour
)

// externalURL names a running broker to test in place of Warren.
var externalURL = os.Getenv("WARREN_TEST_AMQP_URL")

// binaryDir holds the warren binary for the tests that need a process.
var binaryDir string

// beNode, if it is set, is what this process does in place of the tests.
var beNode func() error

func TestMain(m *testing.M) {
	if beNode != nil {
		log.Fatal(beNode())
	}
	// The tests mostly wait, so one for each core is too few. A -parallel flag is parsed later and wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	// No broker that a test starts may take the default port.
	if err := os.Setenv("WARREN_KAFKA_ADDR", "none"); err != nil {
		log.Fatal(err)
	}
	var err error
	if binaryDir, err = os.MkdirTemp("", "warren-test-"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := closeIdleClusters(); err != nil {
		log.Fatal(err)
	}
	if err := os.RemoveAll(binaryDir); err != nil {
		log.Print(err)
	}
}

// warrenOnly marks behaviour that RabbitMQ lacks, or that needs control of the broker.
func warrenOnly(t *testing.T, reason string) {
	t.Helper()
	if externalURL != "" {
		t.Skip("Warren only: " + reason)
	}
}

// broker is the broker of one test.
type broker struct {
	t        *testing.T
	url      string
	embedded *deployment // nil for an external broker or a process
	names    []string    // queues and exchanges that the test may have declared
}

// newBroker starts Warren, unless an external broker is named. That one ignores the options.
func newBroker(t *testing.T, options ...func(*server.Config)) *broker {
	t.Helper()
	if externalURL == "" {
		return deploy(t, options...)
	}
	b := &broker{t: t, url: externalURL}
	t.Cleanup(b.deleteNames)
	return b
}

// setup makes the test parallel and connects to its broker.
func setup(t *testing.T, options ...func(*server.Config)) *client {
	t.Helper()
	t.Parallel()
	return newBroker(t, options...).connect()
}

// each runs the cases in parallel, each with its own broker and client.
func each[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, *client, Case)) {
	t.Helper()
	t.Parallel()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { test(t, setup(t), tc) })
	}
}

// eachQueueType runs a test with classic queues as the client's default, and again with quorum queues.
func eachQueueType(t *testing.T, test func(*testing.T, *client)) {
	t.Helper()
	each(t, map[string]string{classic: classic, quorum: quorum}, func(t *testing.T, c *client, queueType string) {
		c.queueType = queueType
		test(t, c)
	})
}

// name returns an unused name for a queue or an exchange.
func (b *broker) name() string { return b.track("test-" + rand.Text()) }

// track has whatever bears the name deleted from an external broker after the test.
func (b *broker) track(name string) string {
	b.names = append(b.names, name)
	return name
}

func (b *broker) deleteNames() {
	if len(b.names) == 0 {
		return
	}
	c := b.connect()
	for _, name := range b.names {
		// An exclusive queue is locked until the broker has finished with its closed connection.
		eventually(b.t, "the deletion of "+name, func() bool { return c.try(deleteQueue(name, 0)) == nil })
		c.do(deleteExchange(name, 0))
	}
}

// restart stops Warren cleanly, starts it on the same data and returns a new client.
func (b *broker) restart() *client {
	b.t.Helper()
	b.embedded.Restart()
	return b.connect()
}

func (b *broker) uri() amqp.URI {
	b.t.Helper()
	uri, err := amqp.ParseURI(b.url)
	must(b.t, err)
	return uri
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func receive[T any](t testing.TB, what string, from <-chan T) T {
	t.Helper()
	select {
	case v, ok := <-from:
		if ok {
			return v
		}
		t.Fatalf("closed while waiting for %s", what)
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	panic("unreachable")
}

// notBefore fails if less than wait has passed since start. It allows for a broker that rounds its clock.
func notBefore(t *testing.T, what string, start time.Time, wait time.Duration) {
	t.Helper()
	if passed := time.Since(start); passed < wait-20*time.Millisecond {
		t.Fatalf("%s after %v, want at least %v", what, passed, wait)
	}
}

// numbers returns the bodies "0" to "n-1".
func numbers(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	return bodies
}

// pattern returns a body in which a misplaced piece shows.
func pattern(size int) []byte {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(i % 251)
	}
	return body
}
