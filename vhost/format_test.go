package vhost

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
)

// The fixture is a directory as a killed broker left it. It has everything
// twice: in the vhost "checkpoint" as a checkpoint and segments hold it, and in
// the vhost "journal" as records. Once its format is released, it never changes.
const formatFixture = "testdata/format-1.tar.gz"

var writeFixture = flag.Bool("write-fixture", false, "write "+formatFixture+" anew")

func TestFormat1Opens(t *testing.T) {
	if *writeFixture {
		synctest.Test(t, makeFixture)
	}
	f, err := os.Open(formatFixture)
	must(t, err)
	defer f.Close()
	archive, err := gzip.NewReader(f)
	must(t, err)
	synctest.Test(t, func(t *testing.T) { // its clock starts where the fixture's did
		n := mustOpen(t, smallFiles(unpack(t, archive)))
		defer n.mustStop(t)
		for _, name := range []string{"checkpoint", "journal"} {
			n.expectDefinitions(t, name)
			n.expectMessages(t, name)
		}
		time.Sleep(2 * time.Hour)
		for _, name := range []string{"checkpoint", "journal"} {
			n.enter(t, name)
			n.expect(t, "work", []int{4, 8})
			n.expect(t, "full", []int{6})
		}
		if damage := n.Store().Damage(); len(damage) > 0 {
			t.Errorf("damage: %v", damage)
		}
	})
}

func (n *node) enter(t *testing.T, vhost string) {
	t.Helper()
	s, err := n.Broker.Session(Operator, vhost)
	must(t, err)
	n.Session, n.publisher = s, s.Publisher()
}

func fixtureDefinitions(name string) Definitions {
	return Definitions{
		VHosts:           []VHostDef{{Name: name, Description: "caf\xe9", Tags: []string{"old"}, DefaultQueueType: Quorum, Protected: true}},
		Users:            []auth.User{{Name: name, Password: auth.HashPassword(auth.SHA256, "secret"), Tags: []string{auth.Monitoring}, LoopbackOnly: true}},
		Permissions:      []auth.Permission{{User: name, VHost: name, Configure: "^c", Write: "^w", Read: "^r"}},
		TopicPermissions: []auth.TopicPermission{{User: name, VHost: name, Exchange: "amq.topic", Write: "^w", Read: "^r"}},
		Limits:           []Limit{{VHost: name, Name: MaxQueues, Value: 10}},
		Parameters:       []Parameter{{Component: "note", VHost: name, Name: "n", Value: []byte(`"v"`)}},
		Policies:         []Policy{{VHost: name, Name: "p", Pattern: "^full", ApplyTo: "queues", Definition: args(`{"max-length": 1, "overflow": "reject-publish"}`)}},
		Exchanges:        []ExchangeDef{{VHost: name, Name: "later", Type: DelayedType, Durable: true, Arguments: args(`{"x-delayed-type": "direct"}`)}},
		Queues: []QueueDef{
			{VHost: name, Name: "full", Durable: true}, {VHost: name, Name: "deleted", Durable: true},
			{VHost: name, Name: "work", Durable: true, Arguments: args(`{"x-max-priority": 3, "x-dead-letter-exchange": "",
				"x-dead-letter-routing-key": "full", "x-delayed-retry-type": "failed", "x-delayed-retry-min": 3600000}`)},
		},
		Bindings: []BindingDef{{VHost: name, Source: "later", Destination: "work", Key: "k"}},
	}
}

func makeFixture(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir))
	n.fill(t, "checkpoint")
	must(t, n.stop())
	n = mustOpen(t, smallFiles(dir))
	n.fill(t, "journal")
	files := contents(t, n.crash(dir), "")

	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o600}))
		_, err := archive.Write(files[name])
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), compressed.Close(), os.WriteFile(formatFixture, out.Bytes(), 0o600)))
}

// fill leaves 0 in the queue full, 1 acknowledged, 2 held back from full, 3
// returned, 4 waiting for a retry, 5 urgent, 6 expiring, 7 fresh and 8 delayed.
func (n *node) fill(t *testing.T, vhost string) {
	must(t, n.Put(fixtureDefinitions(vhost)))
	n.enter(t, vhost)
	must(t, errors.Join(n.publish("full", 0, 1, 20), n.publish("deleted", 0, 1, 20), n.publish("work", 1, 4, 20)))
	_, err := n.DeleteQueue("deleted", queue.Guard{})
	must(t, err)
	var b queue.Batch
	for _, outcome := range []queue.Outcome{queue.Acked, queue.Refused, queue.Returned, queue.Failed} {
		q, d, _, err := n.Get("work", false)
		must(t, err)
		b.Settle(q.Queue, nil, queue.Run{First: d.Seq, Count: 1}, outcome)
	}
	must(t, errors.Join(
		n.add(&b, "", "work", persistent().With(message.Priority, []byte{2}), body(5, 20)),
		n.add(&b, "", "work", persistent(), body(7, 20)),
		n.add(&b, "", "work", persistent().With(message.Expiration, []byte("3600000")), body(6, 20)),
		n.add(&b, "later", "k", persistent().With(message.Headers, field.Table(nil).Append("x-delay", field.Int(4_000_000))), body(8, 20)),
	))
	must(t, n.Store().Journal().Sync(b.Commit().All))
	synctest.Wait()
}

func (n *node) expectDefinitions(t *testing.T, name string) {
	t.Helper()
	n.enter(t, name)
	user, err := n.Users().SignIn(t.Context(), name, "secret", true)
	must(t, err)
	want, def := fixtureDefinitions(name), n.vhost.Def()
	permissions, topics := n.Users().Permissions()
	for what, ok := range map[string]bool{
		"user":        user.LoopbackOnly && user.Is(auth.Monitoring),
		"vhost":       def.Description == "caf\xe9" && def.Protected && def.DefaultQueueType == Quorum && slices.Equal(def.Tags, []string{"old"}),
		"permissions": slices.Contains(permissions, want.Permissions[0]) && slices.Contains(topics, want.TopicPermissions[0]),
		"limit":       slices.Contains(n.Limits(), want.Limits[0]),
		"parameter":   slices.ContainsFunc(n.Parameters(), func(p Parameter) bool { return p.VHost == name && string(p.Value) == `"v"` }),
		"queues":      len(n.vhost.Queues()) == 2 && n.vhost.Queue("work").Def().Type == Quorum,
		"policy":      n.vhost.Queue("full").Applied().Policy == "p",
	} {
		if !ok {
			t.Errorf("%s: the %s changed", name, what)
		}
	}
}

func (n *node) expectMessages(t *testing.T, name string) {
	t.Helper()
	entries, err := browse(n.vhost.Queue("work"))
	must(t, err)
	if len(entries) != 6 || entries[1].State != queue.Out || entries[3].State != queue.Delayed || entries[2].Returns != 1 || !entries[2].Redelivered {
		t.Fatalf("%s: work holds %+v", name, entries)
	}
	for _, want := range []int{5, 3, 7} {
		_, d, _, err := n.Get("work", true)
		must(t, err)
		if id, _ := idOf(d.Message); id != want {
			t.Errorf("%s: got %d, want %d", name, id, want)
		}
	}
	for _, want := range []int{0, 2} {
		n.expect(t, "full", []int{want})
		time.Sleep(time.Second)
	}
}
