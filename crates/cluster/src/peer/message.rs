//! What nodes say to one another, in version 1 of their protocol.

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, VoteRequest, VoteResponse};

use crate::Members;
use crate::coded::{coded, coded_variants};
use crate::gossip::Status;
use crate::types::{LogId, NodeId, Point, Types, Vote};

pub enum Request {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    /// The leader's vote, its successor, and the last entry that it has.
    HandOver(Vote, NodeId, Option<LogId>),
    /// The leader's vote, the snapshot's point, and the name and size of each of its files. If it is wanted, their
    /// content follows, in frames that each hold one blob.
    Snapshot(Vote, Point, Vec<(String, u64)>),
    /// Answered once the node's status has another serial than this, or after a while.
    Status(Option<u64>),
    /// The sender, which was started with this list, asks the leader to make it a voter.
    Admit(Members),
    /// A client for the leader of this epoch, and what the sender's host says of it. Its own bytes follow.
    Relay(u64, Bytes),
}

pub enum Response {
    Done,
    /// Asking again will not help.
    Refused(String),
    NotNow(String),
    Appended(AppendEntriesResponse<Types>),
    Voted(VoteResponse<Types>),
    /// The snapshot's files are wanted, or it is still being installed, or the sender is not yet a voter.
    GoOn,
    /// The snapshot is dealt with, and this is the node's vote.
    Installed(Vote),
    Status(Status),
    /// The random bytes of a handshake, or its proof.
    Token(Bytes),
}

coded!(AppendEntriesRequest<Types> { vote, prev_log_id, leader_commit, entries });
coded!(VoteRequest<Types> { vote, last_log_id, leadership_transfer });
coded!(VoteResponse<Types> { vote, vote_granted, last_log_id });
coded_variants!(AppendEntriesResponse<Types> {
    1 => Success,
    2 => PartialSuccess(id),
    3 => Conflict,
    4 => HigherVote(vote),
});
coded_variants!(Request {
    1 => Append(request),
    2 => Vote(request),
    3 => PreVote(request),
    4 => HandOver(vote, successor, last),
    5 => Snapshot(vote, point, files),
    6 => Status(serial),
    7 => Admit(members),
    8 => Relay(epoch, header),
});
coded_variants!(Response {
    1 => Done,
    2 => Refused(cause),
    3 => NotNow(cause),
    4 => Appended(response),
    5 => Voted(response),
    6 => GoOn,
    7 => Installed(vote),
    8 => Status(status),
    9 => Token(bytes),
});
