//! `send`: publishes from a shell, and succeeds only when the broker has confirmed every message.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use junctionmq_amqp::wire::{Field, Properties, TableBuf};
use junctionmq_bench::client::Publisher;
use tokio::sync::mpsc;

use super::input::{self, Body};
use super::print;
use super::remote::{Remote, ensure_queue, short_string};

const IN_FLIGHT: usize = 1000;
const LINES_READ_AHEAD: usize = 64;

#[derive(Args)]
pub struct Send {
    /// The queue, which is created if it is missing; or with --exchange, the routing key
    #[arg(value_parser = short_string)]
    queue: String,
    /// One message each. With none and no --file, each line of standard input is one
    #[arg(value_name = "BODY")]
    bodies: Vec<OsString>,
    /// Send each of these files, whole, as one message; - is standard input
    #[arg(short, long = "file", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    /// Publish to this exchange or topic
    #[arg(short, long, value_name = "NAME", value_parser = short_string)]
    exchange: Option<String>,
    /// Add a text header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// The bodies' MIME type [default: text/plain for arguments and lines, none for files]
    #[arg(long, value_name = "TYPE", value_parser = short_string)]
    content_type: Option<String>,
    /// Higher goes first, in a priority queue
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
    /// Let the messages expire after this long, such as 30s
    #[arg(long, value_name = "TIME")]
    ttl: Option<humantime::Duration>,
    /// Have the broker hold the messages for this long first
    #[arg(long, value_name = "TIME")]
    delay: Option<humantime::Duration>,
    /// Send messages that do not outlive a restart
    #[arg(long)]
    transient: bool,
    /// Print the count as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

fn header(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((short_string(name)?, value.into()))
}

impl Send {
    pub async fn run(self) -> Result<()> {
        input::check_files(&self.files)?;
        let mut connection = self.remote.connect().await?;
        if self.exchange.is_none() {
            ensure_queue(&mut connection, &self.queue).await?;
        }
        let exchange = self.exchange.as_deref().unwrap_or_default();
        let mut publisher = Publisher::new(connection, exchange, &self.queue, IN_FLIGHT).await?;
        let mut confirmed = 0;
        let outcome = self.publish_all(&mut publisher, &mut confirmed).await;
        match outcome {
            Err(error) if confirmed == 0 => return Err(error),
            outcome => outcome.with_context(|| format!("stopped with {confirmed} confirmed"))?,
        }
        // Everything is confirmed. Failing now would only make a script send it all again.
        publisher.close().await.ok();
        match confirmed {
            _ if self.json => print(serde_json::json!({ "sent": confirmed })),
            1 => print("Sent 1 message."),
            _ => print(format_args!("Sent {confirmed} messages.")),
        }
    }

    async fn publish_all(&self, publisher: &mut Publisher, confirmed: &mut u64) -> Result<()> {
        let (of_text, of_bytes) = (self.properties(Some("text/plain")), self.properties(None));
        let mut bodies = self.read_bodies();
        // How the input ended. Even after a failure, what was sent before it is seen through.
        let mut ended = None;
        loop {
            if let Some(reason) = publisher.take_confirms(|_| *confirmed += 1)? {
                eprintln!("Waiting, because the broker blocks publishers: {reason}.");
            }
            if let Some(ended) = ended.take_if(|_| publisher.is_settled()) {
                return ended;
            }
            tokio::select! {
                biased;
                body = bodies.recv(), if ended.is_none() && publisher.has_room() => match body.transpose() {
                    Ok(Some(Body { bytes, is_text })) => {
                        publisher.publish(if is_text { &of_text } else { &of_bytes }, &bytes, Instant::now());
                    }
                    other => ended = Some(other.map(drop)),
                },
                transferred = publisher.transfer() => transferred?,
            }
        }
    }

    /// Reads on a thread of its own, so that each line of a slow pipe is sent as it comes.
    fn read_bodies(&self) -> mpsc::Receiver<Result<Body>> {
        let (sender, receiver) = mpsc::channel(if self.files.is_empty() { LINES_READ_AHEAD } else { 1 });
        let (arguments, files) = (self.bodies.clone(), self.files.clone());
        std::thread::spawn(move || {
            input::bodies(arguments, files).try_for_each(|body| sender.blocking_send(body).ok())
        });
        receiver
    }

    fn properties(&self, default_type: Option<&str>) -> Vec<u8> {
        let mut headers = TableBuf::default();
        for (name, value) in &self.headers {
            headers.push(name, value.as_str());
        }
        if let Some(delay) = self.delay {
            headers.push("x-deliver-after", Field::I64(delay.as_millis().try_into().unwrap_or(i64::MAX)));
        }
        let expiration = self.ttl.map(|ttl| ttl.as_millis().to_string());
        let properties = Properties {
            content_type: self.content_type.as_deref().or(default_type).map(str::as_bytes),
            headers: (headers != TableBuf::default()).then(|| headers.as_table()),
            delivery_mode: Some(if self.transient { 1 } else { 2 }),
            priority: self.priority,
            expiration: expiration.as_deref().map(str::as_bytes),
            ..Default::default()
        };
        properties.to_vec()
    }
}
