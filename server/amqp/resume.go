package amqp

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// opened has the next leader able to resume a connection that has just been opened.
func (c *conn) opened() error {
	r, a := c.relay, &c.about
	if r == nil {
		return nil
	}
	r.next.Opened = &opened{
		a.User, a.VHost, a.Mechanism, a.ClientProperties, a.ConnectedAt.UnixMilli(), a.Heartbeat, a.FrameMax, a.ChannelMax, c.cancelNotify, c.blockedNotify,
	}
	return c.session.Relayed(r.origin)
}

// resume stands in for the handshake of a connection that an earlier leader served.
// What was unacknowledged then is back in its queue, and its tags are void.
func (c *conn) resume() (err error) {
	r, o, a := c.relay, c.relay.Opened, &c.about
	a.User, a.VHost, a.Mechanism, a.ClientProperties, a.ConnectedAt = o.User, o.VHost, o.Mechanism, o.ClientProperties, time.UnixMilli(o.ConnectedAt)
	a.Heartbeat, a.FrameMax, a.ChannelMax, c.cancelNotify, c.blockedNotify = o.Heartbeat, o.FrameMax, o.ChannelMax, o.CancelNotify, o.BlockedNotify
	if err = c.connect(); err == nil {
		r.repeated, err = c.session.Resume(r.Origin)
	}
	if err != nil {
		return faultf(wire.ConnectionForced, "%v", err)
	}
	defer c.session.Resumed()
	r.origin, r.logged, r.reported.Pinned = r.repeated, r.repeated.Position, true
	for _, s := range r.Channels {
		if err := c.resumeChannel(s); err != nil {
			return faultFor(err, 0)
		}
	}
	r.Channels, r.Consumers = nil, nil
	return nil
}

func (c *conn) resumeChannel(s channelState) error {
	ch, err := c.addChannel(s.Number)
	if err != nil {
		return err
	}
	c.mu.Lock()
	ch.relayed, ch.closing, ch.lastQueue, ch.confirm, ch.prefetch, ch.transactional = s, s.Closing, s.LastQueue, s.Confirm, s.Prefetch, s.Tx
	ch.lastTag, ch.voidTags, ch.confirms.published, ch.confirms.answered = s.LastTag, s.LastTag, s.Answered, s.Answered
	ch.voidOpen = s.Unacked
	c.mu.Unlock()
	if ch.window.SetLimit(s.Window); s.Tx {
		ch.tx = &transaction{stale: s.TxSettled}
	}
	consumers := c.relay.Consumers[s.Number]
	for _, tag := range slices.SortedFunc(maps.Keys(consumers), func(a, b string) int { return cmp.Compare(consumers[a].Since, consumers[b].Since) }) {
		state := consumers[tag]
		err := ch.subscribe(tag, *state, true, func(sub queue.Subscription) (*vhost.Consumer, error) {
			if state.Reply {
				return c.session.ResumeReplies(state.Queue, sub)
			}
			if state.Stream {
				state.Arguments = state.Arguments.With("x-stream-offset", field.Int(state.Offset))
			}
			return c.session.Consume(state.Queue, sub, state.Arguments)
		})
		if err != nil && !c.cancelNotify {
			return err
		} else if err != nil {
			c.relay.note(event{Channel: s.Number, Tag: tag})
			ch.send(&wire.BasicCancel{Tag: tag, NoWait: true})
		}
	}
	return nil
}

// settleBeforeSwitch finishes the publishes of a relayed channel that is about to
// change its mode, in which a later leader would otherwise repeat them.
func (ch *channel) settleBeforeSwitch() error {
	c := ch.conn
	if c.relay == nil || ch.confirm || ch.tx != nil {
		return nil
	}
	err := c.journal.Sync(ch.logged)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.putConfirms(); err == nil {
		ch.confirms = confirms{}
	}
	return err
}
