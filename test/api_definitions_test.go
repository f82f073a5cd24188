package test

import (
	"bytes"
	"encoding/base64"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
)

const vhostDefinitions = `{
 "policies": [{"name": "p", "pattern": "^c", "definition": {"max-length": 9}}],
 "exchanges": [{"name": "x", "type": "topic", "durable": true}],
 "queues": [{"name": "café", "durable": true, "arguments": {"x-message-ttl": 1000}}],
 "bindings": [{"source": "x", "destination": "café", "destination_type": "queue", "routing_key": "#"}]
}`

func TestAPIDefinitionsOfAVHost(t *testing.T) {
	m := setupManager(t)
	m.want(http.StatusNoContent, "POST definitions/$V", vhostDefinitions)
	exported := ask[model.Definitions](m, "GET definitions/$V", "")
	equal(t, "counts", []int{len(exported.Users), len(exported.Policies), len(exported.Exchanges), len(exported.Queues), len(exported.Bindings)}, []int{0, 1, 1, 1, 1})
	equal(t, "vhost of a queue", exported.Queues[0].VHost, "")

	other := m.newVHost()
	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	must(t, writer.WriteField("file", toJSON(t, exported)))
	must(t, writer.Close())
	m.with("Content-Type", writer.FormDataContentType()).want(http.StatusNoContent, "POST definitions/"+other, form.String())
	equal(t, "copy", ask[model.Definitions](m, "GET definitions/"+other, ""), exported)
}

func TestAPIDefinitionsAsPeopleSaveThem(t *testing.T) {
	warrenOnly(t, "RabbitMQ refuses some")
	m := setupManager(t)
	m.want(http.StatusNoContent, "POST definitions/$V", vhostDefinitions)
	want := string(m.want(http.StatusOK, "GET definitions/$V", "").body)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(vhostDefinitions)
	must(t, err)
	for name, file := range map[string]string{
		"Notepad":       "\ufeff" + strings.ReplaceAll(vhostDefinitions, "\n", " \r\n"),
		"PowerShell":    wide,
		"quoted values": strings.NewReplacer("true", `"true"`, "1000", `"1000"`, "9", `" 9"`).Replace(vhostDefinitions),
		"stray spaces":  strings.NewReplacer(`"topic"`, `"Topic "`, `"queue"`, `" queue"`).Replace(vhostDefinitions),
		"no durable":    strings.ReplaceAll(vhostDefinitions, `, "durable": true`, ""),
	} {
		v := m.newVHost()
		m.want(http.StatusNoContent, "POST definitions/"+v, file)
		equal(t, name, string(m.want(http.StatusOK, "GET definitions/"+v, "").body), want)
	}
}

func TestAPIDefinitionsSurviveARoundTripAndARestart(t *testing.T) {
	warrenOnly(t, "replaces the whole broker")
	m := setupManager(t)
	hash := base64.StdEncoding.EncodeToString(auth.HashPassword(auth.MD5, "old").Bytes)
	m.want(http.StatusNoContent, "POST definitions/$V", vhostDefinitions)
	m.want(http.StatusNoContent, "POST definitions", `{"rabbit_version": "3.5.7",
		"users": [{"name": "old", "password_hash": "`+hash+`", "tags": "management, other", "limits": {"max-channels": 5}},
			{"name": "plain", "password": "text", "tags": ["monitoring"]}],
		"vhosts": [{"name": "v", "metadata": {"description": "d", "tags": ["t"], "default_queue_type": "quorum"}},
			{"name": "w", "default_queue_type": "undefined", "metadata": {"tags": []}}],
		"permissions": [{"user": "old", "vhost": "v", "configure": "", "write": "a", "read": "b"}],
		"topic_permissions": [{"user": "old", "vhost": "v", "exchange": "amq.topic", "write": "a", "read": "b"}],
		"global_parameters": [{"name": "cluster_name", "value": "named"}],
		"policies": [{"vhost": "v", "name": "mirrors", "pattern": "", "definition": {"ha-mode": "all"}}],
		"parameters": [{"component": "vhost-limits", "vhost": "v", "name": "limits", "value": {"max-queues": 7}},
			{"component": "operator_policy", "vhost": "v", "name": "o", "value": {"pattern": "", "definition": {"max-length": 1}}}],
		"queues": [{"name": "q", "vhost": "v"}]}`)
	m.as("old", "old").want(http.StatusOK, "GET queues/v/q", "", `"type":"quorum"`, `"operator_policy":"o"`)
	m.as("plain", "text").want(http.StatusOK, "GET overview", "", `"cluster_name":"named"`)
	exported := string(m.want(http.StatusOK, "GET definitions", "", hash, `"max-queues":7`, `"max-channels":5`, `"amq.topic"`).body)

	fresh := *m
	fresh.broker = newBroker(t)
	fresh.base = fresh.embedded.HTTPURL
	fresh.want(http.StatusNoContent, "POST definitions", exported)
	fresh.embedded.Restart()
	fresh.web.CloseIdleConnections()
	equal(t, "export of the copy", string(fresh.want(http.StatusOK, "GET definitions", "").body), exported)
}

func TestAPIImportIsAllOrNothing(t *testing.T) {
	warrenOnly(t, "RabbitMQ keeps what it has imported so far")
	m := setupManager(t)
	before := m.want(http.StatusOK, "GET definitions", "").body
	for section, cause := range map[string]string{
		`"queues":[{"name":"a","vhost":"new"},{"name":"b","vhost":"new","durable":2}]`: "queues[1] 'b': durable: expected true or false",
		`"queues":[{"name":"a"}]`:                                                     "queues[0] 'a': vhost: it is missing",
		`"queues":[{"name":"a","vhost":"absent"}]`:                                    "queues[0] 'a': vhost: there is no vhost 'absent'",
		`"queues":[{"name":"a","vhost":"new","arguments":{"x-queue-type":"circle"}}]`: "queues[0] 'a': invalid arg 'x-queue-type'",
		`"queues":{}`: "queues: expected a list, got object",
		`"users":[{"name":"u","password_hash":"?","tags":""}]`:                                            "users[0] 'u': password_hash",
		`"permissions":[{"user":"guest","vhost":"new","configure":"","write":""}]`:                        "permissions[0] 'guest': read: it is missing",
		`"bindings":[{"vhost":"new","source":"amq.direct","destination":"a","destination_type":"queue"}]`: "destination: no queue 'a'",
		`"parameters":[{"component":"federation-upstream","vhost":"new","name":"up","value":{}}]`:         "parameters[0] 'up': component: Warren does not act on 'federation-upstream'",
		"\n\n,": "line 3",
	} {
		m.want(http.StatusBadRequest, "POST definitions", `{"vhosts":[{"name":"new"}],`+section+`}`, cause)
	}
	equal(t, "definitions", string(m.want(http.StatusOK, "GET definitions", "").body), string(before))
}
