"""The limits of RocketMQ's remoting protocol."""

import base64
import json
import struct

from limits_rig import MIB, is_closed, until
from remoting import PULL, SUCCESS

UPDATE_TOPIC, HEARTBEAT, POP, BATCH_ACK = 17, 34, 200_050, 200_151
YEAR_MS = 365 * 86_400_000


def call(client, code, body=None, **fields):
    """The text of the refusal, or None."""
    outcome = client.call(code, b"" if body is None else json.dumps(body).encode(), **fields)[0]
    return None if outcome == SUCCESS else client.remark


def update_topic(client, queues=1, attributes=""):
    counts = {"readQueueNums": queues, "writeQueueNums": queues}
    return call(client, UPDATE_TOPIC, topic="T", perm=6, attributes=attributes, **counts)


def test_each_limit_admits_its_value_and_names_it_to_one_more(rig):
    client = rig.remoting()
    place = {"consumerGroup": "g", "topic": "T", "queueId": 0, "maxMsgNums": 1}

    def heartbeat(client_id="c", groups=0):
        producers = [{"groupName": f"g{number}"} for number in range(groups)]
        return call(client, HEARTBEAT, {"clientID": client_id, "producerDataSet": producers})

    def pull(tags):
        expression = "||".join(["a", *map(str, range(tags - 1))])
        client.call(10, b"x", topic="T", queueId=0, properties="TAGS\1a\2")
        return call(client, PULL, sysFlag=4, queueOffset=0, subscription=expression, **place)

    cases = [
        (1024, lambda n: update_topic(client, queues=n)),
        (64, lambda n: update_topic(client, attributes=",".join(f"+a{i}=1" for i in range(n)))),
        (4096, lambda n: update_topic(client, attributes="+a0=".ljust(n, "v"))),
        (1024, lambda n: heartbeat(client_id="c" * n)),
        (4096, lambda n: heartbeat(groups=n)),
        (2 * MIB, lambda n: call(client, HEARTBEAT, {"clientID": "c", "pad": "x" * (n - 28)})),
        (4096, pull),
    ]
    for limit, attempt in cases:
        assert attempt(limit) is None
        assert str(limit) in attempt(limit + 1)
    assert "365 days" in call(client, POP, invisibleTime=YEAR_MS + 1, initMode=0, **place)


def test_a_batch_of_acknowledgements(rig):
    bits = base64.b64encode(b"\xff" * 8192 + b"\1").decode()
    entry = {"t": "T", "c": "g", "q": 0, "so": 0, "pt": 0, "it": 0, "b": bits}
    assert call(rig.remoting(), BATCH_ACK, {"acks": [entry]}).endswith("at most 65536 messages")


def test_a_header_is_refused_from_its_announced_size(rig):
    client = rig.remoting()
    client.socket.sendall(struct.pack(">II", 2 * MIB, MIB + 1))
    until(lambda: is_closed(client.socket), "the connection is closed")
    assert "1048576" in rig.log.read_text()
