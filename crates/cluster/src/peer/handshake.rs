//! Agrees on a version and on TLS, and has each side prove that it knows the secret, which is never sent.
//!
//! The caller proves it first, so a stranger who connects learns nothing to guess the secret by.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::message::Response;
use super::tls::{Binding, Tls};
use super::{Connection, Dial, MAX_FRAME_BYTES, Stream, refusal, unexpected, within};
use crate::coded::{Coded, coded};
use crate::types::{NodeId, number_of};

const MAGIC: &[u8; 8] = b"JMQ-PEER";
/// The oldest and the newest version of the protocol that this build speaks.
const VERSIONS: (u16, u16) = (1, 1);
const TIMEOUT: Duration = Duration::from_secs(3);
/// The most that a stranger can make a node read.
const MAX_GREETING_BYTES: usize = 1024;

/// Who a node is.
#[derive(Debug, Clone, Copy)]
pub struct Identity {
    pub node: NodeId,
    pub cluster: Option<u64>,
}

/// Whom a caller wants.
#[derive(Debug, Clone)]
pub struct Target {
    pub number: u16,
    /// `None` takes whichever data folder has that number.
    pub node: Option<NodeId>,
    pub address: String,
}

struct Hello {
    versions: (u16, u16),
    tls: bool,
    nonce: Bytes,
}

struct Introduction {
    caller: Identity,
    number: u16,
    node: Option<NodeId>,
}

coded!(Identity { node, cluster });
coded!(Hello { versions, tls, nonce });
coded!(Introduction { caller, number, node });

pub struct Greeter {
    secret: String,
    wants_tls: bool,
    tls: OnceLock<Result<Tls, String>>,
    dial: Arc<dyn Dial>,
}

fn nonce() -> io::Result<Bytes> {
    let mut bytes = vec![0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes.into())
}

/// All that was said, for each side to sign.
fn transcript(hello: &Hello, answer: &(u16, Bytes), binding: &Binding, introduction: &Introduction) -> Vec<u8> {
    let mut said = binding.to_vec();
    hello.put(&mut said);
    answer.put(&mut said);
    introduction.put(&mut said);
    said
}

impl Greeter {
    pub fn new(secret: String, wants_tls: bool, dial: Arc<dyn Dial>) -> Self {
        Self { secret, wants_tls, tls: OnceLock::new(), dial }
    }

    fn tls(&self) -> io::Result<&Tls> {
        let tls = self.tls.get_or_init(|| Tls::new().map_err(|cause| format!("TLS cannot be set up: {cause}")));
        tls.as_ref().map_err(|cause| io::Error::other(cause.clone()))
    }

    fn signer(&self, side: &[u8], transcript: &[u8]) -> Hmac<Sha256> {
        let signer = Hmac::new_from_slice(self.secret.as_bytes()).expect("HMAC takes a key of any length");
        Mac::chain_update(Mac::chain_update(signer, side), transcript)
    }

    fn proof(&self, side: &[u8], transcript: &[u8]) -> Bytes {
        Bytes::copy_from_slice(&self.signer(side, transcript).finalize().into_bytes())
    }

    pub async fn connect(&self, caller: Identity, target: &Target) -> io::Result<Connection> {
        within(TIMEOUT, async {
            let stream = self.dial.dial(&target.address).await?;
            let mut peer = Connection { stream, max_frame_bytes: MAX_GREETING_BYTES };
            let hello = Hello { versions: VERSIONS, tls: self.wants_tls, nonce: nonce()? };
            peer.stream.write_all(MAGIC).await?;
            peer.send(&hello).await?;
            let Response::Done = peer.response().await? else { return Err(unexpected()) };
            let (answer, mut binding) = (peer.receive().await?, Binding::default());
            if hello.tls {
                (peer.stream, binding) = self.tls()?.connect(peer.stream).await?;
            }
            let introduction = Introduction { caller, number: target.number, node: target.node };
            let said = transcript(&hello, &answer, &binding, &introduction);
            peer.send(&(introduction, self.proof(b"caller", &said))).await?;
            let Response::Token(proof) = peer.response().await? else { return Err(unexpected()) };
            self.signer(b"called", &said).verify_slice(&proof).map_err(|_| refusal("it does not know the secret"))?;
            Ok(Connection { max_frame_bytes: MAX_FRAME_BYTES, ..peer })
        })
        .await
    }

    /// Also returns who called. A caller is told why it is refused.
    pub async fn accept(&self, own: Identity, stream: Stream) -> io::Result<(Connection, Identity)> {
        within(TIMEOUT, async {
            let (mut peer, mut magic) = (Connection { stream, max_frame_bytes: MAX_GREETING_BYTES }, [0; 8]);
            peer.stream.read_exact(&mut magic).await?;
            if magic != *MAGIC {
                return Err(io::Error::other("the caller is no node of a cluster"));
            }
            let hello: Hello = peer.receive().await?;
            let version = hello.versions.1.min(VERSIONS.1);
            peer.unless_refused(self.check_terms(&hello, version)).await?;
            let (answer, mut binding) = ((version, nonce()?), Binding::default());
            peer.send(&Response::Done).await?;
            peer.send(&answer).await?;
            if hello.tls {
                (peer.stream, binding) = self.tls()?.accept(peer.stream).await?;
            }
            let (introduction, proof): (Introduction, Bytes) = peer.receive().await?;
            let said = transcript(&hello, &answer, &binding, &introduction);
            let wrong = "the cluster secret is wrong; give every node the same JUNCTIONMQ_CLUSTER_SECRET";
            let proven = self.signer(b"caller", &said).verify_slice(&proof).map_err(|_| wrong.to_owned());
            peer.unless_refused(proven.and_then(|()| introduction.check(own))).await?;
            peer.send(&Response::Token(self.proof(b"called", &said))).await?;
            Ok((Connection { max_frame_bytes: MAX_FRAME_BYTES, ..peer }, introduction.caller))
        })
        .await
    }

    fn check_terms(&self, &Hello { versions: (oldest, newest), tls, .. }: &Hello, version: u16) -> Result<(), String> {
        if version < oldest.max(VERSIONS.0) {
            let (from, to) = VERSIONS;
            let advice = "upgrade the older node";
            Err(format!("one node speaks protocol versions {oldest} to {newest}, the other {from} to {to}; {advice}"))
        } else if self.wants_tls && !tls {
            Err("only one of the nodes has TLS; give every node the same cluster_tls".into())
        } else {
            Ok(())
        }
    }
}

impl Connection {
    async fn unless_refused(&mut self, verdict: Result<(), String>) -> io::Result<()> {
        let Err(cause) = verdict else { return Ok(()) };
        self.send(&Response::Refused(cause.clone())).await?;
        Err(refusal(cause))
    }
}

impl Introduction {
    fn check(&self, own: Identity) -> Result<(), String> {
        let (number, wanted) = (number_of(own.node), self.number);
        if own.cluster.zip(self.caller.cluster).is_some_and(|(own, other)| own != other) {
            Err("the two nodes belong to different clusters; check --cluster and --data".into())
        } else if number == number_of(self.caller.node) {
            Err(format!("the node id {number} is a duplicate: both nodes have it; give each its own --node"))
        } else if number != wanted {
            Err(format!("node {number} is at the address that --cluster gives for node {wanted}"))
        } else if self.node.is_some_and(|node| node != own.node) {
            Err(format!("node {number} has another data folder now"))
        } else {
            Ok(())
        }
    }
}
