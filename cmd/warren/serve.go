package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server"
	"github.com/warren/warren/server/settings"
)

type serveCmd struct {
	settings.Settings `embed:""`
}

func (*serveCmd) Help() string {
	return `Each flag is also a variable: --data-dir is WARREN_DATA_DIR. A flag wins over a variable, and that over the file of --config.

Examples:

	warren serve --data-dir /var/lib/warren --memory-limit 2GiB
	warren serve --config /etc/rabbitmq/rabbitmq.conf
	warren serve --amqps-addr :5671 --tls-cert cert.pem --tls-key key.pem`
}

func (c *serveCmd) Run(ctx context.Context, command *kong.Context) error {
	warnings, err := c.Resolve(command.Selected().Flags)
	if err != nil {
		return err
	}
	config, adminPassword, err := c.Server()
	if err != nil {
		return err
	}
	config.Logger = c.Logger(os.Stderr)
	for _, warning := range warnings {
		config.Logger.Warn(warning)
	}
	if adminPassword != "" { // not through the log, whose level could hide it
		config.OnSeeded = func() {
			fmt.Printf("Created the administrator %q with the password %s\n"+
				"It is shown only this once. To choose your own, start a new broker with RABBITMQ_DEFAULT_USER and RABBITMQ_DEFAULT_PASS.\n",
				settings.RandomAdmin, adminPassword)
		}
	}
	s, err := server.Start(config)
	if err != nil {
		return err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(s.Config().MemoryLimit)
	}
	logStartup(s)
	select {
	case <-ctx.Done():
		config.Logger.Info("stopping")
	case <-s.Failed():
	}
	return s.Close()
}

// logStartup writes the words that Testcontainers waits for.
func logStartup(s *server.Server) {
	config := s.Config()
	attrs := []slog.Attr{slog.String("version", version.Warren())}
	for _, protocol := range []server.Protocol{server.AMQP, server.AMQPS, server.Kafka, server.KafkaTLS, server.HTTP, server.HTTPS, server.Metrics} {
		if addr := s.Addr(protocol); addr != nil {
			attrs = append(attrs, slog.String(string(protocol), addr.String()))
		}
	}
	attrs = append(attrs, slog.String("data", config.DataDir), slog.String("memory_limit", humanize.IBytes(uint64(config.MemoryLimit))))
	config.Logger.LogAttrs(context.Background(), slog.LevelInfo, "Server startup complete", attrs...)
}
