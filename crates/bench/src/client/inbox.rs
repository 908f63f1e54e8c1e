//! Turns the bytes from a broker into events. It does no I/O.

use bytes::{Buf, BytesMut};
use junctionmq_amqp::wire::method::{ChannelClose, ConnectionClose};
use junctionmq_amqp::wire::{ContentHeader, Frame, FrameKind, Method, MethodId, Properties};

use super::Error;

/// The largest frame that the client agrees to.
pub(super) const FRAME_MAX: u32 = 128 << 10;
/// The largest body that the client takes, which is the most that any broker can be set to allow.
const MAX_BODY_BYTES: u64 = 1 << 30;

/// Something that the broker said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A whole message arrived, which [`Connection::message`](super::Connection::message) shows until the next event.
    Delivery,
    /// The broker took responsibility for a publish.
    Confirm {
        /// The publish's number, from 1.
        tag: u64,
        /// Whether all earlier ones are meant too.
        multiple: bool,
    },
    /// The broker stopped taking messages for now, for this reason.
    Blocked(String),
    /// Any other method.
    Other(MethodId),
}

/// A delivered message.
#[derive(Debug, Clone, Default)]
pub struct Message {
    /// What acknowledges it.
    pub tag: u64,
    /// Whether it may have been delivered before.
    pub redelivered: bool,
    /// The exchange that it was published to.
    pub exchange: String,
    /// The key that it was published with.
    pub routing_key: String,
    /// Its body.
    pub body: Vec<u8>,
    properties: Vec<u8>,
}

impl Message {
    /// Decodes its properties.
    pub fn properties(&self) -> Result<Properties<'_>, Error> {
        Ok(Properties::decode(&self.properties)?)
    }
}

#[derive(Debug, Clone, Copy, Default)]
enum Due {
    #[default]
    Method,
    Header,
    Body {
        size: usize,
    },
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    pub bytes: BytesMut,
    pub assembly: Assembly,
}

/// What the frames so far add up to. The buffers are reused from one message to the next.
#[derive(Debug, Default)]
pub(super) struct Assembly {
    due: Due,
    pub message: Message,
    /// The payload behind the latest [`Event::Other`].
    pub reply: Vec<u8>,
}

impl Inbox {
    /// The next event, if all its frames have arrived.
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        while let Some(frame) = Frame::parse(&self.bytes, FRAME_MAX)? {
            let event = self.assembly.add(frame);
            self.bytes.advance(frame.size());
            if let Some(event) = event? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }
}

impl Assembly {
    fn add(&mut self, frame: Frame<'_>) -> Result<Option<Event>, Error> {
        let size = match (frame.kind, self.due) {
            (FrameKind::Heartbeat, _) => return Ok(None),
            (FrameKind::Method, Due::Method) => return self.add_method(frame.payload),
            (FrameKind::Method, _) if frame.channel == 0 => return self.add_method(frame.payload),
            (FrameKind::Header, Due::Header) => self.add_header(ContentHeader::decode(frame.payload)?)?,
            (FrameKind::Body, Due::Body { size }) if frame.payload.len() <= size - self.message.body.len() => {
                self.message.body.extend_from_slice(frame.payload);
                size
            }
            _ => return Err(Error::BadContent),
        };
        let whole = self.message.body.len() == size;
        self.due = if whole { Due::Method } else { Due::Body { size } };
        Ok(whole.then_some(Event::Delivery))
    }

    fn add_header(&mut self, header: ContentHeader<'_>) -> Result<usize, Error> {
        if header.body_size > MAX_BODY_BYTES {
            return Err(Error::BadContent);
        }
        header.properties.clone_into(&mut self.message.properties);
        self.message.body.clear();
        Ok(header.body_size as usize)
    }

    fn add_method(&mut self, payload: &[u8]) -> Result<Option<Event>, Error> {
        match Method::decode(payload)? {
            Method::BasicDeliver(deliver) => {
                self.message.tag = deliver.delivery_tag;
                self.message.redelivered = deliver.redelivered;
                deliver.exchange.clone_into(&mut self.message.exchange);
                deliver.routing_key.clone_into(&mut self.message.routing_key);
                self.due = Due::Header;
                Ok(None)
            }
            Method::BasicAck(ack) => Ok(Some(Event::Confirm { tag: ack.delivery_tag, multiple: ack.multiple })),
            Method::BasicNack(_) => Err(Error::Refused),
            Method::BasicReturn(_) => Err(Error::Unroutable),
            Method::BasicCancel(_) => Err(Error::Cancelled),
            Method::ConnectionBlocked(blocked) => Ok(Some(Event::Blocked(printable(blocked.reason)))),
            Method::ConnectionUnblocked(_) => Ok(None),
            Method::ChannelClose(ChannelClose { reply_code, reply_text, .. })
            | Method::ConnectionClose(ConnectionClose { reply_code, reply_text, .. }) => {
                Err(Error::Closed { code: reply_code, text: printable(reply_text) })
            }
            other => {
                payload.clone_into(&mut self.reply);
                Ok(Some(Event::Other(other.id())))
            }
        }
    }
}

fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use junctionmq_amqp::wire::method::BasicDeliver;
    use junctionmq_amqp::wire::{self, FRAME_MIN_SIZE, HEARTBEAT};
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn deliveries(bodies: &[Vec<u8>]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for body in bodies {
            wire::write_method(&mut bytes, 1, &BasicDeliver::default());
            bytes.extend(HEARTBEAT);
            wire::write_content(&mut bytes, 1, &Properties::default().to_vec(), body, FRAME_MIN_SIZE);
        }
        bytes
    }

    fn receive(bytes: &[u8], piece: usize) -> Result<Vec<Vec<u8>>, Error> {
        let (mut inbox, mut bodies) = (Inbox::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            inbox.bytes.extend_from_slice(piece);
            while inbox.next_event()?.is_some() {
                bodies.push(inbox.assembly.message.body.clone());
            }
        }
        Ok(bodies)
    }

    proptest! {
        #[test]
        fn bodies_arrive_whole_however_the_stream_is_cut(
            sizes in vec(prop_oneof![Just(0), 0..10_000usize], 0..5),
            piece in 1..5000usize,
        ) {
            let bodies: Vec<_> = sizes.iter().map(|&size| (0..size).map(|byte| byte as u8).collect()).collect();
            prop_assert_eq!(receive(&deliveries(&bodies), piece).unwrap(), bodies);
        }

        #[test]
        fn a_damaged_stream_yields_no_more_than_was_sent(at in 0..100usize, byte: u8) {
            let mut bytes = deliveries(&[vec![1; 20], vec![2; 20]]);
            bytes[at] = byte;
            prop_assert!(receive(&bytes, 64).unwrap_or_default().len() <= 2);
        }
    }
}
