package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
)

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value, ok := <-from:
		if !ok {
			t.Fatal("the channel is closed")
		}
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	panic("unreachable")
}

func expect(t *testing.T, deliveries <-chan amqp091.Delivery, body string, redelivered bool) amqp091.Delivery {
	t.Helper()
	d := receive(t, deliveries)
	if string(d.Body) != body || redelivered && !d.Redelivered {
		t.Fatalf("got %q, redelivered %v; want %q, redelivered %v", d.Body, d.Redelivered, body, redelivered)
	}
	return d
}

func put(t *testing.T, ch *amqp091.Channel, exchange, key, body string) {
	t.Helper()
	check(t, ch.Publish(exchange, key, false, false, amqp091.Publishing{Body: []byte(body)}))
}

func refused(t *testing.T, err error, code int, text string) {
	t.Helper()
	if e, ok := errors.AsType[*amqp091.Error](err); !ok || e.Code != code || !strings.Contains(e.Reason, text) {
		t.Fatalf("got %v, want %d with %q", err, code, text)
	}
}

// Both ways for a leader to go leave the clients of the others as they were.
func TestClientsOfOtherNodesStayConnected(t *testing.T) {
	for name, lose := range map[string]func(*simulation, int){"killed": (*simulation).kill, "stopped": (*simulation).stop, "frozen": (*simulation).isolate} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := simulate(t, 1, 3).startAll()
			old := s.leader()
			consumer, caller, tx := s.channel((old+1)%3), s.channel((old+2)%3), s.channel((old+2)%3)
			_, err := s.channel(old).QueueDeclare("of the leader's client", false, false, true, false, nil)
			check(t, err)
			own, err := consumer.QueueDeclare("", false, true, true, false, nil)
			check(t, errors.Join(err, consumer.QueueBind(own.Name, "k", "amq.direct", false, nil), consumer.Qos(1, 0, false), tx.Tx()))
			deliveries, err := consumer.Consume(own.Name, "", false, false, false, false, nil)
			check(t, err)
			replies, err := caller.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
			check(t, err)
			check(t, caller.Publish("amq.direct", "k", false, false, amqp091.Publishing{Body: []byte("question"), ReplyTo: "amq.rabbitmq.reply-to"}))
			first := expect(t, deliveries, "question", false)
			put(t, tx, "amq.direct", "k", "in a transaction")

			lose(s, old)
			put(t, caller, "amq.direct", "k", "sent meanwhile")
			again := expect(t, deliveries, "question", true)
			if again.DeliveryTag <= first.DeliveryTag {
				t.Errorf("tag %d follows %d", again.DeliveryTag, first.DeliveryTag)
			}
			check(t, errors.Join(first.Ack(false), again.Ack(false)))
			check(t, expect(t, deliveries, "sent meanwhile", false).Ack(false))
			put(t, consumer, "", again.ReplyTo, "answer")
			expect(t, replies, "answer", false)
			check(t, tx.TxCommit())
			expect(t, deliveries, "in a transaction", false)

			_, err = s.channel((old+2)%3).QueueDeclare("of the leader's client", false, false, true, false, nil)
			check(t, err)
			_, err = caller.QueueDeclarePassive(own.Name, false, true, true, false, nil)
			refused(t, err, amqp091.ResourceLocked, "exclusive")
		})
	}
}

func TestTransactionThatSettledAcrossAFailoverIsRolledBack(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.channel((old + 1) % 3)
	_, err := ch.QueueDeclare("q", true, false, false, false, nil)
	check(t, err)
	put(t, ch, "", "q", "in")
	check(t, ch.Tx())
	d, _, err := ch.Get("q", false)
	check(t, errors.Join(err, d.Ack(false)))
	put(t, ch, "", "q", "out")
	s.kill(old)
	refused(t, ch.TxCommit(), amqp091.PreconditionFailed, "rolled back")
	if q, err := s.channel(s.leader()).QueueDeclarePassive("q", true, false, false, false, nil); err != nil || q.Messages != 1 {
		t.Errorf("got %d messages, %v", q.Messages, err)
	}
}

func TestWhatAClientOfALostNodeHeldIsFreed(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	leader := s.leader()
	lost, other := s.channel((leader+1)%3), s.channel((leader+2)%3)
	_, err := lost.QueueDeclare("q", true, false, false, false, nil)
	check(t, err)
	put(t, lost, "", "q", "job")
	held, err := lost.Consume("q", "", false, false, false, false, nil)
	check(t, err)
	expect(t, held, "job", false)
	waiting, err := other.Consume("q", "", false, false, false, false, nil)
	check(t, err)
	s.isolate((leader + 1) % 3)
	expect(t, waiting, "job", true)
}

func get(t *testing.T, s *Server, path string) (int, string) {
	t.Helper()
	response, err := http.Get("http://guest:guest@" + s.HTTPAddr().String() + path)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(body)
}

func TestMinorityConfirmsNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	leader := s.leader()
	var closes []chan *amqp091.Error
	var confirms []*amqp091.DeferredConfirmation
	channels := []*amqp091.Channel{s.channel(leader), s.channel((leader + 1) % 3)}
	for _, ch := range channels {
		check(t, ch.Confirm(false))
		closes = append(closes, ch.NotifyClose(make(chan *amqp091.Error, 1)))
	}
	for i := range 3 {
		s.isolate(i)
	}
	for _, ch := range channels {
		confirm, err := ch.PublishWithDeferredConfirm("", "no queue", false, false, amqp091.Publishing{})
		check(t, err)
		confirms = append(confirms, confirm)
	}
	refused(t, receive(t, closes[0]), amqp091.ConnectionForced, "no longer leads")
	refused(t, receive(t, closes[1]), amqp091.ConnectionForced, "reaches 1 of 3 nodes")
	if confirms[0].Wait() || confirms[1].Wait() {
		t.Error("a minority has confirmed")
	}
	server := s.node(leader).server
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/api/queues": http.StatusServiceUnavailable} {
		if status, body := get(t, server, path); status != want || want != http.StatusOK && !strings.Contains(body, "no majority") {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

// fill starts a single node on a disk, and leaves it with messages in the queue "q".
func fill(s *simulation, disk *memfs.FS, messages int) {
	server, err := Start(s.config(&simNode{disk: disk}))
	check(s.t, err)
	conn, err := amqp091.Dial("amqp://guest:guest@" + server.AMQPAddr().String())
	check(s.t, err)
	ch, err := conn.Channel()
	check(s.t, err)
	_, err = ch.QueueDeclare("q", true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
	check(s.t, err)
	for i := range messages {
		put(s.t, ch, "", "q", fmt.Sprint(i))
	}
	check(s.t, errors.Join(conn.Close(), server.Close()))
}

func depth(t *testing.T, server *Server) int64 {
	t.Helper()
	return server.Broker().VHost("/").Queue("q").Stats().Ready
}

func TestSingleNodeBecomesAClusterAndASingleNodeAgain(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3)
	fill(s, s.node(1).disk, 5000)
	s.startAll()
	ch := s.channel(0)
	_, err := ch.QueueDeclare("transient", false, false, false, false, nil)
	check(t, errors.Join(err, ch.Tx()))
	put(t, ch, "", "q", "one more")
	check(t, ch.TxCommit())
	s.awaitWhole()
	s.kill(1)
	survivor := s.leader()
	if got := depth(t, s.node(survivor).server); got != 5001 {
		t.Fatalf("the cluster has %d messages", got)
	}

	s.kill(survivor)
	config := s.config(s.node(survivor))
	if _, err := Start(config); err == nil || !strings.Contains(err.Error(), "warren cluster leave") {
		t.Fatalf("a single node on a member's directory: %v", err)
	}
	_, err = cluster.Leave(config.FS, config.fileSize, queue.IsState)
	check(t, err)
	alone := start(t, config)
	if got := depth(t, alone); got != 5001 || alone.Broker().VHost("/").Queue("transient") != nil || alone.Broker().Store().Damage() != nil {
		t.Errorf("alone it has %d messages, and the damage %v", got, alone.Broker().Store().Damage())
	}
}

func TestClusterIsNotFormedAtTheCostOfData(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3)
	fill(s, s.node(0).disk, 1)
	fill(s, s.node(2).disk, 1)
	for i := range 3 {
		s.start(i)
	}
	s.await("a reason", func() bool { return strings.Contains(s.node(1).server.host.node.Trouble(), "each have data") })

	s.wipe(2)
	s.start(2)
	s.awaitWhole()
	s.wipe(2)
	fill(s, s.node(2).disk, 1)
	s.start(2)
	late := s.node(2).server
	select {
	case <-late.Failed():
	case <-time.After(patience):
	}
	if err := late.Close(); err == nil || !strings.Contains(err.Error(), "data of its own") {
		t.Errorf("got %v", err)
	}
}

func TestNodeWithAnotherSecretIsRefused(t *testing.T) {
	t.Parallel()
	first := start(t, Config{DataDir: t.TempDir(), Cluster: Cluster{NodeName: "a", Addr: "127.0.0.1:0", Peers: []Peer{simPeer("a")}, Secret: "the secret of the first"}})
	peers := []Peer{{Name: "a", Addr: first.host.addr.String()}, {Name: "b", Addr: "127.0.0.1:0"}}
	second := start(t, Config{DataDir: t.TempDir(), Cluster: Cluster{NodeName: "b", Addr: "127.0.0.1:0", Peers: peers, Secret: "the secret of the second"}})
	(&simulation{t: t}).await("a reason", func() bool { return strings.Contains(second.host.node.Trouble(), "WARREN_CLUSTER_SECRET differs") })
	if _, err := Start(Config{DataDir: t.TempDir(), Cluster: Cluster{NodeName: "b", Peers: peers}}); err == nil || !strings.Contains(err.Error(), "WARREN_CLUSTER_SECRET") {
		t.Errorf("with no secret: %v", err)
	}
}

func TestMemberLogsThatItsSecretDiffers(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	s.kill(0)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	s.adjust = func(c *Config) {
		c.Cluster.Secret, c.Logger = "a secret that was mistyped", slog.New(slog.NewTextHandler(log, nil))
	}
	s.start(0)
	s.await("the cause in the log", func() bool {
		text, _ := os.ReadFile(log.Name())
		return strings.Contains(string(text), "WARREN_CLUSTER_SECRET differs")
	})
}

func TestNewNodeSaysThatAHostNameIsUnknown(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 2)
	s.adjust = func(c *Config) {
		c.dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "n2", IsNotFound: true}}
		}
	}
	s.start(0)
	s.await("a reason", func() bool {
		return strings.HasSuffix(s.node(0).server.host.node.Trouble(), "n2: its host name cannot be looked up")
	})
}

func TestRemovalThatLeavesNoMajorityIsRefused(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	leader := s.leader()
	node, dead, alive := s.node(leader).server.host.node, (leader+1)%3, (leader+2)%3
	s.kill(dead)
	s.await("the leader to notice", func() bool { return !node.Status().Nodes[dead].Running })
	if err := node.Remove(context.Background(), s.node(alive).name); !errors.Is(err, cluster.ErrRefused) {
		t.Errorf("got %v", err)
	}
	check(t, node.Remove(context.Background(), s.node(dead).name))
	check(t, node.Remove(context.Background(), s.node(leader).name))
	if got := s.leader(leader); got != alive || len(s.node(got).server.host.node.Status().Nodes) != 1 {
		t.Errorf("node %d leads %+v", got, s.node(got).server.host.node.Status())
	}
}

func TestStreamConsumerGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.channel((old + 1) % 3)
	_, err := ch.QueueDeclare("log", true, false, false, false, amqp091.Table{"x-queue-type": "stream"})
	check(t, errors.Join(err, ch.Qos(10, 0, false)))
	put(t, ch, "", "log", "one")
	first, err := ch.Consume("log", "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"})
	check(t, err)
	expect(t, first, "one", false)
	next, err := ch.Consume("log", "", false, false, false, false, nil)
	check(t, err)
	s.kill(old)
	put(t, s.channel(s.leader()), "", "log", "two")
	expect(t, first, "two", false)
	expect(t, next, "two", false)
}
