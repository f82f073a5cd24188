// Package shovel runs a broker's dynamic shovels, which are parameters of the
// component "shovel". A [Runner] keeps one goroutine for each, and follows the
// parameters. A cluster has one runner, on its leader.
//
// A shovel reaches its own broker as an AMQP client does, through a socket in
// memory, so every rule and right applies to it. No status, log line or error
// holds a password.
//
// A shovel's progress is stored as a parameter too. A stored place in a stream is
// never ahead of what the destination has confirmed.
package shovel

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/warren/warren/internal/wait"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// refreshInterval is how soon a runner notices a change that it is not told of.
const refreshInterval = time.Second

// Config configures a [Runner]. It has no defaults.
type Config struct {
	Logger      *slog.Logger
	ClusterName string
	// Connect returns a socket to the broker, on which the user needs no password.
	Connect func(user string) net.Conn
}

// Runner runs the shovels of a broker.
type Runner struct {
	broker  *vhost.Broker
	config  Config
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // guards shovels; taken before a shovel's own
	shovels map[key]*shovel
}

type key struct{ vhost, name string }

// Start returns a runner, which has to be closed.
func Start(broker *vhost.Broker, config Config) *Runner {
	r := &Runner{broker: broker, config: config, shovels: map[key]*shovel{}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.Refresh()
	r.running.Go(func() {
		for wait.Sleep(r.ctx, refreshInterval) {
			r.follow(nil)
		}
	})
	return r
}

// Close stops every shovel, and waits while they deliver what they hold.
func (r *Runner) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
}

// Refresh follows the parameters now, and waits for the shovels that this stops.
func (r *Runner) Refresh() { await(r.follow(nil)) }

// Restart stops a shovel and starts it again.
func (r *Runner) Restart(vhost, name string) { await(r.follow(&key{vhost, name})) }

func await(stopped []*shovel) {
	for _, s := range stopped {
		<-s.done
	}
}

// follow stops the shovels whose parameters have changed or gone, and starts those that are new.
func (r *Runner) follow(restart *key) (stopped []*shovel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil
	}
	wanted := r.parameters(model.ShovelComponent)
	for k, s := range r.shovels {
		switch {
		case !bytes.Equal(wanted[k], s.value) || restart != nil && k == *restart:
			s.stop()
			stopped = append(stopped, s)
			r.shovels[k] = r.start(k, wanted[k], s)
		case s.value == nil && s.isDone():
			s.stop()
			delete(r.shovels, k)
		}
	}
	for k := range r.parameters(progressComponent) {
		if _, exists := wanted[k]; !exists { // a crash has come between a deletion and the clearing up
			wanted[k] = nil
		}
	}
	for k, value := range wanted {
		if r.shovels[k] == nil {
			r.shovels[k] = r.start(k, value, nil)
		}
	}
	return stopped
}

func (s *shovel) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (r *Runner) parameters(component string) map[key]json.RawMessage {
	values := map[key]json.RawMessage{}
	for _, p := range r.broker.Parameters() {
		if p.Component == component {
			values[key{p.VHost, p.Name}] = p.Value
		}
	}
	return values
}

// start runs a shovel once the one that it replaces, if any, has stopped.
func (r *Runner) start(k key, value json.RawMessage, replaced *shovel) *shovel {
	ctx, stop := context.WithCancel(r.ctx)
	s := &shovel{runner: r, key: k, value: value, stop: stop, done: make(chan struct{})}
	runnable := s.define()
	if s.def.SrcExchange != "" {
		r.running.Go(func() { s.renewTap(ctx) })
	}
	r.running.Go(func() {
		defer close(s.done)
		if s.takeOver(replaced); runnable {
			s.run(ctx)
		}
	})
	return s
}

// Status describes every shovel, in no order.
func (r *Runner) Status() []model.Shovel {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]model.Shovel, 0, len(r.shovels))
	for _, s := range r.shovels {
		if s.value != nil {
			s.update(func(status *model.Shovel) { all = append(all, *status) })
		}
	}
	return all
}
