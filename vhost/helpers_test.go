package vhost

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
)

// smallFiles makes paging, new journal files and checkpoints all happen within
// a few hundred messages.
func smallFiles(dir vfs.FS) queue.Config {
	return queue.Config{
		FS: dir, Logger: slog.New(slog.DiscardHandler), FileSize: 16 << 10, QueueMemory: 16 << 10, Memory: 64 << 10, DiskReserve: 256 << 10,
	}
}

func args(json string) (t field.Table) {
	if err := t.UnmarshalJSON([]byte(json)); err != nil {
		panic(err)
	}
	return t
}

func durableQueue(name, arguments string) QueueDef {
	return QueueDef{VHost: "/", Name: name, Durable: true, Arguments: args(arguments)}
}

// node is a broker with a session in its one vhost.
type node struct {
	*Broker
	*Session
	publisher Publisher
}

func open(config queue.Config, first Definitions) (*node, error) {
	first.VHosts = append(first.VHosts, VHostDef{Name: "/"})
	b, err := Open(config, func() Definitions { return first })
	if err != nil {
		return nil, err
	}
	s, err := b.Session(Operator, "/")
	if err != nil {
		_ = b.Close()
		return nil, err
	}
	return &node{b, s, s.Publisher()}, nil
}

func mustOpen(t *testing.T, config queue.Config, queues ...QueueDef) *node {
	t.Helper()
	n, err := open(config, Definitions{Queues: queues})
	must(t, err)
	return n
}

func (n *node) stop() error { return n.Broker.Close() }

func (n *node) mustStop(t *testing.T) {
	t.Helper()
	must(t, n.stop())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// body is the content of the message with that id, so that any other is known to be wrong.
func body(id, size int) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(nil, uint32(id)), 1+size/4)
}

func idOf(m message.Message) (int, error) {
	if len(m.Body()) >= 4 {
		if id := int(binary.BigEndian.Uint32(m.Body())); bytes.Equal(m.Body(), body(id, len(m.Body())-4)) {
			return id, nil
		}
	}
	return 0, fmt.Errorf("a body that was never published: %.40x", m.Body())
}

func persistent() message.Properties {
	return message.NoProperties().With(message.DeliveryMode, []byte{message.Persistent})
}

func (n *node) add(b *queue.Batch, exchange, key string, properties message.Properties, body []byte) error {
	e := message.Envelope{Exchange: []byte(exchange), Key: []byte(key), Properties: properties, Time: time.Now().UnixMilli()}
	_, _, err := n.publisher.Publish(b, &e, body)
	return err
}

// publish sends persistent messages with ids from first on, and waits for their confirms.
func (n *node) publish(name string, first, count, size int) error {
	var b queue.Batch
	for id := first; id < first+count; id++ {
		if err := n.add(&b, "", name, persistent(), body(id, size)); err != nil {
			return err
		}
	}
	return n.Store().Journal().Sync(b.Commit().Published)
}

func browse(q *Queue) (all []queue.Entry, err error) {
	for from := queue.Start; ; {
		var entries []queue.Entry
		if entries, from, err = q.Browse(from, 500); err != nil || len(entries) == 0 {
			return all, err
		}
		all = append(all, entries...)
	}
}

// drain takes every message of a queue, and returns their ids.
func (n *node) drain(t *testing.T, name string) (ids []int) {
	t.Helper()
	for {
		_, d, _, err := n.Get(name, true)
		must(t, err)
		if d.Message == nil {
			return ids
		}
		id, err := idOf(d.Message)
		must(t, err)
		ids = append(ids, id)
	}
}
