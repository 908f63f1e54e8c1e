//! One client's view of a cluster: its name servers, the routes that they give, and a link to each broker.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use junctionmq_rocketmq::wire::code::request::{CLUSTER, HEARTBEAT, ROUTE, UNREGISTER};
use junctionmq_rocketmq::wire::code::response::{NO_TOPIC, SUCCESS};
use junctionmq_rocketmq::wire::fastjson;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::dialect::{Request, qualified};
use super::link::{Frame, Link, Listener};
use crate::backend::socket::connect_any;
use crate::config::{Address, Entry, Kind};
use crate::engine::Backoff;
use crate::stamps::unique_id;
use crate::{Error, ErrorKind, Result};

/// The topic whose route a producer borrows for one that does not exist yet.
pub const TEMPLATE_TOPIC: &str = "TBW102";
/// How old a route may be when it has failed, or when there was none.
pub const SOON: Duration = Duration::from_millis(500);
const READ: u32 = 4;
const WRITE: u32 = 2;
const MAX_QUEUES: u32 = 65_536;
/// A broker drops a client after 120 s of silence.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub broker: String,
    pub id: u32,
}

/// A topic's queues, sorted as every client sorts them.
pub struct Queues {
    pub readable: Vec<Queue>,
    pub writable: Vec<Queue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RouteData {
    broker_datas: Vec<BrokerData>,
    queue_datas: Vec<QueueData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterData {
    broker_addr_table: BTreeMap<String, BrokerData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerData {
    broker_name: String,
    /// The master is `0`.
    broker_addrs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueData {
    broker_name: String,
    read_queue_nums: u32,
    write_queue_nums: u32,
    perm: u32,
}

/// Whoever fills it keeps the others waiting, so that a burst of requests makes one connection or one look-up.
type Slot<T> = Arc<tokio::sync::Mutex<Option<T>>>;
/// When a route was asked for, and the answer.
type Lookup = (Instant, Result<Option<Arc<Queues>>>);

pub struct Cluster {
    pub entry: Arc<Entry>,
    pub client_id: String,
    /// The entry's group as the brokers know it.
    pub group: String,
    listener: Listener,
    lost: Arc<Notify>,
    heartbeat: Mutex<Request>,
    /// The next to try comes first.
    name_servers: Mutex<Vec<Address>>,
    name_server: Slot<Arc<Link>>,
    addresses: Mutex<BTreeMap<String, Address>>,
    links: Mutex<HashMap<Address, Slot<Arc<Link>>>>,
    routes: Mutex<HashMap<String, Slot<Lookup>>>,
}

pub fn parse<T: DeserializeOwned>(frame: &Frame) -> Result<T> {
    fastjson::parse(&frame.body)
        .map_err(|cause| ErrorKind::Refused.because(format_args!("the broker's answer is {cause}")))
}

impl Cluster {
    /// Reaches a name server, and learns the brokers from it. `listener` hears the brokers' requests and losses.
    pub async fn open(
        entry: Arc<Entry>,
        listener: impl Fn(&Address, Option<Frame>) + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let (host, lost) = (entry.broker.client_ip.as_deref().unwrap_or("junctionmq"), Arc::new(Notify::new()));
        let losses = lost.clone();
        let cluster = Self {
            client_id: format!("{host}@{}#{}", std::process::id(), unique_id()),
            group: qualified(&entry.broker, &entry.group),
            listener: Arc::new(move |address, frame| {
                frame.is_none().then(|| losses.notify_one());
                listener(address, frame);
            }),
            lost,
            heartbeat: Request::new(HEARTBEAT).into(),
            name_servers: entry.broker.addresses.clone().into(),
            name_server: Slot::default(),
            addresses: Mutex::default(),
            links: Mutex::default(),
            routes: Mutex::default(),
            entry,
        };
        cluster.present_as(json!([]), json!([]));
        // A broker that has just started takes a few seconds to register.
        let deadline = Instant::now() + cluster.entry.broker.handshake_timeout;
        while !cluster.find_brokers().await? && cluster.entry.broker.kind != Kind::Aliyun {
            if Instant::now() > deadline {
                return Err(ErrorKind::Unreachable.because("the name server answers, but knows no broker"));
            }
            sleep(SOON).await;
        }
        Ok(Arc::new(cluster))
    }

    /// Sets what heartbeats say from now on.
    pub fn present_as(&self, producers: Value, consumers: Value) {
        let body = json!({"clientID": self.client_id, "producerDataSet": producers, "consumerDataSet": consumers});
        *self.heartbeat.lock() = Request::new(HEARTBEAT).with_body(body.to_string());
    }

    /// Goes on to the next name server when one does not answer.
    async fn ask_name_server(&self, request: &Request) -> Result<Frame> {
        let (broker, mut slot) = (&self.entry.broker, self.name_server.lock().await);
        if let Some(link) = slot.take_if(|link| link.is_alive()) {
            if let Ok(response) = link.call(broker, request, broker.connect_timeout).await {
                *slot = Some(link);
                return Ok(response);
            }
            self.name_servers.lock().sort_by_key(|address| *address == link.address);
        }
        let addresses = self.name_servers.lock().clone();
        let (link, response) = connect_any(broker, &addresses, |socket| async {
            let link = Link::start(socket, Arc::new(|_, _| {}));
            link.call(broker, request, broker.connect_timeout).await.map(|response| (link, response))
        })
        .await?;
        *slot = Some(link);
        Ok(response)
    }

    /// Says whether any is known. A cloud may keep its list to itself, and they are then known only from routes.
    async fn find_brokers(&self) -> Result<bool> {
        let response = self.ask_name_server(&Request::new(CLUSTER)).await?;
        match parse::<ClusterData>(&response) {
            Ok(data) if response.code == SUCCESS && !data.broker_addr_table.is_empty() => {
                self.addresses.lock().retain(|name, _| data.broker_addr_table.contains_key(name));
                data.broker_addr_table.values().for_each(|broker| self.note(broker));
            }
            _ if response.is_denial() && self.entry.broker.kind != Kind::Aliyun => {
                let refusal = response.refusal().of_kind(ErrorKind::LoginRefused);
                return Err(refusal.within("the name server refused the login"));
            }
            _ => drop(self.route(TEMPLATE_TOPIC, Duration::ZERO).await),
        }
        Ok(!self.addresses.lock().is_empty())
    }

    /// A replica serves readers while its master is away.
    fn note(&self, broker: &BrokerData) {
        if let Some(address) = broker.broker_addrs.values().find_map(|text| Address::parse_reported(text)) {
            self.addresses.lock().insert(broker.broker_name.clone(), address);
        }
    }

    /// The queues of `topic` as of `max_age` ago at most, if it exists. The last known ones outlast the name servers.
    pub async fn route(&self, topic: &str, max_age: Duration) -> Result<Option<Arc<Queues>>> {
        let slot = self.routes.lock().entry(topic.to_owned()).or_default().clone();
        let mut slot = slot.lock().await;
        let known = match &*slot {
            Some((time, answer))
                if time.elapsed() < if matches!(answer, Ok(Some(_))) { max_age } else { max_age.min(SOON) } =>
            {
                return answer.clone();
            }
            earlier => earlier.as_ref().and_then(|(_, answer)| answer.clone().ok().flatten()),
        };
        let answer = self.look_up(topic).await.or_else(|error| known.map(Some).ok_or(error));
        slot.insert((Instant::now(), answer)).1.clone()
    }

    async fn look_up(&self, topic: &str) -> Result<Option<Arc<Queues>>> {
        let data: RouteData = match self.ask_name_server(&Request::new(ROUTE).with("topic", topic)).await? {
            response if response.code == NO_TOPIC => return Ok(None),
            response => parse(&response.success()?)?,
        };
        data.broker_datas.iter().for_each(|broker| self.note(broker));
        let has_master = |name: &str| {
            data.broker_datas.iter().any(|data| data.broker_name == name && data.broker_addrs.contains_key("0"))
        };
        let (mut readable, mut writable) = (Vec::new(), Vec::new());
        for QueueData { broker_name, read_queue_nums, write_queue_nums, perm } in &data.queue_datas {
            let queues = |count: u32| (0..count.min(MAX_QUEUES)).map(|id| Queue { broker: broker_name.clone(), id });
            readable.extend(queues(if perm & READ != 0 { *read_queue_nums } else { 0 }));
            writable.extend(queues(if perm & WRITE != 0 && has_master(broker_name) { *write_queue_nums } else { 0 }));
        }
        readable.sort();
        writable.sort();
        Ok(Some(Arc::new(Queues { readable, writable })))
    }

    pub fn address_of(&self, broker: &str) -> Result<Address> {
        let unknown = || ErrorKind::Unreachable.because(format_args!("the name server knows no broker {broker}"));
        self.addresses.lock().get(broker).cloned().ok_or_else(unknown)
    }

    /// A new link begins with a heartbeat, so a broker that has restarted knows this client before anything else.
    pub async fn link(&self, address: &Address) -> Result<Arc<Link>> {
        let slot = self.links.lock().entry(address.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(link) = slot.as_ref().filter(|link| link.is_alive()) {
            return Ok(link.clone());
        }
        let link = connect_any(&self.entry.broker, std::slice::from_ref(address), |socket| async {
            let link = Link::start(socket, self.listener.clone());
            self.beat(&link).await.map(|()| link)
        });
        Ok(slot.insert(link.await?).clone())
    }

    pub async fn call(&self, broker: &str, request: &Request) -> Result<Frame> {
        self.call_for(broker, request, self.entry.broker.handshake_timeout).await
    }

    pub async fn call_for(&self, broker: &str, request: &Request, limit: Duration) -> Result<Frame> {
        self.link(&self.address_of(broker)?).await?.call(&self.entry.broker, request, limit).await
    }

    async fn beat(&self, link: &Link) -> Result<()> {
        let (broker, heartbeat) = (&self.entry.broker, self.heartbeat.lock().clone());
        let response = link.call(broker, &heartbeat, broker.handshake_timeout).await?;
        link.version.store(response.version, Relaxed);
        if response.is_denial() {
            let context = format_args!("the broker at {} refused the login", link.address);
            return Err(response.refusal().of_kind(ErrorKind::LoginRefused).within(context));
        }
        response.success().map(drop)
    }

    pub fn brokers(&self) -> Vec<String> {
        self.addresses.lock().keys().cloned().collect()
    }

    /// Sends every broker a heartbeat. Returns the failures, and whether any broker took it.
    async fn beat_all(&self) -> (Vec<Error>, bool) {
        let beat = |name: String| async move { self.beat(&*self.link(&self.address_of(&name)?).await?).await };
        let results = join_all(self.brokers().into_iter().map(beat)).await;
        let is_taken = results.iter().any(Result::is_ok);
        (results.into_iter().filter_map(Result::err).collect(), is_taken)
    }

    /// The first heartbeats. One broker is enough, since a name server may also list other people's.
    pub async fn register(&self) -> Result<()> {
        let (failures, is_taken) = self.beat_all().await;
        failures.into_iter().next().filter(|_| !is_taken).map_or(Ok(()), Err)
    }

    /// The later heartbeats, for ever. A lost broker is tried again with back-off.
    pub async fn stay_registered(&self) {
        let period = Some(self.entry.broker.heartbeat).filter(|period| !period.is_zero()).unwrap_or(LONGEST_HEARTBEAT);
        loop {
            let _ = timeout(period.min(LONGEST_HEARTBEAT), self.lost.notified()).await;
            let mut backoff = Backoff::default();
            loop {
                sleep(backoff.next()).await;
                let found = self.find_brokers().await;
                let (failures, is_taken) = self.beat_all().await;
                let is_missing = |error: &&Error| !is_taken || error.kind() == ErrorKind::Unreachable;
                let Some(error) = failures.iter().find(is_missing).or(found.as_ref().err().filter(|_| !is_taken))
                else {
                    break;
                };
                tracing::warn!(%error, "connecting again");
            }
        }
    }

    /// Leaves the group that `field` names, so that its other members take over at once.
    pub async fn unregister(&self, field: &'static str) {
        let request = Request::new(UNREGISTER).with("clientID", &self.client_id).with(field, &self.group);
        let slots: Vec<_> = self.links.lock().values().cloned().collect();
        let links: Vec<_> = slots.iter().filter_map(|slot| slot.try_lock().ok()?.take()).collect();
        join_all(links.iter().map(|link| link.call(&self.entry.broker, &request, Duration::from_secs(2)))).await;
    }
}
