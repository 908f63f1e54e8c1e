"""What a sample holds: `write` puts one half of it in a broker, and `check` finds it there.

The halves differ only in their names. In the data folder, the checkpoint has the half `early`, and
only the log's tail has `late`. Nothing in them is due or expires within two centuries.
"""

import datetime
import decimal
import os
import subprocess
import time
from urllib.parse import urlsplit

import pika
import pytest

from brokers import java_command
from mgmt import Api, User, assert_has, payloads
from remoting import COMMIT_OFFSET, SUCCESS, Remoting
from stomp_client import Client

HALVES = ("early", "late")
CENTURIES_MS = 200 * 365 * 86_400_000
POP = 200_050
PASSWORD = "orchid-Lamp-26"
HEADERS = {
    "null": None,
    "bool": True,
    "int": -7,
    "long": 1 << 40,
    "decimal": decimal.Decimal("1.25"),
    "time": datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=datetime.UTC),
    "text": "值",
    "bytes": b"\0\xff",
    "list": [1, "two"],
    "table": {"inner": False},
}
PROPERTIES = {
    "content_type": "text/plain",
    "delivery_mode": 2,
    "priority": 3,
    "correlation_id": "correlation",
    "reply_to": "replies",
    "message_id": "id",
    "timestamp": 1_700_000_000,
    "type": "type",
    "app_id": "app",
}
# It takes more than one of the log's entries.
LARGE = bytes(range(256)) * 4200


def definitions(half):
    """Each entry holds fields that an export must have."""

    def in_vhost(*entries):
        return [{"vhost": half} | entry for entry in entries]

    def queue(name, **arguments):
        arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
        return {"name": name, "durable": True, "arguments": {"x-queue-type": "classic"} | arguments}

    def exchange(name, kind, **more):
        return {"name": name, "type": kind, "durable": True} | more

    def binding(source, kind, destination, key):
        return {
            "source": source,
            "destination_type": kind,
            "destination": destination,
            "routing_key": key,
        }

    rules = {"pattern": "^ruled$", "apply-to": "queues", "priority": -3}
    ceiling = rules | {"definition": {"max-length": 5}}
    metadata = {"description": "说明", "tags": ["tag"], "default_queue_type": "classic"}
    return {
        "vhosts": [{"name": half, "metadata": metadata}],
        "users": [{"name": half, "tags": ["management"], "limits": {"max-channels": 50}}],
        "permissions": in_vhost({"user": half, "configure": "^$", "write": ".*", "read": ".+"}),
        "topic_permissions": in_vhost(
            {"user": half, "exchange": "topics", "write": "^a", "read": "^b"}
        ),
        "parameters": in_vhost(
            {"component": "vhost-limits", "name": "limits", "value": {"max-queues": 99}},
            {"component": "operator_policy", "name": "ceiling", "value": ceiling},
        ),
        "policies": in_vhost(rules | {"name": "rule", "definition": {"message-ttl": 1000}}),
        "queues": in_vhost(
            *map(queue, ("plain", "copies", "dead", "paused", "matched")),
            queue("priorities", max_priority=5),
            queue("dying", dead_letter_exchange="", dead_letter_routing_key="dead"),
            queue("quorum", queue_type="quorum"),
            queue("stream", queue_type="stream"),
        ),
        "exchanges": in_vhost(
            exchange("topics", "topic", arguments={"alternate-exchange": "amq.fanout"}),
            exchange("inner", "fanout", internal=True),
            exchange("by-header", "headers"),
        ),
        "bindings": in_vhost(
            binding("topics", "exchange", "inner", "a.#"),
            binding("inner", "queue", "plain", ""),
        ),
    }


class Sample:
    """One half, in one broker."""

    def __init__(self, broker, half):
        self.half, self.addresses = half, broker.addresses()
        url = urlsplit(self.addresses["MANAGEMENT_URL"])
        self.api = Api(f"http://{url.hostname}:{url.port}", User(url.username, url.password))

    def channel(self):
        parameters = pika.URLParameters(self.addresses["AMQP_URL"])
        parameters.virtual_host = self.half
        parameters.credentials = pika.PlainCredentials(self.half, PASSWORD)
        return pika.BlockingConnection(parameters).channel()

    def stomp(self):
        headers = {"client-id": f"{self.half}-stomp"}
        return Client(urlsplit(self.addresses["STOMP_URL"]), headers=headers)

    def remoting(self):
        with Remoting(self.addresses["NAMESRV_ADDR"]) as name_server:
            return Remoting(name_server.brokers("TBW102")["0"])

    def pop(self):
        """Leases a message for a millisecond, and returns what came."""
        place = {"topic": f"{self.half}-topic", "consumerGroup": f"{self.half}-poppers"}
        with self.remoting() as client:
            code, _, body = client.call(
                POP, queueId=1, maxMsgNums=1, invisibleTime=1, initMode=0, pollTime=9000, **place
            )
        assert code == SUCCESS
        return body

    def write_definitions(self):
        api, half, wanted = self.api, self.half, definitions(self.half)
        wanted["users"][0]["password"] = PASSWORD
        api.call("POST", "definitions", body=wanted)
        api.put("permissions", half, "guest", configure=".*", write=".*", read=".*")
        api.put("users", half, "access-keys", f"{half}-key", secret="秘密")
        api.put("queues", half, "paused", "paused")
        api.put("queues", half, "transient", durable=False)
        api.declare_queue(half, "deleted")
        api.delete("queues", half, "deleted")
        api.put("topics", "/", f"{half}-topic", **self.topic())

    def topic(self):
        return {"partitions": 3, "retention_ms": CENTURIES_MS}

    def check_definitions(self):
        api, half, exported = self.api, self.half, self.api.get("definitions")
        for kind, entries in definitions(half).items():
            for entry in entries:
                assert entry in [{key: it.get(key) for key in entry} for it in exported[kind]]
        assert api.status("GET", "users", half, "access-keys", f"{half}-key") == 200
        assert api.get("queues", half, "paused", "paused")["paused"]
        for gone in ("transient", "deleted"):
            assert api.status("GET", "queues", half, gone) == 404
        assert_has(api.get("topics", "/", f"{half}-topic"), self.topic())
        acts = api.get("audit", vhost=half)["items"]
        assert ("guest", "deleted") in [(act["user"], act["object"]) for act in acts]

    def write_amqp(self):
        """Returns a channel whose open transaction is to be cut short."""
        channel = self.channel()
        channel.confirm_delivery()

        def publish(key, body, exchange="", **properties):
            properties = pika.BasicProperties(**{"delivery_mode": 2} | properties)
            channel.basic_publish(exchange, key, body, properties)

        channel.queue_bind("matched", "by-header", arguments=HEADERS)
        publish("plain", b"whole", headers=HEADERS | {"KEYS": "order"}, **PROPERTIES)
        # Once this is settled, the segment is sparse enough to be compacted.
        publish("plain", bytes(2 * len(LARGE)))
        publish("plain", b"transient", delivery_mode=1)
        publish("plain", b"copied", headers={"CC": ["copies"], "BCC": ["paused"]})
        publish("a.b", LARGE, exchange="topics")
        for priority in (1, 5, 3):
            publish("priorities", str(priority), priority=priority)
        publish("dying", b"expired", expiration="0")
        publish("dying", b"rejected", message_id="rejected")
        publish("quorum", b"returned")
        for body in (b"0", b"1"):
            publish("stream", body, expiration="1")
        channel.basic_get("plain")
        channel.basic_ack(channel.basic_get("plain")[0].delivery_tag)
        channel.basic_reject(channel.basic_get("dying")[0].delivery_tag, requeue=False)
        for _ in range(2):
            channel.basic_reject(channel.basic_get("quorum")[0].delivery_tag, requeue=True)
        publish("copies", b"last")
        undecided = channel.connection.channel()
        undecided.tx_select()
        undecided.basic_publish("", "copies", b"undecided", pika.BasicProperties(delivery_mode=2))
        undecided.basic_qos(prefetch_count=1)
        return undecided

    def check_amqp(self):
        channel = self.channel()
        channel.confirm_delivery()

        def drain(queue):
            got = iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None))
            return [(body, properties) for _, properties, body in got]

        def bodies(queue):
            return [body for body, _ in drain(queue)]

        [found] = self.api.get("find", self.half, q="order")["items"]
        assert [(it["name"], it["state"]) for it in found["places"]] == [("plain", "waiting")]
        (whole, properties), *rest = drain("plain")
        assert [whole, *(body for body, _ in rest)] == [b"whole", b"copied", LARGE]
        assert_has(vars(properties), PROPERTIES | {"headers": HEADERS | {"KEYS": "order"}})
        assert bodies("copies") == [b"copied", b"last"]
        assert payloads(self.api.get("queues", self.half, "paused", "messages")["items"]) == [
            "copied"
        ]
        assert bodies("priorities") == [b"5", b"3", b"1"]
        deaths = [(body, *properties.headers["x-death"]) for body, properties in drain("dead")]
        assert [(body, it["queue"], it["reason"], it["count"]) for body, it in deaths] == [
            (b"expired", "dying", "expired", 1),
            (b"rejected", "dying", "rejected", 1),
        ]
        [(body, properties)] = drain("quorum")
        assert (body, properties.headers["x-delivery-count"]) == (b"returned", 2)
        for headers in (HEADERS, HEADERS | {"decimal": decimal.Decimal("1.26")}):
            channel.basic_publish("by-header", "", b"match", pika.BasicProperties(headers=headers))
        assert bodies("matched") == [b"match"]
        channel.basic_qos(prefetch_count=2)
        stream = channel.consume("stream", arguments={"x-stream-offset": "first"})
        assert [next(stream)[2] for _ in range(2)] == [b"0", b"1"]
        with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="403"):
            channel.connection.channel().queue_declare("not permitted")
        channel.connection.close()

    def write_stomp(self):
        client, queue, topic = self.stomp(), f"{self.half}-stomp", f"/topic/{self.half}-stomp"
        client.unsubscribe(client.subscribe(topic, self.durable()))
        client.send(topic, "kept", persistent="true", n="2")
        client.send(queue, "grouped", persistent="true", JMSXGroupID="g", JMSXGroupSeq="-1")
        for body, schedule in {
            "repeated": {"DELAY": 1, "PERIOD": CENTURIES_MS, "REPEAT": 1},
            "cron": {"DELAY": CENTURIES_MS, "CRON": "0 0 1 1 *"},
        }.items():
            headers = {f"AMQ_SCHEDULED_{name}": value for name, value in schedule.items()}
            client.send(queue, f"{self.half} {body}", headers=headers, persistent="true")
        while len(client.browse(queue)) < 2:
            time.sleep(0.01)
        client.disconnect()

    def durable(self):
        return {"activemq.subscriptionName": "durable", "selector": "n > 1"}

    def check_stomp(self):
        client, queue, topic = self.stomp(), f"{self.half}-stomp", f"/topic/{self.half}-stomp"
        client.send(topic, "unwanted", n="1")
        client.send(topic, "kept too", n="3")
        client.expect(client.subscribe(topic, self.durable()), "kept", "kept too")
        subscription = client.subscribe(queue)
        grouped, _ = client.expect(subscription, "grouped", f"{self.half} repeated")
        assert_has(grouped.headers, {"JMSXGroupID": "g", "JMSXGroupSeq": "-1"})
        held = self.api.get("held", "/", "delayed", "messages", contains=self.half)["items"]
        assert {it["payload"]: it["schedule"]["cron"] for it in held} == {
            f"{self.half} repeated": None,
            f"{self.half} cron": "0 0 1 1 *",
        }
        self.api.call(
            *("POST", "held", "/", "delayed", "messages", "actions", "release"),
            body={"contains": f"{self.half} repeated"},
        )
        client.expect(subscription, f"{self.half} repeated")
        client.disconnect()

    def write_groups(self):
        """For the messages that RocketMqSample.java has sent."""
        place = {"topic": f"{self.half}-topic", "queueId": 1, "commitOffset": 1}
        with self.remoting() as client:
            for group in ("pullers", "paused"):
                group = f"{self.half}-{group}"
                assert client.call(COMMIT_OFFSET, consumerGroup=group, **place)[0] == SUCCESS
        self.pop()
        self.api.put("groups", "/", f"{self.half}-paused", "paused")

    def check_groups(self):
        assert self.api.get("groups", "/", f"{self.half}-paused", "paused")["paused"]
        again = self.pop()
        # A message's count of retries is at this byte.
        assert (b"tag-0" in again, int.from_bytes(again[72:76])) == (True, 1)
        halves = self.api.get("held", "/", "half", "messages")["items"]
        assert ("undecided", f"{self.half}-senders") in [
            (it["payload"], it["producer_group"]) for it in halves
        ]


def run_java(broker, classpath, *arguments):
    command = [*java_command(broker), "-XX:TieredStopAtLevel=1", "-cp", classpath]
    command += ["Sample", *arguments]
    subprocess.run(command, env=os.environ | broker.addresses(), check=True)


def write(broker, classpath, half):
    """Returns what must stay open until the broker ends."""
    sample = Sample(broker, half)
    sample.write_definitions()
    run_java(broker, classpath, "write", half)
    undecided = sample.write_amqp()
    sample.write_stomp()
    sample.write_groups()
    return undecided


def check(broker, classpath):
    for half in HALVES:
        sample = Sample(broker, half)
        sample.check_definitions()
        sample.check_amqp()
        sample.check_stomp()
        sample.check_groups()
    run_java(broker, classpath, "check", *HALVES)
