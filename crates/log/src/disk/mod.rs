//! The one door to storage: a flat folder of files.
//!
//! A file's content is durable only after [`DiskFile::sync`], and its name only after [`Disk::sync_folder`].

#[cfg(feature = "faults")]
mod faulty;
mod memory;
mod os;

use std::{
    io::{self, IoSlice},
    sync::Arc,
};

#[cfg(feature = "faults")]
pub use faulty::FaultyDisk;
pub use memory::MemoryDisk;
pub use os::{OpenDiskError, OsDisk};

/// A flat folder. An open file stays usable after it is renamed or removed.
pub trait Disk: Send + Sync {
    /// Opens a file to read and write, or fails with [`io::ErrorKind::NotFound`].
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Creates a file, or empties the one that has this name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// The names of all files, in no particular order.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Renames a file in one step, replacing any file named `to`.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes earlier creations, renames and removals durable.
    fn sync_folder(&self) -> io::Result<()>;
    /// How much more can be stored.
    fn free_bytes(&self) -> io::Result<u64>;
    /// Names the folder, for messages.
    fn describe(&self) -> String;
}

/// An open file of a [`Disk`].
pub trait DiskFile: Send + Sync {
    /// The file's length in bytes.
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer` from `offset`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes all the parts, one after another, from `offset`. After an error, some may have been written.
    fn write_at(&self, parts: &[IoSlice<'_>], offset: u64) -> io::Result<()>;
    /// Cuts the file, or extends it with zeros.
    fn set_size(&self, size: u64) -> io::Result<()>;
    /// Reserves space for the first `size` bytes, extending a shorter file with zeros.
    fn allocate(&self, size: u64) -> io::Result<()>;
    /// Makes the content and length durable.
    fn sync(&self) -> io::Result<()>;
}

pub(crate) fn write(file: &dyn DiskFile, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_at(&[IoSlice::new(bytes)], offset)
}

pub(crate) fn read(file: &dyn DiskFile, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    file.read_at(&mut bytes, offset)?;
    Ok(bytes)
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn not_found(name: &str) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("there is no file named {name:?}"))
}
