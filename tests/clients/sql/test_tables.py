"""What the tables show, and that they alone restore a broker."""

import json
from contextlib import ExitStack
from pathlib import Path

import pika
import pytest
import stomp

from databases import MariaDb
from sql_rig import PERSISTENT, Rig, junctionmq, numbers, output, until


def test_a_confirmed_message_has_a_row_until_it_is_consumed(rig: Rig) -> None:
    broker = rig.master()
    channel = broker.channel()
    channel.queue_declare("orders", durable=True)
    channel.queue_declare("fleeting", exclusive=True)
    channel.basic_publish("", "orders", b"transient")
    channel.basic_publish("", "fleeting", b"in a queue that is not durable", PERSISTENT)
    properties = pika.BasicProperties(
        delivery_mode=2, message_id="o'1\\", priority=7, expiration="600000"
    )
    channel.basic_publish("", "orders", "订单".encode(), properties)

    columns = f"destination, message_id, priority, expires_ms - arrived_ms, {rig.text('body')}"
    row = ["orders", "o'1\\", "7", "600000", "订单"]
    assert rig.rows(f"SELECT {columns} FROM jmq_pending") == [row]
    assert rig.count("jmq_messages") == 1
    assert str(broker.data) in rig.rows("SELECT holder FROM jmq_lock")[0][0]

    assert broker.drain("orders") == ["transient", "订单"]
    until(lambda: rig.count("jmq_messages") + rig.count("jmq_entries") == 0, "the rows are gone")


def test_a_subscription_shows_its_selector_and_progress(rig: Rig) -> None:
    broker = rig.master()
    host, port = broker.addresses()["STOMP_URL"].rpartition("@")[2].split(":")
    client = stomp.Connection([(host, int(port))])
    client.connect("admin", "admin", wait=True, headers={"client-id": "till.7"})
    headers = {"activemq.subscriptionName": "east", "selector": "region = 'east'"}
    client.subscribe("/topic/prices", "1", ack="client", headers=headers)
    until(lambda: rig.count("jmq_subscriptions"), "the subscription is stored")
    for region in ["east", "west", "east"]:
        client.send("/topic/prices", "price", headers={"region": region, "persistent": "true"})

    row = ["/", "till.7", "east", "prices", "region = 'east'", "2", "2"]
    until(lambda: rig.rows("SELECT * FROM jmq_subscriptions") == [row], "it shows its progress")
    client.disconnect()


def test_the_database_alone_restores_a_broker(rig: Rig) -> None:
    first = rig.master()
    first.api("PUT", "vhosts/shop", {})
    first.api("PUT", "users/ann", {"password": "hers", "tags": "management"})
    first.api("PUT", "permissions/shop/ann", {"configure": ".*", "write": ".*", "read": ".*"})
    first.api("PUT", "policies/%2F/short", {"pattern": "^x", "definition": {"max-length": 5}})
    channel = first.channel()
    for queue in ["left", "right", "gone"]:
        channel.queue_declare(queue, durable=True)
        channel.queue_bind(queue, "amq.fanout")
    first.send("", numbers(0, 5000), "--exchange", "amq.fanout")
    assert rig.count("jmq_messages") == 5000, "a body is stored once, however wide the fan-out"
    channel.queue_delete("gone")
    assert first.receive("left", 100) == numbers(0, 100)
    first.send("later", ["held"], "--delay", "3s")
    large = bytes(range(256)) * 12_000
    channel.basic_publish("", "later", large, pika.BasicProperties(delivery_mode=2, message_id="L"))
    definitions, audit = first.api("GET", "definitions"), first.api("GET", "audit")
    first.lose()

    second = rig.master()
    assert second.api("GET", "audit") == audit
    assert second.api("GET", "definitions") == definitions
    found = output("find", "--url", second.addresses()["MANAGEMENT_URL"], "--json", "L")
    assert "later" in found
    channel = second.channel()
    assert channel.basic_get("later", auto_ack=True)[2] == large
    assert second.receive("later", 1) == ["held"]
    assert second.drain("left") == numbers(100, 5000)
    assert channel.queue_purge("right").method.message_count == 5000
    until(lambda: rig.count("jmq_messages") + rig.count("jmq_entries") == 0, "the rows are gone")


def test_every_name_is_kept_exactly(rig: Rig) -> None:
    readable = ["Orders", "orders", "orders ", "ördèrs", "订单🐇", "a'; DROP TABLE jmq_lock; --\\"]
    names = [*readable, "nul\0byte", "x" * 255]
    first = rig.master()
    channel = first.channel()
    for name in names:
        channel.queue_declare(name, durable=True)
        channel.basic_publish("", name, name.encode(), PERSISTENT)
    shown = [name for [name] in rig.rows("SELECT destination FROM jmq_pending ORDER BY number")]
    assert shown[: len(readable)] == readable
    assert rig.count("jmq_pending WHERE destination = 'Orders'") == 1
    first.lose()

    channel = rig.master().channel()
    assert [channel.basic_get(name)[2].decode() for name in names] == names


def test_a_folder_moves_into_a_database_and_back(rig: Rig) -> None:
    lone = rig.master(url="")
    lone.api("PUT", "users/ann", {"password": "hers", "tags": ""})
    lone.send("orders", numbers(0, 3000))
    lone.send("orders", ["transient"], "--transient")
    lone.kill()
    assert "junctionmq store import" in rig.refusal("--store", rig.url, "--data", lone.data)

    move = ["--store", rig.url, "--json", "--data"]
    moved = json.loads(output("store", "import", *move, lone.data))
    assert moved == {"queues": 1, "messages": 3000}
    assert "--replace" in junctionmq("store", "import", *move, lone.data).stderr
    assert json.loads(output("store", "import", "--replace", *move, lone.data)) == moved
    assert "working copy of a SQL store" in rig.refusal("--data", lone.data)

    master = rig.master()
    assert master.receive("orders", 1000) == numbers(0, 1000)
    back = rig.node(url="")
    assert "is in use by" in junctionmq("store", "export", *move, back.data).stderr
    master.finish()
    assert json.loads(output("store", "export", *move, back.data))["messages"] == 2000
    assert "holds a broker's data already" in junctionmq("store", "export", *move, back.data).stderr
    assert "is sound" in output("check", "--data", back.data)
    back.start()
    assert back.api("GET", "users/ann")["name"] == "ann"
    assert back.drain("orders") == numbers(1000, 3000)


@pytest.mark.parametrize("mode", ["sync", "journal"])
def test_mariadb(mode: str, mariadb: MariaDb, tmp_path: Path) -> None:
    with ExitStack() as stack:
        rig = Rig(mariadb, mode, tmp_path, stack)
        master, standby = rig.master("--store-mode", mode), rig.standby()
        master.send("Orders", numbers(0, 1000))
        master.send("orders", ["x" * 200_000])
        until(lambda: rig.count("jmq_pending") == 1001, "the rows are there")
        master.lose()
        standby.await_role("leader")
        assert standby.drain("Orders") == numbers(0, 1000)
        assert standby.drain("orders") == ["x" * 200_000]
        standby.finish()
        assert rig.count("jmq_messages") == 0
