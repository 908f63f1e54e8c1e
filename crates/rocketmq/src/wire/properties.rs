//! A message's properties: one text in which 0x01 ends each name and 0x02 each value.

/// The most bytes that the properties of one message take.
pub const MAX_BYTES: usize = i16::MAX as usize;

const NAME_END: char = '\u{1}';
const VALUE_END: char = '\u{2}';

/// The id that the sender gave the message, which users know as `msgId`.
pub const ID: &str = "UNIQ_KEY";
/// The tag.
pub const TAG: &str = "TAGS";
/// The look-up keys, with spaces between.
pub const KEYS: &str = "KEYS";
/// The group within which messages keep their order.
pub const SHARDING_KEY: &str = "__SHARDINGKEY";
/// A delay level, from 1.
pub const DELAY_LEVEL: &str = "DELAY";
/// A delay in seconds.
pub const DELAY_SECONDS: &str = "TIMER_DELAY_SEC";
/// A delay in milliseconds.
pub const DELAY_MS: &str = "TIMER_DELAY_MS";
/// The time of delivery, in milliseconds since 1970.
pub const DELIVER_AT_MS: &str = "TIMER_DELIVER_MS";
/// `true` on a half message.
pub const TRANSACTIONAL: &str = "TRAN_MSG";
/// The producer group that is asked about a half message.
pub const PRODUCER_GROUP: &str = "PGROUP";
/// How long a half message is left unchecked.
pub const IMMUNITY_SECONDS: &str = "CHECK_IMMUNITY_TIME_IN_SECONDS";
/// Which check of a half message this is, from 1.
pub const CHECK_TIMES: &str = "TRANSACTION_CHECK_TIMES";
/// The topic that a half message was sent to.
pub const REAL_TOPIC: &str = "REAL_TOPIC";
/// The topic that a retried message was first sent to.
pub const RETRY_TOPIC: &str = "RETRY_TOPIC";
/// The id of the message that a retried one is a copy of.
pub const ORIGIN_ID: &str = "ORIGIN_MESSAGE_ID";
/// The broker's cluster, from which a responder makes the name of the reply topic.
pub const CLUSTER: &str = "CLUSTER";
/// The broker's region. Java's consumers trace only messages that have one.
pub const REGION: &str = "MSG_REGION";
/// Pairs a reply with its request.
pub const CORRELATION_ID: &str = "CORRELATION_ID";
/// The id of the client that waits for a reply.
pub const REPLY_TO_CLIENT: &str = "REPLY_TO_CLIENT";
/// The receipt of a popped message.
pub const POP_RECEIPT: &str = "POP_CK";
/// Whether the sender waits for the disk.
pub const WAIT: &str = "WAIT";

/// The names and values in `text`. As in Apache's clients, an entry with an empty name or value does not count.
pub fn iter(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let entries = text.split(VALUE_END).filter_map(|entry| entry.split_once(NAME_END));
    entries.filter(|(name, value)| !name.is_empty() && !value.is_empty())
}

/// The value of `name`. Where a name repeats, the last counts.
pub fn get<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    // Most names that are asked for are absent, and a plain search says so sooner.
    text.contains(name).then(|| iter(text).rfind(|(key, _)| *key == name))?.map(|(_, value)| value)
}

/// Whether an entry can be written so that it is read back as it was.
pub fn can_carry(name: &str, value: &str) -> bool {
    !name.contains([NAME_END, VALUE_END]) && !value.contains(VALUE_END)
}

/// Appends an entry that [can be carried](can_carry).
pub fn push(text: &mut String, name: &str, value: &str) {
    // Some releases of the Java client leave the last value open.
    if !text.is_empty() && !text.ends_with(VALUE_END) {
        text.push(VALUE_END);
    }
    text.push_str(name);
    text.push(NAME_END);
    text.push_str(value);
    text.push(VALUE_END);
}

/// The text of `entries`.
pub fn join<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::new();
    entries.into_iter().for_each(|(name, value)| push(&mut text, name, value));
    text
}
