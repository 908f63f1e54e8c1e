//! A topic's message as its reader sees it, with what the core has done to it since it was sent.

use junctionmq_core::{Options, TopicMessage, UNDECIDED_TOPIC};
use junctionmq_message::TranslateError;

use super::Content;
use crate::rules::names;
use crate::wire::properties::{self, CHECK_TIMES, CLUSTER, REAL_TOPIC, REGION, RETRY_TOPIC, TRANSACTIONAL};
use crate::wire::{MAX_FRAME_BYTES, MAX_HEADER_BYTES, sys_flag};

/// The largest body from another protocol. With its properties and a header, it fits one frame.
const MAX_FOREIGN_BODY_BYTES: usize = MAX_FRAME_BYTES - MAX_HEADER_BYTES;

impl<'a> Content<'a> {
    /// A message that was pulled, popped or looked up.
    pub fn delivered(found: &'a TopicMessage, options: &Options) -> Result<Self, TranslateError> {
        let message = found.message();
        let mut content = Self::of(&message, &options.formats, MAX_FOREIGN_BODY_BYTES.min(options.max_message_bytes))?;
        content.retries = content.retries.saturating_add(found.attempt.saturating_sub(1));
        match message.envelope.deaths.first() {
            Some(death) if found.topic() == UNDECIDED_TOPIC => {
                content.add(REAL_TOPIC, death.exchange);
                content.add(CHECK_TIMES, &death.count.to_string());
            }
            Some(death) if names::dead_letter_group(found.topic()) == Some(death.queue) => {
                content.add(RETRY_TOPIC, death.exchange);
                content.retries = content.retries.saturating_add(death.count.try_into().unwrap_or(u32::MAX));
                content.mark_committed();
            }
            _ if message.envelope.job.is_some() => content.mark_committed(),
            _ => {}
        }
        content.add(CLUSTER, names::CLUSTER);
        content.add(REGION, names::REGION);
        Ok(content)
    }

    /// A half message that its producer is asked about.
    pub fn checked(half: &'a TopicMessage) -> Result<Self, TranslateError> {
        let mut content = Self::decode(&half.message())?;
        content.remove(&[CHECK_TIMES]);
        content.add(CHECK_TIMES, &half.attempt.to_string());
        content.add(REAL_TOPIC, half.topic());
        Ok(content)
    }

    fn mark_committed(&mut self) {
        if self.sys_flag & sys_flag::ROLLED_BACK == sys_flag::PREPARED {
            self.sys_flag ^= sys_flag::PREPARED | sys_flag::COMMITTED;
            self.remove(&[TRANSACTIONAL]);
        }
    }

    /// Adds a property of the broker's, unless the message has it or has no room for it.
    pub fn add(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() && self.properties.len() + name.len() + value.len() + 3 <= properties::MAX_BYTES {
            properties::push(self.properties.to_mut(), name, value);
        }
    }
}
