//! The failures that a script can tell apart by the exit code.

use std::process::ExitCode;

use hyper::StatusCode;

const FAILED: u8 = 1;
const USAGE: u8 = 2;
const UNREACHABLE: u8 = 3;
const NOT_SERVING: u8 = 4;
const REFUSED: u8 = 5;
const NOT_FOUND: u8 = 6;

/// An error with an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    code: u8,
    text: String,
}

impl Failure {
    /// The command line is wrong.
    pub fn usage(text: impl Into<String>) -> Self {
        Self { code: USAGE, text: text.into() }
    }

    /// What the command names does not exist.
    pub fn not_found(text: impl Into<String>) -> Self {
        Self { code: NOT_FOUND, text: text.into() }
    }

    pub(super) fn is_not_found(&self) -> bool {
        self.code == NOT_FOUND
    }

    /// No request was sent.
    pub(super) fn unreachable(text: String) -> Self {
        Self { code: UNREACHABLE, text }
    }

    pub(super) fn answered(status: StatusCode, text: String) -> Self {
        let code = match status {
            StatusCode::NOT_FOUND => return Self::not_found(text),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => REFUSED,
            StatusCode::SERVICE_UNAVAILABLE => NOT_SERVING,
            _ => FAILED,
        };
        Self { code, text }
    }
}

/// The exit code of a command that failed with `error`.
pub fn exit_code(error: &anyhow::Error) -> ExitCode {
    error.downcast_ref::<Failure>().map_or(FAILED, |failure| failure.code).into()
}
