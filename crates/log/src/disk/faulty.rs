//! A disk in memory that fails as real ones do, repeatably from a seed.
//!
//! The fault model:
//! - **Power cut.** The operation that meets the cut fails, and so does every later one until
//!   [`FaultyDisk::restart`]. Files opened before the restart stay dead.
//! - **Unsynced data.** A 512-byte sector is written whole or not at all. At a restart each unsynced sector write,
//!   change of length and folder operation is kept or undone, whatever became of those before it.
//! - **Failed sync.** As on Linux, the data still reads back and the next sync succeeds, but any of those sectors
//!   may never reach the disk unless it is written again.
//! - **Full disk.** A write stores what fits, then fails with [`io::ErrorKind::StorageFull`].
//! - **Lying sync** and **flipped bits**, on request.
//!
//! Operations that change or sync something are counted. Reads are not.

use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    mem,
    sync::Arc,
};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, DiskFile, memory::Content, not_found};

const SECTOR_BYTES: u64 = 512;

/// A [`Disk`] for simulations. Clones share one disk.
#[derive(Clone)]
pub struct FaultyDisk(Arc<Mutex<Machine>>);

type SharedInode = Arc<Mutex<Inode>>;

struct Machine {
    rng: Rng,
    names: BTreeMap<String, SharedInode>,
    durable_names: BTreeMap<String, SharedInode>,
    unsynced_names: Vec<NameChange>,
    boot: u64,
    powered: bool,
    operations: u64,
    cut_at: Option<u64>,
    syncs_before_failure: Option<u64>,
    syncs_ignored: bool,
    capacity_bytes: u64,
}

/// One atomic folder operation: a creation links, a removal unlinks, a rename does both.
struct NameChange {
    inode: SharedInode,
    unlink: Option<String>,
    link: Option<String>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, SharedInode>) {
        if let Some(name) = &self.unlink {
            names.remove(name);
        }
        if let Some(name) = &self.link {
            names.insert(name.clone(), self.inode.clone());
        }
    }
}

#[derive(Default)]
struct Inode {
    cached: Content,
    durable: Content,
    unsynced: Vec<Change>,
}

enum Change {
    Sector { offset: u64, bytes: Vec<u8> },
    Resize(u64),
}

impl Inode {
    fn write(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.cached.write(bytes, offset);
        let first = offset - offset % SECTOR_BYTES;
        for offset in (first..offset + bytes.len() as u64).step_by(SECTOR_BYTES as usize) {
            let mut bytes = vec![0; SECTOR_BYTES.min(self.cached.size - offset) as usize];
            self.cached.read(&mut bytes, offset)?;
            self.unsynced.push(Change::Sector { offset, bytes });
        }
        Ok(())
    }

    fn resize(&mut self, size: u64) {
        self.cached.resize(size);
        self.unsynced.push(Change::Resize(size));
    }

    fn flush(&mut self, mut reaches_disk: impl FnMut(&Change) -> bool) {
        for change in self.unsynced.drain(..).filter(|change| reaches_disk(change)) {
            match change {
                Change::Sector { offset, bytes } => self.durable.write(&bytes, offset),
                Change::Resize(size) => self.durable.resize(size),
            }
        }
    }
}

impl Machine {
    /// Counts an operation, which fails if the power goes now.
    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        self.powered &= self.cut_at != Some(self.operations);
        self.check_power()
    }

    fn check_power(&self) -> io::Result<()> {
        if self.powered { Ok(()) } else { Err(power_cut()) }
    }

    fn check_sync(&mut self) -> io::Result<()> {
        let due = self.syncs_before_failure == Some(0);
        self.syncs_before_failure = self.syncs_before_failure.and_then(|left| left.checked_sub(1));
        if due { Err(io::Error::other("the sync failed")) } else { Ok(()) }
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| inode.lock().cached.size).sum()
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes.saturating_sub(self.used_bytes())
    }

    fn inode(&self, name: &str) -> io::Result<SharedInode> {
        self.names.get(name).cloned().ok_or_else(|| not_found(name))
    }

    fn change_name(&mut self, inode: SharedInode, unlink: Option<&str>, link: Option<&str>) {
        let change = NameChange { inode, unlink: unlink.map(str::to_owned), link: link.map(str::to_owned) };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

fn power_cut() -> io::Error {
    io::Error::other("the power is cut")
}

/// How many of ten unsynced changes survive. Losing none, all and just a few are each worth meeting often.
fn survival_tenths(rng: &mut Rng) -> u8 {
    [0, 5, 9, 10][rng.usize(..4)]
}

impl FaultyDisk {
    /// An empty disk with no fault planned.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Machine {
            rng: Rng::with_seed(seed),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            boot: 0,
            powered: true,
            operations: 0,
            cut_at: None,
            syncs_before_failure: None,
            syncs_ignored: false,
            capacity_bytes: u64::MAX / 2,
        })))
    }

    /// Cuts the power now.
    pub fn cut_power(&self) {
        self.0.lock().powered = false;
    }

    /// Lets this many more operations through, and cuts the power at the next.
    pub fn cut_power_after(&self, operations: u64) {
        let mut machine = self.0.lock();
        machine.cut_at = Some(machine.operations + operations + 1);
    }

    /// Whether the power is on.
    pub fn is_powered(&self) -> bool {
        self.0.lock().powered
    }

    /// How many operations have been counted.
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    /// Lets this many more syncs, of files or the folder, succeed, and fails the next one.
    pub fn fail_sync_after(&self, syncs: u64) {
        self.0.lock().syncs_before_failure = Some(syncs);
    }

    /// Makes file syncs report success and do nothing, to prove that a simulation notices.
    pub fn ignore_syncs(&self, ignored: bool) {
        self.0.lock().syncs_ignored = ignored;
    }

    /// Limits the total length of all files. `None` lifts the limit.
    pub fn set_capacity(&self, capacity_bytes: Option<u64>) {
        self.0.lock().capacity_bytes = capacity_bytes.unwrap_or(u64::MAX / 2);
    }

    /// The total length of all files.
    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    /// Flips one bit of the byte at `offset`, in the cache and on the disk.
    pub fn flip_bit(&self, name: &str, offset: u64) -> io::Result<()> {
        let mut machine = self.0.lock();
        let inode = machine.inode(name)?;
        let mut inode = inode.lock();
        let mut byte = [0];
        inode.cached.read(&mut byte, offset)?;
        byte[0] ^= 1 << machine.rng.u8(..8);
        inode.cached.write(&byte, offset);
        inode.durable.write(&byte, offset);
        Ok(())
    }

    /// Cuts the power if it is on, settles the fate of all that was unsynced, and powers up.
    /// A planned cut or failed sync is called off.
    pub fn restart(&self) {
        let machine = &mut *self.0.lock();
        let tenths = survival_tenths(&mut machine.rng);
        for change in mem::take(&mut machine.unsynced_names) {
            if machine.rng.u8(..10) < tenths {
                change.apply(&mut machine.durable_names);
            }
        }
        machine.names = machine.durable_names.clone();
        for inode in machine.names.values() {
            let tenths = survival_tenths(&mut machine.rng);
            let mut inode = inode.lock();
            inode.flush(|_| machine.rng.u8(..10) < tenths);
            inode.cached = inode.durable.clone();
        }
        machine.boot += 1;
        machine.powered = true;
        machine.cut_at = None;
        machine.syncs_before_failure = None;
    }

    fn powered(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.0.lock();
        machine.check_power()?;
        Ok(machine)
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.powered()?;
        machine.operate()?;
        Ok(machine)
    }
}

impl Disk for FaultyDisk {
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let machine = self.powered()?;
        Ok(Arc::new(FaultyFile { disk: self.clone(), inode: machine.inode(name)?, boot: machine.boot }))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut machine = self.operate()?;
        match machine.names.get(name) {
            Some(inode) => inode.lock().resize(0),
            None => machine.change_name(SharedInode::default(), None, Some(name)),
        }
        drop(machine);
        self.open(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.powered()?.names.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut machine = self.operate()?;
        machine.inode(from).map(|inode| machine.change_name(inode, Some(from), Some(to)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut machine = self.operate()?;
        machine.inode(name).map(|inode| machine.change_name(inode, Some(name), None))
    }

    fn sync_folder(&self) -> io::Result<()> {
        let mut machine = self.operate()?;
        machine.check_sync()?;
        machine.unsynced_names.clear();
        machine.durable_names = machine.names.clone();
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(self.powered()?.free_bytes())
    }

    fn describe(&self) -> String {
        "a simulated disk".to_owned()
    }
}

struct FaultyFile {
    disk: FaultyDisk,
    inode: SharedInode,
    boot: u64,
}

impl FaultyFile {
    fn machine(&self) -> io::Result<MutexGuard<'_, Machine>> {
        Some(self.disk.powered()?).filter(|machine| machine.boot == self.boot).ok_or_else(power_cut)
    }

    /// The greatest length that this file can have.
    fn size_limit(&self, machine: &Machine) -> u64 {
        let free_bytes = machine.free_bytes();
        self.inode.lock().cached.size.saturating_add(free_bytes)
    }
}

impl DiskFile for FaultyFile {
    fn size(&self) -> io::Result<u64> {
        self.machine().map(|_machine| self.inode.lock().cached.size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let _machine = self.machine()?;
        self.inode.lock().cached.read(buffer, offset)
    }

    fn write_at(&self, parts: &[IoSlice<'_>], offset: u64) -> io::Result<()> {
        let mut machine = self.machine()?;
        let bytes = parts.iter().map(|part| &part[..]).collect::<Vec<_>>().concat();
        let fitting = self.size_limit(&machine).saturating_sub(offset).min(bytes.len() as u64) as usize;
        if fitting > 0 {
            self.inode.lock().write(&bytes[..fitting], offset)?;
        }
        // Counted last, so that the write which meets a power cut can be torn.
        machine.operate()?;
        if fitting < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        let mut machine = self.machine()?;
        machine.operate()?;
        if size > self.size_limit(&machine) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.inode.lock().resize(size);
        Ok(())
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.set_size(size.max(self.size()?))
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.machine()?;
        machine.operate()?;
        if machine.syncs_ignored {
            return Ok(());
        }
        let outcome = machine.check_sync();
        let tenths = if outcome.is_ok() { 10 } else { survival_tenths(&mut machine.rng) };
        let mut inode = self.inode.lock();
        inode.flush(|change| matches!(change, Change::Resize(_)) || machine.rng.u8(..10) < tenths);
        inode.durable.size = inode.cached.size;
        outcome
    }
}
