//! One broker's use of a data folder that the process goes on using after it.
//!
//! A slow client can keep a deposed broker in memory for long, and its checkpoint file writes even as it is closed.

use std::io::{self, IoSlice};
use std::sync::Arc;

use junctionmq_log::{Disk, DiskFile};
use parking_lot::RwLock;

/// A disk or a file that can be changed only until the tenancy ends.
pub struct Tenancy<T: ?Sized> {
    inner: Arc<T>,
    has_ended: Arc<RwLock<bool>>,
}

impl<T: ?Sized> Tenancy<T> {
    pub fn new(inner: Arc<T>) -> Self {
        Self { inner, has_ended: Arc::default() }
    }

    /// Waits for the changes that are under way. To the files, it is as if the broker had been killed.
    pub fn end(&self) {
        *self.has_ended.write() = true;
    }

    fn change<R>(&self, change: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        let has_ended = self.has_ended.read();
        if *has_ended { Err(io::Error::other("the broker has handed over to another")) } else { change(&self.inner) }
    }

    fn share(&self, file: Arc<dyn DiskFile>) -> Arc<dyn DiskFile> {
        Arc::new(Tenancy { inner: file, has_ended: self.has_ended.clone() })
    }
}

impl Disk for Tenancy<dyn Disk> {
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.change(|disk| disk.open(name)).map(|file| self.share(file))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.change(|disk| disk.create(name)).map(|file| self.share(file))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.inner.list()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(|disk| disk.rename(from, to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change(|disk| disk.remove(name))
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.inner.sync_folder()
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.inner.free_bytes()
    }

    fn describe(&self) -> String {
        self.inner.describe()
    }
}

impl DiskFile for Tenancy<dyn DiskFile> {
    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.inner.read_at(buffer, offset)
    }

    fn write_at(&self, parts: &[IoSlice<'_>], offset: u64) -> io::Result<()> {
        self.change(|file| file.write_at(parts, offset))
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.change(|file| file.set_size(size))
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.change(|file| file.allocate(size))
    }

    fn sync(&self) -> io::Result<()> {
        self.inner.sync()
    }
}
