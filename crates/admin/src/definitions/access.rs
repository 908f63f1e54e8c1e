//! Merges vhosts, users, permissions, limits and policies.

use std::collections::BTreeSet;

use junctionmq_core::{Account, Limited, PasswordHash, Permission, PolicyKind, Source, TopicPermission};
use junctionmq_import::definitions::{self, Definitions, OPERATOR_POLICY, Object, VHOST_LIMITS};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::merge::{Merge, Standing, vhost_of};
use crate::access::{limits, vhosts};
use crate::policies::Rules;
use crate::{ApiError, ApiResult};

fn parse<T: DeserializeOwned>(value: &Value) -> ApiResult<T> {
    T::deserialize(value).map_err(ApiError::bad_request)
}

impl Merge {
    pub(super) fn merge_access(&mut self, all: &Definitions) {
        all.vhosts.iter().for_each(|vhost| self.vhost(vhost));
        all.users.iter().for_each(|user| self.user(user));
        all.permissions.iter().for_each(|permission| self.permission(permission));
        all.topic_permissions.iter().for_each(|permission| self.topic_permission(permission));
        for parameter in &all.parameters {
            let (vhost, value) = (vhost_of(&parameter.vhost), &parameter.value);
            match (&*parameter.component, value.as_object()) {
                (OPERATOR_POLICY, _) => self.policy(vhost, &parameter.name, PolicyKind::Operator, value),
                (VHOST_LIMITS, Some(limits)) => self.limits(Limited::Namespace(vhost), limits),
                (component, _) => {
                    let unsupported = ApiError::bad_request(format!(
                        "parameters of {component} are not supported; `junctionmq import` leaves them out"
                    ));
                    self.entry(("parameter", Some(vhost), &parameter.name), |_| Err(unsupported), |_, ()| Ok(()));
                }
            }
        }
        for policy in &all.policies {
            self.policy(vhost_of(&policy.vhost), &policy.name, PolicyKind::Regular, &json!(policy));
        }
    }

    fn vhost(&mut self, vhost: &definitions::Vhost) {
        let examine = |merge: &mut Self| {
            let settings = ["description", "tags", "default_queue_type"]
                .into_iter()
                .filter_map(|name| Some((name, vhost.setting(name)?.clone())));
            let current = merge.operator.namespace(&vhost.name).ok();
            let wanted = parse::<vhosts::Change>(&settings.collect())?.apply(current.clone().unwrap_or_default())?;
            Ok(match Standing::of(current.as_ref(), &wanted) {
                // Every broker has `/`, and RabbitMQ's comes with a description.
                Standing::Differs if current == Some(Default::default()) => (Standing::Missing, wanted),
                standing => (standing, wanted),
            })
        };
        self.entry(("vhost", None, &vhost.name), examine, |merge, spec| {
            merge.caller.put_vhost(&vhost.name, &spec).map(drop)
        });
    }

    fn user(&mut self, user: &definitions::User) {
        let (name, password) = (&user.name, user.password.as_deref().filter(|password| !password.is_empty()));
        let examine = |merge: &mut Self| {
            let hash = user.password_hash.as_deref().filter(|hash| !hash.is_empty() && password.is_none());
            let hash = hash.map(|hash| PasswordHash::parse(hash, None)).transpose()?;
            let Some(current) = merge.operator.user(name).filter(|current| current.source != Source::BuiltIn) else {
                return Ok((Standing::Missing, hash));
            };
            let has_password = password.map_or(current.account.password == hash, |password| {
                merge.operator.is_password(name, password.as_bytes())
            });
            let standing = match current.source {
                _ if has_password && BTreeSet::from_iter(&current.account.tags) == BTreeSet::from_iter(&user.tags) => {
                    Standing::Same
                }
                Source::Configured => {
                    Standing::Clashes("the configuration file has a different user of this name".into())
                }
                _ => Standing::Differs,
            };
            if !has_password && (merge.mode != super::Mode::Replace || current.source == Source::Configured) {
                merge.strangers.insert(name.clone());
            }
            Ok((standing, hash))
        };
        self.entry(("user", None, name), examine, |merge, hash| {
            let password = password.map(|password| PasswordHash::new(password.as_bytes())).or(hash);
            Ok(merge.operator.put_user(name, &Account { password, tags: user.tags.clone() }).map(drop)?)
        });
        self.limits(Limited::User(name), &user.limits);
        for (key, secret) in &user.access_keys {
            let examine = |merge: &mut Self| {
                let is_taken = merge.operator.access_keys().iter().any(|known| *known.key == **key);
                let standing = Standing::of(is_taken.then(|| merge.operator.is_access_key(name, key, secret)), true);
                Ok((merge.belonging(name, standing)?, ()))
            };
            self.entry(("access key", None, key), examine, |merge, ()| {
                Ok(merge.operator.put_access_key(name, key, secret).map(drop)?)
            });
        }
    }

    /// The standing of something that is `user`'s.
    fn belonging(&self, user: &str, standing: Standing) -> ApiResult<Standing> {
        self.require("user", "", user, self.operator.user(user).is_some())?;
        let stranger =
            || Standing::Clashes(format!("the broker's user '{user}' has another password, and is given nothing"));
        Ok(if self.strangers.contains(user) && !matches!(standing, Standing::Same) { stranger() } else { standing })
    }

    fn permission(&mut self, given: &definitions::Permission) {
        let (vhost, user) = (vhost_of(&given.vhost), &given.user);
        let wanted =
            Permission { configure: given.configure.clone(), write: given.write.clone(), read: given.read.clone() };
        let examine = |merge: &mut Self| {
            wanted.compile()?;
            let current = merge.operator.permissions(Some(vhost), Some(user)).ok().and_then(|mut found| found.pop());
            // Making the vhost gave the caller a permission that the definitions know nothing of.
            let is_provisional = *user == merge.caller.user() && merge.has_made("vhost", "", vhost);
            let current = current.filter(|current| !current.is_implied && !is_provisional);
            Ok((merge.belonging(user, Standing::of(current.as_ref().map(|it| &it.permission), &wanted))?, ()))
        };
        self.entry(("permission", Some(vhost), user), examine, |merge, ()| {
            Ok(merge.operator.put_permission(vhost, user, &wanted).map(drop)?)
        });
    }

    fn topic_permission(&mut self, given: &definitions::TopicPermission) {
        let (vhost, user, exchange) = (vhost_of(&given.vhost), &given.user, &given.exchange);
        let wanted = TopicPermission { write: given.write.clone(), read: given.read.clone() };
        let examine = |merge: &mut Self| {
            wanted.compile(vhost, user)?;
            let all = merge.operator.topic_permissions(Some(vhost), Some(user)).unwrap_or_default();
            let current = all.iter().find(|it| it.exchange == *exchange).map(|it| &it.permission);
            Ok((merge.belonging(user, Standing::of(current, &wanted))?, ()))
        };
        self.entry(("topic permission", Some(vhost), &format!("{user} at {exchange}")), examine, |merge, ()| {
            Ok(merge.operator.put_topic_permission(vhost, user, exchange, &wanted).map(drop)?)
        });
    }

    fn limits(&mut self, of: Limited<'_>, given: &Object) {
        for (name, value) in given {
            let examine = |merge: &mut Self| {
                let (limit, most) = (limits::parse(name)?, u64::try_from(parse::<i64>(value)?).ok());
                let current = merge.operator.limits(of).unwrap_or_default().get(&limit).copied();
                let standing = if current == most { Standing::Same } else { Standing::of(current.map(Some), most) };
                Ok((
                    if let Limited::User(user) = of { merge.belonging(user, standing)? } else { standing },
                    (limit, most),
                ))
            };
            let (vhost, name) = match of {
                Limited::Namespace(vhost) => (Some(vhost), name.clone()),
                Limited::User(user) => (None, format!("{name} of {user}")),
            };
            self.entry(("limit", vhost, &name), examine, |merge, (limit, most)| {
                Ok(merge.operator.set_limit(of, limit, most)?)
            });
        }
    }

    fn policy(&mut self, vhost: &str, name: &str, kind: PolicyKind, rules: &Value) {
        let examine = |merge: &mut Self| {
            let (wanted, checked) = parse::<Rules>(rules)?.check(name, kind)?;
            Ok((Standing::of(merge.operator.policy(vhost, kind, name), wanted), checked))
        };
        self.entry((kind.name(), Some(vhost), name), examine, |merge, checked| {
            Ok(merge.operator.put_policy(vhost, checked).map(drop)?)
        });
    }
}
