package wire

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/warren/warren/internal/field"
)

// MethodID is a class id in the upper half and a method id in the lower.
type MethodID uint32

// Method is an AMQP method with its arguments.
type Method interface {
	ID() MethodID
	// fields visits the arguments in wire order, to read or to write them.
	fields(c *codec)
}

var (
	// ErrUnknownMethod is returned for ids that AMQP 0-9-1 does not define.
	ErrUnknownMethod = errors.New("unknown method")

	errArguments = errors.New("method frame is shorter or longer than its arguments")
)

// PeekMethod returns the id in a method frame's payload, or 0 if it has none.
func PeekMethod(payload []byte) MethodID {
	if len(payload) < 4 {
		return 0
	}
	return MethodID(be.Uint32(payload))
}

// ParseMethod decodes the payload of a method frame.
func ParseMethod(payload []byte) (Method, error) {
	if len(payload) < 4 {
		return nil, errArguments
	}
	id := PeekMethod(payload)
	known, ok := methods[id]
	if !ok {
		return nil, fmt.Errorf("%w %v", ErrUnknownMethod, id)
	}
	m, c := known.create(), reading(payload)
	m.fields(&c)
	return m, c.finish()
}

// AppendMethod appends a method frame.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	c := writing(dst, channel, m.ID())
	m.fields(&c)
	return c.frame(len(dst))
}

func (id MethodID) String() string {
	if known, ok := methods[id]; ok {
		return known.name
	}
	return fmt.Sprintf("%d/%d", id>>16, id&0xffff)
}

// codec reads arguments from buf, or appends them to it. One description of a
// method thus serves both directions. A failed read sticks, and yields zeros.
type codec struct {
	buf     []byte
	err     error
	writing bool
}

func reading(payload []byte) codec { return codec{buf: payload[4:]} }

func (c *codec) finish() error {
	if c.err == nil && len(c.buf) > 0 {
		return errArguments
	}
	return c.err
}

func writing(dst []byte, channel uint16, id MethodID) codec {
	return codec{buf: be.AppendUint32(appendFrameHeader(dst, FrameMethod, channel, 0), uint32(id)), writing: true}
}

// frame completes the frame that begins at start.
func (c *codec) frame(start int) []byte {
	be.PutUint32(c.buf[start+3:], uint32(len(c.buf)-start-frameHeaderSize))
	return append(c.buf, frameEnd)
}

var zeros [8]byte

func (c *codec) take(n int) []byte {
	if uint(n) > uint(len(c.buf)) {
		c.err, c.buf = errArguments, nil
		return zeros[:]
	}
	b := c.buf[:n:n]
	c.buf = c.buf[n:]
	return b
}

func (c *codec) octet(v *uint8) {
	if c.writing {
		c.buf = append(c.buf, *v)
	} else {
		*v = c.take(1)[0]
	}
}

func (c *codec) short(v *uint16) {
	if c.writing {
		c.buf = be.AppendUint16(c.buf, *v)
	} else {
		*v = be.Uint16(c.take(2))
	}
}

func (c *codec) long(v *uint32) {
	if c.writing {
		c.buf = be.AppendUint32(c.buf, *v)
	} else {
		*v = be.Uint32(c.take(4))
	}
}

func (c *codec) longLong(v *uint64) {
	if c.writing {
		c.buf = be.AppendUint64(c.buf, *v)
	} else {
		*v = be.Uint64(c.take(8))
	}
}

// reserved is the unused short that most methods start with.
func (c *codec) reserved() { c.short(new(uint16)) }

func (c *codec) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	if !c.writing {
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
	}
}

const maxShort = 255

// shortBytes is a short string that shares the frame's memory.
func (c *codec) shortBytes(v *[]byte) {
	if c.writing {
		n := min(len(*v), maxShort)
		c.buf = append(append(c.buf, byte(n)), (*v)[:n]...)
	} else {
		*v = c.take(int(c.take(1)[0]))
	}
}

// shortString cuts what is too long, which only an error text can be, and leaves no
// part of a character: a client that decodes strictly would lose the error over it.
func (c *codec) shortString(v *string) {
	b := []byte(*v)
	if len(b) > maxShort {
		b = bytes.ToValidUTF8(b[:maxShort], nil)
	}
	if c.shortBytes(&b); !c.writing {
		*v = string(b)
	}
}

func (c *codec) longBytes(v *[]byte) {
	size := uint32(len(*v))
	c.long(&size)
	if c.writing {
		c.buf = append(c.buf, *v...)
	} else {
		*v = bytes.Clone(c.take(int(size)))
	}
}

func (c *codec) table(t *field.Table) {
	if c.longBytes((*[]byte)(t)); !c.writing && c.err == nil {
		_, c.err = field.Check(*t)
	}
}
