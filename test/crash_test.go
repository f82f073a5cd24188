package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var buildBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "warren.exe") // Windows needs the suffix, and the others do not mind.
	build := exec.CommandContext(context.Background(), "go", "build", "-pgo=off", "-o", path, "../cmd/warren")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as a release is
	output, err := build.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build warren: %w\n%s", err, output)
	}
	return path, nil
})

// process is a run of warren serve.
type process struct {
	*broker
	dir, addr string
	cmd       *exec.Cmd
	output    bytes.Buffer  // to be read only after the exit
	exited    chan struct{} // closed at the exit
}

func setupProcess(t *testing.T) *process {
	t.Helper()
	warrenOnly(t, "runs the binary")
	t.Parallel()
	return serve(t, t.TempDir())
}

// serve starts a broker on the directory and waits until it accepts connections.
func serve(t *testing.T, dir string, options ...func(*exec.Cmd)) *process {
	t.Helper()
	p := launch(t, dir, freeAddr(t), freeAddr(t), options...)
	eventually(t, "the broker to start", func() bool {
		if p.hasExited() {
			t.Fatalf("the broker exited: %s", &p.output)
		}
		conn, err := amqp.Dial(p.url)
		return err == nil && conn.Close() == nil
	})
	return p
}

func launch(t *testing.T, dir, amqpAddr, httpAddr string, options ...func(*exec.Cmd)) *process {
	t.Helper()
	singleOnly(t, "runs one process")
	binary, err := buildBinary()
	must(t, err)
	p := &process{
		broker: &broker{t: t, url: "amqp://guest:guest@" + amqpAddr + "/"},
		dir:    dir, addr: amqpAddr, exited: make(chan struct{}),
	}
	// The end of the test kills the process.
	p.cmd = exec.CommandContext(t.Context(), binary, "serve", "--data-dir", dir, "--amqp-addr", amqpAddr, "--http-addr", httpAddr)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	for _, option := range options {
		option(p.cmd)
	}
	must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

func freeAddr(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func (p *process) hasExited() bool { return isClosed(p.exited) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *process) exitCode() int {
	p.t.Helper()
	eventually(p.t, "the broker to exit", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

// crash kills the broker as kill -9 does, and starts another on its data.
func (p *process) crash() *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Kill())
	p.exitCode()
	return serve(p.t, p.dir)
}

// takeAll consumes what the queue holds now.
func (c *client) takeAll(queue string) []amqp.Delivery {
	c.t.Helper()
	all := make([]amqp.Delivery, c.inspect(queue).Messages)
	consumer := c.consume(queue, noAck, nil)
	for i := range all {
		all[i] = consumer.next()
	}
	return all
}

// maxLoad bounds the messages or transactions of a load that the crash is meant to end.
const maxLoad = 200_000

func TestCrashKeepsConfirmedMessagesInOrder(t *testing.T) {
	const acked, delivered, beforeCrash = 100, 300, 3000
	p := setupProcess(t)
	publisher, worker := p.connect(), p.connect()
	queue := publisher.queue()
	publisher.do(confirmSelect)
	confirms := publisher.ch.NotifyPublish(make(chan amqp.Confirmation, maxLoad))
	go func() {
		for i := 0; i < maxLoad && send("", queue, 0, persistent(strconv.Itoa(i)))(publisher.ch) == nil; i++ {
			runtime.Gosched()
		}
	}()
	worker.do(prefetch(delivered-acked, 0))
	consumer := worker.consume(queue, 0, nil)
	consumer.want(numbers(acked)...)
	worker.do(txSelect, ack(acked, multiple), txCommit)
	consumer.want(numbers(delivered)[acked:]...)
	for range beforeCrash {
		equal(t, "acked", receive(t, "a confirm", confirms).Ack, true)
	}

	c := p.crash().connect()
	confirmed := beforeCrash
	for confirm := range confirms {
		if confirm.Ack {
			confirmed = int(confirm.DeliveryTag)
		}
	}
	survivors := c.takeAll(queue)
	if len(survivors) < confirmed-acked {
		t.Fatalf("%d messages survived, want at least %d", len(survivors), confirmed-acked)
	}
	for i, d := range survivors {
		equal(t, "body", string(d.Body), strconv.Itoa(acked+i))
		if acked+i < delivered && !d.Redelivered {
			t.Fatalf("message %s was delivered before, and is not flagged", d.Body)
		}
	}
}

func TestCrashKeepsDefinitions(t *testing.T) {
	p := setupProcess(t)
	check := defineAndDelete(p.connect())
	check(p.crash().connect())
}

func TestCrashLeavesTransactionsWhole(t *testing.T) {
	const beforeCrash = 50
	p := setupProcess(t)
	c := p.connect()
	left, right := c.queue(), c.queue(quorumType)
	c.do(txSelect)
	commits := make(chan struct{}, maxLoad)
	go func() {
		defer close(commits)
		for i := range maxLoad {
			msg := persistent(strconv.Itoa(i))
			if errors.Join(send("", left, 0, msg)(c.ch), send("", right, 0, msg)(c.ch), txCommit(c.ch)) != nil {
				return
			}
			commits <- struct{}{}
		}
	}()
	for range beforeCrash {
		receive(t, "a commit", commits)
	}

	after := p.crash().connect()
	committed := beforeCrash
	for range commits {
		committed++
	}
	got := bodiesOf(after.takeAll(left))
	equal(t, "one queue", got, numbers(max(committed, len(got))))
	equal(t, "the other queue", bodiesOf(after.takeAll(right)), got)
}

func TestCrashKeepsDelayedMessagesAndDeadLetters(t *testing.T) {
	p := setupProcess(t)
	c := p.connect()
	exchange, bodies := c.delayedExchange("fanout"), numbers(500)
	due := c.boundQueue(exchange, "")
	queue, dead := c.deadLettering(messageTTL(0))
	c.publish(exchange, "", delayed("m", 5*soon))
	c.put(queue, bodies...)
	c = p.crash().connect()
	c.wantQueue(dead, bodies...)
	c.wantQueue(due, "m")
}

func TestSIGTERMClosesConnectionsAndExitsCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	p := setupProcess(t)
	c := p.connect()
	queue := c.queue()
	c.do(send("", queue, 0, persistent("unconfirmed")))
	c.wantReady(queue, 1)
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	c.wantClose(amqp.ConnectionForced)
	equal(t, "exit code", p.exitCode(), 0)
	serve(t, p.dir).connect().wantQueue(queue, "unconfirmed")
}

func TestStartUpConflictIsOneLine(t *testing.T) {
	first := setupProcess(t)
	for _, tc := range []struct{ dir, amqpAddr, httpAddr, fix string }{
		{t.TempDir(), first.addr, freeAddr(t), "--amqp-addr"},
		{t.TempDir(), freeAddr(t), first.addr, "--http-addr"},
		{first.dir, freeAddr(t), freeAddr(t), "--data-dir"},
	} {
		second := launch(t, tc.dir, tc.amqpAddr, tc.httpAddr)
		code := second.exitCode()
		output := strings.TrimSpace(second.output.String())
		if code == 0 || strings.Contains(output, "\n") || !strings.Contains(output, tc.fix) {
			t.Errorf("exit code %d and output %q, want a failure and one line that names %s", code, output, tc.fix)
		}
	}
	first.connect().roundTrip()
}
