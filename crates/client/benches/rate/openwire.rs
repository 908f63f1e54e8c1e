//! A bare OpenWire client: the codec and a socket.

use bytes::Buf;
use junctionmq_message::Table;
use junctionmq_openwire::wire::{
    AckType, Command, ConnectionId, ConnectionInfo, ConsumerId, ConsumerInfo, Decoder, Destination, DestinationKind,
    Encoder, Message, MessageAck, MessageId, MessageKind, ProducerId, ProducerInfo, SessionId, SessionInfo, Text,
    WireFormatInfo, typed,
};

use crate::{BODY, NAME, PREFETCH, Result, TAG, WINDOW, Wire};

struct Connection {
    wire: Wire,
    encoder: Encoder,
    decoder: Decoder,
    id: Text,
}

impl Connection {
    async fn open(address: &str, id: &str) -> Result<Self> {
        let (mut wire, id) = (Wire::connect(address).await?, Text::from(id));
        let ours = WireFormatInfo { max_inactivity: Default::default(), ..Default::default() };
        ours.encode(&mut wire.output)?;
        let encoding = loop {
            wire.exchange().await?;
            let mut input = &wire.input[..];
            if let Some(theirs) = WireFormatInfo::decode(&mut input)? {
                wire.input.advance(wire.input.len() - input.len());
                break ours.agree(&theirs)?.encoding;
            }
        };
        let mut this = Self { wire, encoder: Encoder::new(encoding), decoder: Decoder::new(encoding), id: id.clone() };
        let connection_id = Some(ConnectionId { value: id.clone() });
        this.write(ConnectionInfo { connection_id, client_id: Some(id.clone()), ..Default::default() }, false)?;
        this.write(SessionInfo { session_id: Some(SessionId { connection_id: id, value: 1 }) }, false)?;
        Ok(this)
    }

    fn write(&mut self, command: impl Into<Command>, wants_response: bool) -> Result<()> {
        Ok(self.encoder.encode(1, wants_response, &command.into(), &mut self.wire.output)?)
    }

    async fn exchange(&mut self, mut take: impl FnMut(Command)) -> Result<()> {
        self.wire.exchange().await?;
        let mut input = &self.wire.input[..];
        while let Some(frame) = self.decoder.decode(&mut input, usize::MAX)? {
            match frame.command {
                Ok(failure @ (Command::ExceptionResponse(_) | Command::ConnectionError(_))) => {
                    return Err(format!("{failure:?}").into());
                }
                command => command.into_iter().for_each(&mut take),
            }
        }
        self.wire.input.advance(self.wire.input.len() - input.len());
        Ok(())
    }
}

pub async fn publish(address: &str, count: u64) -> Result<()> {
    let mut connection = Connection::open(address, "ID:bare-publisher").await?;
    let producer_id = Some(ProducerId { connection_id: connection.id.clone(), session_id: 1, value: 1 });
    connection.write(ProducerInfo { producer_id: producer_id.clone(), ..Default::default() }, false)?;
    let topic = Destination { kind: DestinationKind::Topic, name: format!("VirtualTopic.{NAME}").into() };
    let (mut sent, mut confirmed) = (0_u64, 0_u64);
    while confirmed < count {
        while sent < count.min(confirmed + WINDOW) {
            sent += 1;
            let mut properties = Vec::new();
            typed::encode_map(
                &Table::from([("jmq_id", format!("{sent:032X}").as_str()), ("TAGS", TAG)]),
                &mut properties,
            )?;
            let message = Message {
                kind: MessageKind::Bytes,
                producer_id: producer_id.clone(),
                message_id: Some(MessageId {
                    producer_id: producer_id.clone(),
                    producer_sequence_id: sent as i64,
                    ..Default::default()
                }),
                destination: Some(topic.clone()),
                persistent: true,
                priority: 4,
                content: Some(BODY.into()),
                marshalled_properties: Some(properties),
                ..Default::default()
            };
            connection.write(Box::new(message), true)?;
        }
        connection.exchange(|command| confirmed += u64::from(matches!(command, Command::Response(_)))).await?;
    }
    Ok(())
}

pub async fn consume(address: &str, count: u64) -> Result<()> {
    let mut connection = Connection::open(address, "ID:bare-consumer").await?;
    let consumer_id = Some(ConsumerId { connection_id: connection.id.clone(), session_id: 1, value: 1 });
    let destination =
        Some(Destination { kind: DestinationKind::Queue, name: format!("Consumer.{NAME}.VirtualTopic.{NAME}").into() });
    let ack = MessageAck {
        consumer_id: consumer_id.clone(),
        destination: destination.clone(),
        ack_type: AckType::Standard,
        ..Default::default()
    };
    let consumer = ConsumerInfo {
        consumer_id,
        destination,
        prefetch_size: PREFETCH.into(),
        dispatch_async: true,
        ..Default::default()
    };
    connection.write(Box::new(consumer), false)?;
    let (mut seen, mut is_done) = (0, false);
    while !is_done {
        let mut ack = ack.clone();
        let take = |command| match command {
            Command::MessageDispatch(dispatch) => {
                ack.last_message_id = dispatch.message.and_then(|message| message.message_id);
                ack.message_count += 1;
            }
            other => is_done |= matches!(other, Command::Response(_)),
        };
        connection.exchange(take).await?;
        if ack.message_count > 0 {
            seen += ack.message_count as u64;
            connection.write(Box::new(ack), seen == count)?;
        }
    }
    Ok(())
}
