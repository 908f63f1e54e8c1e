//! A client's send, as the core stores it: an envelope, the stored headers, and the content as it came.

use junctionmq_core::{ChannelId, TransactionId};
use junctionmq_jms::{self as jms, ErrorKind};
use junctionmq_message::{Envelope, Expiry, FormatId, Producer, Table};

use super::fault::{Result, required};
use super::{Core, destinations};
use crate::wire::{Message, Text, typed};
use crate::{OpenWireFormat, stored};

/// The most that a message's properties may take on the wire.
pub const MAX_PROPERTY_BYTES: usize = 1 << 20;

/// What the Java client takes from a producer's window for `message`.
pub fn window_bytes(message: &Message) -> usize {
    1024 + [&message.content, &message.marshalled_properties].into_iter().flatten().map(Vec::len).sum::<usize>()
}

/// What is the same for all of one connection's sends.
pub struct Sender {
    channel: ChannelId,
    connection_id: Text,
    user: String,
    /// Only a `failover:` client resends, so only its producers take a place in the core's resend window.
    may_resend: bool,
}

impl Sender {
    pub fn new(channel: ChannelId, connection_id: Text, user: &str, may_resend: bool) -> Self {
        Self { channel, connection_id, user: user.to_owned(), may_resend }
    }

    pub fn connection_id(&self) -> &str {
        &self.connection_id
    }

    pub fn send(&self, core: &mut Core, mut message: Message, transaction: Option<TransactionId>) -> Result<()> {
        // AMQP consumers trust a message's user, so a sender may name only itself.
        message.user_id.take_if(|user| **user != self.user);
        let destinations = destinations::parse(message.destination.as_ref())?;
        let id = required(message.message_id.as_ref(), "message id")?;
        let producer = required(id.producer_id.as_ref(), "producer id")?;
        let properties = properties(&message)?;

        let sequence = u64::try_from(id.producer_sequence_id).ok().filter(|_| self.may_resend);
        let numbered = sequence.map(|sequence| (producer.to_string(), sequence));
        let time = |ms: i64| u64::try_from(ms).ok().filter(|ms| *ms > 0);
        let mut envelope = Envelope {
            format: FormatId::OPENWIRE,
            persistent: message.persistent,
            priority: Some(message.priority.clamp(0, 9).cast_unsigned()),
            expiry: time(message.expiration).map_or(Expiry::Never, Expiry::At),
            group: message.group_id.as_deref(),
            ends_group: message.group_sequence < 0,
            producer: numbered.as_ref().map(|(id, sequence)| Producer { id, sequence: *sequence }),
            origin: destinations.iter().any(|one| one.kind.is_topic()).then_some(&self.connection_id),
            ..Envelope::default()
        };
        jms::read_properties(&properties, time(message.timestamp), &mut envelope)?;

        let mut headers = Vec::with_capacity(128 + message.marshalled_properties.as_ref().map_or(0, Vec::len));
        stored::encode(&message, id, producer, &mut headers);
        let body = message.content.as_deref().unwrap_or_default();
        let stored = junctionmq_message::Message { envelope, properties: &headers, body };
        Ok(jms::send(core, self.channel, &destinations, stored, &OpenWireFormat, transaction)?)
    }
}

/// Properties that cannot be read are refused now, so that no selector or consumer meets them later.
fn properties(message: &Message) -> std::result::Result<Table, jms::Error> {
    let bytes = message.marshalled_properties.as_deref().unwrap_or_default();
    if bytes.len() > MAX_PROPERTY_BYTES {
        let cause = format!("the properties take {} bytes, over the limit of {MAX_PROPERTY_BYTES}", bytes.len());
        return Err(ErrorKind::MessageFormat.because(cause));
    }
    typed::decode_map(bytes)
        .map_err(|error| ErrorKind::MessageFormat.because(format_args!("the properties are malformed: {error}")))
}
