//! A disk that lives and dies with the process.

use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};

use super::{Disk, DiskFile, not_found};

/// A [`Disk`] in memory. It never reports being full, and space that is only reserved costs nothing.
#[derive(Default)]
pub struct MemoryDisk {
    files: Mutex<BTreeMap<String, Arc<MemoryFile>>>,
}

impl MemoryDisk {
    /// An empty disk.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Disk for MemoryDisk {
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Ok(self.files.lock().get(name).ok_or_else(|| not_found(name))?.clone())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let file = self.files.lock().entry(name.to_owned()).or_default().clone();
        file.set_size(0)?;
        Ok(file)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.files.lock().keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = self.files.lock();
        let file = files.remove(from).ok_or_else(|| not_found(from))?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.lock().remove(name).map(drop).ok_or_else(|| not_found(name))
    }

    fn sync_folder(&self) -> io::Result<()> {
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(u64::MAX / 2)
    }

    fn describe(&self) -> String {
        "memory".to_owned()
    }
}

#[derive(Default)]
struct MemoryFile(RwLock<Content>);

impl DiskFile for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.read().size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read().read(buffer, offset)
    }

    fn write_at(&self, parts: &[IoSlice<'_>], mut offset: u64) -> io::Result<()> {
        let mut content = self.0.write();
        for part in parts {
            content.write(part, offset);
            offset += part.len() as u64;
        }
        Ok(())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.write().resize(size);
        Ok(())
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        let mut content = self.0.write();
        content.size = content.size.max(size);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A file's bytes: those stored, then zeros up to `size`.
#[derive(Clone, Default)]
pub(super) struct Content {
    stored: Vec<u8>,
    pub size: u64,
}

impl Content {
    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let stored = self.stored.get(offset as usize..).unwrap_or_default();
        let (known, zeros) = buffer.split_at_mut(stored.len().min(buffer.len()));
        known.copy_from_slice(&stored[..known.len()]);
        zeros.copy_from_slice(&vec![0; zeros.len()]);
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8], offset: u64) {
        let offset = offset as usize;
        self.stored.extend_from_slice(&vec![0; offset.saturating_sub(self.stored.len())]);
        let (over, beyond) = bytes.split_at(bytes.len().min(self.stored.len() - offset));
        self.stored[offset..offset + over.len()].copy_from_slice(over);
        self.stored.extend_from_slice(beyond);
        self.size = self.size.max(self.stored.len() as u64);
    }

    pub fn resize(&mut self, size: u64) {
        self.stored.truncate(size as usize);
        self.stored.shrink_to(size as usize);
        self.size = size;
    }
}
