package mover

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// verbatim is a socket that hides properties from amqp091-go. That library would
// shuffle the headers, merge those of one name, and drop cluster_id, a priority of
// 0 and whatever is empty. So in the content headers that it reads and writes, all
// properties are one nameless header of bytes.
type verbatim struct {
	net.Conn

	in      *bufio.Reader
	unmoved *allowance
	wrapped []byte // what is left of a content header
	passing int    // how much is left of any other frame

	greeted bool
	partial []byte // the start of a frame that is being written
	out     []byte
}

const (
	frameStart = wire.FrameOverhead - 1
	// contentStart is the class, weight and body size that precede properties.
	contentStart = 12
	bodySizeAt   = 4
	// wrapperSize is the flags, the table's length, the empty name, the tag and the value's length.
	wrapperSize = 2 + 4 + 1 + 1 + 4
	headersFlag = 1 << (15 - message.Headers)
)

var be = binary.BigEndian

func newVerbatim(socket net.Conn, unmoved *allowance) *verbatim {
	return &verbatim{Conn: socket, in: bufio.NewReaderSize(socket, 32<<10), unmoved: unmoved}
}

func (v *verbatim) Read(p []byte) (int, error) {
	if v.passing == 0 && len(v.wrapped) == 0 {
		if err := v.beginFrame(); err != nil {
			return 0, err
		}
	}
	if v.passing == 0 {
		n := copy(p, v.wrapped)
		v.wrapped = v.wrapped[n:]
		return n, nil
	}
	n, err := v.in.Read(p[:min(len(p), v.passing)])
	v.passing -= n
	return n, err
}

func (v *verbatim) beginFrame() error {
	start, err := v.in.Peek(frameStart)
	if err != nil {
		return err
	}
	size := be.Uint32(start[3:])
	if size > frameMax {
		return fmt.Errorf("the peer does not speak AMQP 0-9-1: it sent %q", start)
	}
	if wire.FrameType(start[0]) != wire.FrameHeader || size < contentStart {
		v.passing = int(size) + wire.FrameOverhead
		return nil
	}
	frame := make([]byte, int(size)+wire.FrameOverhead)
	if _, err := io.ReadFull(v.in, frame); err != nil {
		return err
	}
	properties := size - contentStart
	if body := be.Uint64(frame[frameStart+bodySizeAt:]); v.unmoved.spend(int64(body) + int64(properties)) {
		_ = v.SetReadDeadline(time.Now().Add(defaultTimeout)) // the heartbeats were not missed, but unread
	}
	w := append(make([]byte, 0, len(frame)+wrapperSize), frame[:frameStart+contentStart]...)
	be.PutUint32(w[3:], size+wrapperSize)
	w = be.AppendUint32(be.AppendUint16(w, headersFlag), 1+1+4+properties)
	w = be.AppendUint32(append(w, 0, 'x'), properties)
	w = append(w, frame[frameStart+contentStart:]...)
	v.wrapped = w
	return nil
}

func (v *verbatim) Write(p []byte) (int, error) {
	if !v.greeted { // the protocol header is no frame, and is written alone
		v.greeted = true
		return v.Conn.Write(p)
	}
	v.partial = append(v.partial, p...)
	rest, out := v.partial, v.out[:0]
	for {
		f, size, err := wire.ParseFrame(rest, math.MaxInt32)
		if err != nil {
			return 0, err
		} else if size == 0 {
			break
		}
		if start := len(out); f.Type == wire.FrameHeader {
			out = append(append(out, rest[:frameStart+contentStart]...), rest[frameStart+contentStart+wrapperSize:size]...)
			be.PutUint32(out[start+3:], uint32(len(f.Payload)-wrapperSize))
		} else {
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	if len(out) == 0 {
		return len(p), nil
	}
	v.partial, v.out = v.partial[:copy(v.partial, rest)], out
	_, err := v.Conn.Write(out)
	return len(p), err
}

func wrap(properties message.Properties, body []byte) amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{"": []byte(properties)}, Body: body}
}

func unwrap(d *amqp.Delivery) (*Message, error) {
	raw, _ := d.Headers[""].([]byte)
	properties, err := message.CheckProperties(raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read a message with the routing key %q: %w", d.RoutingKey, err)
	}
	return &Message{Exchange: d.Exchange, Key: d.RoutingKey, Properties: properties, Body: d.Body, tag: d.DeliveryTag, size: int64(len(raw) + len(d.Body))}, nil
}
