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

use junctionmq_message::TranslateError;

use crate::wire::{Properties, TableBuf};

const CC: &str = "CC";
const BCC: &str = "BCC";
const GROUP: &str = "JMSXGroupID";
const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
const DELIVER_AFTER: &str = "x-deliver-after";
const DELAY: &str = "x-delay";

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
