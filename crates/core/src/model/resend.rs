//! Remembers the last sequence number of recent producers, so that a resend is stored once.

use std::collections::BTreeMap;

use foldhash::HashMap;
use junctionmq_message::codec::{Malformed, Put, Reader};

/// At least this many of the most recent producers are remembered, and at most twice as many.
const REMEMBERED_PRODUCERS: usize = 16_384;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ResendWindow {
    /// By the hash of a producer's id: the newer generation, then the older.
    generations: [HashMap<u64, u64>; 2],
}

impl ResendWindow {
    pub fn last(&self, producer: u64) -> Option<u64> {
        self.generations.iter().find_map(|known| known.get(&producer)).copied()
    }

    pub fn has_seen(&self, producer: u64, sequence: u64) -> bool {
        self.last(producer).is_some_and(|last| sequence <= last)
    }

    pub fn record(&mut self, producer: u64, sequence: u64) {
        let [newer, older] = &mut self.generations;
        newer.insert(producer, sequence);
        if newer.len() >= REMEMBERED_PRODUCERS {
            *older = std::mem::take(newer);
        }
    }

    /// The older generation, then the newer.
    pub fn generations(&self) -> impl Iterator<Item = BTreeMap<u64, u64>> {
        self.generations.iter().rev().map(|known| known.iter().map(|(producer, last)| (*producer, *last)).collect())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for generation in &self.generations {
            out.put_count(generation.len());
            for (producer, sequence) in generation {
                out.extend(producer.to_le_bytes());
                out.put_uint(*sequence);
            }
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(bytes);
        let mut generation = || {
            let known = input.list(|input| Ok((u64::from_le_bytes(input.array()?), input.uint()?)))?;
            Ok(known.into_iter().collect())
        };
        Ok(Self { generations: [generation()?, generation()?] })
    }
}
