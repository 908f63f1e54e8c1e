//! Answers a connection's first frame: the version, the heart-beats, the login and the client id.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use junctionmq_connection::Link;
use junctionmq_core::{Client, Credentials, Pacing, Session};
use junctionmq_jms::{Error, claim_client_id};

use super::request::name;
use super::state::State;
use super::{Reply, refusal};
use crate::wire::{Command, Frame, Version};

const SERVER: &str = concat!("JunctionMQ/", env!("CARGO_PKG_VERSION"));
/// The shortest interval between heart-beats that is agreed to.
const MIN_HEART_BEAT_MS: u32 = 100;
/// However often a client offers to beat, it may be silent for this long.
const MIN_SILENCE: Duration = Duration::from_secs(1);

/// Logs the client in and writes `CONNECTED`. With `None` the login takes time, and the frame must come again.
pub fn accept(client: &Client, frame: &Frame<'_>, link: &mut Link) -> Result<Option<(Session<Reply>, State)>, Error> {
    if !matches!(frame.command, Command::Connect | Command::Stomp) {
        return Err(refusal(format!("{} came before CONNECT", frame.command.name())));
    }
    let version = frame.header("accept-version").map_or(Some(Version::V1_0), Version::negotiate);
    let version = version.ok_or_else(|| refusal("the supported versions are 1.0, 1.1 and 1.2"))?;
    let (client_beat_ms, our_beat_ms) = heart_beats(frame.header("heart-beat").unwrap_or("0,0"))
        .ok_or_else(|| refusal("heart-beat must be two numbers of milliseconds, such as 10000,10000"))?;
    let client_id = name(frame, "client-id")?.filter(|id| !id.is_empty());

    let Some(identity) = link.log_in(client, credentials(frame)).transpose().map_err(refusal)? else { return Ok(None) };
    // As in ActiveMQ, `host` selects nothing: most clients put the server's address there.
    let mut session = client.open(&identity, None).map_err(refusal)?;
    // In the form of ActiveMQ's connection ids, so that message ids and temporary names are in its forms too.
    let id = format!("ID:stomp-{:016x}:1", RandomState::new().hash_one(client.peer()));
    let channel = {
        let core = &mut session.lock();
        core.introduce(client, "STOMP");
        let properties = client_id.iter().map(|id| ("connection_name", *id)).collect();
        core.describe_client(properties, [("version", version.name())].into());
        client_id.map(|client_id| claim_client_id(core, client_id, &id)).transpose()?;
        core.open_channel(Pacing::Prefetch)?
    };

    let request_id = frame.header("request-id").or(frame.header("receipt"));
    Frame::new(Command::Connected)
        .with("version", version.name())
        .with("session", client_id.unwrap_or(&id))
        .with("server", SERVER)
        .with("heart-beat", format!("{our_beat_ms},{client_beat_ms}"))
        .with_optional("response-id", request_id)
        .with_optional("receipt-id", request_id)
        .encode(version, &mut link.out);
    // Each side allows for delay: we beat twice as often as promised, and wait twice as long.
    let interval = |ms: u32| (ms > 0).then(|| Duration::from_millis(ms.into()));
    let silence_limit = interval(client_beat_ms).map(|interval| MIN_SILENCE.max(interval * 2));
    link.establish(interval(our_beat_ms / 2), silence_limit);
    Ok(Some((session, State::new(version, id, client_id.map(String::from), channel))))
}

fn credentials<'f>(frame: &'f Frame<'_>) -> Credentials<'f> {
    match frame.header("login").filter(|user| !user.is_empty()) {
        Some(user) => Credentials::Password { user, password: frame.header("passcode").unwrap_or("").as_bytes() },
        None => Credentials::Anonymous,
    }
}

/// The agreed milliseconds between the client's beats and between ours; 0 is never.
fn heart_beats(header: &str) -> Option<(u32, u32)> {
    let agree =
        |text: &str| text.trim().parse().ok().map(|ms: u32| if ms == 0 { 0 } else { ms.max(MIN_HEART_BEAT_MS) });
    let (offered, wanted) = header.split_once(',')?;
    agree(offered).zip(agree(wanted))
}
