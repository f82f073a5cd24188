package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

// identity is a certificate with its key.
type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue makes an identity that can serve loopback, be a client, and issue others. With no issuer it is a root.
func issue(t *testing.T, name string, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	id := &identity{key: key, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"shop"}}, NotAfter: time.Now().Add(never),
		DNSNames: []string{"first.test", name + ".test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = id
	}
	der, err := x509.CreateCertificate(rand.Reader, id.cert, issuer.cert, key.Public(), issuer.key)
	must(t, err)
	id.cert, err = x509.ParseCertificate(der)
	must(t, err)
	return id
}

func (id *identity) certPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.cert.Raw})
}

func (id *identity) keyPEM(t *testing.T) []byte {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(id.key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// pki is a root, and the files of a broker that it vouches for.
type pki struct {
	t     *testing.T
	root  *identity
	files server.TLS
}

func newPKI(t *testing.T) *pki {
	t.Helper()
	dir := t.TempDir()
	p := &pki{t, issue(t, "root", nil), server.TLS{
		CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), CAFile: filepath.Join(dir, "ca.pem"),
	}}
	p.write(p.files.CAFile, p.root.certPEM())
	p.install(issue(t, "broker", p.root))
	return p
}

func (p *pki) write(path string, data []byte) { must(p.t, os.WriteFile(path, data, 0o600)) }

func (p *pki) install(id *identity) {
	p.write(p.files.CertFile, id.certPEM())
	p.write(p.files.KeyFile, id.keyPEM(p.t))
}

// start returns a broker whose URL is that of its TLS listener.
func (p *pki) start(options ...func(*server.Config)) *broker {
	p.t.Helper()
	b := embed(p.t, append(options, func(c *server.Config) {
		c.AMQPSAddr, c.HTTPSAddr, c.AMQPTLS, c.HTTPTLS = "127.0.0.1:0", "127.0.0.1:0", p.files, p.files
	})...)
	b.url = "amqps://guest:guest@" + b.embedded.Addr(server.AMQPS).String() + "/"
	return b
}

// client trusts the root, and shows the chain whoever the broker asks for.
func (p *pki) client(chain ...*identity) *tls.Config {
	roots, own := x509.NewCertPool(), &tls.Certificate{}
	roots.AddCert(p.root.cert)
	for _, id := range chain {
		own.Certificate, own.PrivateKey = append(own.Certificate, id.cert.Raw), chain[0].key
	}
	return &tls.Config{RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }}
}

func (b *broker) connectTLS(config amqp.Config) *client {
	b.t.Helper()
	conn, err := amqp.DialConfig(b.url, config)
	must(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	c := &client{broker: b, conn: conn}
	c.open()
	return c
}

func (b *broker) admitsTLS(config *tls.Config) bool {
	return b.dialError(amqp.Config{TLSClientConfig: config}) == nil
}

// servedNames returns the common names that AMQP and HTTP are served under.
func (p *pki) servedNames(b *broker) [2]string {
	p.t.Helper()
	state := b.connectTLS(amqp.Config{TLSClientConfig: p.client()}).conn.ConnectionState()
	web := http.Client{Transport: &http.Transport{TLSClientConfig: p.client(), DisableKeepAlives: true}}
	response, err := web.Get("https://" + b.embedded.Addr(server.HTTPS).String() + "/healthz")
	must(p.t, err)
	must(p.t, response.Body.Close())
	equal(p.t, "status", response.StatusCode, http.StatusOK)
	return [2]string{state.PeerCertificates[0].Subject.CommonName, response.TLS.PeerCertificates[0].Subject.CommonName}
}

func TestMessagesOverTLSBehindAProxy(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	b := p.start(behindProxy)
	b.addUser("app")
	config := proxiedFrom(elsewhere)
	config.TLSClientConfig = p.client()
	c, body := b.asApp().connectTLS(config), string(pattern(1<<20))
	queue := c.queue()
	c.put(queue, body)
	c.consume(queue, 0, nil).want(body)
	confinedUser.is(t, "guest from elsewhere", b.dialError(config))
}

func TestNewCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	b, renewed := p.start(), issue(t, "renewed", p.root)
	open := b.connectTLS(amqp.Config{TLSClientConfig: p.client()})
	for _, step := range []struct {
		what   string
		change func()
		want   string
	}{
		{"no certificate", func() { must(t, os.Remove(p.files.CertFile)) }, "broker"},
		{"half a certificate", func() { p.write(p.files.CertFile, renewed.certPEM()[:200]) }, "broker"},
		{"a certificate without its key", func() { p.write(p.files.CertFile, renewed.certPEM()) }, "broker"},
		{"half a chain", func() {
			p.write(p.files.CertFile, append(renewed.certPEM(), p.root.certPEM()[:200]...))
			p.write(p.files.KeyFile, renewed.keyPEM(t))
		}, "broker"},
		{"both", func() { p.install(renewed) }, "renewed"},
	} {
		step.change()
		equal(t, "served with "+step.what, p.servedNames(b), [2]string{step.want, step.want})
	}
	open.roundTrip()
}

func TestIntermediatesAreFoundInTheCAFile(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	middle := issue(t, "middle", p.root)
	p.install(issue(t, "leaf", middle))
	saved := strings.ReplaceAll(string(middle.certPEM())+string(p.root.certPEM()), "\n", "\r\n")
	p.write(p.files.CAFile, []byte("\uFEFF"+saved))
	equal(t, "served", p.servedNames(p.start()), [2]string{"leaf", "leaf"})
}

func TestClientCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	stranger, middle := issue(t, "root", nil), issue(t, "middle", p.root)
	known, foreign, deep := p.client(issue(t, "app", p.root)), p.client(issue(t, "app", stranger)), p.client(issue(t, "app", middle), middle)
	admitted := func(b *broker) [4]bool {
		return [4]bool{b.admitsTLS(known), b.admitsTLS(deep), b.admitsTLS(p.client()), b.admitsTLS(foreign)}
	}
	p.files.VerifyPeer = true
	strict := p.start()
	equal(t, "known, deep, none and foreign", admitted(strict), [4]bool{true, true, false, false})
	p.files.PeerOptional, p.files.Depth = true, new(uint8)
	equal(t, "the same, optional and at depth 0", admitted(p.start()), [4]bool{true, false, true, false})

	p.write(p.files.CAFile, stranger.certPEM())
	equal(t, "the same, with another authority", admitted(strict), [4]bool{false, false, false, true})
}

func TestTLSVersions(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	upTo := func(version uint16) *tls.Config {
		config := p.client()
		config.MinVersion, config.MaxVersion = tls.VersionTLS10, version
		return config
	}
	b := p.start()
	equal(t, "1.1 and 1.2 by default", [2]bool{b.admitsTLS(upTo(tls.VersionTLS11)), b.admitsTLS(upTo(tls.VersionTLS12))}, [2]bool{false, true})
	p.files.MinVersion = tls.VersionTLS13
	b = p.start()
	equal(t, "1.2 and 1.3", [2]bool{b.admitsTLS(upTo(tls.VersionTLS12)), b.admitsTLS(upTo(tls.VersionTLS13))}, [2]bool{false, true})
}

func externalAuth(config *tls.Config) amqp.Config {
	return amqp.Config{TLSClientConfig: config, SASL: []amqp.Authentication{&amqp.ExternalAuth{}}}
}

func TestExternalSignsInTheCertificatesUser(t *testing.T) {
	for user, from := range map[string]server.CertificateUser{
		"CN=app,O=shop": {},
		"app":           {From: server.CommonName},
		"app.test":      {From: server.DNSName, Index: 1},
		"127.0.0.1":     {From: server.IPAddress},
	} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			p := newPKI(t)
			p.files.VerifyPeer, p.files.PeerOptional = true, true
			b := p.start(func(c *server.Config) { c.Mechanisms, c.CertificateUser = []string{"EXTERNAL"}, from })
			app := externalAuth(p.client(issue(t, "app", p.root)))
			(&dialRefusal{amqp.AccessRefused, "'" + user + "', who does not exist"}).is(t, "before there is such a user", b.dialError(app))
			b.addUser(user)
			b.connectTLS(app).publish("amq.fanout", "", amqp.Publishing{UserId: user})
			equal(t, "without a certificate", b.dialError(externalAuth(p.client())), error(amqp.ErrSASL))
			equal(t, "with a password", b.dialError(amqp.Config{TLSClientConfig: app.TLSClientConfig}), error(amqp.ErrSASL))
		})
	}
}

func TestExternalIsOffUnlessConfigured(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	p.files.VerifyPeer = true
	b := p.start(func(c *server.Config) { c.CertificateUser.From = server.CommonName })
	equal(t, "sign-in", b.dialError(externalAuth(p.client(issue(t, "guest", p.root)))), error(amqp.ErrSASL))
}

func TestUnusableTLSFilesStopTheStart(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*pki){
		"--tls-key":          func(p *pki) { p.files.KeyFile = "" },
		"--tls-ca":           func(p *pki) { p.files.VerifyPeer, p.files.CAFile = true, "" },
		"missing.pem":        func(p *pki) { p.files.CertFile = "missing.pem" },
		"does not match":     func(p *pki) { p.write(p.files.KeyFile, p.root.keyPEM(t)) },
		"no PEM certificate": func(p *pki) { p.write(p.files.CAFile, p.root.cert.Raw) },
		"openssl pkey":       func(p *pki) { p.write(p.files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY"})) },
	} {
		p := newPKI(t)
		spoil(p)
		_, err := server.Start(server.Config{DataDir: t.TempDir(), AMQPAddr: server.None, HTTPAddr: server.None, AMQPSAddr: "127.0.0.1:0", AMQPTLS: p.files})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
