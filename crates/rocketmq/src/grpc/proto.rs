//! The messages of `apache.rocketmq.v2`, with only the fields that the broker reads or writes.
//!
//! A `oneof` stands here as optional fields, and an enumeration as its number, which are the same on the wire.

use std::collections::BTreeMap;

use bytes::Bytes;

/// Each field is its number, how prost encodes it, its name and its type.
macro_rules! messages {
    ($($name:ident { $($tag:tt [$($encoding:tt)*] $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($encoding)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

/// Like `messages!`, for those whose first field is their status.
macro_rules! responses {
    ($($name:ident { $($fields:tt)* })*) => {$(
        messages! { $name { 1 [message, optional] status: Option<Status>, $($fields)* } }

        impl Response for $name {
            fn status(&mut self) -> &mut Option<Status> {
                &mut self.status
            }
        }
    )*};
}

/// What the broker answers with. The outcome of a call is here, and not in gRPC's own status.
pub trait Response: prost::Message + Default + 'static {
    fn status(&mut self) -> &mut Option<Status>;

    /// A response that has nothing but a status.
    fn only(status: Status) -> Self {
        let mut response = Self::default();
        *response.status() = Some(status);
        response
    }
}

messages! {
    Status { 1 [int32] code: i32, 2 [string] message: String, }
    // Both `google.protobuf.Duration` and `google.protobuf.Timestamp`.
    Time { 1 [int64] seconds: i64, 2 [int32] nanos: i32, }
    Resource { 1 [string] namespace: String, 2 [string] name: String, }
    Address { 1 [string] host: String, 2 [int32] port: i32, }
    Endpoints { 1 [int32] scheme: i32, 2 [message, repeated] addresses: Vec<Address>, }
    // Its id is left at 0, which marks the broker that takes writes.
    Broker { 1 [string] name: String, 3 [message, required] endpoints: Endpoints, }
    MessageQueue {
        1 [message, required] topic: Resource,
        2 [int32] id: i32,
        3 [int32] permission: i32,
        4 [message, required] broker: Broker,
        5 [int32, repeated] accept_message_types: Vec<i32>,
    }
    Assignment { 1 [message, required] message_queue: MessageQueue, }
    FilterExpression { 1 [int32] kind: i32, 2 [string] expression: String, }

    Digest { 1 [int32] kind: i32, 2 [string] checksum: String, }
    DeadLetterQueue { 1 [string] topic: String, 2 [string] message_id: String, }
    SystemProperties {
        1 [string, optional] tag: Option<String>,
        2 [string, repeated] keys: Vec<String>,
        3 [string] message_id: String,
        4 [message, optional] body_digest: Option<Digest>,
        5 [int32] body_encoding: i32,
        6 [int32] message_type: i32,
        7 [message, optional] born_timestamp: Option<Time>,
        8 [string] born_host: String,
        9 [message, optional] store_timestamp: Option<Time>,
        10 [string] store_host: String,
        11 [message, optional] delivery_timestamp: Option<Time>,
        12 [string, optional] receipt_handle: Option<String>,
        13 [int32] queue_id: i32,
        14 [uint64, optional] queue_offset: Option<u64>,
        15 [message, optional] invisible_duration: Option<Time>,
        16 [uint32, optional] delivery_attempt: Option<u32>,
        17 [string, optional] message_group: Option<String>,
        18 [string, optional] trace_context: Option<String>,
        19 [message, optional] orphaned_transaction_recovery_duration: Option<Time>,
        20 [message, optional] dead_letter_queue: Option<DeadLetterQueue>,
    }
    Message {
        1 [message, required] topic: Resource,
        2 [btree_map = "string, string"] user_properties: BTreeMap<String, String>,
        3 [message, required] system_properties: SystemProperties,
        4 [bytes = "bytes"] body: Bytes,
    }

    ExponentialBackoff {
        1 [message, required] initial: Time,
        2 [message, required] max: Time,
        3 [float] multiplier: f32,
    }
    CustomizedBackoff { 1 [message, repeated] next: Vec<Time>, }
    RetryPolicy {
        1 [uint32] max_attempts: u32,
        2 [message, optional] exponential_backoff: Option<ExponentialBackoff>,
        3 [message, optional] customized_backoff: Option<CustomizedBackoff>,
    }
    Publishing {
        1 [message, repeated] topics: Vec<Resource>,
        2 [uint64] max_body_size: u64,
        3 [bool] validate_message_type: bool,
    }
    SubscriptionEntry { 1 [message, required] topic: Resource, 2 [message, required] expression: FilterExpression, }
    Subscription {
        1 [message, required] group: Resource,
        2 [message, repeated] subscriptions: Vec<SubscriptionEntry>,
        3 [bool, optional] fifo: Option<bool>,
        4 [int32, optional] receive_batch_size: Option<i32>,
        5 [message, optional] long_polling_timeout: Option<Time>,
    }
    UserAgent { 1 [int32] language: i32, }
    Metric { 1 [bool] on: bool, }
    Settings {
        1 [int32, optional] client_type: Option<i32>,
        2 [message, optional] access_point: Option<Endpoints>,
        3 [message, optional] backoff_policy: Option<RetryPolicy>,
        4 [message, optional] request_timeout: Option<Time>,
        5 [message, optional] publishing: Option<Publishing>,
        6 [message, optional] subscription: Option<Subscription>,
        7 [message, required] user_agent: UserAgent,
        8 [message, required] metric: Metric,
    }
    RecoverOrphanedTransaction { 1 [message, required] message: Message, 2 [string] transaction_id: String, }

    QueryRouteRequest { 1 [message, required] topic: Resource, 2 [message, required] endpoints: Endpoints, }
    QueryAssignmentRequest {
        1 [message, required] topic: Resource,
        2 [message, required] group: Resource,
        3 [message, required] endpoints: Endpoints,
    }
    SendMessageRequest { 1 [message, repeated] messages: Vec<Message>, }
    EndTransactionRequest {
        1 [message, required] topic: Resource,
        3 [string] transaction_id: String,
        4 [int32] resolution: i32,
    }
    RecallMessageRequest { 1 [message, required] topic: Resource, 2 [string] recall_handle: String, }
    ReceiveMessageRequest {
        1 [message, required] group: Resource,
        2 [message, required] message_queue: MessageQueue,
        3 [message, required] filter_expression: FilterExpression,
        4 [int32] batch_size: i32,
        5 [message, required] invisible_duration: Time,
        6 [bool] auto_renew: bool,
        7 [message, optional] long_polling_timeout: Option<Time>,
        8 [string, optional] attempt_id: Option<String>,
    }
    AckMessageEntry { 1 [string] message_id: String, 2 [string] receipt_handle: String, }
    AckMessageRequest {
        1 [message, required] group: Resource,
        2 [message, required] topic: Resource,
        3 [message, repeated] entries: Vec<AckMessageEntry>,
    }
    AckMessageResultEntry {
        1 [string] message_id: String,
        2 [string] receipt_handle: String,
        3 [message, required] status: Status,
    }
    ChangeInvisibleDurationRequest {
        1 [message, required] group: Resource,
        2 [message, required] topic: Resource,
        3 [string] receipt_handle: String,
        4 [message, required] invisible_duration: Time,
    }
    ForwardMessageToDeadLetterQueueRequest {
        1 [message, required] group: Resource,
        2 [message, required] topic: Resource,
        3 [string] receipt_handle: String,
    }
}

responses! {
    StatusResponse {}
    QueryRouteResponse { 2 [message, repeated] message_queues: Vec<MessageQueue>, }
    QueryAssignmentResponse { 2 [message, repeated] assignments: Vec<Assignment>, }
    SendResultEntry {
        2 [string] message_id: String,
        3 [string] transaction_id: String,
        4 [uint64] offset: u64,
        5 [string] recall_handle: String,
    }
    SendMessageResponse { 2 [message, repeated] entries: Vec<SendResultEntry>, }
    RecallMessageResponse { 2 [string] message_id: String, }
    ReceiveMessageResponse {
        2 [message, optional] message: Option<Message>,
        3 [message, optional] delivery_timestamp: Option<Time>,
    }
    AckMessageResponse { 2 [message, repeated] entries: Vec<AckMessageResultEntry>, }
    ChangeInvisibleDurationResponse { 2 [string] receipt_handle: String, }
    TelemetryCommand {
        2 [message, optional] settings: Option<Settings>,
        5 [message, optional] recover_orphaned_transaction: Option<RecoverOrphanedTransaction>,
    }
}

impl Time {
    pub fn from_ms(ms: u64) -> Self {
        Self { seconds: (ms / 1000).cast_signed(), nanos: (ms % 1000) as i32 * 1_000_000 }
    }

    /// A negative time counts as 0.
    pub fn ms(&self) -> u64 {
        self.seconds.saturating_mul(1000).saturating_add((self.nanos / 1_000_000).into()).max(0).cast_unsigned()
    }
}

/// The values of `MessageType`.
pub mod message_type {
    pub const NORMAL: i32 = 1;
    pub const FIFO: i32 = 2;
    pub const DELAY: i32 = 3;
    pub const TRANSACTION: i32 = 4;

    /// Each with its name in a topic's attribute `message.type`.
    pub const NAMED: [(i32, &str); 4] =
        [(NORMAL, "NORMAL"), (FIFO, "FIFO"), (DELAY, "DELAY"), (TRANSACTION, "TRANSACTION")];
}

/// The values of `Code`.
pub mod code {
    pub const OK: i32 = 20000;
    pub const MULTIPLE_RESULTS: i32 = 30000;
    pub const BAD_REQUEST: i32 = 40000;
    pub const ILLEGAL_TOPIC: i32 = 40002;
    pub const ILLEGAL_CONSUMER_GROUP: i32 = 40003;
    pub const ILLEGAL_MESSAGE_TAG: i32 = 40004;
    pub const ILLEGAL_MESSAGE_KEY: i32 = 40005;
    pub const ILLEGAL_MESSAGE_GROUP: i32 = 40006;
    pub const ILLEGAL_MESSAGE_PROPERTY_KEY: i32 = 40007;
    pub const INVALID_TRANSACTION_ID: i32 = 40008;
    pub const ILLEGAL_MESSAGE_ID: i32 = 40009;
    pub const ILLEGAL_FILTER_EXPRESSION: i32 = 40010;
    pub const ILLEGAL_INVISIBLE_TIME: i32 = 40011;
    pub const ILLEGAL_DELIVERY_TIME: i32 = 40012;
    pub const INVALID_RECEIPT_HANDLE: i32 = 40013;
    pub const MESSAGE_PROPERTY_CONFLICT_WITH_TYPE: i32 = 40014;
    pub const UNRECOGNIZED_CLIENT_TYPE: i32 = 40015;
    pub const MESSAGE_CORRUPTED: i32 = 40016;
    pub const CLIENT_ID_REQUIRED: i32 = 40017;
    pub const UNAUTHORIZED: i32 = 40100;
    pub const FORBIDDEN: i32 = 40300;
    pub const MESSAGE_NOT_FOUND: i32 = 40401;
    pub const TOPIC_NOT_FOUND: i32 = 40402;
    pub const MESSAGE_BODY_TOO_LARGE: i32 = 41301;
    pub const MESSAGE_PROPERTIES_TOO_LARGE: i32 = 43101;
    pub const INTERNAL_SERVER_ERROR: i32 = 50001;
    pub const UNSUPPORTED: i32 = 50500;
}
