package perf

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/warren/warren/internal/wire"
)

// A filter returns what to pass on in place of a method and its content.
type filter func(m wire.Method, frames []byte) []byte

// proxy stands before broker as an amqps endpoint, and filters what it sends.
func proxy(t *testing.T, broker Target, change filter) Target {
	t.Helper()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); workers.Wait() })
	workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", broker.address())
			if err != nil {
				t.Error(err)
				return
			}
			workers.Go(func() { pump(server, client); _ = server.Close() })
			workers.Go(func() { forward(client, newConn(server), change) })
		}
	})
	front := broker
	front.host, front.port, _ = net.SplitHostPort(listener.Addr().String())
	front.secure, front.Roots = true, x509.NewCertPool()
	front.Roots.AddCert(certified.Certificate())
	return front
}

// forward assumes that each body takes one frame.
func forward(to io.WriteCloser, from *conn, change filter) {
	defer to.Close()
	var m wire.Method
	var frames []byte
	for from.fill() == nil {
		for {
			f, size, _ := wire.ParseFrame(from.unread, maxFrame)
			if size == 0 {
				break
			}
			frames, from.unread = append(frames, from.unread[:size]...), from.unread[size:]
			if f.Type == wire.FrameMethod {
				m, _ = wire.ParseMethod(f.Payload)
			}
			if m.ID() != wire.IDBasicDeliver || f.Type == wire.FrameBody {
				_, _ = to.Write(change(m, frames)) // the other direction notices a closed client
				frames = nil
			}
		}
	}
}
