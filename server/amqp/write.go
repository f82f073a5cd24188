package amqp

import (
	"fmt"
	"net"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

const (
	// writeSize is about how many bytes of deliveries go into one write.
	writeSize = 224 << 10
	// turnSize is how many consumers share one write.
	turnSize = 64
	// methodRoom is enough for any method that carries content, and most others.
	methodRoom = 1024
)

// send is how the reader answers.
func (c *conn) send(channel uint16, m wire.Method) {
	c.mu.Lock()
	c.appendMethod(channel, m)
	c.mu.Unlock()
	c.answered()
}

// answered has the reader's output written, by the reader if the client waits for it.
func (c *conn) answered() {
	if len(c.in.unparsed()) == 0 {
		c.hurry(nil)
	} else {
		c.Wake()
	}
}

// put queues a method for the writer. The caller holds mu.
func (c *conn) put(channel uint16, m wire.Method) {
	c.appendMethod(channel, m)
	c.Wake()
}

func (c *conn) appendMethod(channel uint16, m wire.Method) {
	c.out = wire.AppendMethod(buffer.Bytes.Grow(c.out, methodRoom), channel, m)
}

// roomFor returns dst with room for a message and its method.
func roomFor(dst []byte, m message.Message) []byte {
	return buffer.Bytes.Grow(dst, methodRoom+len(m)+len(m)/(wire.MinFrameSize/2)*wire.FrameOverhead)
}

// awaitOutput waits until at most limit bytes are left to write, and for all to
// be written if that is 0. The client's heartbeats go unread meanwhile, so its
// taking bytes stands in for them.
func (c *conn) awaitOutput(limit int) error {
	for {
		c.mu.Lock()
		err, done := c.writeErr, len(c.out) <= limit && (limit > 0 || !c.inFlight && !c.relay.ending())
		c.mu.Unlock()
		if err == nil && !done {
			err = c.answerPokes(pokeEvict | pokeRecheck)
		}
		if err != nil || done {
			return err
		}
		var silence <-chan time.Time
		if c.about.Heartbeat > 0 {
			silence = time.After(2 * c.about.Heartbeat)
		}
		c.relay.release()
		select {
		case <-c.signals.nudged:
		case <-silence:
			err = fmt.Errorf("the client has read nothing for %v", 2*c.about.Heartbeat)
		}
		if c.relay.hold(); err != nil {
			return err
		}
	}
}

// write is the writer. It runs for as long as there is something to write.
func (c *conn) write() {
	for c.signals.more() {
		out, err := c.gather()
		c.writeRest(out, 0, err)
	}
}

// hurry is wakeFor for a caller that holds no lock and has nothing else to do. It
// does the writer's work as far as that needs no waiting, which for a lone message
// is quicker than waking another thread.
func (c *conn) hurry(ready *consumer) {
	socket, plain := c.socket.(*net.TCPConn)
	if !plain {
		c.wakeFor(ready)
		return
	}
	if !c.signals.announce(ready) || !c.signals.more() {
		return
	}
	out, err := c.gather()
	written := 0
	if err == nil && len(out) > 0 {
		written = writeReady(socket, out)
	}
	if written < len(out) {
		go func() {
			c.writeRest(out, written, err)
			c.write()
		}()
	} else if c.writeRest(out, written, err); c.signals.stillPending() {
		go c.signals.write()
	}
}

func (c *conn) writeRest(out []byte, written int, err error) {
	c.bytesOut.Add(uint64(written))
	for rest := out[written:]; len(rest) > 0 && err == nil; c.signals.nudge() {
		var n int
		n, err = c.socket.Write(rest[:min(len(rest), 2*writeSize)])
		rest = rest[n:]
		c.bytesOut.Add(uint64(n))
	}
	buffer.Bytes.Put(out)

	c.mu.Lock()
	if c.inFlight = false; err != nil && c.writeErr == nil {
		c.writeErr = err
		c.Evict(err.Error())
	}
	c.mu.Unlock()
	c.signals.nudge()
}

// gather returns what there is to write.
func (c *conn) gather() (out []byte, err error) {
	defer c.rescue(&err)
	var room [turnSize]*consumer
	turn := c.signals.takeReady(room[:])
	c.relay.hold()
	defer c.relay.release()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putConfirms()
	if len(turn) > 0 && c.writeErr == nil {
		c.out = buffer.Bytes.Grow(c.out, c.outHint)
		now := time.Now().UnixMilli()
		for i, consumer := range turn {
			// Each gets its share of what is left, and at least one message.
			consumer.pull(max(1, (writeSize-len(c.out))/(len(turn)-i)), now)
		}
		c.outHint = min(len(c.out), writeSize)
	}
	out, c.out, c.inFlight = c.out, nil, true
	if c.relay == nil || c.writeErr != nil {
		return out, c.writeErr
	}
	// What follows the end of the log is for the next leader to say.
	return c.chunk(out), c.journal.Err()
}

// beat sends a heartbeat at half the timeout, whatever else is sent: that costs
// less than keeping track.
func (c *conn) beat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heartbeat == nil {
		return
	}
	if len(c.out) == 0 {
		c.out = wire.AppendHeartbeat(c.out)
		c.Wake()
	}
	c.heartbeat.Reset(c.about.Heartbeat / 2)
}
