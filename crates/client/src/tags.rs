//! Tag expressions, and what a group subscribes to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::properties::fault_in_name;

/// The tags that a group takes from each of its topics.
pub type Subscription = BTreeMap<String, Tags>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tags {
    /// Every message, tagged or not.
    All,
    AnyOf(BTreeSet<String>),
}

impl Tags {
    /// Reads `*` or `A || B`. As in RocketMQ, a blank expression takes all.
    pub fn parse(expression: &str) -> Result<Self, String> {
        if matches!(expression.trim(), "" | "*") {
            return Ok(Self::All);
        }
        let tag = |tag: &str| match fault_in_name(tag).or((tag == "*").then_some("is `*`, which must stand alone")) {
            Some(fault) => Err(format!("a tag in {expression:?} {fault}; write `*`, or tags joined by `||`")),
            None => Ok(tag.to_owned()),
        };
        expression.split("||").map(str::trim).map(tag).collect::<Result<_, _>>().map(Self::AnyOf)
    }

    pub fn matches(&self, tag: &str) -> bool {
        match self {
            Self::All => true,
            Self::AnyOf(tags) => tags.contains(tag),
        }
    }

    /// The tags of both, unless a message could match both.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::AnyOf(ours), Self::AnyOf(theirs)) if ours.is_disjoint(theirs) => Some(Self::AnyOf(ours | theirs)),
            _ => None,
        }
    }

    /// The tags that are named.
    pub fn named(&self) -> Vec<&str> {
        match self {
            Self::All => Vec::new(),
            Self::AnyOf(tags) => tags.iter().map(String::as_str).collect(),
        }
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => formatter.write_str("*"),
            Self::AnyOf(_) => formatter.write_str(&self.named().join("||")),
        }
    }
}

/// Such as `ORDER (ADD||UPDATE), USER (*)`. Equal subscriptions give equal texts.
pub fn describe(subscription: &Subscription) -> String {
    subscription.iter().map(|(topic, tags)| format!("{topic} ({tags})")).collect::<Vec<_>>().join(", ")
}

/// Java's `String.hashCode`, by which RocketMQ's clients and brokers compare tags and choose queues.
pub fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// A number that every release computes alike for `text`, for members to compare through a broker. It is FNV-1a.
pub fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_means_the_same_in_any_order_and_spacing() {
        let tags = Tags::parse(" C||A || b.c ||A").unwrap();
        assert_eq!(tags.to_string(), "A||C||b.c");
        assert!(tags.matches("b.c") && !tags.matches("a") && !tags.matches(""));
        assert!(Tags::parse(" * ").unwrap().matches(""));
    }

    #[test]
    fn an_expression_with_a_gap_or_a_stray_star_is_refused() {
        for expression in ["A||", "||", "A||*", "A|| ||B"] {
            assert!(Tags::parse(expression).is_err(), "{expression}");
        }
    }
}
