//! The stored form of a message: an envelope that the core reads, then the sender's own properties and body.

use crate::codec::{Malformed, Put, Reader};

/// Milliseconds since 1970.
pub type Timestamp = u64;

/// Names the encoding of a message's properties and body. These numbers are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FormatId(pub u8);

impl FormatId {
    /// AMQP 0-9-1.
    pub const AMQP: Self = Self(1);
    /// OpenWire.
    pub const OPENWIRE: Self = Self(2);
    /// STOMP.
    pub const STOMP: Self = Self(3);
    /// RocketMQ, over remoting or gRPC.
    pub const ROCKETMQ: Self = Self(4);
}

/// A message, borrowed from a socket buffer or from the log.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message<'a> {
    /// What the core needs to know.
    pub envelope: Envelope<'a>,
    /// Headers and properties, in the sender's format.
    pub properties: &'a [u8],
    /// The body, in the sender's format.
    pub body: &'a [u8],
}

/// What the core knows of a message. Where it and the sender's properties differ, the envelope is right: a dead
/// letter has a new exchange and no expiry, but the same property bytes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Envelope<'a> {
    /// The encoding of the properties and body.
    pub format: FormatId,
    /// Whether the sender asked for the message to survive a restart.
    pub persistent: bool,
    /// The sender's priority; higher is more urgent.
    pub priority: Option<u8>,
    /// When the broker routed the message. The core sets it.
    pub arrived: Timestamp,
    /// The exchange or topic that it was sent to; empty if it was sent straight to a queue. The core sets it.
    pub exchange: &'a str,
    /// The queue that a held message is for, if it has no exchange. The core sets it.
    pub queue: Option<&'a str>,
    /// The routing key, which other protocols call the tag.
    pub routing_key: &'a str,
    /// Further routing keys that receivers may see.
    pub cc: Vec<&'a str>,
    /// Further routing keys that receivers may not see.
    pub bcc: Vec<&'a str>,
    /// When the sender wants it discarded.
    pub expiry: Expiry,
    /// Messages of one group go to one consumer, in order.
    pub group: Option<&'a str>,
    /// The group has no owner after this message.
    pub ends_group: bool,
    /// The partition that the sender wants it in, if it enters a topic.
    pub partition: Option<u16>,
    /// Identifies a resend.
    pub producer: Option<Producer<'a>>,
    /// The sending client, for subscriptions that leave out their own messages.
    pub origin: Option<&'a str>,
    /// Holds the message back. A delivered message keeps the schedule that held it; a dead letter has none.
    pub schedule: Option<Schedule<'a>>,
    /// 0, or from 1 which copy of a repeating schedule this is. Each copy needs an id of its own. The core sets it.
    pub repetition: u64,
    /// The number of the held message that this was released from, which names its schedule. The core sets it.
    pub job: Option<u64>,
    /// Where it was dead-lettered, latest first: one entry for each queue and reason. The core sets it.
    pub deaths: Vec<Death<'a>>,
}

/// When a message is discarded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Expiry {
    /// It waits for ever.
    #[default]
    Never,
    /// So many milliseconds after it is routed.
    AfterMs(u64),
    /// At that time.
    At(Timestamp),
}

/// A sender that numbers its messages in rising order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Producer<'a> {
    /// Unique among all senders.
    pub id: &'a str,
    /// This message's number.
    pub sequence: u64,
}

/// When a held message is routed: `delay_ms` after it is sent, or after each time that `cron` matches, and then
/// `repeat` more times, `period_ms` apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schedule<'a> {
    /// The wait before the first copy.
    pub delay_ms: u64,
    /// The wait between copies.
    pub period_ms: u64,
    /// How many copies follow the first; `u32::MAX` has no end.
    pub repeat: u32,
    /// A five-field pattern, in the broker's time zone.
    pub cron: Option<&'a str>,
}

/// Why a message left a queue as a dead letter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeathReason {
    /// A consumer refused it, or it could not be translated for one.
    Rejected,
    /// Its time ran out.
    Expired,
    /// The queue was full.
    Overflow,
    /// It was returned too often.
    DeliveryLimit,
}

/// What gave a dead letter up, and so where a redrive takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeathSite<'a> {
    /// A queue.
    Queue,
    /// A group that pops from a topic.
    Pops,
    /// A group that pulls from a topic, and reads its retries in the one that is named here.
    Retries(&'a str),
    /// The checks of a half message, which its sender did not answer.
    Checks,
    /// A group whose protocol cannot express it.
    Translation,
}

/// The times that one queue dead-lettered a message for one reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Death<'a> {
    /// The queue that it left, or the group or checker that gave it up.
    pub queue: &'a str,
    /// Which of those that is.
    pub site: DeathSite<'a>,
    /// Why.
    pub reason: DeathReason,
    /// How often.
    pub count: u64,
    /// Whether this was the message's first death.
    pub first: bool,
    /// When it first happened.
    pub time: Timestamp,
    /// The exchange that had routed it there.
    pub exchange: &'a str,
    /// Its routing key and CC keys then.
    pub routing_keys: Vec<&'a str>,
    /// Its expiry then.
    pub expiry: Expiry,
    /// What the consumer or translator last said was wrong.
    pub cause: Option<&'a str>,
}

const PERSISTENT: u16 = 1;
const PRIORITY: u16 = 1 << 1;
const EXPIRY: u16 = 1 << 2;
const PRODUCER: u16 = 1 << 3;
const ORIGIN: u16 = 1 << 4;
const GROUP: u16 = 1 << 5;
const ENDS_GROUP: u16 = 1 << 6;
const MORE_KEYS: u16 = 1 << 7;
const SCHEDULE: u16 = 1 << 8;
const REPETITION: u16 = 1 << 9;
const DEATHS: u16 = 1 << 10;
const QUEUE: u16 = 1 << 11;
const JOB: u16 = 1 << 12;
const PARTITION: u16 = 1 << 13;

impl<'a> Message<'a> {
    /// Appends everything but the body, which follows it to the end of the stored bytes.
    pub fn encode_head(&self, out: &mut Vec<u8>) {
        self.envelope.encode(out);
        out.put_blob(self.properties);
    }

    /// Reads a head and the body after it.
    pub fn decode(stored: &'a [u8]) -> Result<Self, Malformed> {
        let mut input = Reader(stored);
        Ok(Self { envelope: Envelope::decode(&mut input)?, properties: input.blob()?, body: input.0 })
    }
}

impl<'a> Envelope<'a> {
    /// When the sender wants the message discarded.
    pub fn expires_at(&self) -> Option<Timestamp> {
        match self.expiry {
            Expiry::Never => None,
            Expiry::AfterMs(ms) => Some(self.arrived.saturating_add(ms)),
            Expiry::At(time) => Some(time),
        }
    }

    /// How long the message had to live when it was routed.
    pub fn ttl_ms(&self) -> Option<u64> {
        self.expires_at().map(|time| time.saturating_sub(self.arrived))
    }

    /// The routing key, then the CC and BCC keys.
    pub fn routing_keys(&self) -> impl Iterator<Item = &'a str> {
        [self.routing_key].into_iter().chain(self.cc.iter().chain(&self.bcc).copied())
    }

    fn flags(&self) -> u16 {
        [
            (PERSISTENT, self.persistent),
            (PRIORITY, self.priority.is_some()),
            (EXPIRY, self.expiry != Expiry::Never),
            (PRODUCER, self.producer.is_some()),
            (ORIGIN, self.origin.is_some()),
            (GROUP, self.group.is_some()),
            (ENDS_GROUP, self.ends_group),
            (MORE_KEYS, !self.cc.is_empty() || !self.bcc.is_empty()),
            (SCHEDULE, self.schedule.is_some()),
            (REPETITION, self.repetition != 0),
            (DEATHS, !self.deaths.is_empty()),
            (QUEUE, self.queue.is_some()),
            (JOB, self.job.is_some()),
            (PARTITION, self.partition.is_some()),
        ]
        .into_iter()
        .fold(0, |flags, (flag, set)| if set { flags | flag } else { flags })
    }

    fn encode(&self, out: &mut Vec<u8>) {
        let flags = self.flags();
        out.put_uint(flags);
        out.push(self.format.0);
        out.put_uint(self.arrived);
        out.put_blob(self.exchange);
        out.put_blob(self.routing_key);
        out.extend(self.priority);
        if flags & EXPIRY != 0 {
            self.expiry.encode(out);
        }
        if let Some(producer) = self.producer {
            out.put_blob(producer.id);
            out.put_uint(producer.sequence);
        }
        [self.origin, self.group, self.queue].into_iter().flatten().for_each(|text| out.put_blob(text));
        if flags & MORE_KEYS != 0 {
            out.put_list(&self.cc, |out, key| out.put_blob(key));
            out.put_list(&self.bcc, |out, key| out.put_blob(key));
        }
        if let Some(schedule) = &self.schedule {
            schedule.encode(out);
        }
        if flags & REPETITION != 0 {
            out.put_uint(self.repetition);
        }
        if let Some(job) = self.job {
            out.put_uint(job);
        }
        if flags & DEATHS != 0 {
            out.put_list(&self.deaths, |out, death| death.encode(out));
        }
        if let Some(partition) = self.partition {
            out.put_uint(partition);
        }
    }

    fn decode(input: &mut Reader<'a>) -> Result<Self, Malformed> {
        let flags: u16 = input.uint()?;
        let has = |flag| flags & flag != 0;
        // The fields are read in the order that they are named here.
        Ok(Self {
            persistent: has(PERSISTENT),
            ends_group: has(ENDS_GROUP),
            format: FormatId(input.byte()?),
            arrived: input.uint()?,
            exchange: input.text()?,
            routing_key: input.text()?,
            priority: has(PRIORITY).then(|| input.byte()).transpose()?,
            expiry: if has(EXPIRY) { Expiry::decode(input)? } else { Expiry::Never },
            producer: if has(PRODUCER) { Some(Producer { id: input.text()?, sequence: input.uint()? }) } else { None },
            origin: has(ORIGIN).then(|| input.text()).transpose()?,
            group: has(GROUP).then(|| input.text()).transpose()?,
            queue: has(QUEUE).then(|| input.text()).transpose()?,
            cc: if has(MORE_KEYS) { input.list(Reader::text)? } else { Vec::new() },
            bcc: if has(MORE_KEYS) { input.list(Reader::text)? } else { Vec::new() },
            schedule: has(SCHEDULE).then(|| Schedule::decode(input)).transpose()?,
            repetition: if has(REPETITION) { input.uint()? } else { 0 },
            job: has(JOB).then(|| input.uint()).transpose()?,
            deaths: if has(DEATHS) { input.list(Death::decode)? } else { Vec::new() },
            partition: has(PARTITION).then(|| input.uint()).transpose()?,
        })
    }
}

impl Expiry {
    fn encode(self, out: &mut Vec<u8>) {
        let (kind, value) = match self {
            Self::Never => (0, 0),
            Self::AfterMs(ms) => (1, ms),
            Self::At(time) => (2, time),
        };
        out.push(kind);
        out.put_uint(value);
    }

    fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        match (input.byte()?, input.uint()?) {
            (0, _) => Ok(Self::Never),
            (1, ms) => Ok(Self::AfterMs(ms)),
            (2, time) => Ok(Self::At(time)),
            _ => Err(Malformed("unknown kind of expiry")),
        }
    }
}

impl<'a> Schedule<'a> {
    /// One copy, after `delay_ms`.
    pub fn after_ms(delay_ms: u64) -> Self {
        Self { delay_ms, ..Self::default() }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_uint(self.delay_ms);
        out.put_uint(self.period_ms);
        out.put_uint(self.repeat);
        out.put_option(self.cron, Put::put_blob);
    }

    fn decode(input: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            delay_ms: input.uint()?,
            period_ms: input.uint()?,
            repeat: input.uint()?,
            cron: input.option(Reader::text)?,
        })
    }
}

impl DeathReason {
    const STORED_ORDER: [Self; 4] = [Self::Rejected, Self::Expired, Self::Overflow, Self::DeliveryLimit];

    /// RabbitMQ's word for the reason.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Overflow => "maxlen",
            Self::DeliveryLimit => "delivery_limit",
        }
    }
}

impl<'a> DeathSite<'a> {
    fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Queue => out.push(0),
            Self::Pops => out.push(1),
            Self::Retries(topic) => {
                out.push(2);
                out.put_blob(topic);
            }
            Self::Checks => out.push(3),
            Self::Translation => out.push(4),
        }
    }

    fn decode(input: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match input.byte()? {
            0 => Self::Queue,
            1 => Self::Pops,
            2 => Self::Retries(input.text()?),
            3 => Self::Checks,
            4 => Self::Translation,
            _ => return Err(Malformed("unknown site of a death")),
        })
    }
}

impl<'a> Death<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_blob(self.queue);
        self.site.encode(out);
        out.push(self.reason as u8);
        out.put_uint(self.count);
        out.push(self.first.into());
        out.put_uint(self.time);
        out.put_blob(self.exchange);
        out.put_list(&self.routing_keys, |out, key| out.put_blob(key));
        self.expiry.encode(out);
        out.put_option(self.cause, Put::put_blob);
    }

    fn decode(input: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            queue: input.text()?,
            site: DeathSite::decode(input)?,
            reason: *DeathReason::STORED_ORDER.get(input.uint::<usize>()?).ok_or(Malformed("unknown death reason"))?,
            count: input.uint()?,
            first: input.flag()?,
            time: input.uint()?,
            exchange: input.text()?,
            routing_keys: input.list(Reader::text)?,
            expiry: Expiry::decode(input)?,
            cause: input.option(Reader::text)?,
        })
    }
}
