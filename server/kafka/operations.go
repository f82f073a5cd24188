package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/vhost"
)

// Tools ask what the user may do, in the terms of Kafka's ACLs. kafka-python
// fails on an answer that leaves it out.
var (
	clusterOperations = operations(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationIdempotentWrite)
	groupOperations   = operations(kmsg.ACLOperationDescribe, kmsg.ACLOperationRead, kmsg.ACLOperationDelete)
	seeingOperations  = operations(kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs)
	rightOperations   = map[auth.Right]int32{
		auth.Read:      operations(kmsg.ACLOperationRead),
		auth.Write:     operations(kmsg.ACLOperationWrite),
		auth.Configure: operations(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDelete),
	}
)

func operations(all ...kmsg.ACLOperation) (bits int32) {
	for _, operation := range all {
		bits |= 1 << operation
	}
	return bits
}

// topicOperations goes by the rights to the first partition that is there.
func (c *conn) topicOperations(t *vhost.Topic) int32 {
	bits, first := seeingOperations, slices.IndexFunc(t.Partitions, func(q *vhost.Queue) bool { return q != nil })
	for right, allowed := range rightOperations {
		if _, err := c.session.Partition(t.Name, int32(first), right); err == nil {
			bits |= allowed
		}
	}
	return bits
}
