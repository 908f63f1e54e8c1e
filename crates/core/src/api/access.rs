//! Who may log in, from where, and to which namespace.

use std::net::SocketAddr;
use std::sync::Arc;

use constant_time_eq::constant_time_eq;

use crate::engine::Engine;
use crate::{Closed, Options, Session};

/// Each has its name as its password.
const BUILT_IN_ACCOUNTS: [&str; 2] = ["guest", "admin"];
const MAX_LOGGED_NAME_BYTES: usize = 255;

/// An accepted socket that has not logged in yet.
#[derive(Clone)]
pub struct Client {
    pub(crate) engine: Arc<Engine>,
    pub(crate) peer: SocketAddr,
    pub(crate) local: SocketAddr,
    pub(crate) namespace: Arc<str>,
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

/// A client that has proved who it is.
#[derive(Debug, Clone)]
pub struct Identity {
    user: String,
    namespaces: Option<Vec<String>>,
}

impl Identity {
    /// The user's name; `guest` for an anonymous client.
    pub fn user(&self) -> &str {
        &self.user
    }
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
    /// The broker takes no more clients.
    #[error(transparent)]
    Closed(#[from] Closed),
}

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

    /// Checks credentials, and logs why they fail.
    pub fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, LoginError> {
        let (name, identity) = match credentials {
            Credentials::Anonymous => ("", self.identify("guest", None)),
            Credentials::Password { user, password } => (user, self.identify(user, Some(password))),
            Credentials::AccessKey { key, is_signed_with } => (key, self.identify_by_key(key, is_signed_with)),
        };
        identity.map_err(|cause| {
            let user = &name[..name.floor_char_boundary(MAX_LOGGED_NAME_BYTES)];
            tracing::warn!(peer = %self.peer, ?user, cause, "login failed");
            LoginError::Refused
        })
    }

    fn identify_by_key(&self, key: &str, is_signed_with: &dyn Fn(&[u8]) -> bool) -> Result<Identity, &'static str> {
        match self.options().users.iter().find_map(|user| Some((user, user.access_keys.get(key)?))) {
            Some((user, secret)) if is_signed_with(secret.as_bytes()) => {
                Ok(Identity { user: user.name.clone(), namespaces: user.namespaces.clone() })
            }
            Some(_) => Err("wrong signature"),
            None => self.identify("guest", None).map_err(|_| "no user has this access key"),
        }
    }

    fn identify(&self, name: &str, password: Option<&[u8]>) -> Result<Identity, &'static str> {
        let options = self.options();
        let stored = password.and(options.users.iter().find(|user| user.name == name));
        let expected = match stored {
            Some(user) if user.password.is_empty() => return Err("the user has no password"),
            Some(user) => &user.password,
            None if !BUILT_IN_ACCOUNTS.contains(&name) => return Err("no such user"),
            None if !options.built_in_accounts => return Err("built-in and anonymous accounts are switched off"),
            None if !self.peer.ip().to_canonical().is_loopback() => {
                return Err("built-in and anonymous accounts work from loopback only");
            }
            None => name,
        };
        if password.is_some_and(|password| !constant_time_eq(password, expected.as_bytes())) {
            return Err("wrong password");
        }
        Ok(Identity { user: name.to_owned(), namespaces: stored.and_then(|user| user.namespaces.clone()) })
    }

    /// Opens a session in `namespace`, or in the listener's if the protocol names none.
    pub fn open<R>(&self, identity: &Identity, namespace: Option<&str>) -> Result<Session<R>, LoginError> {
        let namespace = namespace.unwrap_or(&self.namespace);
        let session = self.check_entry(identity, namespace).and_then(|()| self.open_in(namespace));
        session.inspect_err(|error| self.log_refusal(identity, error))
    }

    /// Opens a session in the listener's namespace before any login, for a protocol that puts its credentials in each
    /// request. Its front end has each request [admitted](Client::admit).
    pub fn open_unidentified<R>(&self) -> Result<Session<R>, LoginError> {
        self.open_in(&self.namespace)
    }

    /// Checks credentials, and that their user may enter the listener's namespace.
    pub fn admit(&self, credentials: Credentials<'_>) -> Result<Identity, LoginError> {
        let identity = self.authenticate(credentials)?;
        self.check_entry(&identity, &self.namespace).inspect_err(|error| self.log_refusal(&identity, error))?;
        Ok(identity)
    }

    fn check_entry(&self, identity: &Identity, namespace: &str) -> Result<(), LoginError> {
        self.check_exists(namespace)?;
        if identity.namespaces.as_ref().is_none_or(|names| names.iter().any(|name| name == namespace)) {
            return Ok(());
        }
        Err(LoginError::ForeignNamespace { namespace: namespace.to_owned(), user: identity.user.clone() })
    }

    fn check_exists(&self, namespace: &str) -> Result<(), LoginError> {
        let exists = self.options().namespaces.iter().any(|name| name == namespace);
        exists.then_some(()).ok_or_else(|| LoginError::UnknownNamespace(namespace.to_owned()))
    }

    fn open_in<R>(&self, namespace: &str) -> Result<Session<R>, LoginError> {
        self.check_exists(namespace)?;
        Ok(Session::open(self.engine.clone(), namespace)?)
    }

    fn log_refusal(&self, identity: &Identity, error: &LoginError) {
        tracing::warn!(peer = %self.peer, user = ?identity.user, cause = ?error.to_string(), "login failed");
    }
}
