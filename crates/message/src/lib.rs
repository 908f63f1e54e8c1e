//! A message as JunctionMQ stores it, and the vocabulary that all protocols share.
//!
//! A [`Message`] is kept once, as its sender encoded it, behind an [`Envelope`] that holds what the core needs. A
//! protocol that delivers another's message reads it through that protocol's [`Format`], as a [`View`] and a [`Body`].

pub mod codec;
mod envelope;
mod json;
pub mod property;
mod value;
mod view;

pub use envelope::{Death, DeathReason, DeathSite, Envelope, Expiry, FormatId, Message, Producer, Schedule, Timestamp};
pub use value::{MAX_NESTING, Table, Value};
pub use view::{Body, Format, Formats, Keys, ReplyTo, TranslateError, View};
