//! What the log's records hold: either one message, or a sequence of changes to the model.
//!
//! A change states an outcome, so applying it decides nothing. `docs/data-format.md` has the layouts.

use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Message, Timestamp};

use super::history::note::{Note, NoteCoder};
use super::keys::Key;
use super::object::Object;
use super::page::Entry;
use super::{ObjectId, Position};
use crate::Act;

/// The first byte of a record that holds a message.
pub const MESSAGE_RECORD: u8 = 1;
/// The first byte of a record that holds changes.
pub const CHANGES_RECORD: u8 = 2;

/// The message in a record that a lane's entry points to.
pub fn stored_message(record: &[u8]) -> Message<'_> {
    Message::decode(&record[1..]).expect("a record that passes its checksum holds what was written")
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// A message enters a lane.
    Place(Position, Entry),
    /// So many offsets, from this one on, are finished with.
    Settle(Position, u64),
    /// An entry has now been returned so many times.
    Return(Position, u32),
    /// The highest sequence number that is stored for a producer.
    Sequence { producer: u64, sequence: u64 },
    /// Creates an object, or replaces its definition.
    Define(ObjectId, Box<Object>),
    /// Deletes an object, with its bindings and messages.
    Drop(ObjectId),
    /// The broker started, at this address. Whatever is not durable is gone.
    Epoch(Address),
    /// The broker stopped with every delivery settled or returned.
    Close,
    /// A cursor leases a message, or leases it anew.
    Lease(Position, Entry),
    /// A cursor reads on from here.
    Seek(Position),
    /// A message in this topic has a key.
    Key(ObjectId, Key),
    /// Someone did this, at this time.
    Audit(Timestamp, Box<Act>),
    /// What happened to traced messages.
    Note(Box<Note>),
}

impl Position {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_uint(self.queue);
        out.put_uint(self.lane);
        out.put_uint(self.offset);
    }

    pub(crate) fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { queue: input.uint()?, lane: input.uint()?, offset: input.uint()? })
    }
}

impl Change {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Place(position, entry) | Self::Lease(position, entry) => {
                out.push(if matches!(self, Self::Place(..)) { 1 } else { 9 });
                position.encode(out);
                entry.encode(&Entry::ORIGIN, out);
            }
            Self::Settle(position, count) => {
                out.push(2);
                position.encode(out);
                out.put_uint(*count);
            }
            Self::Return(position, count) => {
                out.push(3);
                position.encode(out);
                out.put_uint(*count);
            }
            Self::Sequence { producer, sequence } => {
                out.push(4);
                out.extend(producer.to_le_bytes());
                out.put_uint(*sequence);
            }
            Self::Define(id, object) => {
                out.push(5);
                out.put_uint(*id);
                object.encode(out);
            }
            Self::Drop(id) => {
                out.push(6);
                out.put_uint(*id);
            }
            Self::Epoch(address) => {
                out.push(7);
                out.put_uint(*address);
            }
            Self::Close => out.push(8),
            Self::Seek(position) => {
                out.push(10);
                position.encode(out);
            }
            Self::Key(topic, key) => {
                out.push(11);
                out.put_uint(*topic);
                key.encode(out);
            }
            Self::Note(note) => {
                out.push(13);
                out.put_uint(note.at.queue);
                out.put_uint(note.at.lane);
                NoteCoder::default().encode(note, out);
            }
            Self::Audit(time, act) => {
                out.push(12);
                out.put_uint(*time);
                act.encode(out);
            }
        }
    }

    pub fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match input.byte()? {
            1 => Self::Place(Position::decode(input)?, Entry::decode(&Entry::ORIGIN, input)?),
            2 => Self::Settle(Position::decode(input)?, input.uint()?),
            3 => Self::Return(Position::decode(input)?, input.uint()?),
            4 => Self::Sequence { producer: u64::from_le_bytes(input.array()?), sequence: input.uint()? },
            5 => Self::Define(input.uint()?, Box::new(Object::decode(input)?)),
            6 => Self::Drop(input.uint()?),
            7 => Self::Epoch(input.uint()?),
            8 => Self::Close,
            9 => Self::Lease(Position::decode(input)?, Entry::decode(&Entry::ORIGIN, input)?),
            10 => Self::Seek(Position::decode(input)?),
            11 => Self::Key(input.uint()?, Key::decode(input)?),
            12 => Self::Audit(input.uint()?, Box::new(Act::decode(input)?)),
            13 => Self::Note(Box::new(NoteCoder::default().decode(input.uint()?, input.uint()?, input)?)),
            _ => return Err(Malformed("unknown kind of change")),
        })
    }
}
