package test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/server"
)

func TestShovelHasNoMoreRightsThanItsOwner(t *testing.T) {
	warrenOnly(t, "RabbitMQ's shovels have no owner")
	m := setupManager(t)
	maker, c := m.newUser("policymaker", `^(mine|amq\.default)`), m.connect()
	m.declare("secret", "mine.in")
	m.post("secret", "hidden")
	m.post("mine.in", "a")

	maker.putShovel("fair", here+`"src-queue":"mine.in","dest-queue":"mine.out"`)
	maker.awaitShovel("fair", `"forwarded":1`, `"owner":"`+maker.user)
	maker.putShovel("greedy", here+`"src-queue":"secret","dest-queue":"mine.out","owner":"guest"`)
	maker.awaitShovel("greedy", "read access to queue 'secret'")

	// Neither an administrator's resume nor an export and import makes it the administrator's.
	exported := m.want(http.StatusOK, "GET definitions/$V", "").body
	maker.want(http.StatusNoContent, "DELETE parameters/shovel/$V/greedy", "")
	m.want(http.StatusNoContent, "POST definitions/$V", string(exported))
	m.want(http.StatusNoContent, "PUT warren/shovels/$V/greedy/paused", "")
	m.want(http.StatusNoContent, "DELETE warren/shovels/$V/greedy/paused", "")
	maker.awaitShovel("greedy", "read access to queue 'secret'")
	maker.putShovel("guess", `"src-uri":"amqp://guest:guest@/$V","src-queue":"secret","dest-uri":"amqp:///$V","dest-queue":"mine.out"`)
	maker.awaitShovel("guess", "from the broker's own host only")

	for keys, reason := range map[string]string{
		`"src-uri":"amqp://guest@/$V"`:                 "without that user's password",
		`"src-uri":"` + m.url + `"`:                    "loopback",
		`"src-uri":"amqps:///$V?cacertfile=ca.pem"`:    "name files",
		`"src-uri":"amqp:///$V","Owner":"","OWNER":""`: "is not a key",
	} {
		maker.want(http.StatusBadRequest, "PUT parameters/shovel/$V/s", `{"value":{"src-queue":"secret","dest-uri":"amqp:///$V",`+keys+`}}`, reason)
	}
	maker.want(http.StatusUnauthorized, "PUT parameters/shovel/$V/s", `{"value":{"src-uri":"amqp://","src-queue":"a","dest-uri":"amqp:///$V"}}`, "vhost '/'")
	maker.want(http.StatusUnauthorized, "PUT parameters/vhost-limits/$V/limits", `{"value":{"max-queues":1}}`)

	m.putShovel("theirs", here+`"src-queue":"secret","dest-queue":"mine.out","paused":true`)
	maker.want(http.StatusUnauthorized, "DELETE warren/shovels/$V/theirs/paused", "", "owner")
	m.newUser("management", ".*").want(http.StatusUnauthorized, "GET shovels", "")
	monitor := m.newUser("monitoring", ".*")
	monitor.want(http.StatusOK, "GET shovels/vhost/$V/theirs", "", `"state":"paused"`)
	monitor.want(http.StatusUnauthorized, "DELETE shovels/vhost/$V/theirs/restart", "")

	m.want(http.StatusNoContent, "DELETE users/"+maker.user, "")
	m.awaitShovel("fair", `"state":"terminated"`)
	c.wantQueue("secret", "hidden")
	c.wantQueue("mine.out", "a")
}

func TestShovelPasswordsStayHidden(t *testing.T) {
	warrenOnly(t, "reads the log")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	m := setupManager(t, func(c *server.Config) {
		c.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	maker, c, uri := m.newUser("policymaker", ".*"), m.connect(), m.uri()
	m.want(http.StatusCreated, "PUT users/relay", `{"password":"hunter2","tags":""}`)
	m.want(http.StatusCreated, "PUT permissions/$V/relay", `{"configure":".*","write":".*","read":".*"}`)
	keys := `"src-uri":"amqp:///$V","src-queue":"a","dest-queue":"b","dest-add-forward-headers":true,"dest-uri":"amqp://%s:hunter2@%s:%d/$V?password=hunter2"`
	m.putShovel("refused", fmt.Sprintf(keys, "nobody", uri.Host, uri.Port))
	m.putShovel("good", fmt.Sprintf(keys, "relay", uri.Host, uri.Port))
	m.awaitShovel("refused", "cannot connect to amqp://nobody@")
	m.awaitShovel("good", `"state":"running"`)
	m.post("a", "m")

	m.want(http.StatusOK, "GET parameters/shovel/$V/good", "", "relay:hunter2@")
	logged, err := os.ReadFile(log.Name())
	must(t, err)
	for what, text := range map[string]string{
		"status":               string(m.want(http.StatusOK, "GET shovels", "").body),
		"another's parameters": string(maker.want(http.StatusOK, "GET parameters", "").body),
		"headers":              fmt.Sprint(c.get("b", "m").Headers),
		"log":                  string(logged),
	} {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "amqp://") {
			t.Errorf("%s: want URIs with no password, got %s", what, text)
		}
	}
}
