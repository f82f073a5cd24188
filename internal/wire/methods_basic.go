package wire

import "github.com/warren/warren/internal/field"

// BasicQos is basic.qos.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return classBasic<<16 | 10 }
func (m *BasicQos) fields(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk is basic.qos-ok.
type BasicQosOk struct{}

func (*BasicQosOk) ID() MethodID  { return classBasic<<16 | 11 }
func (*BasicQosOk) fields(*codec) {}

// BasicConsume is basic.consume.
type BasicConsume struct {
	Queue                             string
	Tag                               string
	NoLocal, NoAck, Exclusive, NoWait bool
	Arguments                         field.Table
}

func (*BasicConsume) ID() MethodID { return classBasic<<16 | 20 }
func (m *BasicConsume) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.shortString(&m.Tag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk is basic.consume-ok.
type BasicConsumeOk struct{ Tag string }

func (*BasicConsumeOk) ID() MethodID      { return classBasic<<16 | 21 }
func (m *BasicConsumeOk) fields(c *codec) { c.shortString(&m.Tag) }

// BasicCancel is basic.cancel.
type BasicCancel struct {
	Tag    string
	NoWait bool
}

func (*BasicCancel) ID() MethodID { return classBasic<<16 | 30 }
func (m *BasicCancel) fields(c *codec) {
	c.shortString(&m.Tag)
	c.bits(&m.NoWait)
}

// BasicCancelOk is basic.cancel-ok.
type BasicCancelOk BasicConsumeOk

func (*BasicCancelOk) ID() MethodID      { return classBasic<<16 | 31 }
func (m *BasicCancelOk) fields(c *codec) { (*BasicConsumeOk)(m).fields(c) }

// BasicPublish is basic.publish.
type BasicPublish struct {
	Exchange             []byte
	Key                  []byte
	Mandatory, Immediate bool
}

func (*BasicPublish) ID() MethodID { return classBasic<<16 | 40 }
func (m *BasicPublish) fields(c *codec) {
	c.reserved()
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.Key)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn is basic.return.
type BasicReturn struct {
	Code     ReplyCode
	Text     string
	Exchange []byte
	Key      []byte
}

func (*BasicReturn) ID() MethodID { return classBasic<<16 | 50 }
func (m *BasicReturn) fields(c *codec) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.Key)
}

// BasicDeliver is basic.deliver.
type BasicDeliver struct {
	ConsumerTag []byte
	Tag         uint64
	Redelivered bool
	Exchange    []byte
	Key         []byte
}

func (*BasicDeliver) ID() MethodID { return classBasic<<16 | 60 }
func (m *BasicDeliver) fields(c *codec) {
	c.shortBytes(&m.ConsumerTag)
	c.longLong(&m.Tag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.Key)
}

// BasicGet is basic.get.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) ID() MethodID { return classBasic<<16 | 70 }
func (m *BasicGet) fields(c *codec) {
	c.reserved()
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk is basic.get-ok.
type BasicGetOk struct {
	Tag         uint64
	Redelivered bool
	Exchange    []byte
	Key         []byte
	Messages    uint32
}

func (*BasicGetOk) ID() MethodID { return classBasic<<16 | 71 }
func (m *BasicGetOk) fields(c *codec) {
	c.longLong(&m.Tag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.Key)
	c.long(&m.Messages)
}

// BasicGetEmpty is basic.get-empty.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) ID() MethodID    { return classBasic<<16 | 72 }
func (*BasicGetEmpty) fields(c *codec) { c.shortString(new(string)) }

// BasicAck is basic.ack.
type BasicAck struct {
	Tag      uint64
	Multiple bool
}

func (*BasicAck) ID() MethodID { return classBasic<<16 | 80 }
func (m *BasicAck) fields(c *codec) {
	c.longLong(&m.Tag)
	c.bits(&m.Multiple)
}

// BasicReject is basic.reject.
type BasicReject struct {
	Tag     uint64
	Requeue bool
}

func (*BasicReject) ID() MethodID { return classBasic<<16 | 90 }
func (m *BasicReject) fields(c *codec) {
	c.longLong(&m.Tag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is basic.recover-async.
type BasicRecoverAsync BasicRecover

func (*BasicRecoverAsync) ID() MethodID      { return classBasic<<16 | 100 }
func (m *BasicRecoverAsync) fields(c *codec) { (*BasicRecover)(m).fields(c) }

// BasicRecover is basic.recover.
type BasicRecover struct{ Requeue bool }

func (*BasicRecover) ID() MethodID      { return classBasic<<16 | 110 }
func (m *BasicRecover) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk is basic.recover-ok.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) ID() MethodID  { return classBasic<<16 | 111 }
func (*BasicRecoverOk) fields(*codec) {}

// BasicNack is basic.nack.
type BasicNack struct {
	Tag               uint64
	Multiple, Requeue bool
}

func (*BasicNack) ID() MethodID { return classBasic<<16 | 120 }
func (m *BasicNack) fields(c *codec) {
	c.longLong(&m.Tag)
	c.bits(&m.Multiple, &m.Requeue)
}

// ConfirmSelect is confirm.select.
type ConfirmSelect struct{ NoWait bool }

func (*ConfirmSelect) ID() MethodID      { return classConfirm<<16 | 10 }
func (m *ConfirmSelect) fields(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk is confirm.select-ok.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) ID() MethodID  { return classConfirm<<16 | 11 }
func (*ConfirmSelectOk) fields(*codec) {}

// TxSelect is tx.select.
type TxSelect struct{}

func (*TxSelect) ID() MethodID  { return classTx<<16 | 10 }
func (*TxSelect) fields(*codec) {}

// TxSelectOk is tx.select-ok.
type TxSelectOk struct{}

func (*TxSelectOk) ID() MethodID  { return classTx<<16 | 11 }
func (*TxSelectOk) fields(*codec) {}

// TxCommit is tx.commit.
type TxCommit struct{}

func (*TxCommit) ID() MethodID  { return classTx<<16 | 20 }
func (*TxCommit) fields(*codec) {}

// TxCommitOk is tx.commit-ok.
type TxCommitOk struct{}

func (*TxCommitOk) ID() MethodID  { return classTx<<16 | 21 }
func (*TxCommitOk) fields(*codec) {}

// TxRollback is tx.rollback.
type TxRollback struct{}

func (*TxRollback) ID() MethodID  { return classTx<<16 | 30 }
func (*TxRollback) fields(*codec) {}

// TxRollbackOk is tx.rollback-ok.
type TxRollbackOk struct{}

func (*TxRollbackOk) ID() MethodID  { return classTx<<16 | 31 }
func (*TxRollbackOk) fields(*codec) {}
