//! A file of nothing, which is given up when the disk fills so that settlements and checkpoints still have room.

use std::io;

use junctionmq_log::Disk;

pub const FILE: &str = "reserve";
/// Room for a new segment and a checkpoint.
const MAX_BYTES: u64 = 48 << 20;

/// Keeps the reserve in step with the disk, on which publishers stop at `min_free_bytes`. Returns the room left.
///
/// The reserve exists only while the disk is within sight of that limit, so most brokers never have one.
pub fn tend(disk: &dyn Disk, min_free_bytes: u64) -> io::Result<u64> {
    let (free, size) = (disk.free_bytes()?, MAX_BYTES.min(min_free_bytes / 2));
    if free < size {
        release(disk)?;
    } else if (min_free_bytes.saturating_add(2 * size)..min_free_bytes.saturating_mul(16)).contains(&free) {
        // With no file descriptor to spare, the disk must still be measured.
        disk.open(FILE).or_else(|_| disk.create(FILE)).map_or(Ok(()), |file| file.allocate(size))?;
    } else {
        return Ok(free);
    }
    disk.free_bytes()
}

/// Gives the reserve up.
pub fn release(disk: &dyn Disk) -> io::Result<()> {
    match disk.remove(FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
