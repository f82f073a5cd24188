package perf

import (
	"io"
	"net"
)

// RelayName is the name under which the relay appears among the brokers.
const RelayName = "relay"

// relayable reports whether messages of w flow one way, as a relay's do.
func (w *Workload) relayable() bool { return w.Kind == Flow && !w.Get && w.Detour != Reply }

// connectRelay joins each producer to a consumer of its own through a pair of
// goroutines that copy bytes between loopback sockets, and understand none.
// The consumer takes each basic.publish for a delivery.
func (f *flow) connectRelay() error {
	if f.Exchange == fanout {
		f.Exchange = "direct" // the relay makes no copies
	}
	f.Confirm, f.Tx = 0, 0
	listener, err := (&net.ListenConfig{}).Listen(f.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	for i := range f.Producers {
		producer, in, err := f.socketPair(listener)
		if err != nil {
			return err
		}
		consumer, out, err := f.socketPair(listener)
		if err != nil {
			_ = in.Close()
			return err
		}
		f.workers.Go(func() { pump(out, in) })
		f.workers.Go(func() { pump(io.Discard, out) }) // acks
		consumer.subscriptions = []*subscription{{checker: newChecker(gapless, f.Producers, 0, 1, 1), queue: RelayName, autoAck: f.AutoAck}}
		f.producers, f.consumers = append(f.producers, newProducer(producer, i)), append(f.consumers, consumer)
	}
	return nil
}

func (f *flow) socketPair(listener net.Listener) (*peer, net.Conn, error) {
	near, err := (&net.Dialer{}).DialContext(f.ctx, "tcp", listener.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	p := f.newPeer(newConn(near))
	far, err := listener.Accept()
	return p, far, err
}

// pump copies until a socket closes, which the peer at its other end reports.
func pump(to io.Writer, from net.Conn) {
	defer from.Close()
	// The wrappers rule out splice: a broker has to bring the bytes into memory.
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, batchBytes))
}
