//! The expected names and signatures are what Alibaba's SDK, `ons-client` 1.8.8.8.Final, sent to a recording server on
//! loopback, given the same endpoints and credentials.

use junctionmq_rocketmq::wire::code::request::{MEMBERS, SEND_V2};
use junctionmq_rocketmq::wire::properties;
use serde_json::Value;

use super::*;
use crate::backend::rocketmq::cluster::Queue;
use crate::backend::rocketmq::message;
use crate::config::Entry;
use crate::engine::Route;
use crate::message::Envelope;
use crate::{Config, Message};

const INSTANCE: &str = "MQ_INST_1234567890_BcAbCdEf";
const CLASSIC: &str = "address: 'http://MQ_INST_1234567890_BcAbCdEf.cn-hangzhou.mq-internal.aliyuncs.com:8080'";
const SERVERLESS: &str = "address: 'rmq-cn-abc123.cn-hangzhou.rmq.aliyuncs.com:8080', securityToken: sts-token";

fn entry(place: &str) -> Entry {
    let login = "accessKeyId: LTAItestKey, accessKeySecret: test-secret";
    let yaml = format!("junctionmq: {{ broker: aliyun, {place}, {login}, publishers: [GID_stock] }}");
    Entry::clone(&Config::from_yaml(&yaml).unwrap().publishers["GID_stock"])
}

fn header(broker: &Broker, request: &Request) -> Value {
    let frame = request.encode(broker, 7);
    let body = Command::take(&mut &frame[..]).unwrap().expect("the lengths are right").body;
    assert_eq!(body, request.body);
    serde_json::from_slice(&frame[8..frame.len() - body.len()]).unwrap()
}

#[test]
fn names_and_signatures_are_those_of_alibabas_sdk() {
    let cases = [
        (
            CLASSIC,
            INSTANCE,
            ["8kzdL/03hDgPW2o6Iyfg71Mbu7I=", "zIa5UCTmTSmpNhpfJ5tdzH6ZKB0=", "2qI/DGe/RatSDqKwKRFUkrBg1F0="],
        ),
        (
            SERVERLESS,
            "",
            ["CzTDmRBADPGvN4wX70bqtEKtvjk=", "ie9gzJef26J4oGc5WZ4Y1UqDFeE=", "5V2AiZCY6tKc6mqBM5Ey7Z6xrdk="],
        ),
    ];
    for (place, instance, signatures) in cases {
        let broker = entry(place).broker;
        let group = qualified(&broker, "GID_stock");
        let requests = [
            Request::new(ROUTE).with("topic", qualified(&broker, "PAY_ORDER")),
            Request::new(ROUTE).with("topic", format!("{RETRY_PREFIX}{group}")),
            Request::new(MEMBERS).with("consumerGroup", &group),
        ];
        for (request, signature) in requests.iter().zip(signatures) {
            let header = header(&broker, request);
            assert_eq!(
                (&header["extFields"]["Signature"], &header["namespaceId"]),
                (&signature.into(), &instance.into())
            );
        }
    }
}

#[test]
fn a_send_has_the_sdks_fields_and_its_signature_covers_the_body() {
    let sdk_properties = [
        ("KEYS", "order-7"),
        ("__STARTDELIVERTIME", "1800000000000"),
        ("__SHARDINGKEY", "k"),
        ("UNIQ_KEY", "C04D168F516A1DBD16A69166668F0000"),
        ("TAGS", "PAID"),
        ("INSTANCE_ID", INSTANCE),
    ];
    let (group, topic) = (format!("{INSTANCE}%GID_stock"), format!("{INSTANCE}%PAY_ORDER"));
    let sdk_fields = [("a", &*group), ("b", &topic), ("c", "TBW102"), ("d", "4"), ("e", "0"), ("f", "0"), ("h", "0")];
    let sdk_fields = [&sdk_fields[..], &[("j", "0"), ("k", "false"), ("m", "false")]].concat();
    let entry = entry(CLASSIC);
    let replay = sdk_fields.iter().fold(Request::new(SEND_V2), |request, (name, value)| request.with(name, value));
    let replay =
        replay.with("g", 1_798_522_607_247_u64).with("i", properties::join(sdk_properties)).with_body("two teapots");
    assert_eq!(header(&entry.broker, &replay)["extFields"]["Signature"], "lyVbdZvgptaUxfmPXEN5VhNNYmo=");

    let message = Message::new("PAY_ORDER", "two teapots").with_tag("PAID").with_key("order-7").with_order_key("k");
    let envelope = Envelope { due_ms: u64::MAX, ..Envelope::new(message, sdk_properties[3].1.into()) };
    let ours = message::send(&entry, &envelope, Route::Topic, &Queue { broker: "b".into(), id: 0 }, 0).unwrap();
    let fields = &header(&entry.broker, &ours)["extFields"];
    sdk_fields.iter().for_each(|(name, value)| assert_eq!(fields[name], *value));
    for (name, value) in sdk_properties {
        let value = if name == "__STARTDELIVERTIME" { &u64::MAX.to_string() } else { value };
        assert_eq!(properties::get(fields["i"].as_str().unwrap(), name), Some(value));
    }
}

#[test]
fn tags_have_the_sdks_codes() {
    assert_eq!(["REFUNDED", "PAID"].map(crate::tags::java_hash), [74_702_359, 2_448_076]);
}
