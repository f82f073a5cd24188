package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/warren/warren/internal/field"
)

const (
	maxInput        = 512 << 20 // of a message body or a definitions file
	maxPasswordFile = 4 << 10
)

// read returns the content of a file, or of the standard input if path is "-".
func (c console) read(ctx context.Context, path string, limit int64) ([]byte, error) {
	return interruptible(ctx, func() ([]byte, error) {
		in, name := c.in, "the standard input"
		if path != "-" {
			f, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer f.Close()
			in, name = f, path
		}
		content, err := io.ReadAll(io.LimitReader(in, limit+1))
		if int64(len(content)) > limit {
			return nil, fmt.Errorf("%s is over the limit of %s", name, size(limit))
		}
		return content, err
	})
}

// interruptible lets a signal end the wait for work that nothing can cancel.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}

var errInterrupted = errors.New("interrupted")

// terminal returns the descriptor of the standard input, if a person types there.
func (c console) terminal() (fd int, ok bool) {
	f, ok := c.in.(*os.File)
	if !ok {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

// confirm fails unless the answer is yes.
func (c console) confirm(ctx context.Context, question string) error {
	fmt.Fprint(c.err, harmless(question), " [y/N] ")
	answer, err := interruptible(ctx, func() (string, error) {
		lines := bufio.NewScanner(c.in)
		lines.Scan()
		return strings.ToLower(strings.TrimSpace(lines.Text())), lines.Err()
	})
	if err == nil && answer != "y" && answer != "yes" {
		return errors.New("nothing was changed: answer yes, or give --yes")
	}
	return err
}

// passwordSource is where to look for a password: a file, a variable, then a prompt.
type passwordSource struct {
	file, fileFlag string
	variable       string
	prompts        []string // a second one guards against a slip
}

func (c console) password(ctx context.Context, from passwordSource) (string, error) {
	if from.file != "" {
		return c.passwordIn(ctx, from.file)
	}
	if password := os.Getenv(from.variable); password != "" {
		return password, nil
	}
	if _, ok := c.terminal(); !ok {
		return "", fmt.Errorf("there is no terminal to ask for a password: give %s FILE, or set %s", from.fileFlag, from.variable)
	}
	var answers []string
	for _, prompt := range from.prompts {
		answer, err := c.ask(ctx, prompt)
		if err != nil {
			return "", err
		}
		if answers = append(answers, answer); answer != answers[0] {
			return "", errors.New("the passwords differ: try again")
		}
	}
	return answers[0], nil
}

func (c console) passwordIn(ctx context.Context, path string) (string, error) {
	content, err := c.read(ctx, path, maxPasswordFile)
	if err != nil {
		return "", err
	}
	password := string(bytes.TrimRight(bytes.TrimPrefix(content, []byte("\uFEFF")), "\r\n"))
	if password == "" {
		return "", errors.New("no password was given: its file or the standard input is empty")
	}
	if !utf8.ValidString(password) || strings.ContainsAny(password, "\x00\r\n") {
		return "", errors.New("the password must come alone, as one line of UTF-8")
	}
	return password, nil
}

func (c console) ask(ctx context.Context, prompt string) (string, error) {
	fd, _ := c.terminal()
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(c.err, harmless(prompt), ": ")
	answer, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	fmt.Fprintln(c.err)
	return string(answer), errors.Join(err, term.Restore(fd, state)) // an interrupted read leaves the echo off
}

// pairs are NAME=VALUE flags, whose values are JSON, or else text.
type pairs map[string]string

func (p pairs) table() (table field.Table, err error) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if len(name) > field.MaxName {
			return nil, fmt.Errorf("the name of an argument or header has at most %d bytes", field.MaxName)
		}
		var value field.Value
		if json.Unmarshal([]byte(p[name]), &value) != nil {
			value = field.String(p[name])
		}
		table = table.Append(name, value)
	}
	return table, nil
}

// words splits lists at commas and spaces.
func words(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' })
}
