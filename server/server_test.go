package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start starts a node that has no TCP listener.
func start(t *testing.T, c Config) *Server {
	t.Helper()
	c.AMQPAddr, c.HTTPAddr, c.Logger = None, None, slog.New(slog.DiscardHandler)
	s, err := Start(c)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestAdminSocketIsTheOwnersAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile(AdminSocket, nil, 0o666)) // as a crash leaves it
	s := start(t, Config{DataDir: "."})
	info, err := os.Stat(AdminSocket)
	check(t, err)
	if runtime.GOOS != "windows" && info.Mode() != os.ModeSocket|0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	owner := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", AdminSocket)
	}}}
	response, err := owner.Get("http://localhost/healthz")
	check(t, err)
	if check(t, response.Body.Close()); response.StatusCode != http.StatusOK {
		t.Errorf("the status is %d", response.StatusCode)
	}
	check(t, s.Close())
	if left, _ := filepath.Glob("admin.*"); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestDataDirTooLongForASocket(t *testing.T) {
	if s := start(t, Config{DataDir: filepath.Join(t.TempDir(), strings.Repeat("x", 120))}); s.Broker().VHost("/") == nil {
		t.Error("there is no vhost")
	}
}

func TestCloseWaitsForRequests(t *testing.T) {
	s := start(t, Config{DataDir: t.TempDir()})
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	entered, outcome := make(chan struct{}), make(chan error, 1)
	s.services.Load().web[userDoor] = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(entered)
		<-r.Context().Done()
		time.Sleep(100 * time.Millisecond) // a slow request
		outcome <- s.Broker().Put(s.config.firstDefinitions(s.Broker().Export()))
	})
	s.serveWeb(l, s.handler(userDoor))
	conn, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	<-entered
	check(t, s.Close())
	check(t, <-outcome)
}

func TestMemoryAlarmFollowsTheLiveHeap(t *testing.T) {
	const limit = 256 << 20
	store := start(t, Config{DataDir: t.TempDir(), MemoryLimit: limit}).Broker().Store()
	await := func(raised bool) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); store.Alarms().Memory != raised; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for the alarm to be %v", raised)
			}
		}
	}
	most, rest := make([]byte, limit*68/100), make([]byte, limit*15/100)
	runtime.GC()
	await(true)
	runtime.KeepAlive(rest)

	runtime.GC()
	time.Sleep(3 * memoryInterval) // for something not to happen
	if !store.Alarms().Memory {
		t.Error("the alarm cleared between its two marks")
	}
	runtime.KeepAlive(most)
	await(false) // with no collection but the node's own
}

// fromPeer accepts one connection, which seems to come from a peer.
type fromPeer struct {
	net.Listener
	conn peerConn
}

type peerConn struct {
	net.Conn
	peer net.Addr
}

func (l fromPeer) Accept() (net.Conn, error) { return l.conn, nil }
func (c peerConn) RemoteAddr() net.Addr      { return c.peer }

func TestAnotherHostsLoopbackIsNotOurs(t *testing.T) {
	for source, want := range map[string]string{"127.0.0.1": "192.0.2.1:1", "192.0.2.7": "192.0.2.7:2"} {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.WriteString(theirs, "PROXY TCP4 "+source+" 192.0.2.2 2 5672\r\n") }()
		conn, err := proxyListener{fromPeer{conn: peerConn{ours, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1}}}}.Accept()
		check(t, err)
		if got := conn.RemoteAddr().String(); got != want {
			t.Errorf("a header from %s gives %s, want %s", source, got, want)
		}
	}
}
