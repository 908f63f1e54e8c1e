//! The codes with which a channel or connection closes, or a message returns.

macro_rules! reply_codes {
    ($($(#[$doc:meta])* $code:ident = $number:literal $name:literal,)*) => {
        /// A reply code. Its number is `code as u16`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u16)]
        pub enum ReplyCode {
            $($(#[$doc])* $code = $number,)*
        }

        impl ReplyCode {
            /// The name with which a reply text starts, such as `NOT_FOUND`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$code => $name,)*
                }
            }
        }
    };
}

reply_codes! {
    /// An orderly close.
    Success = 200 "REPLY_SUCCESS",
    /// A mandatory message reached no queue.
    NoRoute = 312 "NO_ROUTE",
    /// The broker or an operator ended the connection.
    ConnectionForced = 320 "CONNECTION_FORCED",
    /// The login or operation is not permitted.
    AccessRefused = 403 "ACCESS_REFUSED",
    /// The queue or exchange does not exist.
    NotFound = 404 "NOT_FOUND",
    /// The queue is exclusive to another connection.
    ResourceLocked = 405 "RESOURCE_LOCKED",
    /// The request conflicts with what exists, or has an invalid argument.
    PreconditionFailed = 406 "PRECONDITION_FAILED",
    /// A frame is malformed.
    FrameError = 501 "FRAME_ERROR",
    /// A field holds an illegal value.
    SyntaxError = 502 "SYNTAX_ERROR",
    /// The method is not valid at this point.
    CommandInvalid = 503 "COMMAND_INVALID",
    /// The channel is not open, or already open.
    ChannelError = 504 "CHANNEL_ERROR",
    /// Method, header and body frames are out of order.
    UnexpectedFrame = 505 "UNEXPECTED_FRAME",
    /// A limit on resources is reached.
    ResourceError = 506 "RESOURCE_ERROR",
    /// The broker forbids the request.
    NotAllowed = 530 "NOT_ALLOWED",
    /// The broker lacks the feature.
    NotImplemented = 540 "NOT_IMPLEMENTED",
    /// The broker failed.
    InternalError = 541 "INTERNAL_ERROR",
}
