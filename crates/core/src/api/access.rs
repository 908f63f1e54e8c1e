//! Who may log in, from where, and to which namespace.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

use crate::access::directory::{Directory, GUEST, Principal};
use crate::access::throttle::{self, PASSWORD_DELAYS, SIGNATURE_DELAYS};
use crate::engine::Engine;
use crate::{Closed, Identity, Options, Session, Source};

const MAX_LOGGED_NAME_BYTES: usize = 255;

/// An accepted socket that has not logged in yet.
#[derive(Clone)]
pub struct Client {
    pub(crate) engine: Arc<Engine>,
    pub(crate) peer: SocketAddr,
    pub(crate) local: SocketAddr,
    pub(crate) namespace: Arc<str>,
    pub(crate) anonymous_user: Option<Arc<str>>,
    pub(crate) socket: Arc<super::report::Socket>,
}

/// What a client logs in with.
#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    /// Nothing.
    Anonymous,
    /// A name and a password.
    Password {
        /// The name.
        user: &'a str,
        /// The password.
        password: &'a [u8],
    },
    /// A signature. A key that no user has counts as no credentials, since applications often carry dummy ones.
    AccessKey {
        /// The key's name.
        key: &'a str,
        /// Whether the signature was made with this secret.
        is_signed_with: &'a dyn Fn(&[u8]) -> bool,
    },
}

/// Why a client may not come in. The core has logged the exact cause; this text is safe to send to the client.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    /// The credentials do not work from this address.
    #[error("the user name or password is invalid, or works from loopback only")]
    Refused,
    /// There is no such namespace.
    #[error("vhost {0} not found")]
    UnknownNamespace(String),
    /// The namespace is not the user's.
    #[error("access to vhost '{namespace}' refused for user '{user}'")]
    ForeignNamespace {
        /// The namespace.
        namespace: String,
        /// The user.
        user: String,
    },
    /// The user or the namespace has its limit of connections.
    #[error("{0}")]
    Limit(String),
    /// The broker takes no more clients.
    #[error(transparent)]
    Closed(#[from] Closed),
}

/// The end of a login that takes time.
pub type PendingLogin = Pin<Box<dyn Future<Output = Result<Identity, LoginError>> + Send>>;

/// A login that has begun.
pub enum Login {
    /// Its outcome.
    Done(Result<Identity, LoginError>),
    /// A password has to be hashed, or the client to be slowed.
    Pending(PendingLogin),
}

impl Login {
    /// Waits for the outcome.
    pub async fn outcome(self) -> Result<Identity, LoginError> {
        match self {
            Self::Done(outcome) => outcome,
            Self::Pending(pending) => pending.await,
        }
    }
}

/// What can be said of credentials at little cost.
enum Verdict {
    /// They hold no secret, so there is nothing to guess.
    Open(Result<Identity, &'static str>),
    Right(Identity),
    /// The name that was guessed at, if it exists, and the cause.
    Wrong(Option<Arc<str>>, &'static str),
    Unhashed(Identity, Vec<u8>),
}

impl Verdict {
    /// It may block for as long as a hash takes.
    fn settle(self) -> Result<Identity, &'static str> {
        match self {
            Self::Open(outcome) => outcome,
            Self::Right(identity) => Ok(identity),
            Self::Wrong(_, cause) => Err(cause),
            Self::Unhashed(identity, password) => identity.user.verify(&password).then_some(identity).ok_or(WRONG),
        }
    }
}

const WRONG: &str = "wrong password";

impl Credentials<'_> {
    /// What the log calls them.
    fn name(&self) -> &str {
        let (Self::Password { user: name, .. } | Self::AccessKey { key: name, .. }) = self else { return "" };
        &name[..name.floor_char_boundary(MAX_LOGGED_NAME_BYTES)]
    }
}

/// The socket.
impl Client {
    /// The client's address.
    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// The address that it reached us on.
    pub fn local(&self) -> SocketAddr {
        self.local
    }

    /// The listener's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The broker's settings, with its limits and formats.
    pub fn options(&self) -> &Options {
        &self.engine.options
    }

    /// Makes the client `user`, if there is one, when it gives no credentials, an unknown access key, or a built-in
    /// account's. The listener vouches for its address.
    pub fn with_anonymous_user(self, user: Option<Arc<str>>) -> Self {
        Self { anonymous_user: user, ..self }
    }
}

/// Logging in.
impl Client {
    /// Checks a remote client's credentials, and logs why they fail. Hashing is done off the runtime's threads, and
    /// guessing is slowed. A secret that has worked from this address before is answered at once.
    pub fn log_in(&self, credentials: Credentials<'_>) -> Login {
        let (verdict, network) = (self.examine(credentials), throttle::network(self.peer.ip()));
        let claimed = match &verdict {
            Verdict::Open(_) => {
                return Login::Done(verdict.settle().map_err(|why| self.refuse(credentials.name(), why)));
            }
            Verdict::Right(identity) if identity.regulars().include(network) => {
                return Login::Done(Ok(identity.clone()));
            }
            Verdict::Right(identity) | Verdict::Unhashed(identity, _) => Some(identity.claimed_name().clone()),
            Verdict::Wrong(name, _) => name.clone(),
        };
        let claim = (network, claimed);
        if let Verdict::Right(identity) = &verdict
            && !self.engine.throttle.has_line(&claim)
        {
            identity.regulars().add(network);
            return Login::Done(Ok(identity.clone()));
        }
        let delays =
            if matches!(credentials, Credentials::AccessKey { .. }) { SIGNATURE_DELAYS } else { PASSWORD_DELAYS };
        let (client, name, line) = (self.clone(), credentials.name().to_owned(), self.engine.throttle.line(claim));
        Login::Pending(Box::pin(async move {
            let throttle = &client.engine.throttle;
            let turn = throttle.turn(line, delays).await;
            // Whoever was ahead in the line may have brought the same password.
            let outcome = match &verdict {
                Verdict::Unhashed(identity, password) if identity.user.recognize(password).is_none() => {
                    throttle.hash(|| verdict.settle()).await.ok_or(Closed::Shutdown)?
                }
                _ => verdict.settle(),
            };
            let outcome = outcome.map_err(|cause| client.refuse(&name, cause));
            match &outcome {
                Ok(identity) => {
                    identity.regulars().add(network);
                    turn.succeed();
                }
                Err(_) => turn.fail().await,
            }
            outcome
        }))
    }

    /// Like [`Client::log_in`] for a client in this process: it slows nothing, and blocks while a password is hashed.
    pub fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, LoginError> {
        self.examine(credentials).settle().map_err(|cause| self.refuse(credentials.name(), cause))
    }

    fn refuse(&self, user: &str, cause: &str) -> LoginError {
        tracing::warn!(peer = %self.peer, ?user, cause, "login failed");
        LoginError::Refused
    }

    fn examine(&self, credentials: Credentials<'_>) -> Verdict {
        let directory = self.engine.directory.read();
        match credentials {
            Credentials::Anonymous => Verdict::Open(self.without_secret(&directory, directory.anonymous())),
            Credentials::Password { user, password } => match directory.claimed(user) {
                Some(user) => self.examine_password(&directory, user, password),
                None => Verdict::Wrong(None, "no such user"),
            },
            Credentials::AccessKey { key, is_signed_with } => match directory.key(key) {
                Some((key, user)) if is_signed_with(key.secret.as_bytes()) => {
                    Verdict::Right(Identity { key: Some(key.clone()), ..Identity::of(user) })
                }
                Some((key, _)) => Verdict::Wrong(Some(key.name.clone()), "wrong signature"),
                None => match self.without_secret(&directory, directory.anonymous()) {
                    Ok(identity) => Verdict::Open(Ok(identity)),
                    Err(_) => Verdict::Wrong(None, "no user has this access key"),
                },
            },
        }
    }

    fn examine_password(&self, directory: &Directory, user: &Arc<Principal>, password: &[u8]) -> Verdict {
        let wrong = |cause| Verdict::Wrong(Some(user.name.clone()), cause);
        // RabbitMQ's definitions usually hold this account, and count on RabbitMQ to keep it local.
        let is_famous = user.source == Source::Stored && *user.name == *GUEST && password == GUEST.as_bytes();
        let identity = Identity { is_local_only: is_famous, ..Identity::of(user) };
        match user.recognize(password) {
            _ if is_famous && !self.is_local() => wrong("guest with the password guest works from loopback only"),
            Some(true) if user.source == Source::BuiltIn => Verdict::Open(self.without_secret(directory, user)),
            Some(true) => Verdict::Right(identity),
            Some(false) => wrong(if user.has_password() { WRONG } else { "the user has no password" }),
            None => Verdict::Unhashed(identity, password.to_vec()),
        }
    }

    fn without_secret(&self, directory: &Directory, built_in: &Arc<Principal>) -> Result<Identity, &'static str> {
        match &self.anonymous_user {
            Some(name) => {
                let user = directory.user(name).filter(|user| user.source != Source::BuiltIn);
                user.map(Identity::of).ok_or("the listener's anonymous_user does not exist")
            }
            None if !directory.has_built_in_accounts => Err("built-in and anonymous accounts are switched off"),
            None if !self.is_local() => Err("built-in and anonymous accounts work from loopback only"),
            None => Ok(Identity::of(built_in)),
        }
    }

    fn is_local(&self) -> bool {
        self.peer.ip().to_canonical().is_loopback()
    }
}

/// Opening sessions.
impl Client {
    /// Opens a connection's session in `namespace`, or in the listener's if the protocol names none.
    pub fn open<R>(&self, identity: &Identity, namespace: Option<&str>) -> Result<Session<R>, LoginError> {
        self.open_as(identity, namespace, true)
    }

    /// The same for one call or HTTP request, which no limit of connections counts.
    pub fn open_for_request<R>(&self, identity: &Identity, namespace: Option<&str>) -> Result<Session<R>, LoginError> {
        self.open_as(identity, namespace, false)
    }

    /// Opens a session in the listener's namespace before any login, for a protocol that puts its credentials in each
    /// request. It may do nothing until it [acts as](crate::Locked::act_as) a user.
    pub fn open_unidentified<R>(&self) -> Result<Session<R>, LoginError> {
        self.open_in(&self.namespace, true)
    }

    /// Checks that a namespace exists, and that the user may enter it.
    pub fn check_entry(&self, identity: &Identity, namespace: &str) -> Result<(), LoginError> {
        self.engine.lock().check_entry(identity, namespace).map(drop)
    }

    fn open_as<R>(&self, identity: &Identity, namespace: Option<&str>, counts: bool) -> Result<Session<R>, LoginError> {
        let opened = self.open_in(namespace.unwrap_or(&self.namespace), counts).and_then(|mut session| {
            session.lock().act_as(identity)?;
            Ok(session)
        });
        opened.inspect_err(|error| {
            tracing::warn!(peer = %self.peer, user = ?identity.user(), cause = ?error.to_string(), "login failed");
        })
    }

    fn open_in<R>(&self, namespace: &str, is_connection: bool) -> Result<Session<R>, LoginError> {
        let mut session = Session::open(self.engine.clone(), namespace).map_err(|why| match why {
            Closed::NamespaceDeleted => LoginError::UnknownNamespace(namespace.to_owned()),
            other => other.into(),
        })?;
        let mut locked = session.lock();
        locked.core.restrict(locked.session, is_connection);
        drop(locked);
        Ok(session)
    }
}
