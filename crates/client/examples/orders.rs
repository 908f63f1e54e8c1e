//! Fans payment orders out to four groups, on whichever broker a YAML file names.
//!
//! ```sh
//! cargo run -p junctionmq-client --all-features --example orders -- crates/client/examples/embedded.yml
//! ```
//!
//! The last order is paid in a transaction, and the stock service fails on one until it is out of retries. The lines
//! are sorted, so every broker prints the same.

use std::collections::{BTreeSet, HashSet};
use std::error::Error;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use junctionmq_client::{Answer, Client, Config, Delivery, Disposal, Executor, Message, Outcome};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

const TOPIC: &str = "PAY_ORDER";
/// Each subscriber with its tags.
const SERVICES: [(&str, &str); 4] =
    [("order", "PAID || REFUNDED"), ("stock", "PAID"), ("payment", "*"), ("report", "*")];
const SOLD_OUT: &str = "samovar";

#[derive(Serialize, Deserialize)]
struct Order {
    item: String,
    cents: u64,
}

/// Stands for the shop's database.
#[derive(Default)]
struct Books(Mutex<HashSet<String>>);

impl Executor for Books {
    /// The customer's balance, in cents.
    type Parameter = u64;

    async fn execute(&self, message: &Delivery, balance: u64) -> Outcome {
        if !message.json::<Order>().is_ok_and(|order| order.cents <= balance) {
            return Outcome::Rollback;
        }
        self.0.lock().unwrap().insert(message.id().into());
        Outcome::Commit
    }

    async fn check(&self, message: &Delivery) -> Outcome {
        if self.0.lock().unwrap().contains(message.id()) { Outcome::Commit } else { Outcome::Rollback }
    }
}

/// What a service does with an order: its answer, and a line about it.
fn serve(service: &str, message: &Delivery) -> junctionmq_client::Result<(Answer, String)> {
    let order: Order = message.json()?;
    let (answer, word) =
        if service == "stock" && order.item == SOLD_OUT { (Answer::Retry, "failed") } else { (Answer::Commit, "done") };
    let (key, tag, delivery) = (message.key().unwrap_or("-"), message.tag().unwrap_or("-"), message.retries() + 1);
    Ok((answer, format!("{service:<8} {key} {tag:<8} {:<8} delivery {delivery}: {word}", order.item)))
}

async fn run(file: &str) -> Result<(), Box<dyn Error>> {
    // A broker may still have messages of an earlier run.
    let run = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string();
    let (report, mut reports) = mpsc::unbounded_channel();
    let mut builder = Client::builder(Config::from_file(file)?).executor("pay", Books::default());
    for (service, tags) in SERVICES {
        let (run, report) = (run.clone(), report.clone());
        builder = builder.listen(service, TOPIC, tags, move |message: Delivery| {
            std::future::ready(match message.property("run") == Some(&run) {
                false => Ok(Answer::Commit),
                true => serve(service, &message).map(|(answer, line)| {
                    let _ = report.send((line, answer == Answer::Commit));
                    answer
                }),
            })
        });
    }
    let builder = builder.on_exhausted(move |exhausted| {
        let key = exhausted.message.key().unwrap_or("-");
        let _ = report.send((format!("{:<8} {key} is out of retries, and is parked", exhausted.subscriber), true));
        async { Disposal::Park }
    });
    let client = builder.start().await?;

    let order = |key: &str, tag: &str, item: &str, cents| {
        let message = Message::from_json(TOPIC, &Order { item: item.into(), cents });
        message.map(|message| message.with_key(key).with_tag(tag).with_property("run", &run))
    };
    let payments = client.publisher("payments")?;
    payments.publish(order("order-1", "PAID", "teapot", 2_500)?).await?;
    payments.publish(order("order-2", "PAID", SOLD_OUT, 18_000)?).await?;
    payments.publish(order("order-3", "REFUNDED", "cups", 1_200)?).await?;
    let sent = payments.publish_in_transaction("pay", order("order-4", "PAID", "kettle", 4_000)?, 5_000_u64).await?;
    println!("transaction order-4: {:?}", sent.outcome);

    // Four orders for each service, but no refund for the stock. Delivery is at least once, so a set counts them.
    let (mut lines, mut finished) = (BTreeSet::new(), 0);
    while finished < 4 * SERVICES.len() - 1 {
        let report = tokio::time::timeout(Duration::from_secs(300), reports.recv()).await;
        let (line, is_final) = report.ok().flatten().ok_or("a delivery has not come within 5 minutes")?;
        finished += usize::from(lines.insert(line) && is_final);
    }
    lines.iter().for_each(|line| println!("{line}"));
    Ok(client.shutdown().await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [file] => run(file).await,
        _ => Err("name one YAML file, such as crates/client/examples/embedded.yml".into()),
    };
    result.inspect_err(|error| eprintln!("orders: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
