//! Permissions, as a front end meets them. The commands of [`Locked`] check what they need themselves.

use junctionmq_message::{Envelope, Table, Value};

use crate::model::record::stored_message;
use crate::spec::subscription::is_wildcard;
use crate::{BindingSpec, Error, Identity, Locked, LoginError, Subscription, Target};

/// Before a group's name, the topic that holds its retries. Whoever may use the group may read and write it.
pub const RETRY_TOPIC_PREFIX: &str = "%RETRY%";

/// The three things that a [`Permission`](crate::Permission) has a pattern for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    /// Creating, changing and deleting.
    Configure,
    /// Sending to.
    Write,
    /// Taking or copying messages from.
    Read,
}

impl Right {
    /// Its name in permissions and errors.
    pub fn name(self) -> &'static str {
        ["configure", "write", "read"][self as usize]
    }
}

/// What a right is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource<'a> {
    /// A queue.
    Queue(&'a str),
    /// An exchange. The default one is matched as `amq.default`.
    Exchange(&'a str),
    /// All that is sent to the exchange of this name, as a topic's reader or a subscriber gets it.
    Topic(&'a str),
    /// A group. It may be used by whoever may read its name, or every topic that it has offsets in.
    Group(&'a str),
    /// The topics that feed the queue of this name.
    Subscription(&'a str),
    /// Every name, present or future, which only the pattern `.*` covers.
    Everything,
}

impl<'a> From<Target<'a>> for Resource<'a> {
    fn from(target: Target<'a>) -> Self {
        match target {
            Target::Exchange(name) => Self::Exchange(name),
            Target::Queue(name) => Self::Queue(name),
        }
    }
}

impl<R> Locked<'_, R> {
    /// Makes the commands that follow this user's, in a protocol that puts its credentials in each request. It costs
    /// little while the user stays the same. If it fails, carry out nothing for that request.
    pub fn act_as(&mut self, identity: &Identity) -> Result<(), LoginError> {
        self.core.act_as(self.session, identity)
    }

    /// Fails as `AccessRefused` unless the session's user has the right. Cheap enough to call for every message.
    pub fn permit(&self, right: Right, resource: Resource<'_>) -> Result<(), Error> {
        if self.is_on_behalf { Ok(()) } else { self.core.permit(self.session, right, resource) }
    }

    /// Whether a message may name `user` as its sender: that is the session's user, or this has the tag `impersonator`.
    pub fn may_send_as(&self, user: &[u8]) -> bool {
        self.core.may_send_as(self.session, user)
    }

    /// Carries out commands unchecked, for the plumbing behind something that has been [permitted](Locked::permit).
    /// A consumer that is started so lasts while its user may read its queue's [subscription](Resource::Subscription).
    pub fn on_behalf<T>(&mut self, commands: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_on_behalf, true);
        let outcome = commands(self);
        self.is_on_behalf = before;
        outcome
    }

    /// Checks that the user may read the topics that a subscription names, and has its wildcards bring only topics
    /// that the user may read at the time.
    pub fn screen(&self, subscription: &mut Subscription) -> Result<(), Error> {
        for topic in subscription.topics.iter().filter(|_| !self.is_on_behalf) {
            if !is_wildcard(topic) || self.core.reads_nothing(self.session) {
                self.permit(Right::Read, Resource::Topic(topic))?;
            } else {
                subscription.reader = self.core.reader(self.session);
            }
        }
        Ok(())
    }

    pub(super) fn permit_send(&self, to: Resource<'_>, envelope: &Envelope<'_>) -> Result<(), Error> {
        if self.is_on_behalf {
            return Ok(());
        }
        self.core.permit_keys(self.session, Right::Write, to, envelope.routing_keys())
    }

    pub(super) fn permit_binding(&self, binding: &BindingSpec<'_>) -> Result<(), Error> {
        if self.is_on_behalf {
            return Ok(());
        }
        self.permit(Right::Write, binding.destination.into())?;
        self.core.permit_keys(self.session, Right::Read, Resource::Exchange(binding.source), [binding.key].into_iter())
    }

    /// A declaration whose argument `onward` names an exchange sends messages on to that, as a binding does.
    pub(super) fn permit_declaration(&self, of: Resource<'_>, arguments: &Table, onward: &str) -> Result<(), Error> {
        self.permit(Right::Configure, of)?;
        let Some(exchange) = arguments.get(onward).and_then(Value::as_str) else { return Ok(()) };
        self.permit(Right::Read, of)?;
        self.permit(Right::Write, Resource::Exchange(exchange))
    }

    /// Whether the user may write to the topic that a held message is for.
    pub(super) fn may_decide(&mut self, lane: u16, number: u64) -> bool {
        self.permit(Right::Write, Resource::Everything).is_ok() || {
            let stored =
                self.core.find_held(self.session, lane, number).and_then(|(_, entry)| self.core.read(entry.span));
            stored.is_some_and(|stored| {
                self.permit(Right::Write, Resource::Topic(stored_message(&stored).envelope.exchange)).is_ok()
            })
        }
    }

    /// Checks that the user may read a topic as a member of a group.
    pub fn permit_reading(&self, topic: &str, group: &str) -> Result<(), Error> {
        self.permit(Right::Read, Resource::Topic(topic))?;
        self.permit(Right::Read, Resource::Group(group))
    }
}
