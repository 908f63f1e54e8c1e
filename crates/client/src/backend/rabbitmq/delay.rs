//! Delays on RabbitMQ, which needs no plugin for them and no publisher that stays alive.
//!
//! RabbitMQ expires only the head of a queue, so each queue here has one fixed wait, a power of two of [`UNIT_MS`]. A
//! message has a header for each bit of its delay. It passes one exchange for each level, from its highest down, and
//! waits in the queues of its bits. They are quorum queues, which alone dead-letter with confirms.

use std::time::Duration;

use junctionmq_amqp::wire::method::{ExchangeBind, ExchangeDeclare, QueueBind, QueueDeclare};
use junctionmq_amqp::wire::{Field, TableBuf};

use super::connection::{CHANNEL, Connection};

const UNIT_MS: u64 = 250;

/// What one connection has declared. Declarations wait for no reply: a channel does them before the publish behind.
#[derive(Default)]
pub struct Ladder {
    exchanges: u32,
    /// A bit for each level.
    queues: u64,
}

/// The exchange and queue of a level. Below the lowest is the way out.
fn name(exchange: &str, level: Option<u32>) -> String {
    level.map_or_else(|| format!("{exchange}.delay.over"), |level| format!("{exchange}.delay.{}ms", UNIT_MS << level))
}

impl Ladder {
    /// Adds the headers for a `delay` that is not zero, and returns the exchange to publish to.
    pub fn enter(
        &mut self,
        connection: &mut Connection,
        exchange: &str,
        delay: Duration,
        headers: &mut TableBuf,
    ) -> String {
        let units = (delay.as_millis() as u64).div_ceil(UNIT_MS).max(1);
        let top = units.ilog2();
        if self.exchanges == 0 {
            declare_way_out(connection, exchange);
        }
        while self.exchanges <= top {
            let mut arguments = TableBuf::default();
            arguments.push("alternate-exchange", name(exchange, self.exchanges.checked_sub(1)).as_str());
            declare_exchange(connection, &name(exchange, Some(self.exchanges)), "headers", &arguments);
            self.exchanges += 1;
        }
        for level in (0..=top).filter(|level| units >> level & 1 == 1) {
            let header = format!("jmq_wait_{level}");
            headers.push(&header, "1");
            if self.queues >> level & 1 == 0 {
                declare_level(connection, exchange, level, &header);
                self.queues |= 1 << level;
            }
        }
        name(exchange, Some(top))
    }
}

fn declare_level(connection: &mut Connection, exchange: &str, level: u32, header: &str) {
    let (mut arguments, mut binding) = (TableBuf::default(), TableBuf::default());
    arguments.push("x-queue-type", "quorum").push("x-message-ttl", Field::I64((UNIT_MS << level).cast_signed()));
    arguments.push("x-dead-letter-exchange", name(exchange, level.checked_sub(1)).as_str());
    arguments.push("x-dead-letter-strategy", "at-least-once").push("x-overflow", "reject-publish");
    binding.push("x-match", "all").push(header, "1");
    declare_queue(connection, &name(exchange, Some(level)), &arguments, &binding);
}

/// A quorum queue holds on to a dead letter that no queue takes, and stalls. So one that keeps nothing takes them all.
fn declare_way_out(connection: &mut Connection, exchange: &str) {
    let (way_out, mut arguments) = (name(exchange, None), TableBuf::default());
    declare_exchange(connection, &way_out, "fanout", &arguments);
    connection
        .write(CHANNEL, &ExchangeBind { destination: exchange, source: &way_out, no_wait: true, ..Default::default() });
    arguments.push("x-queue-type", "classic").push("x-max-length", Field::I32(0));
    declare_queue(connection, &way_out, &arguments, &TableBuf::default());
}

fn declare_exchange(connection: &mut Connection, exchange: &str, kind: &str, arguments: &TableBuf) {
    let arguments = arguments.as_table();
    connection.write(
        CHANNEL,
        &ExchangeDeclare { exchange, kind, durable: true, no_wait: true, arguments, ..Default::default() },
    );
}

/// Binds it to the exchange of the same name.
fn declare_queue(connection: &mut Connection, queue: &str, arguments: &TableBuf, binding: &TableBuf) {
    let arguments = arguments.as_table();
    connection.write(CHANNEL, &QueueDeclare { queue, durable: true, no_wait: true, arguments, ..Default::default() });
    connection.write(
        CHANNEL,
        &QueueBind { queue, exchange: queue, routing_key: "", no_wait: true, arguments: binding.as_table() },
    );
}
