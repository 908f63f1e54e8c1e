//! AMQP 0-9-1.

use junctionmq_amqp::wire::method::*;
use junctionmq_amqp::wire::{self, ContentHeader, Frame, FrameKind, Properties, TableBuf};
use junctionmq_message::{Table, Value};

use crate::broker::FrontEnd;
use crate::{samples, script};

pub const FRONT_END: FrontEnd = FrontEnd {
    serve: |stream, client, _| tokio::spawn(junctionmq_amqp::serve(stream, client)),
    mend,
    seeds,
    witness,
    count_deliveries,
};

fn mend(frame: &mut [u8], _: &[u8]) {
    if let Some(size) = frame.len().checked_sub(wire::FRAME_OVERHEAD).filter(|size| *size > 0) {
        frame[3..7].copy_from_slice(&(size as u32).to_be_bytes());
    }
}

fn witness() -> [Vec<u8>; 2] {
    let mut client = Client::open("ANONYMOUS", b"");
    client
        .call(ExchangeDeclare { exchange: "t", kind: "topic", durable: true, ..Default::default() })
        .call(QueueDeclare { queue: "witness", exclusive: true, ..Default::default() })
        .call(QueueBind { queue: "witness", exchange: "t", routing_key: "#", ..Default::default() })
        .call(BasicConsume { queue: "witness", no_ack: true, ..Default::default() });
    [client.0.concat(), Vec::new()]
}

fn count_deliveries(mut output: &[u8]) -> usize {
    let mut deliveries = 0;
    while !output.is_empty() {
        let frame = Frame::parse(output, u32::MAX).unwrap().unwrap();
        if frame.kind == FrameKind::Method {
            Method::decode(frame.payload).unwrap();
        } else if frame.kind == FrameKind::Header {
            Properties::decode(ContentHeader::decode(frame.payload).unwrap().properties).unwrap();
            deliveries += 1;
        }
        output = &output[frame.size()..];
    }
    deliveries
}

/// A client's frames.
struct Client(Vec<Vec<u8>>);

impl Client {
    fn open(mechanism: &str, response: &[u8]) -> Self {
        let capabilities = [("consumer_cancel_notify", true), ("authentication_failure_close", true)];
        let properties = table(&[("capabilities", Value::Table(capabilities.into()))]);
        let mut client = Self(vec![wire::PROTOCOL_HEADER.into()]);
        client
            .on(0, ConnectionStartOk { client_properties: properties.as_table(), mechanism, response, locale: "" })
            .on(0, ConnectionTuneOk { channel_max: 9, frame_max: 4096, heartbeat: 0 })
            .on(0, ConnectionOpen { virtual_host: "/" })
            .call(ChannelOpen {});
        client
    }

    fn frame(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        write(self.0.push_mut(Vec::new()));
        self
    }

    fn on(&mut self, channel: u16, method: impl Arguments) -> &mut Self {
        self.frame(|out| wire::write_method(out, channel, &method))
    }

    fn call(&mut self, method: impl Arguments) -> &mut Self {
        self.on(1, method)
    }

    fn declare(&mut self, arguments: &[(&str, Value)]) -> &mut Self {
        let arguments = table(arguments);
        self.call(QueueDeclare { queue: "q", durable: true, arguments: arguments.as_table(), ..Default::default() })
    }

    fn consume(&mut self, arguments: &[(&str, Value)]) -> &mut Self {
        let arguments = table(arguments);
        self.call(BasicQos { prefetch_count: 2, ..Default::default() });
        self.call(BasicConsume { queue: "q", consumer_tag: "c", arguments: arguments.as_table(), ..Default::default() })
    }

    fn publish_with(&mut self, exchange: &str, properties: Properties<'_>) -> &mut Self {
        self.call(BasicPublish { exchange, routing_key: "q", mandatory: true, immediate: false })
            .frame(|out| wire::write_content_header(out, 1, &properties.to_vec(), 4))
            .frame(|out| wire::write_body(out, 1, b"body", 4096))
    }

    fn publish(&mut self, exchange: &str, headers: &[(&str, Value)]) -> &mut Self {
        let headers = table(headers);
        let headers = Some(headers.as_table());
        self.publish_with(exchange, Properties { headers, delivery_mode: Some(2), ..Default::default() })
    }
}

fn table(entries: &[(&str, Value)]) -> TableBuf {
    TableBuf::from(&entries.iter().cloned().collect::<Table>())
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let mut seed = |write: &dyn Fn(&mut Client) -> &mut Client| {
        seeds.push(script::of(&write(&mut Client::open("PLAIN", b"\0guest\0guest")).0));
    };
    seed(&|client| {
        let mut headers = samples::jms_values();
        headers.insert("decimal", Value::Decimal { scale: 2, digits: -5 });
        headers.insert("time", Value::Time(1));
        let (headers, text) = (TableBuf::from(&headers), Some(&b"text"[..]));
        let properties = Properties {
            content_type: Some(b"text/plain"),
            content_encoding: text,
            headers: Some(headers.as_table()),
            delivery_mode: Some(1),
            priority: Some(7),
            correlation_id: text,
            reply_to: text,
            expiration: Some(b"60000"),
            message_id: text,
            timestamp: Some(1),
            kind: text,
            user_id: Some(b"guest"),
            app_id: text,
            cluster_id: text,
        };
        client.call(ConfirmSelect::default()).publish_with("t", properties).on(0, ConnectionClose::default())
    });
    for header in [
        ("CC", Value::List(vec!["a".into()])),
        ("BCC", Value::List(vec!["b".into()])),
        ("x-deliver-after", 1.into()),
        ("JMSXGroupID", "g".into()),
        ("KEYS", "k l".into()),
        ("x-death", Value::List(vec![Value::Table([("queue", "q"), ("reason", "rejected"), ("count", "1")].into())])),
    ] {
        seed(&|client| client.publish("t", std::slice::from_ref(&header)));
    }
    for arguments in [
        [("x-message-ttl", Value::from(0)), ("x-dead-letter-routing-key", "k".into())],
        [("x-max-length", 1.into()), ("x-overflow", "reject-publish-dlx".into())],
        [("x-max-length-bytes", 5.into()), ("x-max-priority", 3.into())],
        [("x-queue-type", "quorum".into()), ("x-delivery-limit", 0.into())],
        [("x-single-active-consumer", true.into()), ("x-expires", 1.into())],
    ] {
        seed(&|client| {
            client.declare(&[&arguments[..], &[("x-dead-letter-exchange", "t".into())]].concat());
            client.publish("", &[]).publish("", &[]).consume(&[("x-priority", 1.into())]);
            client.call(BasicNack { delivery_tag: 1, multiple: true, requeue: true });
            client.call(BasicReject { delivery_tag: 2, requeue: false }).call(BasicRecover { requeue: true })
        });
    }
    seed(&|client| {
        client.declare(&[("x-queue-type", "stream".into()), ("x-max-age", "1D".into())]).publish("", &[]);
        client.consume(&[("x-stream-offset", "first".into()), ("x-selector", samples::SELECTOR.into())]);
        client.call(BasicAck { delivery_tag: 1, multiple: false });
        client.call(BasicCancel { consumer_tag: "c", no_wait: false })
    });
    seed(&|client| {
        client.declare(&[]).call(TxSelect {}).publish("", &[]).call(TxCommit {});
        client.call(BasicGet { queue: "q", no_ack: false }).call(BasicAck { delivery_tag: 1, multiple: true });
        client.call(TxRollback {}).call(QueuePurge { queue: "q", no_wait: false });
        client.call(QueueDelete { queue: "q", ..Default::default() }).call(ChannelClose::default())
    });
    for kind in ["headers", "topic", "x-delayed-message"] {
        seed(&|client| {
            let declared = table(&[("x-delayed-type", "direct".into()), ("alternate-exchange", "t".into())]);
            let (declared, bound) = (declared.as_table(), table(&[("x-match", "any".into()), ("n", 3.into())]));
            let (exchange, routing_key, arguments) = ("x", "q.#", bound.as_table());
            client.declare(&[]).call(ExchangeDeclare { exchange, kind, arguments: declared, ..Default::default() });
            client.call(QueueBind { queue: "q", exchange, routing_key, arguments, no_wait: false });
            client.call(ExchangeBind { destination: "t", source: exchange, ..Default::default() });
            client.publish(exchange, &[("x-delay", 1.into()), ("n", 3.into())]);
            client.call(QueueUnbind { queue: "q", exchange, routing_key, arguments });
            client.call(ExchangeUnbind { destination: "t", source: exchange, ..Default::default() });
            client.call(ExchangeDelete { exchange, ..Default::default() })
        });
    }
    seed(&|client| {
        client.call(BasicConsume { queue: "amq.rabbitmq.reply-to", no_ack: true, ..Default::default() });
        client.publish_with("t", Properties { reply_to: Some(b"amq.rabbitmq.reply-to"), ..Default::default() });
        client.call(ChannelFlow { active: true }).call(AccessRequest::default());
        client.on(0, ConnectionUpdateSecret::default()).frame(|out| out.extend(wire::HEARTBEAT))
    });
    let login = table(&[("LOGIN", "guest".into()), ("PASSWORD", "guest".into())]);
    let (mut first, mut second) =
        (Client::open("AMQPLAIN", login.as_table().as_bytes()), Client::open("ANONYMOUS", b""));
    second.publish("", &[]).call(QueueDelete { queue: "q", ..Default::default() });
    seeds.push([script::of(&first.declare(&[]).consume(&[]).0), script::of_second(&second.0)].concat());
    seeds
}
