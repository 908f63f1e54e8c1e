//! Between AMQP content and the stored message.
//!
//! A publish is stored with its own property bytes, and the envelope holds what the core acts on. What the broker
//! adds later lives in the envelope too, and becomes headers only on the way out.

mod format;
mod inbound;
mod outbound;

pub use format::AmqpFormat;
pub(crate) use inbound::envelope;
pub(crate) use outbound::{Marks, translate};

use std::borrow::Cow;

use junctionmq_core::{Delivery, Options};
use junctionmq_message::{FormatId, Message, Timestamp, TranslateError};

use crate::wire::{Properties, TableBuf};

const CC: &str = "CC";
const BCC: &str = "BCC";
const DELIVER_AFTER: &str = "x-deliver-after";
const DELAY: &str = "x-delay";

/// Hands `store` the message that an AMQP client's publish would be. The error names the property that is wrong.
pub fn with_published<T>(
    routing_key: &str,
    properties: Properties<'_>,
    body: &[u8],
    store: impl FnOnce(Message<'_>) -> T,
) -> Result<T, String> {
    let (envelope, encoded, mut rewriter) =
        (envelope(routing_key, &properties)?, properties.to_vec(), Rewriter::default());
    Ok(store(Message { envelope, properties: rewriter.for_storage(properties, &encoded, None), body }))
}

/// The encoded properties and the body that an AMQP client would be sent for a delivery.
pub fn delivered<'a>(
    delivery: &'a Delivery,
    options: &Options,
    now: Timestamp,
) -> Result<(Vec<u8>, Cow<'a, [u8]>), TranslateError> {
    let message = delivery.message();
    let (properties, body) = match message.envelope.format {
        FormatId::AMQP => (message.properties.to_vec(), message.body.into()),
        _ => translate(options.formats.of(&message)?, &message, options.max_message_bytes, now)?,
    };
    Ok((Rewriter::default().for_delivery(&message.envelope, &properties, Marks::of(delivery))?.to_vec(), body))
}

/// Reads properties that were checked when they were published.
fn stored_properties(stored: &[u8]) -> Result<Properties<'_>, TranslateError> {
    Properties::decode(stored).map_err(|error| TranslateError(format!("bad AMQP properties: {error}")))
}

/// Buffers in which properties are rewritten, kept from one message to the next.
#[derive(Default)]
pub(crate) struct Rewriter {
    headers: TableBuf,
    encoded: Vec<u8>,
}

impl Rewriter {
    /// Encodes `properties` with the headers gathered in this rewriter.
    fn finish(&mut self, properties: Properties<'_>) -> &[u8] {
        self.encoded.clear();
        let headers = self.headers.as_table();
        let has_headers = properties.headers.is_some() || !headers.as_bytes().is_empty();
        Properties { headers: has_headers.then_some(headers), ..properties }.encode(&mut self.encoded);
        &self.encoded
    }
}
