//! The rows, which know no database.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;
use junctionmq_log::{Address, Span};
use junctionmq_message::codec::Malformed;
use junctionmq_message::{Envelope, Formats, Message, Table, Timestamp, Value};

use crate::model::audit::TRAIL_BYTES;
use crate::model::object::Object;
use crate::model::page::{Entry, NEVER};
use crate::model::record::{MESSAGE_RECORD, stored_message};
use crate::model::{ObjectId, Position};
use crate::{AuditEntry, StoreError};

/// A queue, topic, cursor or namespace, and one of its lanes.
pub type LaneId = (ObjectId, u16);

/// How far the rows follow the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark {
    /// They hold the outcome of all batches up to here. It is 0 before the first.
    pub position: Address,
    /// No object has had this id, or a higher one.
    pub next_id: ObjectId,
    /// Messages below this number may have been delivered.
    pub suspect_before: Address,
    /// The broker stopped here, with every delivery accounted for.
    pub closed: bool,
}

/// The rows that do not grow with a backlog.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    /// How far they follow the log.
    pub mark: Mark,
    /// Each [definition](ObjectRow::definition).
    pub objects: BTreeMap<ObjectId, Vec<u8>>,
    /// As in [`Changes::lane_ends`].
    pub lane_ends: BTreeMap<LaneId, u64>,
    /// The newest row of each of the audit's trails.
    pub newest_audit: Vec<AuditRow>,
}

/// What a stretch of the log does to the rows, in the order of the fields. What came and went within it is left out.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// Entries that are gone.
    pub settled: Vec<Run>,
    /// The messages of those. Each goes too, unless some entry still has it.
    pub released: BTreeSet<Address>,
    /// More entries that are gone, whose messages must be looked up and released likewise.
    pub settled_unread: Vec<Run>,
    /// Long runs that are gone for good. Their offsets are never used again, so they may be removed bit by bit.
    pub abandoned: Vec<Run>,
    /// Messages that the new entries have, and that are therefore not released.
    pub kept: BTreeSet<Address>,
    /// Each object's new row, or `None` if it is gone with its lanes.
    pub objects: BTreeMap<ObjectId, Option<ObjectRow>>,
    /// New messages, by ascending number.
    pub messages: Vec<MessageRow>,
    /// New entries.
    pub entries: Vec<EntryRow>,
    /// Entries that may exist already, and then keep their count of returns.
    pub leases: Vec<EntryRow>,
    /// New counts of returns.
    pub returns: BTreeMap<Position, u32>,
    /// The next offset of lanes. Every lane that has an entry has one, which in a plain queue may lag behind those.
    pub lane_ends: BTreeMap<LaneId, u64>,
    /// The last sequence of producers, by the hash of their ids.
    pub sequences: BTreeMap<u64, u64>,
    /// Additions to the audit, oldest first.
    pub audit: Vec<AuditRow>,
    /// Where the stretch ends.
    pub mark: Mark,
}

/// Neighbouring offsets of one lane, of which any may have no entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    /// The lane.
    pub lane: LaneId,
    /// The offsets.
    pub offsets: Range<u64>,
}

/// A namespace, exchange, queue, binding, topic, group, cursor, user, policy, prepared branch or the like.
///
/// The definition is the object. The other fields describe it for people, and hold no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ObjectRow {
    /// Its stored form.
    pub definition: Vec<u8>,
    /// What it is, in a word.
    pub kind: &'static str,
    /// The namespace that it is named in.
    pub namespace: Option<ObjectId>,
    /// Its name, a binding's key, or a branch's xid in hex.
    pub name: Option<String>,
    /// A binding's exchange, or a cursor's topic.
    pub source: Option<ObjectId>,
    /// A binding's destination, a cursor's group, or what is paused.
    pub target: Option<ObjectId>,
    /// The topics of a subscribed queue, with commas between them.
    pub topics: Option<String>,
    /// Its selector.
    pub selector: Option<String>,
    /// The arguments or settings, as JSON.
    pub arguments: Option<String>,
}

/// A stored message, which one or more entries have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MessageRow {
    /// Its number.
    pub number: Address,
    /// Its [head](MessageParts::head), and then its body.
    pub record: Bytes,
}

/// What a [`MessageRow`] holds.
#[derive(Debug)]
pub struct MessageParts<'a> {
    /// What the core knows of it.
    pub envelope: Envelope<'a>,
    /// The sender's id for it.
    pub id: Option<String>,
    /// The stored envelope and the sender's properties.
    pub head: &'a [u8],
    /// The sender's body.
    pub body: &'a [u8],
}

/// A message's place in one lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryRow {
    /// The place.
    pub at: Position,
    /// The message's number, and its extent in the log.
    pub span: Span,
    /// The size of its body.
    pub body_bytes: u32,
    /// When it expires, is released or its lease ends; in a stream or topic, when it arrived.
    pub time: Option<Timestamp>,
    /// The hash of its group, or in a topic of its tag.
    pub hash: u32,
    /// 1 if it ends its group, plus 2 if it is in the history.
    pub flags: u8,
    /// How often it was returned.
    pub returns: u32,
}

/// One entry of the audit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditRow {
    /// The trail that it is in.
    pub trail: u8,
    /// The bytes that the trail has taken, up to the end of this row.
    pub end: u64,
    /// Its stored form.
    pub row: Bytes,
}

const ENDS_GROUP: u8 = 1;
const TRACED: u8 = 2;

impl EntryRow {
    pub(super) fn new(at: Position, entry: &Entry) -> Self {
        let flags = u8::from(entry.ends_group) * ENDS_GROUP + u8::from(entry.traced) * TRACED;
        let time = Some(entry.time).filter(|time| *time != NEVER);
        Self { at, span: entry.span, body_bytes: entry.body_bytes, time, hash: entry.group, flags, returns: 0 }
    }

    pub(super) fn entry(&self) -> Entry {
        Entry {
            span: self.span,
            time: self.time.unwrap_or(NEVER),
            body_bytes: self.body_bytes,
            group: self.hash,
            ends_group: self.flags & ENDS_GROUP != 0,
            transient: false,
            traced: self.flags & TRACED != 0,
        }
    }
}

impl MessageRow {
    /// Reads a row that has come back from elsewhere, where anything may have happened to it.
    pub(super) fn decode(&self) -> Result<Message<'_>, StoreError> {
        let stored = self.record.strip_prefix(&[MESSAGE_RECORD]).ok_or(Malformed("it is no message"));
        stored.and_then(Message::decode).map_err(|cause| self.unreadable(cause))
    }

    pub(super) fn unreadable(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError(format!("message {} is damaged: {cause}; restore its row, or delete it", self.number))
    }

    /// Takes it apart.
    pub fn parts(&self, formats: &Formats) -> MessageParts<'_> {
        let message = stored_message(&self.record);
        let id = formats.of(&message).ok().and_then(|format| format.keys(&message).id).map(String::from);
        let (head, body) = self.record.split_at(self.record.len() - message.body.len());
        MessageParts { envelope: message.envelope, id, head, body }
    }
}

impl AuditRow {
    /// The rows of its trail that end below this no longer have room.
    pub fn floor(&self) -> u64 {
        self.end.saturating_sub(TRAIL_BYTES)
    }

    /// What it says.
    pub fn entry(&self) -> Result<AuditEntry, StoreError> {
        AuditEntry::decode(&self.row).map_err(StoreError::new)
    }
}

impl ObjectRow {
    pub(super) fn new(object: &Object) -> Self {
        let json = |table: &Table| Some(Value::Table(table.clone()).to_string());
        let named = |kind, namespace: &ObjectId, name: &str| Self {
            kind,
            namespace: Some(*namespace).filter(|id| *id != 0),
            name: Some(name.into()),
            ..Self::default()
        };
        let link = |kind, source, target| Self { kind, source, target: Some(target), ..Self::default() };
        let mut row = match object {
            Object::Namespace { name } => named("vhost", &0, name),
            Object::Exchange { namespace, name, spec } => {
                Self { arguments: json(&spec.arguments), ..named("exchange", namespace, name) }
            }
            Object::Queue { namespace, name, spec, subscription } => Self {
                arguments: json(&spec.arguments),
                topics: subscription.as_ref().map(|it| it.topics.join(",")),
                selector: subscription.as_ref().and_then(|it| Some(it.selector.as_ref()?.text().into())),
                ..named("queue", namespace, name)
            },
            Object::Binding(binding) => Self {
                name: Some(binding.key.clone()),
                arguments: json(&binding.arguments),
                ..link("binding", Some(binding.source), binding.destination)
            },
            Object::Prepared(branch) => {
                let xid: String = branch.xid.iter().map(|byte| format!("{byte:02x}")).collect();
                named(if branch.decided { "commit" } else { "prepared" }, &branch.namespace, &xid)
            }
            Object::Pause { target } => link("pause", None, *target),
            Object::Topic { namespace, name, spec } => {
                Self { arguments: json(&spec.attributes), ..named("topic", namespace, name) }
            }
            Object::Group { namespace, name, settings } => {
                Self { arguments: json(settings), ..named("group", namespace, name) }
            }
            Object::Cursor { topic, group } => link("cursor", Some(*topic), *group),
            Object::Stored(stored) => named(stored_kind(stored.kind.0), &stored.namespace, &stored.name),
        };
        object.encode(&mut row.definition);
        row
    }
}

fn stored_kind(kind: u8) -> &'static str {
    match kind {
        1 => "user",
        2 => "access_key",
        3 => "permission",
        4 => "topic_permission",
        5 => "limits",
        6 => "vhost_settings",
        16 => "policy",
        17 => "operator_policy",
        _ => "record",
    }
}
