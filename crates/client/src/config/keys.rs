//! Every key, in our spelling and the Java library's, and how its value is read.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::properties::normal;
use super::{Allocation, Broker, Entry, Secret, TlsFiles};
use crate::properties::MAX_DELAY;

/// The cause does not quote the value, which may be a secret under the wrong key.
type Parsed<T> = Result<T, String>;
pub type Key<T> = (&'static [&'static str], fn(&mut T, &str) -> Parsed<()>);

/// A section while it is read. Its address and TLS keys depend on each other, and are put together at the end.
pub struct Draft {
    pub broker: Broker,
    pub port: Option<u16>,
    pub tls: Option<bool>,
    pub tls_files: TlsFiles,
}

pub const ADDRESS: &[&str] = &["address", "host", "nameServerAddr", "brokerUrl"];
/// The keys that give a section its shape.
pub const STRUCTURE: &[&str] = &["broker", "enable", "publishers", "subscribers"];

const SECOND: Duration = Duration::from_secs(1);
const MILLISECOND: Duration = Duration::from_millis(1);

macro_rules! keys {
    ($target:ident, $text:ident; $([$($name:literal),+] $($field:ident).+ = $value:expr;)*) => {
        &[$((&[$($name),+], |$target, $text| {
            $target.$($field).+ = $value;
            Ok(())
        })),*]
    };
}

pub const SECTION: &[Key<Draft>] = keys! { draft, text;
    ["port"] port = Some(number(text, 1..=65_535)?);
    ["user", "userName", "accessKeyId"] broker.user = Some(text.into());
    ["password", "accessKeySecret"] broker.password = Some(Secret(text.into()));
    ["securityToken"] broker.security_token = Some(Secret(text.into()));
    ["vhost", "virtualHost"] broker.vhost = name(text)?;
    ["namespace", "instanceId"] broker.namespace = Some(name(text)?);
    ["tls"] tls = Some(flag(text)?);
    ["tlsAuthority"] tls_files.authority = Some(text.into());
    ["tlsCertificate"] tls_files.certificate = Some(text.into());
    ["tlsKey"] tls_files.key = Some(text.into());
    ["tlsServerName"] tls_files.server_name = Some(text.into());
    ["connectionTimeout"] broker.connect_timeout = timeout(text)?;
    ["handshakeTimeout"] broker.handshake_timeout = timeout(text)?;
    ["shutdownTimeout"] broker.shutdown_timeout = timeout(text)?;
    ["heartbeat", "requestedHeartbeat"] broker.heartbeat = duration(text, SECOND)?;
    ["heartbeatBrokerInterval"] broker.heartbeat = duration(text, MILLISECOND)?;
    ["pollNameServerInterval", "pollNameServerInteval"] broker.route_interval = duration(text, MILLISECOND)?;
    ["persistConsumerOffsetInterval"] broker.commit_interval = duration(text, MILLISECOND)?;
    ["clientIp"] broker.client_ip = Some(name(text)?);
    ["outcomeStore"] broker.outcome_store = Some(redis_url(text)?);
    ["data"] broker.data = Some(text.into());
    ["sharedAs"] broker.shared_as = Some(text.into());
};

/// Where two rows set one field, they are keys of different sections, and the later row wins.
pub const ENTRY: &[Key<Entry>] = keys! { entry, text;
    ["beanName"] name = name(text)?;
    ["group", "groupId"] group = name(text)?;
    ["exchange", "exchangeName"] exchange = name(text)?;
    ["durableExchange"] durable_exchange = flag(text)?;
    ["transactional"] transactional = flag(text)?;
    ["messageType"] transactional = choice(text, &[("SIMPLE", false), ("TRANSACTION", true)])?;
    ["sendMsgTimeoutMillis"] send_timeout = timeout(text)?;
    ["sendTimeout", "sendMsgTimeout"] send_timeout = timeout(text)?;
    ["resends", "retryTimesWhenSendFailed"] resends = number(text, 0..=1000)?;
    ["maxMessageSize"] max_body_bytes = number(text, 1..=128 << 20)?;
    ["compressOver", "compressMsgBodyOverHowmuch"] compress_over_bytes = number(text, 0..=i32::MAX.into())?;
    ["checkInterval", "checkImmunityTimeInSeconds"] check_interval = Some(duration(text, SECOND)?);
    ["checks", "checkImmunityMaxCount"] max_checks = Some(number(text, 0..=i32::MAX.into())?);
    ["retries", "maxRetryCount"] retries = number(text, 0..=i32::MAX.into())?;
    ["retryInterval", "retryConsumIntervalSeconds"] retry_interval = duration(text, SECOND)?;
    ["checkThreadPoolMaxSize"] concurrency = number(text, 1..=10_000)?;
    ["concurrency", "consumeThreadMax"] concurrency = number(text, 1..=10_000)?;
    ["maxCachedMessageAmount"] prefetch = number(text, 1..=65_535)?;
    ["prefetch", "pullThresholdForQueue"] prefetch = number(text, 1..=65_535)?;
    ["broadcast"] broadcast = flag(text)?;
    ["ordered"] ordered = flag(text)?;
    ["allocation"] allocation = choice(text, &[("average", Allocation::Average), ("circle", Allocation::Circle)])?;
    ["refuseConflicts"] refuse_conflicts = flag(text)?;
};

/// The Java library's keys that tune its threads and drivers, and have nothing to tune here.
pub const WITHOUT_EFFECT: &[&str] = &[
    "asyncKeepAliveSeconds",
    "asyncMaximumPoolSize",
    "asyncPubCorePoolSize",
    "checkBlockQueueSize",
    "checkKeepAliveSeconds",
    "checkThreadPoolMinSize",
    "clientCallbackExecutorThreads",
    "consumeConcurrentlyMaxSpan",
    "consumeMessageBatchMaxSize",
    "consumeThreadMin",
    "consumeTimeout",
    "maxCachedMessageSizeInMiB",
    "maxReconsumeTimes",
    "postSubscriptionWhenPull",
    "requestedChannelMax",
    "requestedFrameMax",
    "retryAnotherBrokerWhenNotStoreOK",
    "suspendTimeMillis",
];

/// Whether `key`, in [`normal`] spelling, is one of `names`.
pub fn is_among(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key))
}

pub fn names<T>(keys: &'static [Key<T>]) -> impl Iterator<Item = &'static str> {
    keys.iter().flat_map(|(names, _)| names.iter().copied())
}

/// The rest of a sentence about a key that is none of `known`.
pub fn unknown(key: &str, known: impl IntoIterator<Item = &'static str>) -> String {
    let key = normal(&format!("{key:.255}"));
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&key, &normal(name)), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(likeness, _)| *likeness > 0.8) {
        Some((_, name)) => format!("is not a known key; did you mean `{name}`?"),
        None => "is not a known key".into(),
    }
}

pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found.map(|(_, value)| *value).ok_or_else(|| format!("must be one of {}", names()))
}

pub fn flag(text: &str) -> Parsed<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("must be true or false".into()),
    }
}

pub fn name(text: &str) -> Parsed<String> {
    crate::properties::fault_in_name(text).map_or_else(|| Ok(text.to_owned()), |fault| Err(fault.into()))
}

fn number<T: TryFrom<i64>>(text: &str, range: RangeInclusive<i64>) -> Parsed<T> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    let refusal = || format!("must be a whole number from {} to {}", range.start(), range.end());
    number.and_then(|number| number.try_into().ok()).ok_or_else(refusal)
}

/// A bare number counts in `unit`, as it does in the Java library.
fn duration(text: &str, unit: Duration) -> Parsed<Duration> {
    let text = text.trim();
    let duration = text.parse().map(|count| unit * count).or_else(|_| humantime::parse_duration(text));
    let unit = if unit == SECOND { "seconds" } else { "milliseconds" };
    let refusal = || format!("must be a whole number of {unit}, or a time such as `500ms` or `2m`, of up to 365 days");
    duration.ok().filter(|duration| *duration <= MAX_DELAY).ok_or_else(refusal)
}

/// As in RabbitMQ's Java client, 0 is no limit.
fn timeout(text: &str) -> Parsed<Duration> {
    duration(text, MILLISECOND).map(|limit| if limit.is_zero() { MAX_DELAY } else { limit })
}

#[cfg(feature = "redis")]
fn redis_url(text: &str) -> Parsed<Secret> {
    let refusal = |_| "must be a URL such as redis://:PASSWORD@HOST:6379/0".into();
    redis::Client::open(text).map(|_| Secret(text.into())).map_err(refusal)
}

#[cfg(not(feature = "redis"))]
fn redis_url(_: &str) -> Parsed<Secret> {
    Err("needs the cargo feature `redis` of junctionmq-client".into())
}
