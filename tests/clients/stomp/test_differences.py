"""Where JunctionMQ departs from ActiveMQ, or does what Debian's build of ActiveMQ leaves out."""

import json

import pytest

from stomp_client import RefusedError

JSON_MAP = '{"map":{"entry":[{"string":["city","北京"]},{"string":"count","int":3}]}}'
XML_MAP = """<map>
  <entry>
    <string>city</string>
    <string>北京</string>
  </entry>
  <entry>
    <string>count</string>
    <int>3</int>
  </entry>
</map>"""


@pytest.mark.parametrize(("notation", "body"), [("json", JSON_MAP), ("xml", XML_MAP)])
def test_map_is_shown_in_the_notation_that_is_asked_for(client, queue, notation, body):
    client.send(queue, body, transformation=f"jms-map-{notation}")
    for wanted, expected in [("jms-map-json", JSON_MAP), ("jms-map-xml", XML_MAP)]:
        [message] = client.browse(queue, transformation=wanted)
        assert (message.headers["transformation"], message.body.decode()) == (wanted, expected)
    assert client.drain(queue) == [body]


@pytest.mark.parametrize("transformation", ["jms-map-json", "jms-object-json"])
def test_body_that_cannot_be_transformed_stays_text(client, queue, transformation):
    client.send(queue, '{"a": 1}', transformation=transformation)
    [message] = client.browse(queue)
    assert json.loads(message.body) == {"a": 1}
    assert message.headers["transformation-error"]


def test_text_that_is_not_utf_8_arrives_as_its_bytes(client, queue):
    client.send(queue, "消息".encode("gbk"))
    [message] = client.browse(queue)
    assert (message.body.decode("gbk"), message.headers["content-length"]) == ("消息", "4")


def test_text_that_holds_a_nul_gets_a_content_length(client, queue):
    client.send(queue, "a\0😀", headers={"amq-msg-type": "text", "content-length": 6})
    assert client.drain(queue) == ["a\0😀"]


def test_group_is_shown(client, queue):
    client.send(queue, "a", JMSXGroupID="客户", JMSXGroupSeq=3)
    [message] = client.browse(queue)
    assert (message.headers["JMSXGroupID"], message.headers["JMSXGroupSeq"]) == ("客户", "3")


def test_header_with_a_line_break_forges_nothing_for_a_1_0_client(client, connect, queue):
    client.send(queue, "body", note="a\nforged:yes\n\nb")
    old = connect("1.0")
    [message] = old.expect(old.subscribe(queue), "body")
    assert "forged" not in message.headers


def test_transaction_with_a_refused_send_commits_nothing(client, queue):
    client.transaction("BEGIN")
    client.send(queue, "half", transaction="tx")
    with pytest.raises(RefusedError, match="priority must be a whole number"):
        client.send(queue, "other half", transaction="tx", priority="high")
    with pytest.raises(RefusedError, match="was aborted"):
        client.transaction("COMMIT")
    assert client.drain(queue) == []


@pytest.mark.parametrize(
    ("command", "headers", "cause"),
    [
        ("SUBSCRIBE", {"ack": "individual"}, "ack must be auto, client or client-individual"),
        ("SUBSCRIBE", {"activemq.subscriptionName": "s"}, "needs client-id"),
        ("SUBSCRIBE", {"selector": "a != 1"}, "invalid selector at character 3"),
        ("SUBSCRIBE", {"id": "x" * 1025}, "id is longer than 1024 bytes"),
        ("SUBSCRIBE", {"browser": "true"}, "a browser needs a queue"),
        ("SEND", {"destination": "/queue/"}, "1 to 255 bytes"),
        ("SUBSCRIBE", {"destination": "/queue/none.*", "browser": "true"}, "no queue matches"),
        ("SEND", {"AMQ_SCHEDULED_DELAY": "5s"}, "AMQ_SCHEDULED_DELAY must be a whole number"),
        ("SEND", {"AMQ_SCHEDULED_CRON": "soon"}, "cron"),
        ("MESSAGE", {}, "only a server sends MESSAGE"),
    ],
)
def test_refusal_names_its_cause(client, topic, command, headers, cause):
    with pytest.raises(RefusedError, match=cause):
        client.request(command, {"id": "1", "destination": topic, **headers})


def test_wildcard_over_queues_leaves_durable_subscriptions_alone(connect, topic, name):
    client = connect(headers={"client-id": name})
    durable = {"activemq.subscriptionName": name}
    client.unsubscribe(client.subscribe(topic, durable))
    client.send(topic, "kept")
    wildcard = client.subscribe(f"/queue/*.*.*.{name}")
    client.send(f"/queue/a.b.c.{name}", "queued")
    client.expect(wildcard, "queued")
    client.expect(client.subscribe(topic, durable), "kept")


def test_wrong_password_is_refused_without_being_repeated(dial):
    socket = dial()
    socket.write("CONNECT\nlogin:admin\npasscode:hunter2\n\n\0")
    answer = socket.rest()
    assert answer.startswith(b"ERROR\n")
    assert b"hunter2" not in answer


def test_frame_before_connect_is_refused(dial, queue):
    socket = dial()
    socket.write(f"SEND\ndestination:{queue}\n\n\0")
    assert b"SEND came before CONNECT" in socket.rest()


def test_http_request_is_closed_before_its_body_is_read_as_frames(client, dial, queue):
    socket = dial()
    socket.write(f"POST / HTTP/1.1\r\n\r\n\0CONNECT\n\n\0SEND\ndestination:{queue}\n\nsmuggled\0")
    assert socket.rest().startswith(b"HTTP/1.1 400")
    assert client.drain(queue) == []


def test_scheduled_message_can_be_listed_and_removed(client, queue, name):
    management = "/topic/ActiveMQ.Scheduler.Management"
    client.send(queue, "cancelled", AMQ_SCHEDULED_DELAY=3000, scenario=name)
    client.send(queue, "kept", AMQ_SCHEDULED_DELAY=3100)
    jobs = client.subscribe("/temp-queue/jobs", selector=f"scenario = '{name}'")
    client.send(
        management, "", headers={"reply-to": "/temp-queue/jobs"}, AMQ_SCHEDULER_ACTION="BROWSE"
    )
    job = client.receive(jobs).headers["scheduledJobId"]
    client.send(management, "", AMQ_SCHEDULER_ACTION="REMOVE", scheduledJobId=job)
    client.expect(client.subscribe(queue), "kept")


def test_leaving_in_mid_stream_neither_loses_nor_repeats_a_message(client, dial, queue):
    bodies = [str(n) for n in range(3000)]
    sender = dial()
    sender.login()
    sender.write("".join(f"SEND\ndestination:{queue}\n\n{body}\0" for body in bodies))
    sender.write("DISCONNECT\nreceipt:sent\n\n\0")
    assert sender.read().cmd == "RECEIPT"

    received = []
    for leave in ["UNSUBSCRIBE\nid:1", "DISCONNECT"]:
        consumer = dial()
        consumer.login()
        consumer.write(f"SUBSCRIBE\nid:1\ndestination:{queue}\nactivemq.prefetchSize:5\n\n\0")
        received.append(consumer.read().body)
        consumer.write(f"{leave}\nreceipt:left\n\n\0")
        while (frame := consumer.read()).cmd == "MESSAGE":
            received.append(frame.body)
    assert received + client.drain(queue) == bodies
