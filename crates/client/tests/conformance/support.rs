//! The broker under test, and listeners that report what they get.

use std::env;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use junctionmq_client::{Answer, Client, ClientBuilder, Config, Delivery, Message, Publisher};
use tempfile::TempDir;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, mpsc};
use tokio::time::timeout;

/// How long anything may take before a test fails.
const PATIENCE: Duration = Duration::from_secs(90);

/// A test that restarts the broker has it to itself.
static BROKER: RwLock<()> = RwLock::const_new(());

pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use `scripts/test client`"))
}

pub fn backend() -> String {
    env::var("CLIENT_BACKEND").unwrap_or("embedded".into())
}

/// One test's names on the broker.
pub struct Scene {
    pub topic: String,
    /// The start of the YAML, with `${RUN}` for this test's suffix.
    pub section: String,
    pub run: String,
    pub folder: TempDir,
    _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

impl Scene {
    pub async fn new() -> Self {
        Self::with_turn((Some(BROKER.read().await), None))
    }

    pub async fn alone() -> Self {
        Self::with_turn((None, Some(BROKER.write().await)))
    }

    fn with_turn(turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>)) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis();
        let run = format!("{time:x}_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let backend = backend();
        let place = match backend.as_str() {
            "embedded" => format!("data: {:?}", folder.path().join("data")),
            "rabbitmq" => format!("address: {}", variable("AMQP_URL").split(['@', '/']).nth(3).unwrap()),
            "activemq" => format!("address: {}", variable("OPENWIRE_URL")),
            // Nothing listens on the first name server.
            "rocketmq" => format!("address: 127.0.0.1:1;{}", variable("NAMESRV_ADDR")),
            "aliyun" => format!(
                "address: http://{}\n  namespace: MQ_INST_1_test\n  accessKeyId: key\n  accessKeySecret: secret",
                variable("NAMESRV_ADDR")
            ),
            other => panic!("there is no back end called {other}"),
        };
        let section = format!(
            "junctionmq:\n  broker: {backend}\n  {place}\n  exchange: shop_${{RUN}}\n  retryInterval: 1s\n  sendTimeout: 60s\n  handshakeTimeout: 60s\n"
        );
        Self { topic: format!("ORDER_{run}"), section, run, folder, _turn: turn }
    }

    /// The publisher `out`, and subscribers given as `name` or `name, key: value`. Each is in the group of its name.
    pub fn yaml(&self, publisher: &str, subscribers: &[&str]) -> String {
        let entry = |text: &&str| {
            let name = text.split(',').next().unwrap();
            let group = if text.contains("group:") { String::new() } else { format!(", group: {name}_${{RUN}}") };
            format!("{{ beanName: {text}{group} }}")
        };
        let subscribers = Vec::from_iter(subscribers.iter().map(entry)).join(", ");
        let yaml = format!("{}  publishers: [{}]\n  subscribers: [{subscribers}]\n", self.section, entry(&publisher));
        yaml.replace("${RUN}", &self.run)
    }

    pub fn builder(&self, subscribers: &[&str]) -> ClientBuilder {
        Client::builder(Config::from_yaml(&self.yaml("out", subscribers)).unwrap())
    }

    /// A client with one subscriber, which takes the whole topic.
    pub async fn listening(&self, subscriber: &str) -> (Client, Inbox) {
        let (inbox, name) = (Inbox::new(), subscriber.split(',').next().unwrap());
        (self.builder(&[subscriber]).listen(name, &self.topic, "*", inbox.listener()).start().await.unwrap(), inbox)
    }

    pub fn message(&self, body: impl ToString) -> Message {
        Message::new(&self.topic, body.to_string())
    }

    pub async fn publish_all(&self, publisher: &Publisher, messages: impl IntoIterator<Item = Message>) {
        publisher.publish_batch(messages).await.into_iter().for_each(|result| drop(result.unwrap()));
    }

    /// The command that kills the broker and brings it back, unless it is inside this process.
    pub fn restart_command(&self) -> Option<String> {
        env::var_os("CLIENT_BACKEND").is_some().then(|| variable("BROKER_RESTART"))
    }
}

pub fn out(client: &Client) -> Publisher {
    client.publisher("out").unwrap()
}

pub fn text(delivery: &Delivery) -> String {
    String::from_utf8_lossy(delivery.body()).into_owned()
}

/// What listeners or executors have reported.
pub struct Inbox<T = Delivery> {
    pub sender: mpsc::UnboundedSender<T>,
    receiver: mpsc::UnboundedReceiver<T>,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver }
    }

    pub async fn next(&mut self) -> T {
        soon("a report", self.receiver.recv()).await.unwrap()
    }

    pub async fn take(&mut self, count: usize) -> Vec<T> {
        let mut all = Vec::new();
        while all.len() < count {
            all.push(self.next().await);
        }
        all
    }

    pub fn rest(&mut self) -> Vec<T> {
        std::iter::from_fn(|| self.receiver.try_recv().ok()).collect()
    }
}

impl Inbox {
    pub fn listener(&self) -> impl Fn(Delivery) -> std::future::Ready<Answer> + use<> {
        self.answering(|_| Answer::Commit)
    }

    pub fn answering<F: Fn(&Delivery) -> Answer>(
        &self,
        answer: F,
    ) -> impl Fn(Delivery) -> std::future::Ready<Answer> + use<F> {
        let sender = self.sender.clone();
        move |delivery| {
            let _ = sender.send(delivery.clone());
            std::future::ready(answer(&delivery))
        }
    }

    /// The next bodies, sorted.
    pub async fn texts(&mut self, count: usize) -> Vec<String> {
        let mut texts = Vec::from_iter(self.take(count).await.iter().map(text));
        texts.sort();
        texts
    }
}
