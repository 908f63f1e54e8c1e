//! The table of protocol front ends, and the choice between them on a port that takes all.

use std::time::Duration;

use junctionmq_core::Client;
use junctionmq_message::Formats;
use junctionmq_rocketmq::{Advertised, RocketMq, RocketMqFormat, Tls};
use tokio::net::TcpStream;
use tracing::{debug, info};

use super::Error;
use super::port::Port;
use crate::{Config, Protocol};

/// How long a client of an `auto` listener may stay silent. In all three protocols the client speaks first.
const DETECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// The readers of every protocol's stored messages. All are needed, whichever listeners are on.
pub(super) fn formats() -> Formats {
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

/// The certificate of the gRPC listeners.
pub(super) fn tls(config: &Config) -> Result<Tls, Error> {
    let tls = match (&config.tls_certificate, &config.tls_key) {
        (Some(certificate), Some(key)) => Tls::from_pem_files(certificate, key),
        (None, None) => Tls::self_signed(),
        _ => return Err(Error::Tls("tls_certificate and tls_key go together; set both or neither".into())),
    };
    tls.map_err(|cause| Error::Tls(cause.to_string()))
}

/// Where RocketMQ's clients of `port` are sent: to the broker listener of its namespace, or else to that port itself.
pub(super) fn advertised(config: &Config, port: &Port, all: &[Port]) -> Advertised {
    let is_broker = |other: &&Port| other.endpoint.protocol == Protocol::RocketMq && other.namespace == port.namespace;
    let broker = [port].into_iter().chain(all).find(is_broker).unwrap_or(port);
    Advertised { address: broker.endpoint.address, host: config.advertise.clone() }
}

/// Serves one client until its connection ends.
pub(super) async fn serve(
    listener: Protocol,
    stream: TcpStream,
    client: Client,
    rocketmq: RocketMq,
    advertised: Advertised,
    tls: Tls,
) {
    let protocol = if listener == Protocol::Auto { detect(&stream, &client).await } else { Some(listener) };
    match protocol {
        Some(Protocol::Amqp) => junctionmq_amqp::serve(stream, client).await,
        Some(Protocol::OpenWire) => junctionmq_openwire::serve(stream, client).await,
        Some(Protocol::Stomp) => junctionmq_stomp::serve(stream, client).await,
        Some(Protocol::RocketMqNameServer | Protocol::RocketMq | Protocol::RocketMqVip) => {
            junctionmq_rocketmq::serve(stream, client, rocketmq, advertised).await;
        }
        Some(Protocol::RocketMqGrpc) => {
            junctionmq_rocketmq::serve_grpc(stream, client, rocketmq, tls, advertised.host).await
        }
        Some(Protocol::Auto | Protocol::Http) | None => {}
    }
}

/// Tells the protocols apart by the first byte, which it leaves unread. The front end checks the rest of its greeting.
async fn detect(stream: &TcpStream, client: &Client) -> Option<Protocol> {
    let (peer, mut first) = (client.peer(), [0]);
    match tokio::time::timeout(DETECTION_TIMEOUT, stream.peek(&mut first)).await {
        Ok(Ok(1)) => match first[0] {
            b'A' => return Some(Protocol::Amqp),
            // The high byte of a WireFormatInfo's size; or its type, from a client that sends no sizes.
            0 | 1 => return Some(Protocol::OpenWire),
            // CONNECT or STOMP, which heart-beats may precede.
            b'C' | b'S' | b'\r' | b'\n' => return Some(Protocol::Stomp),
            0x16 => info!(%peer, "connection closed: the client began TLS, which this listener does not speak"),
            _ => info!(%peer, "connection closed: the client speaks none of OpenWire, AMQP 0-9-1 and STOMP"),
        },
        Ok(_) => debug!(%peer, "connection closed by the client before it sent anything"),
        Err(_) => info!(%peer, "connection closed: the client sent nothing for {DETECTION_TIMEOUT:?}"),
    }
    None
}
