package kafka

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

// group returns the key of a group that the user may take part in.
func (c *conn) group(name string) (groupKey, error) {
	return groupKey{c.session.VHost(), name}, c.session.NeedGroup(name)
}

// awaitMembers reports whether the outcome came before the client left. The request's memory
// goes back first, since the members that it waits for may need that for their own.
func awaitMembers[T any](c *conn, outcome <-chan T, into *T) bool {
	c.reserved.release()
	select {
	case *into = <-outcome:
		return true
	case <-c.heard.Done():
		return false
	}
}

func (c *conn) joinGroup(req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	key, err := c.group(req.Group)
	j := joined{err: err, member: req.MemberID}
	if err == nil {
		host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
		if !awaitMembers(c, c.server.groups.join(key, applicant{req, c.clientID, host}), &j) {
			j.err = kerr.NotCoordinator
		}
	}
	if resp.ErrorCode, resp.MemberID = codeOf(j.err), j.member; j.err == nil {
		resp.Generation, resp.ProtocolType, resp.Protocol = j.generation, &j.protocolType, &j.protocol
		resp.LeaderID, resp.Members, resp.SkipAssignment = j.leader, j.members, j.skipAssignment
	}
}

func (c *conn) syncGroup(req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	key, err := c.group(req.Group)
	s := synced{err: err}
	if err == nil && !awaitMembers(c, c.server.groups.sync(key, req), &s) {
		s.err = kerr.NotCoordinator
	}
	resp.ErrorCode, resp.ProtocolType, resp.Protocol, resp.MemberAssignment = codeOf(s.err), orNull(s.protocolType), orNull(s.protocol), s.assignment
}

func (c *conn) heartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	key, err := c.group(req.Group)
	if err == nil {
		err = c.server.groups.heartbeat(key, req)
	}
	resp.ErrorCode = codeOf(err)
}

// consumerGroupHeartbeat is advertised only to be refused, as by a Kafka that has the
// protocol turned off. If it is not advertised, librdkafka waits in silence.
func (c *conn) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	err := faultf(kerr.UnsupportedVersion, "group.protocol=consumer is not supported: set it to classic")
	resp.ErrorCode, resp.ErrorMessage = explain(err)
	c.server.config.Logger.Warn("Kafka consumer refused", "peer", c.socket.RemoteAddr(), "group", fmt.Sprintf("%.255s", req.Group), "reason", err)
}

func (c *conn) leaveGroup(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	key, err := c.group(req.Group)
	if err == nil && req.Version < 3 {
		err = c.server.groups.leave(key, req.MemberID, "")
	}
	if resp.ErrorCode = codeOf(err); err != nil {
		return
	}
	for _, m := range req.Members {
		err := c.server.groups.leave(key, m.MemberID, orEmpty(m.InstanceID))
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: codeOf(err)})
	}
}

func (c *conn) listGroups(req *kmsg.ListGroupsRequest, resp *kmsg.ListGroupsResponse) {
	wanted := map[string]bool{}
	for _, state := range req.StatesFilter {
		wanted[strings.ToLower(state)] = true
	}
	for _, name := range c.session.VHost().GroupNames() {
		if g, err := c.session.Membership(name); err == nil && (len(wanted) == 0 || wanted[strings.ToLower(string(g.State))]) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: g.ProtocolType, GroupState: string(g.State)})
		}
	}
}

func (c *conn) describeGroups(req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	for _, name := range distinct(req.Groups, itself) {
		result := kmsg.NewDescribeGroupsResponseGroup()
		g, err := c.session.Membership(name)
		if errors.Is(err, vhost.ErrNoGroup) { // which is no error in these versions
			g.State, err = "Dead", nil
		}
		result.Group, result.ErrorCode, result.State, result.ProtocolType = name, codeOf(err), string(g.State), g.ProtocolType
		if req.IncludeAuthorizedOperations && err == nil {
			result.AuthorizedOperations = groupOperations
		}
		for _, m := range g.Members {
			described := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: orNull(m.InstanceID), ClientID: m.ClientID, ClientHost: "/" + m.Host}
			if g.State == vhost.GroupStable {
				result.Protocol, described.ProtocolMetadata, described.MemberAssignment = g.Protocol, m.Metadata, m.Assignment
			}
			result.Members = append(result.Members, described)
		}
		resp.Groups = append(resp.Groups, result)
	}
}

func (c *conn) deleteGroups(req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	for name := range whileAlive(c, distinct(req.Groups, itself)) {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: groupCodeOf(c.session.DeleteGroup(name))})
	}
}

// groupCodeOf is codeOf where clients expect only the codes of groups.
func groupCodeOf(err error) int16 {
	if code := codeOf(err); code != kerr.KafkaStorageError.Code {
		return code
	}
	return kerr.NotCoordinator.Code
}
