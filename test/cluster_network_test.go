//go:build unix

package test

import (
	"errors"
	"io"
	"net"
	"sync"
	"testing"
)

// network has a TCP proxy for each way from one node to another. It holds bytes
// back while their direction is cut, as TCP does when packets are lost.
type network struct {
	t       testing.TB
	proxies map[way]string
	running sync.WaitGroup

	mu     sync.Mutex
	healed sync.Cond
	cuts   map[way]bool
}

type way struct{ from, to *member }

func newNetwork(t testing.TB) *network {
	n := &network{t: t, proxies: map[way]string{}, cuts: map[way]bool{}}
	n.healed.L = &n.mu
	t.Cleanup(func() {
		n.heal()
		n.running.Wait()
	})
	return n
}

// addr returns where one node reaches another.
func (n *network) addr(from, to *member) string {
	if n == nil || from == to {
		return to.clusterAddr
	}
	w := way{from, to}
	if n.proxies[w] == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(n.t, err)
		n.t.Cleanup(func() { _ = listener.Close() })
		n.proxies[w] = listener.Addr().String()
		n.running.Go(func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				n.running.Go(func() { n.relay(w, socket) })
			}
		})
	}
	return n.proxies[w]
}

func (n *network) relay(w way, near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", w.to.clusterAddr)
	if err != nil {
		return
	}
	defer far.Close()
	var back sync.WaitGroup
	back.Go(func() { n.carry(way{w.to, w.from}, near, far) })
	n.carry(w, far, near)
	back.Wait()
}

// carry copies one direction. Its end, too, waits for the way to be open.
func (n *network) carry(w way, to, from net.Conn) {
	for piece := make([]byte, 64<<10); ; {
		size, err := from.Read(piece)
		n.awaitOpen(w)
		if err == nil {
			_, err = to.Write(piece[:size])
		}
		if errors.Is(err, io.EOF) {
			_ = to.(*net.TCPConn).CloseWrite()
			return
		} else if err != nil {
			_, _ = to.Close(), from.Close()
			return
		}
	}
}

func (n *network) awaitOpen(w way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[w] {
		n.healed.Wait()
	}
}

func (n *network) cut(from, to *member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[way{from, to}] = true
}

func (n *network) isolate(m *member) {
	for _, other := range m.except(m) {
		n.cut(m, other)
		n.cut(other, m)
	}
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	n.healed.Broadcast()
}
