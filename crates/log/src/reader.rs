//! Reads committed records by span, while the log is written and compacted.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use crate::{
    Address, Batch, DiskFile, ReadError, RecoverError, Segments, Span,
    catalog::{Catalog, Listed},
    disk,
    frame::decode_record,
    header::{DATA_OFFSET, FileHeader},
    pack::Pack,
    recover::previous_end,
    scan::Scanner,
};

/// Records this close are fetched by one read. Copying a page costs about as much as a system call.
const MAX_GAP_BYTES: u64 = 4 << 10;
/// Records fetched together share one allocation, of at most this size.
const MAX_RUN_BYTES: u64 = 256 << 10;

/// Reads records from disk. Its calls block. All clones together keep at most 64 files open between calls.
#[derive(Clone)]
pub struct Reader {
    pub(crate) catalog: Arc<Catalog>,
}

/// The start of a segment, which is the only part of it that is ever rewritten.
pub const FILE_HEAD_BYTES: usize = DATA_OFFSET as usize;

/// One file of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Its name in the data folder.
    pub name: String,
    /// The addresses that it answers for.
    pub range: Range<Address>,
    /// What it takes on disk.
    pub size_bytes: u64,
    /// How much of it, from its start, has been written.
    pub used_bytes: u64,
}

/// Turns a record's extent into what the caller wants, or finds it damaged.
type Decode = fn(Span, Bytes) -> Option<Bytes>;
type Outcome = Result<Bytes, ReadError>;

impl Reader {
    /// Reads and verifies records. The spans may come in any order, and the results come in the same.
    pub fn read(&self, spans: &[Span]) -> Vec<Result<Bytes, ReadError>> {
        self.read_with(spans, |span, extent| decode_record(span.address, extent))
    }

    /// Reads whole batches in order, about `max_bytes` of them and at least one, unless the log has no more.
    ///
    /// `from` is 0, or where a batch starts or ends. Nothing from there on may have been reclaimed.
    pub fn batches(&self, from: Address, max_bytes: u64) -> Result<Vec<Batch>, RecoverError> {
        let (mut batches, mut sought) = (Vec::new(), from);
        while batches.is_empty()
            && let Some((listed, next)) = self.catalog.beyond(sought)
        {
            let (file, handle) = (&listed.file, self.catalog.open(&listed)?);
            let damaged = |offset| RecoverError::Damaged { file: file.name(), offset };
            let header = FileHeader::read(&*handle, file.range.start)?.ok_or_else(|| damaged(0))?;
            if file.packed || header.previous_end > from {
                return Err(RecoverError::Missing { addresses: from..file.range.end });
            }
            // A segment's range can reach past its last entry.
            let end = previous_end(&*self.catalog.disk, next.as_ref())?.unwrap_or(Address::MAX).min(file.range.end);
            let start = from.max(file.range.start);
            let wanted = start..end.min(start.saturating_add(max_bytes.max(1)));
            let stop = Scanner::new(file, &*handle).collect(header.salt, wanted.clone(), &mut batches)?;
            if stop.end < wanted.end {
                return Err(damaged(file.offset_of(stop.bad_entry)));
            }
            sought = file.range.end;
        }
        Ok(batches)
    }

    /// A handle for reclaiming. Only one may be in use at a time.
    pub fn segments(&self) -> Segments {
        Segments::new(self.catalog.clone())
    }

    /// The files of a log that ends at `end`, in ascending order.
    pub fn files(&self, end: Address) -> Vec<FileInfo> {
        let describe = |file: crate::catalog::LogFile| {
            let written = file.offset_of(file.range.end.min(end).max(file.range.start));
            let used_bytes = if file.packed { file.size_bytes } else { file.size_bytes.min(written) };
            FileInfo { name: file.name(), range: file.range, size_bytes: file.size_bytes, used_bytes }
        };
        self.catalog.files().into_iter().map(describe).collect()
    }

    /// What the log takes on disk, with its spares and the space reserved for writing.
    pub fn used_bytes(&self) -> u64 {
        self.catalog.used_bytes()
    }

    /// Reads records with their framing, unverified.
    pub(crate) fn read_extents(&self, spans: &[Span]) -> Vec<Outcome> {
        self.read_with(spans, |_, extent| Some(extent))
    }

    fn read_with(&self, spans: &[Span], decode: Decode) -> Vec<Outcome> {
        let mut wanted: Vec<(Span, usize)> = spans.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        let mut outcomes = vec![Err(ReadError::Gone); spans.len()];
        let mut rest = &wanted[..];
        while let Some((first, _)) = rest.first() {
            let Some(listed) = self.catalog.find(first.address) else {
                rest = &rest[1..];
                continue;
            };
            let (group, later) = rest.split_at(rest.partition_point(|(span, _)| span.address < listed.file.range.end));
            let fetched = self.read_file(&listed, group, decode).unwrap_or_else(|error| vec![Err(error); group.len()]);
            // A file that was replaced meanwhile may have been overwritten, so the same records are looked up again.
            if self.catalog.still_lists(&listed) {
                for (&(_, position), outcome) in group.iter().zip(fetched) {
                    outcomes[position] = outcome;
                }
                rest = later;
            }
        }
        outcomes
    }

    fn read_file(&self, listed: &Listed, group: &[(Span, usize)], decode: Decode) -> Result<Vec<Outcome>, ReadError> {
        let handle = self.catalog.open(listed)?;
        let mut file = listed.file.clone();
        if file.packed {
            // The name may already belong to a pack that is about to be listed in this one's place.
            file.size_bytes = handle.size()?;
        }
        let mut pack = file.packed.then(|| Pack::open(&file, &*handle)).transpose()?;
        let mut outcomes = vec![Err(ReadError::Gone); group.len()];
        let mut places = Vec::with_capacity(group.len());
        for (position, &(span, _)) in group.iter().enumerate() {
            let offset = match &mut pack {
                Some(pack) => pack.locate(span),
                None if span.end() <= file.range.end => Ok(file.offset_of(span.address)),
                None => Err(ReadError::Damaged { file: file.name(), offset: file.offset_of(span.address) }),
            };
            match offset {
                Ok(offset) => places.push(Place { span, offset, position }),
                Err(error) => outcomes[position] = Err(error),
            }
        }
        fetch(&*handle, &places, |place, extent| {
            let damaged = || ReadError::Damaged { file: file.name(), offset: place.offset };
            outcomes[place.position] = extent.and_then(|extent| decode(place.span, extent).ok_or_else(damaged));
        });
        Ok(outcomes)
    }
}

/// Where in its file a wanted record lies.
struct Place {
    span: Span,
    offset: u64,
    position: usize,
}

impl Place {
    fn end(&self) -> u64 {
        self.offset + u64::from(self.span.len)
    }
}

/// Reads the extents at ascending `places`, one read for each run of neighbours.
fn fetch(handle: &dyn DiskFile, mut places: &[Place], mut found: impl FnMut(&Place, Outcome)) {
    while let Some(first) = places.first() {
        let (start, mut end, mut count) = (first.offset, first.end(), 1);
        while let Some(next) = places.get(count)
            && (start..=end + MAX_GAP_BYTES).contains(&next.offset)
            && next.end() - start <= MAX_RUN_BYTES
        {
            end = end.max(next.end());
            count += 1;
        }
        let run = disk::read(handle, start, (end - start) as usize).map(Bytes::from).map_err(ReadError::from);
        match places.split_off(..count).unwrap_or_default() {
            // Handed over unshared, so that a fragmented record can be joined in place.
            [only] => found(only, run),
            several => several.iter().for_each(|place| {
                let within = (place.offset - start) as usize..(place.end() - start) as usize;
                found(place, run.as_ref().map(|run| run.slice(within)).map_err(ReadError::clone));
            }),
        }
    }
}
