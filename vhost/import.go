package vhost

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// Imported is a message from another broker.
type Imported struct {
	message.Envelope
	Body []byte
}

// ImportMessages puts messages straight into a queue, with no routing and no
// regard to rights. If the queue is durable, so are they, whatever their delivery
// mode: their source is about to forget them. It returns as [queue.Queue.Import]
// does, but takes none if one is invalid.
func (q *Queue) ImportMessages(messages []Imported) (int, error) {
	if q.def.Exclusive {
		return 0, q.locked()
	}
	q.touch()
	var batch queue.Batch
	defer batch.Release()
	now, targets := time.Now().UnixMilli(), []*queue.Queue{q.Queue}
	for i, m := range messages {
		var p queue.Publish
		if err := errors.Join(new(routingHeaders).read(&m.Envelope), describe(&p, m.Properties, nil)); err != nil {
			return 0, refuse(ErrInvalid, "messages[%d]: %v", i, err)
		}
		m.Time = now
		p.Message, p.Persistent = batch.NewMessage(&m.Envelope, m.Body), true
		batch.Add(&p, targets)
	}
	return q.Import(&batch)
}

// bookmarkComponent names the parameters, one for a queue, that hold [bookmarks].
const bookmarkComponent = "import-bookmarks"

// bookmarks say how far other brokers' streams have been copied into a queue.
type bookmarks struct {
	Queue queue.ID            // since they outlive it, and another may take its name
	Marks map[string]Bookmark // by source
}

// Bookmark is how far a source has been copied.
type Bookmark struct {
	Next   int64  // the offset from which to go on, at first 0
	Digest string // by which the client knows the message before
}

func (q *Queue) bookmarks() (marks bookmarks) {
	b := q.vhost.broker
	b.mu.RLock()
	defer b.mu.RUnlock()
	stored := b.parameters[parameterKey{bookmarkComponent, q.def.VHost, q.def.Name}]
	if json.Unmarshal(stored.Value, &marks) != nil || marks.Queue != q.def.ID {
		return bookmarks{q.def.ID, map[string]Bookmark{}}
	}
	return marks
}

// Bookmark returns that of a source.
func (q *Queue) Bookmark(source string) Bookmark { return q.bookmarks().Marks[source] }

// SetBookmark stores what [Queue.Bookmark] returns. Calls must not overlap.
func (q *Queue) SetBookmark(source string, mark Bookmark) error {
	marks := q.bookmarks()
	marks.Marks[source] = mark
	value, _ := json.Marshal(marks) // strings and numbers always encode
	return q.vhost.broker.Put(Definitions{Parameters: []Parameter{{bookmarkComponent, q.def.VHost, q.def.Name, value}}})
}
