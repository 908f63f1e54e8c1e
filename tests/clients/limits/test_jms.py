"""The limits of STOMP and OpenWire, and of the destinations that they share."""

import struct

import pytest

from limits_rig import KIB, MIB, is_closed, until


def frame(command, body="", **headers):
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    return f"{command}\n{lines}\n{body}\0"


def call(client, command, body="", **headers):
    """The text of the ERROR, or None for a RECEIPT."""
    client.write(frame(command, body, **{"receipt": "r"} | headers))
    answer = client.read()
    return None if answer.cmd == "RECEIPT" else answer.headers["message"]


def test_stomp_names(rig):
    client = rig.stomp("client-id:c\n")
    durable = {"destination": "/topic/t", "id": "durable"}
    cases = {
        "255": (255, lambda n: call(client, "SEND", destination="q" * n)),
        "1000": (1000, lambda n: call(client, "SEND", destination=",".join("q" * n))),
        "1024": (1024, lambda n: call(client, "BEGIN", transaction="t" * n)),
        "1 bytes too long": (
            241,
            lambda n: call(
                client, "SUBSCRIBE", **durable, **{"activemq.subscriptionName": "s" * n}
            ),
        ),
    }
    for told, (limit, attempt) in cases.items():
        assert told in attempt(limit + 1)
        assert attempt(limit) is None


def test_stomp_cron_pattern(rig):
    pattern = ("0," * 600)[:1016] + "0 * * * *"
    refusal = call(rig.stomp(), "SEND", destination="q", AMQ_SCHEDULED_CRON=pattern)
    assert refusal.endswith("longer than 1024 bytes")


def test_stomp_body_is_refused_from_its_announced_size(rig):
    client = rig.stomp()
    client.write(f"SEND\ndestination:q\ncontent-length:{128 * MIB + 1}\n\n")
    assert "134217728" in client.read().headers["message"]
    assert client.rest() == b""


@pytest.mark.broker("--max-message-size", "1MiB")
def test_stomp_body_that_never_ends(rig):
    client = rig.stomp()
    client.write("SEND\ndestination:q\n\n" + "x" * (MIB + 1))
    assert "1048576" in client.read().headers["message"]


def test_stomp_body_before_the_login(rig):
    connection = rig.dial("STOMP_URL")
    connection.sendall(b"CONNECT\n\n" + b"x" * 1025)
    assert b"1024" in connection.makefile("rb").read()


def test_stomp_map_that_is_too_large_to_parse_stays_text(rig):
    client, body = rig.stomp(), '{"map":{"entry":[]}}'.ljust(4 * MIB + 1)
    assert call(client, "SEND", body, destination="q", transformation="jms-map-json") is None
    [message] = rig.http("GET", "queues/%2F/q/messages").json()["items"]
    assert message["body_type"] == "text"
    assert "limited to 4194304 bytes" in message["properties"]["transformation-error"]


@pytest.mark.parametrize(
    ("command", "headers", "limit", "what"),
    [
        ("BEGIN", {"transaction": "{}"}, 1000, "open transactions"),
        ("SUBSCRIBE", {"id": "{}", "destination": "q"}, 10_000, "subscriptions"),
        pytest.param(
            *("SEND", {"destination": "/temp-topic/{}"}, 65_536, "temporary destinations"),
            marks=pytest.mark.large,
        ),
    ],
)
def test_stomp_counts_of_one_connection(rig, command, headers, limit, what):
    client, template = rig.stomp(), frame(command, **headers)
    client.write("".join(map(template.format, range(limit + 1))))
    assert client.read().headers["message"].endswith(f"may have {limit} {what}")
    # Only the last was refused, and the connection goes on.
    assert call(client, "SEND", destination="other") is None


def test_openwire_open_transactions(rig):
    client = rig.openwire()
    assert client.call(*map(client.begin, range(9999)), client.begin(9999, answered=True)) is None
    refusal = client.call(client.begin(10_000, answered=True))
    assert "ResourceAllocationException" in refusal
    assert "may have 10000 transactions" in refusal


def test_openwire_producers_with_a_window(rig):
    client = rig.openwire()
    last = client.producer(65_535, answered=True)
    assert client.call(*map(client.producer, range(65_535)), last) is None
    assert "may have 65536 producers" in client.call(client.producer(65_536, answered=True))


def test_openwire_xid(rig):
    client = rig.openwire()
    assert client.call(client.begin_branch(bytes(128))) is None
    assert "longer than 1024 bytes" in client.call(client.begin_branch(bytes(1025)))


def test_openwire_frames_are_refused_from_their_announced_size(rig):
    assert "over the limit of 136314880" in rig.openwire().call(struct.pack(">I", 130 * MIB + 1))
    greeting = rig.dial("OPENWIRE_URL")
    greeting.sendall(struct.pack(">I", 64 * KIB + 1) + b"\1ActiveMQ")
    until(lambda: is_closed(greeting), "the greeting is refused")
    assert "over the limit of 65536" in rig.log.read_text()
