//go:build unix

package test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/internal/wait"
	"github.com/warren/warren/server"
)

// A process that is killed loses nothing that it has written, so a node that is to
// lose power is this test binary, serving from a simulated disk. At powerSignal it
// leaves in its directory what a power cut would, and warren itself starts from that.
const (
	powerSignal      = syscall.SIGUSR1
	volatileVariable = "WARREN_TEST_VOLATILE_NODE" // a volatileNode in JSON
)

type volatileNode struct {
	Dir, AMQPAddr, HTTPAddr string
	Cluster                 server.Cluster
	Seed                    uint64
}

func init() {
	if spec := os.Getenv(volatileVariable); spec != "" {
		beNode = func() error { return serveUntilPowerCut(spec) }
	}
}

// serveUntilPowerCut returns only if something else goes wrong.
func serveUntilPowerCut(spec string) error {
	var n volatileNode
	if err := json.Unmarshal([]byte(spec), &n); err != nil {
		return err
	}
	power, stop := signal.NotifyContext(context.Background(), powerSignal)
	defer stop()
	disk := memfs.New()
	disk.SetHook(func(op memfs.Op, _ string) error { // syncs are slow, so that the cut is likely to fall in one
		if op == memfs.Sync && !wait.Sleep(power, 10*time.Millisecond) {
			return memfs.ErrStop
		}
		return nil
	})
	if _, err := server.Start(server.Config{
		DataDir: n.Dir, AMQPAddr: n.AMQPAddr, HTTPAddr: n.HTTPAddr, Cluster: n.Cluster, FS: disk, DiskFreeLimit: 1 << 20,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}); err != nil {
		return err
	}
	<-power.Done()
	left := disk.AfterPowerCut(rand.New(rand.NewPCG(n.Seed, 0)))
	names, err := left.List()
	for _, name := range names {
		data, unread := vfs.ReadFile(left, name)
		err = errors.Join(err, unread, os.WriteFile(filepath.Join(n.Dir, name), data, 0o600))
	}
	if err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func setupVolatileFleet(t *testing.T) *fleet {
	f := planFleet(t)
	self, err := os.Executable()
	must(t, err)
	for i, m := range f.members {
		n := volatileNode{m.dir, m.amqpAddr, m.httpAddr, server.Cluster{NodeName: m.name, Addr: m.clusterAddr, Secret: fleetSecret}, uint64(i)}
		for _, to := range f.members {
			n.Cluster.Peers = append(n.Cluster.Peers, server.Peer{Name: to.name, Addr: f.network.addr(m, to)})
		}
		spec, err := json.Marshal(n)
		must(t, err)
		m.run(exec.CommandContext(t.Context(), self), volatileVariable+"="+string(spec))
	}
	f.awaitReady()
	return f
}

func (f *fleet) cutPower(members ...*member) {
	f.t.Helper()
	for _, m := range members {
		m.signal(powerSignal)
	}
	for _, m := range members {
		<-m.exited
		equal(f.t, "how "+m.name+" ended", m.cmd.ProcessState.String(), "signal: killed")
	}
}

func TestClusterOfProcessesOutlastsPowerLossOnAll(t *testing.T) {
	tr := setupVolatileFleet(t).startTraffic()
	tr.cutPower(tr.members...)
	tr.startAll()
	tr.verify()
}

// What is confirmed meanwhile is on two disks, and then only on the one that lost power.
func TestClusterOfProcessesOutlastsPowerLossOnOneWhileAnotherIsCutOff(t *testing.T) {
	tr := setupVolatileFleet(t).startTraffic()
	leader, away := tr.leader(), tr.follower()
	witness := tr.except(leader, away)[0]
	tr.network.isolate(away)
	tr.flow(leader, witness)
	tr.cutPower(witness, leader)
	witness.start()
	tr.network.heal()
	tr.flow(witness, away)
	leader.start()
	tr.verify()
}
