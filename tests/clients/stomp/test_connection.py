"""Logging in, heart-beats, errors and leaving."""

import pytest

from stomp_client import RefusedError


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_each_version_carries_a_message(connect, queue, version):
    client = connect(version)
    assert client.connected["version"] == version
    assert client.connected["session"]
    client.send(queue, "hello")
    client.expect(client.subscribe(queue), "hello")


@pytest.mark.parametrize(
    ("offer", "version"), [("", "1.0"), ("accept-version:1.1,1.0,9.9\n", "1.1")]
)
def test_highest_common_version_is_chosen(dial, offer, version):
    assert dial().login(offer).headers["version"] == version


@pytest.mark.parametrize("header", ["accept-version:9.9\n", "accept-version:1.2\nheart-beat:x\n"])
def test_unusable_connect_is_refused_and_closed(dial, header):
    socket = dial()
    assert socket.login(header).cmd == "ERROR"
    assert socket.rest() == b""


def test_client_id_is_exclusive_until_its_owner_leaves(connect, dial, name):
    owner = connect(headers={"client-id": name})
    assert owner.connected["session"] == name
    rival = dial()
    assert rival.login(f"client-id:{name}\n").cmd == "ERROR"
    assert rival.rest() == b""

    owner.disconnect()
    assert dial().login(f"client-id:{name}\n").cmd == "CONNECTED"


def test_broker_beats_as_often_as_asked(dial):
    socket = dial()
    assert socket.login("accept-version:1.2\nheart-beat:0,200\n").headers["heart-beat"] == "200,0"
    assert socket.input.read(4) == b"\n" * 4


def test_client_that_stops_beating_is_closed_and_loses_its_messages(client, dial, queue):
    client.send(queue, "held")
    silent = dial()
    silent.login("accept-version:1.2\nheart-beat:500,0\n")
    silent.write(f"SUBSCRIBE\nid:1\ndestination:{queue}\nack:client\n\n\0")
    assert silent.read().body == "held"
    silent.rest()

    client.expect(client.subscribe(queue), "held")


def test_idle_client_that_beats_stays_connected(connect, queue):
    client = connect(heartbeats=(1000, 1000), heart_beat_receive_scale=10)
    client.send(queue, "later", AMQ_SCHEDULED_DELAY=3500)
    client.expect(client.subscribe(queue), "later")


def test_frames_before_a_disconnect_all_take_effect(client, dial, queue):
    socket = dial()
    socket.login()
    sends = [f"SEND\ndestination:{queue}\npersistent:true\n\n{n}\0" for n in range(50)]
    socket.write("".join(sends) + "DISCONNECT\nreceipt:bye\n\n\0")
    assert socket.read().headers["receipt-id"] == "bye"
    assert client.drain(queue) == [str(n) for n in range(50)]


def test_frames_before_the_socket_closes_all_take_effect(client, dial, queue):
    socket = dial()
    socket.login()
    socket.write("".join(f"SEND\ndestination:{queue}\npersistent:true\n\n{n}\0" for n in range(50)))
    socket.drop()
    client.expect(client.subscribe(queue), *map(str, range(50)))


@pytest.mark.parametrize(
    ("command", "headers"),
    [
        ("SEND", {}),
        ("SEND", {"destination": "/queue/refused", "transaction": "unknown"}),
        ("SEND", {"destination": "/queue/refused", "amq-msg-type": "unknown"}),
        ("SUBSCRIBE", {"id": "1"}),
        ("SUBSCRIBE", {"destination": "/queue/refused"}),
        ("SUBSCRIBE", {"id": "1", "destination": "/queue/refused", "selector": "a ="}),
        ("UNSUBSCRIBE", {"id": "unknown"}),
        ("ACK", {"id": "unknown"}),
        ("NACK", {"id": "unknown"}),
        ("BEGIN", {}),
        ("COMMIT", {"transaction": "unknown"}),
        ("ABORT", {"transaction": "unknown"}),
    ],
)
def test_refused_frame_names_its_receipt_and_leaves_the_connection_open(
    client, queue, command, headers
):
    client.stomp.send_frame(command, {**headers, "receipt": "refused"})
    error = client.replies.get(timeout=15)
    assert (error.cmd, error.headers["receipt-id"]) == ("ERROR", "refused")

    client.send(queue, "still open")
    assert client.drain(queue) == ["still open"]


def test_version_1_0_has_no_nack(connect, queue):
    client = connect("1.0")
    client.send(queue, "a")
    [message] = client.expect(client.subscribe(queue, ack="client"), "a")
    with pytest.raises(RefusedError, match="NACK"):
        client.ack(message, "NACK")


@pytest.mark.parametrize(
    "frame",
    [
        "SEND\ndestination:/queue/refused\ncontent-length:x\n\n",
        "SEND\ndestination:/queue/refused\ncontent-length:2000000000\n\n",
        "SEND\ndestination:/queue/refused\ncontent-length:1\n\nab",
    ],
)
def test_malformed_frame_closes_that_connection_alone(client, dial, queue, frame):
    socket = dial()
    socket.login()
    socket.write(frame)
    assert socket.rest().startswith(b"ERROR\n")
    client.send(queue, "unharmed")
