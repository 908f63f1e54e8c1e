//! The `FORMAT` file, which gives one version to everything in the data folder.

use std::io;

use crate::{Disk, RecoverError, catalog::LogFile, disk};

/// The name of the file that holds the version.
pub const FORMAT_FILE: &str = "FORMAT";
const DRAFT_FILE: &str = "FORMAT.tmp";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 64;

/// Refuses a folder that this build cannot read, and writes the version into one that has none.
pub fn check_format(disk: &dyn Disk) -> Result<(), RecoverError> {
    if !has_format(disk)? {
        let file = disk.create(DRAFT_FILE)?;
        disk::write(&*file, format!("{VERSION}\n").as_bytes(), 0)?;
        file.sync()?;
        disk.rename(DRAFT_FILE, FORMAT_FILE)?;
        disk.sync_folder()?;
    }
    Ok(())
}

/// Whether a segment or a pack has this name.
pub fn is_log_file(name: &str) -> bool {
    LogFile::parse(name).is_some()
}

/// Whether the folder has a version. One that this build cannot read is an error.
pub(crate) fn has_format(disk: &dyn Disk) -> Result<bool, RecoverError> {
    let file = match disk.open(FORMAT_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    let bytes = disk::read(&*file, 0, file.size()?.min(MAX_FILE_BYTES) as usize)?;
    match String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().parse() {
        Ok(1..=VERSION) => Ok(true),
        Ok(0) | Err(_) => Err(RecoverError::UnknownFormat { folder: disk.describe() }),
        Ok(found) => Err(RecoverError::NewerFormat { folder: disk.describe(), found, supported: VERSION }),
    }
}
