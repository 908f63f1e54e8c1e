//! Runs a [`Plan`] against a broker and reports what it measured.
//!
//! Every publisher and consumer has its own connection, and all are ready before the clock starts. A run with both ends
//! when every confirmed message has also been received, so a broker cannot look fast by building a backlog.

mod plan;
mod report;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use junctionmq_amqp::wire::TableBuf;
pub use plan::{Limit, Plan, PlanError, QueueType};
use report::Tally;
pub use report::{Flow, Latency, Report};
use tokio::task::JoinSet;
use worker::{Run, Share};

use crate::client::{Connection, Error, Publisher};

/// How far a run has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// The messages that were confirmed.
    pub published: u64,
    /// The messages that were received.
    pub consumed: u64,
}

/// Why a run gave no report.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The plan cannot be carried out.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// A connection failed, or the broker stalled.
    #[error(transparent)]
    Client(#[from] Error),
}

enum Finished {
    Publisher(Tally),
    Consumer(Tally),
}

/// Carries out `plan`, calling `progress` once a second. The queues are neither purged nor deleted.
pub async fn run(plan: &Plan, progress: impl FnMut(Progress)) -> Result<Report, RunError> {
    plan.validate()?;
    let mut control = Connection::open(&plan.url).await?;
    let mut arguments = TableBuf::default();
    arguments.push("x-queue-type", plan.queue_type.name());
    for index in 0..plan.queues {
        control.declare_queue(&plan.queue_name(index), arguments.as_table()).await?;
    }
    let backlog = depth(&mut control, plan).await?;
    let (publishers, consumers) = (connect_publishers(plan).await?, connect_consumers(plan).await?);

    let run = Arc::new(Run::start(plan, backlog));
    let mut workers = JoinSet::new();
    for (index, publisher) in publishers.into_iter().enumerate() {
        let (run, share) = (run.clone(), Share::of(plan, index));
        workers.spawn(async move { run.publish(publisher, share).await.map(Finished::Publisher) });
    }
    for consumer in consumers {
        let run = run.clone();
        workers.spawn(async move { run.consume(consumer).await.map(Finished::Consumer) });
    }
    let (published, consumed) = supervise(plan, &run, workers, progress).await?;

    let waiting = depth(&mut control, plan).await?;
    control.close().await?;
    Ok(Report {
        published: (plan.publishers > 0).then(|| published.flow()),
        consumed: (plan.consumers > 0).then(|| consumed.flow()),
        waiting,
    })
}

async fn depth(control: &mut Connection, plan: &Plan) -> Result<u64, Error> {
    let mut waiting = 0;
    for index in 0..plan.queues {
        waiting += control.queue_depth(&plan.queue_name(index)).await?;
    }
    Ok(waiting)
}

async fn connect_publishers(plan: &Plan) -> Result<Vec<Publisher>, Error> {
    let mut publishers = Vec::new();
    for index in 0..plan.publishers {
        let connection = Connection::open(&plan.url).await?;
        publishers.push(Publisher::new(connection, "", &plan.queue_name(index), plan.in_flight).await?);
    }
    Ok(publishers)
}

async fn connect_consumers(plan: &Plan) -> Result<Vec<Connection>, Error> {
    let mut arguments = TableBuf::default();
    if plan.queue_type == QueueType::Stream && plan.publishers == 0 {
        arguments.push("x-stream-offset", "first");
    }
    let mut consumers = Vec::new();
    for index in 0..plan.consumers {
        let mut connection = Connection::open(&plan.url).await?;
        connection.consume(&plan.queue_name(index), plan.prefetch, arguments.as_table()).await?;
        consumers.push(connection);
    }
    Ok(consumers)
}

/// Waits for the workers and adds up their tallies: the publishers' and the consumers'.
async fn supervise(
    plan: &Plan,
    run: &Run,
    mut workers: JoinSet<Result<Finished, Error>>,
    mut progress: impl FnMut(Progress),
) -> Result<(Tally, Tally), Error> {
    const TICK: Duration = Duration::from_secs(1);
    let (mut published, mut consumed) = (Tally::new(), Tally::new());
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    let (mut latest, mut moved) = (Progress::default(), Instant::now());
    loop {
        tokio::select! {
            finished = workers.join_next() => match finished.map(|joined| joined.expect("a worker panicked")).transpose()? {
                Some(Finished::Publisher(tally)) => published.add(&tally),
                Some(Finished::Consumer(tally)) => consumed.add(&tally),
                None => return Ok((published, consumed)),
            },
            _ = ticks.tick() => {
                if std::mem::replace(&mut latest, run.progress()) != latest {
                    moved = Instant::now();
                }
                if moved.elapsed() > plan.timeout && !plan.only_listens() {
                    return Err(Error::Stalled(plan.timeout));
                }
                progress(latest);
            }
        }
    }
}
