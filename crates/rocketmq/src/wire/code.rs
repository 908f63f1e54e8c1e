//! The numbers that name requests and their outcomes.

/// What a request asks for.
pub mod request {
    /// Sends a message, with long field names.
    pub const SEND: i32 = 10;
    /// Reads a queue from an offset.
    pub const PULL: i32 = 11;
    /// Finds messages by key or by id.
    pub const QUERY_BY_KEY: i32 = 12;
    /// Reads a group's stored offset.
    pub const QUERY_OFFSET: i32 = 14;
    /// Stores a group's offset.
    pub const COMMIT_OFFSET: i32 = 15;
    /// Creates or changes a topic.
    pub const UPDATE_TOPIC: i32 = 17;
    /// Lists the topics with their settings.
    pub const ALL_TOPIC_CONFIGS: i32 = 21;
    /// Reads the broker's settings.
    pub const BROKER_CONFIG: i32 = 26;
    /// Reads the broker's figures.
    pub const BROKER_STATUS: i32 = 28;
    /// Finds the first offset at or after a time.
    pub const OFFSET_BY_TIME: i32 = 29;
    /// Reads the offset that a queue gives next.
    pub const MAX_OFFSET: i32 = 30;
    /// Reads a queue's oldest offset.
    pub const MIN_OFFSET: i32 = 31;
    /// Reads the time of a queue's oldest message.
    pub const EARLIEST_TIME: i32 = 32;
    /// Reads a message by its physical offset.
    pub const VIEW: i32 = 33;
    /// Names a client's groups and subscriptions.
    pub const HEARTBEAT: i32 = 34;
    /// Leaves a group.
    pub const UNREGISTER: i32 = 35;
    /// Has a message retried later, or dead-lettered.
    pub const SEND_BACK: i32 = 36;
    /// Commits or rolls back a half message.
    pub const END_TRANSACTION: i32 = 37;
    /// Lists the client ids of a consumer group.
    pub const MEMBERS: i32 = 38;
    /// To a producer: asks about a half message.
    pub const CHECK_TRANSACTION: i32 = 39;
    /// To a consumer: its group has changed.
    pub const MEMBERS_CHANGED: i32 = 40;
    /// Takes or renews queue locks.
    pub const LOCK: i32 = 41;
    /// Gives up queue locks.
    pub const UNLOCK: i32 = 42;
    /// Checks a subscription's filter.
    pub const CHECK_FILTER: i32 = 46;
    /// Stores a value in the name server.
    pub const PUT_VALUE: i32 = 100;
    /// Reads such a value.
    pub const GET_VALUE: i32 = 101;
    /// Deletes such a value.
    pub const DELETE_VALUE: i32 = 102;
    /// Reads a topic's queues and brokers.
    pub const ROUTE: i32 = 105;
    /// Lists the brokers.
    pub const CLUSTER: i32 = 106;
    /// Creates or changes a consumer group.
    pub const UPDATE_GROUP: i32 = 200;
    /// Lists the consumer groups with their settings.
    pub const ALL_GROUP_CONFIGS: i32 = 201;
    /// Reads the offsets of a topic's queues.
    pub const TOPIC_STATUS: i32 = 202;
    /// Describes a consumer group's members.
    pub const CONSUMER_CONNECTIONS: i32 = 203;
    /// Describes a producer group's members.
    pub const PRODUCER_CONNECTIONS: i32 = 204;
    /// Lists the topics.
    pub const TOPICS: i32 = 206;
    /// Deletes a consumer group.
    pub const DELETE_GROUP: i32 = 207;
    /// Reads a group's offsets beside those of its queues.
    pub const CONSUMER_PROGRESS: i32 = 208;
    /// Deletes a topic.
    pub const DELETE_TOPIC: i32 = 215;
    /// Deletes a topic from the name server.
    pub const DELETE_ROUTE: i32 = 216;
    /// Moves a group to a time or an offset.
    pub const RESET_OFFSETS: i32 = 222;
    /// Lists a cluster's topics.
    pub const CLUSTER_TOPICS: i32 = 224;
    /// Lists the groups that consume a topic.
    pub const TOPIC_GROUPS: i32 = 300;
    /// Lists the name server's own topics.
    pub const SYSTEM_TOPICS: i32 = 304;
    /// Lists the broker's own topics.
    pub const BROKER_SYSTEM_TOPICS: i32 = 305;
    /// To a consumer, also by way of the broker: asks for its state.
    pub const RUNNING_INFO: i32 = 307;
    /// To a consumer, also by way of the broker: has it consume one message.
    pub const CONSUME_DIRECTLY: i32 = 309;
    /// Sends a message, with one-letter field names.
    pub const SEND_V2: i32 = 310;
    /// Sends several messages, with one-letter field names.
    pub const SEND_BATCH: i32 = 320;
    /// Checks a half message again that ran out of checks.
    pub const RESUME_CHECKS: i32 = 323;
    /// Answers a request message, with long field names.
    pub const SEND_REPLY: i32 = 324;
    /// Answers a request message, with one-letter field names.
    pub const SEND_REPLY_V2: i32 = 325;
    /// To a producer: the answer to its request message.
    pub const PUSH_REPLY: i32 = 326;
    /// Lists the topics that a group consumes.
    pub const GROUP_TOPICS: i32 = 343;
    /// Reads one topic's settings.
    pub const TOPIC_CONFIG: i32 = 351;
    /// Reads one consumer group's settings.
    pub const GROUP_CONFIG: i32 = 352;
    /// A pull by a lite pull consumer.
    pub const LITE_PULL: i32 = 361;
    /// Asks the broker which queues to consume, and how.
    pub const ASSIGNMENT: i32 = 400;
    /// Chooses between pull and POP for a group and a topic.
    pub const SET_CONSUME_MODE: i32 = 401;
    /// Leases messages.
    pub const POP: i32 = 200_050;
    /// Settles a leased message.
    pub const ACK: i32 = 200_051;
    /// Changes when a lease ends.
    pub const CHANGE_INVISIBLE_TIME: i32 = 200_053;
    /// Settles several leased messages.
    pub const BATCH_ACK: i32 = 200_151;
}

/// How a request ended.
pub mod response {
    /// It worked.
    pub const SUCCESS: i32 = 0;
    /// It failed, and no other code fits.
    pub const SYSTEM_ERROR: i32 = 1;
    /// The request's code is unknown.
    pub const NOT_SUPPORTED: i32 = 3;
    /// The message cannot be stored as it is.
    pub const ILLEGAL_MESSAGE: i32 = 13;
    /// The broker cannot serve now.
    pub const UNAVAILABLE: i32 = 14;
    /// The caller, or anyone, may not do that.
    pub const NO_PERMISSION: i32 = 16;
    /// There is no such topic.
    pub const NO_TOPIC: i32 = 17;
    /// The pull is at the end of its queue.
    pub const PULL_NOT_FOUND: i32 = 19;
    /// Nothing matched; pull again from the next offset.
    pub const PULL_AGAIN: i32 = 20;
    /// The offset is out of range or was reset; go to the next offset.
    pub const OFFSET_MOVED: i32 = 21;
    /// There is no such offset or message.
    pub const NOT_FOUND: i32 = 22;
    /// The filter cannot be parsed.
    pub const BAD_FILTER: i32 = 23;
    /// The group has not subscribed to the topic.
    pub const NO_SUBSCRIPTION: i32 = 24;
    /// The broker has an older subscription than the request.
    pub const STALE_SUBSCRIPTION: i32 = 25;
    /// There is no such consumer group.
    pub const NO_GROUP: i32 = 26;
    /// A parameter is missing or wrong.
    pub const INVALID_PARAMETER: i32 = 29;
    /// The consumer group has no members.
    pub const GROUP_OFFLINE: i32 = 206;
    /// The consumer did not answer in time.
    pub const CONSUMER_TIMEOUT: i32 = 207;
    /// The lease or message is gone.
    pub const NO_MESSAGE: i32 = 208;
    /// The pop found nothing.
    pub const POLLING_TIMEOUT: i32 = 210;
}
