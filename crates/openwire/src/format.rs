//! Shows a stored OpenWire message to selectors and to other protocols.

use junctionmq_message::property::GROUP_SEQUENCE;
use junctionmq_message::{Body, Envelope, Format, FormatId, Message, ReplyTo, TranslateError, View};

use crate::stored;
use crate::wire::{self, Destination, DestinationKind, MessageId, MessageKind, Text};

/// The reader of messages that OpenWire clients sent.
#[derive(Debug, Clone, Copy)]
pub struct OpenWireFormat;

impl Format for OpenWireFormat {
    fn id(&self) -> FormatId {
        FormatId::OPENWIRE
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        let stored::Headers { message: headers, properties } =
            stored::decode(message.properties).map_err(unreadable)?;
        let mut properties = wire::typed::decode_map(properties).map_err(unreadable)?;
        if headers.group_sequence != 0 {
            properties.insert(GROUP_SEQUENCE, headers.group_sequence);
        }
        let owned = |text: Option<Text>| text.as_deref().map(str::to_owned);
        Ok(View {
            id: headers.message_id.map(|id| id_of_copy(id, &message.envelope).to_string()),
            correlation_id: owned(headers.correlation_id),
            reply_to: headers.reply_to.map(reply_address),
            kind: owned(headers.jms_type),
            sent: u64::try_from(headers.timestamp).ok().filter(|time| *time > 0),
            user: owned(headers.user_id),
            content_type: None,
            properties,
        })
    }

    fn body<'a>(&self, message: &Message<'a>, limit_bytes: usize) -> Result<Body<'a>, TranslateError> {
        let headers = stored::decode(message.properties).map_err(unreadable)?.message;
        match (headers.kind, headers.remote_blob_url) {
            (MessageKind::Blob, Some(url)) => Ok(Body::Text(url.to_string().into())),
            (kind, _) => wire::decode_body(kind, message.body, headers.compressed, limit_bytes).map_err(unreadable),
        }
    }
}

pub(crate) fn unreadable(error: impl std::fmt::Display) -> TranslateError {
    TranslateError(format!("the OpenWire message cannot be read: {error}"))
}

fn reply_address(destination: Destination) -> ReplyTo {
    let name = destination.name.to_string();
    match destination.kind {
        DestinationKind::Queue | DestinationKind::TempQueue => ReplyTo::Queue(name),
        DestinationKind::Topic | DestinationKind::TempTopic => ReplyTo::Topic(name),
    }
}

/// Gives each copy of a repeating schedule its own id, since a client discards an id that it has already consumed.
///
/// The copies count as the messages of a producer of their own.
pub(crate) fn id_of_copy(mut id: MessageId, envelope: &Envelope) -> MessageId {
    if envelope.repetition > 0 {
        if let Some(producer) = &mut id.producer_id {
            producer.connection_id = format!("{}-{}", producer.connection_id, id.producer_sequence_id).into();
        }
        id.text_view = id.text_view.map(|text| format!("{text}:{}", envelope.repetition).into());
        id.producer_sequence_id = envelope.repetition.cast_signed();
    }
    id
}
