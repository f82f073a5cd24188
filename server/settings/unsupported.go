package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// restriction is a key of RabbitMQ's that narrows access in a way that Warren
// cannot. To start without it would let in someone whom the operator keeps out.
type restriction struct {
	keys     string   // as in the tag of that name
	harmless []string // values that ask for what Warren does anyway
	lack     string
}

var (
	off          = []string{"false"}
	restrictions = []restriction{
		{"auth_backends.*", []string{"internal", "rabbit_auth_backend_internal"}, "has its own users only; create them there"},
		{"anonymous_login_user anonymous_login_pass", []string{"guest"}, "signs ANONYMOUS in as guest only; to turn it off, leave it out of auth_mechanisms"},
		{"credential_validator.*", []string{"rabbit_credential_validator_accept_everything"}, "has no rules for passwords"},
		{"ssl_options.crl_check management.ssl.crl_check", off, "does not check revocation lists"},
		{"ssl_options.password management.ssl.password", nil, "reads no encrypted key; decrypt it with openssl pkey"},
		{"ssl_options.cert ssl_options.key.* ssl_options.psk_identity", nil, "takes certificates from ssl_options.certfile and ssl_options.keyfile"},
		{"management.listener.ssl", off, "configures HTTPS with the management.ssl keys"},
		{"management.oauth_enabled management.disable_basic_auth", off, "has no OAuth 2, and always takes passwords"},
		{"management.restrictions.operator_policy_changes.disabled", off, "lets every administrator change operator policies"},
		{"prometheus.authentication.enabled", off, "asks for a sign-in at /metrics on the management port only; scrape that"},
		{"prometheus.ssl.*", nil, "serves /metrics over TLS on the management port only; scrape that"},
		{"definitions.import_backend", []string{"local_filesystem", "local"}, "loads definitions from files only; use definitions.local.path"},
		{"definitions.https.url", nil, "loads definitions from files only; use definitions.local.path"},
	}
)

func (e entry) restriction() (restriction, bool) {
	for _, r := range restrictions {
		if slices.ContainsFunc(strings.Fields(r.keys), func(wanted string) bool { return matches(wanted, e.key) }) {
			return r, true
		}
	}
	return restriction{}, false
}

// guarded matches the keys, known or not, that say who can connect. One of them
// that no setting has taken is mistyped.
var guarded = regexp.MustCompile(`(?i)^(listeners?|loopback_users?|auth_backends?|auth_mechanisms?)(\.|$)|^anonymous_login|^((ssl|tls)([_.-]?opt\w*)?|management\.(ssl|tls)\w*)\.(verif|fail_)|^default_(user|pass)(name|word)?$`)

// checkHarmless returns an error unless an entry that no setting has taken can be passed over.
func (e entry) checkHarmless() error {
	r, restricts := e.restriction()
	switch {
	case restricts && !e.changesNothing():
		return fmt.Errorf("not supported, and not safe to ignore: Warren %s. Remove the key to start", r.lack)
	case !restricts && (guarded.MatchString(e.key) || e.key[0] >= 'A' && e.key[0] <= 'Z'):
		return errors.New("there is no such key; check its spelling, in lower case")
	}
	return nil
}

// changesNothing reports whether an entry asks for what Warren does anyway.
func (e entry) changesNothing() bool {
	r, _ := e.restriction()
	return slices.Contains(r.harmless, e.value) || e.key == "log.console" && e.value == "true" || e.key == "log.file" && e.value == "false"
}

var erlangRestriction = regexp.MustCompile(`(?m)^[^%\n]*\b(auth_backends|auth_mechanisms|loopback_users|tcp_listeners|ssl_options|ssl_config|listener|default_pass)\b`)

// checkErlangFiles looks at the files in Erlang's syntax that RabbitMQ would read too.
func checkErlangFiles(dir string) (warnings []string, err error) {
	for _, name := range []string{"advanced.config", "rabbitmq.config"} {
		path := filepath.Join(dir, name)
		text, err := readText(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if found := erlangRestriction.FindSubmatch(text); found != nil {
			return nil, fmt.Errorf("%s: %s: not safe to ignore, and Warren does not read Erlang terms. Move it to %s", path, found[1], mainFile)
		}
		warnings = append(warnings, path+" has no effect in Warren")
	}
	return warnings, nil
}

var nodeAddress = regexp.MustCompile(`(?m)^[ \t]*(export[ \t]+)?(RABBITMQ_)?NODE_IP_ADDRESS=["']?[^\s"']`)

// checkEnvFile looks at the shell script that can tie RabbitMQ to one address.
func checkEnvFile(dir string) error {
	path := filepath.Join(dir, "rabbitmq-env.conf")
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if nodeAddress.Match(text) {
		return fmt.Errorf("%s: NODE_IP_ADDRESS: not safe to ignore, and Warren does not read this file. Move it to listeners.tcp.default in %s", path, mainFile)
	}
	return err
}
