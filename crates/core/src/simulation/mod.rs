//! Runs the real core, log and checkpoints on a faulty disk and a made-up clock, one step at a time.
//!
//! Under test the core's caches and slices are tiny, so a few dozen messages already take the cold and sliced paths.

mod dispatch;
mod faults;
mod groups;
mod history;
mod policies;
mod storage;
mod timing;
mod topics;
mod transactions;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use junctionmq_log::{FaultyDisk, LogOptions};
use junctionmq_message::codec::Reader;
use junctionmq_message::{Body, Envelope, Format, FormatId, Formats, Message, Table, TranslateError, View};

use crate::engine::{Engine, Flushed};
use crate::{
    ChannelId, ConsumerId, ConsumerSpec, Delivery, Event, Options, Outcome, Pacing, Published, QueueSpec, Session,
    StoreError, Target,
};

/// A format whose properties are one encoded table.
struct TableFormat;

impl Format for TableFormat {
    fn id(&self) -> FormatId {
        FormatId::default()
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        Ok(View { properties: Table::decode(&mut Reader(message.properties)).unwrap_or_default(), ..View::default() })
    }

    fn body<'a>(&self, message: &Message<'a>, _: usize) -> Result<Body<'a>, TranslateError> {
        Ok(Body::Bytes(message.body.into()))
    }
}

pub fn small_options() -> Options {
    Options {
        formats: Formats(vec![&TableFormat]),
        min_free_disk_bytes: 0,
        checkpoint_bytes: 24 << 10,
        log: LogOptions { segment_size_bytes: 16 << 10, spare_segments: 1, entry_size_bytes: 2 << 10 },
        ..Options::default()
    }
}

/// A broker whose tasks are run by hand.
pub struct Rig {
    pub disk: FaultyDisk,
    pub engine: Arc<Engine>,
    clock: Arc<AtomicU64>,
}

impl Rig {
    pub fn new() -> Self {
        Self::open(FaultyDisk::new(1), 1_700_000_000_000).unwrap()
    }

    pub fn open(disk: FaultyDisk, now: u64) -> Result<Self, StoreError> {
        Self::open_with(disk, now, small_options())
    }

    pub fn open_with(disk: FaultyDisk, now: u64, options: Options) -> Result<Self, StoreError> {
        let clock = Arc::new(AtomicU64::new(now));
        let time = clock.clone();
        let engine = Engine::open(Arc::new(disk.clone()), options, Box::new(move || time.load(Ordering::Relaxed)))?;
        Ok(Self { disk, engine: Arc::new(engine), clock })
    }

    pub fn now(&self) -> u64 {
        self.clock.load(Ordering::Relaxed)
    }

    pub fn advance(&self, ms: u64) {
        self.clock.fetch_add(ms, Ordering::Relaxed);
    }

    /// Runs the timer, the reader and the writer until none has anything to do.
    pub fn run(&self) {
        loop {
            let busy = self.engine.lock().work() <= self.now();
            if !(self.engine.read() | (self.engine.flush() == Flushed::Batch) | busy) {
                return;
            }
        }
    }

    /// Lets time pass, and runs what it brings.
    pub fn wait(&self, ms: u64) {
        self.advance(ms);
        self.run();
    }

    /// Stays idle until a checkpoint is written and reclaiming has caught up.
    pub fn checkpoint(&self) {
        for _ in 0..2 {
            self.run();
            while self.engine.keep() {}
            self.advance(2000);
        }
    }

    /// Cuts the power and starts again. Clients of the old broker must be dropped first.
    pub fn crash(self) -> Self {
        self.disk.cut_power();
        let (disk, now) = (self.disk.clone(), self.now());
        drop(self);
        disk.restart();
        Self::open(disk, now).unwrap()
    }

    /// Stops cleanly, and returns the disk.
    pub fn stop(self) -> FaultyDisk {
        self.engine.close().unwrap();
        self.disk
    }

    pub fn restart(self) -> Self {
        let now = self.now();
        Self::open(self.stop(), now).unwrap()
    }

    pub fn connect(&self) -> Peer {
        self.connect_paced(Pacing::Prefetch)
    }

    pub fn connect_paced(&self, pacing: Pacing) -> Peer {
        let mut session = Session::open(self.engine.clone(), "/").unwrap();
        let channel = session.lock().open_channel(pacing).unwrap();
        Peer { session, channel }
    }

    /// The peer's events, once everything that can happen has.
    pub fn events(&self, peer: &mut Peer) -> Vec<Event<u64>> {
        let mut events = Vec::new();
        loop {
            let before = events.len();
            self.run();
            peer.session.poll(&mut events).unwrap();
            self.run();
            peer.session.poll(&mut events).unwrap();
            if events.len() == before {
                return events;
            }
        }
    }

    pub fn deliveries(&self, peer: &mut Peer) -> Vec<Delivery> {
        let delivery = |event| if let Event::Delivery(delivery) = event { Some(delivery) } else { None };
        self.events(peer).into_iter().filter_map(delivery).collect()
    }

    /// The bodies of the peer's deliveries.
    pub fn received(&self, peer: &mut Peer) -> Vec<String> {
        self.deliveries(peer).iter().map(text).collect()
    }

    /// Everything that is in a queue.
    pub fn browse(&self, queue: &str) -> Vec<Delivery> {
        self.run();
        let mut browser = self.connect();
        browser.consume(queue, ConsumerSpec { browse: true, auto_ack: true, ..ConsumerSpec::default() });
        self.deliveries(&mut browser)
    }

    pub fn contents(&self, queue: &str) -> Vec<String> {
        self.browse(queue).iter().map(text).collect()
    }
}

/// A client with one channel. Its replies are numbers.
pub struct Peer {
    pub session: Session<u64>,
    pub channel: ChannelId,
}

impl Peer {
    /// Declares a durable queue.
    pub fn declare(&mut self, name: &str, arguments: impl Into<Table>) {
        let spec = QueueSpec { durable: true, arguments: arguments.into(), ..QueueSpec::default() };
        self.session.lock().declare_queue(name, spec).unwrap();
    }

    pub fn publish(&mut self, target: Target<'_>, message: Message<'_>) -> Published {
        self.session.lock().publish(self.channel, &[target], message, None).unwrap()
    }

    /// Publishes a persistent message for each body.
    pub fn send(&mut self, queue: &str, bodies: impl IntoIterator<Item = impl ToString>) {
        for body in bodies {
            self.publish(Target::Queue(queue), persistent(&body.to_string()));
        }
    }

    pub fn consume(&mut self, queue: &str, spec: ConsumerSpec) -> ConsumerId {
        self.session.lock().consume(self.channel, queue, spec).unwrap()
    }

    pub fn settle(&mut self, delivery: &Delivery, outcome: Outcome) {
        assert_eq!(self.session.lock().settle(self.channel, delivery.tag..=delivery.tag, outcome, None), Ok(1));
    }
}

pub fn persistent(body: &str) -> Message<'_> {
    Message { envelope: Envelope { persistent: true, ..Envelope::default() }, properties: &[], body: body.as_bytes() }
}

/// A persistent message whose envelope is changed by `edit`.
pub fn edited<'a>(body: &'a str, edit: impl FnOnce(&mut Envelope<'a>)) -> Message<'a> {
    let mut message = persistent(body);
    edit(&mut message.envelope);
    message
}

pub fn text(delivery: &Delivery) -> String {
    String::from_utf8(delivery.message().body.to_vec()).unwrap()
}

pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Arguments that send a queue's dead letters to the queue `dead`.
pub fn dead_letters_to(dead: &str) -> Table {
    [("x-dead-letter-exchange", ""), ("x-dead-letter-routing-key", dead)].into()
}
