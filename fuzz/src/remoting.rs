//! RocketMQ's remoting protocol.

use junctionmq_message::Body;
use junctionmq_openwire::wire::encode_body;
use junctionmq_rocketmq::wire::code::request::*;
use junctionmq_rocketmq::wire::{Command, Encoding, Fields, Head, OffsetId, StoredMessage, batch, properties};
use junctionmq_rocketmq::{Advertised, serve};
use serde_json::{Deserializer, Value, json};

use crate::broker::FrontEnd;
use crate::script;

pub const FRONT_END: FrontEnd = FrontEnd {
    serve: |stream, client, rocketmq| {
        let advertised = Advertised { address: client.local(), host: None };
        tokio::spawn(serve(stream, client, rocketmq, advertised))
    },
    mend,
    seeds,
    witness,
    count_deliveries,
};

/// The `opaque` of the witness's pull.
const PULLED: i32 = PULL;

/// What stands for the last message's number, the same as an id, and the end of the last lease. Each is as long as what
/// replaces it, so the lengths in a binary header hold.
const NUMBER: &str = "$NUMBER_____________";
const ID: &str = "$ID_____________________________";
const UNTIL: &str = "$UNTIL______________";

fn mend(frame: &mut [u8], heard: &[u8]) {
    if frame.contains(&b'$') {
        fill_in(frame, heard);
    }
    let Some((sizes, rest)) = frame.split_first_chunk_mut::<8>() else { return };
    sizes[..4].copy_from_slice(&(rest.len() as u32 + 4).to_be_bytes());
    let mut values = Deserializer::from_slice(rest).into_iter::<Value>();
    if let Some(Ok(Value::Object(_))) = values.next() {
        sizes[4..].copy_from_slice(&(values.byte_offset() as u32).to_be_bytes());
    }
}

fn fill_in(frame: &mut [u8], mut heard: &[u8]) {
    let (mut id, mut until) = (None, 0);
    while let Ok(Some(Command { fields, .. })) = Command::take(&mut heard) {
        let time = |name| fields.get(name)?.parse::<u64>().ok();
        id = fields.get("msgId").and_then(OffsetId::parse).or(id);
        until = time("popTime").zip(time("invisibleTime")).map_or(until, |(start, length)| start + length);
    }
    let Some(id) = id else { return };
    for (blank, text) in [(NUMBER, format!("{:020}", id.offset)), (ID, id.to_string()), (UNTIL, format!("{until:020}"))]
    {
        if let Some(start) = frame.windows(blank.len()).position(|bytes| bytes == blank.as_bytes()) {
            frame[start..][..blank.len()].copy_from_slice(text.as_bytes());
        }
    }
}

fn witness() -> [Vec<u8>; 2] {
    let create = request(UPDATE_TOPIC, "topic=t,readQueueNums=1,writeQueueNums=1,perm=6", "");
    let pull = request(PULL, "consumerGroup=witness,topic=t,queueId=0,queueOffset=0,maxMsgNums=32,sysFlag=4", "");
    [create, pull].map(|request| request(Encoding::Binary))
}

fn count_deliveries(mut output: &[u8]) -> usize {
    let mut deliveries = 0;
    while !output.is_empty() {
        let Command { head, body, .. } = Command::take(&mut output).unwrap().unwrap();
        if head.is_response() && head.opaque == PULLED {
            deliveries += StoredMessage::decode_all(body).unwrap().len();
        }
    }
    deliveries
}

type Request = Box<dyn Fn(Encoding) -> Vec<u8>>;

/// `fields` reads `name=value,name=value`.
fn request(code: i32, fields: &str, body: impl Into<Vec<u8>>) -> Request {
    let (fields, body) = (fields.to_owned(), body.into());
    Box::new(move |encoding| {
        let pairs = fields.split(',').filter_map(|field| field.split_once('='));
        let fields = Fields(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        let (head, mut frame) = (Head::request(encoding, code, code), Vec::new());
        Command { head, fields, body: &body, ..Command::default() }.write(&mut frame);
        frame
    })
}

fn post(code: i32, body: Value) -> Request {
    request(code, "", body.to_string())
}

fn send(more: &str, entries: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Request {
    request(SEND_V2, &format!("a=p,b=t,e=0,i={},{more}", properties::join(entries.iter().copied())), body)
}

fn plain_send() -> Request {
    send("d=4,f=0,g=1,h=0,j=0", &[("TAGS", "a"), ("KEYS", "k l"), ("UNIQ_KEY", "u"), ("n", "3")], "body")
}

fn heartbeat(client_id: &str, kind: &str, filter: &str) -> Request {
    let subscriptions = [json!({"topic": "t", "expressionType": kind, "subString": filter, "subVersion": 1})];
    let consumers = [json!({"groupName": "g", "messageModel": "CLUSTERING", "subscriptionDataSet": subscriptions})];
    post(
        HEARTBEAT,
        json!({"clientID": client_id, "consumerDataSet": consumers, "producerDataSet": [{"groupName": "p"}]}),
    )
}

fn conversations() -> Vec<Vec<Request>> {
    let at = |code, more: &str| request(code, &format!("consumerGroup=g,group=g,topic=t,queueId=0,{more}"), "");
    let pull = |more| at(PULL, &format!("queueOffset=0,maxMsgNums=9,commitOffset=0,suspendTimeoutMillis=9,{more}"));
    let pop = |more| at(POP, &format!("maxMsgNums=9,invisibleTime=9,pollTime=1,initMode=0,{more}"));
    let receipt = &format!("offset=0,invisibleTime=5000,extraInfo=0 {UNTIL} 0 999 0 b 0");
    let queues = json!({"consumerGroup": "g", "clientId": "c", "mqSet": [{"topic": "t", "queueId": 0}]});
    let member = json!({"topic": "t", "consumerGroup": "g", "clientId": "c", "mode": "POP", "strategyName": "AVG"});
    let mut entries = Vec::new();
    batch::Entry { flag: 1, body: b"a", properties: "TAGS\u{1}a" }.write(&mut entries).unwrap();
    let (_, zlib) = encode_body(Body::Object(b"text text text".into()), true).unwrap();
    // The smallest frames of LZ4 and zstd: a header, and one block that is not compressed.
    let lz4 = *b"\x04\x22\x4d\x18\x60\x40\x82\x01\0\0\x80a\0\0\0\0";
    let zstd = *b"\x28\xb5\x2f\xfd\x20\x01\x09\0\0a";
    let (id, offset) =
        (&format!("msgId={ID},clientId=c"), &format!("offset={NUMBER},originTopic=t,maxReconsumeTimes=1"));
    vec![
        vec![plain_send(), request(SEND, "producerGroup=p,topic=new,defaultTopicQueueNums=2", "a")],
        vec![send("f=769", &[], zlib), send("f=257", &[], lz4), send("f=513", &[], zstd)],
        vec![request(SEND_BATCH, "b=t,e=-1", entries.repeat(2))],
        vec![send("", &[("DELAY", "1")], ""), send("", &[("TIMER_DELIVER_MS", "1"), ("__SHARDINGKEY", "s")], "")],
        vec![send("", &[("TIMER_DELAY_SEC", "1")], ""), send("b=%RETRY%g,j=3,l=2", &[("RETRY_TOPIC", "t")], "")],
        vec![
            send("f=4", &[("TRAN_MSG", "true"), ("PGROUP", "p"), ("CHECK_IMMUNITY_TIME_IN_SECONDS", "0")], "half"),
            request(END_TRANSACTION, &format!("producerGroup=p,commitLogOffset={NUMBER},commitOrRollback=8"), ""),
            at(RESUME_CHECKS, id),
        ],
        vec![heartbeat("c", "TAG", "a || b"), pull("sysFlag=3"), plain_send(), at(UNREGISTER, "producerGroup=p")],
        vec![heartbeat("c", "SQL92", "n > 1"), plain_send(), pull("sysFlag=0,subVersion=1,expressionType=SQL92")],
        vec![plain_send(), pop("order=true,attemptId=x"), at(CHANGE_INVISIBLE_TIME, receipt), at(ACK, receipt)],
        vec![
            plain_send(),
            pop("exp=a"),
            post(
                BATCH_ACK,
                json!({"acks": [{"c": "g", "t": "t", "q": 0, "so": 0, "pt": UNTIL, "it": 0, "b": "AQ=="}]}),
            ),
        ],
        vec![heartbeat("c", "TAG", "*"), post(SET_CONSUME_MODE, member.clone()), post(ASSIGNMENT, member)],
        vec![post(LOCK, queues.clone()), post(UNLOCK, queues)],
        vec![post(
            CHECK_FILTER,
            json!({"subscriptionData": {"topic": "t", "expressionType": "SQL92", "subString": "a"}}),
        )],
        vec![plain_send(), at(QUERY_BY_KEY, "key=k,maxNum=9,beginTimestamp=0,endTimestamp=9999999999999")],
        vec![plain_send(), at(VIEW, offset), at(SEND_BACK, &format!("{offset},delayLevel=0"))],
        vec![plain_send(), heartbeat("c", "TAG", "*"), at(CONSUME_DIRECTLY, id)],
        vec![plain_send(), at(COMMIT_OFFSET, "commitOffset=1"), at(QUERY_OFFSET, ""), at(CONSUMER_PROGRESS, "")],
        vec![plain_send(), pull("sysFlag=6"), at(RESET_OFFSETS, "timestamp=0,offset=0"), at(GROUP_TOPICS, "")],
        vec![plain_send(), at(OFFSET_BY_TIME, "timestamp=1,boundaryType=upper"), at(EARLIEST_TIME, "")],
        vec![at(UPDATE_TOPIC, "readQueueNums=2,writeQueueNums=3,perm=6,attributes=+message.type=FIFO"), plain_send()],
        vec![at(PUT_VALUE, "namespace=ORDER_TOPIC_CONFIG,key=t,value=b:1"), at(ROUTE, ""), at(DELETE_TOPIC, "")],
        vec![
            post(UPDATE_GROUP, json!({"groupName": "g", "retryMaxTimes": 1, "retryQueueNums": 2})),
            at(GROUP_CONFIG, ""),
            at(DELETE_GROUP, "groupName=g,cleanOffset=true"),
        ],
        vec![heartbeat("c", "TAG", "*"), at(RUNNING_INFO, "clientId=c")],
        vec![heartbeat("c", "TAG", "*"), request(SEND_REPLY_V2, "b=t,i=REPLY_TO_CLIENT\u{1}c\u{2}", "reply")],
        vec![heartbeat("c", "TAG", "*"), at(MEMBERS, ""), at(CONSUMER_CONNECTIONS, ""), at(TOPIC_GROUPS, "")],
        vec![at(PRODUCER_CONNECTIONS, "producerGroup=p"), at(ROUTE, "AccessKey=k,Signature=AA==")],
        [CLUSTER, TOPICS, SYSTEM_TOPICS, BROKER_CONFIG, BROKER_STATUS].map(|code| request(code, "", "")).into(),
        [ALL_TOPIC_CONFIGS, ALL_GROUP_CONFIGS, TOPIC_STATUS, TOPIC_CONFIG].map(|code| at(code, "")).into(),
    ]
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for encoding in [Encoding::Json, Encoding::Binary] {
        let frames = |requests: &[Request]| Vec::from_iter(requests.iter().map(|request| request(encoding)));
        seeds.extend(conversations().iter().map(|requests| script::of(&frames(requests))));
        let [first, second] = [("c", "a"), ("d", "b")].map(|(id, tag)| frames(&[heartbeat(id, "TAG", tag)]));
        seeds.push([script::of(&first), script::of_second(&second)].concat());
    }
    seeds
}
