//! Message selectors in the JMS and RocketMQ dialects.
//!
//! A selector is a condition in a subset of SQL92 over the headers and properties of a message. This crate knows no
//! message format: the caller supplies the value of each identifier.
//!
//! Parsing is the only step that can fail. Evaluation never panics, and uses stack in proportion to the nesting of
//! the text, which is limited, and never to its length.
//!
//! ```
//! use junctionmq_selector::{Dialect, Operand, Selector};
//!
//! let selector = Selector::parse("region IN ('uk', 'fr') AND weight > 2.5", Dialect::Jms)?;
//! assert!(selector.matches(&|name| match name {
//!     "region" => Operand::Text("uk".into()),
//!     "weight" => Operand::Int(3),
//!     _ => Operand::Null,
//! }));
//! # Ok::<(), junctionmq_selector::SelectorError>(())
//! ```

mod error;
mod expression;
mod lexer;
mod operand;
mod parser;
mod pattern;

use std::fmt;
use std::sync::Arc;

pub use error::SelectorError;
pub use operand::Operand;

use error::Cause;
use expression::{Expression, Scope};
use operand::Conversion;

/// The longest selector, in bytes.
const MAX_LENGTH_BYTES: usize = 256 * 1024;

/// With this prefix an ActiveMQ client asks for the conversions of [`Dialect::Stomp`].
const CONVERT_PREFIX: &str = "convert_string_expressions:";

/// Whose grammar and comparison rules a selector follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// JMS, where values of unlike types are never equal.
    Jms,
    /// The grammar of JMS. Text is converted to compare it with a number or boolean, since STOMP has only text.
    Stomp,
    /// RocketMQ's SQL92. It converts text too, has `CONTAINS`, `STARTSWITH` and `ENDSWITH`, and has no `LIKE` or
    /// arithmetic.
    RocketMq,
}

/// A parsed selector. Clones share it. Two are equal if their text and dialect are.
#[derive(Clone)]
pub struct Selector(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    dialect: Dialect,
    conversion: Conversion,
    condition: Expression,
}

impl Selector {
    /// Parses `text`. Blank text is an error: where a protocol means "no selector" by it, do not parse it.
    pub fn parse(text: &str, dialect: Dialect) -> Result<Selector, SelectorError> {
        if text.len() > MAX_LENGTH_BYTES {
            return Err(Cause::TooLong.at(text.floor_char_boundary(MAX_LENGTH_BYTES)).locate(text));
        }
        let (conversion, start) = match dialect {
            Dialect::RocketMq => (Conversion::Always, 0),
            _ if text.starts_with(CONVERT_PREFIX) => (Conversion::ToUnlikeTypes, CONVERT_PREFIX.len()),
            Dialect::Stomp => (Conversion::ToUnlikeTypes, 0),
            Dialect::Jms => (Conversion::Never, 0),
        };
        let condition = parser::parse(text, start, dialect).map_err(|fault| fault.locate(text))?;
        Ok(Selector(Arc::new(Parsed { text: text.into(), dialect, conversion, condition })))
    }

    /// The text that was parsed, unchanged.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The dialect that it was parsed in.
    pub fn dialect(&self) -> Dialect {
        self.0.dialect
    }

    /// Whether the condition is true, rather than false or unknown, when `lookup` gives each identifier's value.
    pub fn matches<'a>(&self, lookup: &dyn Fn(&str) -> Operand<'a>) -> bool {
        self.0.condition.evaluate(&Scope { lookup, conversion: self.0.conversion }) == Operand::Bool(true)
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Selector) -> bool {
        self.dialect() == other.dialect() && self.text() == other.text()
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Selector").field(&self.dialect()).field(&self.text()).finish()
    }
}
