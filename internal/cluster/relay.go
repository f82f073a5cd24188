package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"
)

// abandonAfter is how long a node keeps relays to a leader that it no longer hears,
// and a leader those from such a node.
const abandonAfter = 4 * time.Second

// view is a leader's term, or a time without one, as this node knows of it.
type view struct {
	leader Peer
	term   uint64
	ctx    context.Context // ends with it
	end    context.CancelFunc
}

func newView(parent context.Context, leader Peer, term uint64) *view {
	v := &view{leader: leader, term: term}
	v.ctx, v.end = context.WithCancel(parent)
	return v
}

func (n *Node) setLeader(leader Peer, term uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if old := n.view; old.leader != leader || old.term != term {
		n.view = newView(n.ctx, leader, term)
		old.end()
	}
}

// Relayed is a socket that a node has opened to the leader, on behalf of a client.
type Relayed struct {
	net.Conn
	Node     string // that opened it
	Protocol string
	Preface  []byte
}

// Accept tells the other node that the socket will be served.
func (r *Relayed) Accept() error {
	_, err := r.Write([]byte{1})
	return err
}

// Link is the opener's end of a [Relayed] socket. It closes when the leader changes.
type Link struct {
	*tls.Conn
	unwatch func() bool
}

// Close does not wait, as that of TLS would.
func (l *Link) Close() error {
	l.unwatch()
	return l.NetConn().Close()
}

// Relay opens a socket to the leader, which may be this node, and waits until ctx
// ends for one to accept it. The error then says what the trouble is.
func (n *Node) Relay(ctx context.Context, protocol string, preface []byte) (*Link, error) {
	for ctx.Err() == nil && n.ctx.Err() == nil {
		n.mu.Lock()
		v, m := n.view, n.member
		n.mu.Unlock()
		if v.term != 0 && m != nil {
			if link, err := n.link(ctx, v, hello{Kind: relayKind, Cluster: m.cluster, Protocol: protocol, Preface: preface}); err == nil {
				return link, nil
			}
		}
		select {
		case <-v.ctx.Done():
		case <-ctx.Done():
		case <-time.After(redialDelay):
		}
	}
	if why := n.Trouble(); why != "" {
		return nil, errors.New(why)
	}
	return nil, errors.New("node " + n.config.Name + " cannot reach the cluster's leader")
}

func (n *Node) link(ctx context.Context, v *view, h hello) (*Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.ctx, cancel)()
	conn, err := n.dial(ctx, v.leader.Addr, h)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.NetConn().Close() }
	defer context.AfterFunc(ctx, hangUp)()
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		hangUp()
		return nil, err
	}
	return &Link{conn, context.AfterFunc(v.ctx, hangUp)}, nil
}

func (n *Node) serveRelay(conn *tls.Conn, h *hello) {
	n.mu.Lock()
	n.relays[conn.NetConn()] = h.From.Name
	n.mu.Unlock()
	n.config.Host.Serve(&Relayed{conn, h.From.Name, h.Protocol, h.Preface})
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.relays, conn.NetConn())
}

// closeRelaysExcept frees what the clients of nodes that have gone silent are holding.
func (n *Node) closeRelaysExcept(nodes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for socket, from := range n.relays {
		if !slices.Contains(nodes, from) {
			_ = socket.Close()
		}
	}
}
