//! Names and signatures, which are where Alibaba Cloud differs from Apache RocketMQ.

use std::fmt::Display;

use bytes::Bytes;
use junctionmq_rocketmq::wire::code::request::ROUTE;
use junctionmq_rocketmq::wire::{Command, Encoding, Fields, Head, signature};

use crate::config::{Broker, Kind};

pub const RETRY_PREFIX: &str = "%RETRY%";
const UNSENT: &str = "split";

/// A topic or group as the broker knows it.
pub fn qualified(broker: &Broker, name: &str) -> String {
    match (&broker.namespace, split(broker, name)) {
        (Some(namespace), (prefix, own)) => format!("{prefix}{namespace}%{own}"),
        (None, _) => name.to_owned(),
    }
}

pub fn unqualified(broker: &Broker, name: &str) -> String {
    <[_; 2]>::from(split(broker, name)).concat()
}

/// What stands before the namespace, and after it.
fn split<'a>(broker: &Broker, name: &'a str) -> (&'a str, &'a str) {
    let prefix = [RETRY_PREFIX, "%DLQ%"].into_iter().find(|prefix| name.starts_with(prefix)).unwrap_or_default();
    let rest = &name[prefix.len()..];
    (
        prefix,
        broker.namespace.as_ref().and_then(|namespace| rest.strip_prefix(namespace)?.strip_prefix('%')).unwrap_or(rest),
    )
}

#[derive(Clone)]
pub struct Request {
    pub code: i32,
    fields: Vec<(&'static str, String)>,
    body: Bytes,
}

impl Request {
    pub fn new(code: i32) -> Self {
        Self { code, fields: Vec::new(), body: Bytes::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }

    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// The signed frame.
    pub fn encode(&self, broker: &Broker, opaque: i32) -> Vec<u8> {
        let is_aliyun = broker.kind == Kind::Aliyun;
        let own = self.fields.iter().map(|(name, value)| (*name, value.as_str()));
        let token = broker.security_token.as_ref().map(|token| ("SecurityToken", token.0.as_str()));
        let fields = own.chain(token).chain(is_aliyun.then_some(("OnsChannel", "ALIYUN")));
        let fields = Fields(fields.map(|(name, value)| (name.into(), value.into())).collect());
        let head = Head::request(Encoding::Json, self.code, opaque);
        let mut command = Command { head, fields, body: &self.body, ..Command::default() };
        if let Some((key, secret)) = broker.user.as_ref().zip(broker.password.as_ref()) {
            // Alibaba's SDK finds what to sign by reflection, so for a route it also signs a constant that it never sends.
            command.fields.0.extend((is_aliyun && self.code == ROUTE).then_some((UNSENT.into(), "\u{1}".into())));
            signature::sign(&mut command, key, secret.0.as_bytes());
            command.fields.0.retain(|(name, _)| name != UNSENT);
        }
        let mut frame = Vec::with_capacity(self.body.len() + 512);
        command.write(&mut frame);
        if is_aliyun {
            name_instance(&mut frame, broker.namespace.as_deref().unwrap_or_default());
        }
        frame
    }
}

/// Alibaba's SDK has one more member in every header, outside the signed fields.
fn name_instance(frame: &mut Vec<u8>, namespace: &str) {
    let member = format!(r#""namespaceId":{},"#, serde_json::Value::from(namespace));
    // The frame's length and the header's come first, and then the header's brace.
    for length in frame[..8].as_chunks_mut::<4>().0 {
        *length = (u32::from_be_bytes(*length) + member.len() as u32).to_be_bytes();
    }
    frame.splice(9..9, member.bytes());
}

#[cfg(test)]
#[path = "dialect_tests.rs"]
mod tests;
