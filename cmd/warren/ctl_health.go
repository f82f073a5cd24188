package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/internal/wait"
	"github.com/warren/warren/server/api/model"
)

func (s ctlSession) running(ctx context.Context) error {
	return s.get(ctx, plain("health/checks/is-in-service"), nil)
}

// passed ends a health check.
func (s ctlSession) passed(text string) error {
	if s.stdout.asJSON {
		return writeJSON(s.stdout.out, map[string]string{"result": "ok"})
	}
	if s.flags.Silent {
		return nil
	}
	return s.stdout.say("%s", text)
}

type ctlPing struct{}

// Run passes on a node that has no leader, since a restart would not help that.
func (ctlPing) Run(ctx context.Context, s ctlSession) error {
	if err := s.running(ctx); err != nil && !client.IsLeaderless(err) {
		return err
	}
	return s.passed("Ping succeeded")
}

type ctlRunning struct{}

func (ctlRunning) Run(ctx context.Context, s ctlSession) error {
	if err := s.running(ctx); err != nil {
		return err
	}
	return s.passed("Warren is fully booted and running")
}

type ctlAwait struct{}

func (ctlAwait) Run(ctx context.Context, s ctlSession) error {
	limit := s.flags.Timeout.or(5 * time.Minute)
	for deadline := time.Now().Add(limit); ; wait.Sleep(ctx, 100*time.Millisecond) {
		if err := s.running(ctx); !mayBeStarting(err) {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
	}
}

func mayBeStarting(err error) bool {
	refusal, refused := errors.AsType[*client.Refusal](err)
	_, unreachable := errors.AsType[*client.Unreachable](err)
	return unreachable || refused && refusal.Status >= http.StatusInternalServerError
}

type ctlAlarms struct{}

func (ctlAlarms) Run(ctx context.Context, s ctlSession) error { return s.noAlarms(ctx, "local-alarms") }

type ctlAllAlarms struct{}

func (ctlAllAlarms) Run(ctx context.Context, s ctlSession) error { return s.noAlarms(ctx, "alarms") }

func (s ctlSession) noAlarms(ctx context.Context, check string) error {
	if err := s.get(ctx, plain("health/checks/"+check), nil); err != nil {
		return fmt.Errorf("the check for alarms failed: %w", err)
	}
	return s.passed("Warren reported no alarms")
}

type ctlPorts struct{}

func (ctlPorts) Run(ctx context.Context, s ctlSession) error {
	var overview model.Overview
	if err := s.get(ctx, plain("overview"), &overview); err != nil {
		return err
	}
	if len(overview.Listeners) == 0 {
		return fmt.Errorf("the broker shows %q no listeners: sign in as a user with the monitoring tag", s.config.User)
	}
	dialer := net.Dialer{Timeout: s.config.Timeout}
	var ports []int
	for _, listener := range overview.Listeners {
		host := listener.IPAddress
		if s.config.URL != nil {
			host = s.config.URL.Hostname()
		}
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(listener.Port)))
		if err != nil {
			return fmt.Errorf("the %s listener takes no connection: %w", listener.Protocol, err)
		}
		_ = conn.Close() // nothing was written
		ports = append(ports, listener.Port)
	}
	return s.passed(fmt.Sprint("Successfully connected to ports ", ports))
}

type ctlStatus struct{}

func (ctlStatus) Run(ctx context.Context, s ctlSession) error {
	s.printer = s.stdout
	return new(statusCmd).Run(ctx, s.session)
}
