//! Who may log in, from where, and to which namespace.

use std::net::SocketAddr;
use std::sync::Arc;

use constant_time_eq::constant_time_eq;

use crate::engine::Engine;
use crate::{Closed, Options, Session};

/// Each has its name as its password.
const BUILT_IN_ACCOUNTS: [&str; 2] = ["guest", "admin"];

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

    /// The broker's settings, with its limits and formats.
    pub fn options(&self) -> &Options {
        &self.engine.options
    }

    /// Checks credentials, and logs why they fail.
    pub fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, LoginError> {
        let (user, password) = match credentials {
            Credentials::Anonymous => ("guest", None),
            Credentials::Password { user, password } => (user, Some(password)),
        };
        self.identify(user, password).map_err(|cause| {
            tracing::warn!(peer = %self.peer, user = ?password.map_or("", |_| user), cause, "login failed");
            LoginError::Refused
        })
    }

    fn identify(&self, name: &str, password: Option<&[u8]>) -> Result<Identity, &'static str> {
        let options = self.options();
        let stored = password.and(options.users.iter().find(|user| user.name == name));
        let expected = match stored {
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
        let listed = |names: &Vec<String>| names.iter().any(|name| name == namespace);
        let session = if !listed(&self.options().namespaces) {
            Err(LoginError::UnknownNamespace(namespace.to_owned()))
        } else if !identity.namespaces.as_ref().is_none_or(listed) {
            Err(LoginError::ForeignNamespace { namespace: namespace.to_owned(), user: identity.user.clone() })
        } else {
            Session::open(self.engine.clone(), namespace).map_err(LoginError::from)
        };
        session.inspect_err(|error| {
            tracing::warn!(peer = %self.peer, user = ?identity.user, cause = ?error.to_string(), "login failed");
        })
    }
}
