"""Clients that are silent or slow, never read, come in floods, or send bodies that inflate."""

import resource
import socket
import struct
import time
import zlib
from contextlib import suppress

import pytest
from pika import spec

from amqp_wire import PROTOCOL_HEADER, header_frame, method_frame
from limits_rig import DEADLINE_S, MIB, is_closed, until
from remoting import SUCCESS

COMPRESSED = 1
# The start of what each port's client says first, with room for many more bytes.
OPENINGS = {
    "AMQP_URL": PROTOCOL_HEADER + b"\1\0\0\0\0\x0f\0",
    "OPENWIRE_URL": b"\0\0\x10\0\1ActiveMQ",
    "STOMP_URL": b"CONNECT\nlogin:",
    "GRPC_ENDPOINT": b"\x16\x03\x01\x10\0",
    "MANAGEMENT_URL": b"GET /",
    "METRICS_URL": b"GET /",
}


def outlast(seconds, silent, slow=()):
    """Has the slow send a byte now and then, until the broker has closed all."""
    deadline, left = time.monotonic() + seconds + DEADLINE_S, [*silent, *slow]
    while left := [connection for connection in left if not is_closed(connection)]:
        assert time.monotonic() < deadline, f"still open: {left}"
        for connection in set(slow).intersection(left):
            with suppress(ConnectionError):
                connection.send(b"a")
        time.sleep(0.5)


@pytest.mark.timeout(120)
def test_silent_and_slow_greetings_are_dropped_on_every_port(rig):
    silent = [rig.dial(port) for port in [*OPENINGS, "NAMESRV_ADDR"] for _ in range(20)]
    slow = [rig.dial(port) for port in OPENINGS]
    for connection, opening in zip(slow, OPENINGS.values(), strict=True):
        connection.sendall(opening)
    outlast(30, silent, slow)


@pytest.mark.large
def test_a_slow_http_body_and_a_silent_rocketmq_client_are_dropped(rig):
    slow, silent = rig.dial("MANAGEMENT_URL"), rig.remoting()
    slow.sendall(b"POST /api/login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n")
    assert silent.send("T", b"last words") == SUCCESS
    outlast(60, [], [slow])
    outlast(60, [silent.socket])


def test_a_flood_of_connections_that_announce_the_largest_frame_costs_little(rig):
    for _ in range(150):
        publish = method_frame(spec.Basic.Publish(routing_key="q"))
        rig.amqp().write(publish, header_frame(128 * MIB))
        rig.stomp().write(f"SEND\ndestination:q\ncontent-length:{128 * MIB}\n\n")
        rig.openwire().socket.sendall(struct.pack(">I", 128 * MIB))
        rig.dial("NAMESRV_ADDR").sendall(struct.pack(">II", 16 * MIB - 4, MIB))
    assert len(rig.http("GET", "connections").json()) > 450


@pytest.mark.large
@pytest.mark.broker(memory_mib=400)
def test_the_default_number_of_connections(rig):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    # The bystander has one.
    clients = [rig.stomp() for _ in range(9999)]
    outlast(0, [rig.dial(port) for port in ("AMQP_URL", "OPENWIRE_URL", "NAMESRV_ADDR")])
    assert "refusing connections: 10000 are open" in rig.log.read_text()
    assert rig.role() == "leader"
    clients[0].write("SEND\ndestination:q\nreceipt:r\n\n\0")
    assert clients[0].read().cmd == "RECEIPT"


def subscribe_and_never_read(rig, protocol, queue):
    """Returns the socket."""
    client = getattr(rig, protocol)()
    match protocol:
        case "amqp":
            client.send(spec.Basic.Consume(queue=queue, no_ack=True))
        case "stomp":
            client.write(f"SUBSCRIBE\nid:1\ndestination:{queue}\n\n\0")
        case "openwire":
            client.socket.sendall(client.consumer(queue))
    until(lambda: rig.http("GET", f"queues/%2F/{queue}").json()["consumers"], "it has subscribed")
    return client.socket


def test_consumers_that_never_read_leave_their_backlog_on_disk(rig):
    protocols, puller = ("amqp", "stomp", "openwire"), rig.remoting()
    assert puller.send("T", b"makes the topic") == SUCCESS
    for protocol in protocols:
        rig.declare(protocol)
        rig.http("POST", f"bindings/%2F/e/T/q/{protocol}", json={"routing_key": "#"})
        subscribe_and_never_read(rig, protocol, protocol)
    rig.fill("key", [bytes(MIB)] * 200, exchange="T")
    for _ in range(500):
        puller.begin_pull("T", 1)
    assert puller.response()[0] == SUCCESS
    assert all(rig.ready(protocol) > 100 for protocol in protocols)


def deflated(size):
    return zlib.compress(bytes(size))


def send_compressed(rig, protocol, size, count=1):
    """Puts messages in the queue `q` that inflate to that size."""
    rig.declare("q")
    content = deflated(size)
    if protocol == "openwire":
        client, content = rig.openwire(), struct.pack(">I", size) + content
        for sequence in range(1, count + 1):
            assert client.call(client.compressed_bytes("q", sequence, content)) is None
    else:
        client = rig.remoting()
        rig.http("PUT", "exchanges/%2F/T", json={"type": "fanout", "durable": True})
        rig.http("POST", "bindings/%2F/e/T/q/q")
        for _ in range(count):
            assert client.send("T", content, sys_flag=COMPRESSED) == SUCCESS


@pytest.mark.broker(memory_mib=400)
@pytest.mark.parametrize("sender", ["openwire", "rocketmq"])
def test_a_body_that_inflates_past_the_limit_is_dead_lettered(rig, sender):
    send_compressed(rig, sender, 128 * MIB + 1)
    rig.fill("q", [b"next"], priority=0)
    wire = rig.amqp()
    wire.call(spec.Basic.Get(queue="q", no_ack=True), spec.Basic.GetOk)
    assert wire.read_content().body == b"next"
    until(lambda: rig.ready("ActiveMQ.DLQ") == 1, "it is a dead letter")
    [letter] = rig.http("GET", "queues/%2F/ActiveMQ.DLQ/messages").json()["items"]
    assert "134217728" in letter["deaths"][0]["cause"]


@pytest.mark.broker("--max-message-size", "8MiB")
@pytest.mark.parametrize(
    ("sender", "receiver"), [("openwire", "amqp"), ("openwire", "stomp"), ("rocketmq", "openwire")]
)
def test_many_bodies_that_inflate_to_the_limit_are_not_held_at_once(rig, sender, receiver):
    send_compressed(rig, sender, 8 * MIB, count=100)
    unread = subscribe_and_never_read(rig, receiver, "q")
    until(lambda: len(unread.recv(10_000, socket.MSG_PEEK)) == 10_000, "the first is on its way")


@pytest.mark.broker("--max-message-size", "1MiB")
def test_bodies_that_take_several_turns_to_inflate_arrive_whole_and_in_order(rig):
    send_compressed(rig, "openwire", MIB, count=40)
    wire = rig.amqp()
    wire.call(spec.Basic.Consume(queue="q", no_ack=True), spec.Basic.ConsumeOk)
    for tag in range(1, 41):
        assert wire.expect(spec.Basic.Deliver).delivery_tag == tag
        assert wire.read_content().body == bytes(MIB)


@pytest.mark.parametrize("way", ["delivery", "selector", "dead letter"])
def test_a_message_on_disk_waits_for_a_descriptor_and_keeps_its_place(rig, way):
    rig.declare("dead")
    rig.declare("q", **{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
    wire = rig.amqp()
    rig.fill("q", [b"cold"], headers={"wanted": True})
    if way == "dead letter":
        wire.call(spec.Basic.Get(queue="q"), spec.Basic.GetOk)
        wire.read_content()
    # These push it out of memory, and fill its segment.
    rig.declare("other")
    rig.fill("other", [bytes(MIB)] * 40)
    rig.fill("q", [b"warm"], headers={"wanted": True})
    limits = resource.prlimit(rig.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(rig.process.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    if way == "dead letter":
        wire.send(spec.Basic.Reject(1, requeue=False))
        wire.send(spec.Basic.Consume(queue="dead", nowait=True))
    else:
        arguments = {"x-selector": "wanted"} if way == "selector" else {}
        wire.send(spec.Basic.Consume(queue="q", nowait=True, arguments=arguments))
    until(lambda: "wait for a file descriptor" in rig.log.read_text(), "the read has failed")
    resource.prlimit(rig.process.pid, resource.RLIMIT_NOFILE, limits)
    wire.expect(spec.Basic.Deliver)
    assert wire.read_content().body == b"cold"
