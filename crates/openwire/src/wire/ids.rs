//! Destinations and ids: the structures that name things. Each displays as it does in the Java client.

use std::fmt;
use std::sync::Arc;

use super::error::Result;
use super::field::{Cacheable, Structure, Text, choice, codes, structures, unexpected};
use super::since_10;

codes! {
    /// The four types of destination.
    DestinationKind, "a kind of destination" {
        /// Each message goes to one consumer.
        Queue = 100,
        /// Each message goes to every subscriber.
        Topic = 101,
        /// A queue that ends with its connection.
        TempQueue = 102,
        /// A topic that ends with its connection.
        TempTopic = 103,
    }
}

structures! {
    /// A queue or topic. The name may be a comma list, and may hold wildcards.
    #[derive(Hash)]
    Destination(kind: DestinationKind) {
        name: Text,
    }

    /// Names a connection. The client picks it, and keeps it when it reconnects.
    #[derive(Hash)]
    ConnectionId = 120 {
        value: Text,
    }

    /// Names a session.
    #[derive(Hash)]
    SessionId = 121 {
        connection_id: Text,
        value: i64,
    }

    /// Names a consumer.
    #[derive(Hash)]
    ConsumerId = 122 {
        connection_id: Text,
        session_id: i64,
        value: i64,
    }

    /// Names a producer.
    #[derive(Hash)]
    ProducerId = 123 {
        connection_id: Text,
        value: i64,
        session_id: i64,
    }

    /// Names a broker. XA takes two connections with the same one for the same resource manager.
    #[derive(Hash)]
    BrokerId = 124 {
        value: Text,
    }

    /// Names a message. The client compares only the producer and its sequence.
    MessageId = 110 {
        /// Shown as `JMSMessageID` in place of the producer and sequence.
        text_view: Option<Text> [if since_10],
        producer_id: Option<ProducerId> [cached],
        producer_sequence_id: i64,
        /// Set by the broker, and returned in `RemoveInfo`.
        broker_sequence_id: i64,
    }

    /// Names a transaction within one connection.
    #[derive(Hash)]
    LocalTransactionId = 111 {
        value: i64,
        connection_id: Option<ConnectionId> [cached],
    }

    /// Names a branch of a distributed transaction.
    #[derive(Hash)]
    XaTransactionId = 112 {
        format_id: i32,
        global_transaction_id: Arc<[u8]>,
        branch_qualifier: Arc<[u8]>,
    }
}

choice! {
    /// Names a transaction of either kind.
    #[derive(Hash)]
    TransactionId, "a transaction id" {
        Local(LocalTransactionId),
        Xa(XaTransactionId),
    }
}

macro_rules! identifiers {
    ($($variant:ident($type:ty),)*) => {
        choice! {
            /// Anything that the marshal cache can hold, or a `RemoveInfo` can name.
            #[derive(Hash)]
            Identifier, "an id or a destination" { $($variant($type),)* }
        }

        $(impl Cacheable for $type {
            fn to_identifier(&self) -> Identifier {
                self.clone().into()
            }

            fn from_identifier(identifier: Identifier) -> Result<Self> {
                match identifier {
                    Identifier::$variant(value) => Ok(value),
                    other => unexpected(other.code(), concat!("a ", stringify!($type))),
                }
            }
        })*
    };
}

identifiers! {
    Destination(Destination),
    Producer(ProducerId),
    Consumer(ConsumerId),
    Session(SessionId),
    Connection(ConnectionId),
    Transaction(TransactionId),
    Broker(BrokerId),
}

impl Identifier {
    /// The size of its strings and byte arrays.
    pub(super) fn size_bytes(&self) -> usize {
        match self {
            Self::Destination(Destination { name: text, .. })
            | Self::Producer(ProducerId { connection_id: text, .. })
            | Self::Consumer(ConsumerId { connection_id: text, .. })
            | Self::Session(SessionId { connection_id: text, .. })
            | Self::Connection(ConnectionId { value: text })
            | Self::Broker(BrokerId { value: text }) => text.len(),
            Self::Transaction(TransactionId::Local(id)) => id.connection_id.as_ref().map_or(0, |id| id.value.len()),
            Self::Transaction(TransactionId::Xa(id)) => id.global_transaction_id.len() + id.branch_qualifier.len(),
        }
    }
}

impl Cacheable for Identifier {
    fn to_identifier(&self) -> Identifier {
        self.clone()
    }

    fn from_identifier(identifier: Identifier) -> Result<Self> {
        Ok(identifier)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = match self.kind {
            DestinationKind::Queue => "queue",
            DestinationKind::Topic => "topic",
            DestinationKind::TempQueue => "temp-queue",
            DestinationKind::TempTopic => "temp-topic",
        };
        write!(f, "{scheme}://{}", self.name)
    }
}

impl fmt::Display for ProducerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection_id, self.session_id, self.value)
    }
}

/// The `JMSMessageID`.
impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.text_view, &self.producer_id) {
            (Some(text), _) if text.starts_with("ID:") => f.write_str(text),
            (Some(text), _) => write!(f, "ID:{text}"),
            (None, Some(producer)) => write!(f, "{producer}:{}", self.producer_sequence_id),
            (None, None) => write!(f, "ID:{}", self.producer_sequence_id),
        }
    }
}
