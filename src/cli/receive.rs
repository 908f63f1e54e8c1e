//! `receive`: takes messages to a shell. A message is acknowledged only after it has been written out.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use junctionmq_amqp::wire::{Field, TableBuf};
use junctionmq_bench::client::{Connection, Event};

use super::output::Output;
use super::remote::{Remote, ensure_queue, short_string};

const PREFETCH: u16 = 256;

#[derive(Args)]
pub struct Receive {
    /// The queue, which is created if it is missing
    #[arg(value_parser = short_string)]
    queue: String,
    /// Stop after this many messages [default: go on until interrupted]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Stop when no message has come for this long, such as 2s. It is an error if --count is not reached
    #[arg(short, long, value_name = "TIME")]
    timeout: Option<humantime::Duration>,
    /// Take only the messages that match this JMS selector, such as "region = 'east'"
    #[arg(long, value_name = "EXPRESSION")]
    selector: Option<String>,
    /// Where to begin in a stream: first, last, next or a number
    #[arg(long)]
    offset: Option<String>,
    /// Print each message with its properties, as one line of JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print the bodies exactly, with no newline after each
    #[arg(long, group = "form")]
    raw: bool,
    /// Save each body as a new numbered file in this folder, and print its path
    #[arg(short, long, value_name = "DIR", group = "form")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Receive {
    pub async fn run(self) -> Result<()> {
        let mut output = match &self.output {
            Some(folder) => Output::files(folder)?,
            None if self.json => Output::json(),
            None => Output::bodies(if self.raw { "" } else { "\n" }),
        };
        let mut connection = self.remote.connect().await?;
        ensure_queue(&mut connection, &self.queue).await?;
        // With a count, messages come one at a time, so that none beyond it is touched and marked as redelivered.
        let prefetch = if self.count.is_some() { 1 } else { PREFETCH };
        connection.consume(&self.queue, prefetch, self.arguments().as_table()).await?;
        let received = self.copy(&mut connection, &mut output).await;
        let closed = connection.close().await;
        let received = received?;
        closed.context("the last messages may come again")?;
        match (self.count, self.timeout) {
            (Some(count), Some(timeout)) if received < count => {
                bail!("no message came for {timeout}, after {received} of {count}")
            }
            _ => Ok(()),
        }
    }

    /// Returns how many messages it wrote.
    async fn copy(&self, connection: &mut Connection, output: &mut Output) -> Result<u64> {
        let patience = self.timeout.map_or(Duration::MAX, Into::into);
        let mut received = 0;
        loop {
            let mut last = None;
            while let Some(event) = connection.next_event()? {
                if event == Event::Delivery {
                    output.write(connection.message())?;
                    last = Some(connection.message().tag);
                    received += 1;
                }
            }
            let is_done = self.count.is_some_and(|count| received >= count);
            if let Some(tag) = last {
                output.flush()?;
                if is_done {
                    connection.cancel();
                }
                connection.acknowledge(tag);
            }
            if is_done {
                return Ok(received);
            }
            match tokio::time::timeout(patience, connection.transfer()).await {
                Ok(transferred) => transferred?,
                Err(_) => return Ok(received),
            }
        }
    }

    fn arguments(&self) -> TableBuf {
        let mut arguments = TableBuf::default();
        if let Some(selector) = &self.selector {
            arguments.push("x-selector", selector.as_str());
        }
        if let Some(offset) = &self.offset {
            arguments.push("x-stream-offset", offset.parse().map_or(offset.as_str().into(), Field::I64));
        }
        arguments
    }
}
