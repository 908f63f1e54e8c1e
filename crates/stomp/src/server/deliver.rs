//! Turns the core's events into frames. A message of any protocol becomes a `MESSAGE` through its neutral view.
//!
//! Frames are written without the core's lock. What they leave for the core to do is done afterwards, as chores.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use junctionmq_core::{ChannelId, ConsumerId, Delivery, Event, Locked, NameChange, Options, Outcome};
use junctionmq_jms::{self as jms, Destination};
use junctionmq_message::property::GROUP;
use junctionmq_message::{Body, Envelope, Table, TranslateError, Value, View};

use super::Reply;
use super::send::RESERVED;
use super::state::State;
use super::subscription::{AckMode, Subscription};
use crate::transformation::Transformation;
use crate::wire::{Command, Frame, Version};

/// Something to do in the core for a subscription.
pub struct Chore(ChannelId, Task);

enum Task {
    /// Settles deliveries of an `auto` subscription.
    Accept(RangeInclusive<u64>),
    Untranslatable(u64, TranslateError),
    Name(NameChange),
    Cancelled(ConsumerId),
}

impl State {
    /// Appends the frame for an event, if it has one.
    pub fn write(&mut self, event: Event<Reply>, options: &Options, out: &mut Vec<u8>, chores: &mut Vec<Chore>) {
        match event {
            Event::Delivery(delivery) => self.deliver(&delivery, options, out, chores),
            Event::Browsed(channel, _) => self.end_browsing(channel, out),
            Event::Name(channel, change) => chores.push(Chore(channel, Task::Name(change))),
            Event::Cancelled(channel, reader) => chores.push(Chore(channel, Task::Cancelled(reader))),
            _ => {}
        }
    }

    pub fn finish(&mut self, core: &mut Locked<'_, Reply>, Chore(channel, task): Chore) {
        let Some(subscription) = self.subscriptions.get_mut(&channel) else { return };
        let outcome = match task {
            Task::Accept(tags) => {
                let settled = core.settle(channel, tags.clone(), Outcome::Accept, None);
                core.add_credit(channel, tags.count() as i64);
                settled.map(drop).map_err(jms::Error::from)
            }
            Task::Untranslatable(tag, cause) => {
                let settled = core.settle(channel, tag..=tag, Outcome::Untranslatable(cause.0.into()), None);
                settled.map(drop).map_err(jms::Error::from)
            }
            Task::Name(change) => return subscription.consumer.on_name(core, &change),
            Task::Cancelled(reader) => subscription.consumer.on_cancelled(core, reader),
        };
        if let Err(error) = outcome {
            core.reply(self.channel, Reply::error(error, None, self.version));
        }
    }

    fn deliver(&mut self, delivery: &Delivery, options: &Options, out: &mut Vec<u8>, chores: &mut Vec<Chore>) {
        let (channel, tag) = (delivery.channel, delivery.tag);
        // If the subscription has ended since, the core has requeued the message.
        let Some(subscription) = self.subscriptions.get(&channel) else { return };
        let needs_ack = subscription.mode != AckMode::Auto;
        let ack_id = (needs_ack && self.version == Version::V1_2).then(|| {
            self.ack_ids += 1;
            self.ack_ids.to_string()
        });
        match (self.write_message(subscription, delivery, ack_id.as_deref(), options, out), chores.last_mut()) {
            (Err(cause), _) => chores.push(Chore(channel, Task::Untranslatable(tag, cause))),
            (Ok(id), _) if needs_ack => self.unsettled.insert((channel, tag), Arc::from(ack_id.unwrap_or(id))),
            (Ok(_), Some(Chore(last, Task::Accept(tags)))) if *last == channel && tags.end() + 1 == tag => {
                *tags = *tags.start()..=tag;
            }
            (Ok(_), _) => chores.push(Chore(channel, Task::Accept(tag..=tag))),
        }
    }

    /// Appends a `MESSAGE`, and returns its id.
    fn write_message(
        &self,
        subscription: &Subscription,
        delivery: &Delivery,
        ack_id: Option<&str>,
        options: &Options,
        out: &mut Vec<u8>,
    ) -> Result<String, TranslateError> {
        let message = delivery.message();
        let (format, envelope) = (options.formats.of(&message)?, &message.envelope);
        let (mut view, body) = (format.view(&message)?, format.body(&message, options.max_message_bytes)?);
        jms::adjust_properties(&mut view.properties, envelope, delivery.number);
        let (body, is_text) = render(body, subscription.transformation, &mut view);
        let id = view.id.take().unwrap_or_else(|| format!("ID:junctionmq:{}", delivery.number));

        let show = |destination: Destination| self.addresses.show(&destination);
        let frame = Frame { body: &body, ..Frame::new(Command::Message) }
            .with("destination", show(subscription.consumer.destination_of(delivery, envelope.exchange)))
            .with("message-id", &id)
            .with_optional("subscription", subscription.id.as_ref())
            .with_optional("ack", ack_id)
            // Clients take this header to mean a `BytesMessage`, so text has it only if it cannot do without.
            .with_optional("content-length", (!is_text || body.contains(&0)).then(|| body.len().to_string()))
            .with_optional("redelivered", delivery.redelivered.then_some("true"))
            .with_optional("reply-to", view.reply_to.take().map(Destination::from_reply_address).map(show))
            .with_optional("original-destination", jms::original_destination(envelope, &delivery.queue).map(show));
        with_properties(with_headers(frame, envelope, &view), &view.properties).encode(self.version, out);
        Ok(id)
    }

    fn end_browsing(&mut self, channel: ChannelId, out: &mut Vec<u8>) {
        let Some(browser) = self.subscriptions.get_mut(&channel) else { return };
        if browser.consumer.on_browsed() {
            let destinations = Vec::from_iter(browser.destinations.iter().map(|one| self.addresses.show(one)));
            Frame::new(Command::Message)
                .with("destination", destinations.join(","))
                .with("message-id", "0")
                .with_optional("subscription", browser.id.as_ref())
                .with("browser", "end")
                .encode(self.version, out);
        }
    }
}

/// The bytes of a body, and whether they are text. Adds to `view` what describes them.
fn render<'a>(body: Body<'a>, wanted: Option<Transformation>, view: &mut View) -> (Cow<'a, [u8]>, bool) {
    if let Body::Map(map) = &body {
        let senders =
            view.properties.get("transformation").and_then(Value::as_str).and_then(Transformation::from_header);
        if let Some(notation) = wanted.or(senders) {
            view.properties.insert("transformation", notation.header());
            view.content_type = None;
            return (notation.write(map).into_bytes().into(), true);
        }
    }
    // ActiveMQ gives plain text no type.
    if view.content_type.is_none() && !matches!(body, Body::Text(_)) {
        view.content_type = body.content_type().map(String::from);
    }
    let is_text = !matches!(body, Body::Bytes(_) | Body::Object(_));
    (body.into_bytes(), is_text)
}

fn with_headers<'a>(frame: Frame<'a>, envelope: &Envelope<'a>, view: &'a View) -> Frame<'a> {
    frame
        .with("priority", jms::priority(envelope).to_string())
        .with("expires", envelope.expires_at().unwrap_or(0).to_string())
        .with("timestamp", view.sent.unwrap_or(envelope.arrived).to_string())
        .with_optional("persistent", envelope.persistent.then_some("true"))
        .with_optional("correlation-id", view.correlation_id.as_ref())
        .with_optional("type", view.kind.as_ref())
        .with_optional("content-type", view.content_type.as_ref())
        .with_optional("JMSXUserID", view.user.as_ref())
        .with_optional(GROUP, envelope.group)
}

/// Leaves out a property that a client would take for one of the broker's headers.
fn with_properties<'a>(mut frame: Frame<'a>, properties: &'a Table) -> Frame<'a> {
    let own = frame.headers.len();
    for (name, value) in properties.iter() {
        if !RESERVED.contains(&name) && !frame.headers[..own].iter().any(|(taken, _)| taken == name) {
            frame = frame.with(name, value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed));
        }
    }
    frame
}
