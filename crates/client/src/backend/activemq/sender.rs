//! Sends persistent messages, each with a response, and does not wait between them.

use std::collections::HashMap;
use std::sync::Arc;

use junctionmq_openwire::wire::{self, MessageId, ProducerId, ProducerInfo};

use super::connection::{Connection, SESSION, refused};
use super::message;
use crate::backend::side_queue;
use crate::engine::{Outbox, Parcel, Running};
use crate::{ErrorKind, Result};

/// More than a message's frame takes beside its body and properties.
const FRAME_OVERHEAD: usize = 2048;

struct Sender {
    connection: Connection,
    outbox: Arc<Outbox>,
    producer: ProducerId,
    sequence: i64,
    /// The outbox's tickets by the numbers of their commands.
    tickets: HashMap<i32, u64>,
}

pub async fn open(outbox: Arc<Outbox>) -> Result<Running> {
    let mut connection = Connection::open(&outbox.entry, "ID:jmq-").await?;
    let producer = ProducerId { connection_id: connection.id.clone(), session_id: SESSION, value: 1 };
    connection.call(ProducerInfo { producer_id: Some(producer.clone()), ..ProducerInfo::default() }).await?;
    Ok(Box::pin(Sender { connection, outbox, producer, sequence: 0, tickets: HashMap::new() }.run()))
}

impl Sender {
    async fn run(mut self) -> Result<()> {
        loop {
            let has_room = self.connection.socket.output.is_empty();
            tokio::select! {
                has_more = self.outbox.wait(), if has_room => match has_more {
                    true => self.send_more(),
                    false => return self.connection.close().await,
                },
                transferred = self.connection.socket.transfer() => transferred?,
            }
            while let Some((number, exception)) = self.connection.next_response()? {
                self.outbox
                    .settle(self.tickets.remove(&number), exception.map_or(Ok(None), |cause| Err(refused(&cause))));
            }
        }
    }

    fn send_more(&mut self) {
        for parcel in self.outbox.take_out() {
            match self.send(&parcel) {
                Ok(number) => drop(self.tickets.insert(number, parcel.ticket)),
                Err(error) => self.outbox.settle([parcel.ticket], Err(error)),
            }
        }
    }

    fn send(&mut self, Parcel { route, delivery, .. }: &Parcel) -> Result<i32> {
        let message = message::write(&delivery.0, side_queue(&self.outbox.entry, *route).as_deref())?;
        let limit = self.connection.max_frame_bytes;
        if delivery.body.len() + message.marshalled_properties.as_ref().map_or(0, Vec::len) + FRAME_OVERHEAD > limit {
            return Err(
                ErrorKind::InvalidMessage.because(format_args!("the broker takes frames of up to {limit} bytes"))
            );
        }
        self.sequence += 1;
        let producer_id = Some(self.producer.clone());
        let id =
            MessageId { producer_id: producer_id.clone(), producer_sequence_id: self.sequence, ..MessageId::default() };
        self.connection.write(Box::new(wire::Message { producer_id, message_id: Some(id), ..message }), true)
    }
}
