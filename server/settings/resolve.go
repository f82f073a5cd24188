package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Resolve fills in what the command line has left out, from variables and then
// from files. The flags are those that kong has made of s. It returns a warning
// for each key or certificate that has no effect.
func (s *Settings) Resolve(flags []*kong.Flag) (warnings []string, err error) {
	for _, flag := range flags {
		if err := fromVariable(flag); err != nil {
			return nil, err
		}
	}
	s.userIsChosen = s.DefaultUser != "" || s.DefaultPass != ""
	file, warnings, err := readConfig(s.Config)
	if err != nil {
		return nil, err
	}
	for _, flag := range flags {
		if entries := file.take(keysOf(flag)); entries != nil && !flag.Set {
			if err := fromEntries(flag, entries); err != nil {
				return nil, err
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(file)) {
		e := file[key]
		if err := cmp.Or(e.checkHarmless(), s.checkNotAlone(e)); err != nil {
			return nil, e.blame(err)
		}
		if !e.changesNothing() {
			warnings = append(warnings, fmt.Sprintf("%s: %s has no effect in Warren", e.path, key))
		}
	}
	return append(warnings, s.idleCertificates()...), nil
}

func variableOf(flag *kong.Flag) string {
	return "WARREN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func keysOf(flag *kong.Flag) []string {
	return strings.Fields(strings.ReplaceAll(flag.Tag.Get("keys"), "${section}", flag.Tag.Vars["section"]))
}

// fromVariable takes an empty variable for none, since Compose passes on an unset one so.
func fromVariable(flag *kong.Flag) error {
	for _, name := range []string{variableOf(flag), flag.Tag.Get("also")} {
		value, present := os.LookupEnv(name)
		if value = cmp.Or(value, flag.Tag.Get("empty")); present && value != "" && !flag.Set {
			if err := set(flag, value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// spread is a setting that a file spells otherwise than its flag, such as over
// several keys.
type spread interface {
	// gather returns the value as the flag has it. There is at least one entry.
	gather(entries []entry, tag *kong.Tag) string
}

func fromEntries(flag *kong.Flag, entries []entry) error {
	for i := range entries {
		if err := entries[i].expand(); err != nil {
			return entries[i].blame(err)
		}
	}
	blamed, value := entries[0], entries[0].value
	if setting, ok := reflect.TypeAssert[spread](flag.Target.Addr()); ok {
		value = setting.gather(entries, flag.Tag)
		for _, e := range entries[1:] {
			blamed.key += ", " + e.key
		}
	}
	if err := set(flag, value); err != nil {
		return blamed.blame(err)
	}
	return nil
}

func set(flag *kong.Flag, value string) error {
	scanner := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value})
	err := flag.Parse(scanner, flag.Target)
	// kong puts the flag's name first, which is not what the user wrote.
	return cmp.Or(errors.Unwrap(err), err)
}
