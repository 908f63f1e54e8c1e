//! The things that the log defines by id, and their stored form.

use std::sync::Arc;

use junctionmq_message::Table;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_selector::{Dialect, Selector};

use super::page::Entry;
use super::stored::Stored;
use super::{ObjectId, Position};
use crate::{ExchangeSpec, Outcome, QueueSpec, Subscription, TopicSpec};

/// An object refers only to objects with lower ids.
#[derive(Debug, Clone, PartialEq)]
pub enum Object {
    /// Its id is also that of the hidden queue that holds its scheduled and staged messages.
    Namespace {
        name: String,
    },
    Exchange {
        namespace: ObjectId,
        name: Arc<str>,
        spec: ExchangeSpec,
    },
    Queue {
        namespace: ObjectId,
        name: Arc<str>,
        spec: QueueSpec,
        subscription: Option<Arc<Subscription>>,
    },
    Binding(Binding),
    Prepared(Prepared),
    /// Nothing is delivered from this queue, or to this group.
    Pause {
        target: ObjectId,
    },
    Topic {
        namespace: ObjectId,
        name: Arc<str>,
        spec: TopicSpec,
    },
    Group {
        namespace: ObjectId,
        name: Arc<str>,
        settings: Table,
    },
    Cursor {
        topic: ObjectId,
        group: ObjectId,
    },
    Stored(Stored),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Binding {
    pub source: ObjectId,
    /// A queue or an exchange.
    pub destination: ObjectId,
    pub key: String,
    pub arguments: Table,
}

/// The part of a prepared XA branch that outlives a restart.
#[derive(Debug, Clone, PartialEq)]
pub struct Prepared {
    pub namespace: ObjectId,
    pub xid: Vec<u8>,
    /// It is any transaction that has committed, and only the dead letters of its settlements remain to be made.
    pub decided: bool,
    pub arrivals: Vec<Arrival>,
    /// The offsets that keep its messages alive, in the namespace's staging lane.
    pub staged: Vec<u64>,
    pub settlements: Vec<(Position, Outcome)>,
}

/// A stored message on its way into one queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrival {
    pub queue: ObjectId,
    pub priority: Option<u8>,
    /// Its lane, in a topic or among the held messages.
    pub partition: Option<u16>,
    /// As the message alone would have it; the queue's rules then adjust its time and persistence.
    pub entry: Entry,
}

const DIALECTS: [Dialect; 3] = [Dialect::Jms, Dialect::Stomp, Dialect::RocketMq];

fn put_flags<const N: usize>(out: &mut Vec<u8>, flags: [bool; N]) {
    out.push(flags.iter().rev().fold(0, |bits, flag| bits << 1 | u8::from(*flag)));
}

fn flags<const N: usize>(input: &mut Reader<'_>) -> Result<[bool; N], Malformed> {
    let bits = input.byte()?;
    Ok(std::array::from_fn(|index| bits >> index & 1 != 0))
}

fn string(input: &mut Reader<'_>) -> Result<String, Malformed> {
    input.text().map(str::to_owned)
}

impl Object {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Namespace { name } => {
                out.push(1);
                out.put_blob(name);
            }
            Self::Exchange { namespace, name, spec } => {
                out.push(2);
                out.put_uint(*namespace);
                out.put_blob(&**name);
                put_flags(out, [spec.durable, spec.auto_delete, spec.internal, spec.temporary, spec.implicit]);
                out.put_blob(&spec.kind);
                spec.arguments.encode(out);
            }
            Self::Queue { namespace, name, spec, subscription } => {
                out.push(3);
                out.put_uint(*namespace);
                out.put_blob(&**name);
                let QueueSpec { durable, exclusive, auto_delete, temporary, jms_defaults, implicit, .. } = *spec;
                put_flags(out, [durable, exclusive, auto_delete, temporary, jms_defaults, implicit]);
                spec.arguments.encode(out);
                out.put_option(subscription.as_deref(), put_subscription);
            }
            Self::Binding(binding) => {
                out.push(4);
                out.put_uint(binding.source);
                out.put_uint(binding.destination);
                out.put_blob(&binding.key);
                binding.arguments.encode(out);
            }
            Self::Prepared(prepared) => {
                out.push(5);
                prepared.encode(out);
            }
            Self::Pause { target } => {
                out.push(10);
                out.put_uint(*target);
            }
            Self::Topic { namespace, name, spec } => {
                out.push(6);
                out.put_uint(*namespace);
                out.put_blob(&**name);
                spec.encode(out);
            }
            Self::Group { namespace, name, settings } => {
                out.push(7);
                out.put_uint(*namespace);
                out.put_blob(&**name);
                settings.encode(out);
            }
            Self::Cursor { topic, group } => {
                out.push(8);
                out.put_uint(*topic);
                out.put_uint(*group);
            }
            Self::Stored(stored) => {
                out.push(9);
                stored.encode(out);
            }
        }
    }

    pub fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match input.byte()? {
            1 => Self::Namespace { name: string(input)? },
            2 => {
                let (namespace, name) = (input.uint()?, input.text()?.into());
                let [durable, auto_delete, internal, temporary, implicit] = flags(input)?;
                let (kind, arguments) = (string(input)?, Table::decode(input)?);
                let spec = ExchangeSpec { kind, durable, auto_delete, internal, temporary, arguments, implicit };
                Self::Exchange { namespace, name, spec }
            }
            3 => {
                let (namespace, name) = (input.uint()?, input.text()?.into());
                let [durable, exclusive, auto_delete, temporary, jms_defaults, implicit] = flags(input)?;
                let arguments = Table::decode(input)?;
                let spec = QueueSpec { durable, exclusive, auto_delete, temporary, arguments, jms_defaults, implicit };
                Self::Queue { namespace, name, spec, subscription: input.option(subscription)?.map(Arc::new) }
            }
            4 => Self::Binding(Binding {
                source: input.uint()?,
                destination: input.uint()?,
                key: string(input)?,
                arguments: Table::decode(input)?,
            }),
            5 => Self::Prepared(Prepared::decode(input)?),
            10 => Self::Pause { target: input.uint()? },
            6 => Self::Topic { namespace: input.uint()?, name: input.text()?.into(), spec: TopicSpec::decode(input)? },
            7 => Self::Group { namespace: input.uint()?, name: input.text()?.into(), settings: Table::decode(input)? },
            8 => Self::Cursor { topic: input.uint()?, group: input.uint()? },
            9 => Self::Stored(Stored::decode(input)?),
            _ => return Err(Malformed("unknown kind of object")),
        })
    }
}

fn put_subscription(out: &mut Vec<u8>, subscription: &Subscription) {
    out.put_list(&subscription.topics, |out, topic| out.put_blob(topic));
    out.put_option(subscription.selector.as_ref(), |out, selector| {
        out.put_count(DIALECTS.iter().position(|dialect| *dialect == selector.dialect()).expect("all are listed"));
        out.put_blob(selector.text());
    });
    out.put_option(subscription.except_origin.as_ref(), Put::put_blob);
    out.put_option(subscription.reader.as_deref(), Put::put_blob);
}

fn subscription(input: &mut Reader<'_>) -> Result<Subscription, Malformed> {
    let selector = |input: &mut Reader<'_>| {
        let dialect = *DIALECTS.get(input.uint::<usize>()?).ok_or(Malformed("unknown selector dialect"))?;
        Selector::parse(input.text()?, dialect).map_err(|_| Malformed("a selector does not parse"))
    };
    Ok(Subscription {
        topics: input.list(string)?,
        selector: input.option(selector)?,
        except_origin: input.option(string)?,
        reader: input.option(Reader::text)?.map(Arc::from),
    })
}

impl Prepared {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_uint(self.namespace);
        out.put_blob(&self.xid);
        out.push(self.decided.into());
        out.put_list(&self.arrivals, |out, arrival| {
            out.put_uint(arrival.queue);
            out.put_option(arrival.priority, Vec::push);
            out.put_option(arrival.partition, Put::put_uint);
            arrival.entry.encode(&Entry::ORIGIN, out);
        });
        out.put_list(&self.staged, |out, offset| out.put_uint(*offset));
        out.put_list(&self.settlements, |out, (position, outcome)| {
            position.encode(out);
            let (kind, cause) = match outcome {
                Outcome::Accept => (0, None),
                Outcome::Requeue => (1, None),
                Outcome::Release => (2, None),
                Outcome::Reject(cause) => (3, cause.as_deref()),
                Outcome::Untranslatable(cause) => (4, Some(&**cause)),
                Outcome::Expired => (5, None),
            };
            out.push(kind);
            out.put_option(cause, Put::put_blob);
        });
    }

    fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let arrival = |input: &mut Reader<'_>| {
            let (queue, priority, partition) =
                (input.uint()?, input.option(Reader::byte)?, input.option(Reader::uint)?);
            Ok(Arrival { queue, priority, partition, entry: Entry::decode(&Entry::ORIGIN, input)? })
        };
        let outcome = |input: &mut Reader<'_>| match (input.byte()?, input.option(Reader::text)?) {
            (0, _) => Ok(Outcome::Accept),
            (1, _) => Ok(Outcome::Requeue),
            (2, _) => Ok(Outcome::Release),
            (3, cause) => Ok(Outcome::Reject(cause.map(Arc::from))),
            (4, Some(cause)) => Ok(Outcome::Untranslatable(cause.into())),
            (5, _) => Ok(Outcome::Expired),
            _ => Err(Malformed("unknown outcome")),
        };
        Ok(Self {
            namespace: input.uint()?,
            xid: input.blob()?.to_vec(),
            decided: input.flag()?,
            arrivals: input.list(arrival)?,
            staged: input.list(Reader::uint)?,
            settlements: input.list(|input| Ok((Position::decode(input)?, outcome(input)?)))?,
        })
    }
}
