//! The advisory topics that announce destinations as they come and go.
//!
//! The Java client refuses to send to another connection's temporary destination until it has been announced. An
//! advisory is made for each consumer from the core's watch on names, and is never stored or acknowledged.

use junctionmq_core::{ChannelId, NameChange, NameKind, Watch};
use junctionmq_jms::{self as jms, ErrorKind, Kind};

use super::Core;
use super::destinations::{is_readable, spell};
use super::fault::Result;
use super::outbound::broker_producer;
use crate::wire::{DestinationInfo, DestinationOperation, Message, MessageId};

const PREFIX: &str = "ActiveMQ.Advisory.";
/// The end of each topic's name, and what it announces.
const TOPICS: [(&str, Kind); 4] =
    [("TempQueue", Kind::TempQueue), ("TempTopic", Kind::TempTopic), ("Queue", Kind::Queue), ("Topic", Kind::Topic)];

/// The advisory topics that one consumer reads.
pub struct Advisories(Vec<(&'static str, Kind)>);

impl Advisories {
    /// Starts announcing on `channel`, or returns `None` if `destinations` are ordinary ones.
    pub fn start(core: &mut Core, channel: ChannelId, destinations: &[jms::Destination]) -> Result<Option<Self>> {
        if !destinations.iter().any(|destination| subject(destination).is_some()) {
            return Ok(None);
        }
        let topics = destinations.iter().map(|destination| {
            TOPICS.into_iter().find(|(name, _)| subject(destination) == Some(name)).ok_or_else(|| {
                ErrorKind::InvalidDestination.because(format_args!(
                    "{destination} is not among the advisory topics that this broker has: \
                     {PREFIX}Queue, Topic, TempQueue and TempTopic"
                ))
            })
        });
        let topics: Vec<_> = topics.collect::<std::result::Result<_, _>>()?;
        for watch in [Watch::Temporary, Watch::SharedQueues, Watch::SharedExchanges] {
            if topics.iter().any(|(_, kind)| watch_for(*kind) == watch) {
                core.watch(channel, watch);
            }
        }
        Ok(Some(Self(topics)))
    }

    /// The advisory for `change`, if the consumer wants it. `sequence` makes its id.
    pub fn announce(&self, change: &NameChange, sequence: i64) -> Option<Message> {
        let kind = match (change.kind, change.temporary) {
            (NameKind::Queue, _) if jms::is_subscription(&change.name) => return None,
            (NameKind::Queue, false) => Kind::Queue,
            (NameKind::Queue, true) => Kind::TempQueue,
            (NameKind::Exchange, false) => Kind::Topic,
            (NameKind::Exchange, true) => Kind::TempTopic,
        };
        let (topic, _) = self.0.iter().find(|(_, wanted)| *wanted == kind)?;
        let destination = Some(spell(jms::Destination::new(kind, &*change.name))).filter(is_readable)?;
        let info = DestinationInfo {
            destination: Some(destination),
            operation: if change.exists { DestinationOperation::Add } else { DestinationOperation::Remove },
            ..DestinationInfo::default()
        };
        let producer_id = Some(broker_producer(-1, sequence));
        Some(Message {
            message_id: Some(MessageId { producer_id: producer_id.clone(), ..MessageId::default() }),
            producer_id,
            destination: Some(spell(jms::Destination::new(Kind::Topic, format!("{PREFIX}{topic}")))),
            jms_type: Some("Advisory".into()),
            data_structure: Some(Box::new(info.into())),
            ..Message::default()
        })
    }
}

fn subject(destination: &jms::Destination) -> Option<&str> {
    destination.name.strip_prefix(PREFIX).filter(|_| destination.kind == Kind::Topic)
}

fn watch_for(kind: Kind) -> Watch {
    match kind {
        Kind::Queue => Watch::SharedQueues,
        Kind::Topic => Watch::SharedExchanges,
        Kind::TempQueue | Kind::TempTopic => Watch::Temporary,
    }
}
