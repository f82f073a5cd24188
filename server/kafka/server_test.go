package kafka

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/goleak"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// gatedDisk runs a function, if there is one, in place of each sync.
type gatedDisk struct {
	vfs.FS
	sync atomic.Pointer[func() error]
}

type gatedFile struct {
	vfs.File
	disk *gatedDisk
}

func (d *gatedDisk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	return gatedFile{f, d}, err
}

func (f gatedFile) Sync() error {
	if sync := f.disk.sync.Load(); sync != nil {
		return (*sync)()
	}
	return f.File.Sync()
}

// rig is a server with the topic orders, whose clients come through pipes.
type rig struct {
	*Server
	t    *testing.T
	ctx  context.Context
	disk *gatedDisk
}

func newRig(t *testing.T, cluster func() View) *rig {
	logger, disk := slog.New(slog.DiscardHandler), &gatedDisk{FS: memfs.New()}
	broker, err := vhost.Open(queue.Config{FS: disk, Logger: logger, FileSize: 1 << 20}, func() vhost.Definitions {
		return vhost.Definitions{
			VHosts:      []vhost.VHostDef{{Name: "/"}},
			Users:       []auth.User{{Name: auth.Guest, Password: auth.HashPassword(auth.SHA256, auth.Guest)}},
			Permissions: []auth.Permission{{User: auth.Guest, VHost: "/", Configure: ".*", Write: ".*", Read: ".*"}},
		}
	})
	wantError(t, "opening", err, nil)
	t.Cleanup(func() { _ = broker.Close() }) // a test may have failed its disk
	session, err := broker.Session(vhost.Operator, "/")
	wantError(t, "a session", err, nil)
	_, err = session.CreateTopic(vhost.NewTopic{Name: "orders", Partitions: 1})
	wantError(t, "a topic", err, nil)

	s := NewServer(broker, Config{Logger: logger, MaxConnections: 100, HandshakeTimeout: time.Minute, Passwords: true, Cluster: cluster})
	t.Cleanup(s.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return &rig{s, t, ctx, disk}
}

var single = Alone(Broker{Host: "broker.test", Port: 1})

// relayed is a socket that says where its client is.
type relayed struct {
	net.Conn
	peer net.IP
}

func (r relayed) RemoteAddr() net.Addr { return &net.TCPAddr{IP: r.peer} }

func (r *rig) clientAt(peer net.IP, options ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(options, kgo.RequestRetries(0), kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go r.ServeConn(relayed{far, peer})
		return near, nil
	}))...)
	wantError(r.t, "a client", err, nil)
	r.t.Cleanup(cl.Close)
	return cl
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client { return r.clientAt(net.IPv6loopback, options...) }

func (r *rig) await(what string, done func() bool) {
	for ; !done(); time.Sleep(time.Millisecond) {
		wantError(r.t, "waiting for "+what, r.ctx.Err(), nil)
	}
}

func (r *rig) traffic() (total vhost.Traffic) {
	sessions, past := r.broker.Clients()
	total = past["/"]
	for _, s := range sessions {
		total.Add(s.Client().Describe().Traffic)
	}
	return total
}

func TestPipelinedProducesShareASyncAndWaitForIt(t *testing.T) {
	const requests = 20
	r := newRig(t, single)
	cl := r.client(kgo.DefaultProduceTopic("orders"), kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(requests), kgo.ProducerLinger(0))
	wantError(t, "the first record", cl.ProduceSync(r.ctx, kgo.StringRecord("m")).FirstErr(), nil)
	var syncs atomic.Int32
	open, release := context.WithCancel(r.ctx)
	defer release()
	r.disk.sync.Store(new(func() error {
		syncs.Add(1)
		<-open.Done()
		return nil
	}))
	offsets := make(chan int64, requests)
	for sent := range uint64(requests) {
		cl.Produce(r.ctx, kgo.StringRecord("m"), func(record *kgo.Record, _ error) { offsets <- record.Offset })
		r.await("the request to be handled", func() bool { return r.traffic().Published == 2+sent })
	}
	equal(t, "acknowledged, and readable, before the sync", [2]int64{int64(len(offsets)), r.broker.VHost("/").Queue("orders").Bounds().End}, [2]int64{0, 1})
	release()
	for want := range int64(requests) {
		equal(t, "offset", <-offsets, 1+want)
	}
	if n := syncs.Load(); n > 4 {
		t.Errorf("%d requests took %d syncs", requests, n)
	}
}

func TestCommitIsNotAcknowledgedIfItsSyncFails(t *testing.T) {
	r := newRig(t, single)
	r.disk.sync.Store(new(func() error { return errors.New("the disk is gone") }))
	req := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}}},
	}}
	_, err := req.RequestWith(r.ctx, r.client().SeedBrokers()[0])
	equal(t, "answered", err == nil, false)
	equal(t, "the commit was handled", r.broker.VHost("/").Queue("orders").Committed("g").Offset, 1)
	_, err = (&kmsg.OffsetFetchRequest{Group: "g"}).RequestWith(r.ctx, r.client().SeedBrokers()[0])
	equal(t, "it can be read", err == nil, false)
}

func TestClientFromElsewhereNeedsSASL(t *testing.T) {
	r, elsewhere := newRig(t, single), net.IPv4(192, 0, 2, 1)
	equal(t, "admitted without SASL", r.clientAt(elsewhere).Ping(r.ctx) == nil, false)
	wantError(t, "with it", r.clientAt(elsewhere, kgo.SASL(plain.Auth{User: auth.Guest, Pass: auth.Guest}.AsMechanism())).Ping(r.ctx), nil)
}

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	var buggy atomic.Bool
	r := newRig(t, func() View {
		if buggy.Load() {
			panic("a bug")
		}
		return single()
	})
	bystander := r.client().SeedBrokers()[0]
	_, err := new(kmsg.ListGroupsRequest).RequestWith(r.ctx, bystander)
	wantError(t, "before", err, nil)
	before, _ := r.broker.Clients()
	buggy.Store(true)
	equal(t, "answered", r.client().Ping(r.ctx) == nil, false)
	r.await("only the bystander to be left", func() bool {
		after, _ := r.broker.Clients()
		return len(after) == 1 && after[0] == before[0]
	})
	_, err = new(kmsg.ListGroupsRequest).RequestWith(r.ctx, bystander)
	wantError(t, "after", err, nil)
}

func TestClusterIsDescribedAndBoundsReplication(t *testing.T) {
	r := newRig(t, func() View {
		return View{
			Brokers: []Broker{{ID: 1, Host: "a.test", Port: 1}, {ID: 2, Host: "b.test", Port: 2}, {ID: 3, Host: "c.test", Port: 3}},
			Leader:  2, Epoch: 7, Replicas: []int32{1, 2, 3}, InSync: []int32{2, 3},
		}
	})
	admin := kadm.NewClient(r.client())
	m, err := admin.Metadata(r.ctx, "orders")
	wantError(t, "metadata", err, nil)
	p := m.Topics["orders"].Partitions[0]
	equal(t, "partition", []any{len(m.Brokers), p.Leader, p.LeaderEpoch, p.Replicas, p.ISR}, []any{3, int32(2), int32(7), []int32{1, 2, 3}, []int32{2, 3}})
	equal(t, "coordinator", admin.FindGroupCoordinators(r.ctx, "g")["g"].Host, "b.test")
	epochs, err := admin.OffsetForLeaderEpoch(r.ctx, kadm.OffsetForLeaderEpochRequest{"orders": {0: 6}})
	wantError(t, "the end of an epoch", errors.Join(err, epochs["orders"][0].Err), nil)
	equal(t, "that end", epochs["orders"][0].EndOffset, 0)

	_, err = admin.CreateTopic(r.ctx, 1, 3, map[string]*string{vhost.MinInSync: new("2")}, "safe")
	wantError(t, "three replicas, two in sync", err, nil)
	_, err = admin.CreateTopic(r.ctx, 1, 4, nil, "wide")
	wantError(t, "four replicas", err, kerr.InvalidReplicationFactor)
	refused, _ := admin.CreateTopic(r.ctx, 1, 3, map[string]*string{vhost.MinInSync: new("3")}, "strict")
	equal(t, refused.ErrMessage, strings.Contains(refused.ErrMessage, "at most 2"), true)
}

// Every request that is advertised, in every version, is answered when it asks for nothing.
func TestEveryAdvertisedVersionIsServed(t *testing.T) {
	r := newRig(t, single)
	for key, a := range apis {
		for version := a.oldest; version <= a.newest; version++ {
			req := key.Request()
			req.SetVersion(version)
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			near, far := net.Pipe()
			go r.ServeConn(relayed{far, net.IPv6loopback})
			_, err := near.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1))
			wantError(t, key.Name(), err, nil)
			frame := make([]byte, 4096)
			n, err := near.Read(frame)
			wantError(t, key.Name(), errors.Join(err, near.Close()), nil)
			header := len((&request{lead: lead{key: key}, message: req}).appendHeader(nil))
			wantError(t, key.Name(), req.ResponseKind().ReadFrom(frame[header:n]), nil)
		}
	}
}

// send writes a request on a connection of its own.
func (r *rig) send(req kmsg.Request) net.Conn {
	near, far := net.Pipe()
	r.t.Cleanup(func() { _ = near.Close() })
	go r.ServeConn(relayed{far, net.IPv6loopback})
	_, err := near.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1))
	wantError(r.t, "sending", err, nil)
	return near
}

// A node waits for this when it stops, and when it stops leading.
func TestClosingCutsALongRequestShort(t *testing.T) {
	r := newRig(t, single)
	for _, req := range []kmsg.Request{
		&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders"}}},
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "orders", Count: 2}}},
		&kmsg.DeleteTopicsRequest{Version: 1, TopicNames: []string{"orders"}},
	} {
		c, before := newConn(r.Server, nil, false), r.broker.Store().Defined()
		c.session, _ = r.broker.Session(vhost.Operator, "/") // as in newRig
		stopping := eviction("stopping")
		c.end(stopping)
		wantError(t, "its end", c.handle(&request{lead: lead{key: kmsg.Key(req.Key())}, message: req, body: req.AppendTo(nil)}), stopping)
		equal(t, "the last change, after a "+kmsg.NameForKey(req.Key()), r.broker.Store().Defined(), before)
	}
}

func TestTopicsOfOneRequestShareASyncAndAreNotAcknowledgedWithoutIt(t *testing.T) {
	r := newRig(t, single)
	create := &kmsg.CreateTopicsRequest{Version: 2}
	for n := range 20 {
		create.Topics = append(create.Topics, kmsg.CreateTopicsRequestTopic{Topic: strconv.Itoa(n), NumPartitions: 1, ReplicationFactor: 1})
	}
	open, release := context.WithCancel(r.ctx)
	defer release()
	r.disk.sync.Store(new(func() error {
		<-open.Done()
		return errors.New("the disk is gone")
	}))
	socket := r.send(create)
	r.await("all to be made", func() bool { return len(r.broker.VHost("/").Topics()) > len(create.Topics) })
	release()
	_, err := socket.Read(make([]byte, 1))
	wantError(t, "the answer", err, io.EOF)
}

// A consumer drops its position on that answer, so a node gives it only once the
// journal has shown that it still leads.
func TestOffsetIsNotOutOfRangeIfTheJournalHasFailed(t *testing.T) {
	r := newRig(t, single)
	fetch := &kmsg.FetchRequest{Version: 4, Topics: []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: 5}}}}}
	_, err := r.send(fetch).Read(make([]byte, 1))
	wantError(t, "while it works", err, nil)
	r.disk.sync.Store(new(func() error { return errors.New("the disk is gone") }))
	_, err = r.broker.NewProducerID()
	equal(t, "the journal works", err == nil, false)
	_, err = r.send(fetch).Read(make([]byte, 1))
	wantError(t, "once it has failed", err, io.EOF)
}

func TestConsumerProtocolIsRefusedByName(t *testing.T) {
	r := newRig(t, single)
	resp, err := (&kmsg.ConsumerGroupHeartbeatRequest{Group: "g"}).RequestWith(r.ctx, r.client())
	wantError(t, "asking", err, nil)
	equal(t, "the refusal", []any{resp.ErrorCode, strings.Contains(orEmpty(resp.ErrorMessage), "group.protocol")}, []any{kerr.UnsupportedVersion.Code, true})

	wantError(t, "producing", r.client(kgo.DefaultProduceTopic("orders")).ProduceSync(r.ctx, kgo.StringRecord("m")).FirstErr(), nil)
	fallsBack := r.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer())
	equal(t, "records", fallsBack.PollFetches(r.ctx).NumRecords(), 1)
}
