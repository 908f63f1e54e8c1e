//! Decides whether a session's user may do something. `docs/security.md` states these rules for operators.

use foldhash::HashMap;

use super::admission::Authority;
use super::consumer::Consumer;
use super::{Core, SessionId, closed, shortened};
use crate::access::records::{Record, TopicPermissions};
use crate::model::{Model, Namespace, ObjectId};
use crate::spec::exchange::Routing;
use crate::spec::subscription::is_wildcard;
use crate::{Error, ErrorKind, Pattern, Permission, RETRY_TOPIC_PREFIX, Resource, Right};

/// What permissions call the exchange with no name.
const DEFAULT_EXCHANGE: &str = "amq.default";
/// The binding key that a subscription counts as, since it takes every message.
const EVERY_KEY: &str = "#";
const IMPERSONATOR: &str = "impersonator";
static UNRESTRICTED: Pattern = Pattern::everything();

/// One user's compiled permissions in one namespace.
pub struct Grant {
    /// By [`Right`]. With none stored, a user who may enter at all may do everything.
    patterns: Option<[Pattern; 3]>,
    /// The routing keys to write and to read, by exchange.
    keys: HashMap<String, [Pattern; 2]>,
}

impl Grant {
    /// A pattern that has stopped compiling, as after a change of the library, allows nothing.
    pub fn load(model: &Model, namespace: ObjectId, user: &str) -> Self {
        let patterns = Permission::find(&model.stored, namespace, user)
            .map(|stored| stored.compile().unwrap_or([const { Pattern::nothing() }; 3]));
        let keys =
            TopicPermissions::find(&model.stored, namespace, user).into_iter().flatten().map(|(name, stored)| {
                let compiled = stored.compile(&model.namespaces[&namespace].name, user);
                (name, compiled.unwrap_or([const { Pattern::nothing() }; 2]))
            });
        Self { patterns, keys: keys.collect() }
    }

    pub fn is_stored(&self) -> bool {
        self.patterns.is_some()
    }

    fn pattern(&self, right: Right) -> &Pattern {
        self.patterns.as_ref().map_or(&UNRESTRICTED, |patterns| &patterns[right as usize])
    }

    /// Whether the right holds for every name and routing key.
    fn is_unrestricted(&self, right: Right) -> bool {
        self.pattern(right).is_everything() && self.keys.is_empty()
    }

    fn allows_key(&self, right: Right, exchange: &str, key: &str) -> bool {
        self.keys.get(exchange).is_none_or(|keys| keys[usize::from(right == Right::Read)].matches(key))
    }

    pub fn may_subscribe(&self, exchange: &str) -> bool {
        self.pattern(Right::Read).matches(exchange) && self.allows_key(Right::Read, exchange, EVERY_KEY)
    }
}

/// One session's user, being asked about.
struct Judge<'a> {
    core: &'a Core,
    session: SessionId,
    names: &'a Namespace,
    grant: &'a Grant,
}

impl Judge<'_> {
    fn allows(&self, right: Right, resource: Resource<'_>) -> bool {
        let matches = |name| self.grant.pattern(right).matches(name);
        match resource {
            Resource::Queue(name) => matches(name) || self.is_private(right, self.reply_queue(name)),
            Resource::Exchange("") => matches(DEFAULT_EXCHANGE),
            Resource::Exchange(name) => matches(name) || self.is_private(right, self.temporary_exchange(name)),
            Resource::Topic(name) => match (right, name.strip_prefix(RETRY_TOPIC_PREFIX)) {
                (Right::Read | Right::Write, Some(group)) => matches(name) || self.may_use_group(group),
                (Right::Read, None) => self.grant.may_subscribe(name) || self.owns_exchange(name),
                _ => matches(name),
            },
            Resource::Group(name) if right == Right::Configure => matches(name),
            Resource::Group(name) => self.may_use_group(name),
            Resource::Subscription(queue) => self.may_read_subscription(queue),
            Resource::Everything => self.grant.pattern(right).is_everything(),
        }
    }

    /// A temporary destination, or an exclusive queue whose name the broker chose. Only the latter start with `amq.`.
    fn reply_queue(&self, name: &str) -> Option<(ObjectId, bool)> {
        let queue = &self.core.model.queues[self.names.queues.get(name)?];
        let is_temporary = queue.spec.temporary;
        (is_temporary || queue.spec.exclusive && name.starts_with("amq.")).then_some((queue.id, is_temporary))
    }

    fn temporary_exchange(&self, name: &str) -> Option<(ObjectId, bool)> {
        let id = *self.names.exchanges.get(name)?;
        self.core.model.exchanges[&id].spec.temporary.then_some((id, true))
    }

    fn owns_exchange(&self, name: &str) -> bool {
        self.is_private(Right::Read, self.temporary_exchange(name))
    }

    /// No pattern can foresee the name of a reply address. So others may answer to it, and a temporary one is its
    /// owner's to use. An owner's rights in a queue that the broker named are by pattern, as on RabbitMQ.
    fn is_private(&self, right: Right, address: Option<(ObjectId, bool)>) -> bool {
        address.is_some_and(|(id, is_temporary)| match self.core.owners.get(&id) == Some(&self.session) {
            true => is_temporary,
            false => right == Right::Write,
        })
    }

    /// A group's retries are copies from all of its topics, and its members share their queues.
    fn may_use_group(&self, name: &str) -> bool {
        let read = self.grant.pattern(Right::Read);
        read.matches(name) || !read.is_nothing() && self.unreadable_topic_of(name).is_none()
    }

    fn unreadable_topic_of(&self, group: &str) -> Option<&str> {
        let model = &self.core.model;
        let topics = model.groups[self.names.groups.get(group)?].cursors.keys().map(|id| &*model.queues[id].name);
        { topics }.find(|name| name.strip_prefix(RETRY_TOPIC_PREFIX) != Some(group) && !self.grant.may_subscribe(name))
    }

    /// What wildcards have gathered was screened for one reader, so it is that one's alone.
    fn may_read_subscription(&self, name: &str) -> bool {
        let Some(queue) = self.names.queues.get(name).map(|id| &self.core.model.queues[id]) else { return true };
        let Some(subscription) = &queue.subscription else { return self.allows(Right::Read, Resource::Queue(name)) };
        let is_reader = || subscription.reader == self.core.sessions[&self.session].admission.reader();
        let may_read = |topic: &String| match is_wildcard(topic) {
            true => is_reader() && !self.grant.pattern(Right::Read).is_nothing(),
            false => self.grant.may_subscribe(topic) || self.owns_exchange(topic),
        };
        subscription.topics.iter().all(may_read)
    }

    fn refusal(&self, right: Right, resource: Resource<'_>, user: &str) -> Error {
        let (kind, name) = match resource {
            Resource::Queue(name) => ("queue", name),
            Resource::Exchange("") => ("exchange", DEFAULT_EXCHANGE),
            Resource::Exchange(name) => ("exchange", name),
            Resource::Topic(name) => ("topic", name),
            Resource::Group(name) => ("group", name),
            Resource::Subscription(name) => ("the topics of subscription", name),
            Resource::Everything => ("every name", ".*"),
        };
        let (right, name, namespace) = (right.name(), shortened(name), &self.names.name);
        let mut text = format!("{right} access to {kind} '{name}' in vhost '{namespace}' refused for user '{user}'");
        if let (Resource::Group(group), "read") = (resource, right) {
            text.extend(self.unreadable_topic_of(group).map(|topic| format!(": it has offsets in topic '{topic}'")));
        }
        ErrorKind::AccessRefused.because(text)
    }
}

impl Core {
    /// The judge and the name of a session's user, or `None` if nothing restricts that right.
    fn judge(&self, id: SessionId, right: Right) -> Result<Option<(Judge<'_>, &str)>, Error> {
        let session = self.sessions.get(&id).ok_or_else(closed)?;
        match &session.admission.authority {
            Authority::Broker => Ok(None),
            Authority::Nobody => Err(ErrorKind::AccessRefused.because("the client has not logged in")),
            Authority::User(_, grant) if grant.is_unrestricted(right) => Ok(None),
            Authority::User(identity, grant) => {
                let names = &self.model.namespaces[&session.namespace];
                Ok(Some((Judge { core: self, session: id, names, grant }, identity.user())))
            }
        }
    }

    pub fn permit(&self, session: SessionId, right: Right, resource: Resource<'_>) -> Result<(), Error> {
        match self.judge(session, right)? {
            Some((judge, user)) if !judge.allows(right, resource) => Err(judge.refusal(right, resource, user)),
            _ => Ok(()),
        }
    }

    /// Checks a right to an exchange or topic, and then routing keys against any topic permission there.
    pub fn permit_keys<'k>(
        &self,
        session: SessionId,
        right: Right,
        resource: Resource<'_>,
        mut keys: impl Iterator<Item = &'k str>,
    ) -> Result<(), Error> {
        let Some((judge, user)) = self.judge(session, right)? else { return Ok(()) };
        if !judge.allows(right, resource) {
            return Err(judge.refusal(right, resource, user));
        }
        let (Resource::Exchange(name) | Resource::Topic(name)) = resource else { return Ok(()) };
        let is_by_topic = |id| matches!(self.model.exchanges[id].rules.routing, Routing::Topic);
        match keys.find(|key| !judge.grant.allows_key(right, name, key)) {
            Some(key) if judge.names.exchanges.get(name).is_none_or(is_by_topic) => {
                let (key, namespace) = (shortened(key), &judge.names.name);
                Err(ErrorKind::AccessRefused.because(format!(
                    "{} access to topic '{key}' in exchange '{name}' in vhost '{namespace}' refused for user '{user}'",
                    right.name()
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn may_send_as(&self, session: SessionId, user: &[u8]) -> bool {
        self.sessions.get(&session).is_some_and(|session| match &session.admission.authority {
            Authority::Broker => true,
            Authority::Nobody => false,
            Authority::User(who, _) => {
                who.user().as_bytes() == user || who.tags().iter().any(|tag| tag == IMPERSONATOR)
            }
        })
    }

    pub fn reads_nothing(&self, session: SessionId) -> bool {
        self.judge(session, Right::Read)
            .map_or(true, |judge| judge.is_some_and(|(judge, _)| judge.grant.pattern(Right::Read).is_nothing()))
    }

    pub fn reader(&self, session: SessionId) -> Option<std::sync::Arc<str>> {
        self.sessions.get(&session)?.admission.reader()
    }

    /// Whether a running consumer's user may still read what it does.
    pub(super) fn may_go_on(&self, consumer: &Consumer) -> bool {
        let queue = &self.model.queues[&consumer.queue];
        let resource = match (consumer.spec.is_on_behalf, &queue.subscription) {
            (false, _) => Resource::Queue(&queue.name),
            (true, Some(_)) => Resource::Subscription(&queue.name),
            (true, None) => return true,
        };
        self.permit(consumer.session, Right::Read, resource).is_ok()
    }
}
