// Package wire is the AMQP 0-9-1 codec, for both ends of a connection.
//
// It does no I/O. Frames are parsed in place and written by appending to a
// buffer. The methods on the path of a message (publish, deliver, ack) share
// the memory of their frame; every other decoded method owns its fields.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType says what a frame carries.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// MinFrameSize is the frame size that every peer has to accept.
	MinFrameSize = 4096
	// FrameOverhead is what a frame adds to its payload.
	FrameOverhead = frameHeaderSize + 1

	frameHeaderSize   = 7
	frameEnd          = 0xCE
	contentHeaderSize = 12
)

var (
	be = binary.BigEndian

	errFrameEnd      = errors.New("frame does not end with the octet 0xCE")
	errContentHeader = errors.New("content header is cut short or not of class basic")
)

// Frame is one frame, whose payload shares the memory it was parsed from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// ParseFrame parses the frame at the start of b and returns its size, which
// is 0 if the frame has not arrived in full.
func ParseFrame(b []byte, frameMax int) (f Frame, size int, err error) {
	if len(b) < frameHeaderSize {
		return f, 0, nil
	}
	length := be.Uint32(b[3:])
	// Like RabbitMQ, forgive clients that leave the overhead out of their sums.
	if uint64(length) > uint64(frameMax) {
		return f, 0, fmt.Errorf("frame of %d bytes is larger than the negotiated frame_max of %d", length, frameMax)
	}
	end := frameHeaderSize + int(length)
	if len(b) <= end {
		return f, 0, nil
	}
	if b[end] != frameEnd {
		return f, 0, errFrameEnd
	}
	return Frame{FrameType(b[0]), be.Uint16(b[1:]), b[frameHeaderSize:end]}, end + 1, nil
}

// ParseContentHeader splits the payload of a header frame. The properties are
// not checked.
func ParseContentHeader(payload []byte) (bodySize uint64, properties []byte, err error) {
	if len(payload) < contentHeaderSize || be.Uint16(payload) != classBasic {
		return 0, nil, errContentHeader
	}
	return be.Uint64(payload[4:]), payload[contentHeaderSize:], nil
}

func appendFrameHeader(dst []byte, t FrameType, channel uint16, size int) []byte {
	return append(dst, byte(t), byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(appendFrameHeader(dst, FrameHeartbeat, 0, 0), frameEnd)
}

// AppendContent appends the header and body frames of a message.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	dst = appendFrameHeader(dst, FrameHeader, channel, contentHeaderSize+len(properties))
	dst = be.AppendUint64(append(dst, 0, classBasic, 0, 0), uint64(len(body)))
	dst = append(append(dst, properties...), frameEnd)
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		dst = append(append(appendFrameHeader(dst, FrameBody, channel, n), body[:n]...), frameEnd)
		body = body[n:]
	}
	return dst
}
