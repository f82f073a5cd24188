package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/internal/buffer"
)

const (
	sizeLength = 4
	// leadLength covers the size, the key and the version.
	leadLength = sizeLength + 4
	// minRequestSize is that of a header with no client id.
	minRequestSize = 10
	// trustedSize is how much is allocated on the word of a request's size alone.
	trustedSize = 4 << 20
)

// lead is the start of a request, which says whether the rest is worth reading.
type lead struct {
	size    int
	key     kmsg.Key
	version int16
}

// request is a request whose body has not been decoded yet.
type request struct {
	lead
	correlation int32
	clientID    string
	message     kmsg.Request
	body        []byte
	frame       []byte // pooled; body and the decoded fields of bytes point into it, but no string does
	reserved    reservation
}

// release ends the life of a request.
func (r *request) release() {
	buffer.Bytes.Put(r.frame)
	r.reserved.release()
}

// peek waits for the next request, and takes none of it.
func (c *conn) peek() (lead, error) {
	b, err := c.in.Peek(leadLength)
	if err != nil {
		return lead{}, err
	}
	be := binary.BigEndian
	l := lead{int(int32(be.Uint32(b))), kmsg.Key(be.Uint16(b[4:])), int16(be.Uint16(b[6:]))}
	a, known := apis[l.key]
	switch {
	case c.bytesIn.Load() == 0 && (!known || l.size > maxProduceSize):
		return l, fmt.Errorf("the client opened with %q, which is not Kafka's protocol: does it use TLS, or AMQP?", b)
	case !known:
		return l, fmt.Errorf("the request %s (%d) is not supported: have the client keep to what ApiVersions lists", l.key.Name(), l.key)
	case l.version < a.oldest || l.version > a.newest && l.key != kmsg.ApiVersions:
		return l, fmt.Errorf("version %d of %s is not supported: use a client, or a version setting, that sends %d to %d", l.version, l.key.Name(), a.oldest, a.newest)
	}
	return l, nil
}

func (l lead) checkSize(limit int) error {
	if l.size < minRequestSize || l.size > limit {
		return fmt.Errorf("a %s request has %d bytes, and can have %d to %d: have the client send less at once", l.key.Name(), l.size, minRequestSize, limit)
	}
	return nil
}

// read takes the request that peek has seen, and whose size has been checked.
func (c *conn) read(l lead) (*request, error) {
	size := sizeLength + l.size
	frame := buffer.Bytes.Get(min(size, trustedSize))
	for len(frame) < size {
		frame = buffer.Bytes.Grow(frame, 1)
		n, err := io.ReadFull(c.in, frame[len(frame):min(size, cap(frame))])
		if frame = frame[:len(frame)+n]; err != nil {
			return nil, fmt.Errorf("a %s request was cut short: %w", l.key.Name(), err)
		}
	}
	c.bytesIn.Add(uint64(size))

	r := &request{lead: l, frame: frame, message: l.key.Request()}
	r.message.SetVersion(l.version)
	header := kbin.Reader{Src: frame[leadLength:]}
	r.correlation, r.clientID = header.Int32(), orEmpty(header.NullableString())
	if r.message.IsFlexible() && l.version <= apis[l.key].newest {
		kmsg.SkipTags(&header)
	}
	r.body = header.Src
	return r, r.malformed(header.Complete())
}

// next reads a request of a client that has signed in, once there is memory for it.
func (c *conn) next() (*request, error) {
	l, err := c.peek()
	if err != nil {
		return nil, err
	}
	limit, reserved := maxRequestSize, reservation{from: c.server.requestMemory}
	if l.key == kmsg.Produce {
		limit, reserved.from = maxProduceSize, c.server.produceMemory
	}
	if err := l.checkSize(limit); err != nil {
		return nil, err
	}
	if l.size > smallSize {
		ctx, cancel := context.WithTimeout(c.alive, transferTimeout)
		defer cancel()
		if !reserved.await(ctx, l.size) {
			return nil, fmt.Errorf("a %s request of %d bytes found no memory in %v, since other large ones hold it: look for clients that have stalled, or send smaller requests",
				l.key.Name(), l.size, transferTimeout)
		}
	}
	if c.in.Buffered() < sizeLength+l.size {
		_ = c.socket.SetReadDeadline(time.Now().Add(transferTimeout))
		defer func() { _ = c.socket.SetReadDeadline(time.Time{}) }()
	}
	r, err := c.read(l)
	if err != nil {
		reserved.release()
		return nil, err
	}
	r.reserved = reserved
	return r, nil
}

func (r *request) decode() error { return r.malformed(r.message.ReadFrom(r.body)) }

func (r *request) malformed(err error) error {
	if err != nil {
		return fmt.Errorf("a %s request of version %d is malformed: %w", r.key.Name(), r.version, err)
	}
	return nil
}

// appendHeader starts the frame of an answer, whose size is still to be set.
func (r *request) appendHeader(frame []byte) []byte {
	frame = kbin.AppendInt32(kbin.AppendInt32(frame, 0), r.correlation)
	// A client has to read this answer before it knows which versions there are.
	if r.message.IsFlexible() && r.key != kmsg.ApiVersions {
		frame = append(frame, 0) // no tags
	}
	return frame
}

func setSize(head []byte, frameLength int) {
	binary.BigEndian.PutUint32(head, uint32(frameLength-sizeLength))
}

// encode returns the frame of an answer, or nil if a name in it is too long for its version.
func (r *request) encode(response kmsg.Response) []byte {
	frame := response.AppendTo(r.appendHeader(make([]byte, 0, 128)))
	if frame != nil {
		setSize(frame, len(frame))
	}
	return frame
}
