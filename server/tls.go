package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// TLS configures the secure listeners of one protocol. The files are PEM, and a
// change to them holds from the next connection.
type TLS struct {
	CertFile, KeyFile string
	// CAFile holds the authorities that vouch for clients, and may hold those
	// between CertFile and its root.
	CAFile string
	// VerifyPeer asks clients for a certificate. They must have one, unless
	// PeerOptional is set.
	VerifyPeer, PeerOptional bool
	// Depth is the most intermediates in a client's chain; nil for no limit.
	Depth                  *uint8
	MinVersion, MaxVersion uint16 // default TLS 1.2 and 1.3
}

// keyring is the latest state of a TLS configuration's files that made sense.
type keyring struct {
	TLS
	log *slog.Logger

	mu      sync.Mutex // guards the fields below, and is held while the files are read
	seen    [][]byte   // the files as last read, usable or not
	current *tls.Config
}

// newKeyring reads the files. The flags that configure them start with flags.
func newKeyring(config TLS, flags string, log *slog.Logger) (*keyring, error) {
	switch {
	case config.CertFile == "" || config.KeyFile == "":
		return nil, fmt.Errorf("a TLS listener needs a certificate and its key: set %s-cert and %[1]s-key", flags)
	case config.VerifyPeer && config.CAFile == "":
		return nil, fmt.Errorf("verifying clients needs the authority that signs them: set %s-ca", flags)
	}
	k := &keyring{TLS: config, log: log}
	if _, err := k.reload(); err != nil {
		return nil, fmt.Errorf("%w: check %s-cert, %[2]s-key and %[2]s-ca", err, flags)
	}
	return k, nil
}

func (k *keyring) serverConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return k.latest(), nil }}
}

// latest reads the files each time, which costs far less than a handshake.
func (k *keyring) latest() *tls.Config {
	k.mu.Lock()
	defer k.mu.Unlock()
	if changed, err := k.reload(); changed && err != nil {
		k.log.Warn("the TLS files have changed and cannot be used; the earlier ones stay in use", "error", err)
	} else if changed {
		k.log.Info("the TLS files have been reloaded", "certificate", k.CertFile, "expires", k.current.Certificates[0].Leaf.NotAfter)
	}
	return k.current
}

func (k *keyring) reload() (changed bool, err error) {
	cert, certErr := readPEM(k.CertFile)
	key, keyErr := readPEM(k.KeyFile)
	authorities, caErr := readPEM(k.CAFile)
	files := [][]byte{cert, key, authorities}
	if slices.EqualFunc(files, k.seen, bytes.Equal) {
		return false, nil
	}
	k.seen = files
	if err := cmp.Or(certErr, keyErr, caErr); err != nil {
		return true, err
	}
	config, err := k.parse(cert, key, authorities)
	if err == nil {
		k.current = config
	}
	return true, err
}

func readPEM(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	switch {
	case err != nil:
		return nil, err
	case bytes.Count(data, []byte("-----BEGIN")) != bytes.Count(data, []byte("-----END")): // parsers pass over such a block
		return data, fmt.Errorf("%s is cut short", path)
	case bytes.Contains(data, []byte("ENCRYPTED PRIVATE KEY")), bytes.Contains(data, []byte("4,ENCRYPTED")):
		return data, fmt.Errorf("%s is encrypted; decrypt it with openssl pkey", path)
	}
	return data, nil
}

func (k *keyring) parse(certPEM, keyPEM, authoritiesPEM []byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s with %s: %w", k.CertFile, k.KeyFile, err)
	}
	authorities := parseCertificates(authoritiesPEM)
	if k.CAFile != "" && authorities == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", k.CAFile)
	}
	if len(pair.Certificate) == 1 {
		pair.Certificate = append(pair.Certificate, intermediates(pair.Leaf, authorities)...)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: max(k.MinVersion, tls.VersionTLS12), MaxVersion: k.MaxVersion}
	if !k.VerifyPeer {
		return config, nil
	}
	config.ClientAuth, config.ClientCAs, config.VerifyConnection = tls.RequireAndVerifyClientCert, x509.NewCertPool(), k.checkDepth
	if k.PeerOptional {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	for _, authority := range authorities {
		config.ClientCAs.AddCert(authority)
	}
	return config, nil
}

func parseCertificates(data []byte) (certs []*x509.Certificate) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs
}

// intermediates returns the authorities between a certificate and its root.
// RabbitMQ finds them in the CA file, so that is where people keep them.
func intermediates(cert *x509.Certificate, authorities []*x509.Certificate) (chain [][]byte) {
	for range authorities {
		i := slices.IndexFunc(authorities, func(a *x509.Certificate) bool {
			return bytes.Equal(a.RawSubject, cert.RawIssuer) && !bytes.Equal(a.RawSubject, a.RawIssuer) && cert.CheckSignatureFrom(a) == nil
		})
		if i < 0 {
			break
		}
		cert = authorities[i]
		chain = append(chain, cert.Raw)
	}
	return chain
}

func (k *keyring) checkDepth(state tls.ConnectionState) error {
	const leafAndRoot = 2
	short := func(chain []*x509.Certificate) bool { return len(chain)-leafAndRoot <= int(*k.Depth) }
	if k.Depth == nil || state.VerifiedChains == nil || slices.ContainsFunc(state.VerifiedChains, short) {
		return nil
	}
	return errors.New("the client's certificate has more intermediates than the configured depth")
}
