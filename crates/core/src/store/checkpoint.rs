//! The checkpoint: the model as it stood at one position of the log, in a redb file.
//!
//! It is primary data, since the log before that position is reclaimed. Each snapshot is one transaction. redb checks
//! its own checksums only in a repair, so every row of bytes carries one of ours.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use junctionmq_log::{Address, Disk, DiskFile};
use junctionmq_message::codec::{Malformed, Reader};
use redb::{Database, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use twox_hash::XxHash3_64;

use super::backend::Backend;
use super::history::upkeep::{Due, Limits};
use super::{audit, history};
use crate::StoreError;
use crate::model::keys::{Bucket, Key};
use crate::model::page::{Entries, Summary};
use crate::model::pager::{PageKey, PageSource};
use crate::model::snapshot::{Row, Snapshot};
use crate::model::{Model, ObjectId};

pub const FILE: &str = "checkpoint.redb";
const NEW_FILE: &str = "checkpoint.new";
const CACHE_BYTES: usize = 8 << 20;

const STATE: TableDefinition<&str, &[u8]> = TableDefinition::new("state");
const OBJECTS: TableDefinition<ObjectId, &[u8]> = TableDefinition::new("objects");
pub(super) const SUMMARIES: TableDefinition<PageKey, &[u8]> = TableDefinition::new("summaries");
const ENTRIES: TableDefinition<PageKey, &[u8]> = TableDefinition::new("entries");
const LANE_ENDS: TableDefinition<ObjectId, &[u8]> = TableDefinition::new("lane_ends");
pub(super) const KEYS: TableDefinition<(Bucket, Address), &[u8]> = TableDefinition::new("keys");
const HEADER: &str = "header";
const RESEND_WINDOW: &str = "resend_window";

pub(super) type Failure = Box<dyn std::error::Error>;

pub struct Checkpoint {
    database: Database,
}

/// Runs a use of redb, which may panic on a damaged file, and says what to do if it fails.
fn guarded<T>(action: impl FnOnce() -> Result<T, Failure>) -> Result<T, StoreError> {
    let result = catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| Err("it is damaged".into()));
    result.map_err(|cause| {
        let advice = "check the disk and its free space, or restore the data folder from a backup";
        StoreError(format!("{FILE} cannot be used: {cause}; {advice}"))
    })
}

fn checksum(row: &[u8]) -> [u8; 4] {
    (XxHash3_64::oneshot(row) as u32).to_le_bytes()
}

pub(super) fn seal(row: &[u8]) -> Vec<u8> {
    [&checksum(row), row].concat()
}

pub(super) fn unseal(sealed: &[u8]) -> Result<&[u8], Malformed> {
    let intact = sealed.split_first_chunk().filter(|(stored, row)| **stored == checksum(row));
    intact.map(|(_, row)| row).ok_or(Malformed("a row does not match its checksum"))
}

fn database(file: Arc<dyn DiskFile>) -> Result<Database, Failure> {
    Ok(Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(Backend(file))?)
}

impl Checkpoint {
    /// Opens the folder's checkpoint, or creates an empty one.
    pub fn open(disk: &dyn Disk) -> Result<Self, StoreError> {
        let open = || {
            if !disk.list()?.iter().any(|name| name == FILE) {
                // Under its own name, a half-made file could not be told from a damaged one.
                let new = Self { database: database(disk.create(NEW_FILE)?)? };
                new.transact(|transaction| {
                    write_rows(transaction, &Snapshot::default()).and(history::create_tables(transaction))
                })?;
                drop(new);
                disk.open(NEW_FILE)?.sync()?;
                disk.rename(NEW_FILE, FILE)?;
            }
            disk.sync_folder()?;
            database(disk.open(FILE)?)
        };
        Ok(Self { database: guarded(open)? })
    }

    /// Reads the whole file against redb's checksums.
    pub fn verify(&mut self) -> Result<(), StoreError> {
        guarded(|| Ok(self.database.check_integrity()?)).map(drop)
    }

    /// Fills an empty model with all but the pages' entries.
    pub fn restore(&self, model: &mut Model) -> Result<(), StoreError> {
        self.read(|transaction| {
            let state = transaction.open_table(STATE)?;
            if let Some(row) = state.get(HEADER)? {
                model.restore(Row::Header(unseal(row.value())?))?;
            }
            if let Some(row) = state.get(RESEND_WINDOW)? {
                model.restore(Row::ResendWindow(unseal(row.value())?))?;
            }
            for row in transaction.open_table(OBJECTS)?.iter()? {
                let (id, row) = row?;
                model.restore(Row::Object(id.value(), unseal(row.value())?))?;
            }
            for row in transaction.open_table(SUMMARIES)?.iter()? {
                let (key, row) = row?;
                model.restore(Row::Summary(key.value(), unseal(row.value())?))?;
            }
            for row in transaction.open_table(LANE_ENDS)?.iter()? {
                let (queue, row) = row?;
                model.restore(Row::LaneEnds(queue.value(), unseal(row.value())?))?;
            }
            audit::restore(transaction, model)
        })
    }

    /// Shows `visit` each object's definition.
    pub fn objects(&self, mut visit: impl FnMut(ObjectId, &[u8])) -> Result<(), StoreError> {
        self.read(|transaction| {
            for row in transaction.open_table(OBJECTS)?.iter()? {
                let (id, row) = row?;
                visit(id.value(), unseal(row.value())?);
            }
            Ok(())
        })
    }

    /// Shows `visit` each page's summary, queue by queue.
    pub fn summaries(&self, visit: impl FnMut(PageKey, Summary)) -> Result<(), StoreError> {
        self.read(|transaction| each_summary(&transaction.open_table(SUMMARIES)?, visit))
    }

    /// Adds a snapshot, durably. Returns when the history next needs a checkpoint to keep its limits.
    pub fn write(&self, snapshot: &Snapshot, limits: &Limits) -> Result<Due, StoreError> {
        guarded(|| {
            self.transact(|transaction| {
                write_rows(transaction, snapshot)?;
                history::write(transaction, &snapshot.history, snapshot.position, limits)
            })
        })
    }

    /// The end of the log that it covers.
    pub fn position(&self) -> Result<Address, StoreError> {
        Self::position_in(&self.version()?)
    }

    pub fn position_in(version: &ReadTransaction) -> Result<Address, StoreError> {
        guarded(|| match version.open_table(STATE)?.get(HEADER)? {
            Some(row) => Ok(Reader(unseal(row.value())?).uint()?),
            None => Ok(0),
        })
    }

    /// The checkpoint as it stands, which later ones do not change.
    pub fn version(&self) -> Result<ReadTransaction, StoreError> {
        guarded(|| Ok(self.database.begin_read()?))
    }

    /// Writes a version into an empty file, as a checkpoint of its own.
    pub fn copy(from: &ReadTransaction, file: Arc<dyn DiskFile>) -> Result<(), StoreError> {
        guarded(|| {
            Self { database: database(file)? }.transact(|to| {
                copy_table(from, to, STATE)?;
                copy_table(from, to, KEYS)?;
                copy_table(from, to, audit::AUDIT)?;
                copy_table(from, to, history::NOTES)?;
                [SUMMARIES, ENTRIES].into_iter().try_for_each(|table| copy_table(from, to, table))?;
                [OBJECTS, LANE_ENDS, history::VOLUMES, history::RECORDS]
                    .into_iter()
                    .try_for_each(|table| copy_table(from, to, table))?;
                assert_eq!(to.list_tables()?.count(), from.list_tables()?.count(), "every table is copied");
                Ok(())
            })
        })
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, Failure>) -> Result<T, StoreError> {
        guarded(|| read(&self.database.begin_read()?))
    }

    fn transact<T>(&self, write: impl FnOnce(&WriteTransaction) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut transaction = self.database.begin_write()?;
        transaction.set_quick_repair(true);
        let outcome = write(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

fn copy_table<K: redb::Key + 'static>(
    from: &ReadTransaction,
    to: &WriteTransaction,
    table: TableDefinition<K, &[u8]>,
) -> Result<(), Failure> {
    let mut copy = to.open_table(table)?;
    for row in from.open_table(table)?.iter()? {
        let (key, row) = row?;
        copy.insert(key.value(), row.value())?;
    }
    Ok(())
}

pub(super) fn each_summary(
    table: &impl ReadableTable<PageKey, &'static [u8]>,
    mut visit: impl FnMut(PageKey, Summary),
) -> Result<(), Failure> {
    for row in table.iter()? {
        let (key, row) = row?;
        visit(key.value(), Summary::decode(unseal(row.value())?)?);
    }
    Ok(())
}

pub(super) fn keys_in(transaction: &ReadTransaction, bucket: Bucket, hash: u64) -> Result<Vec<Key>, Failure> {
    let mut keys = Vec::new();
    for row in transaction.open_table(KEYS)?.range((bucket, 0)..(bucket, Address::MAX))? {
        let (_, row) = row?;
        let input = &mut Reader(unseal(row.value())?);
        while !input.0.is_empty() {
            keys.extend(Some(Key::decode(input)?).filter(|key| key.hash == hash));
        }
    }
    Ok(keys)
}

fn write_rows(transaction: &WriteTransaction, snapshot: &Snapshot) -> Result<(), Failure> {
    let mut state = transaction.open_table(STATE)?;
    for (name, row) in [(HEADER, &snapshot.header), (RESEND_WINDOW, &snapshot.resend_window)] {
        if !row.is_empty() {
            state.insert(name, &*seal(row))?;
        }
    }
    let (mut objects, mut lane_ends) = (transaction.open_table(OBJECTS)?, transaction.open_table(LANE_ENDS)?);
    let mut dropped = Vec::new();
    for (id, row) in &snapshot.objects {
        match row {
            Some(row) => _ = objects.insert(id, &*seal(row))?,
            None => dropped.extend(objects.remove(id)?.map(|_| *id)),
        }
    }
    for (table, rows) in [(SUMMARIES, &snapshot.summaries), (ENTRIES, &snapshot.entries)] {
        let mut table = transaction.open_table(table)?;
        for id in &dropped {
            table.retain_in((*id, 0, 0)..=(*id, u16::MAX, u64::MAX), |_, _| false)?;
        }
        for key in &snapshot.removed_pages {
            table.remove(key)?;
        }
        for (key, row) in rows {
            table.insert(key, &*seal(row))?;
        }
    }
    for id in &dropped {
        lane_ends.remove(id)?;
    }
    for (id, row) in &snapshot.lane_ends {
        lane_ends.insert(id, &*seal(row))?;
    }
    let mut keys = transaction.open_table(KEYS)?;
    for (bucket, first, row) in &snapshot.keys {
        keys.insert((*bucket, *first), &*seal(row))?;
    }
    for (id, generation) in dropped.iter().map(|id| (*id, u64::MAX)).chain(snapshot.first_generations.iter().copied()) {
        keys.retain_in(((id, 0, 0), 0)..((id, generation, 0), 0), |_, _| false)?;
    }
    audit::write(transaction, &snapshot.audit)
}

impl PageSource for Checkpoint {
    fn generation_before(&self, topic: ObjectId, bound: u64) -> Result<Option<u64>, StoreError> {
        self.read(|transaction| {
            let table = transaction.open_table(KEYS)?;
            let last = table.range(((topic, 0, 0), 0)..((topic, bound, 0), 0))?.next_back();
            Ok(last.transpose()?.map(|(key, _)| key.value().0.1))
        })
    }

    fn keys(&self, bucket: Bucket, hash: u64) -> Result<Vec<Key>, StoreError> {
        self.read(|transaction| keys_in(transaction, bucket, hash))
    }

    fn entries(&self, key: PageKey) -> Result<Entries, StoreError> {
        self.read(|transaction| {
            let table = transaction.open_table(ENTRIES)?;
            let row = table.get(key)?.ok_or(Malformed("a page has no entries"))?;
            Ok(Entries::decode(unseal(row.value())?)?)
        })
    }
}
