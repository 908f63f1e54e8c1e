"""Bodies and headers."""

import time

import pytest

from stomp_client import texts


def now_ms():
    return int(time.time() * 1000)


def round_trip(client, queue, body="", **headers):
    client.send(queue, body, **headers)
    return client.receive(client.subscribe(queue))


def test_defaults(client, queue):
    before = now_ms()
    headers = round_trip(client, queue).headers
    assert before <= int(headers.pop("timestamp")) <= now_ms()
    assert headers.pop("message-id").startswith("ID:")
    assert headers.pop("subscription")
    assert headers == {"destination": queue, "priority": "4", "expires": "0"}


def test_standard_and_own_headers_arrive(client, queue):
    headers = {
        "correlation-id": "request-1",
        "reply-to": "/topic/answers",
        "type": "order",
        "priority": "7",
        "expires": str(now_ms() + 600_000),
        "timestamp": "1234",
        "persistent": "true",
        "content-type": "application/json",
        "TAGS": "urgent",
        "城市": "北京",
        "empty": "",
    }
    received = round_trip(client, queue, "{}", headers=headers).headers
    assert headers.items() <= received.items()
    assert "receipt" not in received


def test_sender_cannot_set_what_the_broker_sets(client, queue):
    forged = dict.fromkeys(["message-id", "subscription", "redelivered", "JMSXUserID"], "forged")
    assert "forged" not in round_trip(client, queue, headers=forged).headers.values()


@pytest.mark.parametrize(("version", "value"), [("1.1", " a:b\nc\\n "), ("1.2", "a:b\r\n\\")])
def test_escaped_header_arrives_unchanged(connect, queue, version, value):
    assert round_trip(connect(version), queue, note=value).headers["note"] == value


def test_text_has_no_content_length(client, queue):
    message = round_trip(client, queue, "你好")
    assert message.body.decode() == "你好"
    assert "content-length" not in message.headers


@pytest.mark.parametrize("size", [0, 256, 3_000_000])
def test_bytes_keep_their_content_length(client, queue, size):
    body = (bytes(range(256)) * (size // 256 + 1))[:size]
    message = round_trip(client, queue, body, headers={"content-length": size}, persistent="true")
    assert message.body == body
    assert message.headers["content-length"] == str(size)


def test_message_type_header_overrides_the_choice_of_bytes(client, queue):
    message = round_trip(client, queue, "abc", headers={"amq-msg-type": "bytes"})
    assert message.headers["content-length"] == "3"


def test_reply_address_of_another_form_is_passed_on(client, queue):
    message = round_trip(client, queue, headers={"reply-to": "mailbox-7"})
    assert message.headers["reply-to"] == "mailbox-7"


def test_urgent_messages_come_first(client, queue):
    for body, priority in [("low", 1), ("usual", 4), ("high", 9)]:
        client.send(queue, body, priority=priority, persistent="true")
    client.expect(client.subscribe(queue), "high", "usual", "low")


def test_expired_message_becomes_a_dead_letter(client, queue, name):
    expires = now_ms() + 300
    client.send(queue, "stale", expires=expires, persistent="true", scenario=name)
    client.send(queue + ".clock", "tick", AMQ_SCHEDULED_DELAY=600)
    client.expect(client.subscribe(queue + ".clock"), "tick")
    assert client.drain(queue) == []

    dead_letters = client.subscribe("/queue/ActiveMQ.DLQ", selector=f"scenario = '{name}'")
    [letter] = client.expect(dead_letters, "stale")
    assert (letter.headers["expires"], letter.headers["originalExpiration"]) == ("0", str(expires))


def test_delayed_message_is_overtaken(client, queue):
    subscription = client.subscribe(queue)
    sent = now_ms()
    client.send(queue, "delayed", AMQ_SCHEDULED_DELAY=1500)
    client.send(queue, "prompt")
    _, delayed = client.expect(subscription, "prompt", "delayed")
    assert now_ms() >= sent + 1500
    assert delayed.headers["scheduledJobId"]
    assert "AMQ_SCHEDULED_DELAY" not in delayed.headers


def test_each_copy_of_a_repeating_message_has_its_own_id(client, topic):
    subscription = client.subscribe(topic)
    client.send(topic, "tick", AMQ_SCHEDULED_PERIOD=200, AMQ_SCHEDULED_REPEAT=2)
    copies = client.expect(subscription, "tick", "tick", "tick")
    assert len({copy.headers["message-id"] for copy in copies}) == 3


def test_selector_reads_text_as_numbers_and_sees_jms_headers(client, queue):
    client.send(queue, "small", size=5, type="box")
    client.send(queue, "large", size=50, fragile="true")
    client.send(queue, "urgent", priority=8, headers={"correlation-id": "c"})

    for selector, expected in [
        ("size > 9", "large"),
        ("size = '5' AND JMSType = 'box'", "small"),
        ("fragile = TRUE", "large"),
        ("JMSPriority > 4 AND JMSCorrelationID = 'c'", "urgent"),
    ]:
        assert texts(client.browse(queue, selector=selector)) == [expected], selector
