//! A folder of the operating system, held by one process at a time.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, IoSlice},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{fs::FallocateFlags, io::Errno};

use super::{Disk, DiskFile};

const LOCK_FILE: &str = "LOCK";

/// Why a data folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenDiskError {
    /// Another process, or another broker in this one, holds the folder.
    #[error("data folder {folder:?} is locked by a running broker; stop that broker, or choose another data folder")]
    Locked {
        /// The data folder.
        folder: PathBuf,
    },
    /// The folder cannot be created or written.
    #[error("cannot use data folder {folder:?}: {cause}; choose a folder that this user can write to")]
    Io {
        /// The data folder.
        folder: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
}

/// A [`Disk`] on the file system. It holds an exclusive lock on its folder until it is dropped or the process ends.
#[derive(Debug)]
pub struct OsDisk {
    path: PathBuf,
    folder: File,
    lock: File,
}

impl OsDisk {
    /// Locks the folder. A missing one is created, readable by this user alone.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenDiskError> {
        let folder = path.as_ref().to_owned();
        match Self::lock(&folder) {
            Ok(disk) => Ok(disk),
            Err(TryLockError::WouldBlock) => Err(OpenDiskError::Locked { folder }),
            Err(TryLockError::Error(cause)) => Err(OpenDiskError::Io { folder, cause }),
        }
    }

    fn lock(path: &Path) -> Result<Self, TryLockError> {
        let path = std::path::absolute(path).map_err(TryLockError::Error)?;
        let folder = create_folder(&path).map_err(TryLockError::Error)?;
        let lock = File::options().append(true).create(true).open(path.join(LOCK_FILE)).map_err(TryLockError::Error)?;
        lock.try_lock()?;
        Ok(Self { path, folder, lock })
    }

    fn open_file(&self, name: &str, create: bool) -> io::Result<Arc<dyn DiskFile>> {
        let path = self.path.join(name);
        let file = File::options().read(true).write(true).create(create).truncate(create).open(&path);
        let file = file.map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE) => io::Error::new(io::ErrorKind::ResourceBusy, error),
            _ => error,
        });
        Ok(Arc::new(OsFile { file: named(&path, file)?, path }))
    }
}

impl Drop for OsDisk {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, shares the descriptor.
        let _ = self.lock.unlock();
    }
}

/// Opens a folder, first creating it and its parents durably.
fn create_folder(path: &Path) -> io::Result<File> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    for parent in path.ancestors().skip(1).take(missing) {
        File::open(parent)?.sync_all()?;
    }
    File::open(path)
}

/// Adds the path to an error, keeping its kind.
fn named<T>(path: &Path, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
    result.map_err(Into::into).map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))
}

impl Disk for OsDisk {
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.open_file(name, false)
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.open_file(name, true)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = named(&self.path, fs::read_dir(&self.path))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let from = self.path.join(from);
        named(&from, fs::rename(&from, self.path.join(to)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        named(&path, fs::remove_file(&path))
    }

    fn sync_folder(&self) -> io::Result<()> {
        named(&self.path, self.folder.sync_all())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let stats = named(&self.path, rustix::fs::fstatvfs(&self.folder))?;
        Ok(stats.f_bavail.saturating_mul(stats.f_frsize))
    }

    fn describe(&self) -> String {
        self.path.display().to_string()
    }
}

struct OsFile {
    file: File,
    path: PathBuf,
}

impl DiskFile for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(named(&self.path, self.file.metadata())?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        named(&self.path, self.file.read_exact_at(buffer, offset))
    }

    fn write_at(&self, parts: &[IoSlice<'_>], mut offset: u64) -> io::Result<()> {
        for part in parts {
            named(&self.path, self.file.write_all_at(part, offset))?;
            offset += part.len() as u64;
        }
        Ok(())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        named(&self.path, self.file.set_len(size))
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        if size == 0 {
            return Ok(());
        }
        match rustix::io::retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size)) {
            // Some network and copy-on-write file systems cannot reserve space.
            Err(Errno::OPNOTSUPP) => self.set_size(size.max(self.size()?)),
            result => named(&self.path, result),
        }
    }

    fn sync(&self) -> io::Result<()> {
        named(&self.path, self.file.sync_data())
    }
}
