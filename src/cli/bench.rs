//! `bench`: turns flags into a plan for the load generator, and prints its report.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use junctionmq_bench::load::{self, Flow, Latency, Limit, Plan, Progress, QueueType, Report};
use serde_json::{Map, Value, json};

use super::remote::Remote;
use super::{print, raise_open_file_limit};

const DEFAULT_DURATION: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    remote: Remote,
    /// The durable queue to use. Consumers discard whatever they find in it
    #[arg(long, value_name = "NAME", default_value = "bench")]
    queue: String,
    /// Spread the load over this many queues, NAME-1, NAME-2 and so on
    #[arg(long, value_name = "N", default_value_t = 1)]
    queues: u16,
    /// The queues' type
    #[arg(long, value_name = "TYPE", default_value = "classic", value_parser = queue_type())]
    queue_type: QueueType,
    /// Publishing connections; 0 only consumes [default: one a queue]
    #[arg(long, visible_alias = "producers", value_name = "N")]
    publishers: Option<u16>,
    /// Consuming connections; 0 only publishes [default: one a queue]
    #[arg(long, value_name = "N")]
    consumers: Option<u16>,
    /// The size of each body, from 16 bytes
    #[arg(long, default_value = "1KiB")]
    size: ByteSize,
    /// Stop after this many messages in all
    #[arg(long, value_name = "N", conflicts_with = "duration")]
    count: Option<u64>,
    /// Stop after this long [default: 10s; with no publishers, when the backlog is gone]
    #[arg(long, value_name = "TIME")]
    duration: Option<humantime::Duration>,
    /// The most unconfirmed messages of each publisher
    #[arg(long, value_name = "N", default_value_t = 1000)]
    in_flight: usize,
    /// The most unacknowledged messages of each consumer
    #[arg(long, value_name = "N", default_value_t = 1000)]
    prefetch: u16,
    /// Messages a second over all publishers [default: as fast as the broker confirms]
    #[arg(long, value_name = "N")]
    rate: Option<u64>,
    /// Send transient messages instead of persistent ones
    #[arg(long)]
    transient: bool,
    /// Give each message a random id
    #[arg(long)]
    ids: bool,
    /// Fail when the broker makes no progress for this long
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: humantime::Duration,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn queue_type() -> impl TypedValueParser<Value = QueueType> {
    const TYPES: [QueueType; 3] = [QueueType::Classic, QueueType::Quorum, QueueType::Stream];
    PossibleValuesParser::new(TYPES.map(QueueType::name))
        .try_map(|name| TYPES.into_iter().find(|kind| kind.name() == name).ok_or("unknown queue type"))
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        raise_open_file_limit();
        let plan = self.plan()?;
        let mut before = Progress::default();
        let show_progress = |now: Progress| {
            if std::io::stderr().is_terminal() {
                let (published, consumed) = (now.published - before.published, now.consumed - before.consumed);
                eprintln!("published {published:>9}/s  consumed {consumed:>9}/s");
            }
            before = now;
        };
        let report = load::run(&plan, show_progress).await?;
        if self.json { print(to_json(&plan, &report)) } else { print(to_table(&report)) }
    }

    fn plan(&self) -> Result<Plan> {
        let publishers = self.publishers.unwrap_or(self.queues).into();
        let limit = match (self.count, self.duration) {
            (Some(count), _) => Limit::Count(count),
            (None, Some(duration)) => Limit::Duration(*duration),
            (None, None) if publishers == 0 => Limit::Backlog,
            (None, None) => Limit::Duration(DEFAULT_DURATION),
        };
        Ok(Plan {
            url: self.remote.url()?,
            queue: self.queue.clone(),
            queues: self.queues.into(),
            queue_type: self.queue_type,
            publishers,
            consumers: self.consumers.unwrap_or(self.queues).into(),
            size_bytes: self.size.as_u64().try_into()?,
            persistent: !self.transient,
            ids: self.ids,
            in_flight: self.in_flight,
            prefetch: self.prefetch,
            rate: self.rate,
            limit,
            timeout: *self.timeout,
        })
    }
}

const PERCENTILES: [&str; 5] = ["p50", "p90", "p99", "p99.9", "max"];

fn milliseconds(latency: Latency) -> [f64; 5] {
    [latency.p50, latency.p90, latency.p99, latency.p999, latency.max].map(|time| time.as_micros() as f64 / 1000.0)
}

fn to_json(plan: &Plan, report: &Report) -> Value {
    let percentiles = |latency| {
        let pairs = PERCENTILES.into_iter().zip(milliseconds(latency));
        pairs.map(|(name, time)| (name.replace('.', ""), time.into())).collect::<Map<_, _>>()
    };
    let flow = |flow: Flow| {
        json!({
            "messages": flow.messages,
            "seconds": flow.elapsed.as_secs_f64(),
            "rate": flow.rate(),
            "latency_ms": flow.latency.map(percentiles),
        })
    };
    json!({
        "plan": {
            "queues": plan.queues,
            "queue_type": plan.queue_type.name(),
            "publishers": plan.publishers,
            "consumers": plan.consumers,
            "size": plan.size_bytes,
            "persistent": plan.persistent,
            "ids": plan.ids,
            "in_flight": plan.in_flight,
            "prefetch": plan.prefetch,
            "rate": plan.rate,
        },
        "published": report.published.map(flow),
        "consumed": report.consumed.map(flow),
        "waiting": report.waiting,
    })
}

fn to_table(report: &Report) -> String {
    let row = |name: &str, counts: [String; 3], times: [String; 5]| {
        let cells: String = counts.iter().chain(&times).map(|cell| format!("{cell:>11}")).collect();
        format!("{name:9}{cells}\n")
    };
    let headings = ["messages", "seconds", "a second"].map(String::from);
    let mut table = row("", headings, PERCENTILES.map(|name| format!("{name} ms")));
    for (name, flow) in [("confirmed", report.published), ("received", report.consumed)] {
        let Some(flow) = flow else { continue };
        let seconds = flow.elapsed.as_secs_f64();
        let counts = [flow.messages.to_string(), format!("{seconds:.2}"), format!("{:.0}", flow.rate())];
        let times = flow.latency.map(|latency| milliseconds(latency).map(|time| format!("{time:.3}")));
        table += &row(name, counts, times.unwrap_or(["-"; 5].map(String::from)));
    }
    table + &format!("Messages left waiting: {}", report.waiting)
}
