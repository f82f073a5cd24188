package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
)

// ctl is the command line of rabbitmqctl and rabbitmq-diagnostics.
type ctl struct {
	Ping                  ctlPing           `cmd:"" group:"Health" help:"Fail unless the node answers."`
	CheckRunning          ctlRunning        `cmd:"" group:"Health" name:"check_running" help:"Fail unless the broker is running."`
	AwaitStartup          ctlAwait          `cmd:"" group:"Health" name:"await_startup" help:"Wait until the broker is running."`
	CheckPortConnectivity ctlPorts          `cmd:"" group:"Health" name:"check_port_connectivity" help:"Fail unless every listener takes a connection."`
	CheckAlarms           ctlAlarms         `cmd:"" group:"Health" name:"check_local_alarms" aliases:"node_health_check" help:"Fail if this node has an alarm; also node_health_check."`
	CheckAllAlarms        ctlAllAlarms      `cmd:"" group:"Health" name:"check_alarms" help:"Fail if any node has an alarm."`
	CheckQuorumCritical   ctlQuorumCritical `cmd:"" group:"Health" name:"check_if_node_is_quorum_critical" help:"Fail if the cluster cannot spare this node."`
	ClusterStatus         ctlClusterStatus  `cmd:"" group:"Health" name:"cluster_status" help:"List the nodes, those that run, and their alarms."`
	Status                ctlStatus         `cmd:"" group:"Health" help:"Print warren status."`
	ListQueues            ctlQueues         `cmd:"" group:"Lists" name:"list_queues" help:"List the queues of a vhost."`
	ListExchanges         ctlExchanges      `cmd:"" group:"Lists" name:"list_exchanges" help:"List the exchanges of a vhost."`
	ListVHosts            ctlVHosts         `cmd:"" group:"Lists" name:"list_vhosts" help:"List the vhosts."`
	ListUsers             ctlUsers          `cmd:"" group:"Lists" name:"list_users" help:"List the users."`
	ListPermissions       ctlPermissions    `cmd:"" group:"Lists" name:"list_permissions" help:"List the permissions in a vhost."`
	ListPolicies          ctlPolicies       `cmd:"" group:"Lists" name:"list_policies" help:"List the policies of a vhost."`

	AddUser           ctlAddUser           `cmd:"" group:"Changes" name:"add_user" secret:"with -- before a password that starts with a dash" help:"Add a user."`
	ChangePassword    ctlChangePassword    `cmd:"" group:"Changes" name:"change_password" secret:"with -- before a password that starts with a dash" help:"Change a user's password."`
	SetUserTags       ctlSetUserTags       `cmd:"" group:"Changes" name:"set_user_tags" help:"Replace a user's tags."`
	DeleteUser        ctlDeleteUser        `cmd:"" group:"Changes" name:"delete_user" help:"Delete a user."`
	AddVHost          ctlAddVHost          `cmd:"" group:"Changes" name:"add_vhost" help:"Add a vhost."`
	DeleteVHost       ctlDeleteVHost       `cmd:"" group:"Changes" name:"delete_vhost" help:"Delete a vhost, with all that is in it."`
	SetPermissions    ctlSetPermissions    `cmd:"" group:"Changes" name:"set_permissions" help:"Set a user's permissions in a vhost."`
	ClearPermissions  ctlClearPermissions  `cmd:"" group:"Changes" name:"clear_permissions" help:"Take a user's permissions in a vhost away."`
	SetPolicy         ctlSetPolicy         `cmd:"" group:"Changes" name:"set_policy" help:"Set a policy."`
	ClearPolicy       ctlClearPolicy       `cmd:"" group:"Changes" name:"clear_policy" help:"Delete a policy."`
	PurgeQueue        ctlPurgeQueue        `cmd:"" group:"Changes" name:"purge_queue" help:"Delete a queue's ready messages."`
	ImportDefinitions ctlImportDefinitions `cmd:"" group:"Changes" name:"import_definitions" help:"Import a definitions file."`

	VHost        string  `short:"p" name:"vhost" default:"/" help:"The virtual host."`
	Quiet        bool    `short:"q" help:"Print no informational lines."`
	Silent       bool    `short:"s" help:"Print no informational lines and no table headers."`
	TableHeaders bool    `default:"true" negatable:"" help:"Print table headers."`
	Formatter    string  `default:"table" enum:"table,json" help:"One of ${enum}."`
	Timeout      seconds `short:"t" placeholder:"SECONDS" help:"How long to wait: 60, or 300 for await_startup."`
	Node         string  `short:"n" placeholder:"NAME@HOST" help:"Accepted for this host. Reach another with --url."`
	Longnames    bool    `short:"l" hidden:""`
	target
}

// seconds is a timeout as rabbitmqctl takes it.
type seconds time.Duration

func (s *seconds) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if string(text) == "infinity" || n == -1 {
		n = math.MaxInt32
	} else if err != nil || n < 1 {
		return fmt.Errorf("expected a number of seconds or infinity, not %q", text)
	}
	*s = seconds(time.Duration(n) * time.Second)
	return nil
}

func (s seconds) or(fallback time.Duration) time.Duration {
	if s == 0 {
		return fallback
	}
	return time.Duration(s)
}

// Validate refuses another host's node, whose changes would land on this one.
func (c *ctl) Validate() error {
	_, host, _ := strings.Cut(c.Node, "@")
	own, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	own, _, _ = strings.Cut(own, ".")
	if c.URL != "" || host == "" || host == "localhost" || strings.EqualFold(host, own) || strings.HasSuffix(c.Node, "@127.0.0.1") {
		return nil
	}
	return fmt.Errorf("the node %s is not on this host: reach it with --url or WARREN_URL", c.Node)
}

// ctlSession runs Warren's commands silently, and speaks for them as rabbitmqctl does.
type ctlSession struct {
	*session
	flags  *ctl
	stdout printer
}

func (c *ctl) ProvideSession(ctx context.Context, stdio console) (ctlSession, error) {
	s, err := c.open(ctx, printer{console: console{stdio.in, io.Discard, stdio.err}}, c.Timeout.or(time.Minute))
	if err == nil {
		s.chosenVHost = c.VHost
	}
	return ctlSession{s, c, printer{stdio, c.Formatter == "json"}}, err
}

// inform prints a line that -q and -s leave out.
func (s ctlSession) inform(format string, args ...any) {
	if !s.flags.Quiet && !s.flags.Silent {
		_ = s.stdout.say(format, args...) // no reason to skip the work that it announces
	}
}

// The exit codes of rabbitmqctl, which are those of sysexits.h.
const (
	exitUsage       = 64
	exitDataError   = 65
	exitNoUser      = 67
	exitUnavailable = 69
	exitSoftware    = 70
	exitTempFail    = 75
)

func ctlExitCode(err error) int {
	missing, isMissing := errors.AsType[*missingError](err)
	switch {
	case errors.Is(err, errUserExists):
		return exitSoftware
	case errors.Is(err, context.DeadlineExceeded):
		return exitTempFail
	case isMissing && missing.kind == "user":
		return exitNoUser
	case isMissing:
		return exitDataError
	}
	return exitUnavailable
}
