//go:build unix

package test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/warren/warren/server/servertest"
)

// fleet is a cluster of warren processes.
type fleet struct {
	t       testing.TB
	members []*member
	network *network // nil if the nodes reach one another directly
}

// member is a node of a fleet, through all its runs.
type member struct {
	*fleet
	name, dir, logPath              string
	amqpAddr, httpAddr, clusterAddr string
	cmd                             *exec.Cmd
	exited                          chan struct{}
}

// setupFleet starts three nodes whose links the test can cut.
func setupFleet(t *testing.T) *fleet {
	t.Helper()
	f := planFleet(t)
	f.startAll()
	return f
}

// planFleet is setupFleet for a test that starts the nodes itself.
func planFleet(t *testing.T) *fleet {
	t.Helper()
	warrenOnly(t, "runs the binary")
	singleOnly(t, "has a cluster of its own")
	t.Parallel()
	return newFleet(t, newNetwork(t))
}

func newFleet(t testing.TB, n *network) *fleet {
	f := &fleet{t: t, network: n}
	for range 3 {
		f.newMember()
	}
	return f
}

func (f *fleet) newMember() *member {
	home := f.t.TempDir()
	m := &member{
		fleet: f, name: fmt.Sprint("n", len(f.members)+1), logPath: filepath.Join(home, "log"),
		amqpAddr: servertest.FreeAddr(f.t), httpAddr: servertest.FreeAddr(f.t), clusterAddr: servertest.FreeAddr(f.t),
	}
	var err error
	m.dir, err = os.MkdirTemp(binaryDir, "") // short enough for the admin socket
	must(f.t, err)
	must(f.t, os.Mkdir(filepath.Join(m.dir, "lost+found"), 0o700)) // as on a volume of its own
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("the log of %s:\n%s", m.name, aboutClients.ReplaceAllString(m.log(), ""))
		}
		must(f.t, os.RemoveAll(m.dir))
	})
	f.members = append(f.members, m)
	return m
}

var aboutClients = regexp.MustCompile(`(?m)^.* peer=.*\n`)

func (f *fleet) startAll() {
	f.t.Helper()
	for _, m := range f.members {
		m.start()
	}
	f.awaitReady()
}

func (m *member) start() {
	m.t.Helper()
	var peers []string
	for _, to := range m.members {
		peers = append(peers, to.name+"="+m.network.addr(m, to))
	}
	m.serve("--node-name", m.name, "--cluster-addr", m.clusterAddr, "--cluster-peers", strings.Join(peers, ","))
}

// serve runs the node until the test ends, at the latest.
func (m *member) serve(flags ...string) {
	m.t.Helper()
	cmd := m.command(append([]string{"serve", "--data-dir", m.dir, "--amqp-addr", m.amqpAddr, "--http-addr", m.httpAddr}, flags...)...)
	m.run(cmd, "WARREN_CLUSTER_SECRET="+fleetSecret)
}

const fleetSecret = "the secret of a test's fleet"

func (m *member) run(cmd *exec.Cmd, variable string) {
	m.t.Helper()
	log, err := os.OpenFile(m.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(m.t, err)
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), variable), log, log
	must(m.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome.
		close(exited)
	}()
	m.t.Cleanup(func() { <-exited })
	m.cmd, m.exited = cmd, exited
}

func (f *fleet) command(args ...string) *exec.Cmd {
	f.t.Helper()
	binary, err := buildBinary()
	must(f.t, err)
	return exec.CommandContext(f.t.Context(), binary, args...)
}

// warren runs a command that has to succeed, and returns its output.
func (f *fleet) warren(args ...string) string {
	f.t.Helper()
	output, err := f.command(args...).CombinedOutput()
	if err != nil {
		f.t.Fatalf("warren %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func (m *member) url() string { return "amqp://guest:guest@" + m.amqpAddr + "/" }

func (m *member) signal(s syscall.Signal) {
	m.t.Helper()
	must(m.t, m.cmd.Process.Signal(s))
}

func (m *member) kill() {
	m.t.Helper()
	m.signal(syscall.SIGKILL)
	<-m.exited
}

func (m *member) wipe() {
	m.t.Helper()
	m.kill()
	must(m.t, os.RemoveAll(m.dir))
}

func (m *member) stop() {
	m.t.Helper()
	m.signal(syscall.SIGTERM)
	eventually(m.t, m.name+" to exit", func() bool { return isClosed(m.exited) })
	equal(m.t, "exit code", m.cmd.ProcessState.ExitCode(), 0)
}

func (m *member) log() string {
	text, _ := os.ReadFile(m.logPath) // there is none before the first start
	return string(text)
}

// files returns the paths of those in the data directory whose names start so.
func (m *member) files(prefix string) []string {
	m.t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.dir, prefix+"*"))
	must(m.t, err)
	return paths
}

// ready returns what /readyz has against the node.
func (m *member) ready() error {
	web := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://" + m.httpAddr + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(string(body))
	}
	return err
}

func (m *member) awaitReady() {
	m.t.Helper()
	var err error
	if !poll(func() bool { err = m.ready(); return err == nil }) {
		m.t.Fatalf("gave up waiting for %s: %v", m.name, err)
	}
}

func (f *fleet) awaitReady() {
	f.t.Helper()
	for _, m := range f.members {
		m.awaitReady()
	}
}

var leadsInLog = regexp.MustCompile(`this node leads the cluster.* term=(\d+)`)

// latest returns the node that was elected last, and its term. It goes by the logs,
// which a node that is frozen or cut off has too.
func (f *fleet) latest() (leader *member, term int) {
	for _, m := range f.members {
		for _, match := range leadsInLog.FindAllStringSubmatch(m.log(), -1) {
			if led, _ := strconv.Atoi(match[1]); led > term {
				leader, term = m, led
			}
		}
	}
	return leader, term
}

// leader waits for one other than those given.
func (f *fleet) leader(not ...*member) (leader *member) {
	f.t.Helper()
	eventually(f.t, "a leader", func() bool {
		leader, _ = f.latest()
		return leader != nil && !slices.Contains(not, leader)
	})
	return leader
}

func (f *fleet) follower() *member { return f.except(f.leader())[0] }

func (f *fleet) except(not ...*member) []*member {
	return slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return slices.Contains(not, m) })
}
