package main

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/api/model"
)

func TestTopology(t *testing.T) {
	for _, way := range []string{"socket", "http"} {
		t.Run(way, func(t *testing.T) {
			b, sh := startBroker(t)
			if way == "http" {
				sh = signIn(t, b.HTTPURL, "guest", "guest")
			}
			sh.ok("warren vhosts add a/b --description shop")
			sh.ok("warren vhosts add a/b --default-queue-type quorum")
			sh.shows("warren vhosts", "a/b 0 quorum shop")
			sh.ok("warren queues declare ../q -p a/b --arg x-max-length=5")
			sh.ok("warren exchanges declare events -p a/b --type topic")
			sh.ok("warren bindings add events ../q order.# -p a/b")
			sh.ok("warren bindings add events ../q order.# -p a/b --arg n=1")
			sh.ok("warren bindings add amq.fanout events --to-exchange -p a/b")
			sh.ok(`warren policies set capped q$ {"message-ttl":60000} -p a/b --priority 3 --apply-to queues`)
			sh.ok("warren publish -p a/b -e amq.fanout order.paid hello")

			sh.shows("warren queues", "a/b ../q quorum 1 0 0")
			sh.shows("warren queues show ../q -p a/b", `"x-max-length":5`, "Policy capped", "1 ready")
			sh.shows("warren exchanges -p a/b", "a/b events topic durable")
			sh.shows("warren policies", `a/b capped q$ queues 3 {"message-ttl":60000}`)
			sh.shows("warren explain -p a/b -e amq.fanout order.paid", "amq.fanout events exchange", "events ../q queue binding order.#", "It reaches 1 queue: ../q.")
			sh.shows("warren explain -p a/b -e amq.fanout refund", "It reaches no queue. Nothing matches it at events.")
			sh.shows("warren status", "1 queue,", "1 ready", "Alarms none", "Listener amqp on "+b.AMQPAddr().String())
			sh.prints("warren queues -p / --json", "[]\n")

			sh.fails(1, "x-max-length", "warren queues declare ../q -p a/b --arg x-max-length=6")
			sh.fails(1, "--force", "warren queues delete ../q -p a/b")
			sh.fails(1, "--force", "warren exchanges delete events -p a/b")
			sh.fails(1, "--force", "warren vhosts delete a/b")
			sh.ok("warren bindings delete events ../q order.# -p a/b")
			sh.fails(1, "no binding", "warren bindings delete events ../q order.# -p a/b")
			sh.shows("warren bindings", `a/b events ../q queue order.# {"n":1}`)
			sh.ok("warren policies delete capped -p a/b")
			sh.prints("warren policies --json", "[]\n")
			sh.ok("warren queues purge ../q -p a/b")
			sh.ok("warren queues delete ../q -p a/b")
			sh.ok("warren exchanges delete events -p a/b --force")
			sh.ok("warren vhosts delete a/b")
			sh.fails(1, `no vhost "a/b"`, "warren queues -p a/b")
		})
	}
}

func TestMistakesSayWhatToDo(t *testing.T) {
	b, sh := startBroker(t)
	sh.fails(1, `no queue "q" in vhost "/": see warren queues`, "warren peek q")
	sh.fails(1, `dropped, because there is no queue "q"`, "warren publish q hello")
	sh.fails(1, "see warren explain", "warren publish -e amq.topic k hello")
	sh.fails(1, `no vhost "v"`, "warren queues declare q -p v")
	sh.fails(1, `no queue "q"`, "warren bindings add amq.topic q")
	sh.fails(1, "cannot be empty", "warren queues delete", "")
	sh.fails(1, "JSON object", "warren policies set p . max-length=1")
	sh.fails(1, "give --all", "warren permissions set guest")
	sh.fails(1, "--new-password-file", "warren users add bob")
	sh.fails(2, `unknown command lst, did you mean "list"? (see warren queues --help)`, "warren queues lst")
	sh.fails(2, "argument 3 is not UTF-8", "warren publish q \xff")
	sh.fails(2, "--all", "warren move q --to other")

	bare := shell{t: t}
	bare.fails(2, "flags go after the command", "warren --json queues")
	bare.fails(1, "no broker answers", "warren queues --data-dir", shortTempDir(t))
	bare.fails(1, "--user", "warren queues --url", b.HTTPURL)
	bare.fails(1, "such as http://", "warren queues --url", b.HTTPAddr().String())
	signIn(t, "http://"+b.AMQPAddr().String(), "guest", "guest").fails(1, "its HTTP port", "warren queues")
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	signIn(t, silent.URL, "guest", "guest").fails(1, "--timeout", "warren queues --timeout 10ms")
}

func TestPasswordsStayOutOfOutput(t *testing.T) {
	b, sh := startBroker(t)
	bare, address := shell{t: t}, b.HTTPAddr().String()
	for _, output := range []string{
		sh.fails(2, "--new-password-file", "warren users add bob s3cret"),
		sh.fails(exitUsage, "expected add_user", "rabbitmqctl add_user bob my s3cret"),
		sh.piping("s3cret\nmore\n").fails(1, "one line", "warren users add bob --new-password-file -"),
		bare.fails(1, "cannot sign in", "warren status --url http://guest:s3cret@"+address),
		bare.fails(1, "such as http://", "warren status --url http://guest:s3cret%@"+address),
		sh.ok("rabbitmqctl add_user bob s3cret"),
		sh.ok("warren users --json"),
	} {
		if strings.Contains(output, "s3cret") || strings.Contains(output, "password_hash") {
			t.Errorf("a password is in %q", output)
		}
	}
}

func TestLockedOutAdministratorGetsBackIn(t *testing.T) {
	b, owner := startBroker(t)
	owner.piping("forgotten\n").ok("warren users add root --tags administrator --new-password-file -")
	owner.ok("warren users delete guest")
	root := signIn(t, b.HTTPURL, "root", "pässword ")
	root.fails(1, "warren users password", "warren users")

	owner.ok("warren users password root --new-password-file", tempFile(t, "\uFEFFpässword \r\n"))
	root.shows("warren users", "root administrator")

	root.ok("warren users tags root management")
	root.fails(1, `refused to "root"`, "warren users")
	root.shows("warren status", "Alarms none")
	owner.ok("warren users tags root administrator")
	root.fails(1, "already exists", "warren users add root")
}

func TestEnvironment(t *testing.T) {
	b, _ := startBroker(t)
	for name, value := range map[string]string{"URL": b.HTTPURL, "USER": "guest", "PASSWORD": "guest", "NEW_PASSWORD": "pw"} {
		t.Setenv("WARREN_"+name, value)
	}
	sh := shell{t: t}
	sh.ok("warren users add app")
	sh.ok("warren permissions set app --all --configure ^app")
	sh.shows("warren permissions -p /", "/ app ^app .* .*")
	conn, _ := dial(t, "amqp://app:pw@"+b.AMQPAddr().String())
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))

	connections := decoded[[]model.Connection](sh, "warren connections")
	if len(connections) != 1 {
		t.Fatalf("got %d connections, want 1", len(connections))
	}
	sh.shows("warren connections -p /", connections[0].Name+" - AMQP 0-9-1 ", " app / running 1")
	sh.ok("warren connections close", connections[0].Name)
	if err := <-closed; err.Code != amqp.ConnectionForced {
		t.Errorf("closed with %v", err)
	}
	sh.ok("warren permissions delete app")
	if _, err := amqp.Dial("amqp://app:pw@" + b.AMQPAddr().String()); err == nil {
		t.Error("a user without permissions got in")
	}
}

func TestHTTPS(t *testing.T) {
	b, _ := startBroker(t)
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: b.HTTPAddr().String()})
	}})
	proxy.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy.StartTLS()
	defer proxy.Close()
	sh := signIn(t, proxy.URL, "guest", "guest")
	sh.fails(1, "--ca", "warren users")
	ca := tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	sh.shows("warren users --ca "+ca, "guest administrator")
}

func TestNamesAndBodiesStayText(t *testing.T) {
	_, sh := startBroker(t)
	const name, shown = "é\x1b[2J\t\u009b\u202e", `é\x1b[2J\t\u009b\u202e`
	for _, output := range []string{
		sh.ok("warren queues declare", name) + sh.ok("warren publish", name, name),
		sh.ok("warren queues"), sh.ok("warren bindings"), sh.ok("warren explain", name),
		sh.ok("warren peek", name), sh.ok("warren peek --full", name),
		sh.ok("rabbitmqctl list_queues"), sh.fails(1, "--force", "warren queues delete", name),
	} {
		if !strings.Contains(output, shown) || strings.ContainsAny(output, "\x1b\u009b\u202e") {
			t.Errorf("printed %q", output)
		}
	}
	if got := decoded[[]model.Queue](sh, "warren queues")[0].Name; got != name {
		t.Errorf("the JSON has %q, want the name as it is", got)
	}
}

func TestPeekAndMove(t *testing.T) {
	b, sh := startBroker(t)
	sh.ok("warren queues declare dead")
	sh.ok("warren queues declare work --arg x-dead-letter-exchange= --arg x-dead-letter-routing-key=dead")
	sh.piping("\xff\x00").ok("warren publish work -H n=7 --content-type a/b")
	_, channel := dial(t, b.URL)
	m, _, err := channel.Get("work", false)
	if err != nil || string(m.Body) != "\xff\x00" || m.Headers["n"] != int64(7) || m.ContentType != "a/b" || m.DeliveryMode != amqp.Persistent {
		t.Fatalf("got %+v, %v", m, err)
	}
	if err := m.Reject(false); err != nil {
		t.Fatal(err)
	}
	for len(decoded[model.PeekPage](sh, "warren peek dead").Items) == 0 {
		t.Log("waiting for the dead letter")
	}
	for i := range maxPeekPage + 1 {
		if err := channel.Publish("", "dead", false, false, amqp.Publishing{Body: fmt.Appendf(nil, "job-%d.", i)}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := channel.QueueDeclarePassive("dead", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}

	all := decoded[model.PeekPage](sh, "warren peek dead -n 1000").Items
	if len(all) != maxPeekPage+2 {
		t.Fatalf("peeked at %d messages, want %d", len(all), maxPeekPage+2)
	}
	sh.shows("warren peek dead -n 2", "(binary)", "job-0.", "--from "+all[2].ID)
	sh.shows("warren peek dead -n 1 --from "+all[2].ID, "job-1.")
	sh.shows("warren peek dead --search JOB-500 --full", "Message "+all[501].ID, "job-500.")

	sh.fails(1, `no queue "nowhere"`, "warren move dead --all --to nowhere")
	sh.prints("warren move dead --delete --id "+all[1].ID, "Deleted 1 message.\n")
	sh.fails(1, "1 of the chosen had left", "warren move dead --delete --id "+all[1].ID)
	sh.fails(1, "500 messages stayed", "warren move dead --all --to-origin")
	sh.shows("warren queues", "work classic 1 ")
	sh.prints("warren move dead --all --to work", "Moved 500 messages.\n")
	sh.shows("warren queues", "dead classic 0 ", "work classic 501 ")
}

func TestDefinitionsRoundTrip(t *testing.T) {
	_, from := startBroker(t)
	from.ok("warren queues declare orders --type quorum")
	from.ok("rabbitmqctl add_user alice pw")
	from.ok("warren users tags alice administrator")
	file := filepath.Join(t.TempDir(), "definitions.json")
	from.ok("warren definitions export", file)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v; want it to be its owner's alone", info, err)
	}

	b, to := startBroker(t)
	to.ok("warren definitions import", file)
	signIn(t, b.HTTPURL, "alice", "pw").shows("warren queues", "/ orders quorum")
	to.ok("warren vhosts add copy")
	to.piping(from.ok("warren definitions export -p /")).ok("warren definitions import -p copy -")
	to.shows("warren queues", "copy orders quorum")
	to.piping(`{"queues":[{"name":"q","vhost":"absent"}]}`).fails(1, "absent", "warren definitions import -")
}

func TestEveryCommandHasHelp(t *testing.T) {
	sh := shell{t: t}
	for command := range strings.FieldsSeq("status backup check queues exchanges bindings policies vhosts users permissions connections definitions publish peek move explain") {
		sh.shows("warren", "\n "+command+" ")
		sh.shows("warren help "+command, "Usage: warren "+command, "\n warren "+command)
	}
}
