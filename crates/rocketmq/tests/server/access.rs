use junctionmq_core::{Credentials, Options, User};
use junctionmq_rocketmq::wire::code::request::{QUERY_BY_KEY, ROUTE, SEND_BACK, TOPICS, VIEW};
use junctionmq_rocketmq::wire::code::response::{NO_PERMISSION, SYSTEM_ERROR};

use crate::support::{Server, number};

/// An address that is set aside for documentation. Nothing connects to it.
const REMOTE: &str = "192.0.2.1:1";

fn add_user(options: &mut Options) {
    let (access_keys, namespaces) = ([("钥匙".into(), "secret".into())].into(), Some(vec!["/".into()]));
    options.users.push(User { name: "shop".into(), access_keys, namespaces, ..User::default() });
}

#[tokio::test]
async fn only_a_right_signature_works_from_afar_and_only_a_wrong_one_fails_from_loopback() {
    let server = Server::with(|options, _| add_user(options)).await;
    let keys = [None, Some(("dummy", "dummy")), Some(("钥匙", "secret")), Some(("钥匙", "wrong"))];
    for (address, expected) in [("127.0.0.1:1", [0, 0, 0, 16]), (REMOTE, [16, 16, 0, 16])] {
        let mut peer = server.connect_as(address, "/");
        // Twice, since a good request must not vouch for the connection's next.
        for (key, code) in keys.into_iter().zip(expected).cycle().take(8) {
            peer.key = key;
            assert_eq!(peer.send("T", &[], "body").await.head.code, code, "{address} {key:?}");
        }
    }
}

#[tokio::test]
async fn loopback_needs_a_key_too_once_the_built_in_accounts_are_off() {
    let server = Server::with(|options, _| options.built_in_accounts = false).await;
    let mut peer = server.connect();
    peer.call(TOPICS, &[], b"").await.refused(NO_PERMISSION, "needs an access key");
    peer.call(ROUTE, &[("topic", "TBW102")], b"").await.ok();
    peer.key = Some(("dummy", "dummy"));
    peer.call(TOPICS, &[], b"").await.refused(NO_PERMISSION, "\"dummy\" is unknown");
}

#[tokio::test]
async fn key_works_only_in_its_users_namespaces_and_gives_no_password() {
    let server = Server::with(|options, _| add_user(options)).await;
    let mut peer = server.connect_as(REMOTE, "other");
    peer.key = Some(("钥匙", "secret"));
    peer.send("T", &[], "body").await.refused(NO_PERMISSION, "vhost 'other' refused for user 'shop'");
    let client = server.broker.client(REMOTE.parse().unwrap(), REMOTE.parse().unwrap(), "/");
    for password in [&b""[..], b"secret"] {
        assert!(client.authenticate(Credentials::Password { user: "shop", password }).is_err());
    }
}

#[tokio::test]
async fn offset_reads_nothing_of_another_namespace_or_of_an_unreadable_topic() {
    let server = Server::new().await;
    let (mut owner, mut stranger) = (server.connect(), server.connect_as("127.0.0.1:2", "other"));
    let offset = number(&owner.send("T", &[("KEYS", "k")], "private").await.ok());
    stranger.send("T", &[], "own").await.ok();
    let fields = [("offset", &*offset), ("topic", "T"), ("group", "g"), ("delayLevel", "-1")];
    assert_eq!(owner.call(VIEW, &fields, b"").await.bodies(), ["private"]);
    owner.update_topic("T", &[("perm", "2")]).await.ok();
    for code in [VIEW, SEND_BACK] {
        stranger.call(code, &fields, b"").await.refused(SYSTEM_ERROR, "no message has that offset");
        owner.call(code, &fields, b"").await.refused(NO_PERMISSION, "may not be read");
    }
    owner.call(QUERY_BY_KEY, &[("topic", "T"), ("key", "k")], b"").await.refused(NO_PERMISSION, "may not be read");
    let near = offset.parse::<u64>().unwrap();
    for made_up in [0, near - 1, near + 1, u64::MAX] {
        owner.call(VIEW, &[("offset", &made_up.to_string())], b"").await.refused(SYSTEM_ERROR, "no message");
    }
}

#[tokio::test]
async fn route_and_ids_name_the_address_that_was_reached_unless_another_is_advertised() {
    let mut server = Server::new().await;
    let cases = [
        (None, "127.0.0.5:1", "127.0.0.5:10911", "7F00000500002A9F"),
        (None, "[::1]:1", "[::1]:10911", "0000000000000000000000000000000100002A9F"),
        (Some("localhost"), "127.0.0.5:1", "localhost:10911", "7F00000500002A9F"),
        (Some("127.0.0.9"), "127.0.0.5:1", "127.0.0.9:10911", "7F00000900002A9F"),
    ];
    for (host, reached, routed, id_start) in cases {
        server.advertised.host = host.map(String::from);
        let mut peer = server.connect_as(reached, "/");
        assert!(peer.send("T", &[], "body").await.fields["msgId"].starts_with(id_start));
        assert_eq!(peer.call(ROUTE, &[("topic", "T")], b"").await.json()["brokerDatas"][0]["brokerAddrs"]["0"], routed);
    }
}
