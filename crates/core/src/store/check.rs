//! Verifies a data folder that no broker is using, and salvages it on request.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_log::{Address, Disk, ReadError, check_format};
use junctionmq_message::Formats;

use super::checkpoint::{self, Checkpoint};
use crate::engine::{Engine, system_clock};
use crate::model::record::Change;
use crate::model::topic::Role;
use crate::model::{Model, ObjectId, Position};
use crate::state::reads::limited;
use crate::{HistoryOptions, Options, StoreError, TopicOptions};

/// What a check found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// The durable queues and topics. 0 if damage kept the log from opening.
    pub queues: u64,
    /// The intact messages that wait in them or are held, counted once for each queue.
    pub messages: u64,
    /// What is still wrong. The folder is sound if there is nothing.
    pub problems: Vec<String>,
    /// What the salvage did, and what is gone.
    pub repairs: Vec<String>,
}

/// Reads the checkpoint, the whole log and every waiting message against their checksums. It blocks.
///
/// A folder that a start could open is recovered as a start would recover it. Damage is left as it is, unless
/// `salvage` is set: then everything intact is kept, and the messages that are gone leave their queues. A cluster's
/// node is only read, so its queues are not counted.
pub fn check(disk: Arc<dyn Disk>, formats: Formats, salvage: bool) -> Result<CheckReport, StoreError> {
    let is_replica = crate::Replica::is_on(&*disk)?;
    if is_replica && salvage {
        let advice = "start it once with --rejoin, and it takes a sound copy from the others";
        return Err(StoreError(format!("{} belongs to a node of a cluster; {advice}", disk.describe())));
    }
    let position = checkpointed_position(&*disk)?;
    let scan = if salvage { junctionmq_log::salvage } else { junctionmq_log::verify };
    let damage = scan(&*disk, position).map_err(StoreError::new)?.damage;
    let mut findings: Vec<String> = damage.iter().map(ToString::to_string).collect();
    let mut report = CheckReport::default();
    let is_replayable = damage.iter().all(|damage| damage.addresses.end <= position && !damage.addresses.is_empty());
    if !is_replica && (salvage || is_replayable) {
        // The broker's own retention is not known here, so none applies.
        let topics = TopicOptions { max_age: None, check_limit: u32::MAX, ..TopicOptions::default() };
        let history = HistoryOptions { max_age: Duration::MAX, max_bytes: u64::MAX, ..Default::default() };
        let options = Options { namespaces: Vec::new(), topics, history, formats, ..Options::default() };
        let engine = Engine::open(disk, options, Box::new(system_clock))?;
        let mut queues: Vec<ObjectId> = engine.lock().model.queues.keys().copied().collect();
        queues.sort_unstable();
        for queue in queues {
            findings.extend(check_queue(&engine, queue, salvage, &mut report)?);
        }
        engine.close()?;
    }
    *(if salvage { &mut report.repairs } else { &mut report.problems }) = findings;
    Ok(report)
}

fn checkpointed_position(disk: &dyn Disk) -> Result<Address, StoreError> {
    let files = disk.list().map_err(StoreError::new)?;
    if files.iter().any(|name| name == junctionmq_log::FORMAT_FILE) {
        check_format(disk).map_err(StoreError::new)?;
    }
    if !files.iter().any(|name| name == checkpoint::FILE) {
        let (folder, file) = (disk.describe(), checkpoint::FILE);
        return Err(StoreError(format!(
            "{folder} holds no broker's data, since it has no {file}; name the data folder"
        )));
    }
    let mut checkpoint = Checkpoint::open(disk)?;
    checkpoint.verify()?;
    let checkpoint = Arc::new(checkpoint);
    let mut model = Model::new(checkpoint.clone());
    checkpoint.restore(&mut model).map(|()| model.position)
}

/// Reads a queue's messages, and describes those that are gone.
fn check_queue(
    engine: &Engine,
    id: ObjectId,
    salvage: bool,
    report: &mut CheckReport,
) -> Result<Option<String>, StoreError> {
    let mut core = engine.lock();
    let mut lost = Vec::new();
    for lane in core.model.queues[&id].lanes.iter().map(|lane| lane.id).collect::<Vec<_>>() {
        let mut next = Position { queue: id, lane, offset: 0 };
        loop {
            let (mut from, mut offsets) = (next, Vec::new());
            let spans = limited(std::iter::from_fn(|| {
                let offset = core.model.lane(from)?.0.next_live(from.offset)?;
                offsets.push(offset);
                from.offset = offset + 1;
                core.model.entry(Position { offset, ..from }).map(|entry| entry.span)
            }));
            if spans.is_empty() {
                break;
            }
            for ((offset, span), read) in offsets.into_iter().zip(&spans).zip(engine.reader.read(&spans)) {
                match read {
                    Ok(_) => report.messages += 1,
                    Err(error @ ReadError::Io(_)) => return Err(StoreError::new(error)),
                    Err(_) => lost.push((Position { offset, ..next }, span.address)),
                }
                next.offset = offset + 1;
            }
            core.model.evict();
        }
    }
    lost.iter().filter(|_| salvage).for_each(|(position, _)| core.change(Change::Settle(*position, 1)));
    let queue = &core.model.queues[&id];
    let (counts, place) = match queue.role {
        Role::Queue if queue.is_hidden() => (false, "the held messages".to_owned()),
        Role::Queue => (true, format!("queue {:?}", queue.name)),
        Role::Topic(_) => (true, format!("topic {:?}", queue.name)),
        Role::Cursor { .. } => (false, format!("the leases of group {:?}", queue.name)),
    };
    report.queues += u64::from(counts);
    let namespace = &core.model.namespaces[&queue.namespace].name;
    let numbers = || lost.iter().map(|(_, number)| number);
    Ok(numbers().min().zip(numbers().max()).map(|(first, last)| {
        format!(
            "{} lost from {place} in vhost {namespace:?}, with numbers from {first} to {last}",
            match lost.len() {
                1 => "1 message is".to_owned(),
                count => format!("{count} messages are"),
            }
        )
    }))
}
