//! The table of protocol front ends.

use junctionmq_admin::Door;
use junctionmq_core::Client;
use junctionmq_message::Formats;
use junctionmq_rocketmq::{Advertised, RocketMq, RocketMqFormat};

use super::port::Port;
use super::socket::Greeted;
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
pub(super) async fn serve(greeted: Greeted, client: Client, rocketmq: RocketMq, advertised: Advertised) {
    greeted.tls_terms().into_iter().for_each(|terms| client.note_tls(terms));
    let socket = greeted.socket;
    match greeted.protocol {
        Protocol::Amqp => junctionmq_amqp::serve(socket, client).await,
        Protocol::OpenWire => junctionmq_openwire::serve(socket, client).await,
        Protocol::Stomp => junctionmq_stomp::serve(socket, client).await,
        Protocol::RocketMqNameServer | Protocol::RocketMq | Protocol::RocketMqVip => {
            junctionmq_rocketmq::serve(socket, client, rocketmq, advertised).await;
        }
        Protocol::RocketMqGrpc => junctionmq_rocketmq::serve_grpc(socket, client, rocketmq, advertised.host).await,
        Protocol::Auto | Protocol::Http | Protocol::Metrics | Protocol::ConsoleRedirect => {}
    }
}
