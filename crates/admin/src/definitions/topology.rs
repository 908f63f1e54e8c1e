//! Merges exchanges, queues, bindings, topics, groups and durable subscriptions.

use std::time::Duration;

use junctionmq_core::{BindingSpec, Error, ExchangeSpec, QueueSpec, Subscription, Target, TopicSpec};
use junctionmq_import::definitions::{self as given, Definitions, DestinationType, Object, SelectorDialect};
use junctionmq_jms::{self as jms, Destination, Durable, Kind};
use junctionmq_message::Table;
use junctionmq_selector::Dialect;

use super::merge::{Merge, Standing, vhost_of};
use crate::{ApiError, ApiResult, json};

fn table(object: &Object) -> ApiResult<Table> {
    json::to_table(object.clone().into()).map_err(ApiError::bad_request)
}

impl Merge {
    pub(super) fn merge_topology(&mut self, all: &Definitions) {
        // Before the exchanges, so that an exchange of a topic's name is still another broker's.
        all.topics.iter().for_each(|topic| self.note_if_shared(topic));
        let topics = std::collections::BTreeSet::from_iter(all.topics.iter().map(|topic| (&topic.vhost, &topic.name)));
        all.exchanges
            .iter()
            .for_each(|exchange| self.exchange(exchange, topics.contains(&(&exchange.vhost, &exchange.name))));
        all.queues.iter().for_each(|queue| self.queue(queue));
        all.topics.iter().for_each(|topic| self.topic(topic));
        all.groups.iter().for_each(|group| self.group(group));
        all.durable_subscriptions.iter().for_each(|subscription| self.durable_subscription(subscription));
        all.bindings.iter().for_each(|binding| self.binding(binding));
    }

    fn warn_shared(&mut self, kind: &str, vhost: &str, name: &str, other: &str) {
        let text = format!(
            "the name of {kind} '{name}' in vhost '{vhost}' collides with {other}; the clients of both now share it"
        );
        self.report.warnings.push(text);
    }

    /// The standing of a queue or exchange whose name is taken, given which of the two were created by use.
    fn shared(
        &mut self,
        (kind, vhost, name): (&str, &str, &str),
        implicit: (bool, bool),
        check: Result<(), Error>,
    ) -> Standing {
        match (implicit, check) {
            ((true, true), _) | ((false, false), Ok(())) => Standing::Same,
            ((false, false), Err(error)) => Standing::Clashes(error.text),
            ((true, false), _) => Standing::Clashes(format!(
                "an AMQP client has declared a {kind} of this name; the clients of both share it"
            )),
            ((false, true), _) => {
                self.warn_shared(kind, vhost, name, "one that JMS, STOMP or RocketMQ uses");
                Standing::Missing
            }
        }
    }

    fn exchange(&mut self, given: &given::Exchange, is_topic: bool) {
        let (vhost, name) = (vhost_of(&given.vhost), &*given.name);
        let examine = |merge: &mut Self| {
            let mut spec = ExchangeSpec::new(&given.kind);
            (spec.durable, spec.auto_delete, spec.internal) = (given.durable, given.auto_delete, given.internal);
            spec.arguments = table(&given.arguments)?;
            let standing = match merge.operator.exchange_reports(vhost, Some(name), u64::MAX).pop() {
                // RabbitMQ's own, which older versions export.
                _ if name.is_empty() || name.starts_with("amq.") => Standing::Same,
                None => spec.check(name, None).map(|()| Standing::Missing)?,
                Some(current) if given.implicit && current.feeds_topic && !is_topic => {
                    Standing::Clashes("RocketMQ has a topic of this name; the clients of both share it".into())
                }
                Some(current) => merge.shared(
                    ("exchange", vhost, name),
                    (given.implicit, current.spec.is_implicit()),
                    spec.check(name, Some(&current.spec)),
                ),
            };
            Ok((standing, spec))
        };
        self.entry(("exchange", Some(vhost), name), examine, |merge, spec| {
            merge.act(vhost, |core| {
                if given.implicit { core.ensure_exchange(name) } else { core.declare_exchange(name, spec) }
            })
        });
    }

    fn queue(&mut self, given: &given::Queue) {
        let (vhost, name) = (vhost_of(&given.vhost), &*given.name);
        let examine = |merge: &mut Self| {
            let mut spec = QueueSpec::default();
            (spec.durable, spec.auto_delete, spec.arguments) =
                (given.durable, given.auto_delete, table(&given.arguments)?);
            if let Some(kind) = given.kind.as_deref().filter(|_| spec.arguments.get("x-queue-type").is_none()) {
                spec.arguments.insert("x-queue-type", kind);
            }
            spec.check(name, None)?;
            let standing = match merge.operator.queue_reports(vhost, Some(name), u64::MAX).pop() {
                None => Standing::Missing,
                Some(current) => {
                    // One with no type got its vhost's default.
                    let mut typed = spec.clone();
                    if spec.arguments.get("x-queue-type").is_none() {
                        typed.arguments.insert("x-queue-type", current.kind.name());
                    }
                    merge.shared(
                        ("queue", vhost, name),
                        (given.implicit, current.spec.is_implicit()),
                        typed.check(name, Some(&current.spec)),
                    )
                }
            };
            Ok((standing, spec))
        };
        self.entry(("queue", Some(vhost), name), examine, |merge, spec| {
            merge.act(vhost, |core| {
                if given.implicit || given.jms_defaults {
                    // The first does for a name that is a wildcard, and the second feeds a virtual topic's queue.
                    core.ensure_queue(name)?;
                    jms::ensure(core, &Destination::new(Kind::Queue, name))?;
                }
                if given.implicit { Ok::<_, ApiError>(()) } else { Ok(core.declare_queue(name, spec).map(drop)?) }
            })
        });
    }

    fn binding(&mut self, given: &given::Binding) {
        let (vhost, source) = (vhost_of(&given.vhost), &*given.source);
        let (kind, destination) = match given.destination_type {
            DestinationType::Queue => ("queue", Target::Queue(&given.destination)),
            DestinationType::Exchange => ("exchange", Target::Exchange(&given.destination)),
        };
        let examine = |merge: &mut Self| {
            // A vhost that a trial has not made would have RabbitMQ's own exchanges.
            let exists = |target| {
                merge
                    .look(vhost, |core| Some(core.exists(target)))
                    .unwrap_or(matches!(target, Target::Exchange(name) if name.starts_with("amq.")))
            };
            merge.require("exchange", vhost, source, exists(Target::Exchange(source)))?;
            merge.require(kind, vhost, &given.destination, exists(destination))?;
            let binding =
                BindingSpec { source, destination, key: &given.routing_key, arguments: table(&given.arguments)? };
            let is_bound =
                source.is_empty() || merge.look(vhost, |core| Some(core.is_bound(binding.clone()))) == Some(true);
            Ok((if is_bound { Standing::Same } else { Standing::Missing }, binding))
        };
        let name = format!("{source} -> {} ({})", given.destination, given.routing_key);
        self.entry(("binding", Some(vhost), &name), examine, |merge, binding| {
            merge.act(vhost, |core| core.bind(binding))
        });
    }

    fn note_if_shared(&mut self, given: &given::Topic) {
        let vhost = vhost_of(&given.vhost);
        let exchange = self.operator.exchange_reports(vhost, Some(&given.name), u64::MAX).pop();
        if exchange.is_some_and(|exchange| !exchange.feeds_topic && exchange.spec.is_implicit()) {
            self.warn_shared("topic", vhost, &given.name, "a JMS or STOMP topic");
        }
    }

    fn topic(&mut self, given: &given::Topic) {
        let (vhost, name) = (vhost_of(&given.vhost), &*given.name);
        let examine = |merge: &mut Self| {
            let mut spec = TopicSpec::new(given.read_queues);
            (spec.write_partitions, spec.readable, spec.writable) =
                (given.write_queues, given.readable, given.writable);
            (spec.max_age, spec.max_bytes) = (given.max_age_ms.map(Duration::from_millis), given.max_bytes);
            spec.attributes = table(&given.attributes)?;
            Ok((Standing::of(merge.look(vhost, |core| core.topic(name).cloned()).as_ref(), &spec), spec))
        };
        self.entry(("topic", Some(vhost), name), examine, |merge, spec| {
            merge.act(vhost, |core| core.declare_topic(name, spec))
        });
    }

    fn group(&mut self, given: &given::Group) {
        let (vhost, name) = (vhost_of(&given.vhost), &*given.name);
        let examine = |merge: &mut Self| {
            let (settings, current) = (table(&given.settings)?, merge.look(vhost, |core| core.group(name).cloned()));
            Ok((Standing::of(current.map(|current| current.equivalent(&settings)), true), settings))
        };
        self.entry(("group", Some(vhost), name), examine, |merge, settings| {
            merge.act(vhost, |core| {
                core.declare_group(name, settings)?;
                for topic in &given.topics {
                    for queue in 0..core.topic(topic).map_or(0, |spec| spec.read_partitions) {
                        if core.group_offset(topic, name, queue).is_none() {
                            let end = core.partition(topic, queue)?.end;
                            core.commit_offset(topic, name, queue, end)?;
                        }
                    }
                }
                Ok::<_, Error>(())
            })
        });
    }

    fn durable_subscription(&mut self, given: &given::DurableSubscription) {
        let (vhost, durable) = (vhost_of(&given.vhost), Durable { client_id: &given.client_id, name: &given.name });
        let examine = |merge: &mut Self| {
            let dialect = if given.selector_dialect == SelectorDialect::Stomp { Dialect::Stomp } else { Dialect::Jms };
            let selector = jms::parse_selector(given.selector.as_deref(), dialect)?;
            let wanted = Subscription { topics: given.topics.clone(), selector, ..Subscription::default() };
            let current = merge
                .operator
                .queue_reports(vhost, Some(&durable.queue()?), u64::MAX)
                .pop()
                .and_then(|queue| queue.subscription);
            // Subscribing anew would drop its messages.
            let standing = match current {
                Some(current) if (&current.topics, &current.selector) == (&wanted.topics, &wanted.selector) => {
                    Standing::Same
                }
                Some(_) => Standing::Clashes("it exists with other topics or another selector".into()),
                None => Standing::Missing,
            };
            Ok((standing, wanted))
        };
        let name = format!("{} of {}", given.name, given.client_id);
        self.entry(("durable subscription", Some(vhost), &name), examine, |merge, wanted| {
            merge.act(vhost, |core| durable.open(core, wanted).map(drop))
        });
    }
}
