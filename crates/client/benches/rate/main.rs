//! One side of `benchmarks/client`: `rate client|bare BACKEND ADDRESS COUNT`.
//!
//! It publishes COUNT persistent messages of 1 KiB to a group that is away, and then consumes them, and prints both
//! rates. The bare side sends the same messages with the same windows, and does nothing else.

mod amqp;
mod openwire;
mod remoting;

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use junctionmq_client::{Answer, Client, Config, Confirmation, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The topic, the group and the exchange.
const NAME: &str = "rate";
const TAG: &str = "PAID";
static BODY: [u8; 1024] = [b'x'; 1024];
/// The client's defaults.
const WINDOW: u64 = 4096;
const PREFETCH: u16 = 256;

/// A socket for the bare clients.
struct Wire {
    stream: TcpStream,
    input: BytesMut,
    output: Vec<u8>,
}

impl Wire {
    async fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, input: BytesMut::new(), output: Vec::new() })
    }

    /// Writes everything, and then reads something.
    async fn exchange(&mut self) -> Result<()> {
        self.stream.write_all(&self.output).await?;
        self.output.clear();
        self.input.reserve(256 << 10);
        if self.stream.read_buf(&mut self.input).await? == 0 {
            Err("the broker closed the connection".into())
        } else {
            Ok(())
        }
    }
}

async fn publish(config: Config, count: u64) -> Result<()> {
    let client = Client::builder(config).start().await?;
    let (publisher, mut unconfirmed) = (client.publisher(NAME)?, VecDeque::<Confirmation>::new());
    for number in 0..count {
        if let Some(oldest) = unconfirmed.pop_front_if(|_| number >= WINDOW) {
            oldest.await?;
        }
        unconfirmed.push_back(publisher.enqueue(Message::new(NAME, Bytes::from_static(&BODY)).with_tag(TAG)).await?);
    }
    for confirmation in unconfirmed {
        confirmation.await?;
    }
    Ok(client.shutdown().await?)
}

async fn consume(config: Config, count: u64) -> Result<()> {
    let (seen, done) = (AtomicU64::new(0), Arc::new(Notify::new()));
    let last = done.clone();
    let client = Client::builder(config).listen(NAME, NAME, TAG, move |_| {
        if seen.fetch_add(1, Ordering::Relaxed) + 1 == count {
            last.notify_one();
        }
        async { Answer::Commit }
    });
    let client = client.start().await?;
    if count > 0 {
        done.notified().await;
    }
    Ok(client.shutdown().await?)
}

async fn timed(work: impl Future<Output = Result<()>>) -> Result<Duration> {
    let began = Instant::now();
    work.await.map(|()| began.elapsed())
}

async fn run(arguments: Vec<String>) -> Result<()> {
    let [side, backend, address, count] = &arguments[..] else { return Err("give SIDE BACKEND ADDRESS COUNT".into()) };
    let section = format!("broker: {backend}, address: '{address}', exchange: {NAME}, sendTimeout: 60s");
    let config = |list| Config::from_yaml(&format!("junctionmq: {{ {section}, {list}: [{NAME}] }}"));
    let count = count.parse()?;
    consume(config("subscribers")?, 0).await?;
    let times = match (side.as_str(), backend.as_str()) {
        ("client", _) => {
            [timed(publish(config("publishers")?, count)).await?, timed(consume(config("subscribers")?, count)).await?]
        }
        (_, "rabbitmq") => [timed(amqp::publish(address, count)).await?, timed(amqp::consume(address, count)).await?],
        (_, "activemq") => {
            [timed(openwire::publish(address, count)).await?, timed(openwire::consume(address, count)).await?]
        }
        _ => [timed(remoting::publish(address, count)).await?, timed(remoting::consume(address, count)).await?],
    };
    times.iter().for_each(|time| println!("{}", count as f64 / time.as_secs_f64()));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    tokio::spawn(run(std::env::args().skip(1).collect())).await?
}
