//! STOMP.

use junctionmq_stomp::wire::{Command, Decoder, Version};

use crate::broker::FrontEnd;
use crate::{samples, script};

pub const FRONT_END: FrontEnd = FrontEnd {
    serve: |stream, client, _| tokio::spawn(junctionmq_stomp::serve(stream, client)),
    // A frame need not state its size.
    mend: |_, _| {},
    seeds,
    witness,
    count_deliveries,
};

fn witness() -> [Vec<u8>; 2] {
    let frames = [
        "CONNECT\naccept-version:1.2\n\n\0",
        "SUBSCRIBE\nid:1\ndestination:/topic/t\ntransformation:jms-map-json\n\n\0",
        "SUBSCRIBE\nid:2\ndestination:/topic/t\ntransformation:jms-map-xml\n\n\0",
    ];
    [frames.concat().into(), Vec::new()]
}

fn count_deliveries(mut output: &[u8]) -> usize {
    let (mut decoder, mut deliveries) = (Decoder::new(usize::MAX), 0);
    while let Some(frame) = decoder.decode(Version::V1_2, &mut output).unwrap() {
        deliveries += usize::from(frame.command == Command::Message);
    }
    assert!(output.is_empty(), "the last frame is cut short");
    deliveries
}

/// In each of `frames`, a `|` ends a line.
fn frames(version: &str, frames: &[&str]) -> Vec<Vec<u8>> {
    let connect = format!("CONNECT|accept-version:{version}|login:admin|passcode:admin|client-id:c|heart-beat:0,100||");
    [&[&*connect], frames].concat().iter().map(|frame| format!("{}\0", frame.replace('|', "\n")).into()).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let selecting = format!("SUBSCRIBE|id:1|destination:/queue/q,/topic/*.>|selector:{}||", samples::SELECTOR);
    let conversations: [&[&str]; 9] = [
        &[
            "SEND|destination:/topic/t|persistent:true|priority:7|expires:9999999999999|timestamp:1|type:k|n:3|\
             correlation-id:c|reply-to:/temp-queue/r|JMSXGroupID:g|JMSXGroupSeq:-1|TAGS:a\\c\\n|receipt:r||text",
            "DISCONNECT|receipt:r||",
        ],
        &["SEND\r|destination:/topic/t\r|content-length:3|content-type:text/plain|amq-msg-type:bytes||a\0b"],
        &[r#"SEND|destination:/topic/t|transformation:jms-map-json||{"map":{"entry":[{"string":"a","int":1},
            {"string":["b","c"]},{"string":"d","byte-array":"AA=="},{"string":"e","double":1.5}]}}"#],
        &["SEND|destination:/topic/t|transformation:jms-map-xml||<?xml version='1.0'?><map><entry><string>&#55;&amp;\
           </string><char>c</char></entry><entry><string><![CDATA[b]]></string><null/></entry></map>"],
        &[
            "SUBSCRIBE|id:1|destination:/queue/q|ack:client|activemq.prefetchSize:1|activemq.exclusive:true||",
            "BEGIN|transaction:x||",
            "SEND|destination:/queue/q|transaction:x|persistent:true||a",
            "COMMIT|transaction:x||",
            "BEGIN|transaction:y||",
            "ACK|id:1|subscription:1|message-id:1|transaction:y||",
            "ABORT|transaction:y||",
            "NACK|id:1|subscription:1|message-id:1||",
            "UNSUBSCRIBE|id:1||",
        ],
        &[
            "SUBSCRIBE|id:1|destination:/topic/t|ack:client-individual|activemq.subscriptionName:d|activemq.noLocal:true||",
            "UNSUBSCRIBE|destination:/topic/t||",
            "UNSUBSCRIBE|id:1|activemq.subscriptionName:d||",
        ],
        &["SEND|destination:/queue/q|expires:1||a", "SUBSCRIBE|id:1|destination:/queue/q|browser:true||"],
        &[&selecting, "SEND|destination:/queue/q,/topic/a.b|s:ab||a"],
        &[
            "SUBSCRIBE|id:1|destination:/queue/Consumer.A.VirtualTopic.T,/temp-topic/r|activemq.priority:1||",
            "SEND|destination:/topic/VirtualTopic.T,/temp-topic/r,/remote-temp-queue/ID:x:1||a",
        ],
    ];
    let mut seeds = Vec::new();
    for version in ["1.2", "1.1", "1.0"] {
        seeds.extend(conversations.map(|conversation| script::of(&frames(version, conversation))));
    }
    for properties in samples::SCHEDULES {
        let headers = String::from_iter(properties.iter().map(|(name, value)| format!("{name}:{value}|")));
        let send =
            format!("SEND|destination:/topic/{}|reply-to:/queue/q|{headers}|", samples::scheduled_topic(properties));
        seeds.push(script::of(&frames("1.2", &["SEND|destination:/queue/q|AMQ_SCHEDULED_DELAY:999||", &send])));
    }
    seeds.push([script::of(&frames("1.2", conversations[5])), script::of_second(&frames("1.0", &[]))].concat());
    seeds
}
