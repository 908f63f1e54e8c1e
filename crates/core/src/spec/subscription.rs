//! A queue's subscription to topics, and JMS's wildcards.

use std::sync::Arc;

use junctionmq_selector::Selector;

use crate::model::trie::{Segment, Trie};

/// Feeds a queue with everything that is published to some exchanges, whatever their type, present or future.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subscription {
    /// Names of exchanges, or [wildcards](matches_wildcard).
    pub topics: Vec<String>,
    /// Takes only the messages that match.
    pub selector: Option<Selector>,
    /// Leaves out messages with this [origin](junctionmq_message::Envelope::origin).
    pub except_origin: Option<String>,
    /// The user who subscribed with a wildcard, which brings only what that user may read. [Screening](crate::Locked::screen) sets it.
    pub reader: Option<Arc<str>>,
}

/// Whether `name` matches `pattern`, in which `*` is one dot-separated segment and `>` is all the rest, even none.
pub fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let mut trie = Trie::default();
    trie.insert(wildcard_segments(pattern), ());
    let mut matched = false;
    trie.visit(name, |()| matched = true);
    matched
}

pub(crate) fn is_wildcard(pattern: &str) -> bool {
    wildcard_segments(pattern).any(|segment| !matches!(segment, Segment::Word(_)))
}

pub(crate) fn wildcard_segments(pattern: &str) -> impl Iterator<Item = Segment<'_>> {
    let mut ended = false;
    Segment::split(pattern, ">").take_while(move |segment| !std::mem::replace(&mut ended, *segment == Segment::Any))
}
