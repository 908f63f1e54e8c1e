//! The file that makes a data folder the working copy of one database.

use std::io::{self, IoSlice};

use junctionmq_log::Disk;

use crate::Error;

const FILE: &str = "STORE";
const DRAFT_FILE: &str = "STORE.tmp";
const MAX_FILE_BYTES: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marker {
    /// The database's id.
    pub store: u64,
    /// The id of the folder's contents, which is new with each rebuild.
    pub folder: u64,
    pub standing: Standing,
}

/// What a folder may have that the tables lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Nothing: no client has been served from it.
    Unused,
    /// Nothing that was confirmed.
    Sync,
    /// The end of its journal.
    Journal,
}

const STANDINGS: [(&str, Standing); 3] =
    [("unused", Standing::Unused), ("sync", Standing::Sync), ("journal", Standing::Journal)];

impl Marker {
    pub fn read(disk: &dyn Disk) -> Result<Option<Self>, Error> {
        let file = match disk.open(FILE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut bytes = vec![0; file.size()?.min(MAX_FILE_BYTES) as usize];
        file.read_at(&mut bytes, 0)?;
        let damaged = || format!("the file {FILE} in {} is damaged; start with an empty data folder", disk.describe());
        Self::parse(&String::from_utf8_lossy(&bytes)).map(Some).ok_or_else(|| Error::Refused(damaged()))
    }

    fn parse(text: &str) -> Option<Self> {
        let [store, folder, standing] = text.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let (_, standing) = STANDINGS.into_iter().find(|(name, _)| *name == standing)?;
        Some(Self { store: store.parse().ok()?, folder: folder.parse().ok()?, standing })
    }

    pub fn write(self, disk: &dyn Disk) -> io::Result<()> {
        let text = format!("{} {} {}\n", self.store, self.folder, STANDINGS[self.standing as usize].0);
        let file = disk.create(DRAFT_FILE)?;
        file.write_at(&[IoSlice::new(text.as_bytes())], 0)?;
        file.sync()?;
        disk.rename(DRAFT_FILE, FILE)?;
        disk.sync_folder()
    }

    pub fn remove(disk: &dyn Disk) -> io::Result<()> {
        disk.remove(FILE)?;
        disk.sync_folder()
    }
}

/// Keeps a broker that has no store from a working copy, which may be stale, and which the database would then lag.
pub fn refuse_working_copy(disk: &dyn Disk) -> Result<(), Error> {
    match Marker::read(disk)? {
        None => Ok(()),
        Some(_) => Err(Error::Refused(format!(
            "{} is the working copy of a SQL store; add --store, or leave the database with `junctionmq store export`",
            disk.describe()
        ))),
    }
}
