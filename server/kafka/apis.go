package kafka

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/internal/field"
)

// api is a kind of request that is served. An error from handle ends the connection.
type api struct {
	oldest, newest int16
	handle         func(*conn, *request) error
}

var apis map[kmsg.Key]api

// The table refers to itself through ApiVersions, so it cannot be an initialiser.
//
// librdkafka turns on compression only if it sees Produce 0, and SASL only if it
// sees SaslHandshake 0. No client sends those versions, and they are refused.
func init() {
	apis = map[kmsg.Key]api{
		kmsg.ApiVersions:      {0, 4, answering((*conn).apiVersions)},
		kmsg.SASLHandshake:    {0, 1, answering((*conn).saslHandshake)},
		kmsg.SASLAuthenticate: {0, 2, answering((*conn).saslAuthenticate)},
		kmsg.Metadata:         {0, 12, answering((*conn).metadata)},
		kmsg.DescribeCluster:  {0, 1, answering((*conn).describeCluster)},

		kmsg.Produce:              {0, 9, (*conn).produce},
		kmsg.InitProducerID:       {0, 4, answering((*conn).initProducerID)},
		kmsg.Fetch:                {4, 12, (*conn).fetch},
		kmsg.ListOffsets:          {1, 7, answering((*conn).listOffsets)},
		kmsg.OffsetForLeaderEpoch: {2, 4, answering((*conn).offsetForLeaderEpoch)},

		kmsg.FindCoordinator: {0, 4, answering((*conn).findCoordinator)},
		kmsg.JoinGroup:       {0, 9, answering((*conn).joinGroup)},
		kmsg.SyncGroup:       {0, 5, answering((*conn).syncGroup)},
		kmsg.Heartbeat:       {0, 4, answering((*conn).heartbeat)},
		kmsg.LeaveGroup:      {0, 5, answering((*conn).leaveGroup)},
		kmsg.DescribeGroups:  {0, 5, answering((*conn).describeGroups)},
		kmsg.ListGroups:      {0, 4, answering((*conn).listGroups)},
		kmsg.DeleteGroups:    {0, 2, answering((*conn).deleteGroups)},
		kmsg.OffsetCommit:    {2, 8, onceDefined((*conn).offsetCommit)},
		kmsg.OffsetFetch:     {1, 8, onceDefined((*conn).offsetFetch)},
		kmsg.OffsetDelete:    {0, 0, onceDefined((*conn).offsetDelete)},

		kmsg.ConsumerGroupHeartbeat: {0, 1, answering((*conn).consumerGroupHeartbeat)},

		kmsg.CreateTopics:            {2, 7, inOneSync((*conn).createTopics)},
		kmsg.CreatePartitions:        {0, 3, inOneSync((*conn).createPartitions)},
		kmsg.DeleteTopics:            {1, 6, inOneSync((*conn).deleteTopics)},
		kmsg.DeleteRecords:           {0, 2, answering((*conn).deleteRecords)},
		kmsg.DescribeConfigs:         {1, 4, answering((*conn).describeConfigs)},
		kmsg.AlterConfigs:            {0, 2, inOneSync((*conn).alterConfigs)},
		kmsg.IncrementalAlterConfigs: {0, 1, inOneSync((*conn).incrementalAlterConfigs)},
	}
}

// answering adapts a handler that fills in a response.
func answering[Q kmsg.Request, A kmsg.Response](fill func(*conn, Q, A)) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		response, err := filled(c, r, fill)
		if err != nil {
			return err
		}
		return c.answer(r.encode(response))
	}
}

// onceDefined is [answering] for a response that holds only once all changes to
// definitions so far, committed offsets among them, are durable.
func onceDefined[Q kmsg.Request, A kmsg.Response](fill func(*conn, Q, A)) func(*conn, *request) error {
	return func(c *conn, r *request) error {
		response, err := filled(c, r, fill)
		if err == nil {
			c.answerAt(pending{index: c.server.broker.Store().Fence(), frame: r.encode(response)})
		}
		return err
	}
}

// inOneSync is [answering] for a request that may change many topics.
func inOneSync[Q kmsg.Request, A kmsg.Response](fill func(*conn, Q, A)) func(*conn, *request) error {
	return answering(func(c *conn, req Q, resp A) {
		if err := c.session.InOneSync(func() { fill(c, req, resp) }); err != nil {
			c.end(err)
		}
	})
}

func filled[Q kmsg.Request, A kmsg.Response](c *conn, r *request, fill func(*conn, Q, A)) (response A, err error) {
	if err = r.decode(); err == nil {
		response = r.message.ResponseKind().(A)
		fill(c, r.message.(Q), response)
	}
	return response, err
}

func (c *conn) apiVersions(req *kmsg.ApiVersionsRequest, resp *kmsg.ApiVersionsResponse) {
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		resp.ApiKeys = append(resp.ApiKeys, versionsOf(key))
	}
	if req.ClientSoftwareName != "" && c.session == nil {
		c.describe(func() {
			c.about.ClientProperties = c.about.ClientProperties.
				With("product", field.String(req.ClientSoftwareName)).With("version", field.String(req.ClientSoftwareVersion))
		})
	}
}

func versionsOf(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: apis[key].oldest, MaxVersion: apis[key].newest}
}

// tooNewVersions tells a client, in the version that all know, which one to ask in.
func tooNewVersions() *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode, resp.ApiKeys = kerr.UnsupportedVersion.Code, []kmsg.ApiVersionsResponseApiKey{versionsOf(kmsg.ApiVersions)}
	return resp
}

// distinct drops the repeats from a request's list, each of which could
// otherwise cost a large answer.
func distinct[T any, K comparable](items []T, key func(T) K) []T {
	seen := make(map[K]bool)
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[key(item)]
		seen[key(item)] = true
		return repeat
	})
}

// whileAlive yields the items of a request until the connection ends. Each may wait
// for the disk, and a broker that is stopping waits for the request.
func whileAlive[T any](c *conn, items []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, item := range items {
			if c.alive.Err() != nil || !yield(item) {
				return
			}
		}
	}
}

func itself(name string) string { return name }

// orEmpty reads a nullable string.
func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// orNull writes a nullable string.
func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
