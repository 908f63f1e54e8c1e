//! One error type for each of recovering, writing and reading.

use std::{io, ops::Range, sync::Arc};

use crate::{Address, disk::is_full};

/// Why a data folder cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum RecoverError {
    /// Bytes that were once synced no longer match their checksum.
    #[error(
        "log file {file} is damaged at byte {offset}; restore the data folder from a backup, \
         or salvage the rest with `junctionmq check`"
    )]
    Damaged {
        /// The file's name in the data folder.
        file: String,
        /// Where the bad entry starts in the file.
        offset: u64,
    },
    /// No file holds a part of the log that must be replayed.
    #[error(
        "the log file that holds address {:#x} is missing; restore the data folder from a backup, \
         or salvage the rest with `junctionmq check`",
        addresses.start
    )]
    Missing {
        /// The part of the log that is absent.
        addresses: Range<Address>,
    },
    /// A later release wrote the folder.
    #[error("the data in {folder} is in format {found} and this build reads up to {supported}; upgrade the broker")]
    NewerFormat {
        /// The data folder.
        folder: String,
        /// The folder's format.
        found: u32,
        /// The newest format that this build reads.
        supported: u32,
    },
    /// The `FORMAT` file does not hold a version.
    #[error("the FORMAT file in {folder} holds no version number; restore it, or choose another data folder")]
    UnknownFormat {
        /// The data folder.
        folder: String,
    },
    /// The caller's `replay` function refused an intact record.
    #[error("the log record at address {address:#x} cannot be replayed: {reason}")]
    Replay {
        /// The record.
        address: Address,
        /// What `replay` returned.
        reason: String,
    },
    /// The disk failed or is full.
    #[error("cannot open the log: {0}")]
    Io(#[from] io::Error),
}

impl RecoverError {
    /// Whether opening may succeed once some space is freed.
    pub fn is_no_space(&self) -> bool {
        matches!(self, Self::Io(error) if is_full(error))
    }
}

/// Why a batch is not durable.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// Nothing is lost: commit the same batch again once there is space.
    #[error("the disk is full; free some space")]
    NoSpace,
    /// The state of the disk is unknown, so the writer refuses all further work.
    #[error("writing the log failed: {0}; check the disk and restart the broker")]
    Failed(Arc<io::Error>),
}

impl WriteError {
    /// For a step that cannot be repeated. After a failed sync, a second one succeeds without writing anything.
    pub(crate) fn fatal(error: io::Error) -> Self {
        Self::Failed(Arc::new(error))
    }

    /// For a step that can be repeated if it ran out of space.
    pub(crate) fn retryable(error: io::Error) -> Self {
        if is_full(&error) { Self::NoSpace } else { Self::fatal(error) }
    }
}

impl From<WriteError> for RecoverError {
    fn from(error: WriteError) -> Self {
        Self::Io(match error {
            WriteError::NoSpace => io::Error::new(io::ErrorKind::StorageFull, error),
            WriteError::Failed(cause) => io::Error::new(cause.kind(), cause),
        })
    }
}

/// Why a record cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// The record was reclaimed, was lost before it was synced, or is not written yet.
    #[error("the log does not hold the record")]
    Gone,
    /// The bytes there do not match their checksum, or the span was never a record's.
    #[error("log file {file} is damaged at byte {offset}; run `junctionmq check`")]
    Damaged {
        /// The file's name in the data folder.
        file: String,
        /// Where the bad bytes start in the file.
        offset: u64,
    },
    /// The disk failed. A later read may succeed.
    #[error("reading the log failed: {0}")]
    Io(Arc<io::Error>),
}

impl ReadError {
    /// Whether no file descriptor was free, which says nothing about the record and passes by itself.
    pub fn is_out_of_descriptors(&self) -> bool {
        matches!(self, Self::Io(error) if error.kind() == io::ErrorKind::ResourceBusy)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<ReadError> for io::Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Io(cause) => Self::new(cause.kind(), cause),
            other => Self::new(io::ErrorKind::InvalidData, other),
        }
    }
}

impl From<ReadError> for RecoverError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Damaged { file, offset } => Self::Damaged { file, offset },
            other => Self::Io(other.into()),
        }
    }
}
