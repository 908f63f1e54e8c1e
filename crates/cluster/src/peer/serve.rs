//! Answers the requests of one connection from another node.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest};

use super::handshake::Identity;
use super::message::{Request, Response};
use super::{Connection, Stream, within};
use crate::node::{Node, Running};
use crate::types::Types;

/// The host's keep-alive ends a connection whose peer has vanished, but only after hours. A link that is idle for
/// this long is dialled again when it is needed.
const IDLE_LIMIT: Duration = Duration::from_secs(15 * 60);

const HEARTBEAT_PATIENCE: Duration = Duration::from_millis(30);

/// A client that a follower passes on to the leader.
pub struct Relayed {
    /// What that follower's host says of it.
    pub header: Bytes,
    /// The client's own bytes.
    pub stream: Stream,
}

/// openraft answers a heartbeat only once all earlier entries are synced. Behind one huge message or one slow sync,
/// the leader would take this node for gone. So a heartbeat that Raft has seen is answered from what is on disk.
async fn append(
    Running { raft, store, .. }: &Running,
    request: AppendEntriesRequest<Types>,
) -> io::Result<AppendEntriesResponse<Types>> {
    let (vote, previous, is_heartbeat) = (request.vote, request.prev_log_id, request.entries.is_empty());
    let mut answer = std::pin::pin!(raft.append_entries(request));
    if is_heartbeat {
        if let Ok(answer) = tokio::time::timeout(HEARTBEAT_PATIENCE, &mut answer).await {
            return answer.map_err(io::Error::other);
        }
        // Raft takes requests in order.
        let still_follows = raft.with_raft_state(move |state| *state.vote_ref() == vote).await;
        if still_follows.map_err(io::Error::other)? && store.has_synced(vote, previous) {
            return Ok(AppendEntriesResponse::Success);
        }
    }
    answer.await.map_err(io::Error::other)
}

impl Node {
    /// Returns when the connection ends, or turns out to be a client's.
    pub async fn answer(&self, mut peer: Connection, caller: Identity) -> io::Result<Relayed> {
        loop {
            let outcome = match within(IDLE_LIMIT, peer.receive()).await? {
                Request::Status(seen) => Ok(Response::Status(self.next_status(seen).await)),
                Request::Relay(epoch, header) if self.epoch().is_some_and(|own| own.index == epoch) => {
                    peer.send(&Response::Done).await?;
                    return Ok(Relayed { header, stream: peer.stream });
                }
                request => self.carry_out(request, caller, &mut peer).await,
            };
            peer.send(&outcome.unwrap_or_else(|cause| Response::NotNow(cause.to_string()))).await?;
        }
    }

    async fn carry_out(&self, request: Request, caller: Identity, peer: &mut Connection) -> io::Result<Response> {
        let running = self.running.get().filter(|_| caller.cluster == self.identity().cluster);
        let raft = &running.ok_or_else(|| io::Error::other("the node is starting"))?.raft;
        match request {
            Request::Append(it) => append(self.running()?, it).await.map(Response::Appended),
            Request::Vote(it) => raft.vote(it).await.map(Response::Voted).map_err(io::Error::other),
            Request::PreVote(it) => raft.pre_vote(it).await.map(Response::Voted).map_err(io::Error::other),
            Request::HandOver(vote, successor, last) => {
                let outcome = raft.handle_transfer_leader(TransferLeaderRequest::new(vote, successor, last)).await;
                outcome.map_err(io::Error::other)?.map(|()| Response::Done).map_err(io::Error::other)
            }
            Request::Snapshot(vote, point, files) => self.receive_snapshot(peer, vote, point, files).await,
            Request::Admit(listed) => self.admit(caller.node, &listed).await,
            Request::Status(_) | Request::Relay(..) => Err(io::Error::other("the node does not lead that epoch")),
        }
    }
}
