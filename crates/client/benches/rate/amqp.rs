//! The bare AMQP client is that of `junctionmq bench`.

use std::time::Instant;

use junctionmq_amqp::wire::{FieldTable, Properties, TableBuf};
use junctionmq_bench::client::{Connection, Event, Publisher};

use crate::{BODY, NAME, PREFETCH, Result, TAG, WINDOW};

async fn connect(address: &str) -> Result<Connection> {
    Ok(Connection::open(&format!("amqp://{address}").parse()?).await?)
}

pub async fn publish(address: &str, count: u64) -> Result<()> {
    let mut publisher = Publisher::new(connect(address).await?, NAME, TAG, WINDOW as usize).await?;
    let (mut headers, mut encoded, mut sent, now) = (TableBuf::default(), Vec::new(), 0, Instant::now());
    headers
        .push("ext-bussinessKey", "")
        .push("ext-currentRetyConsumCount", "0")
        .push("ext-currentRetyPubishCount", "0");
    let (headers, app_id) = (Some(headers.as_table()), Some(NAME.as_bytes()));
    while sent < count || !publisher.is_settled() {
        while sent < count && publisher.has_room() {
            let id = format!("{sent:032X}");
            encoded.clear();
            Properties {
                headers,
                app_id,
                delivery_mode: Some(2),
                message_id: Some(id.as_bytes()),
                ..Default::default()
            }
            .encode(&mut encoded);
            publisher.publish(&encoded, &BODY, now);
            sent += 1;
        }
        publisher.transfer().await?;
        publisher.take_confirms(drop)?;
    }
    Ok(publisher.close().await?)
}

pub async fn consume(address: &str, count: u64) -> Result<()> {
    let (mut connection, mut seen) = (connect(address).await?, 0);
    connection.consume(NAME, PREFETCH, FieldTable::default()).await?;
    loop {
        let before = seen;
        while let Some(event) = connection.next_event()? {
            seen += u64::from(event == Event::Delivery);
        }
        if seen > before {
            connection.acknowledge(seen);
        }
        if seen == count {
            return Ok(connection.close().await?);
        }
        connection.transfer().await?;
    }
}
