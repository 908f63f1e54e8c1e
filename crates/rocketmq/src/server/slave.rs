//! A remoting connection to a cluster's follower, which RocketMQ's clients know as a slave.
//!
//! Routes and pulls are answered from the follower's own copy. Any other request goes to the leader as it is, over
//! a connection that is opened when the first one comes. While there is no leader, the copy answers what it can.

use std::io;
use std::time::{Duration, Instant};

use junctionmq_core::{Client, Session};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf, split};
use tokio::sync::{Mutex, oneshot};

use super::pull::COMMITS;
use super::{Advertised, SILENCE_LIMIT, serve};
use crate::RocketMq;
use crate::rules::topics;
use crate::wire::code::request as code;
use crate::wire::{Command, Encoding, Head};

const BUFFER_BYTES: usize = 16 << 10;
/// The copy's end of the connection hears something this often, if the client says anything.
const REMINDER: Duration = Duration::from_secs(SILENCE_LIMIT.as_secs() / 4);

/// About this node itself, or about the client.
const OWN: [i32; 5] = [code::CLUSTER, code::BROKER_CONFIG, code::BROKER_STATUS, code::HEARTBEAT, code::UNREGISTER];
/// Answered from the copy if that has the topic.
const OF_A_TOPIC: [i32; 3] = [code::ROUTE, code::PULL, code::LITE_PULL];
/// Answered from the copy only while there is no leader, whose answer is never behind.
const STOPGAPS: [i32; 14] = [
    code::MEMBERS,
    code::CHECK_FILTER,
    code::QUERY_OFFSET,
    code::MIN_OFFSET,
    code::MAX_OFFSET,
    code::EARLIEST_TIME,
    code::OFFSET_BY_TIME,
    code::TOPIC_STATUS,
    code::CONSUMER_PROGRESS,
    code::TOPICS,
    code::CLUSTER_TOPICS,
    code::TOPIC_CONFIG,
    code::VIEW,
    code::QUERY_BY_KEY,
];

/// Whether a follower can carry out a request by itself.
pub(super) fn is_read(code: i32) -> bool {
    OWN.iter().chain(&OF_A_TOPIC).chain(&STOPGAPS).any(|read| *read == code)
}

/// Serves one client of a follower until its connection ends, or the one to the leader does. `client` is of the
/// follower's own broker. `to_leader` opens a connection that the leader serves as this client's, if there is a leader.
pub async fn serve_as_slave<S, U, F>(
    stream: S,
    client: Client,
    rocketmq: RocketMq,
    advertised: Advertised,
    to_leader: impl Fn() -> F,
) where
    S: AsyncRead + AsyncWrite + Unpin + Send,
    U: AsyncRead + AsyncWrite + Unpin + Send,
    F: Future<Output = Option<U>>,
{
    let (peer, Ok(session)) = (client.peer(), client.open_unidentified()) else { return };
    let ((requests, responses), (near, far)) = (split(stream), tokio::io::duplex(4 * BUFFER_BYTES));
    let ((from_copy, copy), (opened, opening), responses) = (split(near), oneshot::channel(), Mutex::new(responses));
    let (leader, heartbeat, reminded) = (Err(Some(opened)), Vec::new(), Instant::now());
    let switch = Switch { session, rocketmq: rocketmq.clone(), copy, leader, to_leader, heartbeat, reminded };
    let own = async { tokio::join!(serve(far, client, rocketmq, advertised), pass_back(from_copy, &responses)).1 };
    let ended = tokio::select! {
        ended = own => ended,
        ended = switch.run(requests) => ended,
        ended = async { pass_back(opening.await.map_err(io::Error::other)?, &responses).await } => ended,
    };
    if let Err(error) = ended {
        tracing::debug!(%peer, %error, "a slave's connection closed");
    }
}

/// Copies whole frames, so that those of the copy and of the leader do not mix.
async fn pass_back(mut from: impl AsyncRead + Unpin, to: &Mutex<impl AsyncWrite + Unpin>) -> io::Result<()> {
    let mut bytes = Vec::new();
    while fill(&mut from, &mut bytes).await? {
        let mut whole = 0;
        while let Some(len) = bytes[whole..].first_chunk().map(|len| 4 + u32::from_be_bytes(*len) as usize)
            && whole + len <= bytes.len()
        {
            whole += len;
        }
        put(&mut *to.lock().await, &bytes[..whole]).await?;
        bytes.drain(..whole);
    }
    Ok(())
}

/// Returns `false` at the end of the stream.
async fn fill(from: &mut (impl AsyncRead + Unpin), bytes: &mut Vec<u8>) -> io::Result<bool> {
    if bytes.is_empty() {
        bytes.shrink_to(BUFFER_BYTES);
    }
    bytes.reserve(BUFFER_BYTES);
    Ok(from.read_buf(bytes).await? > 0)
}

async fn put(to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}

/// The same request, wanting no response. Its signature does not cover that.
fn one_way(command: &Command<'_>) -> Vec<u8> {
    let mut frame = Vec::new();
    Command { head: command.head.one_way(), ..command.clone() }.write(&mut frame);
    frame
}

/// Sends each of a client's frames to the copy, to the leader, or to both.
struct Switch<U, O> {
    session: Session<()>,
    rocketmq: RocketMq,
    copy: WriteHalf<DuplexStream>,
    /// Until it is open, who wants the other half.
    leader: Result<WriteHalf<U>, Option<oneshot::Sender<ReadHalf<U>>>>,
    to_leader: O,
    /// The latest, for the leader to hear first. Clients send theirs to every broker, so the leader hears them by
    /// this way only from a client that has needed it.
    heartbeat: Vec<u8>,
    reminded: Instant,
}

impl<U: AsyncRead + AsyncWrite + Unpin, O: Fn() -> F, F: Future<Output = Option<U>>> Switch<U, O> {
    async fn run(mut self, mut requests: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut bytes = Vec::new();
        while fill(&mut requests, &mut bytes).await? {
            let (mut rest, mut start) = (&bytes[..], 0);
            while let Some(command) = Command::take(&mut rest).map_err(io::Error::other)? {
                let end = bytes.len() - rest.len();
                self.route(&command, &bytes[std::mem::replace(&mut start, end)..end]).await?;
            }
            bytes.drain(..start);
        }
        Ok(())
    }

    async fn route(&mut self, command: &Command<'_>, frame: &[u8]) -> io::Result<()> {
        let (code, topic) = (command.head.code, command.fields.get("topic").unwrap_or_default());
        let mut has_topic = || topics::describe(&mut self.session.lock(), self.rocketmq.settings(), topic).is_ok();
        let is_own = !command.head.is_response() && (OWN.contains(&code) || OF_A_TOPIC.contains(&code) && has_topic());
        if !is_own && self.forward(frame).await? {
            if self.reminded.elapsed() < REMINDER {
                return Ok(());
            }
            let head = Head::request(Encoding::Binary, code::CLUSTER, 0);
            return self.keep(&one_way(&Command { head, ..Command::default() })).await;
        }
        self.keep(frame).await?;
        let flags = command.fields.get("sysFlag").and_then(|flags| flags.parse::<i32>().ok()).unwrap_or(0);
        match code {
            code::PULL | code::LITE_PULL if is_own && flags & COMMITS != 0 => {
                _ = self.forward(&one_way(command)).await?
            }
            code::HEARTBEAT | code::UNREGISTER if is_own => {
                let copied = one_way(command);
                if let Ok(leader) = &mut self.leader {
                    put(leader, &copied).await?;
                }
                self.heartbeat = if code == code::HEARTBEAT { copied } else { Vec::new() };
            }
            _ => {}
        }
        Ok(())
    }

    async fn keep(&mut self, frame: &[u8]) -> io::Result<()> {
        self.reminded = Instant::now();
        put(&mut self.copy, frame).await
    }

    /// Returns `false` if there is no leader.
    async fn forward(&mut self, frame: &[u8]) -> io::Result<bool> {
        if let Err(waiting) = &mut self.leader
            && let Some(stream) = (self.to_leader)().await
        {
            let (responses, mut requests) = split(stream);
            waiting.take().and_then(|waiting| waiting.send(responses).ok());
            put(&mut requests, &self.heartbeat).await?;
            self.leader = Ok(requests);
        }
        let Ok(leader) = &mut self.leader else { return Ok(false) };
        put(leader, frame).await.map(|()| true)
    }
}
