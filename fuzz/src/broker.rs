//! Plays an input to a real front end, on a broker whose disk is in memory.
//!
//! A witness of each protocol subscribes to the topic `t` meanwhile, so whatever is sent there is translated for all
//! the others, and what they are sent must be well formed. Each input has a namespace to itself, which keeps a fault
//! reproducible at a small part of the cost of a new broker.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use junctionmq_amqp::AmqpFormat;
use junctionmq_core::{Broker, Client, NamespaceSpec, Options};
use junctionmq_log::{Disk, MemoryDisk};
use junctionmq_openwire::OpenWireFormat;
use junctionmq_rocketmq::{RocketMq, RocketMqFormat, Settings};
use junctionmq_stomp::StompFormat;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::{advance, timeout};

use crate::{Target, amqp, openwire, remoting, script, stomp};

pub const FRONT_ENDS: [&FrontEnd; 4] =
    [&amqp::FRONT_END, &openwire::FRONT_END, &stomp::FRONT_END, &remoting::FRONT_END];

const NAMESPACE: &str = "/";
/// More than any input, so that a client's write never waits.
const SOCKET_BYTES: usize = 1 << 20;
/// How many turns the broker's tasks get after a write: enough to carry it out, commit it and deliver.
const TURNS: usize = 3;
/// A connection must end within this time of its client's last byte. The runtime's clock is simulated.
const PATIENCE: Duration = Duration::from_secs(600);
const INPUTS_PER_BROKER: usize = 500;

pub struct FrontEnd {
    pub serve: fn(DuplexStream, Client, RocketMq) -> JoinHandle<()>,
    /// Puts right what a mutation cannot: one frame's size, and what it must quote of the broker's output so far.
    pub mend: fn(&mut [u8], &[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// What the witness writes before the input, and after it.
    pub witness: fn() -> [Vec<u8>; 2],
    /// Decodes all that the witness was sent, and counts the messages.
    pub count_deliveries: fn(&[u8]) -> usize,
}

impl Target for FrontEnd {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let seeds = (self.seeds)();
        let deliveries = SHARED.with_borrow_mut(|shared| shared.play(self, &seeds[0]));
        assert!(!deliveries.contains(&0), "the first seed must reach every witness: {deliveries:?}");
        seeds
    }

    fn run(&self, input: &[u8]) {
        SHARED.with_borrow_mut(|shared| shared.play(self, input));
    }
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

pub fn options() -> Options {
    let mut options = Options::default();
    options.namespaces.clear();
    options.formats.0 = vec![&AmqpFormat, &OpenWireFormat, &StompFormat, &RocketMqFormat];
    options.max_message_bytes = 1 << 20;
    options.log.segment_size_bytes = 1 << 20;
    options
}

thread_local! {
    static SHARED: RefCell<Shared> = RefCell::new(Shared::new());
}

/// The broker that consecutive inputs use.
struct Shared {
    broker: Broker,
    disk: Arc<dyn Disk>,
    inputs: usize,
    runtime: Runtime,
}

impl Shared {
    fn new() -> Self {
        let (runtime, disk): (_, Arc<dyn Disk>) = (runtime(), Arc::new(MemoryDisk::new()));
        let broker = runtime.block_on(Broker::open(disk.clone(), options())).unwrap();
        Self { broker, disk, inputs: 0, runtime }
    }

    fn play(&mut self, front_end: &FrontEnd, input: &[u8]) -> Vec<usize> {
        let deliveries = self.runtime.block_on(play(&self.broker, front_end, input));
        self.inputs += 1;
        if self.inputs < INPUTS_PER_BROKER {
            self.broker.operator().delete_namespace(NAMESPACE).unwrap();
        } else {
            std::mem::replace(self, Self::new()).crash_and_recover();
        }
        deliveries
    }

    /// Whatever clients have made the broker log, it must be able to replay and checkpoint.
    fn crash_and_recover(self) {
        let Self { broker, disk, runtime, .. } = self;
        drop((broker, runtime));
        self::runtime().block_on(async { Broker::open(disk, options()).await.unwrap().close().await.unwrap() });
    }
}

/// Returns how many messages each witness was sent.
pub async fn play(broker: &Broker, front_end: &FrontEnd, input: &[u8]) -> Vec<usize> {
    broker.operator().put_namespace(NAMESPACE, &NamespaceSpec::default()).unwrap();
    let rocketmq = RocketMq::new(Settings::default());
    let connect = |front_end| Connection::open(broker, &rocketmq, front_end);

    let mut witnesses = FRONT_ENDS.map(|front_end| (connect(front_end), (front_end.witness)()));
    for (witness, [before, _]) in &mut witnesses {
        witness.write(before).await;
    }
    let_the_broker_work().await;

    let mut clients = [None, None];
    for write in script::writes(input) {
        let (client, mut bytes) =
            (clients[write.client].get_or_insert_with(|| connect(front_end)), write.bytes.to_vec());
        if write.is_mended {
            (front_end.mend)(&mut bytes, client.heard());
        }
        client.write(&bytes).await;
        let_the_broker_work().await;
    }
    for client in clients.into_iter().flatten() {
        client.hang_up().await;
    }

    for (witness, [_, after]) in &mut witnesses {
        witness.write(after).await;
    }
    let_the_broker_work().await;
    // On a busy machine a commit seems slow and moves to a thread, which no number of turns waits for.
    broker.operator().committed().await.ok();
    let_the_broker_work().await;
    let mut deliveries = Vec::new();
    for ((witness, _), front_end) in witnesses.into_iter().zip(FRONT_ENDS) {
        deliveries.push((front_end.count_deliveries)(&witness.hang_up().await));
    }
    timeout(Duration::ZERO, broker.failed()).await.inspect(|failure| panic!("the store failed: {failure}")).ok();
    deliveries
}

/// Waiting for stillness instead would never end, since a message can be scheduled to repeat for ever.
async fn let_the_broker_work() {
    advance(Duration::from_millis(1)).await;
    for _ in 0..TURNS {
        yield_now().await;
    }
}

struct Connection {
    socket: DuplexStream,
    output: Vec<u8>,
    server: JoinHandle<()>,
}

impl Connection {
    fn open(broker: &Broker, rocketmq: &RocketMq, front_end: &FrontEnd) -> Self {
        let (address, (socket, far)) = (SocketAddr::from(([127, 0, 0, 1], 1)), tokio::io::duplex(SOCKET_BYTES));
        let server = (front_end.serve)(far, broker.client(address, address, NAMESPACE), rocketmq.clone());
        Self { socket, output: Vec::new(), server }
    }

    /// What the broker has written so far.
    fn heard(&mut self) -> &[u8] {
        // This is not polled again: what it has not read stays in the socket.
        let _ = pin!(self.socket.read_to_end(&mut self.output)).poll(&mut Context::from_waker(Waker::noop()));
        &self.output
    }

    async fn write(&mut self, bytes: &[u8]) {
        // The broker may have closed the connection.
        self.socket.write_all(bytes).await.ok();
    }

    /// Returns all that the broker wrote.
    async fn hang_up(mut self) -> Vec<u8> {
        self.socket.shutdown().await.unwrap();
        let ending = async { tokio::join!(self.socket.read_to_end(&mut self.output), self.server) };
        let (read, served) = timeout(PATIENCE, ending).await.expect("the connection outlives its client");
        read.and(served.map_err(Into::into)).unwrap();
        self.output
    }
}
