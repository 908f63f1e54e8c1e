//! Administers namespaces, what users may do in them, and limits. A change takes effect at once, on open connections
//! too, and is on disk after [`Operator::committed`]. An unknown namespace or user is `NotFound`.

use std::sync::Arc;

use crate::access::records::{Record, TopicPermissions};
use crate::{Error, Limit, Limits, NamespaceSpec, Operator, Permission, TopicPermission};

/// What one user may do in one namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PermissionInfo {
    /// The namespace.
    pub namespace: String,
    /// The user.
    pub user: Arc<str>,
    /// The patterns.
    pub permission: Permission,
    /// Nothing is stored: the user is configured or built in, and so may do everything here.
    pub is_implied: bool,
}

/// The routing keys that one user may use at one exchange.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicPermissionInfo {
    /// The namespace.
    pub namespace: String,
    /// The user.
    pub user: Arc<str>,
    /// The exchange.
    pub exchange: String,
    /// The patterns.
    pub permission: TopicPermission,
}

/// What has limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limited<'a> {
    /// A namespace, which has a limit of connections and one of queues.
    Namespace(&'a str),
    /// A user, who has a limit of connections and one of channels.
    User(&'a str),
}

impl Limited<'_> {
    pub(crate) fn limits(self) -> [Limit; 2] {
        [Limit::Connections, if matches!(self, Self::User(_)) { Limit::Channels } else { Limit::Queues }]
    }
}

impl Operator {
    /// The names of the namespaces, in order.
    pub fn namespaces(&self) -> Vec<String> {
        let mut names: Vec<_> = self.engine.lock().model.namespaces.values().map(|names| names.name.clone()).collect();
        names.sort_unstable();
        names
    }

    /// What is said of a namespace.
    pub fn namespace(&self, name: &str) -> Result<NamespaceSpec, Error> {
        let core = self.engine.lock();
        Ok(NamespaceSpec::find(&core.model.stored, core.find_namespace(name)?, "").unwrap_or_default())
    }

    /// Creates a namespace or replaces what is said of it, and returns whether it is new.
    pub fn put_namespace(&self, name: &str, spec: &NamespaceSpec) -> Result<bool, Error> {
        self.engine.lock().put_namespace(name, spec)
    }

    /// Deletes a namespace with all that it holds, and ends its sessions. It takes the core many times, and blocks
    /// until it is done. One of [`Options::namespaces`](crate::Options::namespaces) is `Invalid`.
    pub fn delete_namespace(&self, name: &str) -> Result<(), Error> {
        while !self.engine.lock().dismantle_namespace(name)? {}
        Ok(())
    }

    /// The permissions in one namespace or in all, of one user or of all, in that order.
    pub fn permissions(&self, namespace: Option<&str>, user: Option<&str>) -> Result<Vec<PermissionInfo>, Error> {
        let mut found = Vec::new();
        self.each_entry(namespace, user, |namespace, user, stored: Option<Permission>, is_open| {
            let (namespace, is_implied) = (namespace.to_owned(), stored.is_none());
            if let Some(permission) = stored.or_else(|| is_open.then(Permission::everything)) {
                found.push(PermissionInfo { namespace, user: user.clone(), permission, is_implied });
            }
        })?;
        Ok(found)
    }

    /// Sets what a user may do in a namespace, and returns whether nothing was stored before.
    pub fn put_permission(&self, namespace: &str, user: &str, permission: &Permission) -> Result<bool, Error> {
        permission.compile()?;
        self.engine.lock().change_entry(namespace, user, |stored| Ok(stored.replace(permission.clone()).is_none()))
    }

    /// Takes a namespace from a user, or gives a configured or built-in one its implied permission back. Returns
    /// whether anything was stored.
    pub fn delete_permission(&self, namespace: &str, user: &str) -> Result<bool, Error> {
        self.engine.lock().change_entry(namespace, user, |stored: &mut Option<Permission>| Ok(stored.take().is_some()))
    }

    /// The topic permissions in one namespace or in all, of one user or of all, in that order.
    pub fn topic_permissions(
        &self,
        namespace: Option<&str>,
        user: Option<&str>,
    ) -> Result<Vec<TopicPermissionInfo>, Error> {
        let mut found = Vec::new();
        self.each_entry(namespace, user, |namespace, user, stored: Option<TopicPermissions>, _| {
            for (exchange, permission) in stored.into_iter().flatten() {
                found.push(TopicPermissionInfo {
                    namespace: namespace.into(),
                    user: user.clone(),
                    exchange,
                    permission,
                });
            }
        })?;
        Ok(found)
    }

    /// Sets the routing keys that a user may use at an exchange, and returns whether they were free before.
    pub fn put_topic_permission(
        &self,
        namespace: &str,
        user: &str,
        exchange: &str,
        permission: &TopicPermission,
    ) -> Result<bool, Error> {
        permission.compile(namespace, user)?;
        self.engine.lock().change_entry(namespace, user, |stored: &mut Option<TopicPermissions>| {
            crate::state::check_length("exchange name", exchange)?;
            Ok(stored.get_or_insert_default().insert(exchange.to_owned(), permission.clone()).is_none())
        })
    }

    /// Frees a user's routing keys at one exchange or at all, and returns whether any were restricted.
    pub fn delete_topic_permissions(&self, namespace: &str, user: &str, exchange: Option<&str>) -> Result<bool, Error> {
        self.engine.lock().change_entry(namespace, user, |stored: &mut Option<TopicPermissions>| {
            let Some(all) = stored else { return Ok(false) };
            let removed = all.extract_if(.., |name, _| exchange.is_none_or(|exchange| exchange == name)).count();
            stored.take_if(|all| all.is_empty());
            Ok(removed > 0)
        })
    }

    /// The limits that are set.
    pub fn limits(&self, of: Limited<'_>) -> Result<Limits, Error> {
        self.engine.lock().limits(of)
    }

    /// Sets or clears a limit. What is already over it stays.
    pub fn set_limit(&self, of: Limited<'_>, limit: Limit, most: Option<u64>) -> Result<(), Error> {
        self.engine.lock().set_limit(of, limit, most)
    }

    /// Shows `visit` each namespace and user that have a stored entry or need none, and whether they need none.
    fn each_entry<T: Record>(
        &self,
        namespace: Option<&str>,
        user: Option<&str>,
        mut visit: impl FnMut(&str, &Arc<str>, Option<T>, bool),
    ) -> Result<(), Error> {
        let users = match user {
            Some(user) => vec![self.engine.lock().find_user(user)?],
            None => self.engine.directory.read().users(),
        };
        let unstored = users.iter().filter(|user| user.source != crate::Source::Stored);
        let unstored: Vec<_> = unstored.map(|user| user.name.clone()).collect();
        for name in namespace.map_or_else(|| self.namespaces(), |name| vec![name.to_owned()]) {
            let core = self.engine.lock();
            let id = match core.find_namespace(&name) {
                Err(_) if namespace.is_none() => continue,
                found => found?,
            };
            let mut names = std::collections::BTreeSet::from_iter(&unstored);
            names.extend(core.model.stored.list(T::KIND, id).map(|stored| &stored.name));
            for index in names.into_iter().filter_map(|name| users.binary_search_by_key(&name, |user| &user.name).ok())
            {
                let user = &users[index];
                visit(&name, &user.name, T::find(&core.model.stored, id, &user.name), user.is_open(&name));
            }
        }
        Ok(())
    }
}
