//! Messages on their way to the broker, in order, until each is confirmed or has failed.
//!
//! It outlives connections: what a lost one had not confirmed goes out again on the next. Success is reported only when
//! a back end [settles](Outbox::settle) a message with the broker's confirm.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::backend::Origin;
use crate::config::Entry;
use crate::{Delivery, Error, ErrorKind, Result};

/// How many messages may be unconfirmed. A body takes one more place for each [`BYTES_PER_PLACE`].
const PLACES: usize = 4096;
const BYTES_PER_PLACE: usize = 16 << 10;
/// About how much one [`Outbox::take`] gives, and what a message counts for beside its body.
const BATCH_BYTES: usize = 256 << 10;
const BYTES_PER_MESSAGE: usize = 256;

/// Where a message goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// To every group of its topic.
    Topic,
    /// Out of the listeners' sight, until its transaction is decided or checked.
    Half,
    /// From there to its topic.
    Commit,
    /// From there to nowhere. Only RocketMQ needs to be told.
    Rollback,
    /// Back to this group alone, for when it is due.
    Retry,
    /// To the group's dead letters.
    DeadLetter,
    /// To the transactions that ran out of checks.
    Undecided,
}

/// A message for a back end to send.
pub struct Parcel {
    pub ticket: u64,
    pub route: Route,
    pub delivery: Delivery,
}

struct Slot {
    route: Route,
    delivery: Delivery,
    since: Instant,
    /// How many times it went out and was not confirmed.
    failures: u32,
    /// It is out on the present connection; it has been on any.
    is_out: bool,
    has_been_out: bool,
    reply: oneshot::Sender<Result<Delivery>>,
}

struct State {
    /// By ticket, from `first`. The front is never `None`.
    slots: VecDeque<Option<Slot>>,
    first: u64,
    /// The first ticket that the connection has not taken.
    next: u64,
    /// Tickets below this go out one by one, because the broker refused one of them without saying which.
    suspects_end: u64,
    /// When the broker last answered for the oldest message.
    progress: Instant,
    /// Why nothing is being confirmed, if that is known.
    trouble: Option<Error>,
    is_closed: bool,
}

pub struct Outbox {
    pub entry: Arc<Entry>,
    state: Mutex<State>,
    places: Semaphore,
    changed: Notify,
}

/// The broker's answer for one message.
#[derive(Debug)]
pub struct Pending(oneshot::Receiver<Result<Delivery>>);

impl Future for Pending {
    type Output = Result<Delivery>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let ended = |_| Err(ErrorKind::Unconfirmed.because("the client ended before the broker confirmed"));
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(ended))
    }
}

fn places_for(delivery: &Delivery) -> usize {
    (1 + delivery.body.len() / BYTES_PER_PLACE).min(PLACES)
}

impl Outbox {
    pub fn new(entry: Arc<Entry>) -> Arc<Self> {
        let (slots, progress) = (VecDeque::new(), Instant::now());
        let state = State { slots, first: 0, next: 0, suspects_end: 0, progress, trouble: None, is_closed: false };
        Arc::new(Self { entry, state: state.into(), places: Semaphore::new(PLACES), changed: Notify::new() })
    }

    /// Adds a message, once there is room.
    pub async fn put(&self, route: Route, delivery: Delivery) -> Result<Pending> {
        let places = self.places.acquire_many(places_for(&delivery) as u32).await;
        let ((reply, answer), since) = (oneshot::channel(), Instant::now());
        let mut state = self.state.lock();
        match places {
            Ok(places) if !state.is_closed => places.forget(),
            _ => return Err(ErrorKind::Closed.because("the client has shut down").about(&delivery)),
        }
        let was_all_taken = state.next >= state.end();
        state.slots.push_back(Some(Slot {
            route,
            delivery,
            since,
            failures: 0,
            is_out: false,
            has_been_out: false,
            reply,
        }));
        drop(state);
        if was_all_taken {
            self.changed.notify_one();
        }
        Ok(Pending(answer))
    }

    pub async fn send(&self, route: Route, delivery: Delivery) -> Result<Delivery> {
        self.put(route, delivery).await?.await
    }

    /// Waits until there is something to take, or says `false` when the outbox is closed and empty.
    pub async fn wait(&self) -> bool {
        loop {
            if let Some(has_more) = self.state.lock().has_more() {
                return has_more;
            }
            self.changed.notified().await;
        }
    }

    /// Waits until the outbox is closed and empty.
    pub async fn finished(&self) {
        while !self.is_finished() {
            self.changed.notified().await;
        }
    }

    pub fn is_finished(&self) -> bool {
        self.state.lock().has_more() == Some(false)
    }

    /// The next messages, in order. Each is [marked](Self::mark_out) when its turn has come.
    pub fn take(&self) -> Vec<Parcel> {
        self.take_marking(false)
    }

    /// The next messages, in order, which go out at once.
    pub fn take_out(&self) -> Vec<Parcel> {
        self.take_marking(true)
    }

    fn take_marking(&self, is_out: bool) -> Vec<Parcel> {
        let (mut state, mut parcels, mut bytes) = (self.state.lock(), Vec::new(), 0);
        while state.has_more() == Some(true) && bytes < BATCH_BYTES {
            let ticket = state.next;
            state.next += 1;
            if let Some(Some(slot)) = state.slot(ticket) {
                (slot.is_out, slot.has_been_out) = (is_out, slot.has_been_out || is_out);
                bytes += BYTES_PER_MESSAGE + slot.delivery.body.len();
                parcels.push(Parcel { ticket, route: slot.route, delivery: slot.delivery.clone() });
            }
        }
        parcels
    }

    /// Notes that a message goes out now, so that a failure no longer means "not sent". Says whether it is awaited.
    pub fn mark_out(&self, ticket: u64) -> bool {
        self.state
            .lock()
            .slot(ticket)
            .and_then(Option::as_mut)
            .map(|slot| (slot.is_out, slot.has_been_out) = (true, true))
            .is_some()
    }

    pub fn is_awaited(&self, ticket: u64) -> bool {
        matches!(self.state.lock().slot(ticket), Some(Some(_)))
    }

    /// Passes on the broker's answer. A confirm may say where the broker keeps the message.
    pub fn settle(&self, tickets: impl IntoIterator<Item = u64>, answer: Result<Option<Arc<Origin>>>) {
        let mut state = self.state.lock();
        let first = state.first;
        let slots: Vec<_> = tickets.into_iter().filter_map(|ticket| state.remove(ticket)).collect();
        if state.first != first {
            (state.progress, state.trouble) = (Instant::now(), None);
        }
        drop(state);
        self.finish(slots, |_| answer.clone());
    }

    /// Counts a send that was not confirmed. The message fails if it has no resends left.
    pub fn count_failure(&self, ticket: u64, error: &Error) {
        let mut state = self.state.lock();
        state.trouble = Some(error.clone());
        let Some(Some(slot)) = state.slot(ticket).filter(|slot| slot.as_ref().is_some_and(|slot| slot.is_out)) else {
            return;
        };
        (slot.failures, slot.is_out) = (slot.failures + 1, false);
        if slot.failures > self.entry.resends {
            let slot = state.remove(ticket);
            drop(state);
            self.finish(slot, |_| Err(error.clone().after_sending()));
        }
    }

    /// Has the next connection start again with the oldest message. AMQP refuses a message by closing its channel.
    pub fn rewind(&self, error: &Error) {
        let mut state = self.state.lock();
        let taken = state.first..state.next;
        (state.next, state.trouble) = (state.first, Some(error.clone()));
        match (error.kind(), taken.end - taken.start) {
            (ErrorKind::Refused, 1) => {
                state.suspects_end = 0;
                drop(state);
                self.settle(taken, Err(error.clone()));
            }
            (ErrorKind::Refused, 2..) => state.suspects_end = taken.end,
            _ => {
                drop(state);
                taken.for_each(|ticket| self.count_failure(ticket, error));
            }
        }
    }

    /// Sets the cause that messages fail with when their time is up.
    pub fn set_trouble(&self, trouble: Option<Error>) {
        self.state.lock().trouble = trouble;
    }

    /// Fails the messages whose time is up, for ever. The time runs only while the broker answers for nothing older, so
    /// a long batch does not run out of it.
    pub async fn expire(&self) {
        loop {
            sleep_until(self.expire_until(Instant::now())).await;
        }
    }

    /// Returns the earliest time at which the next can expire.
    fn expire_until(&self, now: Instant) -> Instant {
        let (mut state, mut expired, timeout) = (self.state.lock(), Vec::new(), self.entry.send_timeout);
        let next = loop {
            let Some(Some(oldest)) = state.slots.front() else { break now + timeout };
            let (deadline, ticket) = (oldest.since.max(state.progress) + timeout, state.first);
            if deadline > now {
                break deadline;
            }
            expired.extend(state.remove(ticket));
        };
        let trouble = state.trouble.clone();
        drop(state);
        self.finish(expired, |slot| {
            let cause = trouble.clone().unwrap_or_else(|| ErrorKind::Unreachable.because("the broker does not answer"));
            Err(if slot.has_been_out {
                cause.within(format_args!("no confirmation within {timeout:?}")).of_kind(ErrorKind::Unconfirmed)
            } else {
                cause.within(format_args!("not sent within {timeout:?}"))
            })
        });
        next
    }

    /// Takes no more messages. Those that it has still go out.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.places.close();
        self.changed.notify_one();
    }

    /// Closes, and fails what is left.
    pub fn abandon(&self) {
        self.close();
        let mut state = self.state.lock();
        let slots: Vec<_> = (state.first..state.end()).filter_map(|ticket| state.remove(ticket)).collect();
        drop(state);
        self.finish(slots, |_| Err(ErrorKind::Unconfirmed.because("the client ended before the broker confirmed")));
    }

    fn finish(&self, slots: impl IntoIterator<Item = Slot>, answer: impl Fn(&Slot) -> Result<Option<Arc<Origin>>>) {
        let mut places = 0;
        for slot in slots {
            places += places_for(&slot.delivery);
            let answer = match answer(&slot) {
                Ok(None) => Ok(slot.delivery),
                Ok(origin) => Ok(slot.delivery.changed(|envelope| envelope.origin = origin)),
                Err(error) => Err(error.about(&slot.delivery)),
            };
            if let Err(Err(error)) = slot.reply.send(answer) {
                tracing::warn!(
                    name = ?self.entry.name,
                    delivery = ?error.message(),
                    %error,
                    "an unawaited message failed"
                );
            }
        }
        self.places.add_permits(places);
        if self.state.lock().has_more().is_some() {
            self.changed.notify_one();
        }
    }
}

impl State {
    fn end(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    fn has_more(&self) -> Option<bool> {
        let must_wait = self.first < self.next && self.first < self.suspects_end;
        if self.next < self.end() && !must_wait {
            Some(true)
        } else {
            (self.is_closed && self.slots.is_empty()).then_some(false)
        }
    }

    fn slot(&mut self, ticket: u64) -> Option<&mut Option<Slot>> {
        self.slots.get_mut(ticket.checked_sub(self.first)? as usize)
    }

    fn remove(&mut self, ticket: u64) -> Option<Slot> {
        let slot = self.slot(ticket)?.take();
        while self.slots.pop_front_if(|slot| slot.is_none()).is_some() {
            self.first += 1;
        }
        self.next = self.next.max(self.first);
        slot
    }
}

#[cfg(test)]
#[path = "outbox_tests.rs"]
mod tests;
