//! Malformed frames close their own connection, and commands that make no sense get an error.

use junctionmq_message::{Table, Value};
use junctionmq_openwire::wire::*;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::client::*;

#[tokio::test]
async fn a_malformed_frame_closes_that_connection_alone() {
    let broker = broker().await;
    let mut bystander = Client::logged_in(&broker, "bystander").await;
    let cases: [(&[u8], &str); 5] = [
        (b"\x7f\xff\xff\xff", "over the limit of 3145728"),
        (b"\xff\xff\xff\xff", "is negative"),
        (b"\0\0\0\0", "ends in the middle"),
        (b"\0\0\0\x08\x04\0\0\0\x01\0\x01\x64", "type 100 is not a SessionId"),
        (b"\0\0\0\x07\x0f\0\0\0\x01\0\0", "1 bytes follow the last field"),
    ];
    for (frame, cause) in cases {
        let mut client = Client::logged_in(&broker, "c").await;
        client.write(frame).await;
        let error = client.last_words().await;
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(bystander.call(message("q", 1)).await, Ok(()));
}

#[tokio::test]
async fn a_frame_before_the_login_has_a_lower_limit() {
    let broker = broker().await;
    let mut client = Client::anonymous(&broker).await;
    client.write(b"\0\x04\0\x01").await;
    assert!(client.last_words().await.ends_with("is 262145, over the limit of 262144"));
}

#[tokio::test]
async fn a_large_message_may_follow_the_login_at_once() {
    let broker = broker().await;
    let mut client = Client::anonymous(&broker).await;
    let large = Box::new(Message { content: Some(vec![0; MAX_MESSAGE_BYTES]), ..*message("q", 1) });
    let bytes = [client.encode(login("c"), false), client.encode(large, true)].concat();
    client.write(&bytes).await;
    assert_eq!(client.response().await, Ok(()));
}

#[tokio::test]
async fn an_old_version_or_another_protocol_is_closed() {
    let broker = broker().await;
    let mut old = Client::open(&broker).await;
    old.offer(Encoding { version: 8, ..Client::ENCODING }).await;
    assert_eq!(old.next().await, None);

    let mut foreign = Client::open(&broker).await;
    foreign.write(b"AMQP\0\0\x09\x01").await;
    assert_eq!(foreign.next().await, None);
}

#[tokio::test]
async fn nothing_is_done_before_the_login_or_after_a_failed_one() {
    let broker = broker().await;
    let mut early = Client::anonymous(&broker).await;
    assert!(early.call(message("q", 1)).await.unwrap_err().contains("send a ConnectionInfo before"));

    let mut guesser = Client::anonymous(&broker).await;
    for password in ["wrong", "admin"] {
        let password = Password(Some(password.into()));
        let refusal = guesser.call(ConnectionInfo { user_name: Some("admin".into()), password, ..login("c") }).await;
        assert!(refusal.unwrap_err().starts_with("java.lang.SecurityException"));
    }
    assert_eq!(guesser.next().await, None);
}

#[tokio::test]
async fn another_user_cannot_take_a_connection_over_by_its_id() {
    let broker = broker().await;
    let mut owner = Client::logged_in(&broker, "c").await;
    let admin = Some(Text::from("admin"));
    let login = ConnectionInfo { user_name: admin.clone(), password: Password(admin), ..login("c") };
    let refusal = Client::anonymous(&broker).await.call(login).await.unwrap_err();
    assert!(refusal.starts_with("javax.jms.InvalidClientIDException"), "{refusal}");
    assert_eq!(owner.call(FlushCommand {}).await, Ok(()));
}

#[tokio::test]
async fn an_unknown_command_gets_an_error_and_the_connection_goes_on() {
    let broker = broker().await;
    let mut client = Client::logged_in(&broker, "c").await;
    client.write(b"\0\0\0\x08\xc8\0\0\0\x01\x01??").await;
    assert_eq!(client.response().await.unwrap_err(), "javax.jms.JMSException: commands of type 200 are not supported");
    client.write(b"\0\0\0\x06\xc8\0\0\0\x01\0").await;
    assert!(matches!(client.next().await, Some(Command::ConnectionError(_))));
    assert_eq!(client.call(message("q", 1)).await, Ok(()));
}

#[tokio::test]
async fn a_senseless_command_gets_the_exception_that_names_its_fault() {
    let with_properties = |bytes| Box::new(Message { marshalled_properties: Some(bytes), ..*message("q", 1) }).into();
    let mut huge = Vec::new();
    typed::encode_map(&Table::from([("p", Value::Bytes(vec![0; 1 << 20]))]), &mut huge).unwrap();
    let transaction_id = Some(LocalTransactionId::default().into());
    let advisory = Some(Destination { kind: DestinationKind::Topic, name: "ActiveMQ.Advisory.Connection".into() });
    let cases: [(Command, &str); 12] = [
        (Box::new(Message { destination: None, ..*message("q", 1) }).into(), "InvalidDestinationException"),
        (message(" ", 1).into(), "InvalidDestinationException"),
        (message(&"单".repeat(20_000), 1).into(), "InvalidDestinationException"),
        (Box::new(Message { message_id: None, ..*message("q", 1) }).into(), "has no message id"),
        (with_properties(vec![0, 0, 0, 1]), "MessageFormatException: the properties are malformed"),
        (with_properties(huge), "over the limit of 1048576"),
        (Box::new(Message { content: Some(vec![0; MAX_MESSAGE_BYTES + 1]), ..*message("q", 1) }).into(), "1048577"),
        (Box::new(Message { transaction_id, ..*message("q", 1) }).into(), "TransactionRolledBackException"),
        (Box::new(ConsumerInfo { destination: advisory, ..*consumer("q", 1) }).into(), "not among the advisory"),
        (TransactionInfo::default().into(), "has no transaction id"),
        (BrokerInfo::default().into(), "networks of brokers are not supported"),
        (login("second").into(), "already has a connection"),
    ];
    let broker = broker().await;
    let mut client = Client::logged_in(&broker, "c").await;
    for (command, cause) in cases {
        let error = client.call(command).await.unwrap_err();
        assert!(error.contains(cause), "{error} does not say {cause}");
    }
}

/// Replays a whole conversation with one byte changed, and checks that the broker lives to answer or close.
#[tokio::test]
async fn a_damaged_conversation_never_stops_the_broker() {
    let broker = broker().await;
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let transaction_id = Some(TransactionId::from(XaTransactionId::default()));
    let step = |step| TransactionInfo { transaction_id: transaction_id.clone(), step, connection_id: None };
    let sent = message("q", 1);
    for round in 0..300 {
        let mut client = Client::logged_in(&broker, &format!("c{round}")).await;
        let commands: [Command; 8] = [
            consumer("q", round % 3).into(),
            sent.clone().into(),
            Box::new(MessagePull { consumer_id: consumer_id(), timeout: 1, ..Default::default() }).into(),
            step(TransactionStep::Begin).into(),
            Box::new(Message { transaction_id: transaction_id.clone(), ..*sent.clone() }).into(),
            Box::new(MessageAck { transaction_id: transaction_id.clone(), ..*ack(&sent, &sent, 1) }).into(),
            step(TransactionStep::CommitOnePhase).into(),
            RemoveInfo { object_id: consumer_id().map(Into::into), last_delivered_sequence_id: i64::MAX }.into(),
        ];
        let mut frames = commands.map(|command| client.encode(command, true));
        let frame = &mut frames[random.random_range(0..8)];
        // A changed size would only make the broker wait for the rest.
        let place = random.random_range(4..frame.len());
        frame[place] = random.random();
        let bytes = [frames.concat(), client.encode(ShutdownInfo {}, false)].concat();
        client.write(&bytes).await;
        while client.next().await.is_some() {}
        client.finished().await;
    }
    assert_eq!(Client::logged_in(&broker, "last").await.call(message("other", 1)).await, Ok(()));
}
