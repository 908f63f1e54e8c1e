//! Administers users and their access keys. A change takes effect at once, on open connections too, and is on disk
//! after [`Operator::committed`].

use std::sync::Arc;

use constant_time_eq::constant_time_eq;

use crate::access::directory::Principal;
use crate::{Account, Closed, Error, Identity, Operator, PasswordHash, Source};

/// A user as it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserInfo {
    /// The login name.
    pub name: Arc<str>,
    /// Only a stored user can be changed or deleted.
    pub source: Source,
    /// Its tags, and the hash of its password if it is stored.
    pub account: Account,
    /// Whether some password works.
    pub has_password: bool,
}

/// An access key as it stands. Its secret is never given out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessKeyInfo {
    /// What clients name it by.
    pub key: Arc<str>,
    /// Whose it is.
    pub user: String,
    /// Only a stored key can be changed or deleted.
    pub source: Source,
}

fn describe(user: &Arc<Principal>) -> UserInfo {
    let password = user.account.password.clone().filter(|_| user.source == Source::Stored);
    let account = Account { password, tags: user.account.tags.clone() };
    UserInfo { name: user.name.clone(), source: user.source, account, has_password: user.has_password() }
}

impl Operator {
    /// Every user, in order of name.
    pub fn users(&self) -> Vec<UserInfo> {
        self.engine.directory.read().users().iter().map(describe).collect()
    }

    /// One user.
    pub fn user(&self, name: &str) -> Option<UserInfo> {
        self.engine.directory.read().user(name).map(describe)
    }

    /// Creates a stored user or replaces its password and tags, and returns whether it is new. It may take the name of
    /// a built-in account, but not that of a configured user. Open connections outlive a change of password.
    pub fn put_user(&self, name: &str, account: &Account) -> Result<bool, Error> {
        self.engine.lock().put_user(name, account)
    }

    /// Deletes a stored user with its permissions, limits and keys, and ends its sessions.
    pub fn delete_user(&self, name: &str) -> Result<(), Error> {
        self.engine.lock().delete_user(name)
    }

    /// Like [`PasswordHash::new`], off the runtime's threads and in turn with logins.
    pub async fn hash_password(&self, password: String) -> Result<PasswordHash, Closed> {
        self.engine.throttle.hash(move || PasswordHash::new(password.as_bytes())).await.ok_or(Closed::Shutdown)
    }

    /// Whether this is the user's password. It may block for tens of milliseconds.
    pub fn is_password(&self, user: &str, password: &[u8]) -> bool {
        let user = self.engine.directory.read().user(user).cloned();
        user.is_some_and(|user| user.verify(password))
    }

    /// An earlier login with the user's present tags, unless the password that it was made with has stopped working.
    pub fn renew(&self, identity: &Identity) -> Option<Identity> {
        let directory = self.engine.directory.read();
        let now = directory.user(identity.user()).filter(|now| now.source == identity.source())?;
        identity.current(&directory).filter(|_| now.account.password == identity.user.account.password)
    }

    /// Every access key, in order of name.
    pub fn access_keys(&self) -> Vec<AccessKeyInfo> {
        let directory = self.engine.directory.read();
        let keys = directory.keys();
        keys.map(|key| AccessKeyInfo { key: key.name.clone(), user: key.user.clone(), source: key.source }).collect()
    }

    /// Whether the user has this key with this secret.
    pub fn is_access_key(&self, user: &str, key: &str, secret: &str) -> bool {
        let directory = self.engine.directory.read();
        let found = directory.key(key).map(|(key, _)| key);
        found.is_some_and(|key| key.user == user && constant_time_eq(key.secret.as_bytes(), secret.as_bytes()))
    }

    /// Gives a user an access key or replaces its secret, and returns whether it is new.
    pub fn put_access_key(&self, user: &str, key: &str, secret: &str) -> Result<bool, Error> {
        self.engine.lock().put_access_key(user, key, secret)
    }

    /// Deletes a stored access key, and ends the sessions that signed with it.
    pub fn delete_access_key(&self, user: &str, key: &str) -> Result<(), Error> {
        self.engine.lock().delete_access_key(user, key)
    }
}
