package test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// inFlight is how many messages of one queue a migration has on their way.
const inFlight = 1000

// managerAt manages the vhost / of a broker as guest.
func managerAt(b *broker, base string) *manager {
	m := &manager{broker: b, base: base, user: "guest", password: "guest", vhost: "/"}
	m.web = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	return m
}

// newWarren starts a Warren, even if the tests are of another broker.
func newWarren(t *testing.T) *manager {
	b := deploy(t)
	return managerAt(b, b.embedded.HTTPURL)
}

// in returns a manager of another vhost.
func (m *manager) in(vhost string) *manager {
	other, uri := *m, m.uri()
	uri.Vhost = vhost
	other.vhost, other.broker = vhost, &broker{t: m.t, url: uri.String(), embedded: m.embedded}
	return &other
}

// address is the manager's API, with its user and password.
func (m *manager) address() string {
	u, err := url.Parse(m.base)
	must(m.t, err)
	u.User = url.UserPassword(m.user, m.password)
	return u.String()
}

// mortal is a broker's process that comes back on the same ports.
type mortal struct {
	*manager
	dir, amqpAddr, httpAddr string
	process                 *process
}

func newMortal(t *testing.T) *mortal {
	p := &mortal{dir: t.TempDir(), amqpAddr: freeAddr(t), httpAddr: freeAddr(t)}
	p.manager = managerAt(&broker{t: t, url: "amqp://guest:guest@" + p.amqpAddr + "/"}, "http://"+p.httpAddr)
	p.revive()
	return p
}

func (p *mortal) revive() {
	p.process = launch(p.t, p.dir, p.amqpAddr, p.httpAddr)
	eventually(p.t, "the broker to start", func() bool {
		response, err := p.web.Get(p.base + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func (p *mortal) kill() {
	must(p.t, p.process.cmd.Process.Kill())
	p.process.exitCode()
}

// tripwire stands before a target's API. Once so many bytes have been imported, it
// holds back the answers, so that a test can strike while messages are in flight.
type tripwire struct {
	*manager
	tripped chan struct{}
	release func(answer bool) // lets the held answers through, or cuts them off
}

func (m *manager) behindTripwire(bytes int64) *tripwire {
	target, err := url.Parse(m.base)
	must(m.t, err)
	var (
		mu       sync.Mutex
		answer   bool
		released = make(chan struct{})
		once     sync.Once
		w        = &tripwire{tripped: make(chan struct{})}
		trip     = sync.OnceFunc(func() { close(w.tripped) })
	)
	w.release = func(given bool) { once.Do(func() { answer = given; close(released) }) }
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    m.web.Transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			mu.Lock()
			if strings.HasSuffix(r.Request.URL.Path, "/import") {
				bytes -= r.Request.ContentLength
			}
			due := bytes < 0
			mu.Unlock()
			select {
			case <-released:
			default:
				if !due {
					return nil
				}
				trip()
				if <-released; !answer {
					return errors.New("cut off")
				}
			}
			return nil
		},
	})
	m.t.Cleanup(proxy.Close)
	m.t.Cleanup(func() { w.release(false) })
	w.manager = managerAt(m.broker, proxy.URL)
	return w
}

// asRabbitMQ stands before a Warren, and hides the one name by which a migration tells it from RabbitMQ.
func (m *manager) asRabbitMQ() *manager {
	if m.embedded == nil {
		return m
	}
	singleOnly(m.t, "the disguise stands before one node, and a cluster's API names the leader's port")
	disguise := func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte("warren_version"), []byte("hidden_version"))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(m.t, err)
	m.t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		broker, err := net.Dial("tcp", m.embedded.AMQPAddr().String())
		if err != nil {
			return
		}
		go func() {
			defer broker.Close()
			_, _ = io.Copy(broker, client)
		}()
		greeting := make([]byte, 4096)
		n, _ := broker.Read(greeting)
		_, _ = io.Copy(client, io.MultiReader(bytes.NewReader(disguise(greeting[:n])), broker))
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	target, err := url.Parse(m.base)
	must(m.t, err)
	port := func(addr net.Addr) []byte { return fmt.Appendf(nil, `"port":%d`, addr.(*net.TCPAddr).Port) }
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		Transport: m.web.Transport,
		ModifyResponse: func(r *http.Response) error {
			defer r.Body.Close()
			body, err := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(disguise(body), port(m.embedded.AMQPAddr()), port(listener.Addr()))))
			r.Header.Del("Content-Length")
			return err
		},
	})
	m.t.Cleanup(proxy.Close)
	disguised := *m
	disguised.base = proxy.URL
	return &disguised
}

// migration is a run of warren migrate.
type migration struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func startMigration(from, to *manager, flags ...string) *migration {
	t := from.t
	t.Helper()
	binary, err := buildBinary()
	must(t, err)
	run := &migration{t: t, exited: make(chan struct{})}
	run.cmd = exec.CommandContext(t.Context(), binary, append([]string{"migrate", "--from", from.address(), "--to", to.address()}, flags...)...)
	run.cmd.Stdout, run.cmd.Stderr = run, run
	must(t, run.cmd.Start())
	go func() {
		_ = run.cmd.Wait() // ProcessState has the outcome.
		close(run.exited)
	}()
	t.Cleanup(func() { <-run.exited })
	return run
}

func (run *migration) Write(data []byte) (int, error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	return run.output.Write(data)
}

// said returns the output, with columns one space apart.
func (run *migration) said() string {
	run.mu.Lock()
	defer run.mu.Unlock()
	return strings.Join(strings.Fields(run.output.String()), " ")
}

func (run *migration) reaches(w *tripwire) *migration {
	run.t.Helper()
	select {
	case <-w.tripped:
	case <-run.exited:
		run.t.Fatalf("it ended early: %s", run.said())
	}
	return run
}

func (run *migration) says(words string) {
	run.t.Helper()
	if !poll(func() bool { return strings.Contains(run.said(), words) }) {
		run.t.Fatalf("no %q in: %s", words, run.said())
	}
}

// ends waits for an exit code, which is -1 after a kill, and expects the words.
func (run *migration) ends(code int, words ...string) string {
	run.t.Helper()
	<-run.exited
	if got := run.cmd.ProcessState.ExitCode(); got != code {
		run.t.Fatalf("exit %d, want %d: %s", got, code, run.said())
	}
	for _, word := range words {
		if !strings.Contains(run.said(), word) {
			run.t.Fatalf("no %q in: %s", word, run.said())
		}
	}
	return run.said()
}

// wantAllInOrder expects the bodies "0" to "n-1" in order, but for some that come again.
func wantAllInOrder(t *testing.T, got []amqp.Delivery, n, mayRepeat int) (repeated int) {
	t.Helper()
	next := 0
	for _, d := range got {
		body, _, _ := strings.Cut(string(d.Body), " ")
		i, err := strconv.Atoi(body)
		if must(t, err); i > next {
			t.Fatalf("message %d came when %d was due", i, next)
		}
		if next = max(next, i+1); d.Headers["x-delivery-count"] != nil || d.Redelivered {
			t.Fatalf("message %d counts as delivered before: %v", i, d.Headers)
		}
	}
	equal(t, "messages", next, n)
	if len(got)-n > mayRepeat {
		t.Fatalf("%d messages came again, want %d at most", len(got)-n, mayRepeat)
	}
	return len(got) - n
}
