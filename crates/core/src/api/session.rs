//! One logged-in connection's handle on the core.

use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::{ReadError, Reader, Span};
use slab::Slab;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::engine::Engine;
use crate::state::SessionId;
use crate::state::reads::{REREAD_PAUSE, must_read_again, warn_of_waiting};
use crate::{Closed, Delivery, Event, Locked, Options};

/// A session with this many replies waiting for the disk is [saturated](Session::is_saturated).
const MAX_WAITING_REPLIES: usize = 1 << 16;
/// How often a broker that may have been replaced looks again.
const DOUBT_PAUSE: std::time::Duration = std::time::Duration::from_millis(10);

/// A connection's state in the core. `R` is whatever the front end needs to send a reply later.
///
/// Dropping it returns unsettled deliveries, rolls back what is not prepared, and deletes what the session owns.
pub struct Session<R> {
    pub(super) engine: Arc<Engine>,
    pub(super) id: SessionId,
    wake: Arc<Notify>,
    replies: Slab<R>,
    /// Events taken from the core and not yet returned, each reply as its key. Here, they outlive a cancelled `next`.
    taken: Vec<Event<usize>>,
    /// Reads the bodies that `taken` lacks.
    reading: Option<JoinHandle<Vec<Result<Bytes, ReadError>>>>,
}

impl<R> Session<R> {
    pub(crate) fn open(engine: Arc<Engine>, namespace: &str) -> Result<Self, Closed> {
        let wake = Arc::new(Notify::new());
        let id = engine.lock().open_session(namespace, wake.clone())?;
        Ok(Self { engine, id, wake, replies: Slab::new(), taken: Vec::new(), reading: None })
    }

    /// The broker's settings, with its limits and formats.
    pub fn options(&self) -> &Options {
        &self.engine.options
    }

    /// Takes the core for one batch of commands. Every other client waits meanwhile, so never hold it across I/O or
    /// slow work. Messages are dispatched when it is dropped.
    pub fn lock(&mut self) -> Locked<'_, R> {
        Locked::new(self.engine.lock(), self.id, &mut self.replies)
    }

    /// Whether so many replies wait that the front end should read no more commands until some are sent.
    pub fn is_saturated(&self) -> bool {
        self.replies.len() >= MAX_WAITING_REPLIES
    }

    /// Waits for events and appends at least one, with a few megabytes of bodies at most. It may be cancelled.
    ///
    /// Call it only when there is room for more output: a session that does not call it is given no more messages.
    /// Calling it also settles the auto-acknowledged deliveries that it last returned.
    pub async fn next(&mut self, events: &mut Vec<Event<R>>) -> Result<(), Closed> {
        let before = events.len();
        while events.len() == before {
            if let Some(reading) = &mut self.reading {
                let bodies = reading.await.map_err(|_| Closed::Shutdown);
                self.reading = None;
                let bodies = bodies?;
                if must_read_again(&bodies) {
                    self.reading = Some(tokio::spawn(read_patiently(self.engine.reader.clone(), self.cold_spans())));
                    continue;
                }
                self.attach(bodies);
            } else if self.engine.is_in_doubt() {
                tokio::time::sleep(DOUBT_PAUSE).await;
                continue;
            } else {
                let cold = self.take()?;
                if self.taken.is_empty() {
                    self.wake.notified().await;
                } else if !cold.is_empty() {
                    let reader = self.engine.reader.clone();
                    self.reading = Some(tokio::task::spawn_blocking(move || reader.read(&cold)));
                    continue;
                }
            }
            self.hand_over(events);
        }
        Ok(())
    }

    /// Appends the events that are due now, reading cold bodies on this thread.
    #[cfg(test)]
    pub(crate) fn poll(&mut self, events: &mut Vec<Event<R>>) -> Result<(), Closed> {
        let cold = self.take()?;
        self.attach(self.engine.reader.read(&cold));
        self.hand_over(events);
        Ok(())
    }

    /// Takes the events that are due, and returns the spans of the bodies that are not in memory.
    fn take(&mut self) -> Result<Vec<Span>, Closed> {
        self.engine.lock().take_events(self.id, &mut self.taken)?;
        Ok(self.cold_spans())
    }

    fn cold_spans(&self) -> Vec<Span> {
        let mut cold = Vec::new();
        for event in &self.taken {
            match event {
                Event::Delivery(delivery) if delivery.stored.is_empty() => cold.push(delivery.span()),
                Event::Topic(_, event) => cold.extend(event.cold_spans()),
                _ => {}
            }
        }
        cold
    }

    fn taken_deliveries(&self) -> impl Iterator<Item = &Delivery> {
        self.taken.iter().filter_map(|event| if let Event::Delivery(delivery) = event { Some(delivery) } else { None })
    }

    fn attach(&mut self, bodies: Vec<Result<Bytes, ReadError>>) {
        let mut bodies = bodies.into_iter();
        self.taken.retain_mut(|event| {
            let delivery = match event {
                Event::Delivery(delivery) => delivery,
                Event::Topic(_, event) => return event.attach(&mut bodies),
                _ => return true,
            };
            if delivery.stored.is_empty() {
                match bodies.next().expect("one body was read for each that was missing") {
                    Ok(body) => delivery.stored = body,
                    Err(error) => self.engine.lock().withdraw_unreadable(delivery, &error),
                }
            }
            !delivery.stored.is_empty()
        });
    }

    fn hand_over(&mut self, events: &mut Vec<Event<R>>) {
        events.extend(self.taken.drain(..).map(|event| event.map_reply(|key| self.replies.remove(key))));
    }
}

/// Reads until a file descriptor is free. It holds no thread while it waits, since every session may be waiting.
async fn read_patiently(reader: Reader, spans: Vec<Span>) -> Vec<Result<Bytes, ReadError>> {
    warn_of_waiting();
    loop {
        tokio::time::sleep(REREAD_PAUSE).await;
        let (reader, wanted) = (reader.clone(), spans.clone());
        match tokio::task::spawn_blocking(move || reader.read(&wanted)).await {
            Ok(bodies) if must_read_again(&bodies) => {}
            Ok(bodies) => return bodies,
            Err(error) => return vec![Err(std::io::Error::other(error).into()); spans.len()],
        }
    }
}

impl<R> Drop for Session<R> {
    fn drop(&mut self) {
        let mut core = self.engine.lock();
        self.taken_deliveries().for_each(|delivery| core.take_back(delivery));
        core.drop_session(self.id);
    }
}
