package vhost

import (
	"github.com/warren/warren/queue"
)

// Follow opens the broker of a node in a cluster. It changes only through
// [queue.Store.Apply], and serves nobody, until [Broker.Lead].
func Follow(config queue.Config) (*Broker, error) {
	b := newBroker(config)
	return b, b.store.Recover(stored{b})
}

// Lead starts a broker that has followed to the end of its log, which now runs.
func (b *Broker) Lead() error {
	b.expectAbsentees()
	if err := b.start(); err != nil {
		return err
	}
	return b.updateNoWait(b.countAbsentees)
}

// dropTransients deletes what only a cluster stores, from a directory that has left one.
func (b *Broker) dropTransients() error {
	return b.update(func(c *change) error {
		for _, v := range b.vhosts {
			for _, q := range v.queues {
				if !q.def.stored() {
					c.Delete.Queues = append(c.Delete.Queues, q.def)
				}
			}
			for _, x := range v.exchanges {
				if !x.def.Durable {
					c.Delete.Exchanges = append(c.Delete.Exchanges, x.def)
				}
			}
		}
		return nil
	})
}
