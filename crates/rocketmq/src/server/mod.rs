//! One remoting connection. The name server and the broker are one, so every port answers every request.
//!
//! Everything here is a state machine without I/O, driven by `junctionmq_connection`. The frames of one read are
//! parsed and their signatures checked first; then they are carried out as one batch, under one lock of the core. A
//! response goes by way of the core, which holds it back until what it reveals is on disk.

mod admin;
mod batch;
mod clients;
mod events;
mod lookup;
mod offsets;
mod pop;
mod pull;
mod relay;
mod request;
mod routes;
pub(crate) mod send;
pub(crate) mod slave;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_connection::{Link, Protocol};
use junctionmq_core::{ChannelId, Client, Closed, Event, Identity, Pacing, Session};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::RocketMq;
use crate::rules::{Refusal, acl};
use crate::shared::{Mailbox, Registry};
use crate::wire::{Command, signature};
use batch::Batch;
use events::Reply;
use request::Request;

/// Clients speak every 30 seconds. RocketMQ drops them after this long too.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

/// Where clients are told to find the broker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advertised {
    /// The broker's listener. An unspecified IP address stands for the one that each client reached.
    pub address: SocketAddr,
    /// A host name or IP address for routes to give in its place. Ids of messages can only hold an IP address.
    pub host: Option<String>,
}

impl Advertised {
    /// The address in the ids of messages, and the one in routes, for a client that reached `local`.
    fn seen_from(self, local: SocketAddr) -> (SocketAddr, String) {
        let Self { mut address, host } = self;
        let given = host.as_ref().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
        address.set_ip(given.unwrap_or(if address.ip().is_unspecified() { local.ip() } else { address.ip() }));
        let name = host.filter(|_| given.is_none());
        (address, name.map_or_else(|| address.to_string(), |name| format!("{name}:{}", address.port())))
    }
}

/// Serves one client of the name server or the broker until its connection ends.
pub async fn serve<S>(stream: S, client: Client, rocketmq: RocketMq, advertised: Advertised)
where
    S: AsyncRead + AsyncWrite + Unpin + Send,
{
    let (peer, mut link) = (client.peer(), Link::default());
    link.establish(None, Some(SILENCE_LIMIT));
    link.expect_hang_up();
    match Connection::open(client, rocketmq, advertised, &mut link) {
        Ok(connection) => junctionmq_connection::run(stream, peer, connection, link).await,
        Err(error) => tracing::warn!(%peer, protocol = Connection::NAME, %error, "connection closed"),
    }
}

struct Connection {
    session: Session<Reply>,
    state: State,
}

/// All of a connection but its session, which a batch borrows on its own.
struct State {
    /// Tells this connection from the broker's others.
    number: u64,
    client: Client,
    channel: ChannelId,
    rocketmq: RocketMq,
    registry: Arc<Mutex<Registry>>,
    mailbox: Arc<Mailbox>,
    store_host: SocketAddr,
    route_address: String,
    /// What becomes of requests with no credentials, once there has been one.
    unsigned: Option<Result<Identity, Refusal>>,
    /// Whether the log has said that a one-way request was refused.
    has_warned: bool,
    memberships: clients::Memberships,
    pulls: pull::HeldPulls,
    relays: relay::Relays,
    /// The size of the responses that wait in the core.
    waiting_bytes: usize,
    /// Where the property bytes of a message are put together.
    buffer: Vec<u8>,
}

impl Connection {
    fn open(
        client: Client,
        rocketmq: RocketMq,
        advertised: Advertised,
        link: &mut Link,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut session = client.open_unidentified()?;
        session.lock().introduce(&client, "RocketMQ");
        let channel = session.lock().open_channel(Pacing::Prefetch)?;
        let (store_host, route_address) = advertised.seen_from(client.local());
        let state = State {
            number: rocketmq.next_number(),
            registry: rocketmq.registry(client.namespace()),
            mailbox: Arc::new(Mailbox::new(link.bell())),
            client,
            channel,
            rocketmq,
            store_host,
            route_address,
            unsigned: None,
            has_warned: false,
            memberships: Default::default(),
            pulls: Default::default(),
            relays: Default::default(),
            waiting_bytes: 0,
            buffer: Vec::new(),
        };
        Ok(Self { session, state })
    }

    fn batch(&mut self) -> Batch<'_> {
        Batch { core: self.session.lock(), state: &mut self.state }
    }
}

impl State {
    /// Who makes a request, or `None` while that takes time to tell.
    fn log_in(&mut self, command: &Command<'_>, link: &mut Link) -> Option<Result<Identity, Refusal>> {
        let key = command.fields.get(signature::ACCESS_KEY);
        if command.head.is_response() {
            return Some(Err(Refusal::invalid("it is a response")));
        } else if key.is_none() && self.unsigned.is_some() {
            return self.unsigned.clone();
        }
        let outcome = link.log_in(&self.client, acl::credentials(key, &|secret| signature::verify(command, secret)))?;
        let outcome = outcome.map_err(|error| acl::refusal(error, key));
        Some(if key.is_none() { self.unsigned.insert(outcome).clone() } else { outcome })
    }
}

impl Protocol for Connection {
    type Reply = Reply;

    const NAME: &'static str = "RocketMQ remoting";

    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize {
        let (mut rest, mut requests) = (input, Vec::new());
        loop {
            let start = input.len() - rest.len();
            match Command::take(&mut rest) {
                Ok(Some(command)) => match self.state.log_in(&command, link) {
                    Some(login) => requests.push((start, Request { login, command })),
                    None => break rest = &input[start..],
                },
                Ok(None) => break,
                Err(error) => break link.fail(error),
            }
        }
        let mut used = input.len() - rest.len();
        if !requests.is_empty() {
            let mut batch = self.batch();
            if let Some((start, _)) = requests.iter().find(|(_, request)| !batch.carry_out(request)) {
                link.pause();
                used = *start;
            }
        }
        link.wake_at(self.state.relays.next_deadline());
        used
    }

    fn session(&mut self) -> Option<&mut Session<Reply>> {
        Some(&mut self.session)
    }

    fn handle(&mut self, events: impl Iterator<Item = Event<Reply>>, link: &mut Link) {
        events.for_each(|event| self.on_event(event, &mut link.out));
        link.wake_at(self.state.relays.next_deadline());
    }

    /// Only clients send heartbeats in this protocol, so none is ever due.
    fn heartbeat(&mut self, _link: &mut Link) {}

    fn wake(&mut self, link: &mut Link) {
        self.on_mail(&mut link.out);
        link.wake_at(self.state.relays.next_deadline());
    }

    /// The protocol has no farewell. Clients fail what they have in flight when the socket closes.
    fn session_closed(&mut self, _why: Closed, _link: &mut Link) {}
}
