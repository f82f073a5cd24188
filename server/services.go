package server

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/warren/warren/server/amqp"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

// services are all that serves clients from a broker. A single node has them for
// its whole life, and a node of a cluster for as long as it leads.
type services struct {
	*Server
	broker  *vhost.Broker
	amqp    *amqp.Server
	shovels *shovel.Runner
	web     webHandlers
	// streams serve a socket until it ends, for the protocols that need no more
	// than that when another node relays it.
	streams map[Protocol]func(net.Conn)

	ending context.Context // its cause is what clients are told
	end    context.CancelCauseFunc
	using  sync.RWMutex // each HTTP request holds it to read
	undo   []func()     // what close has to do, last first
}

func (s *Server) startServices(broker *vhost.Broker) *services {
	v := &services{Server: s, broker: broker, streams: map[Protocol]func(net.Conn){}}
	v.ending, v.end = context.WithCancelCause(context.Background())
	v.startAMQP()
	v.startKafka()
	v.startShovels()
	v.startManagement()
	return v
}

func (v *services) startAMQP() {
	v.amqp = amqp.NewServer(v.broker, v.config.amqp())
	v.undo = append(v.undo, func() { v.amqp.Close(context.Cause(v.ending).Error()) })
}

func (c *Config) amqp() amqp.Config {
	return amqp.Config{
		Logger: c.Logger, ClusterName: c.ClusterName, Heartbeat: max(c.Heartbeat, 0), ChannelMax: c.ChannelMax, MaxConnections: c.MaxConnections,
		MaxMessageSize: c.MaxMessageSize, HandshakeTimeout: c.HandshakeTimeout, ConsumerTimeout: max(c.ConsumerTimeout, 0),
		Mechanisms: c.Mechanisms, CertificateUser: c.CertificateUser.name,
	}
}

// close sends all clients away, and returns when nothing uses the broker any more.
func (v *services) close(why error) {
	v.end(why)
	v.broker.Stopping()
	v.using.Lock()
	defer v.using.Unlock()
	for _, undo := range slices.Backward(v.undo) {
		undo()
	}
	v.undo = nil
}
