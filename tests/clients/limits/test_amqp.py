"""AMQP's limits, and the core's that AMQP reaches most easily."""

import pytest
from pika import spec

from amqp_wire import header_frame, method_frame
from limits_rig import MIB, until

TEN_YEARS_MS = 315_360_000_000


def refusal(wire):
    """The code and text with which the channel or the connection is closed next."""
    close = wire.read_frame().decode().method
    assert isinstance(close, spec.Channel.Close | spec.Connection.Close)
    return f"{close.reply_code} {close.reply_text}"


def barrier(wire):
    """Returns once all that was sent before has been carried out."""
    wire.call(spec.Exchange.Declare(exchange="amq.direct", passive=True), spec.Exchange.DeclareOk)


def test_a_body_is_refused_from_its_announced_size(rig):
    wire = rig.amqp()
    wire.write(method_frame(spec.Basic.Publish(routing_key="q")), header_frame(128 * MIB + 1))
    assert refusal(wire).endswith("134217729 is larger than configured max size 134217728")


def test_routing_keys_of_one_message(rig):
    wire = rig.amqp()
    wire.publish("q", b"", headers={"CC": ["a"] * 2048, "BCC": ["b"] * 2048})
    barrier(wire)
    wire.publish("q", b"", headers={"CC": ["a"] * 2048, "BCC": ["b"] * 2049})
    assert refusal(wire).endswith("more than 4096 destinations or routing keys")


def test_arguments_of_a_queue(rig):
    for name, limit in {"x-message-ttl": TEN_YEARS_MS, "x-expires": TEN_YEARS_MS}.items():
        wire = rig.amqp()
        wire.call(spec.Queue.Declare(queue=name, arguments={name: limit}), spec.Queue.DeclareOk)
        wire.send(spec.Queue.Declare(queue="q", arguments={name: limit + 1}))
        assert (text := refusal(wire)).startswith("406")
        assert name in text
        assert str(limit) in text


def test_consumers_of_one_connection(rig):
    rig.declare("q")
    wire = rig.amqp()
    consumers = (spec.Basic.Consume(0, "q", str(tag), nowait=True) for tag in range(65_536))
    wire.write(*map(method_frame, consumers))
    barrier(wire)
    wire.send(spec.Basic.Consume(0, "q", "one more"))
    assert refusal(wire).endswith("at most 65536 consumers")


def test_a_flood_of_channels_with_open_transactions_leaves_nothing(rig):
    rig.declare("q")
    wires, channels = [rig.amqp() for _ in range(5)], range(2, 2048)
    for wire in wires:
        opening = (spec.Channel.Open(), spec.Tx.Select())
        wire.write(*(method_frame(method, number) for number in channels for method in opening))
        for _ in range(2 * len(channels)):
            wire.read_frame()
        for number in channels:
            wire.publish("q", bytes(1000), channel=number, delivery_mode=2)
        barrier(wire)
    wires[0].call(spec.Tx.Commit(), spec.Tx.CommitOk, channel=2047)
    for wire in wires:
        wire.drop()
    until(lambda: len(rig.http("GET", "connections").json()) == 1, "only the bystander is left")
    assert rig.ready("q") == 1


@pytest.mark.broker(memory_mib=400)
def test_work_of_one_transaction(rig):
    wire = rig.amqp()
    for queue in map(str, range(1024)):
        wire.send(spec.Queue.Declare(queue=queue, nowait=True))
        wire.send(spec.Queue.Bind(queue=queue, exchange="amq.fanout", nowait=True))
    wire.call(spec.Tx.Select(), spec.Tx.SelectOk)
    for _ in range(2048):
        wire.publish("", b"", exchange="amq.fanout")
    barrier(wire)
    wire.publish("0", b"")
    assert refusal(wire).endswith("a transaction holds at most 2097152 messages")
    assert rig.ready("0") == 0


@pytest.mark.large
@pytest.mark.broker(memory_mib=400)
def test_unacknowledged_deliveries_of_one_channel(rig):
    rig.declare("q")
    wire, limit = rig.amqp(), 1 << 20
    wire.write((method_frame(spec.Basic.Publish(routing_key="q")) + header_frame(0)) * (limit + 1))
    wire.call(spec.Basic.Consume(queue="q"), spec.Basic.ConsumeOk)
    for _ in range(2 * limit):
        wire.read_frame()
    barrier(wire)
    assert rig.ready("q") == 1
    wire.send(spec.Basic.Ack(1))
    assert wire.expect(spec.Basic.Deliver).delivery_tag == limit + 1


@pytest.mark.large
@pytest.mark.broker(memory_mib=4096)
def test_objects_of_the_broker(rig):
    wire = rig.amqp()
    wire.call(spec.Queue.Declare(queue="q"), spec.Queue.DeclareOk)
    bind = method_frame(spec.Queue.Bind(0, "q", "amq.direct", "#######", nowait=True))

    def binds(keys):
        return b"".join(bind.replace(b"#######", b"%07d" % key) for key in keys)

    for first in range(0, 3_999_900, 100):
        wire.write(binds(range(first, first + 100)))
    barrier(wire)
    wire.write(binds(range(3_999_900, 4_000_000)))
    assert refusal(wire).endswith("its limit of 4000000 queues, exchanges and bindings")
