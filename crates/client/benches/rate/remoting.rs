//! A bare RocketMQ client: the codec and a socket, for a topic of four queues on one broker.

use bytes::Buf;
use junctionmq_rocketmq::wire::code::request::{COMMIT_OFFSET, PULL, ROUTE, SEND_V2};
use junctionmq_rocketmq::wire::{Command, Encoding, FrameWriter, Head, StoredMessage, fastjson, properties};

use crate::{BODY, NAME, PREFETCH, Result, TAG, Wire};

const QUEUES: u64 = 4;
/// What the client keeps in flight on RocketMQ.
const WINDOW: u64 = 64;

fn request(wire: &mut Wire, code: i32, opaque: u64) -> FrameWriter<'_> {
    Head::request(Encoding::Json, code, opaque as i32).begin("", &mut wire.output)
}

async fn exchange(wire: &mut Wire, mut take: impl FnMut(&Command<'_>) -> Result<()>) -> Result<()> {
    wire.exchange().await?;
    let mut input = &wire.input[..];
    while let Some(response) = Command::take(&mut input)? {
        if response.head.code != 0 {
            return Err(format!("the broker answered {} {}", response.head.code, response.remark).into());
        }
        take(&response)?;
    }
    wire.input.advance(wire.input.len() - input.len());
    Ok(())
}

async fn connect(name_server: &str) -> Result<Wire> {
    let (mut wire, mut route) = (Wire::connect(name_server).await?, serde_json::Value::Null);
    request(&mut wire, ROUTE, 0).field("topic", "TBW102").finish(&[]);
    while route.is_null() {
        exchange(&mut wire, |response| Ok(fastjson::parse(response.body).map(|parsed| route = parsed)?)).await?;
    }
    Wire::connect(route["brokerDatas"][0]["brokerAddrs"]["0"].as_str().ok_or("the route has no broker")?).await
}

pub async fn publish(address: &str, count: u64) -> Result<()> {
    let (mut wire, mut sent, mut confirmed) = (connect(address).await?, 0, 0);
    while confirmed < count {
        while sent < count.min(confirmed + WINDOW) {
            let text = properties::join([("UNIQ_KEY", &*format!("{sent:032X}")), ("TAGS", TAG), ("WAIT", "true")]);
            let frame = request(&mut wire, SEND_V2, sent)
                .field("a", NAME)
                .field("b", NAME)
                .field("c", "TBW102")
                .field("d", QUEUES);
            frame.field("e", sent % QUEUES).field("f", 0).field("g", 1).field("h", 0).field("i", text).finish(&BODY);
            sent += 1;
        }
        let count_one = |_: &Command<'_>| {
            confirmed += 1;
            Ok(())
        };
        exchange(&mut wire, count_one).await?;
    }
    Ok(())
}

pub async fn consume(address: &str, count: u64) -> Result<()> {
    let (mut wire, mut offsets, mut open) = (connect(address).await?, [0; QUEUES as usize], QUEUES);
    let mut answered = Vec::from_iter(0..QUEUES);
    while open > 0 {
        for queue in answered.drain(..) {
            let offset = offsets[queue as usize];
            let is_read = offset == (count + QUEUES - 1 - queue) / QUEUES;
            let frame =
                request(&mut wire, if is_read { COMMIT_OFFSET } else { PULL }, queue).field("consumerGroup", NAME);
            let frame = frame
                .field("topic", NAME)
                .field("queueId", queue)
                .field("queueOffset", offset)
                .field("commitOffset", offset);
            let frame = frame.field("maxMsgNums", PREFETCH).field("sysFlag", 6).field("suspendTimeoutMillis", 15_000);
            frame.field("subscription", TAG).field("subVersion", 0).field("expressionType", "TAG").finish(&[]);
        }
        let take = |response: &Command<'_>| {
            match StoredMessage::decode_all(response.body)?.last() {
                Some(last) => {
                    offsets[last.queue_id as usize] = last.queue_offset + 1;
                    answered.push(last.queue_id.into());
                }
                None => open -= 1,
            }
            Ok(())
        };
        exchange(&mut wire, take).await?;
    }
    Ok(())
}
