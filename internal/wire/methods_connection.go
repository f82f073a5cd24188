package wire

import "github.com/warren/warren/internal/field"

// ConnectionStart is connection.start.
type ConnectionStart struct {
	Major      uint8
	Minor      uint8
	Properties field.Table
	Mechanisms []byte
	Locales    []byte
}

func (*ConnectionStart) ID() MethodID { return classConnection<<16 | 10 }
func (m *ConnectionStart) fields(c *codec) {
	c.octet(&m.Major)
	c.octet(&m.Minor)
	c.table(&m.Properties)
	c.longBytes(&m.Mechanisms)
	c.longBytes(&m.Locales)
}

// ConnectionStartOk is connection.start-ok.
type ConnectionStartOk struct {
	Properties field.Table
	Mechanism  string
	Response   []byte
	Locale     string
}

func (*ConnectionStartOk) ID() MethodID { return classConnection<<16 | 11 }
func (m *ConnectionStartOk) fields(c *codec) {
	c.table(&m.Properties)
	c.shortString(&m.Mechanism)
	c.longBytes(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionTune is connection.tune.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return classConnection<<16 | 30 }
func (m *ConnectionTune) fields(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk is connection.tune-ok.
type ConnectionTuneOk ConnectionTune

func (*ConnectionTuneOk) ID() MethodID      { return classConnection<<16 | 31 }
func (m *ConnectionTuneOk) fields(c *codec) { (*ConnectionTune)(m).fields(c) }

// ConnectionOpen is connection.open.
type ConnectionOpen struct{ VHost string }

func (*ConnectionOpen) ID() MethodID { return classConnection<<16 | 40 }
func (m *ConnectionOpen) fields(c *codec) {
	c.shortString(&m.VHost)
	c.shortString(new(string))
	c.octet(new(uint8))
}

// ConnectionOpenOk is connection.open-ok.
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) ID() MethodID    { return classConnection<<16 | 41 }
func (*ConnectionOpenOk) fields(c *codec) { c.shortString(new(string)) }

// ConnectionClose is connection.close.
type ConnectionClose struct {
	Code  ReplyCode
	Text  string
	Cause MethodID
}

func (*ConnectionClose) ID() MethodID { return classConnection<<16 | 50 }
func (m *ConnectionClose) fields(c *codec) {
	c.short((*uint16)(&m.Code))
	c.shortString(&m.Text)
	c.long((*uint32)(&m.Cause))
}

// ConnectionCloseOk is connection.close-ok.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) ID() MethodID  { return classConnection<<16 | 51 }
func (*ConnectionCloseOk) fields(*codec) {}

// ConnectionBlocked is connection.blocked.
type ConnectionBlocked struct{ Reason string }

func (*ConnectionBlocked) ID() MethodID      { return classConnection<<16 | 60 }
func (m *ConnectionBlocked) fields(c *codec) { c.shortString(&m.Reason) }

// ConnectionUnblocked is connection.unblocked.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) ID() MethodID  { return classConnection<<16 | 61 }
func (*ConnectionUnblocked) fields(*codec) {}

// ConnectionUpdateSecret is connection.update-secret.
type ConnectionUpdateSecret struct {
	Secret []byte
	Reason string
}

func (*ConnectionUpdateSecret) ID() MethodID { return classConnection<<16 | 70 }
func (m *ConnectionUpdateSecret) fields(c *codec) {
	c.longBytes(&m.Secret)
	c.shortString(&m.Reason)
}

// ConnectionUpdateSecretOk is connection.update-secret-ok.
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) ID() MethodID  { return classConnection<<16 | 71 }
func (*ConnectionUpdateSecretOk) fields(*codec) {}

// ChannelOpen is channel.open.
type ChannelOpen struct{}

func (*ChannelOpen) ID() MethodID    { return classChannel<<16 | 10 }
func (*ChannelOpen) fields(c *codec) { c.shortString(new(string)) }

// ChannelOpenOk is channel.open-ok.
type ChannelOpenOk struct{}

func (*ChannelOpenOk) ID() MethodID    { return classChannel<<16 | 11 }
func (*ChannelOpenOk) fields(c *codec) { c.longBytes(new([]byte)) }

// ChannelFlow is channel.flow.
type ChannelFlow struct{ Active bool }

func (*ChannelFlow) ID() MethodID      { return classChannel<<16 | 20 }
func (m *ChannelFlow) fields(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk is channel.flow-ok.
type ChannelFlowOk ChannelFlow

func (*ChannelFlowOk) ID() MethodID      { return classChannel<<16 | 21 }
func (m *ChannelFlowOk) fields(c *codec) { (*ChannelFlow)(m).fields(c) }

// ChannelClose is channel.close.
type ChannelClose ConnectionClose

func (*ChannelClose) ID() MethodID      { return classChannel<<16 | 40 }
func (m *ChannelClose) fields(c *codec) { (*ConnectionClose)(m).fields(c) }

// ChannelCloseOk is channel.close-ok.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) ID() MethodID  { return classChannel<<16 | 41 }
func (*ChannelCloseOk) fields(*codec) {}

// AccessRequest is access.request.
type AccessRequest struct{}

func (*AccessRequest) ID() MethodID { return classAccess<<16 | 10 }
func (*AccessRequest) fields(c *codec) {
	c.shortString(new(string))
	c.octet(new(uint8))
}

// AccessRequestOk is access.request-ok.
type AccessRequestOk struct{ Ticket uint16 }

func (*AccessRequestOk) ID() MethodID      { return classAccess<<16 | 11 }
func (m *AccessRequestOk) fields(c *codec) { c.short(&m.Ticket) }
