//! Sends and receives snapshots. One is a backup of the leader's folder, which no client waits for.

use std::io::{self, IoSlice};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use junctionmq_core::{Backup, Replica};
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse};
use tokio::task::spawn_blocking;
use tracing::info;

use crate::machine::Snapshot;
use crate::node::{Node, Running};
use crate::peer::handshake::Target;
use crate::peer::message::{Request, Response};
use crate::peer::{Connection, unexpected, within};
use crate::store::folder::INCOMING;
use crate::types::{Point, Vote};

const CHUNK_BYTES: usize = 1 << 20;
/// A transfer is given up when nothing has moved for this long.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// How often a node that is installing a snapshot says so.
const SIGN_OF_LIFE: Duration = Duration::from_secs(1);

impl Node {
    /// Sends the checkpoint as it stands now, which may be newer than the one `offered`. Returns the receiver's vote.
    pub async fn send_snapshot(&self, target: &Target, vote: Vote, offered: Snapshot) -> io::Result<Vote> {
        let mut peer = self.connect(target).await?;
        let (point, backup) = self.pack(offered).await?;
        if point.id.leader_id > vote.leader_id {
            return Err(io::Error::other("another leader has taken over"));
        }
        let all = backup.iter().flat_map(|backup| backup.files().iter().enumerate());
        let files: Vec<_> = all.filter(|(_, file)| Replica::owns(&file.name)).collect();
        let listed = files.iter().map(|(_, file)| (file.name.clone(), file.size_bytes)).collect();
        let mut response = within(SILENCE_LIMIT, peer.call(&Request::Snapshot(vote, point, listed))).await?;
        if let (Response::GoOn, Some(backup)) = (&response, &backup) {
            let bytes: u64 = files.iter().map(|(_, file)| file.size_bytes).sum();
            info!(node = target.number, bytes, "sending a snapshot");
            for (index, file) in files {
                for offset in (0..file.size_bytes).step_by(CHUNK_BYTES) {
                    let backup = backup.clone();
                    let chunk = spawn_blocking(move || backup.read(index, offset, CHUNK_BYTES)).await??;
                    within(SILENCE_LIMIT, peer.send(&chunk)).await?;
                }
            }
        }
        drop(backup);
        while let Response::GoOn = response {
            response = within(SILENCE_LIMIT, peer.response()).await?;
        }
        if let Response::Installed(vote) = response { Ok(vote) } else { Err(unexpected()) }
    }

    /// The snapshot to send, and its files unless it has no records.
    async fn pack(&self, Snapshot { meta, snapshot: address }: Snapshot) -> io::Result<(Point, Option<Arc<Backup>>)> {
        let id = meta.last_log_id.ok_or_else(|| io::Error::other("there is no snapshot"))?;
        let offered = Point { id, membership: meta.last_membership, address };
        if address == 0 {
            return Ok((offered, None));
        }
        let Running { machine, store, .. } = self.running()?;
        let operator = machine.broker().await.ok_or_else(|| io::Error::other("the node is stopping"))?.operator();
        let backup = spawn_blocking(move || operator.backup()).await?.map_err(io::Error::other)?;
        let point =
            if backup.position() == address { Some(offered) } else { store.ledger().point_at(backup.position()) };
        Ok((point.ok_or_else(|| io::Error::other("the log has moved on"))?, Some(Arc::new(backup))))
    }

    pub async fn receive_snapshot(
        &self,
        peer: &mut Connection,
        vote: Vote,
        point: Point,
        files: Vec<(String, u64)>,
    ) -> io::Result<Response> {
        let Running { raft, store, receiving, .. } = self.running()?;
        let _alone = receiving.try_lock().map_err(|_| io::Error::other("another snapshot is arriving"))?;
        if let Some(vote) = self.settle_without_files(vote, &point).await? {
            return Ok(Response::Installed(vote));
        }
        peer.send(&Response::GoOn).await?;
        let install = async {
            self.receive_files(peer, files).await?;
            if let Some(vote) = self.settle_without_files(vote, &point).await? {
                return Ok(vote);
            }
            let snapshot = Snapshot { meta: point.meta(), snapshot: point.address };
            let mut installing = std::pin::pin!(raft.install_full_snapshot(vote, snapshot));
            loop {
                match tokio::time::timeout(SIGN_OF_LIFE, &mut installing).await {
                    Ok(outcome) => return outcome.map(|response| response.vote).map_err(io::Error::other),
                    // The files must stay until the install has ended, whatever has become of the sender.
                    Err(_) => _ = within(SIGN_OF_LIFE, peer.send(&Response::GoOn)).await,
                }
            }
        };
        let (outcome, store) = (install.await, store.clone());
        spawn_blocking(move || store.discard_incoming()).await??;
        outcome.inspect_err(|error| info!(%error, "a snapshot was given up")).map(Response::Installed)
    }

    /// Tells Raft what the snapshot implies: that its last entry is committed. That is enough if the log has this
    /// entry, or the sender is no longer the leader. This then returns the vote to answer with.
    async fn settle_without_files(&self, vote: Vote, point: &Point) -> io::Result<Option<Vote>> {
        let id = Some(point.id);
        let heartbeat = AppendEntriesRequest { vote, prev_log_id: id, entries: Vec::new(), leader_commit: id };
        Ok(match self.running()?.raft.append_entries(heartbeat).await.map_err(io::Error::other)? {
            AppendEntriesResponse::Conflict => None,
            AppendEntriesResponse::HigherVote(higher) => Some(higher),
            AppendEntriesResponse::Success | AppendEntriesResponse::PartialSuccess(_) => Some(vote),
        })
    }

    async fn receive_files(&self, peer: &mut Connection, files: Vec<(String, u64)>) -> io::Result<()> {
        let disk = self.running()?.store.disk().clone();
        let (needed, free) = (files.iter().map(|(_, size)| size).sum::<u64>(), disk.free_bytes()?);
        if needed > free {
            return Err(io::Error::other(format!("a snapshot needs {needed} bytes of disk, and {free} are free")));
        }
        for (name, size_bytes) in files {
            if !Replica::owns(&name) {
                return Err(io::Error::other(format!("a snapshot cannot have a file called {name:?}")));
            }
            let (file, mut offset) = (disk.create(&format!("{name}{INCOMING}"))?, 0);
            while offset < size_bytes {
                let (chunk, file): (Bytes, _) = (within(SILENCE_LIMIT, peer.receive()).await?, file.clone());
                let start = offset;
                offset += chunk.len() as u64;
                spawn_blocking(move || file.write_at(&[IoSlice::new(&chunk)], start)).await??;
            }
            spawn_blocking(move || file.sync()).await??;
        }
        spawn_blocking(move || disk.sync_folder()).await?
    }
}
