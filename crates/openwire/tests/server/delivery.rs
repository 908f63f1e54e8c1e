//! Acknowledgements, windows and logins, in orders that a real client produces only by chance.

use std::sync::Arc;

use junctionmq_core::{Flow, QueueSpec, Target};
use junctionmq_log::FaultyDisk;
use junctionmq_message::{Envelope, FormatId, Table, Value};
use junctionmq_openwire::wire::*;

use crate::client::*;

fn sequence(message: &Message) -> i64 {
    message.message_id.as_ref().unwrap().producer_sequence_id
}

fn pull_now() -> Box<MessagePull> {
    Box::new(MessagePull { consumer_id: consumer_id(), timeout: -1, ..Default::default() })
}

/// The sequences of the messages that `name` has ready.
async fn remaining(broker: &junctionmq_core::Broker, name: &str) -> Vec<i64> {
    let mut client = Client::logged_in(broker, name).await;
    client.call(consumer(name, 0)).await.unwrap();
    let mut sequences = Vec::new();
    loop {
        client.send(pull_now(), false).await;
        let Some(message) = client.dispatch().await else { return sequences };
        sequences.push(sequence(&message));
    }
}

/// A client that has been sent the messages 1 to 3 of the queue `q`.
async fn with_three_dispatched(broker: &junctionmq_core::Broker) -> (Client, Vec<Message>) {
    let mut client = Client::logged_in(broker, "c").await;
    client.call(consumer("q", 10)).await.unwrap();
    let mut dispatched = Vec::new();
    for sequence in 1..=3 {
        client.call(message("q", sequence)).await.unwrap();
        dispatched.push(*client.dispatch().await.unwrap());
    }
    (client, dispatched)
}

#[tokio::test]
async fn a_range_wider_than_its_count_settles_nothing() {
    let broker = broker().await;
    let (mut client, dispatched) = with_three_dispatched(&broker).await;
    assert!(client.call(ack(&dispatched[0], &dispatched[2], 2)).await.unwrap_err().contains("unmatched"));
    client.finished().await;
    assert_eq!(remaining(&broker, "q").await, [1, 2, 3]);
}

#[tokio::test]
async fn an_acknowledgement_is_matched_by_id_when_its_broker_sequence_is_stale() {
    let broker = broker().await;
    let (mut client, _) = with_three_dispatched(&broker).await;
    client.call(ack(&message("q", 2), &message("q", 2), 1)).await.unwrap();
    client.call(ack(&message("q", 9), &message("q", 9), 1)).await.unwrap();
    client.finished().await;
    assert_eq!(remaining(&broker, "q").await, [1, 3]);
}

#[tokio::test]
async fn a_transaction_that_acknowledges_what_it_was_not_sent_cannot_commit() {
    let broker = broker().await;
    let (mut client, dispatched) = with_three_dispatched(&broker).await;
    let transaction_id = Some(TransactionId::from(LocalTransactionId::default()));
    let step = |step| TransactionInfo { transaction_id: transaction_id.clone(), step, connection_id: None };
    client.call(step(TransactionStep::Begin)).await.unwrap();
    for message in [&dispatched[0], &message("q", 9)] {
        let ack = MessageAck { transaction_id: transaction_id.clone(), ..*ack(message, message, 1) };
        client.send(Box::new(ack), false).await;
    }
    let refusal = client.call(step(TransactionStep::CommitOnePhase)).await.unwrap_err();
    assert!(refusal.starts_with("javax.jms.TransactionRolledBackException"), "{refusal}");
    client.finished().await;
    assert_eq!(remaining(&broker, "q").await, [1, 2, 3]);
}

#[tokio::test]
async fn a_socket_logs_out_and_in_again_and_its_client_id_is_free_in_between() {
    let broker = broker().await;
    let named = |connection| ConnectionInfo { client_id: Some("shop".into()), ..login(connection) };
    let mut client = Client::anonymous(&broker).await;
    client.call(named("first")).await.unwrap();
    let log_out =
        RemoveInfo { object_id: login("first").connection_id.map(Into::into), last_delivered_sequence_id: -1 };
    let bytes = [client.encode(log_out, false), client.encode(named("second"), true)].concat();
    client.write(&bytes).await;
    assert_eq!(client.response().await, Ok(()));
    assert_eq!(client.call(message("q", 1)).await, Ok(()));
}

#[tokio::test]
async fn a_refused_send_still_frees_the_producers_window() {
    let broker = broker().await;
    let mut client = Client::logged_in(&broker, "c").await;
    let refused = Box::new(Message { content: Some(vec![0; 10]), ..*message(" ", 1) });
    let producer_id = refused.producer_id.clone();
    client.call(ProducerInfo { producer_id: producer_id.clone(), window_size: 1, ..Default::default() }).await.unwrap();
    client.send(refused, false).await;
    assert_eq!(client.next().await, Some(ProducerAck { producer_id, size: 1034 }.into()));
    assert!(matches!(client.next().await, Some(Command::ConnectionError(_))));
}

#[tokio::test]
async fn headers_that_would_break_or_mislead_a_consumer_are_left_out() {
    let broker = broker().await;
    let mut client = Client::logged_in(&broker, "c").await;
    client.call(consumer("q", 10)).await.unwrap();
    for name in [" ", "a?%", "a,topic://"] {
        let forged = Message { reply_to: queue(name), user_id: Some("admin".into()), ..*message("q", 1) };
        client.call(Box::new(forged)).await.unwrap();
        let received = client.dispatch().await.unwrap();
        assert_eq!((received.reply_to, received.user_id), (None, None));
    }
}

#[tokio::test]
async fn an_acknowledgement_overtakes_a_send_that_waits_for_the_disk() {
    let disk = FaultyDisk::new(1);
    let broker = broker_on(Arc::new(disk.clone())).await;
    let (mut client, dispatched) = with_three_dispatched(&broker).await;
    disk.set_capacity(Some(disk.used_bytes() + MIN_FREE_DISK_BYTES / 2));
    let mut observer = direct(&broker);
    while observer.lock().flow() != Flow::DiskFull {
        tokio::task::yield_now().await;
    }

    client.send(message("waiting", 4), false).await;
    client.call(ack(&dispatched[0], &dispatched[2], 3)).await.unwrap();
    assert!(!observer.lock().exists(Target::Queue("waiting")));

    disk.set_capacity(None);
    client.call(FlushCommand {}).await.unwrap();
    client.finished().await;
    assert_eq!((remaining(&broker, "q").await, remaining(&broker, "waiting").await), (vec![], vec![4]));
}

#[tokio::test]
async fn a_full_queue_refuses_sends_and_whole_transactions_and_stalls_nothing() {
    let broker = broker().await;
    let mut spec = QueueSpec::jms();
    spec.arguments = Table::from([("x-max-length", Value::from(1)), ("x-overflow", "reject-publish".into())]);
    direct(&broker).lock().declare_queue("small", spec).unwrap();
    let (mut client, dispatched) = with_three_dispatched(&broker).await;
    client.call(message("small", 1)).await.unwrap();
    assert!(client.call(message("small", 2)).await.unwrap_err().starts_with("javax.jms.ResourceAllocationException"));

    for (id, last_step, ending) in [
        (LocalTransactionId::default().into(), TransactionStep::CommitOnePhase, "\"small\" is full"),
        (TransactionId::from(XaTransactionId::default()), TransactionStep::Prepare, "xaErrorCode:100"),
    ] {
        let transaction_id = Some(id);
        let step = |step| TransactionInfo { transaction_id: transaction_id.clone(), step, connection_id: None };
        client.call(step(TransactionStep::Begin)).await.unwrap();
        let ack = MessageAck { transaction_id: transaction_id.clone(), ..*ack(&dispatched[0], &dispatched[2], 3) };
        client.call(Box::new(ack)).await.unwrap();
        client
            .call(Box::new(Message { transaction_id: transaction_id.clone(), ..*message("small", 3) }))
            .await
            .unwrap();
        let refusal = client.call(step(last_step)).await.unwrap_err();
        assert!(refusal.ends_with(ending), "{refusal}");
    }
    client.call(message("q", 4)).await.unwrap();
    client.finished().await;
    assert_eq!((remaining(&broker, "q").await, remaining(&broker, "small").await), (vec![1, 2, 3, 4], vec![1]));
}

#[tokio::test]
async fn a_message_that_cannot_be_translated_is_dead_lettered_and_the_pull_goes_on() {
    let broker = broker().await;
    let mut session = direct(&broker);
    {
        let mut core = session.lock();
        let channel = core.open_channel(junctionmq_core::Pacing::Prefetch).unwrap();
        let envelope = Envelope { format: FormatId(200), ..Envelope::default() };
        core.ensure_queue("q").unwrap();
        let foreign = junctionmq_message::Message { envelope, ..Default::default() };
        core.publish(channel, &[Target::Queue("q")], foreign, None).unwrap();
    }
    Client::logged_in(&broker, "c").await.call(message("q", 1)).await.unwrap();

    assert_eq!(remaining(&broker, "q").await, [1]);
    while session.lock().queue(junctionmq_core::DEAD_LETTER_QUEUE).map_or(0, |queue| queue.ready) != 1 {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn a_keep_alive_that_asks_is_answered_in_kind() {
    let broker = broker().await;
    let mut client = Client::anonymous(&broker).await;
    client.send(KeepAliveInfo {}, true).await;
    assert_eq!(client.next().await, Some(KeepAliveInfo {}.into()));
}
