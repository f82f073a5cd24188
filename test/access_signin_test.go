package test

import (
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

func TestHashesMadeElsewhereSignIn(t *testing.T) {
	// Of "pässword", by RabbitMQ 4.2.5's rabbit_password:hash, and the last by Python's hashlib.
	for algorithm, encoded := range map[auth.Algorithm]string{
		auth.SHA256: "8syGpredJWQAGTuIQUxIE62obVafQG/Xu6SZLIE959McwFvR",
		auth.SHA512: "g5RrFgjAuF4Xx2NcslW0ueIZLCV/kr1S36pjtpzM84lyjiAUBF/F3lD7j/n6pxkbapRrYpEzz2qrMGwQAHWSVlN1frs=",
		auth.MD5:    "E1FqJ96DKCKIyClAK5+HRrYtoIo=",
		auth.PBKDF2: "MDEyMzQ1Njc4OWFiY2RlZp66KfDog+/4OksTxaUvQwlPUKym270MlvbIXPsVhbGc",
	} {
		t.Run(string(algorithm), func(t *testing.T) {
			admin := setupAccess(t, func(c *server.Config) { c.HandshakeTimeout = patience })
			hash, err := base64.StdEncoding.DecodeString(encoded)
			must(t, err)
			admin.define(vhost.Definitions{Users: []auth.User{{Name: "app", Password: auth.PasswordHash{Algorithm: algorithm, Bytes: hash}}}})
			admin.as("app", "pässword").wantDial("the right password", nil)
			admin.as("app", "password").wantDial("a wrong password", wrongCredentials)
		})
	}
}

func TestUserWithoutAPasswordCannotSignIn(t *testing.T) {
	admin := setupAccess(t)
	admin.define(vhost.Definitions{Users: []auth.User{{Name: "app"}}})
	for _, password := range []string{"", "secret"} {
		wrongCredentials.is(t, "sign-in", admin.dialError(amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "app", Password: password}}}))
	}
}

// elsewhere is an address for documentation, which appears only inside PROXY headers.
const elsewhere = "192.0.2.7"

// proxiedFrom connects as a proxy does for a client at that address.
func proxiedFrom(source string) amqp.Config {
	return amqp.Config{Dial: func(network, addr string) (net.Conn, error) {
		conn, err := amqp.DefaultDial(patience)(network, addr)
		if err == nil {
			_, err = fmt.Fprintf(conn, "PROXY TCP4 %s 192.0.2.1 40000 5672\r\n", source)
		}
		return conn, err
	}}
}

// embed starts Warren without connecting to it.
func embed(t *testing.T, options ...func(*server.Config)) *broker {
	t.Helper()
	warrenOnly(t, "configures the broker")
	return deploy(t, options...)
}

func behindProxy(c *server.Config) { c.ProxyProtocol = true }

func TestGuestSignsInFromLoopbackOnly(t *testing.T) {
	t.Parallel()
	b := embed(t, behindProxy)
	b.addUser("app")
	must(t, b.dialError(proxiedFrom("127.0.0.1")))
	must(t, b.asApp().dialError(proxiedFrom(elsewhere)))
	confinedUser.is(t, "guest from elsewhere", b.dialError(proxiedFrom(elsewhere)))

	b.embedded.Restart()
	confinedUser.is(t, "guest after a restart", b.dialError(proxiedFrom(elsewhere)))
}

func TestLoopbackUsersAreConfigurable(t *testing.T) {
	t.Parallel()
	b := embed(t, behindProxy, func(c *server.Config) { c.LoopbackUsers = map[string]bool{"guest": false, "app": true} })
	b.addUser("app")
	must(t, b.dialError(proxiedFrom(elsewhere)))
	must(t, b.asApp().dialError(proxiedFrom("127.0.0.1")))
	confinedUser.is(t, "app from elsewhere", b.asApp().dialError(proxiedFrom(elsewhere)))
}

func TestProxyHeaderIsRequiredWhenOnAndRefusedWhenOff(t *testing.T) {
	t.Parallel()
	if embed(t, behindProxy).dialError(amqp.Config{}) == nil {
		t.Error("connected without a header")
	}
	if embed(t).dialError(proxiedFrom("127.0.0.1")) == nil {
		t.Error("connected with a header that nobody asked for")
	}
}

func TestWrongPasswordsDoNotKeepOutAKnownOne(t *testing.T) {
	const flood = 40
	admin := setupAccess(t, func(c *server.Config) { c.HandshakeTimeout = patience })
	admin.define(vhost.Definitions{Users: []auth.User{{Name: "app", Password: auth.HashPassword(auth.PBKDF2, "secret")}}})
	admin.asApp().wantDial("the first sign-in", nil)

	refusals := make(chan error, flood)
	for i := range flood {
		wrong := admin.as("app", fmt.Sprint("wrong", i))
		go func() { refusals <- wrong.dialError(amqp.Config{}) }()
	}
	outcomes := []error{receive(t, "the first refusal", refusals)}
	app := admin.asApp().connect()
	queue := app.queue()
	app.put(queue, "m")
	app.wantQueue(queue, "m")

	must(t, admin.embedded.Close())
	for range flood - 1 {
		outcomes = append(outcomes, receive(t, "a refusal", refusals))
	}
	equal(t, "a wrong password got in", slices.Contains(outcomes, nil), false)
	unhashed := func(err error) bool { return !strings.Contains(err.Error(), wrongCredentials.words) }
	equal(t, "the right password and the shutdown overtook wrong ones", slices.ContainsFunc(outcomes, unhashed), true)
}

func TestMechanismThatIsNotOfferedIsRefused(t *testing.T) {
	t.Parallel()
	r := embed(t, func(c *server.Config) { c.Mechanisms = []string{"PLAIN"} }).dialRaw()
	r.authenticate("ANONYMOUS", nil)
	r.wantHangUp()
}
