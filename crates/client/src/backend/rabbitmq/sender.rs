//! Publishes with confirms.

use std::collections::VecDeque;
use std::sync::Arc;

use junctionmq_amqp::wire::method::{BasicPublish, ConfirmSelect, QueueDeclare};
use junctionmq_amqp::wire::{self, Field, ReplyCode, TableBuf};

use super::connection::{CHANNEL, Connection, Event};
use super::delay::Ladder;
use super::message;
use crate::backend::side_queue;
use crate::engine::{Outbox, Parcel, Route, Running};
use crate::{Error, ErrorKind, Result};

struct Sender {
    connection: Connection,
    outbox: Arc<Outbox>,
    /// The outbox's tickets by the broker's tags, from `confirmed + 1`.
    tickets: VecDeque<Option<u64>>,
    confirmed: u64,
    declared: Vec<Route>,
    ladder: Ladder,
    headers: TableBuf,
    properties: Vec<u8>,
}

pub async fn open(outbox: Arc<Outbox>) -> Result<Running> {
    let mut connection = Connection::open(&outbox.entry).await?;
    connection.ensure_exchange(&outbox.entry).await?;
    connection.call(CHANNEL, &ConfirmSelect::default()).await?;
    let (tickets, declared, ladder, headers, properties) = Default::default();
    Ok(Box::pin(Sender { connection, outbox, tickets, confirmed: 0, declared, ladder, headers, properties }.run()))
}

impl Sender {
    async fn run(mut self) -> Result<()> {
        loop {
            let has_room = self.connection.socket.output.is_empty();
            tokio::select! {
                has_more = self.outbox.wait(), if has_room => {
                    if !has_more {
                        return self.connection.close().await;
                    }
                    self.outbox.take_out().iter().for_each(|parcel| self.publish(parcel));
                }
                transferred = self.connection.socket.transfer() => {
                    transferred?;
                    self.take_events()?;
                }
            }
        }
    }

    fn publish(&mut self, Parcel { ticket, route, delivery }: &Parcel) {
        let (entry, envelope) = (&self.outbox.entry, &*delivery.0);
        let (queue, delay, mut first_level) = (side_queue(entry, *route), envelope.time_left(), None);
        self.headers.clear();
        match &queue {
            Some(queue) if !self.declared.contains(route) => {
                self.connection
                    .write(CHANNEL, &QueueDeclare { queue, durable: true, no_wait: true, ..Default::default() });
                self.declared.push(*route);
            }
            Some(_) => {}
            None if delay.is_zero() => {}
            None if self.connection.is_junctionmq => {
                _ = self.headers.push("x-deliver-after", Field::I64(delay.as_millis() as i64))
            }
            None => {
                first_level = Some(self.ladder.enter(&mut self.connection, &entry.exchange, delay, &mut self.headers))
            }
        }
        // A topic that no group has subscribed to takes a message and keeps nothing, as on the other brokers.
        let mandatory = queue.is_some() || first_level.is_some();
        let (exchange, routing_key) = match &queue {
            Some(queue) => ("", queue.as_str()),
            None => (first_level.as_deref().unwrap_or(&entry.exchange), message::routing_key(envelope)),
        };
        self.properties.clear();
        message::write_properties(envelope, queue.is_some(), &mut self.headers, &mut self.properties);
        self.connection.write(CHANNEL, &BasicPublish { exchange, routing_key, mandatory, immediate: false });
        let (output, frame_max) = (&mut self.connection.socket.output, self.connection.frame_max);
        wire::write_content(output, CHANNEL, &self.properties, delivery.body(), frame_max);
        self.tickets.push_back(Some(*ticket));
    }

    fn take_events(&mut self) -> Result<()> {
        while let Some(event) = self.connection.next_event()? {
            match event {
                Event::Confirm { tag, multiple, is_taken } => {
                    let end = tag.saturating_sub(self.confirmed).min(self.tickets.len() as u64) as usize;
                    let start = if multiple { 0 } else { end.saturating_sub(1) };
                    let refused = || ErrorKind::Refused.because("the broker refused the message; a queue may be full");
                    let answer = if is_taken { Ok(None) } else { Err(refused()) };
                    self.outbox.settle(self.tickets.range_mut(start..end).filter_map(Option::take), answer);
                    while self.tickets.pop_front_if(|ticket| ticket.is_none()).is_some() {
                        self.confirmed += 1;
                    }
                }
                Event::Blocked(reason) => {
                    let blocked =
                        |reason| ErrorKind::Refused.because(format_args!("the broker blocks publishers: {reason}"));
                    self.outbox.set_trouble(reason.map(blocked));
                }
                // The next connection declares what was deleted.
                Event::ChannelClosed(refusal) if refusal.is(ReplyCode::NotFound) => {
                    return Err(self.connection.socket.lost(Error::from(refusal)));
                }
                Event::ChannelClosed(refusal) => return Err(refusal.into()),
                Event::Reply { .. } => {}
            }
        }
        Ok(())
    }
}
