package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

func (c *conn) metadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) {
	view := c.server.config.Cluster()
	resp.ClusterID, resp.ControllerID = &c.server.config.ClusterName, view.Leader
	for _, b := range view.Brokers {
		host, port := c.address(b)
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: b.ID, Host: host, Port: port})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = clusterOperations
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, t := range c.session.Topics() {
			resp.Topics = append(resp.Topics, c.topicMetadata(req, t, &view))
		}
		return
	}
	finder := topicFinder{session: c.session, create: req.AllowAutoTopicCreation || req.Version < 4}
	ref := func(t kmsg.MetadataRequestTopic) topicRef { return topicRef{orEmpty(t.Topic), t.TopicID} }
	for asked := range whileAlive(c, distinct(req.Topics, ref)) {
		t, err := finder.find(ref(asked))
		if err == nil {
			resp.Topics = append(resp.Topics, c.topicMetadata(req, t, &view))
			continue
		}
		missing := kmsg.NewMetadataResponseTopic()
		missing.Topic, missing.TopicID, missing.ErrorCode = asked.Topic, asked.TopicID, codeOf(err)
		if req.IncludeTopicAuthorizedOperations {
			missing.AuthorizedOperations = 0
		}
		resp.Topics = append(resp.Topics, missing)
	}
}

func (c *conn) topicMetadata(req *kmsg.MetadataRequest, t *vhost.Topic, view *View) kmsg.MetadataResponseTopic {
	m := kmsg.NewMetadataResponseTopic()
	m.Topic, m.TopicID, m.Partitions = &t.Name, t.ID, make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	if req.IncludeTopicAuthorizedOperations {
		m.AuthorizedOperations = c.topicOperations(t)
	}
	for i, q := range t.Partitions {
		p := &m.Partitions[i]
		p.Partition, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR = int32(i), view.Leader, view.Epoch, view.Replicas, view.InSync
		if q == nil { // only Metadata may use this code: in a Fetch, it makes the Java client throw
			p.ErrorCode, p.Leader, p.ISR = kerr.LeaderNotAvailable.Code, -1, nil
		}
	}
	return m
}

// topicRef names a topic, or else gives its id.
type topicRef struct {
	name string
	id   vhost.TopicID
}

// topicFinder finds the topics of one request.
type topicFinder struct {
	session *vhost.Session
	create  bool
	byID    map[vhost.TopicID]*vhost.Topic
}

func (f *topicFinder) find(ref topicRef) (*vhost.Topic, error) {
	if ref.name == "" && ref.id != (vhost.TopicID{}) {
		return f.findByID(ref.id)
	}
	t, err := f.session.Topic(ref.name)
	if !f.create || !errors.Is(err, vhost.ErrNotFound) {
		return t, err
	}
	_, failure := f.session.CreateTopic(vhost.NewTopic{Name: ref.name, Partitions: 1})
	// Another client may have made it meanwhile. One that may not make it is told that it is unknown.
	if t, err = f.session.Topic(ref.name); err == nil || failure == nil || errors.Is(failure, vhost.ErrForbidden) {
		return t, err
	}
	if errors.Is(failure, vhost.ErrNameTaken) {
		return nil, kerr.InvalidTopicException // no retry will help
	}
	return nil, failure
}

func (f *topicFinder) findByID(id vhost.TopicID) (*vhost.Topic, error) {
	if f.byID == nil {
		f.byID = map[vhost.TopicID]*vhost.Topic{}
		for _, t := range f.session.Topics() {
			f.byID[t.ID] = t
		}
	}
	if t := f.byID[id]; t != nil {
		return t, nil
	}
	return nil, kerr.UnknownTopicID
}

func (c *conn) describeCluster(req *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	const brokers = 1 // the kind of endpoint
	if req.Version > 0 && req.EndpointType != brokers {
		resp.ErrorCode, resp.ErrorMessage = explain(faultf(kerr.MismatchedEndpointType, "there are brokers only, and no controllers"))
		return
	}
	view := c.server.config.Cluster()
	resp.ClusterID, resp.ControllerID = c.server.config.ClusterName, view.Leader
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	for _, b := range view.Brokers {
		host, port := c.address(b)
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: host, Port: port})
	}
}

func (c *conn) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	const ofGroup, ofTransaction = 0, 1
	found := kmsg.FindCoordinatorResponseCoordinator{NodeID: -1, Port: -1}
	switch req.CoordinatorType {
	case ofGroup:
		view := c.server.config.Cluster()
		found.NodeID = view.Leader
		found.Host, found.Port = c.address(view.leader())
	case ofTransaction:
		found.ErrorCode, found.ErrorMessage = explain(errTransactions)
	default:
		found.ErrorCode, found.ErrorMessage = explain(faultf(kerr.InvalidRequest, "only consumer groups have a coordinator"))
	}
	resp.NodeID, resp.Host, resp.Port, resp.ErrorCode, resp.ErrorMessage = found.NodeID, found.Host, found.Port, found.ErrorCode, found.ErrorMessage
	for _, found.Key = range distinct(req.CoordinatorKeys, itself) {
		resp.Coordinators = append(resp.Coordinators, found)
	}
}
