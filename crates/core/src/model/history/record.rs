//! A traced message's record, and the blocks that records are stored in.
//!
//! Within a block each field is written as its difference from that of the record before, since neighbours mostly
//! share their queue, their exchange and the start of their ids.

use std::borrow::Cow;

use foldhash::HashMap;
use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{FormatId, Timestamp};
use smallvec::SmallVec;

use crate::model::keys::words;
use crate::model::{ObjectId, Position};
use crate::{Lookup, PlaceKind};

pub const TEXTS: usize = 5;
/// A message is found in the history by its first so many keys.
const MAX_KEYS: usize = 64;
/// A message that keeps going to the back of a lane is remembered at so many of its latest offsets there.
const MAX_OFFSETS: usize = 50;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record<'a> {
    pub number: Address,
    pub namespace: ObjectId,
    pub arrived: Timestamp,
    pub format: FormatId,
    pub body_bytes: u32,
    /// Its id, its keys, its exchange, its routing key, and the queue that it is held for. Any may be empty.
    pub texts: [Cow<'a, str>; TEXTS],
    /// Oldest first.
    pub placements: SmallVec<[Placement<'a>; 1]>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Placement<'a> {
    pub at: Position,
    pub kind: PlaceKind,
    pub transient: bool,
    /// The queue's name, which the history outlives.
    pub name: Cow<'a, str>,
}

impl Record<'_> {
    pub fn is_described(&self) -> bool {
        !self.texts[0].is_empty() || words(&self.texts[1]).next().is_some()
    }

    /// What it is found by.
    pub fn lookups(&self) -> impl Iterator<Item = Lookup<'_>> {
        let [id, keys, ..] = &self.texts;
        let id = (!id.is_empty()).then_some(Lookup::Id(id));
        id.into_iter().chain(words(keys).take(MAX_KEYS).map(Lookup::Key))
    }

    pub fn into_owned(self) -> Record<'static> {
        let Self { number, namespace, arrived, format, body_bytes, texts, placements } = self;
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        let placement = |Placement { at, kind, transient, name }| Placement { at, kind, transient, name: owned(name) };
        let (texts, placements) = (texts.map(owned), placements.into_iter().map(placement).collect());
        Record { number, namespace, arrived, format, body_bytes, texts, placements }
    }

    /// Adds the placements that came after the record was stored.
    pub fn extend(&mut self, later: Record<'_>) {
        for placement in later.into_owned().placements {
            self.placements.push(placement);
        }
        self.trim();
    }

    pub(super) fn trim(&mut self) {
        if self.placements.len() > MAX_OFFSETS {
            let mut counts = HashMap::<_, usize>::default();
            self.placements.reverse();
            self.placements.retain(|placement| {
                let count = counts.entry((placement.at.queue, placement.at.lane)).or_default();
                *count += 1;
                *count <= MAX_OFFSETS
            });
            self.placements.reverse();
        }
    }
}

/// The fields of the last record of a block. One of these writes or reads one block.
#[derive(Default)]
pub struct Coder {
    number: Address,
    arrived: Timestamp,
    offset: u64,
    texts: [Vec<u8>; TEXTS],
    name: Vec<u8>,
}

impl Coder {
    pub fn encode(&mut self, record: &Record<'_>, out: &mut Vec<u8>) {
        put_step(&mut self.number, record.number, out);
        put_step(&mut self.arrived, record.arrived, out);
        out.put_uint(record.namespace);
        out.push(record.format.0);
        out.put_uint(record.body_bytes);
        self.texts.iter_mut().zip(&record.texts).for_each(|(last, text)| put_text(last, text, out));
        out.put_list(&record.placements, |out, placement| {
            out.put_uint(placement.at.queue);
            out.put_uint(placement.at.lane);
            put_step(&mut self.offset, placement.at.offset, out);
            out.push((placement.kind as u8) << 1 | u8::from(placement.transient));
            put_text(&mut self.name, &placement.name, out);
        });
    }

    fn decode(&mut self, input: &mut Reader<'_>) -> Result<Record<'static>, Malformed> {
        let mut record = Record {
            number: step(&mut self.number, input)?,
            arrived: step(&mut self.arrived, input)?,
            namespace: input.uint()?,
            format: FormatId(input.byte()?),
            body_bytes: input.uint()?,
            ..Record::default()
        };
        for (last, own) in self.texts.iter_mut().zip(&mut record.texts) {
            *own = text(last, input)?;
        }
        for _ in 0..input.uint::<usize>()? {
            let at = Position { queue: input.uint()?, lane: input.uint()?, offset: step(&mut self.offset, input)? };
            let flags = input.byte()?;
            let kind = PlaceKind::from_code(flags >> 1).ok_or(Malformed("unknown kind of place"))?;
            let name = text(&mut self.name, input)?;
            record.placements.push(Placement { at, kind, transient: flags & 1 != 0, name });
        }
        Ok(record)
    }
}

/// The records of a block, by ascending number.
pub fn decode_block(block: &[u8]) -> Result<Vec<Record<'static>>, Malformed> {
    let (mut coder, mut input, mut records) = (Coder::default(), Reader(block), Vec::new());
    while !input.0.is_empty() {
        records.push(coder.decode(&mut input)?);
    }
    Ok(records)
}

/// Appends a number as its difference from the last, with the sign in the lowest bit.
pub(super) fn put_step(last: &mut u64, number: u64, out: &mut Vec<u8>) {
    let difference = number.wrapping_sub(std::mem::replace(last, number)).cast_signed();
    out.put_uint((difference << 1 ^ difference >> 63).cast_unsigned());
}

pub(super) fn step(last: &mut u64, input: &mut Reader<'_>) -> Result<u64, Malformed> {
    let coded: u64 = input.uint()?;
    *last = last.wrapping_add(coded >> 1 ^ (coded & 1).wrapping_neg());
    Ok(*last)
}

/// Appends 0 for the same text as the last, or else one more than the length of their common start, and the rest.
fn put_text(last: &mut Vec<u8>, text: &str, out: &mut Vec<u8>) {
    let text = text.as_bytes();
    // Comparing empty slices would hand memcmp dangling pointers, which costs over 100 ns with AVX-512.
    if text.len() == last.len() && (text.is_empty() || text == last.as_slice()) {
        return out.push(0);
    }
    let shared = last.iter().zip(text).take_while(|(a, b)| a == b).count();
    out.put_count(shared + 1);
    out.put_blob(&text[shared..]);
    last.truncate(shared);
    last.extend_from_slice(&text[shared..]);
}

fn text(last: &mut Vec<u8>, input: &mut Reader<'_>) -> Result<Cow<'static, str>, Malformed> {
    if let Some(shared) = input.uint::<usize>()?.checked_sub(1) {
        last.truncate(shared);
        last.extend_from_slice(input.blob()?);
    }
    String::from_utf8(last.clone()).map(Cow::Owned).map_err(|_| Malformed("text is not UTF-8"))
}
