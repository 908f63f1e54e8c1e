//! Every user and access key, for logins, which do not take the core.
//!
//! The core keeps it in step with the stored records. A user or key of the configuration hides a stored one of the
//! same name, and a stored user hides a built-in one.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use constant_time_eq::constant_time_eq;
use foldhash::HashSet;
use parking_lot::Mutex;

use super::records::{AccessKey, Account};
use crate::model::ObjectId;
use crate::{Options, PasswordHash};

/// The user that a client with no credentials is.
pub const GUEST: &str = "guest";
/// Each has its name as its password.
const BUILT_IN_ACCOUNTS: [&str; 2] = [GUEST, "admin"];
/// How many addresses a password or key remembers its good logins from.
const MAX_ADDRESSES: usize = 1024;

/// Where a user or an access key is defined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// In the data, through an [`Operator`](crate::Operator).
    Stored,
    /// In [`Options::users`].
    Configured,
    /// Nowhere: it is `guest` or `admin`.
    BuiltIn,
}

/// A user as it stood at one time. A change makes a new one.
pub struct Principal {
    pub name: Arc<str>,
    pub source: Source,
    /// Tells a stored user from an earlier one of its name.
    pub serial: ObjectId,
    pub account: Account,
    /// In place of the account's hash.
    clear_password: Option<String>,
    /// Where it may do everything, unless a stored permission says otherwise. `None` is every namespace.
    open_namespaces: Option<Vec<String>>,
    /// Of the password, once its costly hash has been verified.
    fingerprint: Mutex<Option<Vec<u8>>>,
    pub regulars: Regulars,
}

pub struct Key {
    pub name: Arc<str>,
    pub source: Source,
    pub user: String,
    pub secret: String,
    pub regulars: Regulars,
}

/// The addresses that a password or key has worked from.
#[derive(Default)]
pub struct Regulars(Mutex<HashSet<IpAddr>>);

impl Regulars {
    pub fn include(&self, address: IpAddr) -> bool {
        self.0.lock().contains(&address)
    }

    pub fn add(&self, address: IpAddr) {
        let mut addresses = self.0.lock();
        if addresses.len() >= MAX_ADDRESSES {
            addresses.clear();
        }
        addresses.insert(address);
    }
}

impl Principal {
    fn new(name: &str, source: Source, account: Account) -> Self {
        let (serial, clear_password, open_namespaces, fingerprint, regulars) = Default::default();
        Self { name: name.into(), source, serial, account, clear_password, open_namespaces, fingerprint, regulars }
    }

    pub fn has_password(&self) -> bool {
        self.clear_password.is_some() || self.account.password.is_some()
    }

    pub fn is_open(&self, namespace: &str) -> bool {
        self.open_namespaces.as_ref().is_none_or(|names| names.iter().any(|name| name == namespace))
    }

    /// Whether this is the password, or `None` if only [`Principal::verify`] can tell.
    pub fn recognize(&self, password: &[u8]) -> Option<bool> {
        match (&self.clear_password, &self.account.password) {
            (Some(clear), _) => Some(constant_time_eq(password, clear.as_bytes())),
            (None, None) => Some(false),
            (None, Some(hash)) if !hash.is_costly() => Some(hash.verify(password)),
            (None, Some(hash)) => {
                self.fingerprint.lock().as_ref().map(|known| constant_time_eq(known, &hash.fingerprint(password)))
            }
        }
    }

    /// Whether this is the password. It may block for as long as a hash takes.
    pub fn verify(&self, password: &[u8]) -> bool {
        let remember = |hash: &PasswordHash| *self.fingerprint.lock() = Some(hash.fingerprint(password));
        let verified = || self.account.password.as_ref().filter(|hash| hash.verify(password)).map(remember).is_some();
        self.recognize(password).unwrap_or_else(verified)
    }
}

pub struct Directory {
    users: BTreeMap<Arc<str>, Arc<Principal>>,
    keys: BTreeMap<Arc<str>, Arc<Key>>,
    built_in: [Arc<Principal>; 2],
    pub has_built_in_accounts: bool,
}

impl Directory {
    pub fn new(options: &Options) -> Self {
        let built_in = BUILT_IN_ACCOUNTS.map(|name| {
            let account = Account { password: None, tags: vec!["administrator".into()] };
            Arc::new(Principal { clear_password: Some(name.into()), ..Principal::new(name, Source::BuiltIn, account) })
        });
        let (users, keys) = Default::default();
        let mut directory = Self { users, keys, built_in, has_built_in_accounts: options.built_in_accounts };
        for user in &options.users {
            let account = Account { password: user.password_hash.clone(), tags: user.tags.clone() };
            directory.insert(Principal {
                clear_password: Some(user.password.clone()).filter(|password| !password.is_empty()),
                open_namespaces: user.namespaces.clone(),
                ..Principal::new(&user.name, Source::Configured, account)
            });
            for (name, secret) in &user.access_keys {
                let key = AccessKey { user: user.name.clone(), secret: secret.clone() };
                directory.insert_key(name, Source::Configured, key);
            }
        }
        directory
    }

    fn insert(&mut self, user: Principal) {
        self.users.insert(user.name.clone(), Arc::new(user));
    }

    fn insert_key(&mut self, name: &str, source: Source, AccessKey { user, secret }: AccessKey) {
        let key = Key { name: name.into(), source, user, secret, regulars: Regulars::default() };
        self.keys.insert(key.name.clone(), Arc::new(key));
    }

    /// The built-in account that a client with no credentials has, whatever hides it or switches it off.
    pub fn anonymous(&self) -> &Arc<Principal> {
        &self.built_in[0]
    }

    /// The user of this name, or else the built-in account even if those are switched off.
    pub fn claimed(&self, name: &str) -> Option<&Arc<Principal>> {
        self.users.get(name).or_else(|| self.built_in.iter().find(|user| *user.name == *name))
    }

    pub fn user(&self, name: &str) -> Option<&Arc<Principal>> {
        self.claimed(name).filter(|user| user.source != Source::BuiltIn || self.has_built_in_accounts)
    }

    /// In order of name.
    pub fn users(&self) -> Vec<Arc<Principal>> {
        let built_in = BUILT_IN_ACCOUNTS.iter().filter_map(|name| self.user(name));
        let built_in = built_in.filter(|user| user.source == Source::BuiltIn);
        let mut users: Vec<_> = self.users.values().chain(built_in).cloned().collect();
        users.sort_by(|a, b| a.name.cmp(&b.name));
        users
    }

    /// A key with its user.
    pub fn key(&self, name: &str) -> Option<(&Arc<Key>, &Arc<Principal>)> {
        let key = self.keys.get(name)?;
        Some((key, self.users.get(&*key.user)?))
    }

    /// In order of name.
    pub fn keys(&self) -> impl Iterator<Item = &Arc<Key>> {
        self.keys.values().filter(|key| self.users.contains_key(&*key.user))
    }

    /// Notes what is now stored for a user.
    pub fn set_user(&mut self, name: &str, stored: Option<(ObjectId, Account)>) {
        match (self.users.get(name), stored) {
            (Some(user), _) if user.source == Source::Configured => {}
            (Some(user), Some((serial, account))) if (user.serial, &user.account) == (serial, &account) => {}
            (_, Some((serial, account))) => {
                let user = Principal::new(name, Source::Stored, account);
                self.insert(Principal { serial, open_namespaces: Some(Vec::new()), ..user });
            }
            (_, None) => _ = self.users.remove(name),
        }
    }

    /// Notes what is now stored for an access key.
    pub fn set_key(&mut self, name: &str, stored: Option<AccessKey>) {
        match (self.keys.get(name), stored) {
            (Some(key), _) if key.source == Source::Configured => {}
            (Some(key), Some(new)) if (&key.user, &key.secret) == (&new.user, &new.secret) => {}
            (_, Some(new)) => self.insert_key(name, Source::Stored, new),
            (_, None) => _ = self.keys.remove(name),
        }
    }
}

/// A client that has proved who it is.
#[derive(Clone)]
pub struct Identity {
    pub(crate) user: Arc<Principal>,
    /// What it signed with.
    pub(crate) key: Option<Arc<Key>>,
    pub(crate) is_local_only: bool,
}

impl Identity {
    pub(crate) fn of(user: &Arc<Principal>) -> Self {
        Self { user: user.clone(), key: None, is_local_only: user.source == Source::BuiltIn }
    }

    /// The user's name; `guest` for an anonymous client.
    pub fn user(&self) -> &str {
        &self.user.name
    }

    /// Where the user is defined.
    pub fn source(&self) -> Source {
        self.user.source
    }

    /// The user's tags, as they were at the login.
    pub fn tags(&self) -> &[String] {
        &self.user.account.tags
    }

    /// Whether everyone knows its password, which therefore works from loopback only.
    pub fn is_local_only(&self) -> bool {
        self.is_local_only
    }

    /// The same login with the user as it is now, unless the user or the key is gone.
    pub(crate) fn current(&self, directory: &Directory) -> Option<Self> {
        let is_kept = |key: &Arc<Key>| directory.key(&key.name).is_some_and(|(now, _)| Arc::ptr_eq(key, now));
        let user = match self.user.source {
            Source::Stored => directory.user(self.user()).filter(|now| now.serial == self.user.serial)?,
            Source::Configured | Source::BuiltIn => &self.user,
        };
        self.key.as_ref().is_none_or(is_kept).then(|| Self { user: user.clone(), ..self.clone() })
    }

    /// The user or key that a login claims.
    pub(crate) fn claimed_name(&self) -> &Arc<str> {
        self.key.as_ref().map_or(&self.user.name, |key| &key.name)
    }

    pub(crate) fn regulars(&self) -> &Regulars {
        self.key.as_ref().map_or(&self.user.regulars, |key| &key.regulars)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.user, &other.user)
            && self.key.as_ref().map(Arc::as_ptr) == other.key.as_ref().map(Arc::as_ptr)
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Identity").field(&self.user()).finish()
    }
}
