package wire

import "github.com/warren/warren/internal/field"

// ExchangeDeclare is exchange.declare.
type ExchangeDeclare struct {
	Exchange                                       string
	Type                                           string
	Passive, Durable, AutoDelete, Internal, NoWait bool
	Arguments                                      field.Table
}

func (*ExchangeDeclare) ID() MethodID { return classExchange<<16 | 10 }
func (m *ExchangeDeclare) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk is exchange.declare-ok.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) ID() MethodID  { return classExchange<<16 | 11 }
func (*ExchangeDeclareOk) fields(*codec) {}

// ExchangeDelete is exchange.delete.
type ExchangeDelete struct {
	Exchange         string
	IfUnused, NoWait bool
}

func (*ExchangeDelete) ID() MethodID { return classExchange<<16 | 20 }
func (m *ExchangeDelete) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk is exchange.delete-ok.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) ID() MethodID  { return classExchange<<16 | 21 }
func (*ExchangeDeleteOk) fields(*codec) {}

// ExchangeBind is exchange.bind.
type ExchangeBind struct {
	Destination string
	Source      string
	Key         string
	NoWait      bool
	Arguments   field.Table
}

func (*ExchangeBind) ID() MethodID { return classExchange<<16 | 30 }
func (m *ExchangeBind) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.Key)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk is exchange.bind-ok.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) ID() MethodID  { return classExchange<<16 | 31 }
func (*ExchangeBindOk) fields(*codec) {}

// ExchangeUnbind is exchange.unbind.
type ExchangeUnbind ExchangeBind

func (*ExchangeUnbind) ID() MethodID      { return classExchange<<16 | 40 }
func (m *ExchangeUnbind) fields(c *codec) { (*ExchangeBind)(m).fields(c) }

// ExchangeUnbindOk is exchange.unbind-ok.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) ID() MethodID  { return classExchange<<16 | 51 }
func (*ExchangeUnbindOk) fields(*codec) {}

// QueueDeclare is queue.declare.
type QueueDeclare struct {
	Queue                                           string
	Passive, Durable, Exclusive, AutoDelete, NoWait bool
	Arguments                                       field.Table
}

func (*QueueDeclare) ID() MethodID { return classQueue<<16 | 10 }
func (m *QueueDeclare) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk is queue.declare-ok.
type QueueDeclareOk struct {
	Queue     string
	Messages  uint32
	Consumers uint32
}

func (*QueueDeclareOk) ID() MethodID { return classQueue<<16 | 11 }
func (m *QueueDeclareOk) fields(c *codec) {
	c.shortString(&m.Queue)
	c.long(&m.Messages)
	c.long(&m.Consumers)
}

// QueueBind is queue.bind.
type QueueBind struct {
	Queue     string
	Exchange  string
	Key       string
	NoWait    bool
	Arguments field.Table
}

func (*QueueBind) ID() MethodID { return classQueue<<16 | 20 }
func (m *QueueBind) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.Key)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk is queue.bind-ok.
type QueueBindOk struct{}

func (*QueueBindOk) ID() MethodID  { return classQueue<<16 | 21 }
func (*QueueBindOk) fields(*codec) {}

// QueuePurge is queue.purge.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) ID() MethodID { return classQueue<<16 | 30 }
func (m *QueuePurge) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk is queue.purge-ok.
type QueuePurgeOk struct{ Messages uint32 }

func (*QueuePurgeOk) ID() MethodID      { return classQueue<<16 | 31 }
func (m *QueuePurgeOk) fields(c *codec) { c.long(&m.Messages) }

// QueueDelete is queue.delete.
type QueueDelete struct {
	Queue                     string
	IfUnused, IfEmpty, NoWait bool
}

func (*QueueDelete) ID() MethodID { return classQueue<<16 | 40 }
func (m *QueueDelete) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk is queue.delete-ok.
type QueueDeleteOk QueuePurgeOk

func (*QueueDeleteOk) ID() MethodID      { return classQueue<<16 | 41 }
func (m *QueueDeleteOk) fields(c *codec) { (*QueuePurgeOk)(m).fields(c) }

// QueueUnbind is queue.unbind.
type QueueUnbind struct {
	Queue     string
	Exchange  string
	Key       string
	Arguments field.Table
}

func (*QueueUnbind) ID() MethodID { return classQueue<<16 | 50 }
func (m *QueueUnbind) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.Key)
	c.table(&m.Arguments)
}

// QueueUnbindOk is queue.unbind-ok.
type QueueUnbindOk struct{}

func (*QueueUnbindOk) ID() MethodID  { return classQueue<<16 | 51 }
func (*QueueUnbindOk) fields(*codec) {}
