//! What closes a channel or a connection, and the reply code that each cause gets.

use std::fmt;

use junctionmq_core::{Error, ErrorKind};

use crate::wire::method::{ChannelClose, ConnectionClose};
use crate::wire::{DecodeError, MethodId, ReplyCode};

/// A reason to close. Its code says whether it ends the channel or the whole connection.
#[derive(Debug)]
pub(super) struct Exception {
    code: ReplyCode,
    /// The code's name, and the cause.
    text: String,
    /// The method that failed, or zeros.
    method: MethodId,
}

impl Exception {
    #[cold]
    pub fn new(code: ReplyCode, cause: impl fmt::Display) -> Self {
        Self { code, text: format!("{} - {cause}", code.name()), method: MethodId::default() }
    }

    pub fn precondition(cause: impl fmt::Display) -> Self {
        Self::new(ReplyCode::PreconditionFailed, cause)
    }

    pub fn not_implemented(feature: impl fmt::Display) -> Self {
        Self::new(ReplyCode::NotImplemented, feature)
    }

    /// Blames `method`.
    pub fn during(self, method: MethodId) -> Self {
        Self { method, ..self }
    }

    pub fn ends_connection(&self) -> bool {
        !(400..500).contains(&(self.code as u16))
    }

    pub fn channel_close(&self) -> ChannelClose<'_> {
        let ConnectionClose { reply_code, reply_text, class_id, method_id } = self.connection_close();
        ChannelClose { reply_code, reply_text, class_id, method_id }
    }

    pub fn connection_close(&self) -> ConnectionClose<'_> {
        let MethodId { class, method } = self.method;
        ConnectionClose { reply_code: self.code as u16, reply_text: &self.text, class_id: class, method_id: method }
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.method != MethodId::default() {
            write!(f, "{}: ", self.method)?;
        }
        f.write_str(&self.text)
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::NotFound => ReplyCode::NotFound,
            ErrorKind::AccessRefused => ReplyCode::AccessRefused,
            ErrorKind::Locked => ReplyCode::ResourceLocked,
            ErrorKind::Invalid | ErrorKind::Limit => ReplyCode::PreconditionFailed,
            ErrorKind::Unsupported => ReplyCode::NotImplemented,
            ErrorKind::Closed => ReplyCode::ConnectionForced,
        };
        Self::new(code, error.text)
    }
}

impl From<DecodeError> for Exception {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::UnknownMethod(id) => Self::new(ReplyCode::CommandInvalid, error).during(id),
            DecodeError::NotBasicContent(_) => Self::new(ReplyCode::UnexpectedFrame, error),
            DecodeError::NotUtf8 | DecodeError::TooDeep => Self::new(ReplyCode::SyntaxError, error),
            // The specification would say 502, but this is what RabbitMQ answers.
            DecodeError::UnknownFieldType(_) => Self::new(ReplyCode::InternalError, error),
            _ => Self::new(ReplyCode::FrameError, error),
        }
    }
}
