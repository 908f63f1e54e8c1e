//! A consistent copy of a running broker: a checkpoint, and the log up to a later commit.
//!
//! That is what a crash would have left, so a start recovers it in the same way. The checkpoint is copied at once into
//! a file with no name, so that a slow reader holds no old version of it. The log's files never change below their last
//! commit, and are read where they are while reclaiming passes them over.

use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::{Address, DiskFile, FILE_HEAD_BYTES, FORMAT_FILE};

use super::Engine;
use crate::store::checkpoint::{self, Checkpoint};
use crate::{Operator, StoreError};

/// A start deletes a file with this ending.
const SCRATCH_FILE: &str = "backup.log-tmp";

/// Why a backup cannot begin.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BackupError {
    /// There is one at a time.
    #[error("another backup is under way; try again when it has ended")]
    Busy,
    /// The data could not be read, or the disk has no room.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The files of a data folder that holds everything which was confirmed before the backup began. None of the log that
/// they cover is reclaimed until this is dropped.
pub struct Backup {
    engine: Arc<Engine>,
    files: Vec<BackupFile>,
    checkpoint: Arc<dyn DiskFile>,
    position: Address,
    /// The start of the last file. The broker goes on writing that file, and rewrites its start.
    head: Vec<u8>,
    _pin: Arc<()>,
}

/// One file of a [`Backup`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackupFile {
    /// Its name in the data folder.
    pub name: String,
    /// Its length.
    pub size_bytes: u64,
}

impl Operator {
    /// Begins a backup. It blocks while the checkpoint is copied, and no client waits for that.
    pub fn backup(&self) -> Result<Backup, BackupError> {
        let (engine, disk) = (&self.engine, &*self.engine.disk);
        let failed = |error: std::io::Error| StoreError(format!("the backup could not be made: {error}"));
        let mut keeper = engine.keeper.lock();
        engine.check_sound()?;
        if keeper.reclaimer.is_pinned() {
            return Err(BackupError::Busy);
        }
        let needed = disk.open(checkpoint::FILE).and_then(|file| file.size()).map_err(failed)?;
        // Half of what publishers leave free stays for settlements and checkpoints.
        if disk.free_bytes().map_err(failed)? < needed + engine.options.min_free_disk_bytes / 2 {
            return Err(StoreError(format!("a backup needs {needed} more bytes of free disk while it runs")).into());
        }
        let version = engine.checkpoint.version()?;
        let (log, head) = {
            let mut writer = engine.writer.lock();
            // So that a copy which was cut short is refused, and not taken for a torn write.
            writer.cover().map_err(StoreError::new)?;
            let (log, mut head) = (engine.reader.files(writer.written()), vec![0; FILE_HEAD_BYTES]);
            let last = log.last().expect("the log has a segment that is being written");
            disk.open(&last.name).and_then(|file| file.read_at(&mut head, 0)).map_err(failed)?;
            (log, head)
        };
        let pin = keeper.reclaimer.pin(log[log.len() - 1].range.start);
        drop(keeper);

        let copy = disk.create(SCRATCH_FILE).map_err(failed)?;
        disk.remove(SCRATCH_FILE).map_err(failed)?;
        Checkpoint::copy(&version, copy.clone())?;
        let mut files = Vec::new();
        for (name, file) in [(FORMAT_FILE, disk.open(FORMAT_FILE).map_err(failed)?), (checkpoint::FILE, copy.clone())] {
            files.push(BackupFile { name: name.to_owned(), size_bytes: file.size().map_err(failed)? });
        }
        files.extend(log.into_iter().map(|file| BackupFile { name: file.name, size_bytes: file.used_bytes }));
        let position = Checkpoint::position_in(&version)?;
        Ok(Backup { engine: engine.clone(), files, checkpoint: copy, position, head, _pin: pin })
    }
}

impl Backup {
    /// The files, in an order in which a start refuses any copy that ends early.
    pub fn files(&self) -> &[BackupFile] {
        &self.files
    }

    /// The end of the log as its checkpoint has it.
    pub fn position(&self) -> Address {
        self.position
    }

    /// Reads up to `max_bytes` from `offset` of the file that has this index. It blocks.
    pub fn read(&self, index: usize, offset: u64, max_bytes: usize) -> std::io::Result<Bytes> {
        let BackupFile { name, size_bytes } = &self.files[index];
        let file = if name == checkpoint::FILE { self.checkpoint.clone() } else { self.engine.disk.open(name)? };
        let mut bytes = vec![0; size_bytes.saturating_sub(offset).min(max_bytes as u64) as usize];
        file.read_at(&mut bytes, offset)?;
        // The broker that follows a retired one knows nothing of the pin.
        self.engine.check_sound().map_err(std::io::Error::other)?;
        if index + 1 == self.files.len() {
            let head = self.head.iter().skip(offset.try_into().unwrap_or(usize::MAX));
            bytes.iter_mut().zip(head).for_each(|(byte, kept)| *byte = *kept);
        }
        Ok(bytes.into())
    }
}
