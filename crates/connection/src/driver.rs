//! The loop: one step at a time of reading, writing, taking the core's events, or checking the clocks.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;
use std::{future, io};

use junctionmq_core::{Closed, Event, Login, Session};
use tokio::io::{AsyncRead, AsyncWrite, ReadHalf, WriteHalf};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use crate::buffers::{IDLE_BYTES, Inbound, Outbound};
use crate::{Link, Protocol};

/// Events are taken only while less output than this waits. The same bounds what input alone adds to the output.
const BACKLOG_BYTES: usize = 256 << 10;
/// After this much traffic other tasks get a turn. Tokio's own budget counts calls, not bytes.
const TURN_BYTES: usize = 256 << 10;
/// How long one turn may spend on a batch of events.
const TURN_TIME: Duration = Duration::from_millis(5);
/// How long buffers keep the size that traffic gave them.
const SHRINK_AFTER: Duration = Duration::from_secs(2);
/// When the clocks are next checked if none is running.
const NO_CLOCK: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a closing client has to read what is left for it.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it then has to close its own end.
const LINGER: Duration = Duration::from_secs(1);
const HTTP_METHODS: [&str; 7] = ["GET ", "HEAD ", "POST ", "PUT ", "DELETE ", "OPTIONS ", "PATCH "];

/// Serves one connection until it ends, and logs why it did.
///
/// `link` holds whatever the protocol says first; it is usually `Link::default()`.
pub async fn run<S, P>(stream: S, peer: SocketAddr, protocol: P, link: Link)
where
    S: AsyncRead + AsyncWrite,
    P: Protocol,
{
    let (reader, writer) = tokio::io::split(stream);
    let mut driver = Driver {
        protocol,
        link,
        inbound: Inbound::new(reader),
        outbound: Outbound::new(writer),
        events: Vec::new(),
        greeted: false,
        session_closed: false,
        provoked_bytes: 0,
        turn_bytes: 0,
        shrink_at: None,
    };
    if let Err(error) = driver.serve().await {
        driver.link.blame(error);
    }
    let Driver { protocol, link, mut inbound, mut outbound, greeted, .. } = driver;
    drop(protocol);
    match link.fault {
        // Health checks connect and leave all day.
        _ if !greeted => tracing::debug!(%peer, protocol = P::NAME, "connection closed without a word"),
        Some(cause) => tracing::warn!(%peer, protocol = P::NAME, ?cause, "connection closed"),
        None => tracing::info!(%peer, protocol = P::NAME, "connection closed in good order"),
    }
    if let Ok(Ok(())) = timeout(FLUSH_TIMEOUT, outbound.finish(&link.out)).await {
        // However this ends, the socket is dropped.
        let _ = timeout(LINGER, inbound.discard()).await;
    }
}

struct Driver<S, P: Protocol> {
    protocol: P,
    link: Link,
    inbound: Inbound<ReadHalf<S>>,
    outbound: Outbound<WriteHalf<S>>,
    events: Vec<Event<P::Reply>>,
    /// Whether the client has sent anything.
    greeted: bool,
    session_closed: bool,
    /// The output that input has caused directly, since the output was last empty.
    provoked_bytes: usize,
    /// The traffic since this task last yielded.
    turn_bytes: usize,
    shrink_at: Option<Instant>,
}

impl<S: AsyncRead + AsyncWrite, P: Protocol> Driver<S, P> {
    async fn serve(&mut self) -> io::Result<()> {
        let mut alarm = pin!(sleep_until(self.next_alarm()));
        while !self.link.closing {
            // Traffic only moves the clocks later, so a busy connection leaves the timer alone until it rings.
            let due = self.next_alarm();
            if due < alarm.deadline() || alarm.is_elapsed() {
                alarm.as_mut().reset(due);
            }
            let listening = self.is_listening();
            let has_room = self.outbound.backlog(&self.link.out) < BACKLOG_BYTES && !self.session_closed;
            tokio::select! {
                written = self.outbound.write(&mut self.link.out), if !self.link.out.is_empty() => written?,
                count = self.inbound.read(), if listening => self.on_read(count?),
                outcome = next_events(self.protocol.session(), &mut self.events), if has_room => self.on_events(outcome),
                () = ring(self.link.bell.as_deref()), if has_room => self.protocol.wake(&mut self.link),
                () = finish(&mut self.link.login) => self.offer_input(),
                () = &mut alarm => {}
            }
            if !listening && (self.link.paused || self.link.out.is_empty() || self.is_listening()) {
                self.inbound.heard_at = Instant::now();
            }
            if alarm.is_elapsed() && !self.link.closing {
                self.check_clocks(Instant::now());
            }
            if self.turn_bytes >= TURN_BYTES {
                self.turn_bytes = 0;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Input is read even while deliveries wait, because many clients do not read until their own write is through.
    fn is_listening(&mut self) -> bool {
        if self.link.out.is_empty() {
            self.provoked_bytes = 0;
        }
        let saturated = !self.session_closed && self.protocol.session().is_some_and(|session| session.is_saturated());
        !self.link.paused && !self.link.is_logging_in() && !saturated && self.provoked_bytes < BACKLOG_BYTES
    }

    fn on_read(&mut self, count: usize) {
        if count == 0 && self.link.expects_hang_up && self.inbound.bytes.is_empty() {
            return self.link.close();
        } else if count == 0 {
            return self.link.fail("the client closed its socket without closing the connection");
        }
        self.count_traffic(count);
        let first = !std::mem::replace(&mut self.greeted, true);
        if first && HTTP_METHODS.iter().any(|method| self.inbound.bytes.starts_with(method.as_bytes())) {
            let head = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n";
            self.link.out.extend(format!("{head}This port speaks {}, not HTTP.\n", P::NAME).bytes());
            return self.link.fail("the client sent an HTTP request");
        }
        self.offer_input();
    }

    fn offer_input(&mut self) {
        let before = self.link.out.len();
        let used = self.protocol.receive(&self.inbound.bytes, &mut self.link);
        self.inbound.bytes.drain(..used);
        self.provoked_bytes += self.link.out.len() - before;
    }

    fn on_events(&mut self, outcome: Result<(), Closed>) {
        let (before, was_paused) = (self.link.out.len(), std::mem::take(&mut self.link.paused));
        match outcome {
            Ok(()) => self.handle_events(),
            Err(why) => {
                self.session_closed = true;
                self.link.blame(why);
                self.protocol.session_closed(why, &mut self.link);
                self.link.closing |= self.link.deadline.is_none();
            }
        }
        self.count_traffic(self.link.out.len() - before);
        if was_paused && !self.link.closing {
            self.offer_input();
        }
    }

    /// A batch is bounded by its stored size, but a compressed body may be thousands of times as large once it is
    /// translated. So when messages take long, the rest of the batch waits for another turn, and for room.
    fn handle_events(&mut self) {
        let (started, mut events) = (std::time::Instant::now(), self.events.drain(..));
        let (mut after_message, mut overtime) = (false, false);
        let turn = std::iter::from_fn(|| {
            overtime = after_message && started.elapsed() >= TURN_TIME;
            let event = if overtime { None } else { events.next() }?;
            after_message = matches!(event, Event::Delivery(_) | Event::Topic(..));
            Some(event)
        });
        self.protocol.handle(turn, &mut self.link);
        let rest: Vec<_> = events.take_while(|_| overtime).collect();
        self.events.extend(rest);
        self.turn_bytes += if overtime { TURN_BYTES } else { 0 };
    }

    fn count_traffic(&mut self, bytes: usize) {
        self.turn_bytes += bytes;
        self.shrink_at.get_or_insert_with(|| Instant::now() + SHRINK_AFTER);
    }

    fn heartbeat_due(&self) -> Option<Instant> {
        self.outbound.spoke_at.checked_add(self.link.heartbeat_after.filter(|_| self.link.out.is_empty())?)
    }

    fn silence_due(&self) -> Option<Instant> {
        self.inbound.heard_at.checked_add(self.link.silence_limit?)
    }

    fn next_alarm(&self) -> Instant {
        let clocks = [self.link.deadline, self.link.wake_at, self.heartbeat_due(), self.silence_due(), self.shrink_at];
        clocks.into_iter().flatten().fold(Instant::now() + NO_CLOCK, Instant::min)
    }

    fn check_clocks(&mut self, now: Instant) {
        let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= now);
        if is_due(self.link.deadline) {
            self.link.fail("the client did not finish its handshake in time");
        } else if is_due(self.silence_due()) {
            self.link.fail(format_args!("missed heartbeats: nothing came for {:.1?}", now - self.inbound.heard_at));
        } else if is_due(self.heartbeat_due()) {
            self.outbound.spoke_at = now;
            self.protocol.heartbeat(&mut self.link);
        } else if self.link.wake_at.take_if(|time| *time <= now).is_some() {
            self.protocol.wake(&mut self.link);
        }
        if is_due(self.shrink_at) {
            // A busy connection grows them again at little cost, and one with a trickle of traffic must not keep them.
            self.inbound.shrink();
            self.link.out.shrink_to(self.link.out.len() * 2 + IDLE_BYTES);
            self.events.shrink_to_fit();
            self.shrink_at = (!self.link.out.is_empty()).then(|| now + SHRINK_AFTER);
        }
    }
}

async fn ring(bell: Option<&Notify>) {
    match bell {
        Some(bell) => bell.notified().await,
        None => future::pending().await,
    }
}

async fn finish(login: &mut Option<Login>) {
    match login {
        Some(Login::Pending(pending)) => *login = Some(Login::Done(pending.await)),
        _ => future::pending().await,
    }
}

async fn next_events<R>(session: Option<&mut Session<R>>, events: &mut Vec<Event<R>>) -> Result<(), Closed> {
    match session {
        _ if !events.is_empty() => Ok(()),
        Some(session) => session.next(events).await,
        None => future::pending().await,
    }
}
