//! What a frame asks for, read and checked before the core is locked.

use std::str::FromStr;

use junctionmq_jms::Error;

use super::refusal;
use super::send::Outgoing;
use super::subscription::Subscribe;
use crate::wire::{Command, Frame, Version};

/// The longest name that a client may have the connection remember.
pub const MAX_NAME_BYTES: usize = 1024;

pub enum Request<'f> {
    Send(Box<Outgoing<'f>>),
    Subscribe(Subscribe<'f>),
    Unsubscribe(Unsubscribe<'f>),
    Settle(Settle<'f>),
    Begin(&'f str),
    Commit(&'f str),
    Abort(&'f str),
    Disconnect,
}

pub enum Unsubscribe<'f> {
    Id(&'f str),
    /// Only 1.0 has subscriptions without an id.
    Destination(&'f str),
    /// Deletes the durable subscription of this name.
    Durable(&'f str),
}

/// An `ACK` or `NACK`.
pub struct Settle<'f> {
    pub accepts: bool,
    /// The message's `ack` header in 1.2, and its id before.
    pub key: &'f str,
    pub subscription: Option<&'f str>,
    pub transaction: Option<&'f str>,
}

impl<'f> Request<'f> {
    pub fn parse(frame: &'f Frame<'_>, version: Version) -> Result<Self, Error> {
        name(frame, "receipt")?;
        let transaction = || name(frame, "transaction")?.ok_or_else(|| missing(frame, "transaction"));
        Ok(match frame.command {
            Command::Send => Self::Send(Box::new(Outgoing::parse(frame)?)),
            Command::Subscribe => Self::Subscribe(Subscribe::parse(frame, version)?),
            Command::Unsubscribe => Self::Unsubscribe(Unsubscribe::parse(frame, version)?),
            Command::Nack if version == Version::V1_0 => return Err(refusal("NACK needs STOMP 1.1 or later")),
            Command::Ack | Command::Nack => Self::Settle(Settle {
                accepts: frame.command == Command::Ack,
                key: required(frame, if version == Version::V1_2 { "id" } else { "message-id" })?,
                subscription: frame.header("subscription").filter(|_| version != Version::V1_2),
                transaction: name(frame, "transaction")?,
            }),
            Command::Begin => Self::Begin(transaction()?),
            Command::Commit => Self::Commit(transaction()?),
            Command::Abort => Self::Abort(transaction()?),
            Command::Disconnect => Self::Disconnect,
            Command::Connect | Command::Stomp => return Err(refusal("the client is already connected")),
            other => return Err(refusal(format!("only a server sends {}", other.name()))),
        })
    }
}

impl<'f> Unsubscribe<'f> {
    fn parse(frame: &'f Frame<'_>, version: Version) -> Result<Self, Error> {
        match (durable_name(frame)?, name(frame, "id")?, frame.header("destination")) {
            (Some(name), ..) => Ok(Self::Durable(name)),
            (_, Some(id), _) => Ok(Self::Id(id)),
            (_, _, Some(destination)) if version == Version::V1_0 => Ok(Self::Destination(destination)),
            _ => Err(missing(frame, "id")),
        }
    }
}

pub fn durable_name<'f>(frame: &'f Frame<'_>) -> Result<Option<&'f str>, Error> {
    // ActiveMQ once documented the misspelling, and still takes it.
    Ok(name(frame, "activemq.subscriptionName")?.or(name(frame, "activemq.subcriptionName")?))
}

pub fn missing(frame: &Frame<'_>, header: &str) -> Error {
    refusal(format!("{} needs the header {header}", frame.command.name()))
}

pub fn required<'f>(frame: &'f Frame<'_>, header: &str) -> Result<&'f str, Error> {
    frame.header(header).ok_or_else(|| missing(frame, header))
}

/// A header whose value will be kept.
pub fn name<'f>(frame: &'f Frame<'_>, header: &str) -> Result<Option<&'f str>, Error> {
    match frame.header(header) {
        Some(value) if value.len() > MAX_NAME_BYTES => {
            Err(refusal(format!("the header {header} is longer than {MAX_NAME_BYTES} bytes")))
        }
        value => Ok(value),
    }
}

pub fn number<T: FromStr>(frame: &Frame<'_>, header: &str) -> Result<Option<T>, Error> {
    let value = frame.header(header).map(|value| value.trim().parse()).transpose();
    value.map_err(|_| refusal(format!("the header {header} must be a whole number in its range")))
}

/// Letter case is ignored because Python clients write `True`.
pub fn flag(frame: &Frame<'_>, header: &str) -> bool {
    frame.header(header).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}
