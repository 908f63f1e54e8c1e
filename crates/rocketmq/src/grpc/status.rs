//! The outcome of a call, from the refusals of the rules and of the core.

use junctionmq_core::{Closed, Error, LoginError};

use super::proto::{Resource, Status, code};
use crate::rules::{Refusal, names};
use crate::wire::code::response;

pub type Outcome<T> = Result<T, Status>;

impl Status {
    pub fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn ok() -> Self {
        Self::new(code::OK, "OK")
    }
}

/// Gives a refusal this code, unless it is about permission.
pub fn coded(code: i32) -> impl Fn(Refusal) -> Status {
    move |refusal| {
        if refusal.code == response::NO_PERMISSION { refusal.into() } else { Status::new(code, refusal.remark) }
    }
}

impl Resource {
    pub fn topic(&self) -> Outcome<&str> {
        names::check_topic(&self.name).map_err(coded(code::ILLEGAL_TOPIC))
    }

    pub fn group(&self) -> Outcome<&str> {
        names::check_group(&self.name).map_err(coded(code::ILLEGAL_CONSUMER_GROUP))
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code {
            response::NO_TOPIC => code::TOPIC_NOT_FOUND,
            response::NO_PERMISSION => code::FORBIDDEN,
            response::BAD_FILTER => code::ILLEGAL_FILTER_EXPRESSION,
            response::NOT_SUPPORTED => code::UNSUPPORTED,
            response::UNAVAILABLE => code::INTERNAL_SERVER_ERROR,
            _ => code::BAD_REQUEST,
        };
        Self { code, message: refusal.remark }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Refusal::from(error).into()
    }
}

impl From<Closed> for Status {
    fn from(why: Closed) -> Self {
        Self::new(code::INTERNAL_SERVER_ERROR, why)
    }
}

impl From<LoginError> for Status {
    fn from(error: LoginError) -> Self {
        Self::new(
            if matches!(error, LoginError::Closed(_)) { code::INTERNAL_SERVER_ERROR } else { code::FORBIDDEN },
            error,
        )
    }
}
