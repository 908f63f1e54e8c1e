"""Kinds of destination, and the options of a subscription."""

import os
import subprocess

import pytest

from stomp_client import RefusedError, texts

DURABLE = {"activemq.subscriptionName": "prices"}


def test_bare_name_is_a_queue(client, name):
    client.send(f"订单.{name}", "a")
    message = client.receive(client.subscribe(f"/queue/订单.{name}"))
    assert message.headers["destination"] == f"/queue/订单.{name}"


def test_topic_reaches_each_present_subscriber_and_no_queue(client, topic, queue):
    client.send(topic, "too early")
    subscriptions = [client.subscribe(topic), client.subscribe(topic)]
    client.send(topic, "a", "b")
    for subscription in subscriptions:
        assert client.expect(subscription, "a", "b")[0].headers["destination"] == topic
    assert client.drain(queue) == []


def test_receipt_precedes_the_first_message(client, dial, queue):
    client.send(queue, "a")
    socket = dial()
    socket.login()
    socket.write(f"SUBSCRIBE\nid:1\ndestination:{queue}\nreceipt:r\n\n\0")
    assert [socket.read().cmd, socket.read().cmd] == ["RECEIPT", "MESSAGE"]


def test_version_1_0_subscribes_and_unsubscribes_without_an_id(connect, queue):
    client = connect("1.0")
    client.request("SUBSCRIBE", {"destination": queue})
    client.send(queue, "a")
    client.expect(None, "a")
    client.request("UNSUBSCRIBE", {"destination": queue})
    client.send(queue, "b")
    assert client.drain(queue) == ["b"]


def test_list_sends_to_each_destination(client, queue, topic):
    subscription = client.subscribe(topic)
    client.send(f"{queue}.a,{queue}.b,{topic}", "copy")
    assert client.expect(subscription, "copy")[0].headers["destination"] == topic
    assert client.drain(queue + ".a") == client.drain(queue + ".b") == ["copy"]


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_list_subscribes_to_each_destination(client, name, kind):
    names = [f"/{kind}/{name}.a", f"/{kind}/{name}.b"]
    subscription = client.subscribe(",".join(names))
    for destination in names:
        client.send(destination, destination)
        assert client.expect(subscription, destination)[0].headers["destination"] == destination


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_wildcards_match_names_made_later(client, name, kind):
    root = f"/{kind}/{name}"
    subscriptions = {"*": client.subscribe(f"{root}.one.*"), ">": client.subscribe(f"{root}.all.>")}
    for suffix in ["one.a.b", "one.a", "all.a.b"]:
        client.send(f"{root}.{suffix}", suffix)
    assert client.expect(subscriptions["*"], "one.a")[0].headers["destination"] == f"{root}.one.a"
    client.expect(subscriptions[">"], "all.a.b")


def test_wildcard_browses_each_match_and_is_one_queue_to_a_sender(client, queue):
    client.send(queue + ".a", "a")
    client.send(queue + ".b", "b")
    client.send(queue + ".*", "once")
    assert sorted(texts(client.browse(queue + ".*"))) == ["a", "b", "once"]


def test_virtual_topic_fills_each_consumer_queue(client, name):
    queues = [f"/queue/Consumer.{group}.VirtualTopic.{name}" for group in "AB"]
    for queue in queues:
        client.unsubscribe(client.subscribe(queue))
    client.send(f"/topic/VirtualTopic.{name}", "event")
    assert [client.drain(queue) for queue in queues] == [["event"], ["event"]]


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_request_and_reply_through_a_temporary_destination(client, connect, queue, kind):
    alias = f"/temp-{kind}/replies"
    server = connect()
    servers_own = server.subscribe(alias)
    replies = client.subscribe(alias)
    client.send(queue, "ping", headers={"reply-to": alias})

    address = server.receive(server.subscribe(queue)).headers["reply-to"]
    assert address.startswith(f"/remote-temp-{kind}/")
    server.send(address, "pong")
    server.send(alias, "private")
    assert client.expect(replies, "pong")[0].headers["destination"] == alias
    server.expect(servers_own, "private")


def test_temporary_queue_ends_with_its_owner(client, connect, queue):
    owner = connect()
    owner.send(queue, "ping", headers={"reply-to": "/temp-queue/replies"})
    address = client.receive(client.subscribe(queue)).headers["reply-to"]
    client.send(address, "in time")
    owner.disconnect()
    with pytest.raises(RefusedError):
        client.send(address, "too late")


def test_selector_leaves_other_messages_in_the_queue(client, queue):
    for colour in ["red", "blue", "red"]:
        client.send(queue, colour, colour=colour)
    client.expect(client.subscribe(queue, selector="colour = 'red'"), "red", "red")
    assert client.drain(queue) == ["blue"]


def test_browser_takes_nothing(client, queue):
    assert client.browse(queue) == []
    client.send(queue, "a", "b")
    assert texts(client.browse(queue)) == ["a", "b"]
    assert client.drain(queue) == ["a", "b"]


def test_no_local_skips_the_connections_own_messages(client, connect, topic):
    subscription = client.subscribe(topic, {"activemq.noLocal": "true"})
    client.send(topic, "own")
    connect().send(topic, "foreign")
    client.expect(subscription, "foreign")


def test_exclusive_consumer_gets_everything_until_it_leaves(client, queue):
    first, second = (client.subscribe(queue, {"activemq.exclusive": "true"}) for _ in range(2))
    client.send(queue, "a", "b", "c")
    client.expect(first, "a", "b", "c")
    client.unsubscribe(first)
    client.send(queue, "d")
    client.expect(second, "d")


def test_consumer_of_higher_priority_is_served_first(client, queue):
    client.subscribe(queue)
    preferred = client.subscribe(queue, {"activemq.priority": 5})
    client.send(queue, "a", "b", "c")
    client.expect(preferred, "a", "b", "c")


def test_group_stays_with_one_consumer(client, queue):
    first = client.subscribe(queue)
    client.send(queue, "a", JMSXGroupID="g")
    client.expect(first, "a")
    client.subscribe(queue)
    client.send(queue, "b", "c", "d", JMSXGroupID="g")
    client.expect(first, "b", "c", "d")


def test_durable_subscription_collects_until_it_is_deleted(client, connect, topic, name):
    subscriber = connect(headers={"client-id": name})
    subscriber.subscribe(topic, DURABLE, selector="n > 1")
    subscriber.disconnect()
    for n in "123":
        client.send(topic, n, n=n, persistent="true")

    subscriber = connect(headers={"client-id": name})
    subscription = subscriber.subscribe(topic, DURABLE, selector="n > 1")
    subscriber.expect(subscription, "2", "3")
    with pytest.raises(RefusedError):
        subscriber.unsubscribe(subscription, DURABLE)
    subscriber.unsubscribe(subscription)
    client.send(topic, "discarded", n=4, persistent="true")
    subscriber.unsubscribe(subscription, DURABLE)

    subscription = subscriber.subscribe(topic, DURABLE, selector="n > 1")
    client.send(topic, "fresh", n=5)
    subscriber.expect(subscription, "fresh")


def test_queue_has_no_durable_subscription(connect, queue, name):
    with pytest.raises(RefusedError, match=r"(?i)queue"):
        connect(headers={"client-id": name}).subscribe(queue, DURABLE)


def test_what_had_a_receipt_survives_a_crash(connect, queue, topic, name):
    client = connect(headers={"client-id": name})
    client.unsubscribe(client.subscribe(topic, DURABLE))
    client.send(queue, "settled", persistent="true")
    subscription = client.subscribe(queue, ack="client")
    client.ack(client.receive(subscription))
    client.unsubscribe(subscription)
    client.send(f"{queue},{topic}", "kept", persistent="true", note="消息")
    client.send(queue, "transient")
    subprocess.run(os.environ["BROKER_RESTART"], shell=True, check=True)

    client = connect(headers={"client-id": name})
    assert client.drain(queue) == ["kept"]
    assert client.expect(client.subscribe(topic, DURABLE), "kept")[0].headers["note"] == "消息"
