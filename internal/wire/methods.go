package wire

const (
	classConnection = 10
	classChannel    = 20
	classAccess     = 30
	classExchange   = 40
	classQueue      = 50
	classBasic      = 60
	classConfirm    = 85
	classTx         = 90
)

type knownMethod struct {
	name   string
	create func() Method
}

func method[M any, P interface {
	*M
	Method
}](name string) knownMethod {
	return knownMethod{name, func() Method { return P(new(M)) }}
}

func byID(list ...knownMethod) map[MethodID]knownMethod {
	index := make(map[MethodID]knownMethod, len(list))
	for _, m := range list {
		index[m.create().ID()] = m
	}
	return index
}

var methods = byID(
	method[ConnectionStart]("connection.start"),
	method[ConnectionStartOk]("connection.start-ok"),
	method[ConnectionTune]("connection.tune"),
	method[ConnectionTuneOk]("connection.tune-ok"),
	method[ConnectionOpen]("connection.open"),
	method[ConnectionOpenOk]("connection.open-ok"),
	method[ConnectionClose]("connection.close"),
	method[ConnectionCloseOk]("connection.close-ok"),
	method[ConnectionBlocked]("connection.blocked"),
	method[ConnectionUnblocked]("connection.unblocked"),
	method[ConnectionUpdateSecret]("connection.update-secret"),
	method[ConnectionUpdateSecretOk]("connection.update-secret-ok"),
	method[ChannelOpen]("channel.open"),
	method[ChannelOpenOk]("channel.open-ok"),
	method[ChannelFlow]("channel.flow"),
	method[ChannelFlowOk]("channel.flow-ok"),
	method[ChannelClose]("channel.close"),
	method[ChannelCloseOk]("channel.close-ok"),
	method[AccessRequest]("access.request"),
	method[AccessRequestOk]("access.request-ok"),
	method[ExchangeDeclare]("exchange.declare"),
	method[ExchangeDeclareOk]("exchange.declare-ok"),
	method[ExchangeDelete]("exchange.delete"),
	method[ExchangeDeleteOk]("exchange.delete-ok"),
	method[ExchangeBind]("exchange.bind"),
	method[ExchangeBindOk]("exchange.bind-ok"),
	method[ExchangeUnbind]("exchange.unbind"),
	method[ExchangeUnbindOk]("exchange.unbind-ok"),
	method[QueueDeclare]("queue.declare"),
	method[QueueDeclareOk]("queue.declare-ok"),
	method[QueueBind]("queue.bind"),
	method[QueueBindOk]("queue.bind-ok"),
	method[QueuePurge]("queue.purge"),
	method[QueuePurgeOk]("queue.purge-ok"),
	method[QueueDelete]("queue.delete"),
	method[QueueDeleteOk]("queue.delete-ok"),
	method[QueueUnbind]("queue.unbind"),
	method[QueueUnbindOk]("queue.unbind-ok"),
	method[BasicQos]("basic.qos"),
	method[BasicQosOk]("basic.qos-ok"),
	method[BasicConsume]("basic.consume"),
	method[BasicConsumeOk]("basic.consume-ok"),
	method[BasicCancel]("basic.cancel"),
	method[BasicCancelOk]("basic.cancel-ok"),
	method[BasicPublish]("basic.publish"),
	method[BasicReturn]("basic.return"),
	method[BasicDeliver]("basic.deliver"),
	method[BasicGet]("basic.get"),
	method[BasicGetOk]("basic.get-ok"),
	method[BasicGetEmpty]("basic.get-empty"),
	method[BasicAck]("basic.ack"),
	method[BasicReject]("basic.reject"),
	method[BasicRecoverAsync]("basic.recover-async"),
	method[BasicRecover]("basic.recover"),
	method[BasicRecoverOk]("basic.recover-ok"),
	method[BasicNack]("basic.nack"),
	method[ConfirmSelect]("confirm.select"),
	method[ConfirmSelectOk]("confirm.select-ok"),
	method[TxSelect]("tx.select"),
	method[TxSelectOk]("tx.select-ok"),
	method[TxCommit]("tx.commit"),
	method[TxCommitOk]("tx.commit-ok"),
	method[TxRollback]("tx.rollback"),
	method[TxRollbackOk]("tx.rollback-ok"),
)
