//! Logins, signatures and TLS.

use junctionmq::{Config, Server, User};
use junctionmq_client::ErrorKind;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::support::{BACKENDS, address, round_trip};

#[tokio::test]
async fn a_login_works_with_its_secret_and_is_refused_without_showing_a_wrong_one() {
    let (mut config, mut user) = (Config::in_memory(), User::new("right-secret"));
    user.access_keys.insert("shop".into(), "right-secret".into());
    config.users.insert("shop".into(), user);
    config.builtin_accounts = false;
    let server = Server::start(config).unwrap();
    for (backend, listener) in BACKENDS.into_iter().chain([("aliyun", "rocketmq-namesrv")]) {
        let keys = |secret| format!("address: '{}', user: shop, password: {secret}", address(&server, listener));
        round_trip(backend, &keys("right-secret")).await.unwrap();
        let error = round_trip(backend, &keys("wrong-secret")).await.unwrap_err();
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::LoginRefused && text.contains("refused the login"), "{error:?}");
        assert!(!text.contains("wrong-secret"));
    }
}

#[tokio::test]
async fn tls_checks_the_brokers_certificate_and_shows_the_clients() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, pem: String| {
        // As an editor on Windows saves it.
        std::fs::write(folder.path().join(name), format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
        folder.path().join(name).display().to_string()
    };
    let [authority, stranger] = ["ours", "theirs"].map(|name| {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
    });
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["mq.example".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let (certificate, key) = (save("mq.crt", certificate.pem()), save("mq.key", key.serialize_pem()));
    let (authority, stranger) = (save("ours.crt", authority.pem()), save("theirs.crt", stranger.pem()));
    let mut config = Config::in_memory();
    for (setting, file) in [("tls_certificate", &certificate), ("tls_key", &key), ("tls_client_ca", &authority)] {
        config.set(setting, file).unwrap();
    }
    let server = Server::start(config).unwrap();
    for (backend, listener) in BACKENDS {
        let keys = |authority: &str, name: &str| {
            let own = format!("tlsCertificate: '{certificate}', tlsKey: '{key}'");
            format!(
                "address: '{}', {own}, tlsAuthority: '{authority}', tlsServerName: {name}",
                address(&server, listener)
            )
        };
        round_trip(backend, &keys(&authority, "mq.example")).await.unwrap();
        for wrong in [keys(&stranger, "mq.example"), keys(&authority, "other.example")] {
            let error = round_trip(backend, &wrong).await.unwrap_err().to_string();
            assert!(error.contains("TLS failed: invalid peer certificate"), "{error}");
        }
    }
}
