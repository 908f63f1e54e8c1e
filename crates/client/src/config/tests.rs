use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const APPLICATION: &str = "\
server:
  port: 8080
spring:
  datasource: { url: 'jdbc:mysql://db/shop', password: '${UNSET}' }
shop:
  mq-host: mq.internal
guzt:
  mq:
    amqp:
      rabbitmq:
        enable: true  # 启用
        user-name: shop
        password: ${MQ_PASSWORD}
        host: ${shop.mq-host}
        port: ${MQ_PORT:5673}
        virtualHost: /
        requestedChannelMax: ~
        publishers:
          - { beanName: pay, exchangeName: EX, groupId: G1, messageType: TRANSACTION, checkImmunityTimeInSeconds: 5 }
        subscribers:
          - bean-name: stock
            exchange-name: EX
            group-id: G2
            max-retry-count: 8
            retry-consum-interval-seconds: 50
    aliyun:
      rocketmq:
        enable: false
        access-key-id: ${UNSET}
    apache:
      rocketmq:
        enable: true
        name-server-addr: a:9876;b:9877
        pollNameServerInteval: 1000
        subscribers:
          - { beanName: report, exchangeName: EX, groupId: G3, consumeThreadMin: 2, consumeThreadMax: 5,
              checkThreadPoolMaxSize: 9, sendMsgTimeout: 1, sendMsgTimeoutMillis: 2, asyncKeepAliveSeconds: 10 }
";

fn read(text: &str) -> Result<Config> {
    Config::from_yaml_with(text, |name| (name == "MQ_PASSWORD").then(|| "007: ${hush} #".into()))
}

#[test]
fn the_java_librarys_sections_are_read_from_a_whole_application_file() {
    let config = read(APPLICATION).unwrap();
    let (pay, stock, report) = (&config.publishers["pay"], &config.subscribers["stock"], &config.subscribers["report"]);
    assert_eq!(pay.broker.addresses[0].to_string(), "mq.internal:5673");
    assert_eq!(pay.broker.password, Some(Secret("007: ${hush} #".into())));
    assert_eq!((pay.transactional, pay.check_wait(), pay.check_limit()), (true, Duration::from_secs(5), 10));
    assert_eq!((&*stock.group, &*stock.exchange, stock.retries, stock.retry_interval.as_secs()), ("G2", "EX", 8, 50));
    assert_eq!(
        (report.broker.kind, report.broker.addresses.len(), report.concurrency, report.retries),
        (Kind::RocketMq, 2, 5, 3)
    );
    assert!(!format!("{config:?}").contains("hush"));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = format!("{:?}", read(APPLICATION).unwrap());
    let variants = [
        format!("\u{feff}{}", APPLICATION.replace('\n', "\r\n")),
        format!("---\n{}\n...\n", APPLICATION.replace('\n', "  \n\n")),
        APPLICATION.replace("true", "Yes").replace("TRANSACTION", "transaction").replace("user-name", "USER_NAME"),
        APPLICATION.replace("guzt:\n  mq:", "guzt.mq:").replace(": 50", ": '50'"),
    ];
    variants.iter().for_each(|variant| assert_eq!(format!("{:?}", read(variant).unwrap()), clean, "{variant}"));
}

#[test]
fn the_native_form_has_defaults_for_its_entries_and_may_list_several_brokers() {
    let config = read(
        "
junctionmq:
  - broker: activemq
    address: failover:(tcp://a:1,tcp://[::1])?randomize=false
    retryInterval: 1m 30s
    subscribers: { stock: , report: { retryInterval: 2, broadcast: true } }
  - { broker: embedded, publishers: [audit] }
",
    )
    .unwrap();
    let (stock, report) = (&config.subscribers["stock"], &config.subscribers["report"]);
    assert_eq!(Vec::from_iter(stock.broker.addresses.iter().map(Address::to_string)), ["a:1", "[::1]:61616"]);
    assert_eq!((&*stock.group, stock.retry_interval.as_secs(), report.retry_interval.as_secs()), ("stock", 90, 2));
    assert_eq!(config.publishers["audit"].broker.kind, Kind::Embedded);
}

#[test]
fn the_active_profile_overrides_the_common_document() {
    let file = |profile: &str| {
        let profiles = "---\nspring.config.activate.on-profile: cloud\njunctionmq.broker: rocketmq\n";
        format!("spring.profiles.active: {profile}\njunctionmq: {{ broker: rabbitmq, publishers: [a] }}\n{profiles}")
    };
    let kinds = ["cloud", "site"].map(|profile| read(&file(profile)).unwrap().publishers["a"].broker.kind);
    assert_eq!(kinds, [Kind::RocketMq, Kind::RabbitMq]);
}

#[test]
fn a_mistake_names_its_line_and_key() {
    let cases = [
        (
            "max-retry-count: 8",
            "max-retry-cont: 8",
            "line 24: `max-retry-cont` is not a known key; did you mean `maxRetryCount`?",
        ),
        ("max-retry-count: 8", "max-retry-count: many", "line 24: `max-retry-count` must be a whole number"),
        ("max-retry-count: 8", "groupId: G9", "line 24: `groupId` is already set by `group-id` on line 23"),
        ("${MQ_PASSWORD}", "${OTHER}", "line 13: `password` needs the variable OTHER, which is not set"),
        ("${MQ_PORT:5673}", "${MQ_PASSWORD}", "line 15: `port` must be a whole number from 1 to 65535"),
        ("${shop.mq-host}", "amqp://shop:hush@mq", "line 14: `host` must be HOST or HOST:PORT"),
        ("messageType: TRANSACTION", "messageType: XA", "line 19: `messageType` must be one of SIMPLE, TRANSACTION"),
        ("- bean-name: stock", "- ordered: true", "line 21: an entry of `subscribers` has no `beanName`"),
        ("beanName: report", "beanName: stock", "line 36: an entry of `subscribers` is called \"stock\""),
        ("groupId: G3", "groupId: G.3", "line 36: an entry of `subscribers` has a `groupId` that may hold only"),
        ("      rabbitmq:", "      rabitmq:", "line 11: `enable` is at guzt.mq.amqp.rabitmq.enable"),
        ("        virtualHost", "\tvirtualHost", "line 16: this is not YAML"),
        ("enable: true", "enable: false", "no broker is configured"),
        ("mq.internal", "${shop.mq-host}", "line 14: `host` has placeholders that refer to each other"),
    ];
    for (good, bad, expected) in cases {
        let error = read(&APPLICATION.replace(good, bad)).unwrap_err().to_string();
        assert!(error.starts_with(expected) && !error.contains("hush"), "{bad}: {error}");
    }
}

#[test]
fn size_nesting_and_aliases_have_limits() {
    let aliases = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let cases = [
        (" ".repeat(MAX_FILE_BYTES + 1), "more than 1 MiB"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "nest more than 64"),
        (format!("a0: &a0 x\n{}", String::from_iter(aliases)), "expand to more than 32 MiB"),
    ];
    cases
        .iter()
        .for_each(|(text, expected)| assert!(read(text).unwrap_err().to_string().contains(expected), "{expected}"));
}

#[test]
fn every_file_beside_the_example_has_its_names() {
    for name in Kind::ALL.map(|(name, _)| name) {
        let text = std::fs::read_to_string(format!("{}/examples/{name}.yml", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let config = Config::from_yaml_with(&text, |name| name.starts_with("ALIYUN").then(|| "x".into())).unwrap();
        assert_eq!(config.publishers["payments"].broker.kind.name(), name);
        assert_eq!(Vec::from_iter(config.subscribers()), ["order", "payment", "report", "stock"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(
        edits in prop::collection::vec((0..APPLICATION.len(), 0..6_usize, r"[-:&*!|>\[\]{}$,'\n 启a0]{0,3}"), 1..4),
    ) {
        let mut text = APPLICATION.to_owned();
        for (at, removed, inserted) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + removed), &inserted);
        }
        if let Err(error) = read(&text).map_err(|error| error.to_string()) {
            prop_assert!((error.starts_with("line ") || error.starts_with("no broker")) && !error.contains("hush"), "{}", error);
        }
    }
}
