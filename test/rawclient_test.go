package test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// rawClient sends what a client library cannot, and sees the broker's frames in their order.
type rawClient struct {
	*broker
	socket net.Conn
	in     *bufio.Reader
}

// tuning is the content of connection.tune and tune-ok.
type tuning struct {
	channelMax uint16
	frameMax   uint32
	heartbeat  uint16
}

var usualTuning = tuning{channelMax: offeredChannelMax, frameMax: offeredFrameMax}

// dialRaw opens a socket and sends nothing.
func (b *broker) dialRaw() *rawClient {
	b.t.Helper()
	uri, err := amqp.ParseURI(b.nextURL())
	must(b.t, err)
	dialer := net.Dialer{Timeout: patience}
	socket, err := dialer.DialContext(b.t.Context(), "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	must(b.t, err)
	b.t.Cleanup(func() { _ = socket.Close() })
	must(b.t, socket.SetDeadline(time.Now().Add(2*patience)))
	return &rawClient{b, socket, bufio.NewReader(socket)}
}

// raw connects and opens channel 1. It does not announce consumer_cancel_notify.
func (b *broker) raw() *rawClient {
	b.t.Helper()
	return b.rawTuned(usualTuning)
}

func (b *broker) rawTuned(tune tuning) *rawClient {
	b.t.Helper()
	r := b.dialRaw()
	r.signIn()
	r.tuneAndOpen(tune, b.uri().Vhost)
	r.expect(0, connectionOpenOk)
	r.openChannel(1)
	return r
}

func plainResponse(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

// signIn runs the handshake as far as the broker's offer.
func (r *rawClient) signIn() tuning {
	r.t.Helper()
	r.authenticate("PLAIN", plainResponse(r.uri().Username, r.uri().Password))
	offer := r.expect(0, connectionTune)
	return tuning{offer.u16(), offer.u32(), offer.u16()}
}

func (r *rawClient) authenticate(mechanism string, response []byte) {
	r.t.Helper()
	r.write([]byte(protocolHeader))
	r.expect(0, connectionStart)
	properties := sized(field("capabilities", 'F', sized(field("authentication_failure_close", 't', u8(1)))))
	r.write(method(0, connectionStartOk, properties, shortString(mechanism), sized(response), shortString("en_US")))
}

func (r *rawClient) tuneAndOpen(tune tuning, vhost string) {
	r.t.Helper()
	r.write(
		method(0, connectionTuneOk, u16(tune.channelMax), u32(tune.frameMax), u16(tune.heartbeat)),
		method(0, connectionOpen, shortString(vhost), shortString(""), u8(0)),
	)
}

func (r *rawClient) openChannel(channel uint16) {
	r.t.Helper()
	r.write(openFrame(channel))
	r.expect(channel, channelOpenOk)
}

func (r *rawClient) selectConfirms(channel uint16) {
	r.t.Helper()
	r.write(method(channel, confirmSelectID, u8(0)))
	r.expect(channel, confirmSelectOk)
}

// roundTrip shows that the channel is open and that the broker had nothing else to send first.
func (r *rawClient) roundTrip(channel uint16) {
	r.t.Helper()
	r.write(method(channel, basicQos, u32(0), u16(0), u8(0)))
	r.expect(channel, basicQosOk)
}

// write sends the parts in one piece.
func (r *rawClient) write(parts ...[]byte) {
	r.t.Helper()
	must(r.t, errorOf(r.socket.Write(slices.Concat(parts...))))
}

// readFrame returns an error when the broker has hung up.
func (r *rawClient) readFrame() (rawFrame, error) {
	r.t.Helper()
	head, err := r.readBytes(frameOverhead - 1)
	if err != nil {
		return rawFrame{}, err
	}
	f := rawFrame{kind: head.u8(), channel: head.u16()}
	size := int(head.u32())
	if size > offeredFrameMax {
		r.t.Fatalf("the broker announced a frame of %d bytes", size)
	}
	rest, err := r.readBytes(size + 1)
	if err != nil {
		return rawFrame{}, err
	}
	f.payload = rest.take(size)
	equal(r.t, "end octet", rest.u8(), frameEnd)
	if f.kind == frameMethod {
		f.id = f.payload.methodID()
	}
	return f, nil
}

func (r *rawClient) readBytes(n int) (cursor, error) {
	r.t.Helper()
	buf := make([]byte, n)
	_, err := io.ReadFull(r.in, buf)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.t.Fatal("the broker neither sent a frame nor hung up")
	}
	return buf, err
}

// next returns the next frame that is not a heartbeat.
func (r *rawClient) next() rawFrame {
	r.t.Helper()
	for {
		f, err := r.readFrame()
		must(r.t, err)
		if f.kind != frameHeartbeat {
			return f
		}
	}
}

// expect returns the arguments of the next frame, which has to be this method.
func (r *rawClient) expect(channel uint16, id methodID) *cursor {
	r.t.Helper()
	f := r.next()
	if f.channel != channel || f.id != id {
		r.t.Fatalf("got %v, want method %v on channel %d", f, id, channel)
	}
	return &f.payload
}

type rawContent struct {
	properties []byte
	body       []byte
	largest    int // the size of the largest body frame, with its overhead
}

// content reads the frames that follow a deliver, get-ok or return.
func (r *rawClient) content() rawContent {
	r.t.Helper()
	header := r.next()
	equal(r.t, "frame type", header.kind, frameHeader)
	header.payload.take(4) // class and weight
	size := header.payload.u64()
	c := rawContent{properties: header.payload}
	for uint64(len(c.body)) < size {
		f := r.next()
		equal(r.t, "frame type", f.kind, frameBody)
		c.body = append(c.body, f.payload...)
		c.largest = max(c.largest, len(f.payload)+frameOverhead)
	}
	return c
}

// echo publishes a message to an empty queue and fetches it again.
func (r *rawClient) echo(queue string, properties []byte, body string) rawContent {
	r.t.Helper()
	r.write(messageFrames(1, queue, properties, body), getFrame(1, queue))
	r.expect(1, basicGetOk)
	return r.content()
}

// wantClose expects the channel to be closed, or the connection if it is 0. It returns the text and the method blamed.
func (r *rawClient) wantClose(channel uint16, code int) (string, methodID) {
	r.t.Helper()
	id := channelClose
	if channel == 0 {
		id = connectionClose
	}
	args := r.expect(channel, id)
	got, reason := int(args.u16()), args.shortString()
	if got != code || reason == "" {
		r.t.Fatalf("closed with %d %q, want %d and a text", got, reason, code)
	}
	return reason, args.methodID()
}

// wantHangUp expects the end of the connection, which a connection.close may announce.
func (r *rawClient) wantHangUp() {
	r.t.Helper()
	for {
		f, err := r.readFrame()
		switch {
		case err != nil:
			return
		case f.id == connectionClose:
			// The broker need not wait for this.
			_, _ = r.socket.Write(method(0, connectionCloseOk))
		case f.kind != frameHeartbeat:
			r.t.Fatalf("got %v, want the end of the connection", f)
		}
	}
}
