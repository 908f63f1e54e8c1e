//! Which file holds which addresses: the state that the writer, the readers and compaction share.
//!
//! A file leaves the catalog before it is removed or overwritten. So bytes read from a file are right
//! if the file is still listed afterwards.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    io,
    ops::Range,
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{Address, Disk, DiskFile, LogOptions, header::DATA_OFFSET};

/// Ends the name of a draft or a spare, which holds nothing that is needed.
pub const SCRATCH_SUFFIX: &str = ".log-tmp";

const MAX_OPEN_FILES: usize = 64;

/// A segment, or a pack that replaced some.
#[derive(Clone, Debug, PartialEq)]
pub struct LogFile {
    /// Never empty, except for a segment that is still being written. It may reach past the last record.
    pub range: Range<Address>,
    pub size_bytes: u64,
    pub packed: bool,
}

impl LogFile {
    pub fn name(&self) -> String {
        let Range { start, end } = self.range;
        if self.packed { format!("{start:016x}-{end:016x}.pack") } else { format!("{start:016x}.log") }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let address = |hex| Address::from_str_radix(hex, 16).ok().filter(|&address| address < 1 << 63);
        let (range, packed) = match name.strip_suffix(".pack") {
            Some(stem) => stem.split_once('-').and_then(|(start, end)| Some((address(start)?..address(end)?, true)))?,
            None => address(name.strip_suffix(".log")?).map(|start| (start..start + 1, false))?,
        };
        Some(Self { range, size_bytes: 0, packed }).filter(|file| !file.range.is_empty() && file.name() == name)
    }

    /// Where an address lies in a segment's file.
    pub fn offset_of(&self, address: Address) -> u64 {
        DATA_OFFSET + (address - self.range.start)
    }
}

/// What a folder holds of the log.
pub struct Listing {
    /// In ascending order, without overlaps.
    pub files: Vec<LogFile>,
    /// Scratch files, and files that a pack has replaced.
    pub leftovers: Vec<String>,
}

impl Listing {
    pub fn read(disk: &dyn Disk) -> io::Result<Self> {
        let mut leftovers = disk.list()?;
        let mut found: Vec<_> = leftovers.iter().filter_map(|name| LogFile::parse(name)).collect();
        leftovers.retain(|name| name.ends_with(SCRATCH_SUFFIX));
        found.sort_by_key(|file| (file.range.start, Reverse(file.range.end), !file.packed));
        let mut files: Vec<LogFile> = Vec::new();
        for mut file in found {
            if let Some(last) = files.last_mut() {
                if last.packed && file.range.end <= last.range.end {
                    leftovers.push(file.name());
                    continue;
                }
                if !last.packed {
                    last.range.end = last.range.end.min(file.range.start);
                }
            }
            file.size_bytes = disk.open(&file.name())?.size()?;
            if !file.packed {
                file.range.end = file.range.start + file.size_bytes.saturating_sub(DATA_OFFSET).max(1);
            }
            files.push(file);
        }
        Ok(Self { files, leftovers })
    }
}

/// A file as listed at one time. A pack that replaces another under the same name has a new `id`.
#[derive(Clone)]
pub struct Listed {
    id: u64,
    pub file: LogFile,
}

/// A freed segment's file, kept for reuse.
pub struct Spare {
    pub name: String,
    pub size_bytes: u64,
}

pub struct Catalog {
    pub disk: Arc<dyn Disk>,
    pub options: LogOptions,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By start address. The last is the segment being written.
    files: BTreeMap<Address, Listed>,
    next_id: u64,
    /// Least recently used first.
    handles: VecDeque<(u64, Arc<dyn DiskFile>)>,
    spares: Vec<Spare>,
}

impl State {
    fn insert(&mut self, file: LogFile) {
        self.next_id += 1;
        self.files.insert(file.range.start, Listed { id: self.next_id, file });
    }

    fn lists(&self, listed: &Listed) -> bool {
        self.files.get(&listed.file.range.start).is_some_and(|current| current.id == listed.id)
    }

    fn handle(&mut self, id: u64) -> Option<Arc<dyn DiskFile>> {
        let (_, handle) = self.handles.remove(self.handles.iter().rposition(|(open, _)| *open == id)?)?;
        self.handles.push_back((id, handle.clone()));
        Some(handle)
    }
}

impl Catalog {
    pub fn new(disk: Arc<dyn Disk>, options: &LogOptions) -> Self {
        Self { disk, options: options.clone(), state: Mutex::default() }
    }

    pub fn insert(&self, file: LogFile) {
        self.state.lock().insert(file);
    }

    /// Records a listed segment's new end and size.
    pub fn update(&self, file: &LogFile) {
        self.state.lock().files.get_mut(&file.range.start).expect("the segment is listed").file = file.clone();
    }

    /// Swaps files for the pack that replaces them, if any, in one step.
    pub fn replace(&self, old: &[LogFile], new: Option<LogFile>) {
        let mut state = self.state.lock();
        let ids: Vec<_> =
            old.iter().filter_map(|file| state.files.remove(&file.range.start)).map(|old| old.id).collect();
        state.handles.retain(|(id, _)| !ids.contains(id));
        if let Some(file) = new {
            state.insert(file);
        }
    }

    pub fn find(&self, address: Address) -> Option<Listed> {
        let state = self.state.lock();
        let (_, listed) = state.files.range(..=address).next_back()?;
        listed.file.range.contains(&address).then(|| listed.clone())
    }

    /// The first file that reaches beyond `address`, and the one after it.
    pub fn beyond(&self, address: Address) -> Option<(Listed, Option<LogFile>)> {
        let state = self.state.lock();
        let first = state.files.range(..=address).next_back().map_or(0, |(start, _)| *start);
        let mut files = state.files.range(first..).map(|(_, listed)| listed);
        let found = files.find(|listed| listed.file.range.end > address)?;
        Some((found.clone(), files.next().map(|next| next.file.clone())))
    }

    pub fn still_lists(&self, listed: &Listed) -> bool {
        self.state.lock().lists(listed)
    }

    /// Opens a file, through a bounded cache.
    pub fn open(&self, listed: &Listed) -> io::Result<Arc<dyn DiskFile>> {
        if let Some(handle) = self.state.lock().handle(listed.id) {
            return Ok(handle);
        }
        let handle = self.disk.open(&listed.file.name())?;
        let mut state = self.state.lock();
        if state.lists(listed) {
            if state.handles.len() == MAX_OPEN_FILES {
                state.handles.pop_front();
            }
            state.handles.push_back((listed.id, handle.clone()));
        }
        Ok(handle)
    }

    /// The files that start in `range` and are no longer written to.
    pub fn sealed(&self, range: Range<Address>) -> Vec<LogFile> {
        let state = self.state.lock();
        let active = state.files.last_key_value().map_or(0, |(&start, _)| start);
        let end = range.end.min(active).max(range.start);
        state.files.range(range.start..end).map(|(_, listed)| listed.file.clone()).collect()
    }

    pub fn files(&self) -> Vec<LogFile> {
        self.state.lock().files.values().map(|listed| listed.file.clone()).collect()
    }

    pub fn wants_spare(&self) -> bool {
        self.state.lock().spares.len() < self.options.spare_segments
    }

    pub fn add_spare(&self, spare: Spare) {
        self.state.lock().spares.push(spare);
    }

    pub fn take_spare(&self) -> Option<Spare> {
        self.state.lock().spares.pop()
    }

    pub fn used_bytes(&self) -> u64 {
        let state = self.state.lock();
        let spares = state.spares.iter().map(|spare| spare.size_bytes);
        state.files.values().map(|listed| listed.file.size_bytes).chain(spares).sum()
    }
}
