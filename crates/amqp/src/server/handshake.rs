//! From the protocol header to `connection.open-ok`: login, limits and the choice of a virtual host.

use std::time::Duration;

use junctionmq_connection::Link;
use junctionmq_core::{Client, Credentials, Identity, LoginError};
use junctionmq_message::Table;

use super::established::Established;
use super::{Exception, Frames};
use crate::wire::method::{
    ConnectionCloseOk, ConnectionOpen, ConnectionOpenOk, ConnectionStart, ConnectionStartOk, ConnectionTune,
    ConnectionTuneOk,
};
use crate::wire::{self, FRAME_MIN_SIZE, Field, FieldTable, FrameKind, Method, PROTOCOL_HEADER, ReplyCode, TableBuf};

pub(super) const FRAME_MAX: u32 = 128 << 10;
const OFFER: ConnectionTune = ConnectionTune { channel_max: 2047, frame_max: FRAME_MAX, heartbeat: 60 };
/// The header of AMQP 0-9, with which older releases of py-amqp open a 0-9-1 connection.
const OLDER_HEADER: [u8; 8] = *b"AMQP\x01\x01\x00\x09";
const CAPABILITIES: [&str; 9] = [
    "authentication_failure_close",
    "basic.nack",
    "connection.blocked",
    "consumer_cancel_notify",
    "consumer_priorities",
    "direct_reply_to",
    "exchange_exchange_bindings",
    "per_consumer_qos",
    "publisher_confirms",
];

/// What the client and the broker have agreed on.
#[derive(Clone)]
pub(super) struct Terms {
    pub identity: Identity,
    pub channel_max: u16,
    pub frame_max: u32,
    heartbeat: Duration,
    /// The client understands `basic.cancel` from the broker.
    pub notify_cancel: bool,
    /// The client understands `connection.blocked`.
    pub notify_blocked: bool,
}

pub(super) struct Handshake {
    client: Client,
    awaits: Step,
    /// What the client says of itself.
    properties: Table,
}

enum Step {
    Header,
    StartOk,
    TuneOk(Terms),
    Open(Terms),
}

impl Handshake {
    pub fn new(client: Client) -> Self {
        Self { client, awaits: Step::Header, properties: Table::new() }
    }

    /// Takes frames until the connection is open, or they run out.
    pub fn receive(&mut self, frames: &mut Frames<'_>, link: &mut Link) -> Result<Option<Established>, Exception> {
        if matches!(self.awaits, Step::Header) && !self.greet(frames, link) {
            return Ok(None);
        }
        let mut ahead = *frames;
        while !link.is_closing()
            && !link.is_logging_in()
            && let Some(frame) = ahead.next(FRAME_MAX)?
        {
            let unused = std::mem::replace(frames, ahead);
            let method = match (frame.kind, frame.channel) {
                (FrameKind::Heartbeat, 0) => continue,
                (FrameKind::Method, 0) => Method::decode(frame.payload)?,
                _ => return Err(Exception::new(ReplyCode::ChannelError, "the connection is not open yet")),
            };
            if let Some(established) = self.step(method, link).map_err(|exception| exception.during(method.id()))? {
                return Ok(Some(established));
            }
            if link.is_logging_in() {
                *frames = unused;
            }
        }
        Ok(None)
    }

    /// Answers the protocol header, and returns whether it was a good one.
    fn greet(&mut self, frames: &mut Frames<'_>, link: &mut Link) -> bool {
        let (header, rest) = frames.0.split_at(frames.0.len().min(PROTOCOL_HEADER.len()));
        if ![PROTOCOL_HEADER, OLDER_HEADER].iter().any(|known| known.starts_with(header)) {
            link.out.extend_from_slice(&PROTOCOL_HEADER);
            link.fail(format_args!("the client opened with {}, which is not AMQP 0-9-1", header.escape_ascii()));
        } else if header.len() == PROTOCOL_HEADER.len() {
            write_start(&mut link.out);
            (frames.0, self.awaits) = (rest, Step::StartOk);
        }
        matches!(self.awaits, Step::StartOk)
    }

    fn step(&mut self, method: Method<'_>, link: &mut Link) -> Result<Option<Established>, Exception> {
        match (&self.awaits, method) {
            (Step::StartOk, Method::ConnectionStartOk(start_ok)) => self.log_in(start_ok, link)?,
            (Step::TuneOk(terms), Method::ConnectionTuneOk(tune_ok)) => self.awaits = Step::Open(terms.tuned(tune_ok)?),
            (Step::Open(terms), Method::ConnectionOpen(open)) => return self.open(terms, open, link).map(Some),
            (_, Method::ConnectionClose(_)) => {
                wire::write_method(&mut link.out, 0, &ConnectionCloseOk {});
                link.fail("the client gave up during the handshake");
            }
            _ => {
                let cause = format_args!("{} is out of place in the handshake", method.id());
                return Err(Exception::new(ReplyCode::CommandInvalid, cause));
            }
        }
        Ok(None)
    }

    fn log_in(&mut self, start_ok: ConnectionStartOk<'_>, link: &mut Link) -> Result<(), Exception> {
        let can = |capability| match start_ok.client_properties.get("capabilities") {
            Some(Field::Table(capabilities)) => capabilities.get(capability) == Some(Field::Bool(true)),
            _ => false,
        };
        let login = match credentials(start_ok).map(|credentials| link.log_in(&self.client, credentials)) {
            Ok(None) => return Ok(()),
            Ok(Some(outcome)) => outcome.map_err(|error| error.to_string()),
            Err(cause) => Err(cause),
        };
        match login {
            Ok(identity) => {
                wire::write_method(&mut link.out, 0, &OFFER);
                self.properties = start_ok.client_properties.into();
                self.awaits = Step::TuneOk(Terms {
                    identity,
                    channel_max: OFFER.channel_max,
                    frame_max: OFFER.frame_max,
                    heartbeat: Duration::ZERO,
                    notify_cancel: can("consumer_cancel_notify"),
                    notify_blocked: can("connection.blocked"),
                });
            }
            Err(cause) => {
                let text = format!("Login was refused using authentication mechanism {}: {cause}", start_ok.mechanism);
                if can("authentication_failure_close") {
                    return Err(Exception::new(ReplyCode::AccessRefused, text));
                }
                link.fail(text);
            }
        }
        Ok(())
    }

    fn open(&self, terms: &Terms, open: ConnectionOpen<'_>, link: &mut Link) -> Result<Established, Exception> {
        let virtual_host = Some(open.virtual_host).filter(|name| !name.is_empty());
        let mut session = self.client.open(&terms.identity, virtual_host).map_err(|error| match error {
            LoginError::Closed(why) => Exception::new(ReplyCode::ConnectionForced, why),
            refused => Exception::new(ReplyCode::NotAllowed, refused),
        })?;
        let agreed = [
            ("timeout", terms.heartbeat.as_secs().cast_signed()),
            ("frame_max", terms.frame_max.into()),
            ("channel_max", terms.channel_max.into()),
        ];
        let mut core = session.lock();
        core.introduce(&self.client, "AMQP 0-9-1");
        core.describe_client(self.properties.clone(), agreed.into());
        drop(core);
        let peer = self.client.peer();
        let established = Established::new(session, terms.clone(), peer)?;
        tracing::info!(%peer, user = ?terms.identity.user(), vhost = ?open.virtual_host, "AMQP connection opened");
        wire::write_method(&mut link.out, 0, &ConnectionOpenOk {});
        // Two heartbeats may be missed, and the one after them be late.
        link.establish(Some(terms.heartbeat / 2), Some(terms.heartbeat * 5 / 2));
        Ok(established)
    }
}

impl Terms {
    /// A limit of 0, which asks for none, gets the offer.
    fn tuned(&self, asked: ConnectionTuneOk) -> Result<Self, Exception> {
        let channel_max = if asked.channel_max == 0 { OFFER.channel_max } else { asked.channel_max };
        let frame_max = if asked.frame_max == 0 { OFFER.frame_max } else { asked.frame_max };
        let refusal = if channel_max > OFFER.channel_max {
            format!("negotiated channel_max = {channel_max} is higher than the offered {}", OFFER.channel_max)
        } else if !(FRAME_MIN_SIZE..=FRAME_MAX).contains(&frame_max) {
            format!("negotiated frame_max = {frame_max} is not between {FRAME_MIN_SIZE} and {FRAME_MAX}")
        } else {
            let heartbeat = Duration::from_secs(asked.heartbeat.into());
            return Ok(Self { channel_max, frame_max, heartbeat, ..self.clone() });
        };
        Err(Exception::new(ReplyCode::NotAllowed, refusal))
    }
}

fn write_start(out: &mut Vec<u8>) {
    let mut capabilities = TableBuf::default();
    for capability in CAPABILITIES {
        capabilities.push(capability, Field::Bool(true));
    }
    let mut properties = TableBuf::default();
    properties
        .push("capabilities", Field::Table(capabilities.as_table()))
        .push("cluster_name", "junctionmq")
        .push("copyright", "The JunctionMQ authors")
        .push("information", "Licensed under the Apache License 2.0")
        .push("platform", "Rust")
        .push("product", "JunctionMQ")
        .push("version", env!("CARGO_PKG_VERSION"));
    let start = ConnectionStart {
        version_major: 0,
        version_minor: 9,
        server_properties: properties.as_table(),
        mechanisms: b"PLAIN AMQPLAIN ANONYMOUS",
        locales: b"en_US",
    };
    wire::write_method(out, 0, &start);
}

fn credentials(start_ok: ConnectionStartOk<'_>) -> Result<Credentials<'_>, String> {
    let parsed = match start_ok.mechanism {
        "PLAIN" => plain(start_ok.response),
        "AMQPLAIN" => amqplain(start_ok.response),
        "ANONYMOUS" => Some(Credentials::Anonymous),
        _ => return Err("the broker offers only PLAIN, AMQPLAIN and ANONYMOUS".to_owned()),
    };
    parsed.ok_or_else(|| "the response does not hold a user name and a password".to_owned())
}

/// An identity to act as, which is ignored, then the name and the password, with a NUL between each two.
fn plain(response: &[u8]) -> Option<Credentials<'_>> {
    let mut parts = response.splitn(3, |byte| *byte == 0).skip(1);
    Some(Credentials::Password { user: str::from_utf8(parts.next()?).ok()?, password: parts.next()? })
}

fn amqplain(response: &[u8]) -> Option<Credentials<'_>> {
    let table = FieldTable::decode(response).ok()?;
    let Field::String(password) = table.get("PASSWORD")? else { return None };
    Some(Credentials::Password { user: table.get("LOGIN")?.as_str()?, password })
}
