package api

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	defaultPeek, maxPeek = 50, 500
	defaultTruncate      = 50_000
	// searchTime is how long a search goes on before it answers with what it has.
	searchTime = 200 * time.Millisecond
)

var stateNames = [...]string{queue.Ready: "ready", queue.Delayed: "delayed", queue.Out: "unacked"}

var errStaleCursor = failure{http.StatusGone, "gone", "cursor: that message is gone, or has a new id: the queue was declared again or the broker restarted"}

// idToken begins the ids of a queue's messages. Their numbers alone would not do,
// since they are used again by a new queue of the same name, and after a restart.
type idToken string

func (a *API) idToken(q *vhost.Queue) idToken {
	return idToken(fmt.Sprintf("%08x", uint32(q.ID())+uint32(a.started.UnixNano())))
}

func (t idToken) messageID(seq queue.Seq) string { return fmt.Sprintf("%s-%d", t, seq) }

// parseMessageID also reports whether the id has this token.
func (t idToken) parseMessageID(name, id string) (_ queue.Seq, current bool, _ error) {
	token, digits, _ := strings.Cut(id, "-")
	seq, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0, false, badRequest("%s: '%s' is not the id of a message", name, id)
	}
	return queue.Seq(seq), idToken(token) == t, nil
}

// browser makes one page of a queue's messages.
type browser struct {
	token           idToken
	limit, truncate int
	search          []byte // in lower case
}

func peek(c *call) error {
	s, err := c.session()
	if err != nil {
		return err
	}
	q, err := s.Peek(c.param("name"))
	if err != nil {
		return err
	}
	token := c.idToken(q)
	first, badPlace := c.firstPlace(q)
	from, current, badCursor := token.parseMessageID("cursor", cmp.Or(c.query.Get("cursor"), token.messageID(first)))
	limit, badLimit := c.number("limit", defaultPeek, 1, maxPeek)
	truncate, badTruncate := c.number("truncate", defaultTruncate, 0, math.MaxInt32)
	if err := cmp.Or(badPlace, badCursor, badLimit, badTruncate); err != nil {
		return err
	} else if !current {
		return errStaleCursor
	}
	page, err := browser{token, limit, truncate, bytes.ToLower([]byte(c.query.Get("search")))}.page(q, from)
	if err != nil {
		return err
	}
	return reply(c, page)
}

func (b browser) page(q *vhost.Queue, from queue.Seq) (model.PeekPage, error) {
	page, size, start := model.PeekPage{Items: []model.Peeked{}}, 0, time.Now()
	for {
		wanted := b.limit + 1 - len(page.Items) // one more, to tell whether there is a next page
		if len(b.search) > 0 {
			wanted = math.MaxInt
		}
		entries, next, err := q.Browse(from, wanted)
		if len(entries) == 0 {
			return page, err
		}
		for _, e := range entries {
			if len(page.Items) == b.limit || size >= maxReplyBytes || len(b.search) > 0 && page.Scanned > 0 && time.Since(start) > searchTime {
				page.Next = b.token.messageID(e.Seq)
				return page, nil
			}
			if page.Scanned++; b.finds(e.Message) {
				view := viewMessage(e.Delivery, b.truncate, false)
				size += replySize(&view)
				page.Items = append(page.Items, model.Peeked{
					ID: b.token.messageID(e.Seq), State: stateNames[e.State], DeliveryCount: e.Returns, ArrivedAt: e.Message.Time(), Message: view,
					Offset: optional(int64(e.Seq), q.IsStream()),
				})
			}
		}
		from = next
	}
}

var textProperties = model.TextProperties()

func (b browser) finds(m message.Message) bool {
	has := func(text []byte) bool { return bytes.Contains(bytes.ToLower(text), b.search) }
	if len(b.search) == 0 || has(m.Key()) || has(m.Body()) {
		return true
	}
	for _, id := range textProperties {
		if has(m.Properties().Get(id)) {
			return true
		}
	}
	// Strings are found as they are stored, and numbers as they are shown.
	for name, value := range m.Properties().Headers().All() {
		text, isText := value.Bytes()
		if has(name) || has(text) || !isText && has([]byte(value.String())) {
			return true
		}
	}
	return false
}

// currentSeqs leaves out the stale ids. Its list is never nil, which would choose every message.
func (c *call) currentSeqs(q *vhost.Queue, ids []string) ([]queue.Seq, error) {
	token, seqs := c.idToken(q), make([]queue.Seq, 0, len(ids))
	for _, id := range ids {
		seq, current, err := token.parseMessageID("ids", id)
		if err != nil {
			return nil, err
		} else if current {
			seqs = append(seqs, seq)
		}
	}
	return seqs, nil
}

func move(c *call) error {
	s, given, err := sessionAndBody[model.Move](c)
	if err != nil {
		return err
	}
	if given.All == (len(given.IDs) > 0) {
		return badRequest("ids: give either some, or all")
	}
	if chosen := filtered([]bool{given.To != "", given.ToOrigin, given.Delete}, func(set bool) bool { return set }); len(chosen) != 1 {
		return badRequest("to: give exactly one of to, to_origin and delete")
	}
	if err := c.needNoAlarm(); err != nil && !given.Delete {
		return err
	}
	q, err := s.Peek(c.param("name"))
	if err != nil {
		return err
	}
	var seqs []queue.Seq // nil for all
	if !given.All {
		if seqs, err = c.currentSeqs(q, given.IDs); err != nil {
			return err
		}
	}
	moved, err := s.Move(q, seqs, vhost.Destination{Queue: given.To, Origin: given.ToOrigin})
	if err != nil {
		return err
	}
	return reply(c, model.Moved(moved))
}
