package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/vhost"
)

// fault is an error that has its code, and a better text than the code's own.
type fault struct {
	code *kerr.Error
	text string
}

func (f *fault) Error() string { return f.text }
func (f *fault) Unwrap() error { return f.code }

func faultf(code *kerr.Error, format string, args ...any) error {
	return &fault{code, fmt.Sprintf(format, args...)}
}

// Every client takes this code for final, where most others have it retry.
var errTransactions = faultf(kerr.TransactionalIDAuthorizationFailed, "Warren does not support Kafka transactions: leave transactional.id unset")

// codes lists the narrower kinds before those that include them.
var codes = []struct {
	kind error
	code *kerr.Error
}{
	{stream.ErrCorrupt, kerr.CorruptMessage},
	{stream.ErrInvalid, kerr.InvalidRecord},
	{stream.ErrTooLarge, kerr.MessageTooLarge},
	{stream.ErrCompression, kerr.UnsupportedCompressionType},
	{stream.ErrSequence, kerr.OutOfOrderSequenceNumber},
	{stream.ErrEpoch, kerr.InvalidProducerEpoch},
	{stream.ErrOutOfRange, kerr.OffsetOutOfRange},
	{queue.ErrDeleted, kerr.UnknownTopicOrPartition},
	{stream.ErrClosed, kerr.UnknownTopicOrPartition},
	{vhost.ErrTopicName, kerr.InvalidTopicException},
	{vhost.ErrNameTaken, kerr.TopicAlreadyExists},
	{vhost.ErrPartitionCount, kerr.InvalidPartitions},
	{vhost.ErrTopicConfig, kerr.InvalidConfig},
	{vhost.ErrGroupName, kerr.InvalidGroupID},
	{vhost.ErrNoGroup, kerr.GroupIDNotFound},
	{vhost.ErrGroupForbidden, kerr.GroupAuthorizationFailed},
	{vhost.ErrGroupInUse, kerr.NonEmptyGroup},
	{vhost.ErrOffsetsFull, kerr.InvalidCommitOffsetSize},
	{vhost.ErrNotFound, kerr.UnknownTopicOrPartition},
	{vhost.ErrForbidden, kerr.TopicAuthorizationFailed},
	{vhost.ErrInvalid, kerr.PolicyViolation},
}

// codeOf returns 0 for nil. What is no refusal comes from the disk or the
// cluster, and gets a code on which clients try again.
func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	if own, ok := errors.AsType[*kerr.Error](err); ok {
		return own.Code
	}
	for _, c := range codes {
		if errors.Is(err, c.kind) {
			return c.code.Code
		}
	}
	return kerr.KafkaStorageError.Code
}

// explain returns the code and the message of an answer.
func explain(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	const longest = 1000 // a text may quote the request, and has to fit a string
	text := err.Error()
	return codeOf(err), new(strings.ToValidUTF8(text[:min(len(text), longest)], "?"))
}
