//! Follows a message from one exchange to every queue that takes it.

use junctionmq_message::Value;
use smallvec::{SmallVec, smallvec};

use super::exchange::Exchange;
use super::inspect::Inspected;
use super::{Model, Namespace, ObjectId};

/// Where a message goes.
#[derive(Debug, Default)]
pub struct Routes {
    /// Ascending, each once.
    pub queues: Vec<ObjectId>,
    /// Delaying exchanges that hold it back, each for so many milliseconds, and route it afterwards.
    pub delays: Vec<(ObjectId, u64)>,
    /// Queues and exchanges that one exchange chose.
    chosen: Vec<ObjectId>,
}

impl Model {
    /// Fills `routes` for a message that is sent to `exchange`, or to the default exchange if that is `None`.
    pub fn route(
        &self,
        namespace: &Namespace,
        exchange: Option<ObjectId>,
        message: &Inspected<'_>,
        may_delay: bool,
        routes: &mut Routes,
    ) {
        routes.queues.clear();
        routes.delays.clear();
        let mut pending: SmallVec<[Option<ObjectId>; 4]> = smallvec![exchange];
        let mut visited = foldhash::HashSet::default();
        while let Some(next) = pending.pop() {
            let Some(id) = next else {
                routes.queues.extend(message.envelope().routing_keys().filter_map(|key| namespace.queues.get(key)));
                continue;
            };
            let current = &self.exchanges[&id];
            if may_delay && let Some(delay_ms) = delay_ms(current, message) {
                routes.delays.push((id, delay_ms));
                continue;
            }
            self.choose(namespace, current, message, &mut routes.chosen);
            for destination in routes.chosen.drain(..) {
                if self.queues.contains_key(&destination) {
                    routes.queues.push(destination);
                } else if Some(destination) != exchange && visited.insert(destination) {
                    pending.push(Some(destination));
                }
            }
        }
        routes.queues.sort_unstable();
        routes.queues.dedup();
    }

    /// Adds what one exchange sends the message on to: its bindings, topic and subscribers, or else its alternate.
    fn choose(&self, namespace: &Namespace, exchange: &Exchange, message: &Inspected<'_>, chosen: &mut Vec<ObjectId>) {
        exchange.route(message, chosen);
        chosen.extend(namespace.topics.get(&exchange.name));
        if !namespace.subscribers.is_empty() {
            namespace.subscribers.visit(&exchange.name, |queue| {
                let subscription =
                    self.queues[&queue].subscription.as_deref().expect("a subscriber has a subscription");
                let origin = message.envelope().origin;
                let own = origin.is_some() && subscription.except_origin.as_deref() == origin;
                if !own && subscription.selector.as_ref().is_none_or(|selector| message.matches(selector, 0)) {
                    chosen.push(queue);
                }
            });
        }
        match exchange.rules.alternate.as_deref().filter(|_| chosen.is_empty()) {
            Some("") => chosen.extend(message.envelope().routing_keys().filter_map(|key| namespace.queues.get(key))),
            Some(alternate) => chosen.extend(namespace.exchanges.get(alternate)),
            None => {}
        }
    }
}

/// How long a delaying exchange holds the message: its `x-delay`, if that is from 1 to 2^32 - 1.
fn delay_ms(exchange: &Exchange, message: &Inspected<'_>) -> Option<u64> {
    let value = exchange.rules.delays.then(|| message.property("x-delay"))??;
    let delay = match value {
        Value::Text(text) => text.trim().parse::<f64>().ok()? as i64,
        _ => value.as_int().or_else(|| Some(value.as_float()? as i64))?,
    };
    u32::try_from(delay).ok().filter(|delay| *delay > 0).map(u64::from)
}
