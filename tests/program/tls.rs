//! Certificates: reading them, replacing them, and asking clients for theirs.

use std::io::{Read, Write};
use std::net::TcpStream;

use rcgen::{CertifiedKey, KeyPair};
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Broker, Expect, HEALTH_REQUEST, Home, assert_mentions, dial, read_until_closed};

const FLAGS: &str = "--tls-certificate server.crt --tls-key server.key";

/// Writes `NAME.crt` and `NAME.key` as an editor on Windows would save them.
fn make_certificate(home: &Home, name: &str) -> CertifiedKey<KeyPair> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    for (ending, text) in [("crt", made.cert.pem()), ("key", made.signing_key.serialize_pem())] {
        home.write(&format!("{name}.{ending}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    made
}

/// Whether `/healthz` answers a client that trusts only `server`.
#[expect(deprecated, reason = "the broker links only ring")]
fn answers(broker: &Broker<'_>, server: &CertifiedKey<KeyPair>, own: Option<&CertifiedKey<KeyPair>>) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(server.cert.der().clone()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match own {
        Some(own) => builder
            .with_client_auth_cert(vec![own.cert.der().clone()], own.signing_key.serialize_der().try_into().unwrap())
            .unwrap(),
        None => builder.with_no_client_auth(),
    };
    let connection = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
    let (mut stream, mut status) =
        (StreamOwned::new(connection, TcpStream::connect(broker.address("http")).unwrap()), [0; 12]);
    stream.write_all(HEALTH_REQUEST).and_then(|()| stream.read_exact(&mut status)).is_ok() && status == *b"HTTP/1.1 200"
}

#[test]
fn a_new_certificate_is_served_without_a_restart_and_a_broken_one_is_not() {
    let home = Home::new();
    let old = make_certificate(&home, "server");
    let broker = home.serve(FLAGS);
    assert!(answers(&broker, &old, None));
    let new = make_certificate(&home, "server");
    broker.wait_for_log("reloaded the TLS files");
    assert!(answers(&broker, &new, None) && !answers(&broker, &old, None));
    home.write("server.key", "half written");
    broker.wait_for_log("server.key holds no");
    assert!(answers(&broker, &new, None));
}

#[test]
fn required_tls_closes_plain_clients_and_the_commands_speak_it() {
    let home = Home::new();
    make_certificate(&home, "server");
    make_certificate(&home, "other");
    let broker = home.serve(&format!("{FLAGS} --tls required"));
    assert!(!read_until_closed(dial(broker.address("stomp"), b"CONNECT\n\n\0")).contains("CONNECTED"));
    broker.client("queues --ca-file server.crt").succeeds();
    assert_eq!(broker.client("queues --ca-file other.crt").exits(), Some(3));
}

#[test]
fn with_an_authority_only_its_clients_get_in() {
    let home = Home::new();
    let [server, known, stranger] = ["server", "known", "stranger"].map(|name| make_certificate(&home, name));
    let broker = home.serve(&format!("{FLAGS} --tls-client-ca known.crt"));
    assert_eq!([Some(&known), Some(&stranger), None].map(|own| answers(&broker, &server, own)), [true, false, false]);
}

#[test]
fn files_that_cannot_serve_stop_the_start() {
    let home = Home::new();
    ["server", "other"].into_iter().for_each(|name| drop(make_certificate(&home, name)));
    for (flags, cause) in [
        ("--tls-certificate server.crt", "only one of"),
        ("--tls required", "has no certificate"),
        ("--tls-certificate gone.crt --tls-key server.key", "gone.crt"),
        ("--tls-certificate server.key --tls-key server.key", "holds no certificate"),
        ("--tls-certificate server.crt --tls-key other.key", "other.key cannot serve"),
    ] {
        assert_mentions(&home.command(&format!("serve {flags}")).fails(), &[cause]);
    }
}
