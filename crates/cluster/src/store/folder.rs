//! Opens a node's data folder, and finishes whatever was being done to its files. Everything here blocks.

use std::io;
use std::sync::Arc;

use junctionmq_core::{Options, Replica};
use junctionmq_log::Disk;
use openraft::EntryPayload;

use super::file::{NodeFile, Step};
use super::ledger::Ledger;
use crate::types::{Entry, Records, id_of};

/// Ends the name of a snapshot's file until it is installed.
pub const INCOMING: &str = ".incoming";
/// Ends the name of a file that a node left behind when it rejoined, until it votes again.
pub const SET_ASIDE: &str = ".replaced";
const READ_BYTES: u64 = 4 << 20;

/// The broker's own files whose names have this ending added, without it.
pub fn data_files(disk: &dyn Disk, ending: &str) -> io::Result<Vec<String>> {
    let names = disk.list()?;
    Ok(names
        .iter()
        .filter_map(|name| name.strip_suffix(ending))
        .filter(|it| Replica::owns(it))
        .map(Into::into)
        .collect())
}

pub fn remove_all(disk: &dyn Disk, ending: &str) -> io::Result<()> {
    data_files(disk, ending)?.iter().try_for_each(|name| disk.remove(&format!("{name}{ending}")))?;
    disk.sync_folder()
}

fn rename_all(disk: &dyn Disk, from: &str, to: &str) -> io::Result<()> {
    data_files(disk, from)?
        .iter()
        .try_for_each(|name| disk.rename(&format!("{name}{from}"), &format!("{name}{to}")))?;
    disk.sync_folder()
}

/// Recovers the files that `file` describes. It is saved if a step was finished.
pub fn open(disk: &Arc<dyn Disk>, options: &Options, file: &mut NodeFile) -> io::Result<Replica> {
    let go_on = |file: &mut NodeFile, step| {
        file.step = step;
        file.save(&**disk)
    };
    match file.step {
        Step::SettingAside => rename_all(&**disk, "", SET_ASIDE).and_then(|()| go_on(file, Step::Nothing))?,
        Step::Clearing => remove_all(&**disk, "").and_then(|()| go_on(file, Step::Moving))?,
        Step::Nothing | Step::Moving => {}
    }
    if file.step == Step::Moving { rename_all(&**disk, INCOMING, "") } else { remove_all(&**disk, INCOMING) }?;
    // Recovery would take a folder with no log, or with no checkpoint, for a new one.
    let names = data_files(&**disk, "")?;
    let logs = names.iter().filter(|name| junctionmq_log::is_log_file(name)).count();
    if !file.is_fresh() && (logs == 0 || logs == names.len()) {
        return Err(io::Error::other("the node's log or its checkpoint is missing"));
    }
    let start = file.base.as_ref().map_or(0, |base| base.address);
    let replica = Replica::open(disk.clone(), options.clone(), start).map_err(io::Error::other)?;
    if file.step == Step::Moving {
        // The sender's log went on beyond its checkpoint.
        replica.writer().lock().truncate(start).map_err(io::Error::other)?;
        go_on(file, Step::Nothing)?;
    }
    Ok(replica)
}

/// Joins the log's batches and the file's marks. Marks that a truncation was about to drop leave `file`.
pub fn read_ledger(replica: &Replica, file: &mut NodeFile) -> io::Result<Ledger> {
    let mut ledger = Ledger::default();
    ledger.restart(file.base.clone());
    let first = ledger.next_index();
    let mut marks = std::mem::take(&mut file.marks).into_iter().filter(|mark| mark.log_id.index >= first).peekable();
    let mut add_marks = |ledger: &mut Ledger| {
        while let Some(mut mark) = marks.next_if(|mark| mark.log_id.index == ledger.next_index()) {
            ledger.push(&mut mark);
            file.marks.push(mark);
        }
    };
    add_marks(&mut ledger);
    loop {
        let batches = replica.reader().batches(ledger.end(), READ_BYTES).map_err(io::Error::other)?;
        if batches.is_empty() {
            return Ok(ledger);
        }
        for batch in batches {
            let (log_id, expected) = (id_of(batch.label), ledger.next_index());
            if log_id.index != expected || log_id.leader_id.term == 0 {
                return Err(io::Error::other(format!("the log does not have entry {expected} where it should")));
            }
            ledger.push(&mut Entry { log_id, payload: EntryPayload::Normal(Records(batch)) });
            add_marks(&mut ledger);
        }
        ledger.trim(ledger.end());
    }
}
