package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/warren/warren/server"
)

type serveCmd struct {
	DataDir  string `env:"WARREN_DATA_DIR" default:"./warren-data" help:"Where messages and definitions are kept."`
	AMQPAddr string `name:"amqp-addr" env:"WARREN_AMQP_ADDR" default:":5672" help:"The address for AMQP clients."`
	HTTPAddr string `name:"http-addr" env:"WARREN_HTTP_ADDR" default:":15672" help:"The address for the management API and the UI."`
}

func (c *serveCmd) Run(ctx context.Context) error {
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	s, err := server.Start(server.Config{DataDir: c.DataDir, AMQPAddr: c.AMQPAddr, HTTPAddr: c.HTTPAddr, Logger: logger})
	if err != nil {
		return err
	}
	logger.Info("Server startup complete", "amqp", s.AMQPAddr(), "http", s.HTTPAddr(), "data", c.DataDir)
	select {
	case <-ctx.Done():
	case <-s.Failed():
	}
	return s.Close()
}
