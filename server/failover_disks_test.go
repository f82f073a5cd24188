package server

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
)

// confirming returns a channel in confirm mode, with the given durable queues declared.
func (s *simulation) confirming(node int, queues ...string) *amqp091.Channel {
	ch := s.channel(node)
	for _, name := range queues {
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		check(s.t, err)
	}
	check(s.t, ch.Confirm(false))
	return ch
}

func flood(t *testing.T, ch *amqp091.Channel, key string, messages int) {
	t.Helper()
	for i := range messages {
		confirm, err := ch.PublishWithDeferredConfirm("", key, false, false, amqp091.Publishing{Body: make([]byte, 8<<10)})
		if check(t, err); (i%8 == 7 || i == messages-1) && !confirm.Wait() {
			t.Fatal("a message was not confirmed")
		}
	}
}

// outrun writes to the queue "filler" until the leader has given up the entries that some node lacks.
func (s *simulation) outrun(ch *amqp091.Channel) {
	s.await("the log to move on", func() bool {
		flood(s.t, ch, "filler", 64)
		_, err := ch.QueuePurge("filler", false)
		check(s.t, err)
		return slices.ContainsFunc(s.status().Nodes, func(n cluster.NodeStatus) bool { return n.NeedsRefill })
	})
}

func hang(disk *memfs.FS) (release func()) {
	gate := make(chan struct{})
	disk.SetHook(func(memfs.Op, string) error {
		<-gate
		return nil
	})
	return func() { close(gate) }
}

func TestLeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.confirming((old+1)%3, "q")
	defer hang(s.node(old).disk)()
	put(t, ch, "", "q", "")
	s.leader(old)
	flood(t, ch, "q", 1)
}

func TestRefillDoesNotCopyDamage(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	behind := (old + 1) % 3
	ch := s.confirming(old, "q", "filler")
	flood(t, ch, "q", 200)
	s.kill(behind)
	s.outrun(ch)
	damage(t, s.node(old).disk, "segment-")
	s.start(behind)
	s.await("the leader to find the damage", func() bool { return s.node(old).server.serving() == nil })
	s.awaitWhole()
	for i := range 3 {
		store := s.node(i).server.host.replica.Load().Store()
		if messages, err := store.Verify(); err != nil || s.node(i).server.host.node.Trouble() != "" {
			t.Errorf("node %d: %d messages, %v, %s", i, messages, err, s.node(i).server.host.node.Trouble())
		}
	}
	if got := depth(t, s.node(s.leader()).server); got != 200 {
		t.Errorf("there are %d messages", got)
	}
}

func TestWipedFounderDoesNotFoundAgain(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3)
	s.adjust = func(c *Config) {
		if c.Cluster.NodeName == "n1" {
			c.Cluster.Peers = c.Cluster.Peers[:1]
		}
	}
	fill(s, s.node(0).disk, 10)
	s.start(0)
	node := s.node(s.leader()).server.host.node
	check(t, errors.Join(node.Add(context.Background(), simPeer("n2")), node.Add(context.Background(), simPeer("n3"))))
	s.start(1)
	s.start(2)
	s.awaitWhole()
	s.wipe(0)
	s.start(0)
	s.awaitWhole()
	if nodes := s.node(0).server.host.node.Status().Nodes; len(nodes) != 3 || depth(t, s.node(s.leader()).server) != 10 {
		t.Errorf("it is among %+v", nodes)
	}
}

func TestLeaveWithADamagedState(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	leader := s.leader()
	flood(t, s.confirming(leader, "q"), "q", 100)
	s.kill(leader)
	config := s.config(s.node(leader))
	f, err := config.FS.Open("raft-state")
	check(t, err)
	_, err = f.WriteAt([]byte("damage"), 10)
	check(t, err)
	if found, err := cluster.Leave(config.FS, config.fileSize, queue.IsState); err != nil || !strings.Contains(found, "raft-state") {
		t.Fatalf("got %q, %v", found, err)
	}
	if got := depth(t, start(t, config)); got != 100 {
		t.Errorf("it has %d messages", got)
	}
}

// The commit takes effect, and so moves the connection's position past a publish that has not.
func TestParkedPublishThatWasOvertakenIsNotConfirmedInVain(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	relaying := (old + 1) % 3
	flood(t, s.confirming(old, "q", "jobs"), "jobs", 1)
	conn, err := amqp091.Dial(s.url(relaying))
	check(t, err)
	defer conn.Close()
	publisher, _ := conn.Channel()
	tx, _ := conn.Channel()
	d, _, err := tx.Get("jobs", false)
	check(t, errors.Join(err, publisher.Confirm(false), tx.Tx()))

	broker, disk := s.node(old).server.Broker(), s.node(old).disk
	disk.SetCapacity(disk.Used() + 700<<10)
	s.await("the alarm", func() bool { return broker.Store().Alarms().Disk })
	s.node(old).server.serving().amqp.AlarmsChanged()
	s.cut(old, relaying)
	confirm, err := publisher.PublishWithDeferredConfirm("", "q", false, false, amqp091.Publishing{})
	check(t, errors.Join(err, d.Ack(false)))
	go func() { _ = tx.TxCommit() }()
	s.await("the commit", func() bool { return broker.VHost("/").Queue("jobs").Stats().Acked == 1 })
	check(t, broker.Store().Journal().Sync(broker.Store().Fence()))
	s.kill(old)
	if confirm.Wait() && depth(t, s.node(s.leader()).server) != 1 {
		t.Error("the message was confirmed, and is lost")
	}
}

func TestAutoDeleteQueueGoesOnlyIfItsConsumersWereLost(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.channel((old + 1) % 3)
	for _, name := range []string{"unused", "lost", "resumed"} {
		_, err := ch.QueueDeclare(name, false, true, false, false, nil)
		check(t, err)
	}
	_, lost := s.channel(old).Consume("lost", "", false, false, false, false, nil)
	_, resumed := ch.Consume("resumed", "", false, false, false, false, nil)
	check(t, errors.Join(lost, resumed, ch.ExchangeDeclarePassive("amq.direct", "direct", true, false, false, false, nil)))
	s.kill(old)
	v := s.node(s.leader()).server.Broker().VHost("/")
	s.await("the queue to go", func() bool { return v.Queue("lost") == nil })
	if v.Queue("unused") == nil || v.Queue("resumed") == nil {
		t.Errorf("left are %v", v.Queues())
	}
}
