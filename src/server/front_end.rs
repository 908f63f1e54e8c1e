//! The table of protocol front ends.

use std::collections::BTreeMap;

use junctionmq_admin::Door;
use junctionmq_cluster::Post;
use junctionmq_core::Client;
use junctionmq_message::Formats;
use junctionmq_rocketmq::{Advertised, BrokerNode, RocketMq, RocketMqFormat};

use super::port::Port;
use super::socket::Socket;
use crate::{Config, Protocol};

/// The readers of every protocol's stored messages. All are needed, whichever listeners are on.
pub fn formats() -> Formats {
    Formats(vec![
        &junctionmq_amqp::AmqpFormat,
        &junctionmq_openwire::OpenWireFormat,
        &junctionmq_stomp::StompFormat,
        &RocketMqFormat,
    ])
}

/// What RocketMQ's listeners share.
pub(super) fn rocketmq(config: &Config) -> RocketMq {
    let mut settings = junctionmq_rocketmq::Settings::default();
    settings.auto_create_topics = config.auto_create_topics;
    settings.refuse_subscription_conflicts = config.refuse_subscription_conflicts;
    settings.delay_levels.clone_from(&config.delay_levels);
    RocketMq::new(settings)
}

/// Where RocketMQ's clients of `port` are sent: to the broker listener of its namespace, or else to that port itself.
pub(super) fn advertised(config: &Config, port: &Port, all: &[Port]) -> Advertised {
    let is_broker = |other: &&Port| other.endpoint.protocol == Protocol::RocketMq && other.namespace == port.namespace;
    let broker = [port].into_iter().chain(all).find(is_broker).unwrap_or(port);
    Advertised { address: broker.endpoint.address, host: config.advertise.clone() }
}

/// The same by namespace, for those that have a listener for RocketMQ's remoting.
pub(super) fn advertised_by_namespace(config: &Config, all: &[Port]) -> BTreeMap<String, Advertised> {
    let remoting = all.iter().filter(|port| is_remoting(port.endpoint.protocol));
    remoting.map(|port| (port.namespace.clone(), advertised(config, port, all))).collect()
}

/// The same as text, for other nodes' routes. A listener on every address is taken to be at the node's own `host`.
pub(super) fn broker_addresses(config: &Config, all: &[Port], host: &str) -> Vec<(String, String)> {
    let text = |Advertised { address, host: given }| match given {
        None if !address.ip().is_unspecified() => address.to_string(),
        given => format!("{}:{}", given.as_deref().unwrap_or(host), address.port()),
    };
    advertised_by_namespace(config, all).into_iter().map(|(namespace, it)| (namespace, text(it))).collect()
}

/// The leader as RocketMQ's master, and the other nodes that are up as its slaves.
pub(super) fn brokers(post: &Post, own: u16) -> Vec<BrokerNode> {
    let (leader, mut slaves) = (post.epoch.as_ref().map(|epoch| epoch.leader), 0);
    let describe = |(&number, card): (&u16, &Vec<_>)| {
        let is_slave = Some(number) != leader;
        slaves += usize::from(is_slave);
        BrokerNode { id: if is_slave { slaves } else { 0 }, is_own: number == own, addresses: card.clone() }
    };
    post.cards.iter().map(describe).collect()
}

pub(super) fn is_remoting(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::RocketMqNameServer | Protocol::RocketMq | Protocol::RocketMqVip)
}

/// What an HTTP listener serves, or `None` for a listener of messaging clients.
pub(super) fn door(protocol: Protocol) -> Option<Door> {
    match protocol {
        Protocol::Http => Some(Door::Console),
        Protocol::Metrics => Some(Door::Metrics),
        Protocol::ConsoleRedirect => Some(Door::Redirect),
        _ => None,
    }
}

/// Serves one client until its connection ends.
pub(super) async fn serve(
    socket: Socket,
    protocol: Protocol,
    client: Client,
    rocketmq: RocketMq,
    advertised: Advertised,
) {
    match protocol {
        Protocol::Amqp => junctionmq_amqp::serve(socket, client).await,
        Protocol::OpenWire => junctionmq_openwire::serve(socket, client).await,
        Protocol::Stomp => junctionmq_stomp::serve(socket, client).await,
        Protocol::RocketMqNameServer | Protocol::RocketMq | Protocol::RocketMqVip => {
            junctionmq_rocketmq::serve(socket, client, rocketmq, advertised).await;
        }
        // Unboxed, the state of HTTP/2 would take room in the task of every other protocol's connection too.
        Protocol::RocketMqGrpc => {
            Box::pin(junctionmq_rocketmq::serve_grpc(socket, client, rocketmq, advertised.host)).await
        }
        Protocol::Auto | Protocol::Http | Protocol::Metrics | Protocol::ConsoleRedirect => {}
    }
}
