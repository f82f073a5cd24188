package test

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The tests have their own codec, so that a fault in Warren's cannot cancel itself out.

const (
	protocolHeader = "AMQP\x00\x00\x09\x01"

	frameMethod    = 1
	frameHeader    = 2
	frameBody      = 3
	frameHeartbeat = 8
	frameEnd       = 0xCE
	frameOverhead  = 8

	offeredChannelMax = 2047
	offeredFrameMax   = 131072
	maxBodySize       = 16 << 20
)

type methodID struct{ class, method uint16 }

var (
	connectionStart   = methodID{10, 10}
	connectionStartOk = methodID{10, 11}
	connectionTune    = methodID{10, 30}
	connectionTuneOk  = methodID{10, 31}
	connectionOpen    = methodID{10, 40}
	connectionOpenOk  = methodID{10, 41}
	connectionClose   = methodID{10, 50}
	connectionCloseOk = methodID{10, 51}
	channelOpen       = methodID{20, 10}
	channelOpenOk     = methodID{20, 11}
	channelFlow       = methodID{20, 20}
	channelFlowOk     = methodID{20, 21}
	channelClose      = methodID{20, 40}
	channelCloseOk    = methodID{20, 41}
	exchangeDeclare   = methodID{40, 10}
	queueDeclare      = methodID{50, 10}
	queueDeclareOk    = methodID{50, 11}
	queueBind         = methodID{50, 20}
	queueBindOk       = methodID{50, 21}
	basicQos          = methodID{60, 10}
	basicQosOk        = methodID{60, 11}
	basicConsume      = methodID{60, 20}
	basicConsumeOk    = methodID{60, 21}
	basicPublish      = methodID{60, 40}
	basicReturn       = methodID{60, 50}
	basicDeliver      = methodID{60, 60}
	basicGet          = methodID{60, 70}
	basicGetOk        = methodID{60, 71}
	basicAck          = methodID{60, 80}
	basicNack         = methodID{60, 120}
	confirmSelectID   = methodID{85, 10}
	confirmSelectOk   = methodID{85, 11}
)

func u8(v uint8) []byte   { return []byte{v} }
func u16(v uint16) []byte { return binary.BigEndian.AppendUint16(nil, v) }
func u32(v uint32) []byte { return binary.BigEndian.AppendUint32(nil, v) }
func u64(v uint64) []byte { return binary.BigEndian.AppendUint64(nil, v) }

func shortString(s string) []byte { return append(u8(uint8(len(s))), s...) }

// sized puts a 32-bit length before the parts, which makes a long string, a table or an array.
func sized(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(u32(uint32(len(content))), content...)
}

// field is an entry of a table.
func field(name string, tag byte, value []byte) []byte {
	return slices.Concat(shortString(name), u8(tag), value)
}

func frame(kind byte, channel uint16, payload ...[]byte) []byte {
	return slices.Concat(u8(kind), u16(channel), sized(payload...), u8(frameEnd))
}

func method(channel uint16, id methodID, args ...[]byte) []byte {
	return frame(frameMethod, channel, u16(id.class), u16(id.method), slices.Concat(args...))
}

var noProperties = u16(0)

func headersProperty(fields ...[]byte) []byte { return append(u16(1<<13), sized(fields...)...) }

func contentHeader(channel uint16, bodySize uint64, properties []byte) []byte {
	return frame(frameHeader, channel, u16(basicPublish.class), u16(0), u64(bodySize), properties)
}

// publishFrame starts a mandatory publish to the default exchange.
func publishFrame(channel uint16, key string) []byte {
	return method(channel, basicPublish, u16(0), shortString(""), shortString(key), u8(1))
}

// messageFrames is a whole publish with a small body.
func messageFrames(channel uint16, key string, properties []byte, body string) []byte {
	frames := append(publishFrame(channel, key), contentHeader(channel, uint64(len(body)), properties)...)
	if body == "" {
		return frames
	}
	return append(frames, frame(frameBody, channel, []byte(body))...)
}

// The bits of queue.declare. The first two are also those of exchange.declare.
const (
	passiveBit   = 1
	durableBit   = 2
	exclusiveBit = 4
)

func declareFrame(channel uint16, queue string, bits uint8, args ...[]byte) []byte {
	return method(channel, queueDeclare, u16(0), shortString(queue), u8(bits), sized(args...))
}

const noAckBit = 2

func consumeFrame(channel uint16, queue, tag string, bits uint8) []byte {
	return method(channel, basicConsume, u16(0), shortString(queue), shortString(tag), u8(bits), sized())
}

func getFrame(channel uint16, queue string) []byte {
	return method(channel, basicGet, u16(0), shortString(queue), u8(1))
}

func openFrame(channel uint16) []byte { return method(channel, channelOpen, shortString("")) }

func closeFrame(channel uint16, id methodID) []byte {
	return method(channel, id, u16(200), shortString("bye"), u16(0), u16(0))
}

// cursor reads a payload from its front.
type cursor []byte

func (c *cursor) take(n int) []byte {
	taken := (*c)[:n]
	*c = (*c)[n:]
	return taken
}

func (c *cursor) u8() uint8           { return c.take(1)[0] }
func (c *cursor) u16() uint16         { return binary.BigEndian.Uint16(c.take(2)) }
func (c *cursor) u32() uint32         { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) u64() uint64         { return binary.BigEndian.Uint64(c.take(8)) }
func (c *cursor) shortString() string { return string(c.take(int(c.u8()))) }
func (c *cursor) longString() string  { return string(c.take(int(c.u32()))) }
func (c *cursor) methodID() methodID  { return methodID{c.u16(), c.u16()} }

// rawFrame is a frame from the broker.
type rawFrame struct {
	kind    byte
	channel uint16
	id      methodID // of a method frame, whose payload then starts at the arguments
	payload cursor
}

func (f rawFrame) String() string {
	return fmt.Sprintf("frame type %d on channel %d, method %v: %.200q", f.kind, f.channel, f.id, []byte(f.payload))
}
