//! The core's events, as frames.
//!
//! A message that an AMQP client published goes out with its stored bytes. Any other is translated, and one that
//! cannot be goes back to the core to be dead-lettered.

use std::borrow::Cow;

use junctionmq_connection::Link;
use junctionmq_core::{ChannelId, ConsumerId, Delivery, Event, Outcome};
use junctionmq_message::{FormatId, Message, TranslateError};

use super::Exception;
use super::channel::{After, Channel, Command, Reply, Status};
use super::established::{Channels, Established};
use super::handshake::FRAME_MAX;
use super::topology::count;
use crate::message::{Marks, translate};
use crate::wire::method::{BasicAck, BasicCancel, BasicDeliver, BasicGet, BasicGetOk, BasicNack};
use crate::wire::{write_content, write_method};

/// What a header frame of the largest size has room for, after its own fields.
const MAX_PROPERTIES_BYTES: usize = FRAME_MAX as usize - 20;

/// A message's properties and body in AMQP's encoding.
type Encoded<'m> = (Cow<'m, [u8]>, Cow<'m, [u8]>);

impl Established {
    pub fn handle(&mut self, event: Event<Reply>, link: &mut Link) -> Result<(), Exception> {
        match event {
            _ if link.is_closing() => {}
            Event::Delivery(delivery) => {
                if let Err(cause) = self.deliver(&delivery, &mut link.out) {
                    return self.withdraw(&delivery, cause);
                }
            }
            Event::Reply(channel, reply) => self.channels.send(channel, reply, link),
            Event::Cancelled(channel, consumer) => self.channels.notify_cancelled(channel, consumer, &mut link.out),
            Event::TimedOut(channel, after) => {
                let (number, ms) = (self.channels.numbers.get(&channel).copied().unwrap_or(0), after.as_millis());
                let cause =
                    format!("delivery acknowledgement on channel {number} timed out. Timeout value used: {ms} ms");
                return self.command(channel, |_| Err(Exception::precondition(cause)));
            }
            // The loop offers paused input again after any event, and AMQP asks for none of the others.
            Event::Resume | Event::Browsed(..) | Event::Drained(..) | Event::Name(..) | Event::Topic(..) => {}
        }
        Ok(())
    }

    fn deliver(&mut self, delivery: &Delivery, out: &mut Vec<u8>) -> Result<(), TranslateError> {
        let message = delivery.message();
        let (properties, body) = self.content(&message)?;
        let Channels { shared, slots, numbers, .. } = &mut self.channels;
        let Some(slot) = numbers.get(&delivery.channel).and_then(|number| slots.get(number)) else { return Ok(()) };
        let properties = shared.rewriter.for_delivery(&message.envelope, &properties, Marks::of(delivery))?;
        write_delivery_method(out, &slot.channel, delivery, &message);
        write_content(out, slot.channel.number, properties, &body, shared.terms.frame_max);
        Ok(())
    }

    fn content<'m>(&mut self, message: &Message<'m>) -> Result<Encoded<'m>, TranslateError> {
        if message.envelope.format == FormatId::AMQP {
            return Ok((message.properties.into(), message.body.into()));
        }
        let now = message.envelope.expires_at().map_or(0, |_| self.session.lock().now());
        let options = self.session.options();
        let (properties, body) = translate(options.formats.of(message)?, message, options.max_message_bytes, now)?;
        if properties.len() > MAX_PROPERTIES_BYTES {
            return Err(TranslateError(format!("{} bytes of properties do not fit an AMQP frame", properties.len())));
        }
        Ok((properties.into(), body))
    }

    /// Gives back a delivery that could not be sent. A get then tries the next message.
    fn withdraw(&mut self, delivery: &Delivery, cause: TranslateError) -> Result<(), Exception> {
        self.command(delivery.channel, |command| {
            let outcome = Outcome::Untranslatable(cause.0.into());
            command.core.settle(delivery.channel, delivery.tag..=delivery.tag, outcome, None)?;
            match delivery.consumer {
                Some(_) => Ok(()),
                None => command.get(BasicGet { queue: &delivery.queue, no_ack: command.channel.get_no_ack }),
            }
        })
    }

    /// Acts on a channel, if it is still open.
    fn command(
        &mut self,
        id: ChannelId,
        act: impl FnOnce(&mut Command<'_, '_>) -> Result<(), Exception>,
    ) -> Result<(), Exception> {
        let Channels { shared, slots, numbers, .. } = &mut self.channels;
        let slot = numbers.get(&id).and_then(|number| slots.get_mut(number));
        let Some(slot) = slot.filter(|slot| slot.channel.status == Status::Open) else { return Ok(()) };
        let mut command = Command { core: &mut self.session.lock(), shared, channel: &mut slot.channel };
        act(&mut command).or_else(|exception| command.fail(exception))
    }
}

fn write_delivery_method(out: &mut Vec<u8>, channel: &Channel, delivery: &Delivery, message: &Message<'_>) {
    let (delivery_tag, redelivered, exchange) = (delivery.tag, delivery.redelivered, message.envelope.exchange);
    let routing_key = match (exchange, message.envelope.routing_key) {
        // Another protocol sent it straight to the queue, which an AMQP client does by the queue's name.
        ("", "") => &delivery.queue,
        (_, key) => key,
    };
    if let Some(consumer) = delivery.consumer {
        let consumer_tag = channel.tags.get(&consumer).expect("no delivery follows a consumer's end");
        let deliver = BasicDeliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key };
        write_method(out, channel.number, &deliver);
    } else {
        let message_count = count(delivery.remaining);
        write_method(
            out,
            channel.number,
            &BasicGetOk { delivery_tag, redelivered, exchange, routing_key, message_count },
        );
    }
}

impl Channels {
    fn channel(&mut self, id: ChannelId) -> Option<&mut Channel> {
        Some(&mut self.slots.get_mut(self.numbers.get(&id)?)?.channel)
    }

    fn send(&mut self, id: ChannelId, reply: Reply, link: &mut Link) {
        match reply {
            Reply::Confirm { channel, tag, multiple, refused: false } => {
                write_method(&mut link.out, channel, &BasicAck { delivery_tag: tag, multiple });
            }
            Reply::Confirm { channel, tag, multiple, refused: true } => {
                write_method(&mut link.out, channel, &BasicNack { delivery_tag: tag, multiple, requeue: false });
            }
            Reply::Frames(frames, after) => {
                self.shared.waiting_bytes -= frames.len();
                link.out.extend_from_slice(&frames);
                match after {
                    After::Nothing => {}
                    After::ForgetConsumer(consumer) => drop(self.channel(id).map(|it| it.tags.remove(&consumer))),
                    After::CloseChannel(number) => self.on_close_sent(number, link),
                    After::CloseConnection => link.close(),
                }
            }
        }
    }

    fn notify_cancelled(&mut self, id: ChannelId, consumer: ConsumerId, out: &mut Vec<u8>) {
        let notify = self.shared.terms.notify_cancel;
        if let Some(channel) = self.channel(id)
            && let Some(tag) = channel.tags.remove(&consumer)
            && channel.drop_consumer(&tag, consumer)
            && notify
        {
            write_method(out, channel.number, &BasicCancel { consumer_tag: &tag, no_wait: true });
        }
    }
}
