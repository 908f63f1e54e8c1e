//! Random encodings, commands and values. Ids come from a small set, so that the marshal cache is both hit and reused.

use junctionmq_message::{Table, Value};
use junctionmq_openwire::wire::*;
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;

pub fn encoding() -> impl Strategy<Value = Encoding> {
    (9..=12, any::<bool>(), of(select(vec![1, 2, 5, 1024])), any::<bool>())
        .prop_map(|(version, tight, cache_size, stack_traces)| Encoding { version, tight, cache_size, stack_traces })
}

pub fn string() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn text() -> impl Strategy<Value = Option<Text>> {
    of(string().prop_map(Text::from))
}

fn name() -> impl Strategy<Value = Text> {
    select(vec!["a", "订单", "\0\u{1F600}"]).prop_map(Text::from)
}

fn long() -> impl Strategy<Value = i64> {
    prop_oneof![select(vec![0, -1, 0xFFFF, 0x1_0000, 0xFFFF_FFFF, 0x1_0000_0000]), any::<i64>()]
}

fn destination() -> impl Strategy<Value = Option<Destination>> {
    of((100..=103u8, name())
        .prop_map(|(code, name)| Destination { kind: DestinationKind::from_code(code).unwrap(), name }))
}

fn transaction() -> impl Strategy<Value = Option<TransactionId>> {
    let local = (0..3i64, of(name())).prop_map(|(value, connection)| {
        LocalTransactionId { value, connection_id: connection.map(|value| ConnectionId { value }) }.into()
    });
    let xa = (0..2, vec(any::<u8>(), 0..3)).prop_map(|(format_id, id)| {
        XaTransactionId { format_id, global_transaction_id: id.into(), branch_qualifier: [0xFF].into() }.into()
    });
    of(prop_oneof![local, xa])
}

fn message_id(encoding: Encoding) -> impl Strategy<Value = Option<MessageId>> {
    of((text(), name(), long(), long()).prop_map(move |(view, connection_id, sequence, broker_sequence_id)| {
        MessageId {
            text_view: view.filter(|_| encoding.version >= 10),
            producer_id: Some(ProducerId { connection_id, session_id: -1, value: 1 }),
            producer_sequence_id: sequence,
            broker_sequence_id,
        }
    }))
}

fn exception(encoding: Encoding) -> impl Strategy<Value = Option<Exception>> {
    of((name(), text()).prop_map(move |(class, message)| {
        let cause = Exception { class, message, cause: None };
        Exception { cause: encoding.stack_traces.then(|| cause.clone().into()), ..cause }
    }))
}

fn message(encoding: Encoding) -> impl Strategy<Value = Message> {
    let ids = (destination(), destination(), transaction(), message_id(encoding));
    (23..=29u8, ids, text(), long(), any::<bool>(), of(any::<Vec<u8>>())).prop_map(
        move |(code, (destination, reply_to, transaction_id, message_id), text, number, flag, content)| Message {
            kind: MessageKind::from_code(code).unwrap(),
            producer_id: message_id.as_ref().and_then(|id| id.producer_id.clone()),
            data_structure: flag
                .then(|| Box::new(DestinationInfo { destination: reply_to.clone(), ..Default::default() }.into())),
            destination,
            reply_to,
            transaction_id,
            message_id,
            remote_blob_url: text.clone().filter(|_| code == 29),
            correlation_id: text,
            expiration: number,
            persistent: flag,
            group_first_for_consumer: flag && encoding.version >= 10,
            content,
            ..Default::default()
        },
    )
}

pub fn command(encoding: Encoding) -> impl Strategy<Value = Command> {
    let dispatch = (destination(), of(message(encoding))).prop_map(|(destination, message)| {
        MessageDispatch { destination, message: message.map(Box::new), ..Default::default() }.into()
    });
    let ack = (transaction(), message_id(encoding), exception(encoding)).prop_map(
        |(transaction_id, last_message_id, poison_cause)| {
            Box::new(MessageAck { transaction_id, last_message_id, poison_cause, ..Default::default() }).into()
        },
    );
    // Long arrays reach the longer forms of the bit stream's size.
    let recovered = of(vec(transaction(), 0..1500)).prop_map(|ids| {
        DataArrayResponse { correlation_id: 1, data: ids.map(|ids| ids.into_iter().flatten().collect()) }.into()
    });
    prop_oneof![
        20 => message(encoding).prop_map(|message| Box::new(message).into()),
        20 => dispatch,
        20 => ack,
        1 => recovered,
        5 => Just(KeepAliveInfo {}.into()),
    ]
}

pub fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i8>().prop_map(Value::I8),
        any::<u16>().prop_map(Value::Char),
        any::<i16>().prop_map(Value::I16),
        any::<i32>().prop_map(Value::I32),
        any::<i64>().prop_map(Value::I64),
        any::<f32>().prop_map(Value::F32),
        any::<f64>().prop_map(Value::F64),
        string().prop_map(Value::Text),
        any::<Vec<u8>>().prop_map(Value::Bytes),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::List), table(inner).prop_map(Value::Table)]
    })
}

pub fn table(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Table> {
    vec((string(), value), 0..4).prop_map(Table)
}
