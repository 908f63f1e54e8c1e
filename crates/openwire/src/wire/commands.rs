//! Every command, with its type code and its fields in wire order.

use super::error::Result;
use super::exception::Exception;
use super::field::{Field, Text, choice, codes, structures};
use super::ids::{
    BrokerId, ConnectionId, ConsumerId, Destination, Identifier, MessageId, ProducerId, SessionId, TransactionId,
};
use super::reader::Reader;
use super::writer::Writer;
use super::{Encoding, since_10};

codes! {
    /// The types of message, which say how to read the content.
    MessageKind, "a kind of message" {
        /// No body.
        Plain = 23,
        /// Raw bytes.
        Bytes = 24,
        /// A typed map.
        Map = 25,
        /// A serialized Java object.
        Object = 26,
        /// Typed values, one after another.
        Stream = 27,
        /// A string.
        Text = 28,
        /// The URL of a body that is kept elsewhere.
        Blob = 29,
    }

    /// What an acknowledgement says about its messages.
    AckType, "a kind of acknowledgement" {
        /// The application has seen them. This settles nothing, and widens the window.
        Delivered = 0,
        /// They cannot be processed.
        Poison = 1,
        /// They are done.
        Standard = 2,
        /// The client is retrying them itself.
        Redelivered = 3,
        /// The last one alone is done.
        Individual = 4,
        /// The consumer does not want them.
        Unmatched = 5,
        /// They expired in the client's buffer.
        Expired = 6,
    }

    /// The steps of a transaction.
    TransactionStep, "a step of a transaction" {
        /// Starts, joins or resumes it.
        Begin = 0,
        /// The first phase of two.
        Prepare = 1,
        /// Commits it without a prepare.
        CommitOnePhase = 2,
        /// Commits it after a prepare.
        CommitTwoPhase = 3,
        /// Undoes it.
        Rollback = 4,
        /// Lists the prepared branches.
        Recover = 5,
        /// Discards a branch that was completed heuristically.
        Forget = 6,
        /// Ends or suspends this connection's part in it.
        End = 7,
    }

    /// What happens to a destination.
    DestinationOperation, "an operation on a destination" {
        /// It is created.
        Add = 0,
        /// It is deleted.
        Remove = 1,
    }
}

fn is_blob(_: &Encoding, message: &Message) -> bool {
    message.kind == MessageKind::Blob
}

structures! {
    /// A broker introduces itself.
    BrokerInfo = 2 {
        broker_id: Option<BrokerId> [cached],
        broker_url: Option<Text>,
        peer_broker_infos: Option<Vec<BrokerInfo>>,
        broker_name: Option<Text>,
        slave_broker: bool,
        master_broker: bool,
        fault_tolerant_configuration: bool,
        duplex_connection: bool,
        network_connection: bool,
        connection_id: i64,
        broker_upload_url: Option<Text>,
        network_properties: Option<Text>,
    }

    /// Logs in.
    ConnectionInfo = 3 {
        connection_id: Option<ConnectionId> [cached],
        client_id: Option<Text>,
        password: Password,
        user_name: Option<Text>,
        broker_path: Option<Vec<BrokerId>>,
        broker_master_connector: bool,
        manageable: bool,
        client_master: bool,
        /// The client uses `failover:`.
        fault_tolerant: bool,
        /// The client is restoring a connection that broke.
        failover_reconnect: bool,
        client_ip: Option<Text>,
    }

    /// Opens a session.
    SessionInfo = 4 {
        session_id: Option<SessionId> [cached],
    }

    /// Opens a consumer or a browser.
    ConsumerInfo = 5 {
        consumer_id: Option<ConsumerId> [cached],
        browser: bool,
        destination: Option<Destination> [cached],
        /// With 0, each message needs a [`MessagePull`].
        prefetch_size: i32,
        maximum_pending_message_limit: i32,
        dispatch_async: bool,
        selector: Option<Text>,
        client_id: Option<Text> [if since_10],
        /// Makes a topic subscription durable.
        subscription_name: Option<Text>,
        no_local: bool,
        exclusive: bool,
        retroactive: bool,
        priority: i8,
        broker_path: Option<Vec<BrokerId>>,
        /// Only brokers in a network set this, to a structure that this codec refuses.
        additional_predicate: Option<Identifier>,
        network_subscription: bool,
        optimized_acknowledge: bool,
        no_range_acks: bool,
        network_consumer_path: Option<Vec<ConsumerId>>,
    }

    /// Opens a producer.
    ProducerInfo = 6 {
        producer_id: Option<ProducerId> [cached],
        destination: Option<Destination> [cached],
        broker_path: Option<Vec<BrokerId>>,
        dispatch_async: bool,
        /// The bytes that it may send ahead of [`ProducerAck`]s, or 0 for no limit.
        window_size: i32,
    }

    /// Takes a step in a transaction.
    TransactionInfo = 7 {
        connection_id: Option<ConnectionId> [cached],
        transaction_id: Option<TransactionId> [cached],
        step: TransactionStep,
    }

    /// Creates or deletes a destination, or announces that in an advisory.
    DestinationInfo = 8 {
        connection_id: Option<ConnectionId> [cached],
        destination: Option<Destination> [cached],
        operation: DestinationOperation,
        timeout: i64,
        broker_path: Option<Vec<BrokerId>>,
    }

    /// Deletes a durable subscription.
    RemoveSubscriptionInfo = 9 {
        connection_id: Option<ConnectionId> [cached],
        subscription_name: Option<Text>,
        client_id: Option<Text>,
    }

    /// Shows that an idle peer is alive.
    KeepAliveInfo = 10 {}

    /// Says that the socket is about to close.
    ShutdownInfo = 11 {}

    /// Closes a connection, session, consumer or producer.
    RemoveInfo = 12 {
        object_id: Option<Identifier> [cached],
        /// The broker's sequence id of the last message that the application saw: -1 for none, -2 for unknown.
        last_delivered_sequence_id: i64,
    }

    /// A command in words, which neither clients nor brokers act on.
    ControlCommand = 14 {
        command: Option<Text>,
    }

    /// Asks for nothing but its response.
    FlushCommand = 15 {}

    /// Reports the failure of a command that asked for no response.
    ConnectionError = 16 {
        exception: Option<Exception>,
        connection_id: Option<ConnectionId>,
    }

    /// Changes a consumer's prefetch or, from a broker, closes it.
    ConsumerControl = 17 {
        destination: Option<Destination>,
        close: bool,
        consumer_id: Option<ConsumerId>,
        prefetch: i32,
        flush: bool,
        start: bool,
        stop: bool,
    }

    /// Steers a `failover:` client between brokers.
    ConnectionControl = 18 {
        close: bool,
        exit: bool,
        fault_tolerant: bool,
        resume: bool,
        suspend: bool,
        connected_brokers: Option<Text>,
        reconnect_to: Option<Text>,
        rebalance_connection: bool,
        token: Option<Vec<u8>>,
    }

    /// Frees part of a producer's window.
    ProducerAck = 19 {
        producer_id: Option<ProducerId>,
        size: i32,
    }

    /// Asks for one message, for a consumer without prefetch.
    MessagePull = 20 {
        consumer_id: Option<ConsumerId> [cached],
        destination: Option<Destination> [cached],
        /// In milliseconds; -1 to be answered at once, and 0 to wait for ever.
        timeout: i64,
        correlation_id: Option<Text>,
        message_id: Option<MessageId>,
    }

    /// Hands a message to a consumer.
    MessageDispatch = 21 {
        consumer_id: Option<ConsumerId> [cached],
        destination: Option<Destination> [cached],
        /// Absent at the end of a browse, and for a pull that found nothing.
        message: Option<Box<Message>>,
        redelivery_counter: i32,
    }

    /// Acknowledges a range of messages, in the order of their dispatch.
    MessageAck = 22 {
        destination: Option<Destination> [cached],
        transaction_id: Option<TransactionId> [cached],
        consumer_id: Option<ConsumerId> [cached],
        ack_type: AckType,
        first_message_id: Option<MessageId>,
        last_message_id: Option<MessageId>,
        message_count: i32,
        poison_cause: Option<Exception>,
    }

    /// A message. On its own it is a send.
    Message(kind: MessageKind) {
        producer_id: Option<ProducerId> [cached],
        destination: Option<Destination> [cached],
        transaction_id: Option<TransactionId> [cached],
        original_destination: Option<Destination> [cached],
        message_id: Option<MessageId>,
        original_transaction_id: Option<TransactionId> [cached],
        group_id: Option<Text>,
        group_sequence: i32,
        correlation_id: Option<Text>,
        persistent: bool,
        /// In milliseconds since 1970, or 0 for never.
        expiration: i64,
        priority: i8,
        reply_to: Option<Destination>,
        timestamp: i64,
        jms_type: Option<Text>,
        /// See [`decode_body`](super::decode_body).
        content: Option<Vec<u8>>,
        /// See [`typed`](super::typed).
        marshalled_properties: Option<Vec<u8>>,
        /// What an advisory is about.
        data_structure: Option<Box<Command>>,
        target_consumer_id: Option<ConsumerId> [cached],
        compressed: bool,
        redelivery_counter: i32,
        broker_path: Option<Vec<BrokerId>>,
        arrival: i64,
        user_id: Option<Text>,
        received_by_bridge: bool,
        droppable: bool,
        cluster: Option<Vec<BrokerId>>,
        broker_in_time: i64,
        broker_out_time: i64,
        group_first_for_consumer: bool [if since_10],
        remote_blob_url: Option<Text> [if is_blob],
        blob_mime_type: Option<Text> [if is_blob],
        blob_deleted_by_broker: bool [if is_blob],
    }

    /// A command succeeded.
    Response = 30 {
        correlation_id: i32,
    }

    /// A command failed.
    ExceptionResponse = 31 {
        correlation_id: i32,
        exception: Option<Exception>,
    }

    /// Answers a recovery scan.
    DataArrayResponse = 33 {
        correlation_id: i32,
        data: Option<Vec<TransactionId>>,
    }

    /// Answers a prepare.
    IntegerResponse = 34 {
        correlation_id: i32,
        result: i32,
    }

    /// Tells a standby broker of a dispatch.
    MessageDispatchNotification = 90 {
        consumer_id: Option<ConsumerId> [cached],
        destination: Option<Destination> [cached],
        delivery_sequence_id: i64,
        message_id: Option<MessageId>,
    }
}

choice! {
    /// Any command.
    Command, "a command" {
        Message(Box<Message>),
        MessageAck(Box<MessageAck>),
        MessageDispatch(MessageDispatch),
        Response(Response),
        MessagePull(Box<MessagePull>),
        ProducerAck(ProducerAck),
        TransactionInfo(TransactionInfo),
        BrokerInfo(BrokerInfo),
        ConnectionInfo(ConnectionInfo),
        SessionInfo(SessionInfo),
        ConsumerInfo(Box<ConsumerInfo>),
        ProducerInfo(ProducerInfo),
        DestinationInfo(DestinationInfo),
        RemoveSubscriptionInfo(RemoveSubscriptionInfo),
        KeepAliveInfo(KeepAliveInfo),
        ShutdownInfo(ShutdownInfo),
        RemoveInfo(RemoveInfo),
        ControlCommand(ControlCommand),
        FlushCommand(FlushCommand),
        ConnectionError(ConnectionError),
        ConsumerControl(ConsumerControl),
        ConnectionControl(ConnectionControl),
        ExceptionResponse(ExceptionResponse),
        DataArrayResponse(DataArrayResponse),
        IntegerResponse(IntegerResponse),
        MessageDispatchNotification(MessageDispatchNotification),
    }
}

/// A password, which debug output leaves out.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Password(pub Option<Text>);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Password(..)")
    }
}

impl Field for Password {
    fn read(reader: &mut Reader) -> Result<Self> {
        Field::read(reader).map(Self)
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        self.0.write(writer)
    }
}
