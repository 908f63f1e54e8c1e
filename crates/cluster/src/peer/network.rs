//! openraft's network: a link to another node for each stream of its messages.
//!
//! openraft abandons a call that takes longer than a heartbeat. So each link has a task of its own, which sees the
//! call through and keeps its connection.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::{EntryPayload, RaftNetworkFactory, RaftNetworkV2};
use tokio::sync::{mpsc, oneshot};

use super::handshake::Target;
use super::message::{Request, Response};
use super::{Connection, unexpected, within};
use crate::machine::Snapshot;
use crate::node::Node;
use crate::types::{NodeId, Types, Vote, number_of};

/// How long a call may take, beyond a second for each [`SLOWEST_BYTES_PER_SECOND`] that it carries.
const TIMEOUT: Duration = Duration::from_secs(3);
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;

type Call = (Request, oneshot::Sender<io::Result<Response>>);

pub struct Network(pub Weak<Node>);

pub struct Link {
    node: Weak<Node>,
    target: Target,
    calls: mpsc::Sender<Call>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, id: NodeId, address: &String) -> Link {
        let target = Target { number: number_of(id), node: Some(id), address: address.clone() };
        let (calls, taken) = mpsc::channel(1);
        tokio::spawn(carry(self.0.clone(), target.clone(), taken));
        Link { node: self.0.clone(), target, calls }
    }
}

fn living(node: &Weak<Node>) -> io::Result<Arc<Node>> {
    node.upgrade().ok_or_else(|| io::Error::other("this node has stopped"))
}

async fn carry(node: Weak<Node>, target: Target, mut calls: mpsc::Receiver<Call>) {
    let mut kept: Option<Connection> = None;
    while let Some((request, answer)) = calls.recv().await {
        if answer.is_closed() {
            continue;
        }
        let call = async {
            let mut peer = match kept.take() {
                Some(peer) => peer,
                None => living(&node)?.connect(&target).await?,
            };
            let response = within(patience(&request), peer.call(&request)).await?;
            kept = Some(peer);
            Ok(response)
        };
        answer.send(call.await).ok();
    }
}

fn patience(request: &Request) -> Duration {
    let Request::Append(append) = request else { return TIMEOUT };
    let sizes = append.entries.iter().map(|entry| match &entry.payload {
        EntryPayload::Normal(records) => records.0.size_bytes(),
        _ => 0,
    });
    TIMEOUT + Duration::from_secs((sizes.sum::<usize>() / SLOWEST_BYTES_PER_SECOND) as u64)
}

impl Link {
    async fn call<T>(&self, request: Request, pick: fn(Response) -> Option<T>) -> Result<T, RPCError<Types>> {
        let call = async {
            let (answer, answered) = oneshot::channel();
            self.calls.send((request, answer)).await.map_err(|_| io::Error::other("the link has ended"))?;
            pick(answered.await.map_err(io::Error::other)??).ok_or_else(unexpected)
        };
        call.await.map_err(|error| Unreachable::new(&error).into())
    }
}

fn voted(response: Response) -> Option<VoteResponse<Types>> {
    if let Response::Voted(voted) = response { Some(voted) } else { None }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = junctionmq_log::Address;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        self.call(Request::Append(request), |it| if let Response::Appended(it) = it { Some(it) } else { None }).await
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Request::Vote(request), voted).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Request::PreVote(request), voted).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request = Request::HandOver(*request.from_leader(), *request.to_node_id(), request.last_log_id().copied());
        self.call(request, |response| matches!(response, Response::Done).then_some(Ok(()))).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async { living(&self.node)?.send_snapshot(&self.target, vote, snapshot).await };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = send => sent.map(SnapshotResponse::new).map_err(|error| Unreachable::new(&error).into()),
        }
    }
}
