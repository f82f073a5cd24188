package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
	amqp091 "github.com/rabbitmq/amqp091-go"
)

// workload keeps clients on every node of a simulation, and remembers what they were told.
// None of them ever sends a message twice, so a duplicate is the cluster's.
type workload struct {
	*simulation
	ctx     context.Context
	finish  context.CancelFunc
	running sync.WaitGroup
	began   time.Time

	lastID, confirms atomic.Int64

	book       sync.Mutex
	connection map[int64]int64 // of each message that was sent
	confirmed  map[int64]bool
	worked     map[int64]bool
	appends    []porcupine.Operation
	changes    []porcupine.Operation
}

// Each message goes to "kept", which is read only at the end; to "worked", which has
// consumers throughout; and from there, rejected, to "dead".
func (s *simulation) load() *workload {
	w := &workload{simulation: s, began: time.Now(), connection: map[int64]int64{}, confirmed: map[int64]bool{}, worked: map[int64]bool{}}
	w.ctx, w.finish = context.WithCancel(context.Background())
	ch := s.channel(s.leader())
	for name, arguments := range map[string]amqp091.Table{
		"kept": nil, "dead": nil, "log": {"x-queue-type": "stream"}, "worked": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"},
	} {
		_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
		check(s.t, err)
	}
	check(s.t, errors.Join(ch.QueueBind("kept", "", "amq.fanout", false, nil), ch.QueueBind("worked", "", "amq.fanout", false, nil)))
	for i := range s.size() {
		for _, client := range []func(*amqp091.Connection, *amqp091.Channel) error{w.publish, w.work, w.appendToLog, w.define(i)} {
			w.running.Go(func() { w.reconnect(i, client) })
		}
	}
	s.t.Cleanup(w.rest)
	return w
}

func (s *simulation) channel(node int) *amqp091.Channel {
	s.t.Helper()
	conn, err := amqp091.Dial(s.url(node))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	check(s.t, err)
	return ch
}

func (w *workload) rest() {
	w.finish()
	w.running.Wait()
}

func (w *workload) reconnect(node int, client func(*amqp091.Connection, *amqp091.Channel) error) {
	for ; w.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		url := w.url(node)
		if url == "" {
			continue
		}
		conn, err := amqp091.Dial(url)
		if err != nil {
			continue
		}
		if ch, err := conn.Channel(); err == nil {
			_ = client(conn, ch)
		}
		_ = conn.CloseDeadline(time.Now().Add(5 * time.Second))
	}
}

func bodyOf(id int64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, uint64(id)), 1+int(id*37%100))
}

func (w *workload) idOf(d *amqp091.Delivery) int64 {
	id := int64(binary.BigEndian.Uint64(d.Body))
	w.book.Lock()
	defer w.book.Unlock()
	if w.connection[id] == 0 || !bytes.Equal(d.Body, bodyOf(id)) {
		w.t.Errorf("message %d was never sent like this", id)
	}
	return id
}

func (w *workload) send(ch *amqp091.Channel, connection int64, exchange, key string) (int64, *amqp091.DeferredConfirmation, error) {
	id := w.lastID.Add(1)
	w.book.Lock()
	w.connection[id] = connection
	w.book.Unlock()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, amqp091.Publishing{Body: bodyOf(id), DeliveryMode: uint8(1 + id%2)})
	return id, confirm, err
}

func (w *workload) publish(_ *amqp091.Connection, ch *amqp091.Channel) error {
	connection, err := w.lastID.Add(1), ch.Confirm(false)
	for ; err == nil && w.ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		window := map[int64]*amqp091.DeferredConfirmation{}
		for len(window) < 10 && err == nil {
			id, confirm, failure := w.send(ch, connection, "amq.fanout", "")
			if err = failure; err == nil {
				window[id] = confirm
			}
		}
		for id, confirm := range window {
			if confirm.Wait() {
				w.book.Lock()
				w.confirmed[id] = true
				w.book.Unlock()
				w.confirms.Add(1)
			}
		}
	}
	return err
}

func (w *workload) work(_ *amqp091.Connection, ch *amqp091.Channel) error {
	if err := ch.Qos(20, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume("worked", "", false, false, false, false, nil)
	for err == nil {
		select {
		case d, ok := <-deliveries:
			if !ok {
				return amqp091.ErrClosed
			}
			id := w.idOf(&d)
			w.book.Lock()
			if w.worked[id] && !d.Redelivered {
				w.t.Errorf("message %d came twice as if for the first time", id)
			}
			w.worked[id] = w.worked[id] || !d.Redelivered
			w.book.Unlock()
			err = d.Reject(false)
		case <-w.ctx.Done():
			return nil
		}
	}
	return err
}

func (w *workload) now() int64 { return int64(time.Since(w.began)) }

// record adds an operation, which may yet take effect if it has no outcome.
func (w *workload) record(history *[]porcupine.Operation, op porcupine.Operation, answered bool) {
	if op.Return = w.now(); !answered {
		op.Return = math.MaxInt64
	}
	w.book.Lock()
	defer w.book.Unlock()
	*history = append(*history, op)
}

func (w *workload) appendToLog(_ *amqp091.Connection, ch *amqp091.Channel) error {
	err := ch.Confirm(false)
	for ; err == nil && w.ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		call := w.now()
		id, confirm, failure := w.send(ch, -1, "", "log")
		err = failure
		w.record(&w.appends, porcupine.Operation{Input: id, Call: call}, err == nil && confirm.Wait())
	}
	return err
}

// change declares or deletes an exchange, or asks whether it is there.
type change struct {
	exchange     string
	write, there bool
}

// define has each node's client flip an exchange of its own, and look at the others'.
func (w *workload) define(node int) func(*amqp091.Connection, *amqp091.Channel) error {
	turn, size := 0, w.size()
	return func(conn *amqp091.Connection, ch *amqp091.Channel) (err error) {
		for ; err == nil && w.ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			turn++
			c, call := change{fmt.Sprint("x", turn%size), turn%size == node, turn/size%2 == 0}, w.now()
			switch {
			case !c.write:
				err = ch.ExchangeDeclarePassive(c.exchange, "direct", true, false, false, false, nil)
				refusal, _ := errors.AsType[*amqp091.Error](err)
				if c.there = err == nil; c.there || refusal != nil && refusal.Code == amqp091.NotFound {
					w.record(&w.changes, porcupine.Operation{Input: c, Call: call}, true)
				}
				if !c.there {
					ch, err = conn.Channel()
				}
				continue
			case c.there:
				err = ch.ExchangeDeclare(c.exchange, "direct", true, false, false, false, nil)
			default:
				err = ch.ExchangeDelete(c.exchange, false, false)
			}
			w.record(&w.changes, porcupine.Operation{Input: c, Call: call}, err == nil)
		}
		return err
	}
}

// flow waits until that many more messages have been confirmed.
func (w *workload) flow(messages int64) {
	w.t.Helper()
	goal := w.confirms.Load() + messages
	w.await("confirms", func() bool { return w.confirms.Load() >= goal })
}

// read returns all that a queue holds, and leaves it there.
func (w *workload) read(ch *amqp091.Channel, name string, arguments amqp091.Table) (ids []int64) {
	w.t.Helper()
	q, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
	check(w.t, err)
	check(w.t, ch.Qos(math.MaxUint16, 0, false))
	deliveries, err := ch.Consume(name, "", false, false, false, false, arguments)
	check(w.t, err)
	for timeout := time.After(patience); len(ids) < q.Messages; {
		select {
		case d, ok := <-deliveries:
			if !ok {
				w.t.Fatalf("the consumer of %s has ended", name)
			}
			ids = append(ids, w.idOf(&d))
		case <-timeout:
			w.t.Fatalf("%s gave %d of its %d messages", name, len(ids), q.Messages)
		}
	}
	return ids
}

// verify ends the workload, and checks what each node holds by having it lead.
func (w *workload) verify() {
	w.t.Helper()
	w.heal()
	w.flow(100)
	w.rest()
	checked := map[int]bool{}
	for range w.size() + 1 {
		w.awaitWhole()
		leader := w.leader()
		if !checked[leader] {
			checked[leader] = true
			w.verifyLeader(w.channel(leader))
		}
		w.stop(leader)
		w.start(leader)
	}
	if len(checked) < 2 {
		w.t.Errorf("only %v have led", checked)
	}
	w.linearizable("definitions", w.changes, porcupine.Model{
		Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
			byName := map[string][]porcupine.Operation{}
			for _, op := range history {
				byName[op.Input.(change).exchange] = append(byName[op.Input.(change).exchange], op)
			}
			for _, part := range byName {
				parts = append(parts, part)
			}
			return parts
		},
		Init: func() any { return false },
		Step: func(there, input, _ any) (bool, any) {
			c := input.(change)
			return c.write || c.there == there, c.there
		},
	})
}

func (w *workload) verifyLeader(ch *amqp091.Channel) {
	w.t.Helper()
	w.await("the dead letters to arrive", func() bool {
		stats := w.node(w.leader()).server.Broker().VHost("/").Queue("worked").Stats()
		return stats.Unacked+stats.Dying == 0
	})
	kept := w.read(ch, "kept", nil)
	w.holdsEachOnce("kept", kept)
	w.holdsEachOnce("worked and dead", append(w.read(ch, "worked", nil), w.read(ch, "dead", nil)...))
	last := map[int64]int64{}
	for _, id := range kept {
		if connection := w.connection[id]; id < last[connection] {
			w.t.Fatalf("message %d follows %d", id, last[connection])
		} else {
			last[connection] = id
		}
	}

	offsets := map[int64]int{}
	log := w.read(ch, "log", amqp091.Table{"x-stream-offset": "first"})
	for offset, id := range log {
		offsets[id] = offset
	}
	var appends []porcupine.Operation
	for _, op := range w.appends {
		if offset, ok := offsets[op.Input.(int64)]; ok {
			op.Output = offset
			appends = append(appends, op)
		} else if op.Return != math.MaxInt64 {
			w.t.Fatalf("the stream lacks message %d", op.Input)
		}
	}
	if len(appends) != len(log) {
		w.t.Fatalf("the stream has %d records for %d appends", len(log), len(appends))
	}
	w.linearizable("stream appends", appends, porcupine.Model{
		Init: func() any { return 0 },
		Step: func(next, _, offset any) (bool, any) { return offset == next, next.(int) + 1 },
	})
}

func (w *workload) holdsEachOnce(where string, ids []int64) {
	w.t.Helper()
	found := map[int64]bool{}
	for _, id := range ids {
		if found[id] {
			w.t.Fatalf("%s: message %d is there twice", where, id)
		}
		found[id] = true
	}
	for id := range w.confirmed {
		if !found[id] {
			w.t.Fatalf("%s: message %d was confirmed, and is lost", where, id)
		}
	}
}

func (w *workload) linearizable(what string, history []porcupine.Operation, model porcupine.Model) {
	w.t.Helper()
	if result := porcupine.CheckOperationsTimeout(model, history, patience); result != porcupine.Ok || len(history) == 0 {
		w.t.Errorf("the %d operations on %s are not shown to be linearizable: %v", len(history), what, result)
	}
}
