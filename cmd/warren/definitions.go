package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

type definitionsCmd struct {
	Export definitionsExport `cmd:"" help:"Write the definitions of all vhosts, or of the one given with -p."`
	Import definitionsImport `cmd:"" help:"Add the definitions in a file, all or nothing."`
	inVHost
}

func (*definitionsCmd) Help() string {
	return `The files are RabbitMQ's. Those of all vhosts hold password hashes.

	warren definitions export definitions.json
	warren definitions import definitions.json
	warren definitions export -p shop | warren definitions import -p staging -`
}

type definitionsExport struct {
	File string `arg:"" default:"-" help:"A file, which only its owner can read, or - for the standard output."`
}

func (c *definitionsExport) Run(ctx context.Context, s *session) error {
	var definitions json.RawMessage
	if err := s.get(ctx, s.all("definitions"), &definitions); err != nil {
		return err
	}
	if c.File == "-" {
		return writeJSON(s.out, definitions)
	}
	if err := replaceFile(c.File, definitions); err != nil {
		return fmt.Errorf("cannot write %s: %w", c.File, err)
	}
	return s.say("Exported the definitions to %s.", c.File)
}

// replaceFile writes JSON for the owner alone, and keeps the old file if it fails.
func replaceFile(path string, value json.RawMessage) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a plain file: name one, or give - for the standard output")
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".incomplete-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(writeJSON(f, value), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

type definitionsImport struct {
	File string `arg:"" help:"A file, or - for the standard input."`
}

func (c *definitionsImport) Run(ctx context.Context, s *session) error {
	content, err := s.read(ctx, c.File, maxInput)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(content)) == 0 {
		return errors.New("there is nothing to import: the input is empty")
	}
	return s.change(ctx, http.MethodPost, s.all("definitions"), content, "Imported the definitions.")
}
