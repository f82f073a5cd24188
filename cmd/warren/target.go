package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server"
)

// target are the flags that say which broker is meant.
type target struct {
	DataDir      string `group:"Broker" env:"WARREN_DATA_DIR" default:"./warren-data" placeholder:"DIR" help:"Data directory of a broker on this host, which needs no password."`
	URL          string `group:"Broker" env:"WARREN_URL" placeholder:"URL" help:"Use the HTTP API instead, such as https://mq.example.com:15671."`
	SignInAs     string `group:"Broker" env:"WARREN_USER" name:"user" placeholder:"NAME" help:"Who signs in at the URL."`
	PasswordFile string `group:"Broker" env:"WARREN_PASSWORD_FILE" placeholder:"FILE" help:"That user's password; without it, WARREN_PASSWORD or a prompt."`
	CA           string `group:"Broker" env:"WARREN_CA" name:"ca" placeholder:"FILE" help:"PEM certificates to trust for https."`
}

// signInHints say where a command takes a user's name and password from.
type signInHints struct{ user, fileFlag, variable string }

func (t *target) config(ctx context.Context, stdio console) (client.Config, error) {
	return t.configBy(ctx, stdio, signInHints{"give --user NAME, or set WARREN_USER", "--password-file", "WARREN_PASSWORD"})
}

func (t *target) configBy(ctx context.Context, stdio console, hints signInHints) (config client.Config, err error) {
	if t.URL == "" {
		return client.Config{Socket: filepath.Join(t.DataDir, server.AdminSocket)}, nil
	}
	u, err := url.Parse(t.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The URL is left out, since it may hold a password.
		return config, errors.New("the URL must be that of the management API, such as http://localhost:15672")
	}
	if config.URL, config.User = u, cmp.Or(t.SignInAs, u.User.Username()); config.User == "" {
		return config, errors.New("a URL needs someone to sign in: " + hints.user)
	}
	if config.Roots, err = readRoots(t.CA); err != nil {
		return config, err
	}
	if password, given := u.User.Password(); given && t.PasswordFile == "" && config.User == u.User.Username() {
		config.Password = password
		return config, nil
	}
	prompt := "Password of " + config.User + " at " + u.Host
	config.Password, err = stdio.password(ctx, passwordSource{t.PasswordFile, hints.fileFlag, hints.variable, []string{prompt}})
	return config, err
}

func (t *target) open(ctx context.Context, p printer, timeout time.Duration) (*session, error) {
	config, err := t.config(ctx, p.console)
	if err != nil {
		return nil, err
	}
	config.Timeout = timeout
	return &session{printer: p, config: config, api: client.New(config)}, nil
}

// remote, embedded in a command, gives it and its subcommands a [session].
type remote struct {
	target
	Timeout time.Duration `group:"Broker" default:"1m" help:"How long to wait for a reply; 0 for no limit."`
	format
}

func (r *remote) ProvideSession(ctx context.Context, stdio console) (*session, error) {
	return r.open(ctx, r.printer(stdio), r.Timeout)
}

// inVHost is [remote] for what lives in a vhost.
type inVHost struct {
	VHost string `short:"p" name:"vhost" env:"WARREN_VHOST" placeholder:"NAME" help:"The virtual host. Without it, lists cover all, and the rest means /."`
	remote
}

func (v *inVHost) ProvideSession(ctx context.Context, stdio console) (*session, error) {
	s, err := v.remote.ProvideSession(ctx, stdio)
	if err == nil {
		s.chosenVHost = v.VHost
	}
	return s, err
}

// readRoots returns the authorities in a file, or without one nil, for the system's.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}
