//! What is kept of *traced* messages: those with an id or a key, in a queue that keeps history.
//!
//! Three things are known of one. Its *record* describes it, and comes from the message in the log. Its *placements*
//! say where it went, and come from the entries that are marked as traced. *Notes* say what happened at a run of
//! offsets, so a purge or a batch of acknowledgements is one note. Offsets are never reused, which lets a look-up join
//! notes to placements without anyone having to know, at a settlement, which message it was.
//!
//! Here they are only appended to a draft. Hashing, sorting and packing wait for the checkpoint, outside the core.

pub mod note;
pub mod record;

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_log::Address;
use junctionmq_message::{FormatId, Formats, Message, Timestamp};

use super::page::Entry;
use super::queue::{HALF_LANE, Queue, STAGING_LANE};
use super::topic::Role;
use super::{ObjectId, Position};
use crate::{PlaceKind, Search};
use note::Note;
use record::{Placement, Record, TEXTS};

/// The history that no published checkpoint holds.
#[derive(Default)]
pub struct History {
    open: Draft,
    closed: Vec<Arc<Draft>>,
}

/// A stretch of history, in the order that it happened.
#[derive(Debug, Default)]
pub struct Draft {
    /// The position of the snapshot that came before it.
    pub base: Address,
    /// By ascending number.
    messages: Vec<Described>,
    /// The texts of `messages`, one after another.
    texts: String,
    placed: Vec<Placed>,
    /// The namespace, kind and name of each queue in `placed`.
    queues: HashMap<ObjectId, (ObjectId, PlaceKind, Arc<str>)>,
    pub notes: Vec<Note>,
}

#[derive(Debug)]
struct Described {
    number: Address,
    arrived: Timestamp,
    body_bytes: u32,
    format: FormatId,
    text_bytes: [u16; TEXTS],
}

#[derive(Debug, Clone, Copy)]
struct Placed {
    number: Address,
    at: Position,
    transient: bool,
}

/// What a message is found by and shown with, if it has an id or a key.
pub fn texts<'a>(message: &Message<'a>, formats: &Formats) -> Option<[Cow<'a, str>; TEXTS]> {
    let (envelope, keys) = (&message.envelope, formats.of(message).ok()?.keys(message));
    let (id, words) = (keys.id.unwrap_or_default(), keys.words.unwrap_or_default());
    let (exchange, routing_key, queue) =
        (envelope.exchange.into(), envelope.routing_key.into(), envelope.queue.unwrap_or("").into());
    (!id.is_empty() || !words.is_empty()).then_some([id, words, exchange, routing_key, queue])
}

impl History {
    /// Takes note of a message that has just been logged. Returns `false` if it has neither id nor key.
    pub fn describe(&mut self, number: Address, message: &Message<'_>, formats: &Formats) -> bool {
        let Some(texts) = texts(message, formats) else { return false };
        let mut text_bytes = [0; TEXTS];
        for (text, len) in texts.iter().zip(&mut text_bytes).filter(|(text, _)| !text.is_empty()) {
            let kept = &text[..text.floor_char_boundary(Search::MAX_TEXT_BYTES)];
            self.open.texts.push_str(kept);
            *len = kept.len() as u16;
        }
        let (arrived, format) = (message.envelope.arrived, message.envelope.format);
        self.open.messages.push(Described {
            number,
            arrived,
            body_bytes: message.body.len() as u32,
            format,
            text_bytes,
        });
        true
    }

    pub fn place(&mut self, queue: &Queue, at: Position, entry: &Entry) {
        if self.open.placed.last().is_none_or(|last| last.at.queue != queue.id) {
            let describe = || (queue.namespace, queue.place_kind(), queue.name.clone());
            self.open.queues.entry(queue.id).or_insert_with(describe);
        }
        self.open.placed.push(Placed { number: entry.span.address, at, transient: entry.transient });
    }

    pub(super) fn note(&mut self, note: Note) {
        self.open.notes.push(note);
    }

    /// All that there is, oldest first, to be read outside the core. `base` is the position of the latest snapshot.
    pub fn drafts(&mut self, base: Address) -> Vec<Arc<Draft>> {
        let draft = std::mem::take(&mut self.open);
        if !draft.placed.is_empty() || !draft.notes.is_empty() {
            self.closed.push(Arc::new(Draft { base, ..draft }));
        }
        self.closed.clone()
    }

    /// Lets go of the oldest `count` drafts, which a published checkpoint now holds.
    pub fn publish(&mut self, count: usize) {
        self.closed.drain(..count);
    }
}

impl Queue {
    pub fn place_kind(&self) -> PlaceKind {
        match self.role {
            Role::Topic(_) => PlaceKind::Topic,
            Role::Cursor { .. } => PlaceKind::Group,
            Role::Queue if self.is_hidden() => PlaceKind::Delay,
            Role::Queue if self.is_stream() => PlaceKind::Stream,
            Role::Queue => PlaceKind::Queue,
        }
    }
}

impl Draft {
    /// More than it takes in a checkpoint, but for messages with many keys.
    pub fn size_bytes(&self) -> u64 {
        (2 * self.texts.len() + 48 * (self.messages.len() + self.placed.len() + self.notes.len())) as u64
    }

    /// Shows `visit` each message that was placed, by ascending number. One that an earlier draft described comes with
    /// only its number and placements, and is not [described](Record::is_described).
    pub fn records<'a>(&'a self, mut visit: impl FnMut(&Record<'a>)) {
        let mut placed = Cow::from(&self.placed);
        if !placed.is_sorted_by_key(|placed| placed.number) {
            placed.to_mut().sort_by_key(|placed| placed.number);
        }
        let (mut messages, mut texts) = (self.messages.iter().peekable(), &self.texts[..]);
        let mut record = Record::default();
        for run in placed.chunk_by(|a, b| a.number == b.number) {
            record.number = run[0].number;
            record.placements.clear();
            let mut is_described = false;
            while let Some(message) = messages.next_if(|message| message.number <= record.number) {
                for (own, len) in record.texts.iter_mut().zip(message.text_bytes) {
                    let (first, rest) = texts.split_at(len.into());
                    (*own, texts) = (first.into(), rest);
                }
                (record.arrived, record.format, record.body_bytes) =
                    (message.arrived, message.format, message.body_bytes);
                is_described = message.number == record.number;
            }
            if !is_described {
                record.texts = Default::default();
            }
            for &Placed { at, transient, .. } in run {
                let (namespace, kind, name) = &self.queues[&at.queue];
                let kind = match (kind, at.lane) {
                    (PlaceKind::Delay, HALF_LANE) => PlaceKind::Half,
                    (PlaceKind::Delay, STAGING_LANE) => PlaceKind::Transaction,
                    _ => *kind,
                };
                record.namespace = *namespace;
                record.placements.push(Placement { at, kind, transient, name: Cow::from(&**name) });
            }
            record.trim();
            visit(&record);
        }
    }
}
