//! Every method of AMQP 0-9-1 and of RabbitMQ's extensions, generated from one table.
//!
//! Each is a struct whose fields carry the specification's names. `&str` is a short string and `&[u8]` a long one.
//! Reserved fields are skipped when read and zero when written.

use std::fmt;

use super::primitive::{Reader, Writer};
use super::{DecodeError, FieldTable};

/// The class and method ids that open a method frame, and that a close blames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MethodId {
    /// The class id.
    pub class: u16,
    /// The method's id within its class.
    pub method: u16,
}

/// The arguments of one method, which [`write_method`](super::write_method) can frame.
pub trait Arguments {
    /// Appends the payload of the method's frame.
    fn encode(&self, out: &mut Vec<u8>);
}

/// A row reads `Struct "name" (class, method) [reserved before] { fields } [reserved after]`.
macro_rules! methods {
    ($(
        $method:ident $(<$life:lifetime>)? $name:literal ($class_id:literal, $method_id:literal)
        $([$before:ty])? { $($field:ident: $kind:ty),* } $([$($after:ty),*])?
    )*) => {
        $(
            #[doc = concat!("`", $name, "`.")]
            #[derive(Debug, Clone, Copy, Default, PartialEq)]
            pub struct $method $(<$life>)? {
                $(
                    #[doc = concat!("The `", stringify!($field), "` argument.")]
                    pub $field: $kind,
                )*
            }

            impl $(<$life>)? $method $(<$life>)? {
                /// The ids of this method.
                pub const ID: MethodId = MethodId { class: $class_id, method: $method_id };
            }

            impl $(<$life>)? Arguments for $method $(<$life>)? {
                #[inline]
                fn encode(&self, out: &mut Vec<u8>) {
                    let mut writer = Writer::new(out);
                    writer.write(Self::ID.class);
                    writer.write(Self::ID.method);
                    $(writer.write(<$before>::default());)?
                    $(writer.write(self.$field);)*
                    $($(writer.write(<$after>::default());)*)?
                }
            }
        )*

        /// Any method.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum Method<'a> {
            $(
                #[doc = concat!("`", $name, "`.")]
                $method($method $(<$life>)?),
            )*
        }

        impl<'a> Method<'a> {
            /// Decodes the payload of a method frame.
            pub fn decode(payload: &'a [u8]) -> Result<Self, DecodeError> {
                let mut reader = Reader::new(payload);
                let method = match (reader.read()?, reader.read()?) {
                    $(($class_id, $method_id) => {
                        $(reader.read::<$before>()?;)?
                        let arguments = $method { $($field: reader.read()?),* };
                        $($(reader.read::<$after>()?;)*)?
                        Self::$method(arguments)
                    })*
                    (class, method) => return Err(DecodeError::UnknownMethod(MethodId { class, method })),
                };
                reader.finish()?;
                Ok(method)
            }

            /// The method's class and method ids.
            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$method(_) => $method::ID,)*
                }
            }
        }

        impl Arguments for Method<'_> {
            fn encode(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$method(arguments) => arguments.encode(out),)*
                }
            }
        }

        /// The method's name, such as `basic.publish`, or its ids if it has none.
        impl fmt::Display for MethodId {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match (self.class, self.method) {
                    $(($class_id, $method_id) => f.write_str($name),)*
                    (class, method) => write!(f, "{class}.{method}"),
                }
            }
        }
    };
}

methods! {
    ConnectionStart<'a> "connection.start" (10, 10) {
        version_major: u8, version_minor: u8, server_properties: FieldTable<'a>, mechanisms: &'a [u8], locales: &'a [u8]
    }
    ConnectionStartOk<'a> "connection.start-ok" (10, 11) {
        client_properties: FieldTable<'a>, mechanism: &'a str, response: &'a [u8], locale: &'a str
    }
    ConnectionSecure<'a> "connection.secure" (10, 20) { challenge: &'a [u8] }
    ConnectionSecureOk<'a> "connection.secure-ok" (10, 21) { response: &'a [u8] }
    ConnectionTune "connection.tune" (10, 30) { channel_max: u16, frame_max: u32, heartbeat: u16 }
    ConnectionTuneOk "connection.tune-ok" (10, 31) { channel_max: u16, frame_max: u32, heartbeat: u16 }
    ConnectionOpen<'a> "connection.open" (10, 40) { virtual_host: &'a str } [&str, bool]
    ConnectionOpenOk "connection.open-ok" (10, 41) [&str] {}
    ConnectionClose<'a> "connection.close" (10, 50) {
        reply_code: u16, reply_text: &'a str, class_id: u16, method_id: u16
    }
    ConnectionCloseOk "connection.close-ok" (10, 51) {}
    ConnectionBlocked<'a> "connection.blocked" (10, 60) { reason: &'a str }
    ConnectionUnblocked "connection.unblocked" (10, 61) {}
    ConnectionUpdateSecret<'a> "connection.update-secret" (10, 70) { new_secret: &'a [u8], reason: &'a str }
    ConnectionUpdateSecretOk "connection.update-secret-ok" (10, 71) {}

    ChannelOpen "channel.open" (20, 10) [&str] {}
    ChannelOpenOk "channel.open-ok" (20, 11) [&[u8]] {}
    ChannelFlow "channel.flow" (20, 20) { active: bool }
    ChannelFlowOk "channel.flow-ok" (20, 21) { active: bool }
    ChannelClose<'a> "channel.close" (20, 40) { reply_code: u16, reply_text: &'a str, class_id: u16, method_id: u16 }
    ChannelCloseOk "channel.close-ok" (20, 41) {}

    AccessRequest<'a> "access.request" (30, 10) {
        realm: &'a str, exclusive: bool, passive: bool, active: bool, write: bool, read: bool
    }
    AccessRequestOk "access.request-ok" (30, 11) { ticket: u16 }

    ExchangeDeclare<'a> "exchange.declare" (40, 10) [u16] {
        exchange: &'a str, kind: &'a str, passive: bool, durable: bool, auto_delete: bool, internal: bool,
        no_wait: bool, arguments: FieldTable<'a>
    }
    ExchangeDeclareOk "exchange.declare-ok" (40, 11) {}
    ExchangeDelete<'a> "exchange.delete" (40, 20) [u16] { exchange: &'a str, if_unused: bool, no_wait: bool }
    ExchangeDeleteOk "exchange.delete-ok" (40, 21) {}
    ExchangeBind<'a> "exchange.bind" (40, 30) [u16] {
        destination: &'a str, source: &'a str, routing_key: &'a str, no_wait: bool, arguments: FieldTable<'a>
    }
    ExchangeBindOk "exchange.bind-ok" (40, 31) {}
    ExchangeUnbind<'a> "exchange.unbind" (40, 40) [u16] {
        destination: &'a str, source: &'a str, routing_key: &'a str, no_wait: bool, arguments: FieldTable<'a>
    }
    ExchangeUnbindOk "exchange.unbind-ok" (40, 51) {}

    QueueDeclare<'a> "queue.declare" (50, 10) [u16] {
        queue: &'a str, passive: bool, durable: bool, exclusive: bool, auto_delete: bool, no_wait: bool,
        arguments: FieldTable<'a>
    }
    QueueDeclareOk<'a> "queue.declare-ok" (50, 11) { queue: &'a str, message_count: u32, consumer_count: u32 }
    QueueBind<'a> "queue.bind" (50, 20) [u16] {
        queue: &'a str, exchange: &'a str, routing_key: &'a str, no_wait: bool, arguments: FieldTable<'a>
    }
    QueueBindOk "queue.bind-ok" (50, 21) {}
    QueuePurge<'a> "queue.purge" (50, 30) [u16] { queue: &'a str, no_wait: bool }
    QueuePurgeOk "queue.purge-ok" (50, 31) { message_count: u32 }
    QueueDelete<'a> "queue.delete" (50, 40) [u16] { queue: &'a str, if_unused: bool, if_empty: bool, no_wait: bool }
    QueueDeleteOk "queue.delete-ok" (50, 41) { message_count: u32 }
    QueueUnbind<'a> "queue.unbind" (50, 50) [u16] {
        queue: &'a str, exchange: &'a str, routing_key: &'a str, arguments: FieldTable<'a>
    }
    QueueUnbindOk "queue.unbind-ok" (50, 51) {}

    BasicQos "basic.qos" (60, 10) { prefetch_size: u32, prefetch_count: u16, global: bool }
    BasicQosOk "basic.qos-ok" (60, 11) {}
    BasicConsume<'a> "basic.consume" (60, 20) [u16] {
        queue: &'a str, consumer_tag: &'a str, no_local: bool, no_ack: bool, exclusive: bool, no_wait: bool,
        arguments: FieldTable<'a>
    }
    BasicConsumeOk<'a> "basic.consume-ok" (60, 21) { consumer_tag: &'a str }
    BasicCancel<'a> "basic.cancel" (60, 30) { consumer_tag: &'a str, no_wait: bool }
    BasicCancelOk<'a> "basic.cancel-ok" (60, 31) { consumer_tag: &'a str }
    BasicPublish<'a> "basic.publish" (60, 40) [u16] {
        exchange: &'a str, routing_key: &'a str, mandatory: bool, immediate: bool
    }
    BasicReturn<'a> "basic.return" (60, 50) {
        reply_code: u16, reply_text: &'a str, exchange: &'a str, routing_key: &'a str
    }
    BasicDeliver<'a> "basic.deliver" (60, 60) {
        consumer_tag: &'a str, delivery_tag: u64, redelivered: bool, exchange: &'a str, routing_key: &'a str
    }
    BasicGet<'a> "basic.get" (60, 70) [u16] { queue: &'a str, no_ack: bool }
    BasicGetOk<'a> "basic.get-ok" (60, 71) {
        delivery_tag: u64, redelivered: bool, exchange: &'a str, routing_key: &'a str, message_count: u32
    }
    BasicGetEmpty "basic.get-empty" (60, 72) [&str] {}
    BasicAck "basic.ack" (60, 80) { delivery_tag: u64, multiple: bool }
    BasicReject "basic.reject" (60, 90) { delivery_tag: u64, requeue: bool }
    BasicRecoverAsync "basic.recover-async" (60, 100) { requeue: bool }
    BasicRecover "basic.recover" (60, 110) { requeue: bool }
    BasicRecoverOk "basic.recover-ok" (60, 111) {}
    BasicNack "basic.nack" (60, 120) { delivery_tag: u64, multiple: bool, requeue: bool }

    ConfirmSelect "confirm.select" (85, 10) { no_wait: bool }
    ConfirmSelectOk "confirm.select-ok" (85, 11) {}

    TxSelect "tx.select" (90, 10) {}
    TxSelectOk "tx.select-ok" (90, 11) {}
    TxCommit "tx.commit" (90, 20) {}
    TxCommitOk "tx.commit-ok" (90, 21) {}
    TxRollback "tx.rollback" (90, 30) {}
    TxRollbackOk "tx.rollback-ok" (90, 31) {}
}
