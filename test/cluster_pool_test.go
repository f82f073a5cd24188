package test

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/warren/warren/server/servertest"
	"github.com/warren/warren/vhost"
)

// To form a cluster takes longer than most tests do, so those with the default
// configuration use one after another. No two use it at once.
var idleClusters = make(chan *pooledCluster, 64)

// pooledCluster is also the [testing.TB] of its nodes, which outlive the test that started them.
type pooledCluster struct {
	testing.TB // the test that has it
	cluster    *servertest.Cluster
	initial    vhost.Definitions
	cleanups   []func()

	mu  sync.Mutex
	log io.Writer
}

func borrowCluster(t *testing.T) *servertest.Cluster {
	t.Helper()
	var p *pooledCluster
	select {
	case p = <-idleClusters:
		p.TB = t
		p.logTo(t.Output())
		t.Cleanup(p.giveBack)
	default:
		p = &pooledCluster{TB: t, log: t.Output()}
		t.Cleanup(p.giveBack)
		p.cluster = servertest.NewCluster(p, nodeCount())
		p.initial = p.cluster.Leader().Broker().Export()
	}
	return p.cluster
}

func (p *pooledCluster) giveBack() {
	if p.Failed() || !allReady(p.cluster) || len(idleClusters) >= cap(idleClusters)/2 || p.reset() != nil {
		p.close()
		return
	}
	p.logTo(io.Discard)
	idleClusters <- p
}

func (p *pooledCluster) reset() error {
	b := p.cluster.Leader().Broker()
	b.Store().SetMemoryAlarm(false)
	all := b.Export()
	return errors.Join(b.Delete(vhost.Definitions{Users: all.Users, VHosts: all.VHosts, Parameters: all.Parameters}), b.Put(p.initial))
}

func (p *pooledCluster) close() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

func (p *pooledCluster) Cleanup(f func()) { p.cleanups = append(p.cleanups, f) }

func (p *pooledCluster) TempDir() string {
	dir, err := os.MkdirTemp(binaryDir, "")
	must(p, err)
	return dir
}

func (p *pooledCluster) Output() io.Writer { return p }

func (p *pooledCluster) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *pooledCluster) logTo(w io.Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = w
}

// closeIdleClusters is for when all tests have ended.
func closeIdleClusters() (err error) {
	for len(idleClusters) > 0 {
		for _, n := range (<-idleClusters).cluster.Nodes {
			err = errors.Join(err, n.Close())
		}
	}
	return err
}
