//! The end of a journal that the rows never got, and its way into the broker that took over.

use junctionmq_log::{Address, Batch};
use junctionmq_message::codec::Reader;

use super::folder::Folder;
use super::rows::{EntryRow, MessageRow};
use crate::model::Position;
use crate::model::queue::STAGING_LANE;
use crate::model::record::{CHANGES_RECORD, Change};
use crate::{Operator, StoreError};

/// A message that still waits where the end of a journal put it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Late {
    /// Where it waits.
    pub entry: EntryRow,
    /// The message.
    pub message: MessageRow,
}

impl Folder {
    /// The late messages of a few batches from `from` on, and where those batches end. Open transactions are left out.
    pub fn late(&mut self, from: Address) -> Result<(Vec<Late>, Address), StoreError> {
        let (batches, mut late) = (self.batches(from)?, Vec::new());
        for at in places(&batches)? {
            let kept = self
                .model
                .queues
                .get(&at.queue)
                .is_some_and(|queue| queue.rules.durable && !(queue.is_hidden() && at.lane == STAGING_LANE));
            if let Some(entry) = self.model.entry(at).filter(|entry| kept && !entry.transient) {
                let record = self.reader.read(&[entry.span]).remove(0).map_err(StoreError::new)?;
                late.push(Late {
                    entry: EntryRow::new(at, &entry),
                    message: MessageRow { number: entry.span.address, record },
                });
            }
            self.model.evict();
        }
        self.model.pager.failure.clone().map_or(Ok(()), Err)?;
        Ok((late, batches.last().map_or(from, Batch::end)))
    }
}

fn places(batches: &[Batch]) -> Result<Vec<Position>, StoreError> {
    let mut places = Vec::new();
    for changes in batches.iter().flat_map(Batch::records).filter_map(|(_, it)| it.strip_prefix(&[CHANGES_RECORD])) {
        let input = &mut Reader(changes);
        while !input.0.is_empty() {
            if let Change::Place(at, _) = Change::decode(input).map_err(StoreError::new)? {
                places.push(at);
            }
        }
    }
    Ok(places)
}

impl Operator {
    /// Adds late messages to the ends of their queues, with new numbers. Returns how many found their queues.
    pub fn readmit(&self, late: &[Late]) -> Result<usize, StoreError> {
        let messages = late.iter().map(|late| late.message.decode()).collect::<Result<Vec<_>, _>>()?;
        let mut core = self.engine.lock();
        let placed =
            late.iter().zip(&messages).filter(|(late, it)| core.readmit(late.entry.at, late.entry.entry(), it));
        Ok(placed.count())
    }
}
