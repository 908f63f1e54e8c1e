//! The node's own file: who it is, its vote, where its Raft log begins, and the entries that hold no records.
//!
//! Those entries are rare, and openraft puts them between batches whose addresses the core has given out already. So
//! they take no room in the log. The file is small, and is replaced whole.

use std::io::{self, IoSlice};

use bytes::Bytes;
use junctionmq_core::Replica;
use junctionmq_log::Disk;

use crate::Members;
use crate::coded::{Coded, coded, coded_variants, decode};
use crate::types::{Entry, NodeId, Point, Vote};

const DRAFT: &str = "cluster.tmp";
const MAGIC: &[u8; 8] = b"JMQ-NODE";
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Default)]
pub struct NodeFile {
    pub node: NodeId,
    /// Random, from the founder. `None` until this node has met a cluster.
    pub cluster: Option<u64>,
    /// The list that it was last started with.
    pub started_with: Members,
    pub vote: Option<Vote>,
    /// The last entry that Raft may no longer read. The checkpoint covers it.
    pub base: Option<Point>,
    /// The blank and membership entries after that.
    pub marks: Vec<Entry>,
    pub step: Step,
}

/// What is being done to the data files. A start goes on with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Step {
    #[default]
    Nothing,
    /// They are renamed, since the node rejoins without them.
    SettingAside,
    /// They are deleted, since a snapshot has arrived whole.
    Clearing,
    /// That snapshot's files take their names.
    Moving,
}

coded!(NodeFile { node, cluster, started_with, vote, base, marks, step });
coded_variants!(Step { 0 => Nothing, 1 => SettingAside, 2 => Clearing, 3 => Moving });

impl NodeFile {
    pub fn read(disk: &dyn Disk) -> io::Result<Option<Self>> {
        let file = match disk.open(Replica::NODE_FILE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut bytes = vec![0; file.size()?.min(MAX_BYTES) as usize];
        file.read_at(&mut bytes, 0)?;
        let intact = bytes.split_last_chunk().filter(|(rest, crc)| crc32c::crc32c(rest).to_le_bytes() == **crc);
        let content = intact.and_then(|(rest, _)| decode(&Bytes::copy_from_slice(rest.strip_prefix(MAGIC)?)).ok());
        content.map(Some).ok_or_else(|| io::Error::other(format!("the file {:?} is damaged", Replica::NODE_FILE)))
    }

    pub fn save(&self, disk: &dyn Disk) -> io::Result<()> {
        let mut bytes = MAGIC.to_vec();
        self.put(&mut bytes);
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        let draft = disk.create(DRAFT)?;
        draft.write_at(&[IoSlice::new(&bytes)], 0)?;
        draft.sync()?;
        disk.rename(DRAFT, Replica::NODE_FILE)?;
        disk.sync_folder()
    }

    /// Whether no cluster relies on anything that it has said or stored.
    pub fn is_fresh(&self) -> bool {
        self.vote.is_none() && self.base.is_none()
    }
}
