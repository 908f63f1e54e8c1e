//! The audit's table in the checkpoint.

use bytes::Bytes;
use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

use super::checkpoint::{Checkpoint, Failure, seal, unseal};
use crate::model::Model;
use crate::model::audit::{AuditKey, TRAIL_BYTES, TRAILS};
use crate::model::snapshot::Row;
use crate::{AuditEntry, StoreError};

pub const AUDIT: TableDefinition<AuditKey, &[u8]> = TableDefinition::new("audit");

/// Adds rows, and deletes those that their trails no longer have room for.
pub fn write(transaction: &WriteTransaction, rows: &[(AuditKey, Bytes)]) -> Result<(), Failure> {
    let mut table = transaction.open_table(AUDIT)?;
    let mut floors = [0; TRAILS.len()];
    for ((trail, end), row) in rows {
        table.insert((*trail, *end), &*seal(row))?;
        floors[usize::from(*trail)] = end.saturating_sub(TRAIL_BYTES);
    }
    for (trail, floor) in (0..).zip(floors).filter(|(_, floor)| *floor > 0) {
        table.retain_in((trail, 0)..(trail, floor), |_, _| false)?;
    }
    Ok(())
}

/// Gives the model the newest row of each trail.
pub fn restore(transaction: &ReadTransaction, model: &mut Model) -> Result<(), Failure> {
    let table = transaction.open_table(AUDIT)?;
    for trail in TRAILS.map(|trail| trail as u8) {
        if let Some((key, row)) = table.range((trail, 0)..(trail, u64::MAX))?.next_back().transpose()? {
            model.restore(Row::Audit(key.value().1, unseal(row.value())?))?;
        }
    }
    Ok(())
}

impl Checkpoint {
    /// The audit as it is stored, trail by trail.
    pub fn audit_rows(&self) -> Result<Vec<(AuditKey, Bytes)>, StoreError> {
        self.read(|transaction| {
            let mut rows = Vec::new();
            for row in transaction.open_table(AUDIT)?.iter()? {
                let (key, row) = row?;
                rows.push((key.value(), Bytes::copy_from_slice(unseal(row.value())?)));
            }
            Ok(rows)
        })
    }

    /// Shows `visit` the entries of all trails together, newest first.
    pub fn audit(&self, mut visit: impl FnMut(AuditEntry)) -> Result<(), StoreError> {
        self.read(|transaction| {
            let (table, mut trails) = (transaction.open_table(AUDIT)?, Vec::new());
            for trail in TRAILS.map(|trail| trail as u8) {
                let rows = table.range((trail, 0)..(trail, u64::MAX))?.rev();
                let mut entries = rows.map(|row| Ok::<_, Failure>(AuditEntry::decode(unseal(row?.1.value())?)?));
                trails.push((entries.next().transpose()?, entries));
            }
            while let Some((next, entries)) =
                trails.iter_mut().max_by_key(|(next, _)| next.as_ref().map(|next| next.id))
                && let Some(entry) = next.take()
            {
                *next = entries.next().transpose()?;
                visit(entry);
            }
            Ok(())
        })
    }
}
