//! Topics, groups and cursors.
//!
//! A topic is a stream with a lane for each partition. An entry there carries the hash of its routing key in place of
//! its group's. A cursor is one group's progress in one topic, and is a queue too: the end of its lane is the next
//! offset that the group reads, and its entries are the group's leases. Each has the offset of its message in the
//! topic, the end of the lease as its time, and the count of its earlier deliveries as its returns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_message::Table;
use junctionmq_message::codec::{Malformed, Put, Reader};

use super::keys::UnsavedKeys;
use super::queue::Queue;
use super::{Model, ObjectId};
use crate::{QueueKind, TopicSpec};

/// In a cursor, the lane of dead letters that were redriven to its group. One that no pop has taken has the time 0.
pub const REDRIVE_LANE: u16 = TopicSpec::MAX_PARTITIONS;

/// What a queue of the model is for.
#[derive(Default)]
pub enum Role {
    /// Clients know it as a queue, or it has a namespace's held messages.
    #[default]
    Queue,
    Topic(Box<Topic>),
    Cursor {
        topic: ObjectId,
        group: ObjectId,
    },
}

pub struct Topic {
    pub spec: TopicSpec,
    /// By group.
    pub cursors: BTreeMap<ObjectId, ObjectId>,
    pub keys: UnsavedKeys,
}

pub struct Group {
    pub namespace: ObjectId,
    pub name: Arc<str>,
    pub settings: Table,
    /// By topic.
    pub cursors: BTreeMap<ObjectId, ObjectId>,
}

/// A duration in milliseconds, short enough to add to any time.
pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(1 << 60) as u64
}

impl Queue {
    pub fn topic(&self) -> Option<&Topic> {
        if let Role::Topic(topic) = &self.role { Some(topic) } else { None }
    }

    pub fn topic_mut(&mut self) -> Option<&mut Topic> {
        if let Role::Topic(topic) = &mut self.role { Some(topic) } else { None }
    }

    fn stream(id: ObjectId, namespace: ObjectId, name: Arc<str>, role: Role) -> Box<Self> {
        let mut queue = Box::new(Self { role, ..Self::new(id, namespace, name) });
        queue.rules.kind = QueueKind::Stream;
        queue
    }
}

impl Model {
    pub fn topic(&self, id: ObjectId) -> Option<&Topic> {
        self.queues.get(&id)?.topic()
    }

    pub(super) fn define_topic(
        &mut self,
        id: ObjectId,
        namespace: ObjectId,
        name: Arc<str>,
        spec: TopicSpec,
    ) -> Option<()> {
        self.namespaces.get_mut(&namespace)?.topics.insert(name.clone(), id);
        match self.queues.get_mut(&id).and_then(|queue| queue.topic_mut()) {
            Some(topic) => topic.spec = spec,
            None => {
                let topic = Topic { spec, cursors: BTreeMap::new(), keys: UnsavedKeys::default() };
                self.queues.insert(id, Queue::stream(id, namespace, name, Role::Topic(Box::new(topic))));
            }
        }
        Some(())
    }

    pub(super) fn define_group(
        &mut self,
        id: ObjectId,
        namespace: ObjectId,
        name: Arc<str>,
        settings: Table,
    ) -> Option<()> {
        self.namespaces.get_mut(&namespace)?.groups.insert(name.clone(), id);
        let cursors = self.groups.remove(&id).map(|group| group.cursors).unwrap_or_default();
        self.groups.insert(id, Group { namespace, name, settings, cursors });
        Some(())
    }

    pub(super) fn define_cursor(&mut self, id: ObjectId, topic: ObjectId, group: ObjectId) -> Option<()> {
        let reader = self.groups.get_mut(&group)?;
        self.queues.get_mut(&topic)?.topic_mut()?.cursors.insert(group, id);
        reader.cursors.insert(topic, id);
        self.queues.insert(id, Queue::stream(id, reader.namespace, reader.name.clone(), Role::Cursor { topic, group }));
        Some(())
    }

    /// Takes a topic, group or cursor out of the lists that name it.
    pub(super) fn unlist(&mut self, id: ObjectId) {
        if let Some(group) = self.groups.remove(&id) {
            self.namespaces.entry(group.namespace).and_modify(|names| _ = names.groups.remove(&group.name));
        }
        let Some(queue) = self.queues.get(&id) else { return };
        match queue.role {
            Role::Queue => {}
            Role::Topic(_) => {
                self.namespaces.entry(queue.namespace).and_modify(|names| _ = names.topics.remove(&queue.name));
            }
            Role::Cursor { topic, group } => {
                self.groups.entry(group).and_modify(|group| _ = group.cursors.remove(&topic));
                if let Some(topic) = self.queues.get_mut(&topic).and_then(|queue| queue.topic_mut()) {
                    topic.cursors.remove(&group);
                }
            }
        }
    }

    /// The cursors of a topic or group.
    pub fn cursors(&self, id: ObjectId) -> Vec<ObjectId> {
        let cursors = self.topic(id).map(|topic| &topic.cursors).or_else(|| Some(&self.groups.get(&id)?.cursors));
        cursors.into_iter().flat_map(BTreeMap::values).copied().collect()
    }
}

impl TopicSpec {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_uint(self.read_partitions);
        out.put_uint(self.write_partitions);
        out.extend([self.readable, self.writable].map(u8::from));
        out.put_option(self.max_age.map(millis), Put::put_uint);
        out.put_option(self.max_bytes, Put::put_uint);
        self.attributes.encode(out);
    }

    pub(super) fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            read_partitions: input.uint()?,
            write_partitions: input.uint()?,
            readable: input.flag()?,
            writable: input.flag()?,
            max_age: input.option(Reader::uint)?.map(Duration::from_millis),
            max_bytes: input.option(Reader::uint)?,
            attributes: Table::decode(input)?,
        })
    }
}
