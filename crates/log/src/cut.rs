//! Ends a replica's log at a given batch, so that it can go on from there.
//!
//! Files go from the last to the first, and a segment is unsealed before its successor goes. So a crash at any step
//! leaves a log that opens, and that has lost nothing but batches beyond the cut.

use std::io;

use crate::{
    Address,
    catalog::{Catalog, LogFile},
    header::Cover,
};

/// Removes the segments from `end` on, and cuts the one that reaches it. A folder is never left without a segment, so
/// if none reaches `end`, the first beyond it stays. Returns whichever is now the last.
pub(crate) fn cut(catalog: &Catalog, end: Address) -> io::Result<Option<LogFile>> {
    let (disk, mut files) = (&*catalog.disk, catalog.files());
    while let [.., before, last] = &files[..]
        && last.range.start >= end
        && !before.packed
        && before.range.end >= end
    {
        let handle = disk.open(&before.name())?;
        let synced = Cover::read(&*handle, before.range.start)?.map_or(before.range.start, |cover| cover.synced);
        Cover { synced, sealed: false }.write(&*handle, before.range.start)?;
        handle.sync()?;
        catalog.replace(std::slice::from_ref(last), None);
        disk.remove(&last.name())?;
        disk.sync_folder()?;
        files.pop();
    }
    let Some(mut last) = files.pop().filter(|last| !last.packed) else { return Ok(None) };
    if last.range.start < end {
        let handle = disk.open(&last.name())?;
        Cover { synced: end, sealed: false }.write(&*handle, last.range.start)?;
        handle.sync()?;
        (last.range.end, last.size_bytes) = (end, last.offset_of(end));
        catalog.update(&last);
        handle.set_size(last.size_bytes)?;
        handle.sync()?;
    }
    Ok(Some(last))
}
