package server

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/server/amqp"
)

// relayPatience is how long a request waits for the cluster to have a leader.
const relayPatience = 3 * time.Second

func (h *host) dialAMQP(ctx context.Context, preface []byte) (amqp.Link, error) {
	link, err := h.node.Relay(ctx, string(AMQP), preface)
	if err != nil {
		return nil, err
	}
	return link, nil
}

// Serve is part of [cluster.Host].
func (h *host) Serve(r *cluster.Relayed) {
	v := h.serving()
	if v == nil || r.Accept() != nil {
		return
	}
	switch protocol := Protocol(r.Protocol); protocol {
	case AMQP:
		v.amqp.ServeRelayed(r, r.Node, r.Preface)
	case HTTP:
		h.web.serve(r)
	case definitionsRelay:
		v.importDefinitions(r)
	default:
		var ends socketEnds
		if serve := v.streams[protocol]; serve != nil && cbor.Unmarshal(r.Preface, &ends) == nil {
			serve(relayedSocket{r, ends, r.Node})
		}
	}
}

type socketEnds struct{ Local, Peer *net.TCPAddr }

// relayedSocket has the addresses of the socket that the client opened.
type relayedSocket struct {
	net.Conn
	ends socketEnds
	node string
}

func (s relayedSocket) LocalAddr() net.Addr  { return s.ends.Local }
func (s relayedSocket) RemoteAddr() net.Addr { return s.ends.Peer }
func (s relayedSocket) RelayedBy() string    { return s.node }

// relaySocket takes a client to the leader. Over AMQP it stays connected when that
// changes; the clients of other protocols find the new one themselves.
func (h *host) relaySocket(protocol Protocol, client net.Conn) {
	if protocol == AMQP || protocol == AMQPS {
		h.gateway.ServeConn(h.leaving, client)
		return
	}
	defer client.Close()
	var ends socketEnds
	ends.Local, _ = client.LocalAddr().(*net.TCPAddr)
	ends.Peer, _ = client.RemoteAddr().(*net.TCPAddr)
	preface, _ := cbor.Marshal(ends) // it has only numbers and bytes
	ctx, cancel := context.WithTimeout(h.leaving, relayPatience)
	defer cancel()
	link, err := h.node.Relay(ctx, string(protocol), preface)
	if err != nil {
		h.config.Logger.Info("connection refused", "protocol", protocol, "peer", ends.Peer, "reason", err)
		return
	}
	hangUp := func() { _, _ = link.Close(), client.Close() }
	defer context.AfterFunc(h.leaving, hangUp)()
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(link, client)
		_ = link.CloseWrite()
	})
	_, _ = io.Copy(client, link)
	hangUp()
	sending.Wait()
}
