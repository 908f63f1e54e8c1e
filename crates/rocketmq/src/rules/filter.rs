//! What a consumer takes of a topic: a tag expression, or a condition in SQL92.

use std::collections::BTreeSet;
use std::fmt;

use junctionmq_core::Filter;
use junctionmq_selector::{Dialect, Selector};

use super::{Refusal, excerpt};
use crate::wire::code::response::BAD_FILTER;

const MAX_TAGS: usize = 4096;

/// A filter as a client wrote it. Two tag expressions that take the same messages are equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expression {
    /// With no tags it takes every message.
    Tags(BTreeSet<String>),
    Sql(String),
}

impl Expression {
    /// Reads `text` in the language called `kind`, which is `TAG` if it is empty.
    pub fn new(kind: &str, text: &str) -> Result<Self, Refusal> {
        match kind {
            "" | "TAG" => Self::tags(text),
            "SQL92" => Ok(Self::Sql(text.trim().to_owned())),
            _ => Err(Refusal::new(BAD_FILTER, format!("the filter type {:?} is not TAG or SQL92", excerpt(kind)))),
        }
    }

    fn tags(text: &str) -> Result<Self, Refusal> {
        let tags = text.split("||").map(str::trim).filter(|tag| !tag.is_empty() && text.trim() != "*");
        if tags.clone().count() > MAX_TAGS {
            return Err(Refusal::new(BAD_FILTER, format!("a tag expression has at most {MAX_TAGS} tags")));
        }
        Ok(Self::Tags(tags.map(str::to_owned).collect()))
    }

    /// The name of its language.
    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Sql(_)) { "SQL92" } else { "TAG" }
    }

    pub fn compile(&self) -> Result<Filter, Refusal> {
        match self {
            Self::Tags(tags) if tags.is_empty() => Ok(Filter::All),
            Self::Tags(tags) => Ok(Filter::Tags(tags.iter().cloned().collect())),
            Self::Sql(text) => Selector::parse(text, Dialect::RocketMq)
                .map(Filter::Selector)
                .map_err(|error| Refusal::new(BAD_FILTER, format!("bad SQL92 filter {:?}: {error}", excerpt(text)))),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tags(tags) if tags.is_empty() => formatter.write_str("*"),
            Self::Tags(tags) => formatter.write_str(&tags.iter().map(String::as_str).collect::<Vec<_>>().join("||")),
            Self::Sql(text) => formatter.write_str(text),
        }
    }
}
