package amqp

import (
	"encoding/binary"
	"math"
	"net"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
)

// In a cluster, a node that does not lead is a [Gateway]: it passes its clients'
// bytes to the leader as they are. The leader answers in chunks, each of which is
// output for the client and a [progress] that says what that output means for the
// connection. The gateway passes on only whole chunks, and keeps the input that
// the leader still needs. With those it has the next leader take up the connection.
//
// A chunk is the lengths of its output and of its progress in CBOR, 32 bits each
// and little-endian, and then those two. Positions count the client's bytes.
const chunkHeaderSize = 8

var le = binary.LittleEndian

type progress struct {
	_ struct{} `cbor:",toarray"`
	// Frames up to Done have been acted on, except for each channel's publishes
	// after its From. No input up to Keep is needed again.
	Done, Keep uint64
	// Pinned is set while the connection is in a state that cannot be resumed.
	Pinned   bool
	End      bool // the client's socket is to be closed
	Opened   *opened
	Events   []event
	Channels []channelState // those that have changed, after the events
}

// opened is what the handshake has settled.
type opened struct {
	User, VHost, Mechanism      string
	ClientProperties            field.Table
	ConnectedAt                 int64 // Unix milliseconds
	Heartbeat                   time.Duration
	FrameMax, ChannelMax        int
	CancelNotify, BlockedNotify bool
}

type channelState struct {
	_                 struct{} `cbor:",toarray"`
	Number            uint16
	Closing           bool
	Confirm           bool
	Tx, TxSettled     bool
	Unacked           bool
	Prefetch, Window  int
	LastQueue         string
	LastTag, Answered uint64
	From              uint64 // 0 if no publish is unfinished
}

// event is a consumer that has started, has moved on in its stream or has stopped;
// or, with no tag, a publish that is returned or a channel that has closed.
type event struct {
	_        struct{} `cbor:",toarray"`
	Channel  uint16
	Tag      string
	Consumer *consumerState
	Offset   int64  // above 0 if it has moved on
	Returned uint64 // the end of the publish
}

type consumerState struct {
	Since            int64 // as in [queue.Subscription]
	Queue            string
	Reply            bool
	Prefetch         int
	NoAck, Exclusive bool
	Arguments        field.Table
	Stream           bool
	Offset           int64 // of the next record
}

// takeUp is what a gateway tells a leader before the client's bytes.
type takeUp struct {
	Origin          queue.OriginID
	Local, Peer     *net.TCPAddr
	TLS             bool
	CertificateUser string

	// The rest is the sum of all progress so far. The bytes that follow start at Keep.
	Done, Keep uint64
	Opened     *opened
	Channels   map[uint16]channelState
	Consumers  map[uint16]map[string]*consumerState
	Returned   map[uint16][]uint64 // of each channel's unfinished publishes, in order
}

func (t *takeUp) add(p *progress) {
	if t.Done, t.Keep = p.Done, max(t.Keep, p.Keep); p.Opened != nil {
		t.Opened, t.Channels, t.Consumers = p.Opened, map[uint16]channelState{}, map[uint16]map[string]*consumerState{}
		t.Returned = map[uint16][]uint64{}
	}
	for _, e := range p.Events {
		switch {
		case e.Returned > 0:
			t.Returned[e.Channel] = append(t.Returned[e.Channel], e.Returned)
		case e.Tag == "":
			delete(t.Returned, e.Channel)
			delete(t.Channels, e.Channel)
			delete(t.Consumers, e.Channel)
		case e.Offset > 0:
			t.Consumers[e.Channel][e.Tag].Offset = e.Offset
		case e.Consumer == nil:
			delete(t.Consumers[e.Channel], e.Tag)
		case t.Consumers[e.Channel] == nil:
			t.Consumers[e.Channel] = map[string]*consumerState{e.Tag: e.Consumer}
		default:
			t.Consumers[e.Channel][e.Tag] = e.Consumer
		}
	}
	for _, ch := range p.Channels {
		t.Channels[ch.Number] = ch
		if returned := t.Returned[ch.Number]; returned != nil {
			t.Returned[ch.Number] = slices.DeleteFunc(returned, func(end uint64) bool { return ch.From == 0 || end <= ch.From })
		}
	}
}

// AMQP names are any bytes, and the options are valid.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: math.MaxInt32, MaxArrayElements: math.MaxInt32}.DecMode()
