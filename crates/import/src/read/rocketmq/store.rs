//! The topics and groups in a broker's `store/config`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use junctionmq_rocketmq::wire::fastjson;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Settings;
use crate::definitions::{Exchange, Group, Object, Topic};
use crate::read::{File, Plan, ReadError};

pub const FILES: [&str; 4] =
    ["topics.json", "subscriptionGroup.json", "consumerOffset.json", "messageRequestMode.json"];

const READ: u8 = 4;
const WRITE: u8 = 2;
const INHERIT: u8 = 1;
const MAX_QUEUES: u32 = 1024;

/// How the names start that a broker gives to topics and groups of its own.
const OWN_TOPICS: [&str; 5] = ["%RETRY%", "%DLQ%", "RMQ_SYS_", "rmq_sys_", "SELF_TEST_"];
const OWN_GROUPS: [&str; 6] =
    ["CID_ONS-", "CID_ONSAPI_", "CID_RMQ_SYS_", "CID_SYS_", "CID_DefaultHeartBeatSyncer", "SELF_TEST_"];
const OWN_NAMES: [&str; 8] = [
    "TBW102",
    "SCHEDULE_TOPIC_XXXX",
    "BenchmarkTest",
    "OFFSET_MOVED_EVENT",
    "TRANS_CHECK_MAX_TIME_TOPIC",
    "DefaultHeartBeatSyncerTopic",
    "TOOLS_CONSUMER",
    "FILTERSRV_CONSUMER",
];
/// The settings of a group that the broker acts on.
const GROUP_SETTINGS: [&str; 7] = [
    "consumeEnable",
    "consumeBroadcastEnable",
    "consumeMessageOrderly",
    "notifyConsumerIdsChangedEnable",
    "retryQueueNums",
    "retryMaxTimes",
    "groupRetryPolicy",
];

/// The tables of all the files. Each file has some of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Store {
    topic_config_table: BTreeMap<String, TopicConfig>,
    subscription_group_table: BTreeMap<String, Object>,
    /// The topics that each group may not read.
    forbidden_table: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
    /// By `TOPIC@GROUP`.
    offset_table: BTreeMap<String, BTreeMap<String, i64>>,
    /// By topic, and then by group.
    message_request_mode_map: BTreeMap<String, BTreeMap<String, Object>>,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct TopicConfig {
    read_queue_nums: u32,
    write_queue_nums: u32,
    perm: u8,
    order: bool,
    attributes: BTreeMap<String, String>,
}

impl Default for TopicConfig {
    fn default() -> Self {
        Self {
            read_queue_nums: 16,
            write_queue_nums: 16,
            perm: READ | WRITE,
            order: false,
            attributes: BTreeMap::new(),
        }
    }
}

fn is_own(name: &str, starts: &[&str]) -> bool {
    OWN_NAMES.contains(&name) || starts.iter().any(|start| name.starts_with(start))
}

impl Store {
    pub fn read(folder: &Path) -> Result<Self, ReadError> {
        FILES.iter().try_fold(Self::default(), |store, name| match File::read_if_present(&folder.join(name))? {
            Some(file) => store.with(&file),
            None => Ok(store),
        })
    }

    pub fn with(mut self, file: &File) -> Result<Self, ReadError> {
        let json = fastjson::quote_keys(file.text.as_bytes()).map_err(|error| file.error(None, error))?;
        let more: Self = file.json_from(&json)?;
        self.topic_config_table.extend(more.topic_config_table);
        self.subscription_group_table.extend(more.subscription_group_table);
        self.forbidden_table.extend(more.forbidden_table);
        self.offset_table.extend(more.offset_table);
        self.message_request_mode_map.extend(more.message_request_mode_map);
        Ok(self)
    }

    pub fn carry_over(&self, settings: &Settings, plan: &mut Plan) {
        for (name, config) in self.topic_config_table.iter().filter(|(name, _)| !is_own(name, &OWN_TOPICS)) {
            if !self.is_named_after_broker(name, config, settings) {
                carry_topic(name, config, plan);
            }
        }
        let topics: BTreeSet<_> = plan.definitions.topics.iter().map(|topic| topic.name.clone()).collect();
        let mut read_by_group = BTreeMap::<_, Vec<_>>::new();
        for (topic, group) in self.offset_table.keys().filter_map(|key| key.split_once('@')) {
            read_by_group.entry(group).or_default().extend(topics.get(topic).cloned());
        }
        for (name, config) in self.subscription_group_table.iter().filter(|(name, _)| !is_own(name, &OWN_GROUPS)) {
            self.carry_group(name, config, read_by_group.remove(name.as_str()).unwrap_or_default(), plan);
        }
    }

    /// Whether it is one of the topics that a broker names after itself and its cluster, and which alone may be inherited.
    fn is_named_after_broker(&self, name: &str, config: &TopicConfig, settings: &Settings) -> bool {
        let is_set = |key, name| settings.get(key).is_some_and(|value| value.trim() == name);
        let inherits = |config: &TopicConfig| config.perm & INHERIT != 0;
        if let Some(cluster) = name.strip_suffix("_REPLY_TOPIC") {
            let has_topic = self.topic_config_table.get(cluster).is_some_and(inherits);
            return has_topic || cluster == "DefaultCluster" || is_set("brokerClusterName", cluster);
        }
        let has_own_size = matches!((config.read_queue_nums, config.write_queue_nums), (1, 1) | (16, 16));
        inherits(config) && (has_own_size || is_set("brokerName", name) || is_set("brokerClusterName", name))
    }

    fn carry_group(&self, name: &str, config: &Object, topics: Vec<String>, plan: &mut Plan) {
        // The broker keeps a retry policy as the text of its JSON.
        let stored = |value: &Value| if value.is_object() { value.to_string().into() } else { value.clone() };
        let known = GROUP_SETTINGS.iter().filter_map(|key| Some((key.to_string(), stored(config.get(*key)?))));
        let mut settings: Object = known.collect();
        for (topic, modes) in &self.message_request_mode_map {
            if modes.get(name).is_some_and(|mode| mode.get("mode").is_some_and(|mode| mode == "POP")) {
                settings.insert(format!("pop:{topic}"), true.into());
            }
        }
        if settings.get("consumeEnable") == Some(&false.into()) {
            plan.warn(format!("group {name:?} is disabled (consumeEnable is false), and stays so"));
        }
        for topic in self.forbidden_table.get(name).into_iter().flat_map(BTreeMap::keys) {
            plan.warn(format!("group {name:?} was forbidden to read topic {topic:?}, and here it may"));
        }
        if !topics.is_empty() {
            let what = format!("the offsets of group {name:?} in {}", topics.join(", "));
            plan.leave_out(what, "messages are not moved, so the group starts with the first new one");
        }
        plan.definitions.groups.push(Group { vhost: None, name: name.into(), settings, topics });
    }
}

fn carry_topic(name: &str, config: &TopicConfig, plan: &mut Plan) {
    let counts = [config.read_queue_nums, config.write_queue_nums];
    if counts.iter().any(|count| *count > MAX_QUEUES) {
        plan.leave_out(format!("the queues of topic {name:?} beyond {MAX_QUEUES}"), "a topic has no more");
    }
    let [read_queues, write_queues] = counts.map(|count| count.clamp(1, MAX_QUEUES) as u16);
    let (readable, writable) = (config.perm & READ != 0 && counts[0] > 0, config.perm & WRITE != 0 && counts[1] > 0);
    if !(readable && writable) {
        let state = if readable {
            "read-only"
        } else if writable {
            "write-only"
        } else {
            "closed"
        };
        let perm = config.perm;
        plan.warn(format!(
            "topic {name:?} stays {state} (perm {perm}) for RocketMQ's clients, but not for AMQP's, JMS's and STOMP's"
        ));
    }
    let mut attributes: Object =
        config.attributes.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
    // Where the broker keeps the flag that tools set apart from the attributes.
    attributes.insert(",order".into(), config.order.into());
    if config.attributes.get("cleanup.policy").is_some_and(|policy| policy.eq_ignore_ascii_case("COMPACTION")) {
        plan.leave_out(
            format!("the compaction of topic {name:?}"),
            "messages are kept by age and size, whatever their keys",
        );
    }
    let minutes = config.attributes.get("reserve.time").and_then(|minutes| minutes.parse::<u32>().ok());
    let max_age_ms = minutes.map(|minutes| u64::from(minutes) * 60_000);
    let topic = Topic {
        name: name.into(),
        read_queues,
        write_queues,
        readable,
        writable,
        max_age_ms,
        attributes,
        ..Topic::default()
    };
    plan.definitions.topics.push(topic);
    plan.definitions.exchanges.push(Exchange::implicit(name));
}
