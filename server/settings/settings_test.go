package settings

import (
	"bytes"
	"crypto/tls"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

type outcome struct {
	server.Config
	settings      *Settings
	warnings      []string
	adminPassword string
	err           error
}

func resolve(args ...string) (o outcome) {
	o.settings = new(Settings)
	command, err := kong.Must(o.settings).Parse(args)
	if o.err = err; o.err == nil {
		o.warnings, o.err = o.settings.Resolve(command.Flags())
	}
	if o.err == nil {
		o.Config, o.adminPassword, o.err = o.settings.Server()
	}
	return o
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func resolveFile(t *testing.T, text string, args ...string) outcome {
	t.Helper()
	return resolve(append(args, "--config", save(t, filepath.Join(t.TempDir(), "warren.conf"), text))...)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

const everything = `listeners.tcp.default = 5673
listeners.tcp.six = ::1:5674
listeners.ssl.1 = 10.0.0.1:5671
management.tcp.ip = 127.0.0.1
management.ssl.port = 443
management.ssl.certfile = /tls/web.pem
management.ssl.keyfile = /tls/web.key
management.path_prefix = /mq
prometheus.tcp.port = 9419
proxy_protocol = true
ssl_options.cacertfile = /tls/ca.pem
ssl_options.certfile = /tls/cert.pem
ssl_options.keyfile = /tls/key.pem
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_options.depth = 2
ssl_options.versions.1 = tlsv1.3
ssl_options.versions.2 = tlsv1.2
auth_mechanisms.1 = EXTERNAL
auth_mechanisms.2 = PLAIN
ssl_cert_login_from = subject_alternative_name
ssl_cert_login_san_type = email
ssl_cert_login_san_index = 1
heartbeat = 30
channel_max = 0
max_message_size = 134217728
handshake_timeout = 20000
consumer_timeout = 3600000
vm_memory_high_watermark.relative = 0.4
vm_memory_high_watermark.absolute = 1.5GiB
disk_free_limit.absolute = 2GB
default_queue_type = quorum
password_hashing_module = rabbit_password_hashing_sha512
loopback_users.guest = false
loopback_users.ops = true
default_user = zoë
default_pass = a#b;c=d
default_vhost = café
default_user_tags.administrator = false
default_user_tags.monitoring = true
default_permissions.configure = ^zoë-
load_definitions = /etc/definitions.json
cluster_name = the shop
`

var everythingMeans = server.Config{
	AMQPAddr: ":5673,[::1]:5674", AMQPSAddr: "10.0.0.1:5671", HTTPAddr: "127.0.0.1:15672", HTTPSAddr: ":443", MetricsAddr: ":9419",
	KafkaAddr: server.DefaultKafkaAddr, PathPrefix: "/mq", ProxyProtocol: true, HTTPTLS: server.TLS{CertFile: "/tls/web.pem", KeyFile: "/tls/web.key"},
	AMQPTLS: server.TLS{
		CertFile: "/tls/cert.pem", KeyFile: "/tls/key.pem", CAFile: "/tls/ca.pem", VerifyPeer: true, PeerOptional: true,
		Depth: new(uint8(2)), MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS13,
	},
	Mechanisms: []string{"EXTERNAL", "PLAIN"}, CertificateUser: server.CertificateUser{From: server.EmailAddress, Index: 1},
	Heartbeat: 30 * time.Second, ChannelMax: 65535, MaxMessageSize: 128 << 20, HandshakeTimeout: 20 * time.Second, ConsumerTimeout: time.Hour,
	MemoryLimit: 3 << 29, DiskFreeLimit: 2e9, DefaultQueueType: vhost.Quorum, PasswordHashing: auth.SHA512,
	LoopbackUsers: map[string]bool{"guest": false, "ops": true}, FirstVHost: "café",
	FirstUsers:  []server.FirstUser{{Name: "zoë", Password: "a#b;c=d", Tags: []string{"monitoring"}, Configure: "^zoë-", Write: ".*", Read: ".*"}},
	Definitions: "/etc/definitions.json", ClusterName: "the shop",
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everything)
	equal(t, "encoding", err, nil)
	for name, text := range map[string]string{
		"clean":            everything,
		"from Windows":     "\uFEFF" + strings.ReplaceAll(everything, "\n", "\r\n"),
		"UTF-16":           utf16,
		"no last line end": strings.TrimSpace(everything),
		"no spaces":        strings.ReplaceAll(everything, " = ", "="),
		"stray spaces":     strings.NewReplacer(" = ", "\t =  ", "\n", " \t\n\n  ").Replace(everything),
		"double quotes":    strings.NewReplacer(" = ", ` = "`, "\n", "\"\n").Replace(everything),
		"single quotes":    strings.NewReplacer(" = ", " = '", "\n", "' # quoted\n").Replace(everything),
		"comments":         strings.ReplaceAll(everything, "\n", "\t# why\n## caf\xe9 = 1\n"),
		"a key twice":      "heartbeat = 5\n" + everything,
	} {
		got := resolveFile(t, text)
		equal(t, name+": error", got.err, nil)
		equal(t, name+": warnings", got.warnings, nil)
		equal(t, name, got.Config, everythingMeans)
	}
}

func TestOtherSpellings(t *testing.T) {
	t.Setenv("PASSWORD", "from a variable")
	for text, change := range map[string]func(*server.Config){
		"": func(*server.Config) {},
		"listeners.tcp = none\nlisteners.tcp.1 = 5672": func(c *server.Config) { c.AMQPAddr = server.None },
		"listeners.tcp.1 = :::5672":                    func(c *server.Config) { c.AMQPAddr = "[::]:5672" },
		"management.listener.port = 8080":              func(c *server.Config) { c.HTTPAddr = ":8080" },
		"management.ssl.ip = ::1":                      func(c *server.Config) { c.HTTPSAddr, c.HTTPAddr = "[::1]:15671", server.None },
		"prometheus.tcp.listener = none":               func(c *server.Config) { c.MetricsAddr = server.None },
		"loopback_users = none":                        func(c *server.Config) { c.LoopbackUsers = map[string]bool{"guest": false} },
		"heartbeat = 0\nconsumer_timeout = none":       func(c *server.Config) { c.Heartbeat, c.ConsumerTimeout = server.Never, server.Never },
		"vm_memory_high_watermark.relative = 0.5":      func(c *server.Config) { c.MemoryLimit = server.TotalMemory() / 2 },
		"disk_free_limit.relative = 2.0":               func(c *server.Config) { c.DiskFreeLimit = 2 * server.TotalMemory() },
		"management.load_definitions = d.json":         func(c *server.Config) { c.Definitions = "d.json" },
		"default_pass = $(PASSWORD)":                   func(c *server.Config) { c.FirstUsers[0].Password = "from a variable" },
		"auth_backends.1 = internal":                   func(*server.Config) {},

		"definitions.import_backend = local_filesystem\ndefinitions.local.path = d": func(c *server.Config) { c.Definitions = "d" },
	} {
		want := server.Config{KafkaAddr: server.DefaultKafkaAddr, FirstUsers: []server.FirstUser{server.Guest()}}
		change(&want)
		got := resolveFile(t, text)
		equal(t, text+": error", got.err, nil)
		equal(t, text+": warnings", got.warnings, nil)
		equal(t, text, got.Config, want)
	}
}

func TestFlagThenVariableThenFile(t *testing.T) {
	const file = "heartbeat = 1\nproxy_protocol = true\n"
	t.Setenv("WARREN_HEARTBEAT", "")
	equal(t, "file", resolveFile(t, file).Heartbeat, time.Second)
	t.Setenv("WARREN_HEARTBEAT", "2")
	t.Setenv("WARREN_PROXY_PROTOCOL", "false")
	equal(t, "variable", resolveFile(t, file).Heartbeat, 2*time.Second)
	equal(t, "a false variable", resolveFile(t, file).ProxyProtocol, false)
	got := resolveFile(t, file, "--heartbeat", "1m")
	equal(t, "flag", got.Heartbeat, time.Minute)
	equal(t, "warnings", got.warnings, nil)
}

func TestKafkaIsTurnedOffByNoneOrNothing(t *testing.T) {
	equal(t, "a port", resolve("--kafka-addr", "9093").KafkaAddr, ":9093")
	for _, args := range [][]string{{"--kafka-addr", "none"}, {"--kafka-addr", ""}, {"--kafka-addr="}} {
		equal(t, strings.Join(args, " "), resolve(args...).KafkaAddr, server.None)
	}
	t.Setenv("WARREN_KAFKA_ADDR", "")
	equal(t, "an empty variable", resolve().KafkaAddr, server.None)
}

func TestConfDirectory(t *testing.T) {
	dir := t.TempDir()
	equal(t, "an empty directory", resolve("--config", dir).err, nil)
	main := save(t, filepath.Join(dir, "rabbitmq.conf"), "heartbeat = 1\nchannel_max = 1\nhipe_compile = true")
	save(t, filepath.Join(dir, "conf.d", "10-first.conf"), "heartbeat = 2")
	last := save(t, filepath.Join(dir, "conf.d", "20-last.conf"), "heartbeat = 3\nhipe_compile = false")
	save(t, filepath.Join(dir, "conf.d", "30-old.conf.bak"), "heartbeat = 4")
	for _, path := range []string{dir, main} {
		got := resolve("--config", path)
		equal(t, "heartbeat", got.Heartbeat, 3*time.Second)
		equal(t, "channel_max", got.ChannelMax, 1)
		equal(t, "warnings", got.warnings, []string{last + ": hipe_compile has no effect in Warren"})
	}
	save(t, filepath.Join(dir, "advanced.config"), "%% {auth_backends, []}\n[].")
	equal(t, "warnings with advanced.config", len(resolve("--config", dir).warnings), 2)
	save(t, filepath.Join(dir, "advanced.config"), "[{rabbit, [{auth_backends, [rabbit_auth_backend_ldap]}]}].")
	wantError(t, resolve("--config", dir).err, "advanced.config", "auth_backends")
	wantError(t, resolve("--config", main+".missing").err, "--config")
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, word)
		}
	}
}

func TestBadLineNamesItsKeyAndTheFix(t *testing.T) {
	for line, fix := range map[string]string{
		"auth_backends.1 = ldap":                   "not safe to ignore",
		"auth_backends.1.authz = http":             "not safe to ignore",
		"credential_validator.min_length = 30":     "not safe to ignore",
		"ssl_options.crl_check = true":             "revocation",
		"ssl_options.password = x":                 "openssl pkey",
		"management.listener.ssl = true":           "management.ssl",
		"management.disable_basic_auth = true":     "not safe to ignore",
		"prometheus.authentication.enabled = true": "management port",
		"listener.tcp.default = 127.0.0.1:5672":    "spelling",
		"SSL_OPTIONS.VERIFY = verify_peer":         "lower case",
		"default_password = x":                     "spelling",
		"auth_mechanisms.1 = RABBIT-CR-DEMO":       "PLAIN",
		"ssl_options.verify = true":                "verify_peer",
		"ssl_options.versions.1 = tlsv1.1":         "tlsv1.2",
		"listeners.tcp.1 = localhost":              "HOST:PORT",
		"management.tcp.port = 99999":              "PORT",
		"management.path_prefix = /{x}":            "/warren",
		"max_message_size = 1GB":                   "512MiB",
		"max_message_size = 16.000":                "512MiB",
		"disk_free_limit.absolute = 1,5GB":         "1.5GB",
		"vm_memory_high_watermark.relative = 40":   "0.6",
		"vm_memory_high_watermark.relative = 0,4":  "0.6",
		"vm_memory_high_watermark.absolute = 512":  "32MiB",
		"heartbeat = -1":                           "seconds",
		"heartbeat =":                              "seconds",
		"handshake_timeout = 0":                    "milliseconds",
		"channel_max = 70000":                      "65535",
		"proxy_protocol = maybe":                   "true",
		"loopback_users.guest = perhaps":           "true or false",
		"default_pass = $(NOT_SET_ANYWHERE)":       "NOT_SET_ANYWHERE",
		"default_pass = encrypted:abc":             "$(NAME)",
		"default_pass = caf\xe9":                   "UTF-8",
		"heartbeat 30":                             "key = value",
	} {
		wantError(t, resolveFile(t, line).err, "warren.conf", strings.Fields(line)[0], fix)
	}
	wantError(t, resolveFile(t, "[rabbit]\nheartbeat = 1").err, "section")
	wantError(t, resolveFile(t, "# note\rheartbeat = 1\r").err, "CR alone")
	wantError(t, resolveFile(t, strings.Repeat("#", maxFileSize+1)).err, "1 MiB")
	wantError(t, resolveFile(t, "auth_mechanisms.1 = EXTERNAL").err, "verify_peer")
	wantError(t, resolveFile(t, "default_user = app").err, "RABBITMQ_DEFAULT_PASS")
	wantError(t, resolve("--memory-limit", "lots").err, "--memory-limit", "60%")
	t.Setenv("WARREN_TLS_VERIFY", "yes")
	wantError(t, resolve().err, "WARREN_TLS_VERIFY", "verify_peer")
}

func TestWhoCanSignInAtFirst(t *testing.T) {
	const example = "default_user = guest\ndefault_pass = guest"
	equal(t, "guest of RabbitMQ's example", resolveFile(t, example).FirstUsers, []server.FirstUser{server.Guest()})

	t.Setenv("WARREN_RANDOM_ADMIN", "true")
	got, admin := resolve(), server.Guest()
	admin.Name, admin.Password, admin.LoopbackOnly = "admin", got.adminPassword, false
	equal(t, "in a container", got.FirstUsers, []server.FirstUser{server.Guest(), admin})
	equal(t, "the password is random", len(got.adminPassword) >= 20 && got.adminPassword != resolve().adminPassword, true)
	equal(t, "users with guest let in", len(resolveFile(t, "loopback_users.guest = false").FirstUsers), 1)

	t.Setenv("RABBITMQ_DEFAULT_USER", "guest")
	t.Setenv("RABBITMQ_DEFAULT_VHOST", "shop")
	got, open := resolve(), server.Guest()
	open.LoopbackOnly = false
	equal(t, "guest by choice", got.FirstUsers, []server.FirstUser{open})
	equal(t, "vhost", got.FirstVHost, "shop")
}

func TestLogLevelAndFormat(t *testing.T) {
	var out bytes.Buffer
	log := resolveFile(t, "log.console.level = warning\nlog.console.formatter = json").settings.Logger(&out)
	log.Info("hidden")
	log.Warn("shown")
	if got := out.String(); strings.Contains(got, "hidden") || !strings.Contains(got, `"msg":"shown"`) {
		t.Errorf("logged %s", got)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	equal(t, "reading the page", err, nil)
	for _, flag := range kong.Must(new(Settings), kong.NoDefaultHelp()).Model.Flags {
		for _, name := range append(keysOf(flag), "--"+flag.Name) {
			if !bytes.Contains(page, []byte("`"+name+"`")) {
				t.Errorf("the page lacks %s", name)
			}
		}
	}
}

func TestRestrictionsStopTheStartAndShowNoPassword(t *testing.T) {
	for line, key := range map[string]string{
		"anonymous_login_user = none": "anonymous_login_user", "anonymous_login_pass = hunter2": "anonymous_login_pass",
		"ssl_option.verify = verify_peer": "ssl_option.verify",
		"default_pass hunter2":            "default_pass", "default_pass:hunter2": "default_pass", "default_pass hunter2==": "default_pass",
	} {
		if err := resolveFile(t, line).err; err == nil || !strings.Contains(err.Error(), key) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error with the key alone", line, err)
		}
	}
	for line, stops := range map[string]bool{"NODE_IP_ADDRESS=127.0.0.1": true, `export RABBITMQ_NODE_IP_ADDRESS="::1"`: true, "#NODE_IP_ADDRESS=::1": false} {
		dir := filepath.Dir(save(t, filepath.Join(t.TempDir(), "rabbitmq-env.conf"), line))
		equal(t, line, resolve("--config", dir).err != nil, stops)
	}
}

func TestDiscoveryKeysNeedPeers(t *testing.T) {
	for _, line := range []string{"cluster_formation.peer_discovery_backend = k8s", "cluster_formation.classic_config.nodes.1 = rabbit@a"} {
		wantError(t, resolveFile(t, line).err, "--cluster-peers")
		equal(t, line, resolveFile(t, line, "--cluster-peers", "a=a:1").err, nil)
	}
}

func TestABacktickIsNeverAQuote(t *testing.T) {
	wantError(t, resolveFile(t, "default_pass = `abc`def").err, "default_pass", "single quotes")
	wantError(t, resolveFile(t, "cluster_name = `a\nloopback_users.app = true\n# `b`").err, "cluster_name", "single quotes")
	equal(t, "quoted", resolveFile(t, "# a = `b`\ndefault_pass = '`abc`def'").FirstUsers[0].Password, "`abc`def")
}

func TestSettingsThatWouldDoNothingAreNoticed(t *testing.T) {
	equal(t, "idle certificates", len(resolve("--tls-cert", "c.pem", "--https-cert", "c.pem").warnings), 2)
	equal(t, "used certificates", resolve("--tls-cert", "c.pem", "--amqps-addr", "1", "--https-cert", "c.pem", "--https-addr", "2").warnings, nil)
	dir := t.TempDir()
	equal(t, "an empty directory", len(resolve("--config", dir).warnings), 1)
	if err := os.Symlink("unmounted", filepath.Join(dir, mainFile)); err != nil {
		t.Skip(err)
	}
	wantError(t, resolve("--config", dir).err, mainFile)
}
