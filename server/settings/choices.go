package settings

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

// choose sets a value by one of its names, in any case.
func choose[T any](to *T, text []byte, names map[string]T) error {
	value, ok := names[strings.ToLower(string(text))]
	if !ok {
		return expected("one of "+strings.Join(slices.Sorted(maps.Keys(names)), ", "), text)
	}
	*to = value
	return nil
}

type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	return choose((*slog.Level)(l), text, map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "notice": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "critical": slog.LevelError, "none": math.MaxInt32,
	})
}

type logFormat int

const (
	textLog logFormat = iota
	jsonLog
)

func (f *logFormat) UnmarshalText(text []byte) error {
	return choose(f, text, map[string]logFormat{"text": textLog, "plaintext": textLog, "json": jsonLog})
}

type queueType vhost.QueueType

func (t *queueType) UnmarshalText(text []byte) error {
	return choose((*vhost.QueueType)(t), text, map[string]vhost.QueueType{"classic": vhost.Classic, "quorum": vhost.Quorum, "stream": vhost.Stream})
}

type hashing auth.Algorithm

func (h *hashing) UnmarshalText(text []byte) error {
	if *h = hashing(text); auth.Algorithm(text).Check() == nil {
		return nil
	}
	return choose((*auth.Algorithm)(h), text, map[string]auth.Algorithm{"pbkdf2": auth.PBKDF2, "sha256": auth.SHA256, "sha512": auth.SHA512, "md5": auth.MD5})
}

type verify int

const (
	verifyNone verify = iota
	verifyPeer
)

func (v *verify) UnmarshalText(text []byte) error {
	return choose(v, text, map[string]verify{"verify_none": verifyNone, "verify_peer": verifyPeer})
}

// loginFrom is DNSName for any alternative name, until sanType says which.
type loginFrom server.NamePart

func (f *loginFrom) UnmarshalText(text []byte) error {
	return choose((*server.NamePart)(f), text, map[string]server.NamePart{
		"distinguished_name": server.DistinguishedName, "common_name": server.CommonName,
		"subject_alternative_name": server.DNSName, "subject_alt_name": server.DNSName,
	})
}

type sanType server.NamePart

func (t *sanType) UnmarshalText(text []byte) error {
	return choose((*server.NamePart)(t), text, map[string]server.NamePart{
		"dns": server.DNSName, "email": server.EmailAddress, "ip": server.IPAddress, "uri": server.URI,
	})
}

type urlPath string

var plainPath = regexp.MustCompile(`^/?([\w~-][\w.~-]*/?)*$`)

func (p *urlPath) UnmarshalText(text []byte) error {
	if *p = urlPath(text); !plainPath.Match(text) {
		return expected("a path such as /warren, of letters, digits and -._~", text)
	}
	return nil
}

func items(list []byte) []string {
	all := strings.Split(string(list), ",")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}

func joinValues(entries []entry) string {
	values := make([]string, len(entries))
	for i, e := range entries {
		values[i] = e.value
	}
	return strings.Join(values, ",")
}

type mechanisms []string

func (*mechanisms) gather(entries []entry, _ *kong.Tag) string { return joinValues(entries) }

func (m *mechanisms) UnmarshalText(text []byte) error {
	*m = items([]byte(strings.ToUpper(string(text))))
	for _, name := range *m {
		if !slices.Contains([]string{"PLAIN", "AMQPLAIN", "ANONYMOUS", "EXTERNAL"}, name) {
			return expected("PLAIN, AMQPLAIN, ANONYMOUS or EXTERNAL", []byte(name))
		}
	}
	return nil
}

type tlsVersions struct{ min, max uint16 }

func (*tlsVersions) gather(entries []entry, _ *kong.Tag) string { return joinValues(entries) }

// UnmarshalText accepts the versions before 1.2, which are never offered.
func (v *tlsVersions) UnmarshalText(text []byte) error {
	names := map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	*v = tlsVersions{min: math.MaxUint16}
	for _, name := range items(text) {
		var version uint16
		if err := choose(&version, []byte(name), names); err != nil {
			return err
		}
		v.min, v.max = min(v.min, version), max(v.max, version)
	}
	if v.max < tls.VersionTLS12 {
		return expected("tlsv1.2 or tlsv1.3 among the versions", text)
	}
	return nil
}

// toggles are names that are on, or with =false off. None is the empty set.
type toggles map[string]bool

func (*toggles) gather(entries []entry, _ *kong.Tag) string {
	var pairs []string
	for _, e := range entries {
		_, name, named := strings.Cut(e.key, ".")
		if !named {
			return e.value
		}
		pairs = append(pairs, name+"="+e.value)
	}
	return strings.Join(pairs, ",")
}

func (t *toggles) UnmarshalText(text []byte) error {
	if *t = (toggles{}); string(text) == server.None {
		return nil
	}
	for _, item := range items(text) {
		name, value, valued := strings.Cut(item, "=")
		on, err := strconv.ParseBool(value)
		if name == "" || valued && err != nil {
			return expected("a name that is true or false, or none", []byte(item))
		}
		(*t)[name] = on || !valued
	}
	return nil
}

// over returns the toggles as changes to a default in which one name is on.
func (t toggles) over(name string) map[string]bool {
	if t != nil && len(t) == 0 {
		return map[string]bool{name: false}
	}
	return t
}

func (t toggles) on() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(name string) bool { return !t[name] })
}

// addresses are in the form that [server.Config] takes.
type addresses string

// gather reads a list, or a host and a port if the setting has a default port.
func (*addresses) gather(entries []entry, tag *kong.Tag) string {
	if entries[0].value == server.None {
		return server.None
	}
	host, port := "", tag.Get("port")
	if port == "" {
		return joinValues(entries)
	}
	for _, e := range slices.Backward(entries) {
		if e.name() == "ip" {
			host = e.value
		} else {
			port = e.value
		}
	}
	return host + ":" + port
}

// UnmarshalText also takes RabbitMQ's forms: a bare port, and IPv6 without brackets.
func (a *addresses) UnmarshalText(text []byte) error {
	if *a = addresses(text); *a == server.None {
		return nil
	}
	all := items(text)
	for i, addr := range all {
		colon := strings.LastIndexByte(addr, ':')
		host, port := addr[:max(colon, 0)], addr[colon+1:]
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return expected("PORT, HOST:PORT or none", []byte(addr))
		}
		all[i] = net.JoinHostPort(strings.Trim(host, "[]"), port)
	}
	*a = addresses(strings.Join(all, ","))
	return nil
}

// optionalAddresses are addresses that an empty value turns off.
type optionalAddresses addresses

func (a *optionalAddresses) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		text = []byte(server.None)
	}
	return (*addresses)(a).UnmarshalText(text)
}
