//! Why a command, a session or the whole store failed.

/// A refused command. It changed nothing. The text names the object and the cause in RabbitMQ's words, which some
/// clients search; it holds clients' own text, so log it with `{:?}`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    /// What a front end maps to its protocol's code.
    pub kind: ErrorKind,
    /// What the client is told.
    pub text: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// No such queue, exchange or transaction.
    NotFound,
    /// A missing permission, a reserved name, an internal exchange, or a clash with a sole consumer.
    AccessRefused,
    /// Another connection owns the queue or the claim.
    Locked,
    /// A bad argument, a differing redeclare, or a condition that does not hold.
    Invalid,
    /// This kind of queue cannot do that.
    Unsupported,
    /// A stated limit would be passed.
    Limit,
    /// The session or channel has ended.
    Closed,
}

impl ErrorKind {
    pub(crate) fn because(self, text: impl Into<String>) -> Error {
        Error { kind: self, text: text.into() }
    }
}

/// Why the broker ended a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Closed {
    /// The broker is stopping.
    #[error("the broker is shutting down")]
    Shutdown,
    /// The same client connected again and took over its claim.
    #[error("the client connected again")]
    Replaced,
    /// The client read nothing while the names that it watches kept changing.
    #[error("the client has left too many notices unread")]
    Overrun,
    /// An operator closed the connection.
    #[error("an operator closed the connection")]
    Operator,
    /// Its user, its access key or its permission to be in the namespace is gone.
    #[error("the user's access has been withdrawn")]
    Revoked,
    /// Its namespace is gone.
    #[error("the vhost has been deleted")]
    NamespaceDeleted,
    /// Another broker of the cluster or the database may be serving now.
    #[error("the broker that serves clients is changing; connect again")]
    Failover,
    /// The disk failed.
    #[error("the broker's store failed")]
    Failed,
}

/// The data could not be opened, read or written. The text names the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub(crate) String);

impl StoreError {
    /// An error with this text.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}
