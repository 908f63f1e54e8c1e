//! The exceptions that a client is sent. Their classes have `javax` names, which clients from 6.1 map to `jakarta`.

use std::fmt::Display;

use junctionmq_core::{self as core, LoginError};
use junctionmq_jms::{self as jms, ErrorKind};

use crate::wire::{Command, ConnectionError, Exception, ExceptionResponse};

/// Longer messages are cut. They may quote the client, and must fit a string field.
const MAX_MESSAGE_CHARS: usize = 2000;

pub type Result<T> = std::result::Result<T, Exception>;

/// The values of `XAException.errorCode` that the broker reports.
#[derive(Debug, Clone, Copy)]
pub enum XaCode {
    RolledBack = 100,
    PartlyCommitted = 5,
    UnknownBranch = -4,
    OutOfOrder = -6,
}

fn exception(class: &str, message: impl Display) -> Exception {
    let message: String = message.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
    Exception { class: class.into(), message: Some(message.into()), cause: None }
}

pub fn refusal(message: impl Display) -> Exception {
    ErrorKind::Other.because(message).into()
}

pub fn rolled_back(message: impl Display) -> Exception {
    exception("javax.jms.TransactionRolledBackException", message)
}

/// The client reads the code from the end of the message.
pub fn xa(code: XaCode, message: impl Display) -> Exception {
    let mut fault = exception("javax.transaction.xa.XAException", message);
    fault.message = fault.message.map(|message| format!("{message}. xaErrorCode:{}", code as i32).into());
    fault
}

/// A field that the command makes no sense without.
pub fn required<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| refusal(format_args!("the command has no {name}")))
}

/// Tells the sender of a command that it failed: in its response if it waits for one, or else through its listener.
pub fn report(correlation_id: Option<i32>, fault: Exception) -> Command {
    let exception = Some(fault);
    match correlation_id {
        Some(correlation_id) => ExceptionResponse { correlation_id, exception }.into(),
        None => ConnectionError { exception, connection_id: None }.into(),
    }
}

impl From<jms::Error> for Exception {
    fn from(error: jms::Error) -> Self {
        let class = match error.kind {
            ErrorKind::InvalidDestination => "javax.jms.InvalidDestinationException",
            ErrorKind::InvalidSelector => "javax.jms.InvalidSelectorException",
            ErrorKind::InvalidClientId => "javax.jms.InvalidClientIDException",
            ErrorKind::MessageFormat => "javax.jms.MessageFormatException",
            // The client turns this into a JMSSecurityException, and stops a failover: transport from retrying a login.
            ErrorKind::Security => "java.lang.SecurityException",
            ErrorKind::ResourceAllocation => "javax.jms.ResourceAllocationException",
            ErrorKind::Other => "javax.jms.JMSException",
        };
        exception(class, error.text)
    }
}

impl From<core::Error> for Exception {
    fn from(error: core::Error) -> Self {
        jms::Error::from(error).into()
    }
}

impl From<LoginError> for Exception {
    fn from(error: LoginError) -> Self {
        let kind = if matches!(error, LoginError::Closed(_)) { ErrorKind::Other } else { ErrorKind::Security };
        kind.because(error).into()
    }
}
