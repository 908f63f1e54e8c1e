//! Lists the keys of a `broker.conf`, each with the setting that does the same here.

use super::Settings;
use crate::read::{Plan, REPLICATED};

/// These were used to find the other files, and to tell the broker's own topics.
const USED: [&str; 2] = ["storePathRootDir", "aclEnable"];

pub fn list(settings: &Settings, plan: &mut Plan) {
    let mut others = Vec::new();
    for (key, value) in settings.iter().filter(|(key, _)| !USED.contains(&key.as_str())) {
        match equivalent(key, value.trim()) {
            Some(instead) => plan.leave_out(format!("{key}={}", value.trim()), instead),
            // An unknown key may hold a secret.
            None => others.push(key.as_str()),
        }
    }
    if !others.is_empty() {
        plan.leave_out(others.join(", "), "these have no equivalent");
    }
}

fn equivalent(key: &str, value: &str) -> Option<String> {
    Some(match key {
        "brokerIP1" => format!("advertise = {value:?}"),
        "bindAddress" => format!("bind = {value:?}"),
        "listenPort" => format!("port = {value} under [listeners.rocketmq], and 2 less under [listeners.rocketmq-vip]"),
        "fileReservedTime" => format!("topic_retention_age = \"{value}h\""),
        "autoCreateTopicEnable" => format!("auto_create_topics = {}", value.to_lowercase()),
        "messageDelayLevel" => format!("delay_levels = {value:?}"),
        "maxMessageSize" => format!("max_message_size = {value}"),
        "transactionTimeOut" => format!("transaction_check_immunity = \"{value}ms\""),
        "transactionCheckInterval" => format!("transaction_check_interval = \"{value}ms\""),
        "transactionCheckMax" => format!("transaction_check_limit = {value}"),
        _ => fixed_equivalent(key)?.into(),
    })
}

fn fixed_equivalent(key: &str) -> Option<&'static str> {
    Some(match key {
        "brokerClusterName" | "brokerName" => "the cluster is DefaultCluster, and its broker is broker-a",
        "namesrvAddr" => "the broker is its own name server, on port 9876",
        "brokerId" | "brokerRole" | "enableDLegerCommitLog" | "enableControllerMode" => REPLICATED,
        "flushDiskType" => "every send is synced before it is confirmed, as with SYNC_FLUSH",
        "deleteWhen" => "space is reclaimed all the time",
        "diskMaxUsedSpaceRatio" => "topic_retention_size limits each topic, and min_free_disk blocks producers",
        "defaultTopicQueueNums" => "a topic that a send creates has the queues that its producer asks for, up to 8",
        "autoCreateSubscriptionGroup" => "a group is always created by its first consumer",
        "enablePropertyFilter" | "traceTopicEnable" | "timerWheelEnable" => "nothing is needed: it is always on",
        "authenticationEnabled" | "authorizationEnabled" => {
            "the users of ACL 2.0 are kept in RocksDB, which is not read; make them with `junctionmq users`"
        }
        _ if key.starts_with("storePath") => "everything is kept in the folder --data",
        _ => return None,
    })
}
