//! One call: who makes it, and its session in the core.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hmac::Mac;
use hyper::HeaderMap;
use junctionmq_core::{ChannelId, Event, Fetched, Flow, Identity, Locked, Pacing, Session, TopicEvent};

use super::proto::{Status, code};
use super::status::{Outcome, coded};
use super::{Connection, MAX_HELD_BYTES};
use crate::Settings;
use crate::rules::{acl, names};
use crate::wire::signature;

pub struct Call {
    pub(super) connection: Arc<Connection>,
    /// The client's login and id, if the call is admitted.
    caller: Outcome<(Identity, Arc<str>)>,
    /// Its part of what the connection holds.
    held_bytes: AtomicUsize,
}

/// A call's session, with its one channel.
pub struct Line {
    pub session: Session<()>,
    pub channel: ChannelId,
}

impl Call {
    pub(super) async fn new(connection: Arc<Connection>, headers: &HeaderMap) -> Self {
        connection.has_spoken.store(true, Ordering::Relaxed);
        Self { caller: admit(&connection, headers).await, connection, held_bytes: AtomicUsize::new(0) }
    }

    pub fn client_id(&self) -> Outcome<Arc<str>> {
        self.caller.clone().map(|(_, id)| id)
    }

    pub fn settings(&self) -> &Settings {
        self.connection.rocketmq.settings()
    }

    /// Counts so many bytes against the connection until the call ends.
    pub fn hold(&self, bytes: usize) {
        self.held_bytes.fetch_add(bytes, Ordering::Relaxed);
        if self.connection.held_bytes.fetch_add(bytes, Ordering::Relaxed) > MAX_HELD_BYTES {
            self.connection.holds_too_much.notify_one();
        }
    }

    /// The only way to the core, so no call that is not admitted reaches it.
    pub fn open(&self) -> Outcome<Line> {
        let ((identity, _), client) = (self.caller.as_ref().map_err(Status::clone)?, &self.connection.client);
        let mut session = client.open_for_request(identity, None)?;
        session.lock().introduce(client, super::PROTOCOL);
        let channel = session.lock().open_channel(Pacing::Prefetch)?;
        Ok(Line { session, channel })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.connection.held_bytes.fetch_sub(*self.held_bytes.get_mut(), Ordering::Relaxed);
    }
}

impl Line {
    /// Carries out commands, and waits until what they changed or saw is on disk.
    pub async fn run<T>(&mut self, commands: impl FnOnce(&mut Locked<'_, ()>, ChannelId) -> Outcome<T>) -> Outcome<T> {
        let result = {
            let mut core = self.session.lock();
            let result = commands(&mut core, self.channel)?;
            core.reply(self.channel, ());
            result
        };
        self.until(|event| matches!(event, Event::Reply(..)).then_some(())).await?;
        Ok(result)
    }

    /// Waits for the end of the pop or look-up that `start` begins.
    pub async fn fetch(
        &mut self,
        start: impl FnOnce(&mut Locked<'_, ()>, ChannelId) -> Outcome<()>,
    ) -> Outcome<Fetched> {
        start(&mut self.session.lock(), self.channel)?;
        self.until(|event| if let Event::Topic(_, TopicEvent::Fetched((), found)) = event { Some(found) } else { None })
            .await
    }

    /// Waits until the session may publish.
    pub async fn wait_for_room(&mut self) -> Outcome<()> {
        while self.flow() != Flow::Open {
            self.until(|event| matches!(event, Event::Resume).then_some(())).await?;
        }
        Ok(())
    }

    fn flow(&mut self) -> Flow {
        self.session.lock().flow()
    }

    async fn until<T>(&mut self, pick: impl Fn(Event<()>) -> Option<T>) -> Outcome<T> {
        let mut events = Vec::new();
        loop {
            self.session.next(&mut events).await?;
            if let Some(picked) = events.drain(..).find_map(&pick) {
                return Ok(picked);
            }
        }
    }
}

/// Checks a call's credentials, and returns its client's id.
///
/// The signature covers only the text of the date, which the Java SDK writes in local time, so its age is not checked.
async fn admit(connection: &Connection, headers: &HeaderMap) -> Outcome<(Identity, Arc<str>)> {
    let header = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default();
    let part = |name| header("authorization").split([' ', ',']).find_map(|part| part.strip_prefix(name));
    let key = part("Credential=").and_then(|credential| credential.split('/').next());
    let is_signed_with = |secret: &[u8]| {
        let expected = signature::keyed(secret).chain_update(header("x-mq-date-time"));
        hex::decode(part("Signature=").unwrap_or_default()).is_ok_and(|given| expected.verify_slice(&given).is_ok())
    };
    let login = connection.client.log_in(acl::credentials(key, &is_signed_with));
    let identity =
        login.outcome().await.map_err(|error| Status::new(code::UNAUTHORIZED, acl::refusal(error, key).remark))?;
    let id = names::check_client_id(header("x-mq-client-id")).map_err(coded(code::CLIENT_ID_REQUIRED))?;
    connection.identify(&identity, id)?;
    Ok((identity, id.into()))
}
