package amqp

import (
	"net"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// reportEvery is how much input may go without a chunk that lets the gateway drop it.
const reportEvery = 256 << 10

// relay is the leader's side of a connection that a [Gateway] relays. The methods
// that the rest of the package calls do nothing on a nil one.
type relay struct {
	takeUp

	// gate is the reader's except while it waits, and the writer's while it gathers.
	// So a chunk never shows half of what a frame has done. It guards the fields
	// below, and lets the writer read those of the reader. Take it before conn.mu.
	gate      sync.Mutex
	start, at uint64   // of the frame being handled, or of the last
	read      uint64   // the end of the last frame that was parsed
	parked    []uint64 // the ends of the parked frames
	unparking bool
	origin    queue.Origin // as it will be logged
	logged    uint64       // its Position, as it was
	repeated  queue.Origin // as an earlier leader left it
	next      progress
	reported  progress // only Done, Keep and Pinned
}

// ServeRelayed serves a client of another node's [Gateway] until its connection ends.
func (s *Server) ServeRelayed(link net.Conn, node string, preface []byte) {
	r := new(relay)
	if decoder.Unmarshal(preface, &r.takeUp) != nil {
		return
	}
	r.read, r.at, r.origin = r.Keep, r.Keep, queue.Origin{ID: r.Origin, Position: 1}
	r.logged = r.origin.Position
	c := newConn(s, link)
	c.relay, c.about.Node = r, node
	r.hold()
	defer r.release()
	s.serve(c)
}

func (r *relay) hold() {
	if r != nil {
		r.gate.Lock()
	}
}

func (r *relay) release() {
	if r != nil {
		r.gate.Unlock()
	}
}

// parsed moves on by a frame, or by the protocol header.
func (r *relay) parsed(size int) {
	if r != nil {
		r.start, r.read = r.read, r.read+uint64(size)
		r.at = r.read
	}
}

// doubt notes that a publish may have gone nowhere, with its client yet to hear so.
func (r *relay) doubt() {
	if r != nil {
		r.origin.Doubt = max(r.origin.Doubt, r.at)
	}
}

// noteReturned has the next leader not return the present publish again.
func (r *relay) noteReturned(channel uint16) {
	if r != nil {
		r.doubt()
		r.note(event{Channel: channel, Returned: r.at})
	}
}

// wasReturned reports whether the client has had the present publish back from an earlier leader.
func (r *relay) wasReturned(channel uint16) bool {
	_, found := slices.BinarySearch(r.Returned[channel], r.at)
	return found
}

// repeats reports whether the effect of the present frame was committed under an
// earlier leader, and if so whether that may have turned it away.
func (r *relay) repeats() (repeated, doubtful bool) {
	if r == nil || r.at > r.repeated.Position {
		return false, false
	}
	return true, r.at <= r.repeated.Doubt
}

// advance notes that the present frame takes effect with the next commit.
func (c *conn) advance() {
	if r := c.relay; r != nil {
		if r.origin.Position = max(r.origin.Position, r.at); c.parked != nil { // it overtakes publishes
			r.doubt()
		}
	}
}

// stamp has the batch record how far the connection has come.
func (r *relay) stamp(batch *queue.Batch) {
	if r != nil && r.origin.Position > r.logged {
		batch.Origin, r.logged = &r.origin, r.origin.Position
	}
}

// once guards a method that would do harm if it were carried out a second time.
func (c *conn) once() error {
	r := c.relay
	if repeated, _ := r.repeats(); repeated {
		return faultf(wire.PreconditionFailed, "the cluster's leader changed during this method, which may or may not have taken effect")
	}
	if r != nil {
		c.advance()
		c.server.broker.Store().LogOrigin(r.origin)
	}
	return nil
}

// skips reports whether a frame is one that an earlier leader has finished with.
func (r *relay) skips(ch *channel, f wire.Frame, id wire.MethodID) bool {
	if r == nil || r.at > r.Done {
		return false
	}
	content := id == wire.IDBasicPublish || f.Type == wire.FrameHeader || f.Type == wire.FrameBody
	return !content || ch == nil || ch.relayed.From == 0 || r.start < ch.relayed.From
}

func (r *relay) note(e event) {
	if r != nil {
		r.next.Events = append(r.next.Events, e)
	}
}

func (c *consumer) noteStart(s consumerState) {
	if r := c.ch.conn.relay; r != nil {
		s.Since, s.Queue, s.Reply = c.Since, c.From.Def().Name, c.From.IsReply()
		s.Stream, s.Offset = c.From.Def().Type == vhost.Stream, c.Reading.Offset
		r.note(event{Channel: c.ch.number, Tag: string(c.tag), Consumer: &s})
	}
}

// noteDelivered has a consumer of a stream resume after the last record that it was sent.
func (c *consumer) noteDelivered(last queue.Seq) {
	if r := c.ch.conn.relay; r != nil && c.From.Def().Type == vhost.Stream {
		r.note(event{Channel: c.ch.number, Tag: string(c.tag), Offset: int64(last) + 1})
	}
}

// behind reports whether a chunk is due though there is no output.
func (r *relay) behind() bool {
	return r != nil && (r.read >= r.reported.Done+reportEvery || r.reported.Pinned)
}

// state is called with the gate and conn.mu held.
func (ch *channel) state() channelState {
	s := channelState{
		Number: ch.number, Closing: ch.closing, Confirm: ch.confirm, Tx: ch.tx != nil, TxSettled: ch.tx != nil && (ch.tx.stale || len(ch.tx.settled) > 0),
		Unacked:  ch.unacked.count > 0 || ch.voidOpen || ch.tx != nil && len(ch.tx.settled) > 0,
		Prefetch: ch.prefetch, Window: ch.window.Limit(), LastQueue: ch.lastQueue, LastTag: ch.lastTag, Answered: ch.confirms.answered, From: ch.gatheredFrom,
	}
	if waiting := ch.confirms.waiting; len(waiting) > 0 {
		s.From = waiting[0].from
	}
	if r := ch.conn.relay; s.From == 0 && ch.relayed.From != 0 && r.read < r.Done {
		s.From = max(ch.relayed.From, r.read) // it may have more among the old frames that are still to come
	}
	if ch.closing {
		s.From = 0
	}
	return s
}

// chunk frames output with the progress since the last chunk, or returns nil if
// there is neither. The caller holds the gate and mu.
func (c *conn) chunk(output []byte) []byte {
	r := c.relay
	p := &r.next
	p.Done, p.Keep = max(r.read, r.Done), r.read
	if p.Pinned = c.parked != nil || r.unparking || c.finished || c.session == nil; p.Pinned {
		p.Keep = 0
	} else {
		for _, ch := range c.channels {
			s := ch.state()
			if s != ch.relayed || !ch.reported {
				ch.relayed, ch.reported, p.Channels = s, true, append(p.Channels, s)
			}
			if s.From != 0 {
				p.Keep = min(p.Keep, s.From)
			}
		}
	}
	was := r.reported
	if len(output)+len(p.Events)+len(p.Channels) == 0 && !p.End && p.Opened == nil && p.Done == was.Done && p.Keep == was.Keep && p.Pinned == was.Pinned {
		return output
	}
	state, _ := cbor.Marshal(p) // it has only numbers, strings and bytes
	out := le.AppendUint32(le.AppendUint32(buffer.Bytes.Get(chunkHeaderSize+len(output)+len(state)), uint32(len(output))), uint32(len(state)))
	out = append(append(out, output...), state...)
	buffer.Bytes.Put(output)
	r.reported = progress{Done: p.Done, Keep: p.Keep, Pinned: p.Pinned}
	*p = progress{Channels: p.Channels[:0]}
	return out
}

// end has the gateway hang up on the client.
func (c *conn) end() {
	if c.relay != nil {
		c.relay.next.End = true
		c.Wake()
	}
}

// ending reports whether the gateway has yet to be told that.
func (r *relay) ending() bool { return r != nil && r.next.End }
