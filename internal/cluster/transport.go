package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/sockets"
)

const (
	// MinSecret is the length below which a secret could be guessed.
	MinSecret = 16

	protocolName = "warren-cluster/1"
	dialTimeout  = 2 * time.Second
	// maxFrame has room for the largest message in the largest transaction.
	maxFrame = 2<<30 - 1
)

var errSecret = errors.New("its WARREN_CLUSTER_SECRET differs")

// tlsConfig has every node hold the same key, which is derived from the secret, and
// accept only a peer that proves to hold it too.
func tlsConfig(secret string) (*tls.Config, error) {
	const rounds = 100_000
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(protocolName), rounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), key.Public(), key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocolName}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true, // names and authorities play no part
		VerifyConnection: func(s tls.ConnectionState) error {
			if !key.Public().(ed25519.PublicKey).Equal(s.PeerCertificates[0].PublicKey) {
				return errSecret
			}
			return nil
		},
	}, err
}

type kind uint8

const (
	joinKind   kind = iota + 1 // answered with a [standing]
	streamKind                 // Raft's messages and reports, one way
	refillKind
	relayKind
)

// hello is the first frame on each connection.
type hello struct {
	Kind            kind
	From            Peer
	Cluster, ID, To uint64
	Life            uint64 // changes when the member is started anew
	Protocol        string `cbor:",omitempty"` // of a relay, as is Preface
	Preface         []byte `cbor:",omitempty"`
}

func (n *Node) dial(ctx context.Context, addr string, h hello) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := n.config.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(socket, n.tls)
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	h.From = Peer{n.config.Name, n.addrOf(Peer{Name: n.config.Name})}
	if err := writeCBOR(conn, &h); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn, nil
}

// addrOf prefers the address that this node was started with, so that one can change.
func (n *Node) addrOf(p Peer) string {
	for _, configured := range n.config.Peers {
		if configured.Name == p.Name {
			return configured.Addr
		}
	}
	return p.Addr
}

// explain words the error of a call to a peer the same way each time.
func explain(err error) string {
	if errors.Is(err, errSecret) {
		return errSecret.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name cannot be looked up"
	}
	return "no answer"
}

func (n *Node) accept() {
	sockets.Accept(n.config.Listener, n.log, func(socket net.Conn) { n.running.Go(func() { n.serve(socket) }) })
}

func (n *Node) serve(socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(n.ctx, func() { _ = socket.Close() })()
	conn, h := tls.Server(socket, n.tls), new(hello)
	_ = socket.SetDeadline(time.Now().Add(5 * dialTimeout))
	if err := readCBOR(conn, h); err != nil {
		n.log.Debug("refused a connection to the cluster's port", "peer", socket.RemoteAddr(), "error", err)
		return
	}
	if h.Kind == joinKind {
		_ = writeCBOR(conn, new(n.answerJoin(h))) // it will ask again
		return
	}
	m := n.current()
	if m == nil {
		n.noteCaller(h.From)
	}
	if m == nil || h.Cluster != m.cluster || h.Kind != relayKind && h.To != m.id {
		return
	}
	_ = socket.SetDeadline(time.Time{})
	defer context.AfterFunc(m.ctx, func() { _ = socket.Close() })()
	switch h.Kind {
	case streamKind:
		m.readStream(conn, h)
	case refillKind:
		m.receiveRefill(conn, h)
	case relayKind:
		n.serveRelay(conn, h)
	}
}

// A frame is a 32-bit little-endian length, and that many bytes.

func writeCBOR[T any](w io.Writer, value *T) error {
	data, err := cbor.Marshal(value)
	if err == nil {
		_, err = w.Write(append(le.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

func readCBOR[T any](r io.Reader, into *T) error {
	data, err := readFrame(r)
	if err != nil {
		return err
	}
	defer buffer.Bytes.Put(data)
	return decode(data, into)
}

// readFrame returns memory of [buffer.Bytes].
func readFrame(r io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := le.Uint32(header[:])
	if size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes is beyond the limit of %d", size, maxFrame)
	}
	data := buffer.Bytes.Get(int(size))[:size]
	_, err := io.ReadFull(r, data)
	return data, err
}

var decoder, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode() // the options are valid

func decode[T any](data []byte, into *T) error { return decoder.Unmarshal(data, into) }
