//! Storing users, access keys, permissions and limits. Each change is checked, logged, and then brought to bear on
//! logins and on open sessions.

use std::sync::Arc;

use super::{Core, check_length, shortened};
use crate::access::directory::Principal;
use crate::access::records::{AccessKey, Record, TopicPermissions};
use crate::model::ObjectId;
use crate::model::stored::BROKER;
use crate::{Account, Error, ErrorKind, Limit, Limited, Limits, Permission, Source};

const MAX_TAGS: usize = 64;
const MAX_SECRET_BYTES: usize = 1024;

/// Checks the name of a new user, key or namespace.
pub(super) fn check_plain_name(what: &str, name: &str) -> Result<(), Error> {
    check_length(what, name)?;
    if name.is_empty() || name.contains(char::is_control) {
        return Err(ErrorKind::Invalid.because(format!("the {what} {name:?} is empty or has a control character")));
    }
    Ok(())
}

pub(super) fn check_tags(tags: &[String]) -> Result<(), Error> {
    if tags.len() > MAX_TAGS {
        return Err(ErrorKind::Limit.because(format!("there are more than {MAX_TAGS} tags")));
    }
    tags.iter().try_for_each(|tag| check_plain_name("tag", tag))
}

fn check_stored(what: &str, name: &str, source: Source) -> Result<(), Error> {
    let cause = match source {
        Source::Stored => return Ok(()),
        Source::Configured => "is in the configuration file; change it there",
        Source::BuiltIn => "is built in; replace it with a user of that name, or set builtin_accounts = false",
    };
    Err(ErrorKind::Invalid.because(format!("{what} '{name}' {cause}")))
}

impl Core {
    /// At a start, shows logins the stored users and keys.
    pub(super) fn load_directory(&mut self) {
        for kind in [Account::KIND, AccessKey::KIND] {
            self.model.stored.list(kind, BROKER).for_each(|stored| self.load_login(kind, &stored.name));
        }
    }

    /// Brings the directory in step with one stored record, if it is a user or an access key.
    pub(super) fn load_login(&self, kind: crate::model::stored::Kind, name: &str) {
        let (shelf, mut directory) = (&self.model.stored, self.access.directory.write());
        let value = shelf.get(kind, BROKER, name).map(|stored| &stored.value);
        if kind == Account::KIND {
            directory.set_user(name, shelf.id(kind, BROKER, name).zip(value.map(|value| Account::decode(value))));
        } else if kind == AccessKey::KIND {
            directory.set_key(name, value.map(|value| AccessKey::decode(value)));
        }
    }

    pub fn find_user(&self, name: &str) -> Result<Arc<Principal>, Error> {
        let user = self.access.directory.read().user(name).cloned();
        user.ok_or_else(|| ErrorKind::NotFound.because(format!("no user '{}'", shortened(name))))
    }

    pub fn put_user(&mut self, name: &str, account: &Account) -> Result<bool, Error> {
        check_plain_name("user name", name)?;
        check_tags(&account.tags)?;
        match self.find_user(name).map(|user| user.source) {
            Ok(Source::BuiltIn) => {}
            Ok(source) => check_stored("user", name, source)?,
            // A user who was taken out of the configuration must leave nothing to a new one of its name.
            Err(_) => self.remove_belongings(name),
        }
        let is_new = self.put_stored(Account::KIND, BROKER, name, account.encode())?;
        let serial = self.model.stored.id(Account::KIND, BROKER, name);
        self.access.directory.write().set_user(name, serial.zip(Some(account.clone())));
        self.review_user(name);
        Ok(is_new)
    }

    pub fn delete_user(&mut self, name: &str) -> Result<(), Error> {
        check_stored("user", name, self.find_user(name)?.source)?;
        self.remove_belongings(name);
        self.remove_stored(Account::KIND, BROKER, name);
        self.access.directory.write().set_user(name, None);
        self.review_user(name);
        Ok(())
    }

    fn remove_belongings(&mut self, user: &str) {
        for namespace in self.model.namespaces.keys().copied().collect::<Vec<_>>() {
            self.remove_stored(Permission::KIND, namespace, user);
            self.remove_stored(TopicPermissions::KIND, namespace, user);
        }
        self.remove_stored(Limits::KIND, BROKER, user);
        let keys = self.model.stored.list(AccessKey::KIND, BROKER);
        let keys = keys.filter(|stored| AccessKey::decode(&stored.value).user == user);
        for key in keys.map(|stored| stored.name.clone()).collect::<Vec<_>>() {
            self.remove_stored(AccessKey::KIND, BROKER, &key);
            self.access.directory.write().set_key(&key, None);
        }
    }

    pub fn put_access_key(&mut self, user: &str, name: &str, secret: &str) -> Result<bool, Error> {
        let source = self.find_user(user)?.source;
        if source == Source::BuiltIn {
            check_stored("user", user, source)?;
        }
        check_plain_name("access key", name)?;
        if !(1..=MAX_SECRET_BYTES).contains(&secret.len()) {
            return Err(ErrorKind::Invalid.because(format!("a secret has 1 to {MAX_SECRET_BYTES} bytes")));
        }
        if let Some((key, _)) = self.access.directory.read().key(name) {
            check_stored("access key", name, key.source)?;
            if key.user != user {
                return Err(ErrorKind::Invalid.because(format!("access key '{name}' belongs to user '{}'", key.user)));
            }
        }
        let key = AccessKey { user: user.to_owned(), secret: secret.to_owned() };
        let is_new = self.put_stored(AccessKey::KIND, BROKER, name, key.encode())?;
        self.access.directory.write().set_key(name, Some(key));
        self.review_user(user);
        Ok(is_new)
    }

    pub fn delete_access_key(&mut self, user: &str, name: &str) -> Result<(), Error> {
        let found =
            self.access.directory.read().key(name).filter(|(key, _)| key.user == user).map(|(key, _)| key.source);
        let missing = || format!("user '{}' has no access key '{}'", shortened(user), shortened(name));
        check_stored("access key", name, found.ok_or_else(|| ErrorKind::NotFound.because(missing()))?)?;
        self.remove_stored(AccessKey::KIND, BROKER, name);
        self.access.directory.write().set_key(name, None);
        self.review_user(user);
        Ok(())
    }

    /// Changes what is stored for a user in a namespace.
    pub fn change_entry<E: Record, T>(
        &mut self,
        namespace: &str,
        user: &str,
        change: impl FnOnce(&mut Option<E>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (namespace, _) = (self.find_namespace(namespace)?, self.find_user(user)?);
        let mut entry = E::find(&self.model.stored, namespace, user);
        let outcome = change(&mut entry)?;
        self.set_record(namespace, user, entry)?;
        self.review_user(user);
        Ok(outcome)
    }

    fn set_record<E: Record>(&mut self, namespace: ObjectId, name: &str, record: Option<E>) -> Result<(), Error> {
        match record {
            Some(record) => _ = self.put_stored(E::KIND, namespace, name, record.encode())?,
            None => _ = self.remove_stored(E::KIND, namespace, name),
        }
        Ok(())
    }

    /// The namespace and the name of the record that has the limits.
    fn place_of_limits<'a>(&self, of: Limited<'a>) -> Result<(ObjectId, &'a str), Error> {
        match of {
            Limited::Namespace(name) => Ok((self.find_namespace(name)?, "")),
            Limited::User(name) => self.find_user(name).map(|_| (BROKER, name)),
        }
    }

    pub fn limits(&self, of: Limited<'_>) -> Result<Limits, Error> {
        let (namespace, name) = self.place_of_limits(of)?;
        Ok(Limits::find(&self.model.stored, namespace, name).unwrap_or_default())
    }

    pub fn set_limit(&mut self, of: Limited<'_>, limit: Limit, most: Option<u64>) -> Result<(), Error> {
        let ((namespace, name), mut limits) = (self.place_of_limits(of)?, self.limits(of)?);
        if !of.limits().contains(&limit) {
            return Err(ErrorKind::Invalid.because(format!("{} is not one of its limits", limit.name())));
        }
        limits.remove(&limit);
        limits.extend(most.map(|most| (limit, most)));
        self.set_record(namespace, name, Some(limits).filter(|limits| !limits.is_empty()))
    }
}
