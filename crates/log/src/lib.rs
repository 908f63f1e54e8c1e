//! A checksummed, segmented log of opaque records. `docs/log-format.md` describes its files.
//!
//! [`Log::open`] recovers the log and returns four parts, so that each can have its own owner:
//! the [`Appender`] gathers records into batches in memory, the [`Writer`] makes batches durable,
//! any number of [`Reader`]s fetch records, and [`Segments`] gives space back.
//!
//! Invariants:
//! - An [`Address`] names one record for ever. Neither a crash nor compaction changes or reuses it. Only a replica's
//!   [`Writer::truncate`] does, for batches that were never committed.
//! - A batch survives a crash whole or not at all, and always once [`Writer::commit`] has returned `Ok`.
//! - All file access goes through [`Disk`]. The crate starts no thread and reads no clock.

mod appender;
mod batch;
mod catalog;
mod check;
mod cut;
mod disk;
mod entry;
mod error;
mod format;
mod frame;
mod header;
mod pack;
mod reader;
mod recover;
mod restore;
mod scan;
mod segments;
mod writer;

pub use appender::{Appender, MAX_RECORD_BYTES};
pub use batch::{Batch, Label};
pub use check::{Damage, DamageKind, Report, salvage, verify};
#[cfg(feature = "faults")]
pub use disk::FaultyDisk;
pub use disk::{Disk, DiskFile, MemoryDisk, OpenDiskError, OsDisk};
pub use error::{ReadError, RecoverError, WriteError};
pub use format::{FORMAT_FILE, check_format, is_log_file};
pub use reader::{FILE_HEAD_BYTES, FileInfo, Reader};
pub use recover::{Cut, Log};
pub use restore::Restorer;
pub use segments::{SegmentInfo, Segments};
pub use writer::Writer;

/// A byte position in the log, below 2^63. No record has address 0.
pub type Address = u64;

/// Where a record lies in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The record's first byte, and its identity.
    pub address: Address,
    /// The record's extent in the log, which includes its framing.
    pub len: u32,
}

impl Span {
    /// The address just past the record.
    pub fn end(self) -> Address {
        self.address.saturating_add(self.len.into())
    }
}

/// Sizes that shape the log's files. They may differ from one start to the next.
#[derive(Clone, Debug)]
pub struct LogOptions {
    /// How much a segment holds. A batch larger than this gets a segment to itself.
    pub segment_size_bytes: u64,
    /// How many freed segments are kept for reuse, since overwriting a file syncs faster than filling a new one.
    pub spare_segments: usize,
    /// Roughly the most that one entry holds, from 64 bytes to 64 MiB. A larger record is split across entries.
    pub entry_size_bytes: usize,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { segment_size_bytes: 32 << 20, spare_segments: 2, entry_size_bytes: 1 << 20 }
    }
}
