"""Browsing, moving and finding messages, the audit, and the metrics."""

import os
import subprocess

import pika
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from mgmt import attempts, depth, payloads


def publish(channel, queue, key, **headers):
    properties = pika.BasicProperties(
        message_id=f"id-{key}", delivery_mode=2, headers={"KEYS": key} | headers
    )
    channel.basic_publish("", queue, key.encode(), properties)


def fate(api, vhost, key):
    [found] = api.get("find", vhost, q=key)["items"]
    return [f"{place['name']} {place['state']}" for place in found["places"]]


def act(api, vhost, place, action, **body):
    return api.call(
        "POST", place[0], vhost, place[1], "messages", "actions", action, body=body
    ).json()


@pytest.fixture
def channel(api, sandbox, vhost):
    api.declare_queue(vhost, "dead")
    api.declare_queue(
        vhost, "q", {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
    )
    return sandbox.channel(vhost)


def test_browsing_pages_through_a_selector_and_marks_nothing(api, vhost, channel):
    for number in range(30):
        publish(channel, "q", str(number), n=number)
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get(
            "queues", vhost, "q", "messages", selector="n % 3 = 0", limit=4, cursor=cursor
        )
        seen, cursor = seen + payloads(page["items"]), page["next"]
    assert seen == [str(number) for number in range(0, 30, 3)]
    assert not channel.basic_get("q")[0].redelivered
    assert api.status("GET", "queues", vhost, "q", "messages", selector="n >") == 400


def test_chosen_messages_are_moved_or_deleted_and_one_in_flight_stays(api, vhost, channel):
    for key in "abcd":
        publish(channel, "q", key)
    channel.basic_get("q")
    [a, b, *_] = api.get("queues", vhost, "q", "messages")["items"]
    assert (a["state"], a["holder"]["user"]) == ("in_flight", "guest")
    assert api.status("DELETE", "queues", vhost, "q", "messages", a["number"]) == 409
    api.delete("queues", vhost, "q", "messages", b["number"])
    assert act(api, vhost, ("queues", "q"), "move", contains="c", queue="dead")["done"] == 1
    assert [fate(api, vhost, key) for key in "abcd"] == [
        ["q in_flight"],
        ["q deleted"],
        ["q moved", "dead waiting"],
        ["q waiting"],
    ]


def test_a_rejected_message_is_redriven_and_its_story_outlives_a_crash(
    api, sandbox, vhost, channel
):
    publish(channel, "q", "订单-1")
    channel.basic_nack(channel.basic_get("q")[0].delivery_tag, requeue=True)
    channel.basic_reject(channel.basic_get("q")[0].delivery_tag, requeue=False)
    assert depth(channel, "dead") == 1
    [letter] = api.get("queues", vhost, "dead", "messages")["items"]
    assert (letter["deaths"][0]["name"], letter["deaths"][0]["reason"]) == ("q", "rejected")
    assert [
        (it["name"], it["messages"], it["sources"]) for it in api.get("dead-letters", vhost)
    ] == [("dead", 1, ["q"])]
    assert act(api, vhost, ("queues", "dead"), "redrive", all=True)["done"] == 1
    channel.basic_ack(channel.basic_get("q")[0].delivery_tag)
    assert depth(channel, "q") == 0
    before = api.get("find", vhost, q="id-订单-1")["items"]
    subprocess.run(os.environ["BROKER_RESTART"], shell=True, check=True)
    assert api.get("find", vhost, q="订单-1")["items"] == before
    assert fate(api, vhost, "订单-1") == ["q dead_lettered", "dead redriven", "q consumed"]
    assert [it["event"] for it in before[0]["places"][0]["events"]] == [
        "retried",
        "rejected",
        "dead_lettered",
    ]


def test_delayed_messages_are_released_or_called_off(api, vhost, channel):
    for key in "ab":
        publish(channel, "q", key, **{"x-deliver-after": 3_600_000})
    assert (api.get("held", vhost)["delayed"], fate(api, vhost, "a")) == (2, ["q held"])
    act(api, vhost, ("held", "delayed"), "release", contains="a")
    act(api, vhost, ("held", "delayed"), "delete", all=True)
    assert [fate(api, vhost, key) for key in "ab"] == [["q released", "q waiting"], ["q cancelled"]]


def test_a_transaction_shows_in_the_story(api, sandbox, vhost, channel):
    transacted = sandbox.connect(vhost).channel()
    transacted.tx_select()
    for key, end in (("a", transacted.tx_commit), ("b", transacted.tx_rollback)):
        publish(transacted, "q", key)
        end()
    assert [fate(api, vhost, key) for key in "ab"] == [["q released", "q waiting"], ["q cancelled"]]


def test_a_policy_turns_the_history_off_and_a_message_is_found_only_by_its_readers(
    api, sandbox, vhost, channel
):
    api.put_policy(vhost, "quiet", "^dead$", {"message-history": False})
    publish(channel, "dead", "a")
    publish(channel, "q", "b")
    assert api.get("find", vhost, q="a")["items"] == []
    for pattern, found in (("^q$", 1), ("^other$", 0)):
        assert (
            len(
                api.as_user(sandbox.user(vhost, "management", read=pattern)).get("find", q="b")[
                    "items"
                ]
            )
            == found
        )


def test_a_paused_queue_keeps_its_messages_until_it_is_resumed(api, vhost, channel):
    api.put("queues", vhost, "q", "paused")
    publish(channel, "q", "a")
    deliveries = channel.consume("q", auto_ack=True, inactivity_timeout=0.2)
    assert (next(deliveries)[2], depth(channel, "q")) == (None, 1)
    api.delete("queues", vhost, "q", "paused")
    assert next(body for _, _, body in deliveries if body) == b"a"


def test_the_audit_says_who_purged_what_on_any_protocol(api, sandbox, vhost, channel):
    user = sandbox.user(vhost, "management")
    publish(channel, "q", "a")
    api.as_user(user).delete("queues", vhost, "q", "contents")
    publish(channel, "q", "b")
    channel.queue_purge("q")
    entries = api.get("audit", vhost=vhost, action="purge")["items"]
    assert [
        (it["user"], it["protocol"], it["object"], it["detail"]["messages"]) for it in entries
    ] == [
        ("guest", "AMQP 0-9-1", "q", 1),
        (user.name, "HTTP", "q", 1),
    ]
    assert user.password not in str(api.get("audit"))


def test_the_disk_names_its_holders(api, vhost, channel):
    channel.basic_publish("", "q", bytes(100_000))
    [holder] = api.get("disk", vhost=vhost)["holders"]
    assert (holder["name"], holder["messages"], holder["live_bytes"] // 1000) == ("q", 1, 100)


def test_prometheus_reads_sums_and_queues_whatever_their_names(api, vhost, channel):
    name = 'a"b\\c 单'
    api.declare_queue(vhost, name)
    publish(channel, name, "a")

    def scrape(view):
        with requests.Session() as http:
            http.trust_env = False
            text = http.get(f"{os.environ['METRICS_URL']}/metrics{view}", timeout=10).text
        return [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    own = {"vhost": vhost, "queue": name}
    for attempt in attempts():
        with attempt:
            assert {it.name: it.value for it in scrape("/per-object") if it.labels == own}[
                "rabbitmq_queue_messages_ready"
            ] == 1
    detailed = {
        it.name: it.value
        for it in scrape("/detailed?family=queue_coarse_metrics")
        if it.labels == own
    }
    assert detailed["rabbitmq_detailed_queue_messages"] == 1
    wanted = {
        "identity_info",
        "queues",
        "connections",
        "global_messages_received_total",
        "disk_space_available_bytes",
    }
    assert wanted <= {it.name.removeprefix("rabbitmq_") for it in scrape("")}
