"""Acknowledgement modes, prefetch and transactions."""

import pytest

from stomp_client import RefusedError, texts

VERSIONS = ["1.0", "1.1", "1.2"]


def test_auto_settles_on_dispatch(client, connect, queue):
    client.send(queue, "a", "b")
    consumer = connect()
    messages = consumer.expect(consumer.subscribe(queue), "a", "b")
    assert "ack" not in messages[0].headers
    consumer.disconnect()
    assert client.drain(queue) == []


def test_auto_keeps_delivering_past_the_prefetch(client, queue):
    bodies = [str(n) for n in range(20)]
    client.send(queue, *bodies)
    client.expect(client.subscribe(queue, {"activemq.prefetchSize": 2}), *bodies)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("mode", "left"), [("client", ["c"]), ("client-individual", ["a", "c"])])
def test_ack_settles_what_its_mode_covers(client, connect, queue, version, mode, left):
    client.send(queue, "a", "b", "c")
    consumer = connect(version)
    consumer.ack(consumer.expect(consumer.subscribe(queue, ack=mode), "a", "b", "c")[1])
    consumer.disconnect()
    assert client.drain(queue) == left


def test_cumulative_ack_covers_one_subscription(client, queue):
    client.send(queue + ".a", "a")
    client.send(queue + ".b", "b")
    first = client.subscribe(queue + ".a", ack="client")
    client.expect(first, "a")
    client.ack(client.receive(client.subscribe(queue + ".b", ack="client")))
    client.unsubscribe(first)
    assert client.drain(queue + ".a") == ["a"]


def test_second_ack_of_a_message_is_refused(client, queue):
    client.send(queue, "a")
    message = client.receive(client.subscribe(queue, ack="client-individual"))
    client.ack(message)
    with pytest.raises(RefusedError, match="ACK"):
        client.ack(message)


def test_message_of_a_lost_connection_is_redelivered(client, connect, queue):
    client.send(queue, "a")
    consumer = connect()
    first = consumer.receive(consumer.subscribe(queue, ack="client"))
    assert "redelivered" not in first.headers
    consumer.drop()

    again = client.receive(client.subscribe(queue))
    assert again.headers["redelivered"] == "true"
    assert again.headers["message-id"] == first.headers["message-id"]


def test_prefetch_leaves_the_rest_for_others(client, queue):
    client.send(queue, "a", "b", "c")
    slow = client.subscribe(queue, {"activemq.prefetchSize": 1}, ack="client")
    [held] = client.expect(slow, "a")
    assert client.drain(queue) == ["b", "c"]

    client.send(queue, "d")
    client.ack(held)
    client.expect(slow, "d")


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_nack_makes_a_dead_letter_of_that_message_alone(connect, queue, name, version):
    client = connect(version)
    client.send(queue, "good", "bad", persistent="true", scenario=name)
    subscription = client.subscribe(queue, ack="client-individual")
    client.ack(client.expect(subscription, "good", "bad")[1], "NACK")
    client.unsubscribe(subscription)

    assert client.drain(queue) == ["good"]
    dead_letters = client.subscribe("/queue/ActiveMQ.DLQ", selector=f"scenario = '{name}'")
    [letter] = client.expect(dead_letters, "bad")
    assert letter.headers["destination"] == "/queue/ActiveMQ.DLQ"
    assert letter.headers["original-destination"] == queue


def test_sends_appear_at_commit_and_never_after_abort(client, queue):
    for transaction in ["kept", "dropped"]:
        client.transaction("BEGIN", transaction)
        client.send(queue, transaction, transaction=transaction)
    assert client.drain(queue) == []

    client.transaction("ABORT", "dropped")
    client.transaction("COMMIT", "kept")
    [message] = client.browse(queue)
    assert texts([message]) == ["kept"]
    assert "transaction" not in message.headers


def test_transaction_name_is_free_again_only_after_it_ends(client):
    client.transaction("BEGIN")
    with pytest.raises(RefusedError, match="already"):
        client.transaction("BEGIN")
    client.transaction("COMMIT")
    client.transaction("BEGIN")


@pytest.mark.parametrize("mode", ["client", "client-individual"])
@pytest.mark.parametrize(("ending", "left"), [("COMMIT", ["b"]), ("ABORT", ["a", "b"])])
def test_ack_in_a_transaction_counts_only_at_commit(client, connect, queue, mode, ending, left):
    client.send(queue, "a", "b")
    consumer = connect()
    first, _ = consumer.expect(consumer.subscribe(queue, ack=mode), "a", "b")
    consumer.transaction("BEGIN")
    consumer.ack(first, transaction="tx")
    consumer.transaction(ending)
    consumer.disconnect()
    assert client.drain(queue) == left


def test_message_can_be_acknowledged_again_after_abort(client, queue):
    client.send(queue, "a")
    subscription = client.subscribe(queue, ack="client")
    message = client.receive(subscription)
    for ending in ["ABORT", "COMMIT"]:
        client.transaction("BEGIN")
        client.ack(message, transaction="tx")
        client.transaction(ending)
    client.unsubscribe(subscription)
    assert client.drain(queue) == []


def test_ack_in_a_transaction_makes_room_in_the_prefetch(client, queue):
    client.send(queue, "a", "b", "c")
    subscription = client.subscribe(queue, {"activemq.prefetchSize": 1}, ack="client")
    client.transaction("BEGIN")
    for body in "abc":
        client.ack(*client.expect(subscription, body), transaction="tx")
    client.transaction("COMMIT")
    client.unsubscribe(subscription)
    assert client.drain(queue) == []


def test_disconnect_aborts_an_open_transaction(client, connect, queue):
    client.send(queue, "in")
    worker = connect()
    message = worker.receive(worker.subscribe(queue, ack="client"))
    worker.transaction("BEGIN")
    worker.ack(message, transaction="tx")
    worker.send(queue, "out", transaction="tx")
    worker.disconnect()
    assert client.drain(queue) == ["in"]
