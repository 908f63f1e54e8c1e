//! What RocketMQ makes of names, topics, groups, filters, delays and credentials, whichever protocol a client speaks.

pub mod acl;
pub mod filter;
pub mod groups;
pub mod names;
pub mod retry;
pub mod topics;

use junctionmq_core::{Error, ErrorKind};
use junctionmq_message::TranslateError;

use crate::wire::DecodeError;
use crate::wire::code::response;

/// Why a request is not carried out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// One of `wire::code::response`.
    pub code: i32,
    pub remark: String,
}

impl Refusal {
    pub fn new(code: i32, remark: impl ToString) -> Self {
        Self { code, remark: remark.to_string() }
    }

    pub fn invalid(remark: impl ToString) -> Self {
        Self::new(response::INVALID_PARAMETER, remark)
    }

    pub fn illegal_message(remark: impl ToString) -> Self {
        Self::new(response::ILLEGAL_MESSAGE, remark)
    }

    pub fn forbidden(remark: impl ToString) -> Self {
        Self::new(response::NO_PERMISSION, remark)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::NotFound => response::NO_TOPIC,
            ErrorKind::AccessRefused | ErrorKind::Locked => response::NO_PERMISSION,
            ErrorKind::Invalid | ErrorKind::Limit => response::INVALID_PARAMETER,
            ErrorKind::Unsupported => response::NOT_SUPPORTED,
            ErrorKind::Closed => response::UNAVAILABLE,
        };
        Self { code, remark: error.text }
    }
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        Self::invalid(error)
    }
}

impl From<TranslateError> for Refusal {
    fn from(error: TranslateError) -> Self {
        Self::illegal_message(error)
    }
}

/// As much of a client's text as a remark or a log line quotes.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}
