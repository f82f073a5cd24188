package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"
)

const (
	mainFile    = "rabbitmq.conf"
	maxFileSize = 1 << 20
)

// entry is one line of a file.
type entry struct{ path, key, value string }

func (e entry) blame(err error) error { return fmt.Errorf("%s: %s: %w", e.path, e.key, err) }

// name returns the last part of the key.
func (e entry) name() string { return e.key[strings.LastIndexByte(e.key, '.')+1:] }

var variable = regexp.MustCompile(`\$\(\w+\)`)

// expand replaces each $(NAME) with that variable, as RabbitMQ does.
func (e *entry) expand() (err error) {
	switch {
	case !utf8.ValidString(e.value):
		return errors.New("the value is not UTF-8; save the file as UTF-8")
	case strings.HasPrefix(e.value, "encrypted:"):
		return errors.New("encrypted values cannot be read; put the value in a variable, and write $(NAME) here")
	}
	e.value = variable.ReplaceAllStringFunc(e.value, func(use string) string {
		name := strings.Trim(use, "$()")
		value, ok := os.LookupEnv(name)
		if !ok {
			err = fmt.Errorf("the variable %s is not set", name)
		}
		return value
	})
	return err
}

// entries are the lines of all files by key, where the last of a key wins.
type entries map[string]entry

// take removes and returns the entries with these keys, in the order of the keys.
func (all entries) take(keys []string) (taken []entry) {
	present := slices.Sorted(maps.Keys(all))
	for _, wanted := range keys {
		for _, key := range present {
			if matches(wanted, key) {
				taken = append(taken, all[key])
				delete(all, key)
			}
		}
	}
	return taken
}

func matches(wanted, key string) bool {
	prefix, open := strings.CutSuffix(wanted, "*")
	return key == wanted || open && strings.HasPrefix(key, prefix)
}

// readConfig reads one file, or else RabbitMQ's whole directory if path is that
// or the rabbitmq.conf in it.
func readConfig(path string) (all entries, warnings []string, err error) {
	if all = (entries{}); path == "" {
		return all, nil, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("cannot read the configuration (%w): correct --config", err)
	case info.IsDir():
	case filepath.Base(path) == mainFile:
		path = filepath.Dir(path)
	default:
		return all, nil, cmp.Or(all.read(path), checkEnvFile(filepath.Dir(path)))
	}
	if err := cmp.Or(all.readDir(path), checkEnvFile(path)); err != nil {
		return nil, nil, err
	}
	if warnings, err = checkErlangFiles(path); isAbsent(path, mainFile) && isAbsent(path, "conf.d") {
		warnings = append(warnings, fmt.Sprintf("%s has neither %s nor conf.d, so no setting comes from it; --config also takes a file", path, mainFile))
	}
	return all, warnings, err
}

// isAbsent is false of a link that leads nowhere, whose settings are meant to be read.
func isAbsent(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return errors.Is(err, fs.ErrNotExist)
}

func (all entries) readDir(dir string) error {
	if err := all.read(filepath.Join(dir, mainFile)); err != nil && !isAbsent(dir, mainFile) {
		return err
	}
	files, err := os.ReadDir(filepath.Join(dir, "conf.d"))
	if err != nil && !isAbsent(dir, "conf.d") {
		return err
	}
	for _, file := range files {
		if name := file.Name(); filepath.Ext(name) == ".conf" && name[0] != '.' {
			if err := all.read(filepath.Join(dir, "conf.d", name)); err != nil {
				return err
			}
		}
	}
	return nil
}

var validKey = regexp.MustCompile(`^[^\s\pC\pZ]+$`)

var firstWord = regexp.MustCompile(`^\pZ*[^\s\pZ:]*\pZ?`)

// keyOf returns the start of a malformed line, since the rest may be a password.
func keyOf(line string) string { return strings.Trim(firstWord.FindString(line), " ") }

// withoutValue words an error of the parser's, which quotes whole lines.
func withoutValue(err error) string {
	if missing, ok := errors.AsType[ini.ErrDelimiterNotFound](err); ok {
		return "no = after " + keyOf(missing.Line)
	}
	cause, _, _ := strings.Cut(err.Error(), ":")
	cause, _, _ = strings.Cut(cause, " from ")
	return cause
}

// foreignQuote finds a value that opens with what the parser takes for a quote, and
// RabbitMQ does not. The parser would drop part of it, or read on into later lines.
var foreignQuote = regexp.MustCompile("(?m)^ *([^#;=\\s]+) *= *(?:`|\"\"\")")

func (all entries) read(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	// The parser sees a comment after a space, but not after a tab.
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	if found := foreignQuote.FindSubmatch(text); found != nil {
		return fmt.Errorf("%s: %q: the value starts with a backtick or three quotes; put it in single quotes", path, found[1])
	}
	file, err := ini.LoadSources(ini.LoadOptions{KeyValueDelimiters: "=", SpaceBeforeInlineComment: true, IgnoreContinuation: true}, text)
	if err != nil {
		return fmt.Errorf("%s: %q; write each line as key = value", path, withoutValue(err))
	}
	if sections := file.SectionStrings(); len(sections) > 1 {
		return fmt.Errorf("%s: the section %q has no place in this syntax; write each line as key = value", path, sections[1])
	}
	for _, key := range file.Section("").Keys() {
		if !validKey.MatchString(key.Name()) {
			return fmt.Errorf("%s: %+q is not a key; write each line as key = value, in UTF-8", path, keyOf(key.Name()))
		}
		name := strings.ReplaceAll(key.Name(), `\.`, ".") // as in the name of a user
		all[name] = entry{path, name, key.Value()}
	}
	return nil
}

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a configuration file", path)
	case bytes.Count(text, []byte("\r")) > bytes.Count(text, []byte("\r\n"))+1: // a comment would swallow the lines after it
		return nil, fmt.Errorf("%s has lines that end in CR alone; save it with LF or CRLF", path)
	}
	return text, err
}
