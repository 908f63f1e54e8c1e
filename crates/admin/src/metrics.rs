//! Prometheus metrics. Those that mean what RabbitMQ's do have its names, so that its dashboards and alerts work.

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use junctionmq_core::Count::{self, *};
use junctionmq_core::{Churn, Lifetime, Meter, QueueReport, SIZE_CLASSES};
use serde::Deserialize;

use crate::auth::{Caller, Tag};
use crate::cluster::role_name;
use crate::exposition::Page;
use crate::extract::{Path, Query};
use crate::node::{CLUSTER_NAME, NO_ERLANG, RABBITMQ_VERSION, VERSION};
use crate::statistics::total;
use crate::usage::Usage;
use crate::{ApiError, ApiResult, App, StoreReport, blocking};

/// Each with its family in `/metrics/detailed`, its help, and how it is read.
type QueueMetric = (&'static str, &'static str, &'static str, fn(&QueueReport) -> u64);

type InboundMetric = (&'static str, &'static str, fn(&Meter) -> u64);

const COARSE: &str = "queue_coarse_metrics";
const OF_QUEUES: [QueueMetric; 12] = [
    ("queue_messages", COARSE, "Ready and unacknowledged messages", |it| it.ready.messages + it.unsettled.messages),
    ("queue_messages_ready", COARSE, "Messages that wait for a consumer", |it| it.ready.messages),
    ("queue_messages_unacked", COARSE, "Messages that are delivered and not acknowledged", |it| it.unsettled.messages),
    ("queue_consumers", "queue_consumer_count", "Consumers", |it| it.consumers as u64),
    ("queue_messages_bytes", "queue_metrics", "Size of the bodies", |it| it.ready.bytes + it.unsettled.bytes),
    ("queue_messages_ready_bytes", "queue_metrics", "Size of the ready bodies", |it| it.ready.bytes),
    ("queue_messages_persistent", "queue_metrics", "Messages that survive a restart", |it| it.persistent.messages),
    ("queue_process_memory_bytes", "queue_metrics", "Memory in use", |it| it.memory_bytes),
    ("queue_messages_published_total", "queue_exchange_metrics", "Messages that entered", |it| {
        it.meter.total(Published)
    }),
    ("queue_messages_delivered_ack_total", "queue_delivery_metrics", "Deliveries to be acknowledged", |it| {
        it.meter.total(Delivered)
    }),
    ("queue_messages_redelivered_total", "queue_delivery_metrics", "Redeliveries", |it| it.meter.total(Redelivered)),
    ("queue_messages_acked_total", "queue_delivery_metrics", "Acknowledgements", |it| it.meter.total(Acknowledged)),
];
const INBOUND: [InboundMetric; 6] = [
    ("received", "Messages that clients published", |meter| meter.total(Published)),
    ("received_confirm", "Messages that were published for a confirm, and got it", |meter| meter.total(Confirmed)),
    ("confirmed", "Publishes that were confirmed", |meter| meter.total(Confirmed)),
    ("routed", "Queues and topics that messages were routed to", |meter| meter.total(Routed)),
    ("unroutable_dropped", "Messages with no route that were dropped", dropped),
    ("unroutable_returned", "Messages with no route that were returned", |meter| meter.total(Returned)),
];
const OUTBOUND: [(&str, &str, &[Count]); 8] = [
    ("delivered", "Deliveries of any kind", &[Delivered, DeliveredAuto, Got, GotAuto]),
    ("delivered_consume_manual_ack", "Deliveries to consumers that acknowledge", &[Delivered]),
    ("delivered_consume_auto_ack", "Deliveries to consumers that do not acknowledge", &[DeliveredAuto]),
    ("delivered_get_manual_ack", "Gets to be acknowledged", &[Got]),
    ("delivered_get_auto_ack", "Gets not to be acknowledged", &[GotAuto]),
    ("get_empty", "Gets from an empty queue", &[GotNothing]),
    ("redelivered", "Redeliveries", &[Redelivered]),
    ("acknowledged", "Acknowledgements", &[Acknowledged]),
];
const CHURN: [(&str, Churn); 7] = [
    ("connections_opened", Churn::ConnectionOpened),
    ("connections_closed", Churn::ConnectionClosed),
    ("channels_opened", Churn::ChannelOpened),
    ("channels_closed", Churn::ChannelClosed),
    ("queues_declared", Churn::QueueDeclared),
    ("queues_created", Churn::QueueCreated),
    ("queues_deleted", Churn::QueueDeleted),
];

fn dropped(meter: &Meter) -> u64 {
    meter.total(Unroutable).saturating_sub(meter.total(Returned))
}

/// Behind a login, where the queues are those of the caller's vhosts.
pub fn routes() -> Router<App> {
    let guarded = async |caller: Caller, view: Path<View>, query: Query<Parameters>| {
        caller.require(Tag::Monitoring)?;
        scrape(caller.app.clone(), caller.vhosts(None)?, view.0, query.0).await
    };
    Router::new().route("/metrics", get(guarded)).route("/metrics/{view}", get(guarded))
}

/// For the listener that asks for no login.
pub fn open_routes() -> Router<App> {
    let open = async |State(app): State<App>, view: Path<View>, query: Query<Parameters>| {
        scrape(app.clone(), app.operator().namespaces(), view.0, query.0).await
    };
    Router::new().route("/metrics", get(open)).route("/metrics/{view}", get(open))
}

#[derive(Deserialize)]
struct View {
    view: Option<String>,
}

/// `family` and `vhost`, each of which may come many times.
type Parameters = Vec<(String, String)>;

async fn scrape(app: App, mut vhosts: Vec<String>, View { view }: View, parameters: Parameters) -> ApiResult<Response> {
    let text = blocking(move || {
        let given = |name: &str, value: &str| parameters.iter().any(|it| it.0 == name && it.1 == value);
        let (mut page, endpoint) = (Page::default(), view.as_deref().unwrap_or("aggregated"));
        page.identity(&app, endpoint);
        // A follower's queues are the leader's, so a sum over all nodes would count them again.
        let is_copy = app.operator().is_following();
        if is_copy {
            vhosts.clear();
        } else if endpoint == "detailed" && parameters.iter().any(|(name, _)| name == "vhost") {
            vhosts.retain(|vhost| given("vhost", vhost));
        }
        let queues =
            Vec::from_iter(vhosts.iter().map(|vhost| (&**vhost, app.operator().queue_reports(vhost, None, u64::MAX))));
        let each = || queues.iter().flat_map(|(vhost, queues)| queues.iter().map(move |queue| (*vhost, queue)));
        for (name, family, help, read) in OF_QUEUES {
            let labelled = each().map(|(vhost, queue)| ([("vhost", vhost), ("queue", &*queue.name)], read(queue)));
            match endpoint {
                // A sum of counters would fall whenever a queue is deleted. The global ones stand for those.
                "aggregated" if name.ends_with("_total") => {}
                "aggregated" => page.single(name, help, labelled.map(|(_, value)| value).sum::<u64>()),
                "per-object" => page.family(name, help, labelled),
                "detailed" if given("family", family) => page.family(&format!("detailed_{name}"), help, labelled),
                "detailed" => {}
                _ => {
                    return Err(ApiError::not_found(
                        "the views are /metrics, /metrics/per-object and /metrics/detailed",
                    ));
                }
            }
        }
        if endpoint != "detailed" {
            let lifetime = app.operator().lifetime();
            if !is_copy {
                page.objects(&app, &lifetime);
                page.traffic(&lifetime);
            }
            page.cluster(&app);
            page.resources(&app, &lifetime, &Usage::measure()?);
            app.node.store.read().iter().for_each(|store| page.store(store));
        }
        Ok(page.0)
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?).into_response())
}

/// RabbitMQ's label for a protocol, where it has one.
fn protocol_label(protocol: &str) -> &str {
    match protocol {
        "" => "http",
        "AMQP 0-9-1" => "amqp091",
        "OpenWire" => "openwire",
        "STOMP" => "stomp",
        "RocketMQ" => "rocketmq",
        "RocketMQ gRPC" => "rocketmq_grpc",
        other => other,
    }
}

fn queue_type_label(kind: &str) -> &str {
    match kind {
        "classic" => "rabbit_classic_queue",
        "quorum" => "rabbit_quorum_queue",
        "stream" => "rabbit_stream_queue",
        other => other,
    }
}

impl Page {
    fn identity(&mut self, app: &App, endpoint: &str) {
        let identity = [
            ("rabbitmq_node", &*app.node.name),
            ("rabbitmq_cluster", CLUSTER_NAME),
            ("rabbitmq_cluster_permanent_id", CLUSTER_NAME),
            ("rabbitmq_endpoint", endpoint),
        ];
        self.family("identity_info", "The node and its cluster", [(identity, 1)]);
        let build =
            [("rabbitmq_version", RABBITMQ_VERSION), ("erlang_version", NO_ERLANG), ("junctionmq_version", VERSION)];
        self.family("build_info", "The broker's version, and the RabbitMQ that it follows", [(build, 1)]);
    }

    fn store(&mut self, store: &StoreReport) {
        self.single("store_lag_seconds", "Age of the oldest change that the database lacks", store.lag_ms as f64 / 1e3);
        self.single("store_lag_bytes", "Log that the database lacks", store.lag_bytes);
        self.single("store_up", "Whether the database takes writes", u8::from(store.outage.is_none()));
        self.single("store_standbys", "Brokers that wait to take over", store.standbys.len());
        self.single("store_journals_set_aside", "Journals that the database never got whole", store.set_aside.len());
    }

    fn cluster(&mut self, app: &App) {
        let nodes = Vec::from_iter(app.node.members().into_iter().map(|node| (node.number.to_string(), node)));
        if !nodes.is_empty() {
            let roles = nodes.iter().map(|(number, node)| ([("node", &**number), ("role", role_name(node))], 1));
            self.family("junctionmq_cluster_node_info", "Each node's role, as this one sees it", roles);
            let lags = nodes.iter().filter_map(|(number, node)| Some(([("node", &**number)], node.lag?.1)));
            self.family("junctionmq_cluster_lag_bytes", "How much of this leader's log each node lacks", lags);
        }
    }

    fn objects(&mut self, app: &App, lifetime: &Lifetime) {
        let totals = app.operator().totals(&app.operator().namespaces(), u64::MAX);
        let shares = || totals.protocols.iter().map(|(name, share)| ([("protocol", protocol_label(name))], share));
        self.single("queues", "Queues", totals.queues);
        self.single("connections", "Open connections", shares().map(|(_, share)| share.connections).sum::<usize>());
        self.single("channels", "Open channels", totals.channels);
        self.single("consumers", "Consumers of queues", totals.consumers);
        self.family(
            "global_publishers",
            "Connections that have published",
            shares().map(|(labels, share)| (labels, share.publishers)),
        );
        self.family(
            "global_consumers",
            "Consumers of queues",
            shares().map(|(labels, share)| (labels, share.consumers)),
        );
        for (name, churn) in CHURN {
            self.single(&format!("{name}_total"), &name.replace('_', " "), lifetime.churn.total(churn));
        }
    }

    fn traffic(&mut self, lifetime: &Lifetime) {
        let protocols = || lifetime.protocols.iter().map(|(name, totals)| (("protocol", protocol_label(name)), totals));
        for (name, help, read) in INBOUND {
            self.family(
                &format!("global_messages_{name}_total"),
                help,
                protocols().map(|(label, it)| ([label], read(&it.inbound))),
            );
        }
        for (name, help, read) in &INBOUND[4..] {
            self.single(
                &format!("channel_messages_{name}_total"),
                help,
                protocols().map(|(_, it)| read(&it.inbound)).sum::<u64>(),
            );
        }
        for (name, help, counts) in OUTBOUND {
            let meters =
                protocols().flat_map(|(label, it)| it.outbound.iter().map(move |(kind, meter)| (label, kind, meter)));
            let samples = meters
                .map(|(label, kind, meter)| ([label, ("queue_type", queue_type_label(kind))], total(meter, counts)));
            self.family(&format!("global_messages_{name}_total"), help, samples);
        }
        self.head("message_size_bytes", "histogram", "Size of the bodies that clients published");
        for (label, totals) in protocols() {
            let mut count = 0;
            for (bound, more) in SIZE_CLASSES.iter().map(u64::to_string).chain(["+Inf".into()]).zip(totals.sizes) {
                count += more;
                self.sample("message_size_bytes_bucket", &[label, ("le", &bound)], count);
            }
            self.sample("message_size_bytes_count", &[label], count);
            self.sample("message_size_bytes_sum", &[label], totals.bytes);
        }
    }

    fn resources(&mut self, app: &App, lifetime: &Lifetime, usage: &Usage) {
        let operator = app.operator();
        self.single(
            "erlang_uptime_seconds",
            "Time since the broker started",
            operator.now().saturating_sub(lifetime.started) / 1000,
        );
        self.single("process_resident_memory_bytes", "Memory in use", usage.memory_bytes);
        self.single("resident_memory_limit_bytes", "Memory of the machine or container", usage.memory_limit_bytes);
        self.single("process_open_fds", "Open files and sockets", usage.open_files);
        self.single("process_max_fds", "The limit on those", usage.open_files_limit);
        self.single("disk_space_available_bytes", "Room on the disk", lifetime.free_disk_bytes);
        self.single(
            "disk_space_available_limit_bytes",
            "The room below which publishers are blocked",
            operator.options().min_free_disk_bytes,
        );
        self.single(
            "alarms_free_disk_space_watermark",
            "1 while publishers are blocked for the disk",
            u8::from(lifetime.disk_full),
        );
        self.single("alarms_memory_used_watermark", "Always 0, since memory blocks no publisher", 0);
        self.single(
            "alarms_file_descriptor_limit",
            "1 while no more files can be opened",
            u8::from(usage.open_files >= usage.open_files_limit.max(1)),
        );
    }
}
