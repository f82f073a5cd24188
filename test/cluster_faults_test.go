//go:build unix

package test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var processFaults = map[string]func(*traffic){
	"SIGKILL of the leader and of a follower": func(tr *traffic) {
		for _, choose := range []func() *member{func() *member { return tr.leader() }, tr.follower} {
			victim := choose()
			victim.kill()
			tr.flow(tr.except(victim)...)
			victim.start()
			tr.awaitReady()
		}
	},
	"SIGSTOP of the leader and of a follower": func(tr *traffic) {
		for _, choose := range []func() *member{func() *member { return tr.leader() }, tr.follower} {
			victim := choose()
			victim.signal(syscall.SIGSTOP)
			tr.flow(tr.except(victim)...)
			victim.signal(syscall.SIGCONT)
			tr.flow(tr.members...)
		}
	},
	"a leader that is cut off": func(tr *traffic) {
		old := tr.leader()
		tr.network.isolate(old)
		tr.flow(tr.except(old)...)
		eventually(tr.t, "the minority to say why it does not serve", func() bool {
			err := old.ready()
			return err != nil && strings.Contains(err.Error(), "no majority")
		})
	},
	"a leader that is not heard": func(tr *traffic) {
		old := tr.leader()
		for _, other := range tr.except(old) {
			tr.network.cut(old, other)
		}
		tr.flow(tr.except(old)...)
	},
	"a leader that hears nothing": func(tr *traffic) {
		old := tr.leader()
		for _, other := range tr.except(old) {
			tr.network.cut(other, old)
		}
		tr.flow(tr.except(old)...)
	},
	"a follower that does not hear the leader": func(tr *traffic) {
		deaf := tr.follower()
		tr.network.cut(tr.leader(), deaf)
		eventually(tr.t, "the follower to notice", func() bool { return deaf.ready() != nil })
		tr.flow(tr.leader())
	},
	// The follower sends the next leader publishes that are committed already.
	"SIGKILL of a leader whose confirms have not reached a follower": func(tr *traffic) {
		old := tr.leader()
		tr.network.cut(old, tr.follower())
		tr.flow(old)
		old.kill()
		tr.flow(tr.except(old)...)
		old.start()
	},
	"SIGKILL of all at once": func(tr *traffic) {
		for _, m := range tr.members {
			m.signal(syscall.SIGKILL)
		}
		for _, m := range tr.members {
			<-m.exited
		}
		tr.startAll()
	},
	"a wiped directory": func(tr *traffic) {
		victim := tr.leader()
		victim.wipe()
		victim.start()
		tr.makeLead(victim)
	},
	"a damaged directory": func(tr *traffic) {
		victim := tr.follower()
		victim.kill()
		tr.warren("check", victim.dir)
		for _, path := range victim.files(raftJournal) {
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			must(tr.t, err)
			_, err = f.WriteAt(pattern(16<<10), 0) // more than the padding between two writes
			must(tr.t, errors.Join(err, f.Close()))
		}
		output, err := tr.command("check", victim.dir).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "is damaged") {
			tr.t.Fatalf("warren check: %v\n%s", err, output)
		}
		victim.start()
		tr.makeLead(victim)
		equal(tr.t, "the node reports damage", strings.Contains(victim.log(), "data is damaged"), true)
	},
	"a follower that needs a refill": func(tr *traffic) {
		leader, behind := tr.leader(), tr.follower()
		behind.kill()
		leader.outrunJournal()
		refills := tr.countInLogs("refilling a node")
		behind.start()
		tr.makeLead(behind)
		equal(tr.t, "it was refilled", tr.countInLogs("refilling a node") > refills, true)
	},
}

const raftJournal = "raft-journal-"

func (f *fleet) countInLogs(text string) (n int) {
	for _, m := range f.members {
		n += strings.Count(m.log(), text)
	}
	return n
}

// outrunJournal publishes until the node has given up the journal files that it has now.
func (m *member) outrunJournal() {
	m.t.Helper()
	const maxMiB = 2048
	old, ch, ballast := m.files(raftJournal), m.channel(), amqp.Publishing{Body: pattern(1 << 20), DeliveryMode: amqp.Persistent}
	must(m.t, errors.Join(declareQueue("ballast", durable, amqp.Table{"x-max-length": 1})(ch), confirmSelect(ch)))
	for range maxMiB {
		if !slices.ContainsFunc(m.files(raftJournal), func(path string) bool { return slices.Contains(old, path) }) {
			return
		}
		confirm, err := ch.PublishWithDeferredConfirm("", "ballast", false, false, ballast)
		must(m.t, err)
		confirm.Wait()
	}
	m.t.Fatalf("%s keeps its journal after %d MiB", m.name, maxMiB)
}

// makeLead has a node elected, so that what is read afterwards is its own copy.
func (tr *traffic) makeLead(heir *member) {
	tr.t.Helper()
	for tr.awaitReady(); tr.leader() != heir; tr.awaitReady() {
		old := tr.leader()
		third := tr.except(old, heir)[0]
		third.kill() // and so falls behind
		tr.flow(heir)
		old.kill()
		third.start()
		tr.leader(old)
		old.start()
	}
}

func TestClusterOfProcessesKeepsWhatItConfirms(t *testing.T) {
	t.Parallel()
	for name, fault := range processFaults {
		t.Run(name, func(t *testing.T) {
			tr := setupFleet(t).startTraffic()
			fault(tr)
			tr.verify()
		})
	}
}

func TestClusterRollingRestartReconnectsOnlyEachNodesOwnClients(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	first := tr.leader()
	for _, m := range append([]*member{first}, tr.except(first)...) {
		var before, after map[*member]int
		tr.note(func() { before = maps.Clone(tr.dials) })
		m.stop()
		tr.flow(tr.except(m)...)
		m.start()
		m.awaitReady()
		tr.flow(tr.members...)
		tr.note(func() { after = maps.Clone(tr.dials) })
		for _, other := range tr.except(m) {
			equal(t, "new connections to "+other.name+" as "+m.name+" restarts", after[other]-before[other], 0)
		}
	}
	tr.verify()
}

func TestClusterBackupThroughAFollowerStartsAsASingleNode(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	follower, confirmed := tr.follower(), tr.confirmedSoFar()
	restored := tr.newMember()
	must(t, os.RemoveAll(restored.dir))
	tr.warren("backup", restored.dir, "--data-dir", follower.dir)
	tr.warren("check", restored.dir)
	restored.serve()
	tr.wantKept(restored, confirmed)
}
