package test

import (
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

func (k *kafkaClient) connections() (all []vhost.Connection) {
	sessions, _ := k.embedded.Broker().Clients()
	for _, s := range sessions {
		all = append(all, s.Client().Describe())
	}
	return all
}

// signIn returns the broker's refusal, if any.
func (s *kafkaSocket) signIn(user, password string) (string, error) {
	s.t.Helper()
	equal(s.t, "mechanisms", askKafka[*kmsg.SASLHandshakeResponse](s, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}).SupportedMechanisms, []string{"PLAIN"})
	resp := askKafka[*kmsg.SASLAuthenticateResponse](s, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
	if resp.ErrorCode == 0 {
		return "", nil
	}
	s.wantClosed()
	return *resp.ErrorMessage, kerr.ErrorForCode(resp.ErrorCode)
}

func (k *kafkaClient) socketAs(user string) *kafkaSocket {
	k.t.Helper()
	s := k.socket()
	must(k.t, errorOf(s.signIn(user, "secret")))
	return s
}

func (k *kafkaClient) wantAnonymousRefused() {
	k.t.Helper()
	s := k.socket()
	s.write(&kmsg.MetadataRequest{})
	s.wantClosed()
}

func TestKafkaSignsInWithSASLToAVHost(t *testing.T) {
	k := setupKafka(t)
	k.addUser("app")
	k.define(vhost.Definitions{
		VHosts:      []vhost.VHostDef{{Name: "shop"}, {Name: "closed"}},
		Permissions: []auth.Permission{{User: "app", VHost: "shop", Configure: ".*", Write: ".*", Read: ".*"}},
	})
	shop, root := k.with(saslAs("shop:app", "secret")), k.with(saslAs("app", "secret"))
	shop.create("orders", 1)
	must(t, shop.commit("billing", "orders", 0, 0))
	equal(t, "in the vhost", [][]string{shop.topicNames(), shop.groupNames()}, [][]string{{"orders"}, {"billing"}})
	equal(t, "in another", len(root.topicNames())+len(root.groupNames()), 0)

	for _, tc := range [][3]string{{"app", "wrong", "password"}, {"nobody", "secret", "password"}, {"closed:app", "secret", "vhost 'closed'"}} {
		text, err := k.socket().signIn(tc[0], tc[1])
		wantError(t, tc[0], err, kerr.SaslAuthenticationFailed)
		wantWords(t, text, tc[2])
	}
	for want, req := range map[*kerr.Error]*kmsg.SASLHandshakeRequest{
		kerr.UnsupportedSaslMechanism: {Version: 1, Mechanism: "SCRAM-SHA-256"}, kerr.UnsupportedVersion: {Mechanism: "PLAIN"},
	} {
		equal(t, want.Message, askKafka[*kmsg.SASLHandshakeResponse](k.socket(), req).ErrorCode, want.Code)
	}
	halfway := k.socket()
	askKafka[*kmsg.SASLHandshakeResponse](halfway, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	halfway.write(&kmsg.MetadataRequest{})
	halfway.wantClosed()

	k.undefine(vhost.Definitions{VHosts: []vhost.VHostDef{{Name: "shop"}}})
	k.define(vhost.Definitions{VHosts: []vhost.VHostDef{{Name: "shop"}}})
	equal(t, "groups of a vhost that is made again", k.embedded.Broker().VHost("shop").GroupNames(), nil)
}

func TestKafkaClientWithoutSASLIsShutOutWithGuestsPassword(t *testing.T) {
	k := setupKafka(t)
	must(t, k.Ping(k.ctx))
	k.addUser("guest")
	k.wantAnonymousRefused()
	must(t, k.with(saslAs("guest", "secret")).Ping(k.ctx))
}

func TestKafkaClientWithoutSASLIsWhomTheOperatorNames(t *testing.T) {
	k := setupKafka(t, func(c *server.Config) { c.KafkaAnonymousUser = "app" })
	k.wantAnonymousRefused()
	k.addUser("app")
	must(t, k.Ping(k.ctx))
	equal(t, "user", k.connections()[0].User, "app")

	for _, option := range []func(*server.Config){
		func(c *server.Config) { c.KafkaAnonymousUser = server.None },
		func(c *server.Config) { c.Mechanisms = []string{"EXTERNAL"} },
	} {
		b := embed(t, option)
		b.dialKafka(b.embedded.KafkaAddr).wantAnonymousRefused()
	}
}

func TestKafkaOverTLS(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	b := p.start(func(c *server.Config) { c.KafkaTLSAddr = "127.0.0.1:0" })
	b.addUser("app")
	k := b.dialKafka(b.embedded.Addr(server.KafkaTLS).String(), kgo.DialTLSConfig(p.client()), saslAs("app", "secret"), kgo.ConsumeTopics("orders"))
	k.create("orders", 1)
	k.put("orders", "m")
	equal(t, "values", valuesOf(k.take(1)), []string{"m"})
	equal(t, "a connection without TLS", slices.ContainsFunc(k.connections(), func(c vhost.Connection) bool { return !c.TLS }), false)
}

func TestKafkaAdvertisesTheAddressThatIsSet(t *testing.T) {
	singleOnly(t, "expects one address")
	t.Parallel()
	for advertised, want := range map[string][2]string{"": {"127.0.0.1"}, "localhost": {"localhost"}, "[::1]:1": {"::1", "1"}, ":1": {"127.0.0.1", "1"}} {
		b := embed(t, func(c *server.Config) { c.KafkaAdvertisedAddr = advertised })
		if want[1] == "" {
			_, want[1], _ = net.SplitHostPort(b.embedded.KafkaAddr)
		}
		node := askKafka[*kmsg.DescribeClusterResponse](b.dialKafka(b.embedded.KafkaAddr).socket(), kmsg.NewPtrDescribeClusterRequest()).Brokers[0]
		equal(t, advertised, [2]string{node.Host, strconv.Itoa(int(node.Port))}, want)
	}
	for _, advertised := range []string{"0.0.0.0:9092", "PLAINTEXT://broker:9092", "broker:http", "9092", "a:1,b:2"} {
		_, err := server.Start(server.Config{DataDir: t.TempDir(), AMQPAddr: server.None, HTTPAddr: server.None, KafkaAdvertisedAddr: advertised})
		equal(t, advertised+" is accepted", err == nil, false)
		wantWords(t, err.Error(), "--kafka-advertised-addr", advertised)
	}
}

func TestKafkaOperationsNeedExactlyTheirRights(t *testing.T) {
	k := setupKafka(t)
	k.addUser("app")
	k.create("orders", 2)
	app, s := k.with(saslAs("app", "secret")), k.socketAs("app")
	for _, tc := range []struct {
		what  string
		right auth.Right
		try   func() error
	}{
		{"produce", auth.Write, func() error { return errorOf(s.produce("orders", recordBatch("m"))) }},
		{"fetch", auth.Read, func() error { return errorOf(s.fetch(fetchRequest("orders", 0, 0))) }},
		{"commit", auth.Read, func() error { return app.commit("billing", "orders", 0, 1) }},
		{"create", auth.Configure, func() error { return errorOf(app.admin.CreateTopic(k.ctx, 1, 1, nil, "orders.new")) }},
		{"grow", auth.Configure, func() error { return app.grow("orders", 3) }},
		{"alter", auth.Configure, func() error { return app.alter("orders", kadm.AlterConfig{Name: "retention.ms", Value: new("-1")}) }},
		{"trim", auth.Configure, func() error {
			req := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "orders", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}}
			return kerr.ErrorForCode(askKafka[*kmsg.DeleteRecordsResponse](s, req).Topics[0].Partitions[0].ErrorCode)
		}},
		{"delete", auth.Configure, func() error { return errorOf(app.admin.DeleteTopic(k.ctx, "orders")) }},
	} {
		allBut, only := [3]string{".*", ".*", ".*"}, [3]string{}
		allBut[tc.right], only[tc.right] = "", "^orders"
		k.permit("app", allBut[0], allBut[1], allBut[2])
		wantError(t, tc.what, tc.try(), kerr.TopicAuthorizationFailed)
		k.permit("app", only[0], only[1], only[2])
		wantError(t, tc.what+" with the right", tc.try(), nil)
	}
}

func TestKafkaHidesWhatAUserHasNoRightTo(t *testing.T) {
	k := setupKafka(t)
	k.addUser("app")
	k.permit("app", "", "", "^mine")
	for _, name := range []string{"mine", "theirs"} {
		k.create(name, 2)
		must(t, k.commit(name, name, 0, 0))
		must(t, k.commit("both", name, 0, 0))
	}
	app := k.with(saslAs("app", "secret"))
	equal(t, "topics", app.topicNames(), []string{"mine"})
	wantError(t, "another's topic", errorOf(app.describe("theirs")), kerr.TopicAuthorizationFailed)
	wantError(t, "no topic, by a name of another's", errorOf(app.describe("missing")), kerr.TopicAuthorizationFailed)
	creating := &kmsg.MetadataRequest{Version: 4, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("mine.new")}}}
	equal(t, "creating without the right", askKafka[*kmsg.MetadataResponse](k.socketAs("app"), creating).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition.Code)

	asking := &kmsg.MetadataRequest{Version: 8, IncludeTopicAuthorizedOperations: true}
	equal(t, "operations", askKafka[*kmsg.MetadataResponse](k.socketAs("app"), asking).Topics[0].AuthorizedOperations,
		1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationDescribe|1<<kmsg.ACLOperationDescribeConfigs)

	equal(t, "groups", app.groupNames(), []string{"both", "mine"})
	equal(t, "offsets in another's topic", app.committed("both", "theirs"), map[int32]int64{})
	wantError(t, "deleting a group in part another's", errorOf(app.admin.DeleteGroup(k.ctx, "both")), kerr.GroupAuthorizationFailed)
	joined := askKafka[*kmsg.JoinGroupResponse](k.socketAs("app"), &kmsg.JoinGroupRequest{Group: "theirs"})
	equal(t, "joining another's group", joined.ErrorCode, kerr.GroupAuthorizationFailed.Code)
}

func TestKafkaRevokedRightTakesEffectAtOnce(t *testing.T) {
	k := setupKafka(t)
	k.addUser("app")
	k.create("orders", 1)
	s, waiting := k.socketAs("app"), fetchRequest("orders", 0, never)
	s.write(waiting)
	must(t, errorOf(k.socketAs("app").fetch(fetchRequest("orders", 0, soon)))) // by now the first one waits
	k.permit("app", ".*", ".*", "")
	wantError(t, "a waiting fetch", errorOf(s.readFetch(waiting)), kerr.TopicAuthorizationFailed)

	k.undefine(vhost.Definitions{Permissions: []auth.Permission{{User: "app", VHost: "/"}}})
	s.wantClosed()
	k.addUser("app")
	s = k.socketAs("app")
	k.undefine(vhost.Definitions{Users: []auth.User{{Name: "app"}}})
	s.wantClosed()
}

func TestKafkaConnectionsAreListedLimitedAndClosed(t *testing.T) {
	k := setupKafka(t, func(c *server.Config) { c.KafkaMaxConnections = 2 })
	k.addUser("app")
	k.define(vhost.Definitions{Limits: []vhost.Limit{{User: "app", Name: vhost.MaxConnections, Value: 1}}})
	s := k.socketAs("app")
	askKafka[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}})
	must(t, errorOf(s.produce("orders", recordBatch("m"))))
	must(t, errorOf(s.fetch(fetchRequest("orders", 0, never))))
	c := k.connections()[0]
	equal(t, "connection", []any{c.Protocol, c.User, c.Mechanism, c.Traffic}, []any{"Kafka", "app", "PLAIN", vhost.Traffic{Published: 1, Confirmed: 1, DeliveredNoAck: 1}})

	second := k.socket()
	askKafka[*kmsg.ApiVersionsResponse](second, &kmsg.ApiVersionsRequest{})
	k.socket().wantClosed()
	text, _ := second.signIn("app", "secret")
	wantWords(t, text, "max-connections")

	s.write(fetchRequest("orders", 1, never))
	sessions, _ := k.embedded.Broker().Clients()
	sessions[0].Client().Evict("closed by an operator")
	s.wantClosed()
	eventually(t, "the connection to leave the list", func() bool { return len(k.connections()) == 0 })
}

func TestKafkaClosesOnRequestsThatItCannotServe(t *testing.T) {
	k := setupKafka(t, func(c *server.Config) { c.HandshakeTimeout = never })
	lead := func(size int32, key kmsg.Key, version int16) []byte {
		frame, err := binary.Append(nil, binary.BigEndian, []int16{int16(size >> 16), int16(size), key.Int16(), version})
		must(t, err)
		return frame
	}
	crowded := produceRequest("orders", nil)
	crowded.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 100_000)
	tagged := produceRequest("orders", nil)
	for tag := range uint32(100_000) {
		tagged.UnknownTags.Set(tag, nil)
	}
	for what, frame := range map[string][]byte{
		"AMQP":                    []byte("AMQP\x00\x00\x09\x01"),
		"large before signing in": lead(33<<10, kmsg.SASLAuthenticate, 0),
		"a large Metadata":        lead(5<<20, kmsg.Metadata, 1),
		"a large Produce":         lead(101<<20, kmsg.Produce, 9),
		"a negative size":         lead(-1, kmsg.Metadata, 1),
		"too old a version":       lead(100, kmsg.Fetch, 3),
		"an unknown request":      lead(100, kmsg.EndTxn, 0),
		"a malformed body":        append(lead(11, kmsg.Metadata, 1), make([]byte, 7)...),
		"too many partitions":     kmsg.NewRequestFormatter().AppendRequest(nil, crowded, 1),
		"too many tags":           kmsg.NewRequestFormatter().AppendRequest(nil, tagged, 1),
	} {
		t.Log(what)
		s := k.socket()
		must(t, errorOf(s.Write(frame)))
		s.wantClosed()
	}

	s, tooNew := k.socket(), &kmsg.ApiVersionsResponse{}
	s.write(&kmsg.ApiVersionsRequest{Version: 5})
	s.read(tooNew)
	equal(t, "too new an ApiVersions", []int16{tooNew.ErrorCode, tooNew.ApiKeys[0].MaxVersion}, []int16{kerr.UnsupportedVersion.Code, 4})
	equal(t, "the next one", askKafka[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{Version: 4}).ErrorCode, 0)
}

func TestKafkaHandshakeTimeoutSparesAnIdleClient(t *testing.T) {
	k := setupKafka(t, func(c *server.Config) { c.HandshakeTimeout = soon })
	idle, stuck := k.socket(), k.socket()
	must(t, errorOf(stuck.Write([]byte{0})))
	stuck.wantClosed()
	equal(t, "the answer to a client that was idle", askKafka[*kmsg.ListGroupsResponse](idle, &kmsg.ListGroupsRequest{}).ErrorCode, 0)
}

// Until its first commit, only what a group's members subscribe to tells whose it is.
func TestKafkaGroupWithNoOffsetsIsClosedToStrangers(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2)
	for user, read := range map[string]string{"stranger": "^mine", "colleague": `^orders-\d+$`} {
		k.addUser(user)
		k.permit(user, "", "", read)
	}
	// As kafka-go does, it claims version 1 and leaves out the partitions that it owns.
	metadata := (&kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}).AppendTo(nil)
	metadata[1] = 1
	join := &kmsg.JoinGroupRequest{
		Version: 5, Group: "billing", InstanceID: new("pod-0"), SessionTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: metadata}},
	}
	equal(t, "the first member", askKafka[*kmsg.JoinGroupResponse](k.socket(), join).ErrorCode, 0)

	stranger, refused := k.socketAs("stranger"), kerr.GroupAuthorizationFailed.Code
	equal(t, "taking its place", askKafka[*kmsg.JoinGroupResponse](stranger, join).ErrorCode, refused)
	leave := &kmsg.LeaveGroupRequest{Version: 3, Group: "billing", Members: []kmsg.LeaveGroupRequestMember{{InstanceID: join.InstanceID}}}
	equal(t, "removing it", askKafka[*kmsg.LeaveGroupResponse](stranger, leave).ErrorCode, refused)
	equal(t, "groups listed", len(askKafka[*kmsg.ListGroupsResponse](stranger, &kmsg.ListGroupsRequest{}).Groups), 0)
	equal(t, "a user who may read the topic", askKafka[*kmsg.JoinGroupResponse](k.socketAs("colleague"), join).ErrorCode, 0)

	forget := &kmsg.OffsetDeleteRequest{Group: "billing", Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: "orders", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
	}}
	equal(t, "deleting an offset that is in use",
		askKafka[*kmsg.OffsetDeleteResponse](k.socket(), forget).Topics[0].Partitions[0].ErrorCode, kerr.GroupSubscribedToTopic.Code)
}
