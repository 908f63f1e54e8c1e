//! What the name server says, and what the broker says of itself: one cluster of one broker, which has every topic.
//!
//! In a cluster of nodes, the leader is that broker's master and the followers are its slaves.

use junctionmq_core::TopicSpec;
use serde_json::{Map, Value, json};

use super::batch::{Answer, Batch};
use super::request::{Request, Response};
use super::send::MAX_BODY_BYTES;
use crate::rules::names::{BROKER, CLUSTER, TEMPLATE_TOPIC};
use crate::rules::topics;
use crate::wire::VERSION;

/// The bits of a topic's `perm`.
pub const READ: u8 = 4;
pub const WRITE: u8 = 2;
const INHERIT: u8 = 1;

/// RocketMQ quotes the keys of `brokerAddrs` for clients from this version on.
const READS_STANDARD_JSON: i32 = 401;

impl Batch<'_> {
    pub fn route(&mut self, request: &Request<'_>, is_admitted: bool) -> Answer {
        let (topic, settings) = (request.text("topic")?, self.state.rocketmq.settings());
        let spec = match topics::describe(&mut self.core, settings, topic) {
            Err(_) if is_admitted => topics::require(&mut self.core, settings, topic)?.clone(),
            described => described?,
        };
        let queues = json!({
            "brokerName": BROKER,
            "readQueueNums": spec.read_partitions,
            "writeQueueNums": spec.write_partitions,
            "perm": permission(topic, &spec),
            "topicSysFlag": 0,
        });
        let broker =
            self.broker_data(request.head().version >= READS_STANDARD_JSON || request.is("acceptStandardJsonOnly"));
        Ok(Response::with_body(format!(
            r#"{{"brokerDatas":[{broker}],"filterServerTable":{{}},"queueDatas":[{queues}]}}"#
        )))
    }

    pub fn cluster(&self) -> Response {
        let (broker, clusters) = (self.broker_data(false), json!({CLUSTER: [BROKER]}));
        Response::with_body(format!(r#"{{"brokerAddrTable":{{"{BROKER}":{broker}}},"clusterAddrTable":{clusters}}}"#))
    }

    fn broker_data(&self, quotes_keys: bool) -> String {
        let (nodes, quote) = (self.state.rocketmq.brokers(), if quotes_keys { "\"" } else { "" });
        let of_nodes = nodes.iter().filter_map(|node| Some((node.id, node.address_in(self.state.client.namespace())?)));
        let alone = nodes.is_empty().then_some((0, &*self.state.route_address));
        let addresses = of_nodes.chain(alone).map(|(id, address)| format!("{quote}{id}{quote}:{}", json!(address)));
        let addresses = addresses.collect::<Vec<_>>().join(",");
        format!(r#"{{"brokerAddrs":{{{addresses}}},"brokerName":"{BROKER}","cluster":"{CLUSTER}"}}"#)
    }

    pub fn topics(&mut self) -> Response {
        topic_list(topics::all(&mut self.core, self.state.rocketmq.settings()).iter().map(|name| &**name))
    }

    pub fn system_topics(&self) -> Response {
        topic_list(topics::standing(self.state.rocketmq.settings()))
    }

    /// The settings that have a counterpart in RocketMQ, under its names, as Java properties.
    pub fn broker_config(&self) -> Response {
        let (settings, options) = (self.state.rocketmq.settings(), self.state.client.options());
        let levels: Vec<_> = settings.delay_levels.iter().map(|level| format!("{}s", level.as_secs_f64())).collect();
        let id = self.state.rocketmq.brokers().iter().find(|node| node.is_own).map_or(0, |own| own.id);
        let lines = [
            format!("brokerClusterName={CLUSTER}\nbrokerName={BROKER}\nbrokerId={id}"),
            format!("brokerIP1={}\nlistenPort={}", self.state.store_host.ip(), self.state.store_host.port()),
            "flushDiskType=SYNC_FLUSH\nenablePropertyFilter=true\nautoCreateSubscriptionGroup=true".to_owned(),
            format!("autoCreateTopicEnable={}", settings.auto_create_topics),
            format!("maxMessageSize={}", MAX_BODY_BYTES.min(options.max_message_bytes)),
            format!("messageDelayLevel={}", levels.join(" ")),
            format!("transactionCheckInterval={}", options.topics.check_interval.as_millis()),
            format!("transactionTimeOut={}", options.topics.check_immunity.as_millis()),
            format!("transactionCheckMax={}\n", options.topics.check_limit),
        ];
        Response::with_body(lines.join("\n")).field("version", data_version())
    }

    pub fn broker_status(&self) -> Response {
        let (registry, now) = (self.state.registry.lock(), self.core.now());
        let mut table = Map::new();
        let mut put = |name: &str, value: String| table.insert(name.to_owned(), value.into());
        put("brokerVersion", VERSION.to_string());
        put("brokerVersionDesc", "V5_3_3".to_owned());
        put("brokerActive", true.to_string());
        // Tools of 4.9 spell the last with one r.
        let get_rates = ["getTotalTps", "getFoundTps", "getTransferredTps", "getTransferedTps"];
        for (meter, verb, rates) in [(&registry.sent, "Put", &["putTps"][..]), (&registry.delivered, "Get", &get_rates)]
        {
            for name in rates {
                put(name, meter.rates(now).map(|rate| format!("{rate:.2}")).join(" "));
            }
            for (when, total) in ["YesterdayMorning", "TodayMorning", "TodayNow"].into_iter().zip(meter.totals(now)) {
                put(&format!("msg{verb}Total{when}"), total.to_string());
            }
        }
        // `clusterList` prints these. There are no thread pools here for requests to queue in.
        for pool in ["send", "pull", "ack"] {
            put(&format!("{pool}ThreadPoolQueueSize"), 0.to_string());
            put(&format!("{pool}ThreadPoolQueueHeadWaitTimeMills"), 0.to_string());
        }
        put("pageCacheLockTimeMills", 0.to_string());
        Response::with_body(json!({"table": table}))
    }
}

pub fn permission(topic: &str, spec: &TopicSpec) -> u8 {
    [(spec.readable, READ), (spec.writable, WRITE), (topic == TEMPLATE_TOPIC, INHERIT)]
        .into_iter()
        .fold(0, |bits, (set, bit)| if set { bits | bit } else { bits })
}

pub fn queue_json(topic: &str, id: impl Into<i32>) -> Value {
    json!({"brokerName": BROKER, "queueId": id.into(), "topic": topic})
}

pub fn topic_list<'a>(names: impl Iterator<Item = &'a str>) -> Response {
    Response::with_body(json!({"topicList": names.collect::<Value>()}))
}

/// RocketMQ's replicas compare these to find changes. Tools only need one to be there.
pub fn data_version() -> Value {
    json!({"counter": 0, "stateVersion": 0, "timestamp": 0})
}
