package migrate

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
)

// batchBytes bounds one import, unless it is of one message.
const batchBytes = 4 << 20

var errFull = errors.New("the queue is full at the target: consume from it or raise its limit, then run this again")

// published returns the properties less what the source has added in delivering.
func (q *Queue) published(m *mover.Message) message.Properties {
	switch {
	case q.IsStream():
		return mover.WithoutHeader(m.Properties, mover.StreamOffset)
	case q.Type == quorum || q.deliveryLimit != nil:
		return mover.WithoutHeader(m.Properties, mover.DeliveryCount)
	}
	return m.Properties
}

// boundedSink fills a queue of the target, and fails with [errFull] rather than push a message out of it.
type boundedSink interface {
	mover.Sink
	// room returns how many messages would fit when it was last ready, or 0 for any number.
	room() int64
}

// importer is the [boundedSink] for a queue of Warren's.
type importer struct {
	to     *broker
	queue  *Queue
	source string // "" unless it is a stream
	latest model.Imported
}

func (in *importer) send(ctx context.Context, request model.Import) error {
	in.latest, request.Source = model.Imported{}, in.source
	path := "warren/" + client.Path("queues", in.queue.VHost, in.queue.Name, "import")
	err := in.to.call(ctx, http.MethodPost, path, request, &in.latest)
	if err == nil && in.latest.Full {
		return errFull
	}
	return err
}

func (in *importer) Ready(ctx context.Context) error { return in.send(ctx, model.Import{}) }

func (in *importer) room() int64 { return *cmp.Or(in.latest.Room, new(int64)) }

func (in *importer) Put(ctx context.Context, batch []*mover.Message) error {
	var messages []model.RawMessage
	size := 0
	for _, m := range batch {
		if size += len(m.Properties) + len(m.Body); size > batchBytes && messages != nil {
			break
		}
		raw := model.RawMessage{Exchange: []byte(m.Exchange), RoutingKey: []byte(m.Key), Properties: in.queue.published(m), Payload: m.Body}
		if in.source != "" {
			raw.Offset, _ = m.Offset()
		}
		messages = append(messages, raw)
	}
	request := model.Import{Messages: messages}
	if in.source != "" {
		request.Digest = batch[len(messages)-1].Bookmark().Digest
	}
	err := in.send(ctx, request)
	for _, m := range batch[:min(max(0, in.latest.Imported), len(messages))] {
		m.Safe = true
	}
	if err == nil && in.latest.Imported <= 0 {
		return errors.New("the target has imported nothing, and given no reason")
	}
	return err
}
