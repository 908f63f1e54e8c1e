//! The names of the properties that mean the same in several protocols.

/// The [group](crate::Envelope::group) of a message.
pub const GROUP: &str = "JMSXGroupID";
/// A message's place in its group. A negative one [ends the group](crate::Envelope::ends_group).
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
/// The [look-up keys](crate::Keys::words), with spaces between them.
pub const KEYS: &str = "KEYS";
