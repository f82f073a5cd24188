package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/vhost"
)

func TestBackupUnderLoadHasEveryConfirmedMessage(t *testing.T) {
	b, sh := startBroker(t)
	sh.ok("warren queues declare orders")
	conn, channel := dial(t, b.URL)
	if err := channel.Confirm(false); err != nil {
		t.Fatal(err)
	}
	var confirmed atomic.Int64
	loaded, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for i := range 100_000 {
			message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(i))}
			if confirm, err := channel.PublishWithDeferredConfirm("", "orders", false, false, message); err != nil || !confirm.Wait() {
				return
			}
			if confirmed.Add(1) == 200 {
				close(loaded)
			}
		}
	}()
	select {
	case <-loaded:
	case <-stopped:
		t.Fatal("the publisher failed")
	}
	dir, before := filepath.Join(shortTempDir(t), "copy"), confirmed.Load()
	sh.ok("warren backup", dir)
	_ = conn.Close()
	<-stopped

	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is %v, %v; want it to be its owner's alone", info, err)
	}
	sh.fails(1, "already exists", "warren backup", dir)
	if report := decoded[vhost.Report](shell{t: t}, "warren check", dir); report.Queues != 1 || report.Messages < before {
		t.Errorf("check found %+v, want at least %d messages", report, before)
	}
	restored, _ := startBrokerIn(t, dir)
	_, reader := dial(t, restored.URL)
	for i := range before {
		if m, _, err := reader.Get("orders", true); err != nil || string(m.Body) != strconv.FormatInt(i, 10) {
			t.Fatalf("message %d of %d is %q, %v", i, before, m.Body, err)
		}
	}
	shell{t: t}.fails(1, "in use", "warren check", dir)
}

func TestCheckFindsDamage(t *testing.T) {
	b, _ := startBroker(t)
	sh, dir := signIn(t, b.HTTPURL, "guest", "guest"), filepath.Join(t.TempDir(), "copy")
	sh.ok("warren queues declare orders")
	sh.ok("warren publish orders precious")
	sh.ok("warren publish orders later")
	sh.ok("warren backup", dir)
	offline := shell{t: t}
	offline.prints("warren check "+dir, "No damage in 1 vhost, 1 queue and 2 messages.\n")

	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(file, bytes.ReplaceAll(content, []byte("precious"), []byte("specious")), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	offline.fails(1, "is damaged", "warren check", dir)
	offline.fails(1, "not a data directory", "warren check", t.TempDir())
}
